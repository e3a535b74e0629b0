"""A detector's poolers and predictions, as plain data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.models.features import FeatureLevel
from roi_viz.models.predictions import ClassScore
from roi_viz.ops.arguments import validate_grid, validate_positive
from roi_viz.ops.methods import Method, get_method, set_options
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels

HEAD_NAMES = ("box", "mask", "keypoint")


@dataclass(frozen=True)
class Pooler:
    """The RoI pooling in front of one head."""

    layers: tuple[str, ...]  # of the levels that it reads, finest first
    method: Method
    grid: Size
    canonical_scale: float = 224
    canonical_level: int = 4

    def filter_levels(self, levels: Sequence[FeatureLevel]) -> list[FeatureLevel]:
        return [level for level in levels if level.backbone.layer in self.layers]

    def select_level(self, levels: Sequence[FeatureLevel], box: Box) -> FeatureLevel:
        """Return the level that `box`, in network-input pixels, is pooled from."""
        levels = self.filter_levels(levels)
        first, last = get_level_number(levels[0]), get_level_number(levels[-1])
        boxes = np.array([box], np.float32)
        number = assign_boxes_to_levels(boxes, self.canonical_scale, self.canonical_level, first, last)[0]
        return levels[int(number) - first]

    def pool_box(self, levels: Sequence[FeatureLevel], box: Box, method: Method | None = None) -> Array:
        """Return the C×h×w values of `box`, in network-input pixels, by `method` or else the pooler's own."""
        level = self.select_level(levels, box)
        return PooledRoI(level.values[0], box, level.stride, self.grid, method or self.method).pool_features(
            level.values
        )


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector's heads give for one box. Coordinates are in image pixels.

    Attributes:
        scores: the most probable classes, the background included.
        object_class: the most probable class other than the background. The other fields are for this class.
        mask: M×M probabilities that span `refined_box`, from a Mask R-CNN.
        keypoints: N×2 as x, y, from a Keypoint R-CNN.
    """

    scores: Sequence[ClassScore]
    object_class: ClassScore
    refined_box: Box
    mask: Array | None = None
    keypoints: Array | None = None


def get_level_number(level: FeatureLevel) -> int:
    """Return `k` for a level of stride 2ᵏ."""
    return round(math.log2(level.stride))


def create_default_poolers(levels: Sequence[FeatureLevel]) -> dict[str, Pooler]:
    """Return the poolers that detectron2 and MMDetection configure for a feature pyramid."""
    layers, method = tuple(level.backbone.layer for level in levels), get_method("roi_align", aligned=True)
    return {head: Pooler(layers, method, (7, 7) if head == "box" else (14, 14)) for head in HEAD_NAMES}


def customize_pooler(
    pooler: Pooler,
    method: str | None,
    options: Mapping[str, Any],
    grid: Any,
    canonical_scale: Any,
    canonical_level: Any,
) -> Pooler:
    """Return `pooler` with the settings that are not None. Options that are not given keep the pooler's values."""
    if not isinstance(canonical_level, Integral | None):
        raise InputError("canonical_level must be an integer, not {value}.", value=quote_value(canonical_level))
    return Pooler(
        pooler.layers,
        set_options(pooler.method if method in (None, pooler.method.name) else get_method(str(method)), options),
        pooler.grid if grid is None else validate_grid(grid, "grid"),
        pooler.canonical_scale if canonical_scale is None else validate_positive(canonical_scale, "canonical_scale"),
        pooler.canonical_level if canonical_level is None else int(canonical_level),
    )
