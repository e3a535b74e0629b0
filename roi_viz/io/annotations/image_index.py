"""Finding the image file that an annotation names."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from unicodedata import normalize
from urllib.parse import unquote

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.box_set import FileInfo
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile, list_directory, split_suffix
from roi_viz.io.decoding import read_image_header

HEADER_BYTES = 2**14
MAX_NAMESAKE_COUNT = 64  # past this many images of one name, only an exact path finds one
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


class ImageIndex:
    """Image files, by their path and by their name, both without the suffix and in lower case."""

    def __init__(self, files: Iterable[SourceFile], annotation_files: Iterable[FileInfo]) -> None:
        self._by_path: dict[str, list[SourceFile]] = {}
        self._by_stem: dict[str, list[SourceFile]] = {}
        image_directories = set()
        for file in files:
            if file.suffix in IMAGE_SUFFIXES:
                self._by_path.setdefault(_fold_name(split_suffix(file.name)[0]), []).append(file)
                self._by_stem.setdefault(_fold_name(file.stem), []).append(file)
                image_directories.add(file.directory)
        self._image_directories = set(map(_fold_name, image_directories)) - {""}
        self._image_parts = {part for directory in self._image_directories for part in directory.split("/")}
        self._image_splits = _find_splits("/".join(self._image_parts))
        locations = {(file.origin, file.name.rpartition("/")[0]) for file in annotation_files if self._by_path}
        self._annotated_origins = {origin for origin, _ in locations} - {""}
        self._annotation_parts = {part for _, directory in locations for part in _fold_name(directory).split("/")} - {
            ""
        }

    def __bool__(self) -> bool:
        return bool(self._by_path)

    def find_image(self, image_name: str, annotation_name: str, origin: str) -> SourceFile | None:
        """Return the image that the file `annotation_name` in `origin` calls `image_name`, if only one fits best.

        It is never a namesake from another split, or from another origin with annotations of its own.
        `image_name` is only compared with the listed files. It is never opened as a path.
        """
        name = _fold_name(image_name.replace("\\", "/"))
        if name.startswith(("/data/", "http")):  # Label Studio's addresses
            name = _fold_name(unquote(name.rpartition("?d=")[2].partition("?")[0]))
        path, suffix = split_suffix(name) if split_suffix(name)[1] in IMAGE_SUFFIXES else (name, "")
        directory = _fold_name(annotation_name).rpartition("/")[0]
        # YOLO keeps `labels/` beside `images/`, and KITTI `label_2/` beside `image_2/`.
        image_directory = "image".join(directory.rsplit("label", 1))

        def select_reachable(files: list[SourceFile]) -> list[SourceFile]:
            return [file for file in files if file.origin == origin or self._is_shared(file, directory, origin)]

        for key in (f"{image_directory}/{path}", f"{directory}/{path}", path):
            if candidates := select_reachable(self._by_path.get(key, [])):
                break
        else:
            stem = path.rpartition("/")[2]
            # Label Studio puts eight hexadecimal digits and a hyphen before the name of an upload.
            candidates = self._by_stem.get(stem) or (self._by_stem.get(stem[9:], []) if stem[8:9] == "-" else [])
            candidates = [
                file
                for file in select_reachable(candidates if len(candidates) <= MAX_NAMESAKE_COUNT else [])
                if not self._is_other_split(
                    _fold_name(file.directory), _fold_name(annotation_name), image_directory, path
                )
            ]
        if len(candidates) <= 1 or len(candidates) > MAX_NAMESAKE_COUNT:
            return candidates[0] if len(candidates) == 1 else None
        parts = {*image_directory.split("/"), *path.split("/")}
        scores = [
            (file.origin == origin, file.suffix == suffix, len(parts.intersection(file.name.lower().split("/"))))
            for file in candidates
        ]
        best_files = [file for file, score in zip(candidates, scores, strict=True) if score == max(scores)]
        return best_files[0] if len({file.directory for file in best_files}) == 1 else None

    def find_box_image(self, image_name: str, file: FileInfo) -> SourceFile | None:
        """Return the image of a box in `file`. A VOC file often keeps an image's name from before both were renamed."""
        names = filter(None, (image_name, file.name.rpartition("/")[2].rpartition(".")[0]))
        return next(filter(None, (self.find_image(name, file.name, file.origin) for name in names)), None)

    def _is_shared(self, image: SourceFile, directory: str, origin: str) -> bool:
        """Return whether the annotations in `directory` of `origin` may use an image of another origin."""
        own, other = (
            _find_splits(inner) or _find_origin_splits(outer)
            for inner, outer in ((directory, origin), (image.directory, image.origin))
        )
        return image.origin not in self._annotated_origins and not (own and other and own.isdisjoint(other))

    def _is_other_split(self, found_directory: str, annotation_name: str, expected_directory: str, path: str) -> bool:
        """Return whether an image in `found_directory` only shares its stem with the image `path`."""
        directory, _, base_name = annotation_name.rpartition("/")
        named_parent, found_parts = path.rpartition("/")[0].rpartition("/")[2], set(found_directory.split("/"))
        if named_parent in self._image_parts:
            return named_parent not in found_parts
        if expected_directory != directory and expected_directory in self._image_directories:
            return not f"{found_directory}/".startswith(f"{expected_directory}/")
        # `val.csv` may list images in `train/`, unless there is a `val/` too.
        splits = _find_splits(named_parent) or _find_splits(directory) or _find_splits(base_name) & self._image_splits
        if splits and (found_splits := _find_splits(found_directory)):
            return splits.isdisjoint(found_splits)
        # A directory that is named like that of other annotation files holds their images.
        return bool(directory) and not self._annotation_parts.isdisjoint(found_parts - set(directory.split("/")))


def are_different_splits(first_path: str, second_path: str) -> bool:
    """Return whether each path names a split such as `train`, and they have none in common."""
    first, second = _find_splits(first_path), _find_splits(second_path)
    return bool(first and second and first.isdisjoint(second))


@lru_cache(maxsize=1024)
def _find_origin_splits(origin: str) -> frozenset[str]:
    """Return the splits in the name of a directory or .zip, or in that of its parent, as in `val/labels`."""
    path = PurePath(origin)
    return _find_splits(path.parent.name if path.name in ("labels", "images") else path.name)


@lru_cache(maxsize=1024)
def _find_splits(path: str) -> frozenset[str]:
    return frozenset(_SPLIT_WORD.findall(path.lower()))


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


def read_image_file(file: SourceFile) -> bytes:
    template = mark_message("{name} takes {size} MB; the limit is {limit} MB. Save a smaller copy.")
    limits.check_byte_count(file.byte_count, limits.MAX_IMAGE_BYTES, template, name=file.name)
    return file.read_bytes()


def read_image_size(file: SourceFile) -> Size | None:
    """Return the height and width after the EXIF rotation, or None for a file that is not a readable image."""
    # The size is nearly always in the first bytes, and reading all of each image would take minutes.
    for byte_count in (HEADER_BYTES, limits.MAX_IMAGE_BYTES):
        with suppress(InputError):
            return read_image_header(file.read_bytes(byte_count), file.name).size
    return None
