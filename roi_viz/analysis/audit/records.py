"""The results of an audit and of a comparison, as small records for display. Needs only NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from roi_viz.analysis.audit.settings import AuditSettings
from roi_viz.analysis.audit.tiles import Tiling
from roi_viz.arrays import Array, Box, Size
from roi_viz.i18n import mark_message

SIZE_CLASSES = {"small": mark_message("small"), "medium": mark_message("medium"), "large": mark_message("large")}
MIN_RESOLVED_FRACTION = 0.95


@dataclass(frozen=True)
class GroupSummary:
    """The boxes of one size class or one label. Lengths are in image pixels."""

    name: str
    box_count: int
    resolved: float  # the fraction of the boxes, as the next three and the last two are
    anchor_coverage: float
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
    prediction_summary: object | None = None  # the scores of the predictions that came with the labels

    @property
    def total(self) -> GroupSummary:
        return self.by_size[0]


@dataclass(frozen=True)
class SettingScore:
    """How one setting treats all boxes."""

    settings: AuditSettings
    variant: str  # the method's key in `VARIANTS`
    tiling: Tiling | None
    relative_cost: float
    resolved: float  # the fraction of the boxes, as the next five are
    anchor_coverage: float
    cut_by_tiles: float
    max_recall: float  # that `Detector.max_detections` allows
    under_one_cell: float
    under_two_cells: float
    median_independent_values: float
    median_misalignment: float  # in image pixels
    max_object_count: int  # in an image or a tile; 0 unless `max_recall` is under 1

    @property
    def lowest_fraction(self) -> float:
        """The lowest of the fractions that the rule tests."""
        return min(self.resolved, self.anchor_coverage, 1 - self.cut_by_tiles)


@dataclass(frozen=True)
class AnchorSuggestion:
    """A setting that only its anchors keep from being recommended, and the sizes with which it would be."""

    score: SettingScore
    sizes: tuple[float, ...]
    coverage: float


@dataclass(frozen=True, eq=False)
class Comparison:
    scores: Sequence[SettingScore]  # the cheapest first, and the best aligned among equals
    min_resolved: float
    unsized_count: int = 0  # the boxes whose image size is unknown
    anchor_suggestion: AnchorSuggestion | None = None  # cheaper than `recommended`

    def reaches_target(self, fraction: float) -> bool:
        return fraction >= self.min_resolved - 1e-12

    @property
    def recommended(self) -> SettingScore | None:
        """The first setting that resolves, covers with anchors and leaves uncut `min_resolved` of the boxes."""
        return next((score for score in self.scores if self.reaches_target(score.lowest_fraction)), None)
