"""A feature pyramid that the user computed, as detectron2 and MMDetection give it."""

import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.io import feature_files
from roi_viz.io.files import get_source_name, open_source
from roi_viz.models.catalog import get_stride_backbone
from roi_viz.models.features import FeatureLevel
from roi_viz.models.preprocessing import ResizeRuleLike, compute_resizing, get_resize_rule

LEVEL_STRIDES = tuple(2**level for level in range(9))


def is_levels_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fsdecode(value).lower().endswith(".npz")


def load_feature_levels(value: Any) -> list[FeatureLevel]:
    """Return the levels of `[(features, stride), …]`, `{stride: features}` or a .npz file of those, finest first."""
    pairs = _read_npz(value) if is_levels_file(value) else value
    if isinstance(pairs, Mapping):
        pairs = [(features, int(key) if str(key).isdecimal() else key) for key, features in pairs.items()]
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
            replace(get_stride_backbone(int(stride)), layer=f"stride {stride}"),
            feature_files.convert_to_feature_map(features),
        )
        for features, stride in sorted(pairs, key=lambda pair: pair[1])
    ]


def find_levels_rule(
    levels: list[FeatureLevel], image_size: Size, rule: ResizeRuleLike | None, rounds_down: bool
) -> ResizeRuleLike:
    """Return the resize rule that gives the sizes of all `levels`, or raise `InputError`.

    Args:
        rule: the user's. None stands for any named rule, and a pair for either way of rounding.
        rounds_down: whether to prefer torchvision's rounding to detectron2's where the sizes fit both.
    """
    candidates: list[ResizeRuleLike]
    order = -1 if rounds_down else 1
    if rule is None:
        candidates = ["none", "faster_rcnn", *("detectron2", "torchvision")[::order]]
    elif isinstance(rule, tuple):
        candidates = [*(replace(get_resize_rule(rule), rounding="nearest"), rule)[::order]]
    else:
        candidates = [rule]
    resizings = [compute_resizing(image_size, candidate, math.inf) for candidate in candidates]
    is_plausible_size = partial(feature_files.is_plausible_size, is_named_rule=rule is not None)
    for is_match in (feature_files.is_padded_size, is_plausible_size):
        for candidate, resizing in zip(candidates, resizings, strict=True):
            if all(is_match(level.values.shape[1:], resizing, level.stride) for level in levels):
                return candidate
    for level in levels:  # the error of a level that matches no rule lists the expected sizes
        feature_files.find_matching_resizing(level.feature_map, image_size, level.backbone, rule)
    raise InputError("No one resize rule gives the sizes of all feature levels. Check their strides.")


def _read_npz(path: str | os.PathLike[str]) -> dict[str, Array]:
    name, limit, message = get_source_name(path), limits.MAX_FEATURE_BYTES, feature_files.TOO_LARGE_MESSAGE
    try:
        with open_source(path, limit, message) as file, zipfile.ZipFile(file) as archive:
            limits.check_byte_count(sum(member.file_size for member in archive.infolist()), limit, message, name=name)
            return {
                member.removesuffix(".npy"): feature_files.load_features(archive.open(member)).values
                for member in archive.namelist()
            }
    except zipfile.BadZipFile as error:
        raise InputError("{name} is not a whole .npz file. Save it with np.savez.", name=name) from error
