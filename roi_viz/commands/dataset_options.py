"""What the commands that read annotation files share."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from roi_viz.errors import InputError
from roi_viz.io.annotations.options import FILE_OPTION_NAMES, FORMAT_TITLES, AmbiguousInputError
from roi_viz.progress import Progress

if TYPE_CHECKING:
    from roi_viz.io.annotations.box_set import BoxSet
    from roi_viz.io.annotations.sources import SourceFile


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the files").add_argument
    add("--images", type=Path, metavar="DIRECTORY", help="the images that are not among the files")
    add("--picture-size", type=parse_size, metavar="HxW", help="of the images whose size is otherwise unknown")
    add("--no-strict", dest="strict", action="store_false", help="read boxes even if they look misread")

    description = "Write NAME=VALUE for one file, directory or .zip, as in --decimal a.csv=, and repeat for others."
    add = partial(
        parser.add_argument_group("one file or all", description).add_argument, action="append", type=parse_answer
    )
    add("--format", metavar="NAME", help=f"where it is not detected: {', '.join(FORMAT_TITLES)}")
    add("--encoding", metavar="NAME", help="for text that is not Unicode, such as gbk or cp1252")
    add("--columns", help="for a CSV without a header, such as label,x1,y1,x2,y2")
    add("--decimal", metavar="MARK", help="'.' or ',', for a CSV whose numbers read either way")


@contextmanager
def open_dataset(options: argparse.Namespace, progress: Progress) -> Iterator[tuple[BoxSet, list[SourceFile]]]:
    """Return the boxes, and all files with the images."""
    # These import pandas, which `--help` should not wait for.
    from roi_viz.export.audit_report import remove_controls
    from roi_viz.io.annotations.answers import check_scopes
    from roi_viz.io.annotations.image_index import list_image_directory
    from roi_viz.io.annotations.loading import create_read_options, read_boxes
    from roi_viz.io.annotations.sources import open_sources

    file_options = {name: dict(getattr(options, name) or ()) for name in FILE_OPTION_NAMES}
    read_options = create_read_options(options.picture_size, options.strict, **file_options)
    with open_sources(options.files) as files:
        check_scopes(files, read_options)
        files += list_image_directory(options.images) if options.images else []
        try:
            boxes = read_boxes(files, read_options, progress)
        except AmbiguousInputError as error:
            preview = "".join(f"\n  {remove_controls(line)}" for line in error.preview)
            raise InputError("{message}{preview}", message=remove_controls(str(error)), preview=preview) from error
        yield boxes, files


def check_new_paths(*paths: Path | None) -> None:
    for path in filter(None, paths):
        if path.exists():
            raise InputError("{path} exists already. Remove it, or name another file.", path=path)


def print_report(text: str) -> None:
    print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


@contextmanager
def create_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("xb") as file:
            yield file
    except OSError as error:
        raise InputError("Cannot write to {path}: {reason}.", path=path, reason=error.strerror) from error


def parse_answer(text: str) -> tuple[str, str]:
    """Return the file name and the value in `a.csv=gbk`. The name is empty for a value alone."""
    name, _, value = text.rpartition("=")
    return name, value


def parse_size(text: str) -> tuple[int, int]:
    """Return the height and width in text such as `600x800`, or `7` for both."""
    height, _, width = text.lower().replace("×", "x").partition("x")
    try:
        return int(height), int(width or height)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected height x width, such as 600x800, not {text!r}") from None
