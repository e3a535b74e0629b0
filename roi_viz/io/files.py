"""Opening what a caller passes as a file: a path, bytes or a file object."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.i18n import gettext

type Source = str | os.PathLike[str] | bytes | IO[bytes]


def get_source_name(source: Source) -> str:
    """Return the file name of `source`, without its directory, for use in a message."""
    path = source if isinstance(source, str | os.PathLike) else str(getattr(source, "name", gettext("The file")))
    return Path(path).name


def wrap_bytes(data: bytes, name: str) -> IO[bytes]:
    """Return `data` as a file object that messages call `name`. The bytes are not copied."""
    file = io.BytesIO(data)
    file.name = name
    return file


@contextmanager
def open_source(source: Source, max_bytes: int, template: str, allow_empty: bool = False) -> Iterator[IO[bytes]]:
    """Yield `source` as a binary file positioned at its start.

    Args:
        template: the message for a file larger than `max_bytes`, with `{name}`, `{size}` and `{limit}`.
    """
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            try:
                file: IO[bytes] = stack.enter_context(Path(source).open("rb"))
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", error)
                raise InputError("Cannot open {path}: {reason}. Check the path.", path=source, reason=reason) from error
        elif isinstance(source, bytes):
            file = io.BytesIO(source)
        elif hasattr(source, "seek") and not isinstance(source, io.TextIOBase):
            file = source
        else:
            raise InputError(
                "Expected a path, bytes or a file opened in binary mode, not {type}.", type=type(source).__name__
            )
        byte_count = file.seek(0, os.SEEK_END)
        if not byte_count and not allow_empty:
            raise InputError("{name} is empty. Save or copy it again.", name=get_source_name(source))
        limits.check_byte_count(byte_count, max_bytes, template, name=get_source_name(source))
        file.seek(0)
        yield file
