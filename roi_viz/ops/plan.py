"""The geometry of an operator: which cells each bin reads, on each axis. No feature value is involved.

Cell `i` covers `[i, i + 1)` in map coordinates. Interpolation puts the value of cell `i` at coordinate `i`, so the
interpolation coordinate `t` is the map coordinate `t + 0.5`. Spans, edges and centers are in map coordinates.

Shapes use K for boxes, P for bins, G for a bin's samples and T for its taps. A tap is a cell with a weight.
Arrays are computed transposed, boxes last, because NumPy is fastest when its inner loop is the long one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from roi_viz.arrays import Array, Size

type FloatType = type[np.floating[Any]]


@dataclass(frozen=True)
class AxisInput:
    """One axis of K boxes, as a geometry rule receives it."""

    start: Array  # in network-input pixels
    end: Array
    scale: float | Array  # 1 / stride
    bin_count: int
    length: int | Array  # of the map, in cells; kernels need an int
    dtype: FloatType  # the precision that the framework computes in

    def scale_coordinates(self, coordinates: Array) -> Array:
        """Return `coordinates` × `scale`, rounded as a product in `dtype` is."""
        return np.asarray(np.multiply(coordinates, self.scale, dtype=self.dtype))


@dataclass(frozen=True)
class AxisPlan(ABC):
    """The bins of K boxes on one axis."""

    is_quantized: ClassVar[bool] = False

    bin_count: int
    length: int | Array
    low: Array  # the span that is divided into bins, after the corner rule
    high: Array

    def __getitem__(self, boxes: Array | slice) -> Self:
        per_box: dict[str, Any] = {
            name: value[boxes] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **per_box)

    @abstractmethod
    def get_bin_edges(self) -> tuple[Array, Array]:
        """Return the K×P starts and ends of the bins, before clipping to the map."""

    @abstractmethod
    def get_cell_range(self) -> tuple[Array, Array]:
        """Return for each box a half-open range of the map that holds all of its taps."""

    @abstractmethod
    def find_nonempty_bins(self) -> Array:
        """Return a K×P mask of the bins that read at least one cell."""

    @abstractmethod
    def build_taps(self) -> tuple[Array, Array]:
        """Return the K×P×T cells and weights whose weighted sum is each bin's mean. Padding has weight 0."""

    @abstractmethod
    def count_taps(self) -> Array:
        """Return for each box an estimate of the number of cells that a bin reads."""

    def count_repeated_bins(self) -> Array:
        """Return for each box the number of nonempty bins that read exactly what the previous bin reads."""
        return np.zeros(len(self.low), np.intp)

    def count_cells_read(self) -> Array:
        """Return for each box the number of cells from the first to the last one that has a nonzero weight."""
        start, stop = self.get_cell_range()
        return np.asarray(stop - start)

    def build_merged_taps(self) -> tuple[Array, Array]:
        """Return `build_taps()` with the weights of a cell that a bin reads more than once added up."""
        return self.build_taps()

    def build_weight_matrices(self) -> Array:
        """Return the taps as K×P×`length` matrices: a box's mean pooling is `rows @ plane @ columns.T`."""
        return np.array([scatter_taps(*taps, int(self.length)) for taps in zip(*self.build_taps(), strict=True)])

    def get_sample_counts(self) -> Array:
        """Return for each box the number of bilinear samples in a bin; 0 if the method takes none."""
        return np.zeros(len(self.low), np.int64)

    def get_sample_coordinates(self) -> tuple[Array, Array]:
        """Return the K×P×G interpolation coordinates of the samples, and a mask of those on the map."""
        shape = len(self.low), self.bin_count, 0
        return np.zeros(shape), np.zeros(shape, bool)

    def separate_samples(self, separates_taps: bool) -> AxisPlan:
        """Return a plan whose `build_taps` has a row for each sample, or for each tap, in place of each bin."""
        return self

    def get_overlaps(self) -> tuple[Array, Array]:
        """Return the intervals that two or more bins cover, as K×(P-1) disjoint starts and ends."""
        zeros = np.zeros((len(self.low), self.bin_count - 1))
        return zeros, zeros

    def get_bin_centers(self) -> Array:
        start, end = self.get_bin_edges()
        return np.asarray((start + end) / 2)

    def get_footprint(self) -> tuple[Array, Array]:
        """Return the interval that each box's bins span, before clipping."""
        return np.minimum(self.low, self.high), np.maximum(self.low, self.high)

    def get_clipped_edges(self) -> tuple[Array, Array]:
        """Return the K×P bin edges as cell indices from 0 to `length`."""
        start, stop = self.get_bin_edges()
        return self.clip_to_map(start), self.clip_to_map(stop)

    def clip_to_map(self, cells: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(cells.T, 0), self.length).T, np.intp)


@dataclass(frozen=True)
class QuantizedBins(AxisPlan):
    """Each bin is the whole cells `[start, stop)`."""

    is_quantized = True

    start: Array  # K×P
    stop: Array

    def get_bin_edges(self) -> tuple[Array, Array]:
        return self.start, self.stop

    def get_footprint(self) -> tuple[Array, Array]:
        return self.start[:, 0], self.stop[:, -1]

    def get_cell_range(self) -> tuple[Array, Array]:
        return self.clip_to_map(self.start[:, 0]), self.clip_to_map(self.stop[:, -1])

    def find_nonempty_bins(self) -> Array:
        start, stop = self.get_clipped_edges()
        return np.asarray(stop > start)

    def count_repeated_bins(self) -> Array:
        start, stop = self.get_clipped_edges()
        is_repeated = (start[:, 1:] == start[:, :-1]) & (stop[:, 1:] == stop[:, :-1])
        return np.asarray((is_repeated & (stop > start)[:, 1:]).sum(axis=1))

    def get_overlaps(self) -> tuple[Array, Array]:
        start, end = self.start[:, 1:].copy(order="K"), self.stop[:, :-1]
        start[:, 1:] = np.maximum(start[:, 1:], end[:, :-1])
        return start, np.maximum(end, start)

    def build_taps(self) -> tuple[Array, Array]:
        start, stop = (edge.T for edge in self.get_clipped_edges())
        cells = start + np.arange((stop - start).max(initial=1))[:, None, None]
        weights = (cells < stop) / np.maximum(stop - start, 1)
        return np.minimum(cells, np.maximum(stop - 1, 0)).T, weights.T

    def count_taps(self) -> Array:
        start, stop = self.get_clipped_edges()
        return np.asarray((stop - start).max(axis=1, initial=1))


@dataclass(frozen=True)
class InterpolatedBins(AxisPlan):
    """Each bin reads the bilinear surface through the cells' values."""

    origin: Array  # of the first bin, in interpolation coordinates
    step: Array  # from one bin to the next

    def get_bin_origins(self) -> Array:
        return np.asarray(self.origin + np.arange(self.bin_count, dtype=self.step.dtype)[:, None] * self.step).T

    def get_bin_edges(self) -> tuple[Array, Array]:
        start = self.get_bin_origins() + 0.5
        return start, start + self.step[:, None]

    def get_cell_range(self) -> tuple[Array, Array]:
        low, high = self.get_footprint()
        # Samples off the map are clamped onto it, so the range holds at least one cell.
        start = np.minimum(self.clip_to_map(np.floor(low) - 2), self.length - 1)
        return start, np.maximum(self.clip_to_map(np.ceil(high) + 2), np.minimum(start + 2, self.length))

    def count_repeated_bins(self) -> Array:
        if self.step.all():
            return super().count_repeated_bins()
        return np.where(self.step == 0, self.find_nonempty_bins()[:, 1:].sum(axis=1), 0)


@dataclass(frozen=True)
class Plan:
    """The geometry of K boxes. Kernels, figures and error measures all read this one record."""

    rows: AxisPlan
    columns: AxisPlan

    def __len__(self) -> int:
        return len(self.rows.low)

    def __getitem__(self, boxes: Array | slice) -> Plan:
        return Plan(self.rows[boxes], self.columns[boxes])

    @property
    def grid(self) -> Size:
        return self.rows.bin_count, self.columns.bin_count

    def find_nonempty_bins(self) -> Array:
        """Return a K×h×w mask of the bins that read at least one cell."""
        return np.asarray(self.rows.find_nonempty_bins()[:, :, None] & self.columns.find_nonempty_bins()[:, None, :])


def scatter_taps(cells: Array, weights: Array, length: int) -> Array:
    """Return N×T taps as a dense N×`length` matrix of weights."""
    size = len(cells) * length
    return np.bincount((cells.T + np.arange(0, size, length)).ravel(), weights.T.ravel(), size).reshape(-1, length)
