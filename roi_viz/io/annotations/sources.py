"""The files behind a path, a directory, a .zip or an open file. A file is opened only when it is read."""

import io
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.io.annotations.options import (
    ENCODING_TITLES,
    MAX_PREVIEW_LINES,
    AmbiguousInputError,
    FileOptions,
    OptionName,
)
from roi_viz.io.files import Source, get_source_name, open_source
from roi_viz.progress import raise_if_cancelled

HEAD_BYTES = 2**16
MAX_RETAINED_BYTES = 2**12
IMAGE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".dcm")
)
# Besides its own errors, zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")
_BOM_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")


@dataclass(eq=False, slots=True)
class SourceFile:
    """One file.

    Attributes:
        name: its path inside its container, with forward slashes.
        container: the directory or .zip that holds it; empty for a file that was given by itself.
        path: its location on disk, if it has one.
        source: the id of its upload, or else its container.
        is_separate: it is read by itself, not as part of an export. See `MAX_SEPARATE_FILES`.
    """

    name: str
    byte_count: int
    open_stream: Callable[[], AbstractContextManager[IO[bytes]]]
    container: str = ""
    path: str = ""
    source: str = ""
    options: FileOptions = FileOptions()  # noqa: RUF009 (it is immutable)
    is_separate: bool = True
    suffix: str = field(init=False)  # in lower case
    _content: bytes | None = field(default=None, init=False)  # of a small file, so that it is opened only once

    def __post_init__(self) -> None:
        self.suffix = split_suffix(self.name)[1].lower()

    @property
    def directory(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return split_suffix(self.base_name)[0]

    @property
    def qualified_name(self) -> str:
        return f"{self.source}/{self.name}" if self.source else self.path or self.name

    @property
    def origin(self) -> str:
        """What it came with: its container, or else its upload, or else its directory on disk."""
        return self.container or self.source or os.path.join(os.path.dirname(self.path), ".")  # noqa: PTH118, PTH120

    @property
    def scope(self) -> str:
        """The `Answer.scope` for a question about this file."""
        return self.qualified_name if self.is_separate else self.source

    def create_question(
        self, cause: InputError, option: OptionName, choices: Sequence[str] = ()
    ) -> AmbiguousInputError:
        return AmbiguousInputError(cause, option, choices, self.read_preview(), [self.scope])

    def open_binary(self) -> AbstractContextManager[IO[bytes]]:
        return self._open_checked() if self._content is None else io.BytesIO(self._content)

    @contextmanager
    def _open_checked(self) -> Iterator[IO[bytes]]:
        try:
            with self.open_stream() as stream:
                yield stream
        except _READ_ERRORS as error:
            raise InputError("Cannot read {name}: {reason}.", name=self.name, reason=str(error)) from error

    def read_bytes(self, max_count: int = limits.MAX_ANNOTATION_BYTES) -> bytes:
        with self.open_binary() as stream:
            data = stream.read(min(max_count, self.byte_count))
        if self.byte_count <= min(max_count, MAX_RETAINED_BYTES) and self.suffix not in IMAGE_SUFFIXES:
            self._content = data
        return data

    def get_encoding(self, head: bytes) -> str:
        """Return the encoding of a byte order mark, or else the `encoding` option, or else a Unicode encoding."""
        encoding = json.detect_encoding(head)
        return encoding if encoding in _BOM_ENCODINGS else self.options.encoding or encoding

    def read_declared_encoding(self) -> str | None:
        """Return the encoding in an XML declaration, unless it is Unicode: .NET declares UTF-16 for UTF-8 text."""
        declaration = _DECLARED_ENCODING.match(self.read_bytes(256))
        return declaration[1].decode() if declaration and not declaration[1].lower().startswith(b"utf") else None

    def read_head(self) -> str:
        """Return the start of the file for recognizing its format. Undecodable bytes are replaced."""
        head = self.read_bytes(HEAD_BYTES)
        return head.decode(self.get_encoding(head), "replace").removeprefix("\ufeff")

    def read_preview(self) -> list[str]:
        """Return the first lines that are not blank."""
        return list(islice(filter(str.strip, self.read_head().splitlines()), MAX_PREVIEW_LINES))

    def estimate_row_count(self) -> int:
        """Return the number of lines, or 0 for a file that is too small to exceed the box limit."""
        if self.byte_count < 2 * limits.MAX_BOX_COUNT:
            return 0
        with self.open_binary() as stream:
            chunks = iter(partial(stream.read, limits.MB), b"")
            return sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in chunks)

    @contextmanager
    def open_text(self, default_encoding: str | None = None) -> Iterator[TextIO]:
        """Decode the file strictly, with universal newlines.

        Raises:
            AmbiguousInputError: a byte is invalid in the encoding.
        """
        with self.open_binary() as stream:
            encoding = (not self.options.encoding and default_encoding) or self.get_encoding(stream.read(4))
            stream.seek(0)
            text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
            try:
                yield text
            except UnicodeError as error:
                raise _create_encoding_error(self, encoding, error) from error
            finally:
                text.detach()  # the stream may be the caller's, which must stay open

    def check_encoding(self, default_encoding: str | None = None) -> None:
        """Raise `AmbiguousInputError` if the file cannot be decoded."""
        with self.open_text(default_encoding) as text:
            while text.read(limits.MB):
                raise_if_cancelled()


def _create_encoding_error(file: SourceFile, encoding: str, error: UnicodeError) -> AmbiguousInputError:
    """Return the request for `encoding`, with the undecodable line as each offered encoding reads it."""
    data, start = bytes(getattr(error, "object", b"") or b""), getattr(error, "start", 0)
    line = data[max(data.rfind(b"\n", 0, start) + 1, start - 30) : start + 60].splitlines()[:1] or [b""]
    readings = {choice: line[0].decode(choice, "replace").strip() for choice in ENCODING_TITLES}
    choices = [choice for choice, text in readings.items() if "\ufffd" not in text[:-1]] or list(readings)
    cause = InputError("{name} is not valid {encoding} text.", name=file.name, encoding=encoding.removesuffix("-sig"))
    preview = [f"{choice}: {readings[choice]}" for choice in choices]
    return AmbiguousInputError(cause, "encoding", choices, preview, [file.scope])


def split_suffix(name: str) -> tuple[str, str]:
    """Return `name` without its suffix, and the suffix. `pathlib` is too slow for 100,000 names."""
    stem, dot, extension = name.rpartition(".")
    return (stem, dot + extension) if stem and "/" not in extension else (name, "")


@contextmanager
def open_sources(sources: Sequence[Source]) -> Iterator[list[SourceFile]]:
    """Return the files of all `sources`, without hidden ones. They are readable inside the `with` block."""
    with ExitStack() as stack:
        files = (file for source in sources for file in _list_source(source, stack))
        yield _limit_file_count(files)


def list_directory(directory: str | os.PathLike[str]) -> list[SourceFile]:
    """Return the files under `directory`, sorted by name. Symbolic links to directories are not followed."""
    files = _limit_file_count(_walk_directory(os.fspath(directory)))
    return sorted(files, key=lambda file: file.name)


def describe_file(source: Source) -> SourceFile:
    """Return the path, bytes or file object `source` as a file that is in no container."""
    # A .zip on disk may be of any size, since only its annotation files count against the limit.
    with open_source(source, sys.maxsize, "", allow_empty=True) as stream:
        byte_count = stream.seek(0, os.SEEK_END)
    name = _escape_name(os.fsencode(get_source_name(source)))
    if isinstance(source, str | os.PathLike):
        return SourceFile(name, byte_count, partial(_open_path, source), "", os.fspath(source))
    return SourceFile(name, byte_count, partial(open_source, source, sys.maxsize, "", True))


def check_file_count(file_count: int) -> None:
    if file_count > limits.MAX_ANNOTATION_FILES:
        raise InputError(
            "There are more than {limit:,} files. Audit a part of them.", limit=limits.MAX_ANNOTATION_FILES
        )


def _limit_file_count(files: Iterator[SourceFile]) -> list[SourceFile]:
    listed_files = list(islice(files, limits.MAX_ANNOTATION_FILES + 1))
    check_file_count(len(listed_files))
    return listed_files


def _list_source(source: Source, stack: ExitStack) -> Sequence[SourceFile]:
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112 (it never raises)
        return list_directory(source)
    file = describe_file(source)
    return _list_archive(file, stack) if file.read_bytes(4) == b"PK\x03\x04" else [file]


def _open_path(path: str | os.PathLike[str]) -> IO[bytes]:
    return open(path, "rb")  # noqa: PTH123 (pathlib is slower, and the caller closes it)


def _walk_directory(root: str) -> Iterator[SourceFile]:
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if not _is_hidden(name)]
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(root).parts)
        for name in names:
            raise_if_cancelled()
            path = f"{directory}{os.sep}{name}"
            try:
                status = os.stat(path)  # noqa: PTH116 (pathlib is three times slower)
            except OSError:
                continue  # a dangling link
            if status.st_size and not _is_hidden(name):  # a pipe has no size, and an empty file has no boxes
                relative_name = _escape_name(os.fsencode(prefix + name))
                yield SourceFile(relative_name, status.st_size, partial(_open_path, path), root, path, root)


def _list_archive(file: SourceFile, stack: ExitStack) -> list[SourceFile]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(file.open_stream())))
    except (*_READ_ERRORS, ValueError) as error:
        raise InputError(
            "{name} cannot be opened as a .zip ({reason}). Pack it again.", name=file.name, reason=str(error)
        ) from error
    if "[Content_Types].xml" in archive.NameToInfo:
        raise InputError("{name} is an office document. Save it as CSV.", name=file.name)
    files, container = [], file.path or file.name
    for member in archive.infolist():
        # macOS writes UTF-8 names without setting the flag for them, and zipfile then decodes them as CP437.
        is_flagged = member.flag_bits & 0x800
        name = _escape_name(member.filename.encode("utf-8" if is_flagged else "cp437", "replace"))
        if member.file_size and not any(map(_is_hidden, name.split("/"))):
            opener = partial(archive.open, member)
            files.append(SourceFile(name, member.file_size, opener, container, source=container))
    return sorted(files, key=lambda member: member.name)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) and name not in (".", "..")


def _escape_name(name: bytes) -> str:
    """Return a file name as text, with forward slashes, and with escapes for bytes that are not UTF-8."""
    return name.replace(b"\\", b"/").decode(errors="backslashreplace")
