"""The results of an audit and of a comparison, as small records for display. Needs only NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from roi_viz.analysis.audit.settings import AuditSettings
from roi_viz.arrays import Array, Box, Size
from roi_viz.i18n import mark_message

SIZE_CLASSES = {"small": mark_message("small"), "medium": mark_message("medium"), "large": mark_message("large")}
MIN_RESOLVED_FRACTION = 0.95


@dataclass(frozen=True)
class GroupSummary:
    """The boxes of one size class or one label. Lengths are in image pixels."""

    name: str
    box_count: int
    resolved: float  # the fraction of the boxes, as the next two and the last two are
    under_one_cell: float
    under_two_cells: float
    median_cells: float  # of the short side
    median_independent_values: float
    median_misalignment: float
    median_iou: float
    worst_iou: float  # the 5th percentile
    median_shift: float
    with_empty_bins: float
    with_repeated_bins: float


@dataclass(frozen=True)
class WorstBox:
    index: int
    box: Box
    label: str
    box_id: str
    image_name: str
    image_size: Size | None
    location: object  # `str` translates it
    stride: int
    factors: tuple[float, float]  # network-input pixels per image pixel, along x and y
    footprint: Box  # in image pixels
    size_in_cells: tuple[float, float]  # width, height
    is_resolved: bool
    misalignment: float
    iou: float


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Array
    counts: Mapping[str, Array]  # by size class; the first and last bins also hold what lies beyond them


@dataclass(frozen=True, eq=False)
class AuditOverview:
    settings: AuditSettings
    by_size: Sequence[GroupSummary]  # "all" comes first
    by_label: Sequence[GroupSummary]  # the most frequent labels
    worst_boxes: Sequence[WorstBox]
    histograms: Mapping[str, Histogram]  # of "cells", "misalignment" and "iou"
    skipped_count: int
    problems: Sequence[object]  # `str` translates these and the notes
    notes: Sequence[object]
    resize_warning: object | None = None  # the note, if any, that the input size did not apply to some boxes

    @property
    def total(self) -> GroupSummary:
        return self.by_size[0]


@dataclass(frozen=True)
class SettingScore:
    """How one setting treats all boxes."""

    settings: AuditSettings
    variant: str  # the method's key in `VARIANTS`
    relative_cost: float
    resolved: float  # the fraction of the boxes, as the next two are
    under_one_cell: float
    under_two_cells: float
    median_independent_values: float
    median_misalignment: float  # in image pixels


@dataclass(frozen=True, eq=False)
class Comparison:
    scores: Sequence[SettingScore]  # the cheapest first, and the best aligned among equals
    min_resolved: float

    @property
    def recommended(self) -> SettingScore | None:
        """The first setting that resolves at least `min_resolved` of the boxes."""
        return next((score for score in self.scores if score.resolved >= self.min_resolved - 1e-12), None)
