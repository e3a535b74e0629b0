"""The result of reading annotation files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from roi_viz.arrays import Array, Size
from roi_viz.i18n import gettext, mark_message

# What `BoxSet.positions` counts in a file, and the template of a box's location.
LOCATION_TEMPLATES = {
    "line": mark_message("{file}, line {position}"),
    "annotation": mark_message("{file}, annotation {position}"),
    "object": mark_message("{file}, object {position}"),
    "record": mark_message("{file}, record {position}"),
    "number": mark_message("{file}, number {position}"),
}


@dataclass(frozen=True)
class Message:
    """A template and its values. It is translated when it is displayed, so a cached result suits every language."""

    template: str
    values: Mapping[str, object] = field(default_factory=dict)

    def __str__(self) -> str:
        return gettext(self.template).format_map(self.values)


class FileInfo(NamedTuple):
    name: str
    origin: str  # `SourceFile.origin`
    position_unit: str  # a key of `LOCATION_TEMPLATES`

    def get_location(self, position: int) -> Message:
        return Message(LOCATION_TEMPLATES[self.position_unit], {"file": self.name, "position": int(position)})


@dataclass(frozen=True, eq=False)
class BoxSet:
    """K boxes, and an account of what was left out.

    Attributes:
        xyxy: K×4, as x1, y1, x2, y2 in the pixels of each box's image.
        labels: K class names; empty where the file gives none.
        ids: K annotation, region or track ids as text; empty where the file gives none.
        image_names: K names of images, as the file gives them.
        image_sizes: K×2, as height and width; NaN where unknown.
        file_indices: K indices into `files`.
        positions: K numbers of lines, annotations or objects in their files, counted from 1.
        rotated_sides: K×2: a rotated box's own width and height, or NaN. None if no box is rotated.
        scores: K confidences, or None unless every box has one.
        crowds: COCO's crowd regions, if there are any.
        predictions: the boxes of the files with scores, if they were read beside files of labels.
        skipped: the number of rows that hold no usable box.
        excluded: the number of boxes that their format's own rules leave out, by reason.
        ignored_files: the names of the files that hold no annotations, images aside.
        empty_sources: the `SourceFile.source` of each source that gives no box.
        empty_warning: names the files and archives that were given by themselves and give no box.
    """

    xyxy: Array
    labels: Array
    ids: ExtensionArray
    image_names: Array
    image_sizes: Array
    file_indices: Array
    positions: Array
    files: Sequence[FileInfo]
    rotated_sides: Array | None = None
    scores: Array | None = None
    crowds: BoxSet | None = None
    predictions: BoxSet | None = None
    skipped: int = 0
    excluded: Mapping[str, int] = field(default_factory=dict)
    ignored_files: Sequence[str] = ()
    empty_sources: frozenset[str] = frozenset()
    empty_warning: Message | None = None
    problem_messages: Sequence[Message] = ()
    note_messages: Sequence[Message] = ()

    def __len__(self) -> int:
        return len(self.xyxy)

    def __repr__(self) -> str:
        return f"BoxSet({len(self):,} boxes, skipped={self.skipped:,}, excluded={dict(self.excluded)})"

    @property
    def problems(self) -> tuple[str, ...]:
        """The location and the reason, for each of the first thousand skipped rows."""
        return tuple(map(str, self.problem_messages))

    @property
    def notes(self) -> tuple[str, ...]:
        """The conventions that were applied, and what was left out."""
        return tuple(map(str, self.note_messages))

    @property
    def nbytes(self) -> int:
        arrays = (self.xyxy, self.labels, self.ids, self.image_names, self.image_sizes, self.positions)
        text_bytes = sum(map(_estimate_text_bytes, (self.labels, self.image_names)))
        name_bytes = 200 * (len(self.files) + len(self.ignored_files))
        parts = (*arrays, self.file_indices, self.rotated_sides, self.scores, self.crowds, self.predictions)
        return sum(part.nbytes for part in parts if part is not None) + text_bytes + name_bytes

    def select_rows(self, rows: Array) -> BoxSet:
        columns = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray | ExtensionArray)}
        selected: dict[str, Any] = {name: values[rows] for name, values in columns.items()}
        return replace(self, **selected)

    def index_images(self) -> Array:
        """Return a number for each box's image. Equal names in different files are different images."""
        name_codes, names = pd.factorize(self.image_names)
        return np.asarray(pd.factorize(self.file_indices.astype(np.int64) * len(names) + name_codes)[0])

    def get_file(self, index: int) -> FileInfo:
        return self.files[int(self.file_indices[index])]


def create_box_set(xyxy: Array, image_sizes: Array | Size | None, origin: str, labels: Array | None = None) -> BoxSet:
    """Return K×4 boxes that come from no file. `image_sizes` is one size for all, K×2, or None if unknown."""
    box_count = len(xyxy)
    sizes = np.asarray(np.nan if image_sizes is None else image_sizes, np.float64)
    return BoxSet(
        xyxy=xyxy,
        labels=repeat_text("", box_count) if labels is None else labels,
        ids=pd.array(repeat_text("", box_count), "str"),
        image_names=repeat_text("", box_count),
        image_sizes=np.broadcast_to(sizes, (box_count, 2)),
        file_indices=np.zeros(box_count, np.int32),
        positions=np.arange(1, box_count + 1),
        files=[FileInfo(origin, "", "number")],
    )


def join_names(names: Sequence[str], max_count: int = 10) -> str:
    """Return the first `max_count` of `names` for a message, with an ellipsis if there are more."""
    return ", ".join([*names[:max_count], *(["…"] * (len(names) > max_count))])


def repeat_text(text: str, count: int) -> Array:
    """Return `count` references to one string. `np.full` would copy it."""
    return np.array([text], object).repeat(count)


def _estimate_text_bytes(texts: Array) -> int:
    """Return the size of the distinct strings in `texts`, extrapolated from its first ones."""
    sample = texts[:20_000].tolist()
    return sum(64 + len(text) for text in set(sample)) * len(texts) // max(len(sample), 1)
