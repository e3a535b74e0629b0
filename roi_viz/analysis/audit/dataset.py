"""`audit_boxes()`: how one detector setting treats every box of a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from roi_viz.analysis.audit.arguments import convert_to_box_set, create_detector
from roi_viz.analysis.audit.measures import Measures, build_per_box_table, measure_boxes
from roi_viz.analysis.audit.records import AuditOverview, GroupSummary
from roi_viz.analysis.audit.settings import AuditSettings, Detector, validate_input_size, validate_levels
from roi_viz.analysis.audit.summary import summarize_measures
from roi_viz.analysis.variants import VARIANTS
from roi_viz.arrays import Size
from roi_viz.detection.evaluation import Evaluation, evaluate_detections
from roi_viz.errors import get_choice
from roi_viz.io.annotations.box_set import BoxSet, create_box_set
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE
from roi_viz.ops.arguments import validate_grid
from roi_viz.ops.methods import get_method
from roi_viz.progress import Progress, ignore_progress

DEFAULT_STRIDE = 16
EXAMPLE_BOX_COUNT = 3000


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The measures of K boxes. Lengths are in the pixels of each box's own image."""

    boxes: BoxSet
    measures: Measures
    overview: AuditOverview

    def __repr__(self) -> str:
        return f"Audit({len(self.boxes):,} boxes, {self.overview.total.resolved:.1%} resolved)"

    @cached_property
    def per_box(self) -> pd.DataFrame:
        """One row a box, in the order of `boxes`."""
        return build_per_box_table(self.boxes, slice(None), self.measures)

    @property
    def summary(self) -> pd.DataFrame:
        """One row for all boxes, and one for each size class that has any."""
        return _build_summary_table(self.overview.by_size, "size")

    @property
    def by_label(self) -> pd.DataFrame:
        """The columns of `summary`, for each of the 100 most frequent labels."""
        return _build_summary_table(self.overview.by_label, "label")

    @property
    def worst(self) -> pd.DataFrame:
        """The rows of `per_box` for the ten worst boxes."""
        return self.per_box.iloc[[box.index for box in self.overview.worst_boxes]]

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """The AP of the predictions that were read beside the labels, or None if there are none."""
        return None if self.boxes.predictions is None else evaluate_detections(self.boxes, self.boxes.predictions)

    @property
    def settings(self) -> AuditSettings:
        return self.overview.settings

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.overview.notes))


def audit_boxes(
    boxes: Any,
    stride: int | str | None = None,
    grid: int | Size | None = None,
    method: str | None = None,
    *,
    resize: str | int | Size | None = None,
    backbone: Any = None,
    layer: str | None = None,
    picture_size: Size | None = None,
    canonical_scale: float | None = None,
    canonical_level: int | None = None,
    anchor_sizes: Iterable[float] | None = None,
    **options: Any,
) -> Audit:
    """Measure the resolution and alignment of every box of a dataset.

    A setting that is None is the detector's own if `backbone` is a detector, and otherwise has the default named below.

    Args:
        boxes: the result of `load_boxes`, anything that it reads, or K×4 (x1, y1, x2, y2) in image pixels.
        stride: one for all boxes, or "fpn" for each box's pyramid level. The default is the backbone's, or else 16.
        grid: the number of bins, as (height, width) or one number. The default is 7.
        method: a pooling method, or "roi_align_aligned". `options` are passed on to it. The default is "roi_pool".
        resize: a resize rule, a short side, or (short side, maximum long side). It applies where image sizes are known.
            The default is "faster_rcnn".
        backbone: anything that `rv.backbone` takes, or "builtin". It gives the map sizes and the receptive field's
            offset. Without it a map has ⌈size / stride⌉ cells, and there is no offset.
        layer: the backbone's layer that is pooled.
        picture_size: (height, width) of the images whose size is unknown.
        canonical_scale: with "fpn", the side of the box that goes to `canonical_level`: 224 and 4 by default.
        anchor_sizes: in network-input pixels. The default is 32, 64, 128, 256 and 512.

    Returns:
        An `Audit` with the DataFrames `.per_box` (K rows), `.summary`, `.by_label` and `.worst`.
    """
    detector = create_detector(backbone, layer, canonical_scale, canonical_level, anchor_sizes)
    settings = create_settings(detector, stride, grid, method, resize, **options)
    return run_audit(convert_to_box_set(boxes, picture_size), settings)


def create_settings(
    detector: Detector,
    stride: int | str | None,
    grid: int | Size | None,
    method: str | None,
    resize: object,
    **options: Any,
) -> AuditSettings:
    """Return the arguments of `audit_boxes` in validated form."""
    pooler = detector.pooler
    variant = (
        pooler.method
        if pooler and method is None
        else get_choice(VARIANTS, "roi_pool" if method is None else method, "method")
    )
    default_stride = detector.backbone.stride if detector.backbone else DEFAULT_STRIDE
    return AuditSettings(
        detector,
        detector.resize or DEFAULT_RESIZE_RULE if resize is None else validate_input_size(resize),
        ("fpn" if detector.pyramid_strides else default_stride) if stride is None else validate_levels(stride),
        get_method(variant.name, **{**variant.options, **options}),
        (pooler.grid if pooler else (7, 7)) if grid is None else validate_grid(grid, "grid"),
    )


def run_audit(boxes: BoxSet, settings: AuditSettings, progress: Progress = ignore_progress) -> Audit:
    measures = measure_boxes(boxes, settings, lambda fraction: progress(0.7 * fraction))
    return Audit(boxes, measures, summarize_measures(boxes, measures, settings))


def generate_example_boxes() -> BoxSet:
    """Return seeded random boxes on 480×640 images, so that the audit has something to show before an upload."""
    rng = np.random.default_rng(0)
    shapes = {"small and square": (22, 22), "tall": (45, 120), "wide": (110, 50), "large": (210, 170)}
    kinds = rng.integers(len(shapes), size=EXAMPLE_BOX_COUNT)
    sides = np.minimum(np.array(list(shapes.values()))[kinds] * rng.lognormal(0, 0.4, (len(kinds), 2)), (630, 470))
    corners = rng.uniform(0, (640, 480) - sides)
    labels = np.array(list(shapes), object)[kinds]
    return create_box_set(np.hstack([corners, corners + sides]).round(1), (480, 640), "example", labels)


def _build_summary_table(groups: Sequence[GroupSummary], index_name: str) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, groups)).set_index("name").rename_axis(index_name)
