"""A user's own feature map, from an array or a .npy file, and the resize rule that it was computed with."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.files import Source, get_source_name, open_source
from roi_viz.models.features import FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import ResizeRuleLike, Resizing, compute_resizing
from roi_viz.ops import arguments

MAX_HEADER_BYTES = 4096
TOO_LARGE_MESSAGE = mark_message("{name} takes {size} MB; the limit is {limit} MB. Save fewer channels.")
INFERRED_RULES = ("none", "faster_rcnn", "torchvision", "detectron2")  # in order of preference


def load_features(source: Source) -> FeatureMap:
    """Read a C×H×W or 1×C×H×W .npy file, without unpickling."""
    with _open_npy(source) as (file, _, _):
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    return convert_to_feature_map(array, copy=False)


def read_features_header(source: Source) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and the dtype of a .npy file that `load_features` accepts, without reading its values."""
    with _open_npy(source) as (file, shape, dtype):
        if dtype.kind not in "biuf":
            raise ValueError(f"dtype {dtype}")
        if file.tell() + math.prod(shape) * dtype.itemsize > file.seek(0, 2):
            raise ValueError("truncated")
    _check_shape(shape, dtype)
    return shape, dtype


def convert_to_feature_map(value: Any, copy: bool = True) -> FeatureMap:
    """Validate a C×H×W or 1×C×H×W array or tensor of finite numbers."""
    array = arguments.to_numeric_array(value, "features")
    _check_shape(array.shape, array.dtype)
    array = array.reshape(array.shape[-3:])
    if not np.isfinite([array.min(), array.max()]).all():
        raise InputError("features holds NaN or infinite values. Replace them, for instance by np.nan_to_num.")
    values = np.array(array, arguments.get_geometry_dtype(array), copy=copy or None, order="C")
    return FeatureMap(values, mark_message("your features"))


def find_matching_resizing(
    feature_map: FeatureMap, image_size: Size, backbone: Backbone, rule: ResizeRuleLike | None
) -> Resizing:
    """Return the resizing with which `backbone` gives a map of the size of `feature_map`.

    Args:
        rule: the only rule to try. If None, the first of `INFERRED_RULES` that matches is chosen.

    Raises:
        InputError: if no rule matches. The message lists the size that each rule gives.
    """
    map_size = feature_map.values.shape[1:]
    rules = INFERRED_RULES if rule is None else [rule]
    # No network runs on the image, so the limit on the input's size does not apply.
    resizings = [compute_resizing(image_size, candidate, math.inf) for candidate in rules]
    expected_sizes = backbone.compute_map_sizes(np.array([resizing.padded_size for resizing in resizings]))
    # A backbone of which only the stride is known has no exact size.
    is_exact = (expected_sizes == map_size).all(axis=1) & (backbone.name != "unknown")
    matches = list(compress(resizings, is_exact)) or [
        resizing for resizing in resizings if is_plausible_size(map_size, resizing, backbone.stride, rule is not None)
    ]
    if not matches:
        raise InputError(
            "The features are {size} cells, but at stride {stride} a {image_size} image gives these sizes by resize "
            "rule: {expected}. Check the stride and the resize rule, and that the channels come first.",
            size="×".join(map(str, map_size)),
            stride=backbone.stride,
            image_size="×".join(map(str, image_size)),
            expected=", ".join(
                f"{name} {height}×{width}" for name, (height, width) in zip(rules, expected_sizes, strict=True)
            ),
        )
    return matches[0]


def is_plausible_size(map_size: tuple[int, ...], resizing: Resizing, stride: int, is_named_rule: bool) -> bool:
    """Whether rounding, or padding the input to a multiple of 32, explains `map_size`.

    A network without padding trims a few cells and Caffe's pools add one. That is accepted only for a rule that the
    user named, since it would make the inferred rule a guess.
    """
    lengths = np.array(resizing.size)
    trimmed_count, added_count = (3, 1) if is_named_rule else (0, 0)
    low, high = lengths // stride - trimmed_count, np.ceil(lengths / stride) + added_count
    return bool(((low <= map_size) & (map_size <= high)).all()) or is_padded_size(map_size, resizing, stride)


def is_padded_size(map_size: tuple[int, ...], resizing: Resizing, stride: int) -> bool:
    """Whether `map_size` is that of the resized image after padding to a multiple of 32."""
    return map_size == tuple(math.ceil(math.ceil(length / 32) * 32 / stride) for length in resizing.size)


def _check_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if shape[:-3] not in ((), (1,)) or len(shape) < 3 or min(shape) < 1:
        raise InputError("features must be C×H×W or 1×C×H×W, not of shape {shape}.", shape=shape)
    byte_count = math.prod(shape) * max(dtype.itemsize, 4)
    limits.check_byte_count(byte_count, limits.MAX_FEATURE_BYTES, TOO_LARGE_MESSAGE, name="features")


@contextmanager
def _open_npy(source: Source) -> Iterator[tuple[IO[bytes], tuple[int, ...], np.dtype[Any]]]:
    """Yield the file, positioned after its header, with the shape and the dtype."""
    name = get_source_name(source)
    with open_source(source, limits.MAX_FEATURE_BYTES + MAX_HEADER_BYTES, TOO_LARGE_MESSAGE) as file:
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            # A header of a few bytes can declare terabytes.
            byte_count = math.prod(shape) * dtype.itemsize
            limits.check_byte_count(byte_count, limits.MAX_FEATURE_BYTES, TOO_LARGE_MESSAGE, name=name)
            yield file, shape, dtype
        except InputError:
            raise
        except Exception as error:  # a damaged header fails in any of NumPy's parsers
            raise InputError(
                "{name} is not a whole .npy file of numbers ({reason}). Save it with np.save.",
                name=name,
                reason=str(error),
            ) from error
