"""A feature pyramid that the user computed, as detectron2 and MMDetection give it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

from roi_viz.arrays import Size
from roi_viz.errors import InputError, quote_value
from roi_viz.io.feature_files import convert_to_feature_map, find_matching_resizing
from roi_viz.models.catalog import get_stride_backbone
from roi_viz.models.features import FeatureLevel
from roi_viz.models.preprocessing import ResizeRuleLike, Resizing

LEVEL_STRIDES = tuple(2**level for level in range(9))


def parse_feature_levels(value: Any) -> list[FeatureLevel]:
    """Return the levels of `[(features, stride), …]` or `{stride: features}`, finest first."""
    pairs = [(features, stride) for stride, features in value.items()] if isinstance(value, Mapping) else value
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise InputError("Give each feature level as a pair (features, stride), such as [(p2, 4), (p3, 8)].")
    strides = [stride for _, stride in pairs]
    are_valid = all(isinstance(stride, Integral) and stride in LEVEL_STRIDES for stride in strides)
    if not are_valid or any(coarse != 2 * fine for fine, coarse in pairwise(sorted(strides))):
        raise InputError(
            "The strides of the feature levels must be consecutive powers of two up to {limit}, not {strides}.",
            limit=LEVEL_STRIDES[-1],
            strides=quote_value(strides),
        )
    return [
        FeatureLevel(
            replace(get_stride_backbone(int(stride)), layer=f"stride {stride}"), convert_to_feature_map(features)
        )
        for features, stride in sorted(pairs, key=lambda pair: pair[1])
    ]


def find_levels_resizing(levels: list[FeatureLevel], image_size: Size, rule: ResizeRuleLike | None) -> Resizing:
    """Return the resizing that gives the finest level, or raise `InputError` if any level does not match."""
    resizings = [find_matching_resizing(level.feature_map, image_size, level.backbone, rule) for level in levels]
    return resizings[0]
