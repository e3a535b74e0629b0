"""Finding the image file that an annotation names."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile, list_directory, split_suffix
from roi_viz.io.decoding import read_image_header

HEADER_BYTES = 2**14
MAX_NAMESAKE_COUNT = 64  # past this many images of one name, only an exact path finds one


class ImageIndex:
    """Image files, by their path and by their name, both without the suffix and in lower case."""

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self._by_path: dict[str, list[SourceFile]] = {}
        self._by_stem: dict[str, list[SourceFile]] = {}
        for file in files:
            if file.suffix in IMAGE_SUFFIXES:
                self._by_path.setdefault(_fold_name(split_suffix(file.name)[0]), []).append(file)
                self._by_stem.setdefault(_fold_name(file.stem), []).append(file)

    def __bool__(self) -> bool:
        return bool(self._by_path)

    def find_image(self, image_name: str, annotation_name: str, container: str) -> SourceFile | None:
        """Return the image that the file `annotation_name` in `container` calls `image_name`, if only one fits best.

        `image_name` is only compared with the listed files. It is never opened as a path.
        """
        name = _fold_name(image_name.replace("\\", "/"))
        if name.startswith(("/data/", "http")):  # Label Studio's addresses
            name = _fold_name(unquote(name.rpartition("?d=")[2].partition("?")[0]))
        path, suffix = split_suffix(name) if split_suffix(name)[1] in IMAGE_SUFFIXES else (name, "")
        directory = _fold_name(annotation_name).rpartition("/")[0]
        # YOLO keeps `labels/` beside `images/`, and KITTI `label_2/` beside `image_2/`.
        image_directory = "image".join(directory.rsplit("label", 1))
        for key in (f"{image_directory}/{path}", f"{directory}/{path}", path):
            if candidates := self._by_path.get(key):
                break
        else:
            stem = path.rpartition("/")[2]
            # Label Studio puts eight hexadecimal digits and a hyphen before the name of an upload.
            candidates = self._by_stem.get(stem) or (self._by_stem.get(stem[9:], []) if stem[8:9] == "-" else [])
        if len(candidates) <= 1 or len(candidates) > MAX_NAMESAKE_COUNT:
            return candidates[0] if len(candidates) == 1 else None
        parts = {*image_directory.split("/"), *path.split("/")}
        scores = [
            (file.container == container, file.suffix == suffix, len(parts.intersection(file.name.lower().split("/"))))
            for file in candidates
        ]
        best_files = [file for file, score in zip(candidates, scores, strict=True) if score == max(scores)]
        return best_files[0] if len({file.directory for file in best_files}) == 1 else None


def list_image_directory(directory: str | os.PathLike[str]) -> list[SourceFile]:
    """Return the images under `directory`, without links that lead out of it."""
    if not Path(directory).is_dir():
        raise InputError("images must be a directory, and {path} is none.", path=directory)
    files = (file for file in list_directory(directory) if file.suffix in IMAGE_SUFFIXES)
    return [file for file in files if not os.path.islink(file.path) or is_inside(Path(file.path), Path(directory))]  # noqa: PTH114


def _fold_name(name: str) -> str:
    """Return `name` in lower case and with composed accents. macOS stores them decomposed."""
    return normalize("NFC", name).lower()


def is_inside(path: Path, directory: Path) -> bool:
    """Return whether `path` lies in `directory` once all links are resolved."""
    return path.resolve().is_relative_to(directory.resolve())


def read_image_size(file: SourceFile) -> Size | None:
    """Return the height and width after the EXIF rotation, or None for a file that is not a readable image."""
    # The size is nearly always in the first bytes, and reading all of each image would take minutes.
    for byte_count in (HEADER_BYTES, limits.MAX_IMAGE_BYTES):
        with suppress(InputError):
            return read_image_header(file.read_bytes(byte_count), file.name).size
    return None
