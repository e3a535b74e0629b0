"""Geometry rules that interpolate: bilinear samples, or the exact integral of the bilinear surface."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from roi_viz.arrays import Array
from roi_viz.ops.plan import AxisInput, AxisPlan, InterpolatedBins

# A huge box has millions of samples in a bin. Above this count, only those near the map are listed.
MAX_EXHAUSTIVE_SAMPLES = 64


@dataclass(frozen=True)
class SampledBins(InterpolatedBins):
    """Each bin has `sample_count` evenly spaced bilinear samples."""

    sample_count: Array
    phase: float  # the offset of a bin's first sample, as a fraction of the spacing
    margin: float  # a sample further than this from the outermost cells is 0

    def get_sample_counts(self) -> Array:
        return self.sample_count.clip(0)

    def get_sample_coordinates(self) -> tuple[Array, Array]:
        coordinates, is_on_map, is_sample = self._samples
        return coordinates.T, (is_on_map & is_sample).T

    def build_taps(self) -> tuple[Array, Array]:
        coordinates, is_on_map, is_sample = self._samples
        sample_weights = np.divide(is_on_map & is_sample, np.maximum(self.sample_count, 1), dtype=coordinates.dtype)
        cells, weights = compute_linear_taps(coordinates, self.length, sample_weights)
        shape = 2 * len(coordinates), *coordinates.shape[1:]
        return cells.reshape(shape).T, weights.reshape(shape).T

    def build_merged_taps(self) -> tuple[Array, Array]:
        cells, weights = (taps.T for taps in self.build_taps())
        # A sample's slot is that of the previous sample plus their distance, up to 2. A reversed box runs backward.
        direction = np.where(self.step < 0, -1, 1)
        lower_cells = cells[: len(cells) // 2]
        slots = np.minimum(np.diff(lower_cells, axis=0, prepend=lower_cells[:1]) * direction, 2).cumsum(axis=0)
        slots = slots * direction + np.where(self.step < 0, slots[-1], 0)
        slot_count, bin_total = slots.max(initial=0) + 2, cells[0].size
        indices = np.concatenate([slots, slots + 1]) * bin_total + np.arange(bin_total).reshape(cells.shape[1:])
        merged_weights = np.bincount(indices.ravel(), weights.ravel(), slot_count * bin_total)
        merged_weights = merged_weights.reshape(slot_count, *cells.shape[1:])
        merged_cells = np.empty(merged_weights.shape, np.intp)
        merged_cells[:] = cells[0]
        merged_cells.put(indices, cells)
        return merged_cells.T, merged_weights.T

    def count_taps(self) -> Array:
        listed_counts = self._count_listed_samples()
        return np.asarray(listed_counts + np.minimum(np.abs(self.step), listed_counts))

    def count_cells_read(self) -> Array:
        # The samples of all bins are evenly spaced, so the outermost two on the map have a closed form.
        spacing, total = self._get_spacing(), self.bin_count * self.sample_count
        lowest = self.origin + np.where(self.step < 0, 1 - self.phase - total, self.phase) * spacing
        first = np.maximum(np.ceil((-self.margin - lowest) / spacing), 0)
        last = np.minimum(np.floor((self.length - 1 + self.margin - lowest) / spacing), total - 1)
        low, high = (np.round(lowest + index * spacing, 6) for index in (first, last))
        return np.where(first <= last, _count_cells_between(low, high, self.length), 0)

    def separate_samples(self, separates_taps: bool) -> AxisPlan:
        values = {field.name: getattr(self, field.name) for field in fields(SampledBins)}
        return SeparateSamples(**values, separates_taps=separates_taps)

    def find_nonempty_bins(self) -> Array:
        spacing = self._get_spacing()
        lowest_index = np.where(self.step < 0, self.phase + self.sample_count - 1, self.phase)
        lowest = self.get_bin_origins().T + lowest_index * (self.step / np.maximum(self.sample_count, 1))
        skipped_counts = np.maximum(np.ceil((-self.margin - lowest) / spacing), 0)
        reaches_map = lowest + skipped_counts * spacing <= self.length - 1 + self.margin
        return np.asarray((skipped_counts < self.sample_count) & reaches_map).T

    @cached_property
    def _samples(self) -> tuple[Array, Array, Array]:
        """The G×P×K coordinates, a mask of those on the map, and a mask that excludes the padding."""
        origins, dtype = self.get_bin_origins().T, self.step.dtype
        max_count = self.sample_count.max(initial=1)
        if max_count <= MAX_EXHAUSTIVE_SAMPLES:
            indices = np.arange(max_count)[:, None, None]
        else:
            listed_counts = self._count_listed_samples()
            distance_to_map = np.where(self.step < 0, origins - self.length, -1 - origins)
            unlisted_counts = np.maximum(self.sample_count - listed_counts, 0)
            skipped_counts = np.clip(distance_to_map / self._get_spacing() - 2, 0, unlisted_counts).astype(np.int64)
            indices = np.arange(listed_counts.max())[:, None, None] + skipped_counts
        divisor = np.maximum(self.sample_count, 1)
        # Padding repeats a bin's last sample, so it reads no other cell and does not change a maximum.
        offsets = (np.minimum(indices, divisor - 1) + self.phase).astype(dtype) * self.step / divisor.astype(dtype)
        coordinates = origins + offsets
        is_on_map = (coordinates >= -self.margin) & (coordinates <= self.length - 1 + self.margin)
        return coordinates, is_on_map, indices < self.sample_count

    def _get_spacing(self) -> Array:
        return np.asarray(np.maximum(np.abs(self.step) / np.maximum(self.sample_count, 1), 1e-9))

    def _count_listed_samples(self) -> Array:
        counts_near_map = (self.length + 2) / self._get_spacing() + 4
        return np.asarray(np.maximum(np.minimum(self.sample_count, counts_near_map), 1), np.int64)


@dataclass(frozen=True)
class SeparateSamples(SampledBins):
    """Samples that are not averaged: the taps have G rows for each bin, or 2·G if `separates_taps` is set."""

    separates_taps: bool

    def build_taps(self) -> tuple[Array, Array]:
        coordinates, is_on_map, _ = self._samples
        cells, weights = compute_linear_taps(coordinates, self.length, is_on_map & (self.sample_count > 0))
        shape = len(self.low), -1, 1 if self.separates_taps else 2
        return cells.T.reshape(shape), weights.T.reshape(shape)

    def build_merged_taps(self) -> tuple[Array, Array]:
        return self.build_taps()

    def count_taps(self) -> Array:
        return np.asarray(2 * self._count_listed_samples())


@dataclass(frozen=True)
class PointBins(SampledBins):
    """One sample in each bin, from one end of the span to the other."""

    def get_bin_centers(self) -> Array:
        return self.get_bin_origins() + 0.5

    def get_bin_edges(self) -> tuple[Array, Array]:
        centers = self.get_bin_centers()
        midpoints = (centers[:, 1:] + centers[:, :-1]) / 2
        return np.column_stack([self.low, midpoints]), np.column_stack([midpoints, self.high])


@dataclass(frozen=True)
class IntegratedBins(InterpolatedBins):
    """Each bin is the exact mean of the bilinear surface, which is 0 off the map."""

    def build_taps(self) -> tuple[Array, Array]:
        start = self.get_bin_origins().T
        cells = self.clip_to_map(np.floor(start.T)).T + np.arange(int(self.count_taps().max(initial=1)))[:, None, None]
        areas = _integrate_linear_weight(start + self.step - cells) - _integrate_linear_weight(start - cells)
        weights = np.where(cells < self.length, areas, 0) / np.where(self.step > 0, self.step, 1)
        return np.minimum(cells, self.get_cell_range()[1] - 1).T, weights.T

    def count_taps(self) -> Array:
        return np.asarray(np.minimum(np.ceil(self.step) + 2, self.length))

    def count_cells_read(self) -> Array:
        counts = _count_cells_between(self.origin, self.origin + self.bin_count * self.step, self.length)
        return np.where(self.find_nonempty_bins().any(axis=1), counts, 0)

    def find_nonempty_bins(self) -> Array:
        start = self.get_bin_origins().T
        return np.asarray((self.step > 0) & (start + self.step > -1) & (start < self.length)).T


def compute_linear_taps(coordinates: Array, length: int | Array, sample_weights: Array) -> tuple[Array, Array]:
    """Return the cells before and after each coordinate, and their weights, stacked on a new first axis."""
    clamped = np.minimum(np.maximum(coordinates, 0), length - 1)
    lower = np.floor(clamped)
    fraction = clamped - lower
    cells = np.array([lower, np.minimum(lower + 1, length - 1)], np.intp)
    return cells, np.array([1 - fraction, fraction]) * sample_weights


def plan_roi_align(axis: AxisInput, aligned: bool = False, sampling_ratio: int = -1) -> SampledBins:
    """Plan RoIAlign (He et al. 2017) in torchvision's order of operations, so that it rounds identically."""
    offset = 0.5 if aligned else 0.0
    origin = axis.scale_coordinates(axis.start) - offset
    width = axis.scale_coordinates(axis.end) - offset - origin
    if not aligned:
        width = np.maximum(width, 1)
    step = width / axis.bin_count
    counts = np.full(len(step), sampling_ratio, np.int64) if sampling_ratio > 0 else np.ceil(step).astype(np.int64)
    low = origin.astype(np.float64) + 0.5
    return SampledBins(axis.bin_count, axis.length, low, low + width, origin, step, counts, phase=0.5, margin=1)


def plan_crop_and_resize(axis: AxisInput) -> PointBins:
    """Plan TensorFlow's `crop_and_resize`."""
    start, end = axis.start * axis.scale, axis.end * axis.scale
    origin = start if axis.bin_count > 1 else (start + end) / 2
    step = (end - start) / max(axis.bin_count - 1, 1)
    counts = np.ones(len(step), np.int64)
    # The margin absorbs the rounding error of a box that ends exactly on the last cell.
    return PointBins(axis.bin_count, axis.length, start + 0.5, end + 0.5, origin, step, counts, phase=0, margin=1e-9)


def plan_precise_pooling(axis: AxisInput) -> IntegratedBins:
    """Plan PrRoIPool (Jiang et al. 2018)."""
    origin = axis.start * axis.scale
    width = np.maximum((axis.end - axis.start) * axis.scale, 0)
    low = origin + 0.5
    return IntegratedBins(axis.bin_count, axis.length, low, origin + width + 0.5, origin, width / axis.bin_count)


def _count_cells_between(low: Array, high: Array, length: int | Array) -> Array:
    """Return the number of cells that interpolation reads between two coordinates, clamped to the map."""
    return np.asarray(np.ceil(high).clip(0, length - 1) - np.floor(low).clip(0, length - 1) + 1, np.int64)


def _integrate_linear_weight(offset: Array) -> Array:
    """Return the integral up to `offset` of one cell's weight, the triangle function on [-1, 1]."""
    offset = np.clip(offset, -1, 1)
    return np.asarray(0.5 + offset - offset * np.abs(offset) / 2)
