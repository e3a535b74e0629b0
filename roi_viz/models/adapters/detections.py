"""A detector's poolers, as plain data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.models.features import FeatureLevel
from roi_viz.models.preprocessing import Resizing
from roi_viz.ops.arguments import validate_grid, validate_positive
from roi_viz.ops.methods import Method, get_method, set_options
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels, infer_level

HEAD_NAMES = ("box", "mask", "keypoint")


@dataclass(frozen=True, eq=False)
class PoolerLevel(FeatureLevel):
    """A feature level as a pooler reads it."""

    number: int  # the `k` of Pₖ
    pooling_stride: float  # the inverse of the pooler's scale, which can differ from the map's `stride`


@dataclass(frozen=True)
class Pooler:
    """The RoI pooling in front of one head."""

    layers: tuple[str, ...]  # of the levels that it reads, finest first
    method: Method
    grid: Size
    canonical_scale: float = 224
    canonical_level: int = 4
    strides: tuple[float, ...] = ()  # the inverses of its scales; if empty, they are inferred as in torchvision

    def compute_strides(self, map_heights: Sequence[int], resizing: Resizing) -> tuple[float, ...]:
        """Return the inverse of the scale of each of its levels."""
        return self.strides or tuple(2.0 ** infer_level(resizing.size[0], height) for height in map_heights)

    def assign_levels(self, boxes: Array, strides: Sequence[float]) -> Array:
        """Return the index of each box's level. It is past the last level only if `strides` skip a power of two."""
        first, last = round(math.log2(strides[0])), round(math.log2(strides[-1]))
        return assign_boxes_to_levels(boxes, self.canonical_scale, self.canonical_level, first, last) - first

    def list_levels(self, levels: Sequence[FeatureLevel], resizing: Resizing) -> list[PoolerLevel]:
        """Return those of the model's `levels` that the pooler reads."""
        levels = [level for level in levels if level.backbone.layer in self.layers]
        strides = self.compute_strides([level.values.shape[1] for level in levels], resizing)
        first, last = round(math.log2(strides[0])), round(math.log2(strides[-1]))
        return [
            PoolerLevel(level.backbone, level.feature_map, min(number, last), stride)
            for number, (level, stride) in enumerate(zip(levels, strides, strict=True), first)
        ]

    def select_level(self, levels: Sequence[FeatureLevel], resizing: Resizing, box: Box) -> PoolerLevel:
        """Return the level that `box`, in network-input pixels, is pooled from."""
        candidates = self.list_levels(levels, resizing)
        (index,) = self.assign_levels(np.array([box], np.float32), [level.pooling_stride for level in candidates])
        if index >= len(candidates):
            raise InputError(
                "The model assigns this box to P{level} and pools only zeros for it, because the scales of its "
                "pooler skip a power of two. Choose a smaller box.",
                level=candidates[0].number + int(index),
            )
        return candidates[int(index)]

    def pool_box(
        self, levels: Sequence[FeatureLevel], resizing: Resizing, box: Box, method: Method | None = None
    ) -> Array:
        """Return the C×h×w values of `box`, in network-input pixels, by `method` or else the pooler's own."""
        level = self.select_level(levels, resizing, box)
        roi = PooledRoI(level.values[0], box, level.pooling_stride, self.grid, method or self.method)
        return roi.pool_features(level.values)


def create_default_poolers(levels: Sequence[FeatureLevel]) -> dict[str, Pooler]:
    """Return the poolers that detectron2 and MMDetection configure for a feature pyramid."""
    layers, method = tuple(level.backbone.layer for level in levels), get_method("roi_align", aligned=True)
    strides = tuple(level.stride for level in levels)
    return {head: Pooler(layers, method, (7, 7) if head == "box" else (14, 14), strides=strides) for head in HEAD_NAMES}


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
        pooler.strides,
    )
