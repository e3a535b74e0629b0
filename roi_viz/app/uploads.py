"""Checks and identifies uploads. They stay in memory, and never touch the disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.pages.inputs import UploadInfo
from roi_viz.resolvers.base import UploadedData

UPLOAD_ID_LENGTH = 32  # hexadecimal digits
UPLOAD_COPY_COUNT = 2  # that Streamlit holds while it receives a file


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


def create_upload(kind: UploadKind, files: Sequence[UploadedData]) -> Upload:
    """Return `files` with their content hash, whatever their order, or raise `InputError` if they cannot be used."""
    check_upload_size(kind, sum(len(file.data) for file in files))
    if len(files) > kind.max_file_count:
        raise InputError("Too many files. The limit for one upload is {limit}.", limit=f"{kind.max_file_count:,}")
    info = resolve_name(f"roi_viz.resolvers.{kind.inspector}")(files)
    file_digests = sorted(
        hashlib.sha256(file.name.encode() if kind.hashes_names else b"").digest() + hashlib.sha256(file.data).digest()
        for file in files
    )
    digest = hashlib.sha256(b"".join([info.kind.encode(), *file_digests]))
    return Upload(digest.hexdigest()[:UPLOAD_ID_LENGTH], info, files)
