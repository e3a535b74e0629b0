"""Geometry rules that quantize a box to whole cells: a corner rule, then a bin rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from roi_viz.arrays import Array
from roi_viz.ops.plan import AxisInput, QuantizedBins

type CornerRule = Callable[[AxisInput], tuple[Array, Array]]  # returns the first and the last cell, inclusive
type BinRule = Callable[[Array, AxisInput], tuple[Array, Array]]  # K cell counts -> P×K starts and stops


@dataclass(frozen=True)
class QuantizationRule:
    """A geometry rule composed of a corner rule and a bin rule."""

    corner_rule: CornerRule
    bin_rule: BinRule

    def __call__(self, axis: AxisInput) -> QuantizedBins:
        first, last = (corner.astype(np.int64) for corner in self.corner_rule(axis))
        cell_counts = np.maximum(last - first + 1, 1)
        start, stop = (first + edge.astype(np.int64, copy=False) for edge in self.bin_rule(cell_counts, axis))
        return QuantizedBins(axis.bin_count, axis.length, first, first + cell_counts, start.T, stop.T)


def round_half_away(values: Array) -> Array:
    """Round as C does. Python and NumPy round halves to the even neighbor."""
    integers = np.trunc(values)
    return np.asarray(integers + np.trunc(2 * (values - integers)))


def round_corners(axis: AxisInput) -> tuple[Array, Array]:
    """Round both corners to the nearest cell (Fast R-CNN, Girshick 2015)."""
    return round_half_away(axis.scale_coordinates(axis.start)), round_half_away(axis.scale_coordinates(axis.end))


def round_corners_inward(axis: AxisInput) -> tuple[Array, Array]:
    """Move both corners toward the box's center (SPP-net, He et al. 2014, appendix A)."""
    first = np.floor(axis.start * axis.scale) + 1
    last = np.ceil(axis.end * axis.scale) - 1
    is_crossed, midpoint = first > last, (first + last) // 2
    return (
        np.where(is_crossed, midpoint, first).clip(0, axis.length - 1),
        np.where(is_crossed, midpoint, last).clip(0, axis.length - 1),
    )


def round_corners_exclusive(axis: AxisInput) -> tuple[Array, Array]:
    """Round both corners to the nearest cell, and leave out the last one."""
    first, end = round_corners(axis)
    return first, end - 1


def floor_corner_and_size(axis: AxisInput) -> tuple[Array, Array]:
    """Round the first corner and the size down."""
    first = np.floor(axis.start * axis.scale)
    return first, first + np.floor((axis.end - axis.start) * axis.scale) - 1


def split_like_caffe(cell_counts: Array, axis: AxisInput) -> tuple[Array, Array]:
    """Round starts down and ends up. In float32, the last of 7 bins over 57 cells ends one cell too far."""
    edges = _get_edge_indices(axis).astype(axis.dtype) * np.divide(cell_counts, axis.bin_count, dtype=axis.dtype)
    return np.floor(edges[:-1]), np.ceil(edges[1:])


def split_adaptively(cell_counts: Array, axis: AxisInput) -> tuple[Array, Array]:
    """Apply Caffe's rule in exact integer arithmetic."""
    numerators = _get_edge_indices(axis) * cell_counts
    return numerators[:-1] // axis.bin_count, -(-numerators[1:] // axis.bin_count)


def split_into_blocks(cell_counts: Array, axis: AxisInput) -> tuple[Array, Array]:
    """Use equal blocks with their size rounded up. The last bins are short or empty."""
    edges = np.minimum(_get_edge_indices(axis) * -(-cell_counts // axis.bin_count), cell_counts)
    return edges[:-1], edges[1:]


def split_and_truncate(cell_counts: Array, axis: AxisInput) -> tuple[Array, Array]:
    """Use equal blocks with their size rounded down. The remainder is dropped."""
    edges = np.minimum(_get_edge_indices(axis) * np.maximum(cell_counts // axis.bin_count, 1), cell_counts)
    return edges[:-1], edges[1:]


def plan_mmcv_bins(axis: AxisInput) -> QuantizedBins:
    """Round only the bin edges, not the corners, as mmcv does."""
    low = axis.scale_coordinates(axis.start)
    high = np.maximum(axis.scale_coordinates(axis.end.astype(axis.dtype) + 1), low)
    edges = low + _get_edge_indices(axis).astype(axis.dtype) * ((high - low) / axis.dtype(axis.bin_count))
    start = np.floor(edges[:-1]).astype(np.int64)
    stop = np.where(high > low, np.ceil(edges[1:]).astype(np.int64), start)
    return QuantizedBins(axis.bin_count, axis.length, low, high, start.T, stop.T)


def plan_ps_roi_pool(axis: AxisInput) -> QuantizedBins:
    """Plan torchvision's `ps_roi_pool`, which on the CPU never reads the last row or column of the map."""
    return QuantizationRule(round_corners_exclusive, split_like_caffe)(replace(axis, length=axis.length - 1))


def _get_edge_indices(axis: AxisInput) -> Array:
    return np.arange(axis.bin_count + 1)[:, None]
