"""Parses and identifies uploads. They stay in memory, and never touch the disk."""

import hashlib
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pkgutil import resolve_name

from python_multipart.multipart import File, create_form_parser

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.pages.inputs import UploadInfo
from roi_viz.progress import raise_if_cancelled
from roi_viz.resolvers.base import UploadedData

UPLOAD_ID_LENGTH = 32  # hexadecimal digits
MULTIPART_OVERHEAD_BYTES = 1024  # an upper estimate of one file's boundary and headers


@dataclass(frozen=True)
class UploadKind:
    max_bytes: int
    inspector: str  # `module:function` in `roi_viz.resolvers`, imported on first use
    max_file_count: int = 1
    hashes_names: bool = True  # False if the same content under another name is the same upload


@dataclass(frozen=True)
class Upload:
    id: str
    info: UploadInfo
    files: Sequence[UploadedData]


UPLOAD_KINDS = {
    "image": UploadKind(limits.MAX_IMAGE_BYTES, "images:inspect_image_upload", hashes_names=False),
    "features": UploadKind(limits.MAX_FEATURE_BYTES, "features:inspect_features_upload"),
    "annotations": UploadKind(
        limits.MAX_ANNOTATION_BYTES, "annotations:inspect_annotation_upload", limits.MAX_UPLOAD_FILE_COUNT
    ),
}


def check_upload_size(kind: UploadKind, byte_count: int) -> None:
    if byte_count > kind.max_bytes:
        raise InputError(
            "The upload is {size} MB, and the limit is {limit} MB.",
            size=f"{byte_count / limits.MB:,.1f}",
            limit=f"{kind.max_bytes // limits.MB:,}",
        )


def parse_multipart_files(content_type: str, chunks: deque[bytes], kind: UploadKind) -> tuple[UploadedData, ...]:
    """Return the files of a multipart body. It empties `chunks` as it goes, so that only one copy is held."""
    files: list[UploadedData] = []

    def append_file(file: File) -> None:
        assert isinstance(file.file_object, BytesIO)
        if len(files) == kind.max_file_count:
            raise InputError("Too many files. The limit for one upload is {limit}.", limit=f"{kind.max_file_count:,}")
        files.append(UploadedData((file.file_name or b"").decode(errors="replace"), file.file_object.getvalue()))

    try:
        parser = create_form_parser(
            {"Content-Type": content_type.encode("latin-1")}, None, append_file, {"MAX_MEMORY_FILE_SIZE": None}
        )
        while chunks:
            parser.write(chunks.popleft())
            raise_if_cancelled()
        parser.finalize()
    except InputError:
        raise
    except ValueError as error:
        raise InputError("The upload is not valid multipart form data.") from error
    if not files:
        raise InputError("The upload has no files.")
    check_upload_size(kind, sum(len(file.data) for file in files))
    return tuple(files)


def create_upload(kind: UploadKind, files: Sequence[UploadedData]) -> Upload:
    """Return `files` with their content hash, whatever their order, or raise `InputError` if they cannot be used."""
    info = resolve_name(f"roi_viz.resolvers.{kind.inspector}")(files)
    file_digests = sorted(
        hashlib.sha256(file.name.encode() if kind.hashes_names else b"").digest() + hashlib.sha256(file.data).digest()
        for file in files
    )
    digest = hashlib.sha256(b"".join([info.kind.encode(), *file_digests]))
    return Upload(digest.hexdigest()[:UPLOAD_ID_LENGTH], info, files)
