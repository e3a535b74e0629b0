"""The channel mapping of an operator: which input channels a bin reads.

A mapping rearranges the input and the plan so that every bin reads all channels, which is all that a reduction knows.
"""

from dataclasses import dataclass
from typing import override

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.parallel import map_in_parallel
from roi_viz.ops.plan import AxisPlan, Plan


class AllChannels:
    """Every bin reads every channel, so nothing is rearranged.

    Attributes:
        plan: the plan on the rearranged input.
        shape: the N×C×H×W shape of the rearranged input.
    """

    def __init__(self, input_shape: tuple[int, ...], plan: Plan) -> None:
        self.input_shape, self.shape, self.plan = input_shape, input_shape, plan

    @staticmethod
    def count_channel_groups(grid: Size) -> int:
        """Return the number of input channels for each output channel."""
        return 1

    def forward(self, batch: Array) -> Array:
        """Return the rearranged input."""
        return batch

    def backward(self, grad: Array) -> Array:
        """Return the gradient of the input, from that of the rearranged input."""
        return grad


class PositionSensitiveChannels(AllChannels):
    """Output channel c of bin (i, j) reads only input channel (c·h + i)·w + j (R-FCN, Dai et al. 2016).

    The h·w planes of each output channel are laid out as an h×w mosaic, and bin (i, j) moves to plane (i, j) of it.
    The planes are cropped to the cells that the boxes read.
    """

    def __init__(self, input_shape: tuple[int, ...], plan: Plan) -> None:
        (self.rows, row_bins), (self.columns, column_bins) = _move_to_mosaic(plan.rows), _move_to_mosaic(plan.columns)
        self.input_shape, self.plan = input_shape, Plan(row_bins, column_bins)
        channel_count = input_shape[1] // self.count_channel_groups(plan.grid)
        self.shape = input_shape[0], channel_count, int(row_bins.length), int(column_bins.length)

    @override
    @staticmethod
    def count_channel_groups(grid: Size) -> int:
        return grid[0] * grid[1]

    @override
    def forward(self, batch: Array) -> Array:
        planes = self._view_as_mosaic(batch)
        mosaic = np.empty(planes.shape, batch.dtype)
        map_in_parallel(lambda row: np.copyto(mosaic[:, row], planes[:, row]), range(self.plan.grid[0]), mosaic.size)
        return mosaic.transpose(0, 5, 1, 2, 3, 4).reshape(self.shape)

    @override
    def backward(self, grad: Array) -> Array:
        input_grad = np.zeros(self.input_shape, grad.dtype)
        planes = self._view_as_mosaic(input_grad)
        planes[:] = grad.transpose(0, 2, 3, 1).reshape(planes.shape)
        return input_grad

    def _view_as_mosaic(self, batch: Array) -> Array:
        """Return N×(C·h·w)×H×W as a cropped N×h×H×w×W×C view."""
        planes = batch.reshape(*self.shape[:2], *self.plan.grid, *batch.shape[2:])
        return planes[..., self.rows, self.columns].transpose(0, 2, 4, 3, 5, 1)


@dataclass(frozen=True)
class TapBins(AxisPlan):
    """Bins that are given by their taps."""

    cells: Array  # K×P×T
    weights: Array

    def get_bin_edges(self) -> tuple[Array, Array]:
        return self.cells.min(axis=2), self.cells.max(axis=2) + 1

    def get_cell_range(self) -> tuple[Array, Array]:
        return self.low, self.high

    def find_nonempty_bins(self) -> Array:
        return np.asarray(self.weights.any(axis=2))

    def build_taps(self) -> tuple[Array, Array]:
        tap_count = self.count_taps().max(initial=1)
        return self.cells[:, :, :tap_count], self.weights[:, :, :tap_count]

    def count_taps(self) -> Array:
        is_used = self.weights.any(axis=1)
        return np.asarray((is_used * np.arange(1, is_used.shape[1] + 1)).max(axis=1, initial=1))


def _move_to_mosaic(axis: AxisPlan) -> tuple[slice, TapBins]:
    """Return the range of cells that the boxes read, and the bins on a row of P such ranges."""
    cells, weights = axis.build_merged_taps()
    start, stop = (int(cells.min()), int(cells.max()) + 1) if cells.size else (0, 1)
    length, box_count = axis.bin_count * (stop - start), len(cells)
    cells = cells + np.arange(-start, length - start, stop - start)[:, None]
    return slice(start, stop), TapBins(
        axis.bin_count, length, np.zeros(box_count, np.intp), np.full(box_count, length), cells, weights
    )
