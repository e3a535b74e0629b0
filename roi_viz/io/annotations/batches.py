"""What a reader receives and returns."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.io.annotations.box_set import Message
from roi_viz.io.annotations.formats.csv_headers import Header
from roi_viz.io.annotations.geometry import INVALID_BOX, EnclosingBox
from roi_viz.io.annotations.options import ReadOptions
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.progress import Progress, raise_if_cancelled

type ReadFiles = Callable[[Sequence[int], ReadContext], list[BoxBatch]]

BATCH_SIZE = 50_000
MAX_NOTE_COUNT = 40
MAX_ID_LENGTH = 200


@dataclass(eq=False)
class BoxBatch:
    """K records, valid or not. The fields are those of `BoxSet`."""

    xyxy: Array
    labels: Array
    ids: pa.Array
    image_names: Array
    image_sizes: Array
    file_indices: Array
    positions: Array
    is_normalized: bool = False  # `xyxy` is in fractions of the image's width and height
    vertices: Array | None = None  # K×4×2 in the units of `xyxy`: the corners of a rotated box, or NaN
    rotated_sides: Array | None = None
    scores: Array | None = None

    def __len__(self) -> int:
        return len(self.xyxy)

    def select_rows(self, mask: Array) -> BoxBatch:
        arrays = {name: value[mask] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return BoxBatch(**arrays, ids=self.ids.filter(mask), is_normalized=self.is_normalized)


@dataclass(eq=False)
class ReadContext:
    """The state of one call of `load_boxes`, shared by its readers.

    Attributes:
        files: the annotation files. `BoxBatch.file_indices` refers to this list.
        side_files: the other files, except images.
        unrecognized_files: annotation files by their first lines, in which the reader found none of its records.
        headers: the columns of each CSV file.
        auxiliary_files: the files that give class names or image sizes to others.
        ambiguous_marks: for each shared `decimal` answer, the mark in the first number that it settled.
        excluded: the counts of `BoxSet.excluded`.
        crowd_batches: the rows of `BoxSet.crowds`.
    """

    files: Sequence[SourceFile]
    side_files: list[SourceFile]
    options: ReadOptions
    progress: Progress
    headers: Mapping[SourceFile, Header]
    unrecognized_files: list[SourceFile] = field(default_factory=list)
    auxiliary_files: set[SourceFile] = field(default_factory=set)
    ambiguous_marks: dict[str, str] = field(default_factory=dict)
    excluded: Counter[str] = field(default_factory=Counter)
    crowd_batches: list[BoxBatch] = field(default_factory=list)
    notes: dict[tuple[str, str], Message] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._total_bytes = max(sum(file.byte_count for file in self.files), 1)
        self._completed_bytes = self._current_bytes = 0

    def iterate_files(self, file_indices: Sequence[int]) -> Iterator[tuple[int, SourceFile]]:
        """Yield each index with its file, and report the progress."""
        for file_index in file_indices:
            self._current_bytes = self.files[file_index].byte_count
            yield file_index, self.files[file_index]
            self.report_file_progress(1)
            self._completed_bytes += self._current_bytes

    def report_file_progress(self, fraction: float) -> None:
        """Report how much of the current file is read."""
        raise_if_cancelled()
        self.progress(min((self._completed_bytes + fraction * self._current_bytes) / self._total_bytes, 1))

    def add_note(self, template: str, key: str = "", /, **values: object) -> None:
        """Add a note, unless there is one with this template and key already."""
        if len(self.notes) < MAX_NOTE_COUNT or not key:
            self.notes.setdefault((template, key), Message(template, values))


class BatchBuilder:
    """Collects the records of readers that visit one object at a time, in compact arrays.

    Attributes:
        position: the number of objects so far in the current file.
    """

    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self.position = self._file_index = 0
        self._corners, self._positions = array("d"), array("i")
        self._vertices, self._rotated_rows = array("d"), array("i")
        self._labels: list[str] = []
        self._ids: list[str] = []
        self._label_pool: dict[str, str] = {}  # equal labels share one string
        self._images: list[tuple[str, float, float, int, int]] = []

    def __len__(self) -> int:
        return len(self._positions)

    def iterate_files(self, file_indices: Sequence[int]) -> Iterator[SourceFile]:
        for file_index, file in self.context.iterate_files(file_indices):
            self._file_index, self.position = file_index, 0
            yield file

    def add_box(self, box: Sequence[Any] | str, label: object = "", box_id: object = "", position: int = 0) -> None:
        """Add the next object. The next `finish_image` call gives it its image.

        Args:
            box: x1, y1, x2, y2 as numbers or text; or the key in `BoxSet.excluded` of an object to leave out.
            position: replaces the object's number in its file.
        """
        self.position += 1
        if isinstance(box, str):
            self.context.excluded[box] += 1
            return
        if isinstance(box, EnclosingBox) and box.vertices:
            self._vertices.extend(box.vertices)
            self._rotated_rows.append(len(self))
        corners = [convert_number(value) for value in box]
        self._corners.extend(corners if len(corners) == 4 else INVALID_BOX)
        text = format_identifier(label)
        self._labels.append(self._label_pool.setdefault(text, text))
        self._ids.append(format_identifier(box_id)[:MAX_ID_LENGTH])
        self._positions.append(position or self.position)

    def finish_image(self, name: object, height: object, width: object) -> None:
        """Assign the boxes that were added since the last call to one image."""
        check_box_count(len(self))
        if len(self) > (self._images[-1][-1] if self._images else 0):
            size = convert_number(height), convert_number(width)
            self._images.append((format_identifier(name), *size, self._file_index, len(self)))

    def build_batches(self, is_normalized: bool = False) -> list[BoxBatch]:
        if not self._images:
            return []
        names, heights, widths, file_indices, stops = zip(*self._images, strict=True)
        counts = np.diff(stops, prepend=0)
        batch = BoxBatch(
            xyxy=np.frombuffer(self._corners).reshape(-1, 4),
            labels=np.array(self._labels, object),
            ids=pa.array(self._ids, pa.string()),
            image_names=np.array(names, object).repeat(counts),
            image_sizes=np.column_stack([heights, widths]).repeat(counts, axis=0),
            file_indices=np.array(file_indices, np.int32).repeat(counts),
            positions=np.frombuffer(self._positions, np.intc),
            is_normalized=is_normalized,
        )
        if self._rotated_rows:
            batch.vertices = np.full((len(self), 4, 2), np.nan)
            batch.vertices[self._rotated_rows] = np.frombuffer(self._vertices).reshape(-1, 4, 2)
        return [batch]


def create_reader(add_objects: Callable[[SourceFile, BatchBuilder], None], is_normalized: bool = False) -> ReadFiles:
    """Return a reader that calls `add_objects` for each file."""

    def read_files(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
        builder = BatchBuilder(context)
        for file in builder.iterate_files(file_indices):
            add_objects(file, builder)
        return builder.build_batches(is_normalized)

    return read_files


def check_box_count(box_count: int) -> None:
    if box_count > limits.MAX_BOX_COUNT:
        raise InputError(
            "The files hold at least {count:,} boxes; the limit is {limit:,}. Audit a part of them.",
            count=box_count,
            limit=limits.MAX_BOX_COUNT,
        )


def convert_number(value: Any) -> float:
    """Return a number or its text as a float, and anything else as NaN."""
    try:
        return float(value)
    except ValueError, TypeError, OverflowError:
        return math.nan


def format_identifier(value: object) -> str:
    """Return an id or a label as text. Tools disagree on whether an id is 7, 7.0 or "7"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) else ""


def convert_to_shared_strings(texts: pa.Array) -> Array:
    """Return `texts` as an object array in which equal strings are one object."""
    encoded = texts.fill_null("").dictionary_encode()
    return np.asarray(encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()])
