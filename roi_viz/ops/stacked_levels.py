"""Pooling from all levels of a thin, finite pyramid with one plan, with NumPy alone.

With few channels, the other kernels spend their time on setting up each level and each box.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.methods import METHODS, Method
from roi_viz.ops.plan import Plan, scatter_taps
from roi_viz.ops.reductions import SampleMaximum
from roi_viz.ops.tiles import CACHE_BYTES

MAX_CHANNELS = 64


def can_stack_levels(maps: Sequence[Array], method: Method) -> bool:
    return len(maps[0]) <= MAX_CHANNELS and method.name in METHODS and not isinstance(method.reduction, SampleMaximum)


class StackedLevels:
    """C×H×W maps as one table, with a contiguous row of channels for each cell of each level."""

    def __init__(self, maps: Sequence[Array]) -> None:
        self._heights, self._widths = np.array([values.shape[1:] for values in maps]).T
        cell_counts = self._heights * self._widths
        self._starts = cell_counts.cumsum() - cell_counts
        self._table = np.empty((cell_counts.sum(), len(maps[0])), np.float32)
        np.concatenate([values.reshape(len(values), -1).T for values in maps], out=self._table)

    def pool_boxes(self, boxes: Array, levels: Array, strides: Array, method: Method, grid: Size) -> Array:
        """Return the K×C×h×w values of at least one box, given the map index and the stride of each."""
        widths = self._widths[levels]
        plan = method.build_plan(boxes, 1 / strides, grid, (self._heights[levels], widths))
        reduce = _take_maxima if method.reduction.takes_maximum else _sum_windows
        output = np.empty((len(boxes), *grid, self._table.shape[1]), np.float32)
        reduce(self._table, plan, self._starts[levels], widths, output)
        return output.transpose(0, 3, 1, 2)


def _sum_windows(table: Array, plan: Plan, starts: Array, widths: Array, output: Array) -> None:
    """Multiply each box's window of its map by a dense weight matrix on each side."""
    (top, heights, y_weights), (left, lengths, x_weights) = (
        _build_window_weights(*axis.build_taps()) for axis in (plan.rows, plan.columns)
    )
    corners = starts + top * widths + left
    for boxes, height, width in _group_boxes(heights, lengths, table[0].nbytes):
        cells = (corners[boxes, None] + np.arange(height) * widths[boxes, None])[:, :, None] + np.arange(width)
        windows = table.take(cells, axis=0, mode="clip")  # the padding has weight 0
        row_sums = y_weights[boxes, :, :height] @ windows.reshape(len(boxes), height, -1)
        output[boxes] = x_weights[boxes, None, :, :width] @ row_sums.reshape(len(boxes), plan.grid[0], width, -1)


def _build_window_weights(cells: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return each box's first cell, its number of cells, and its K×P×T taps as dense weights from that cell on."""
    first = cells.min(axis=(1, 2))
    counts, tap_count = cells.max(axis=(1, 2)) - first + 1, cells.shape[2]
    offsets = (cells - first[:, None, None]).reshape(-1, tap_count)
    dense = scatter_taps(offsets, weights.reshape(-1, tap_count), counts.max())
    return first, counts, dense.astype(np.float32).reshape(*cells.shape[:2], -1)


def _take_maxima(table: Array, plan: Plan, starts: Array, widths: Array, output: Array) -> None:
    """Gather the cells of every bin. A bin with fewer cells than the others repeats its last one."""
    (rows, _), (columns, _) = plan.rows.build_taps(), plan.columns.build_taps()
    row_starts = starts[:, None, None] + rows * widths[:, None, None]
    for boxes, height, width in _group_boxes(plan.rows.count_taps(), plan.columns.count_taps(), output[0].nbytes):
        y, x = row_starts[boxes, :, :height].transpose(2, 0, 1), columns[boxes, :, :width].transpose(2, 0, 1)
        output[boxes] = table.take(y[:, None, :, :, None] + x[:, :, None], axis=0, mode="clip").max(axis=(0, 1))
    output[~plan.find_nonempty_bins()] = 0


def _group_boxes(heights: Array, widths: Array, cell_bytes: int) -> Iterator[tuple[Array, int, int]]:
    """Yield boxes of similar sizes, and the size to which they are padded, so that each group fits the cache."""
    remaining = np.lexsort((widths, heights))
    while len(remaining):
        height, width = heights[remaining], np.maximum.accumulate(widths[remaining])
        group_bytes = height * width * np.arange(1, len(remaining) + 1) * cell_bytes
        count = max(int(np.count_nonzero(group_bytes <= CACHE_BYTES)), 1)
        yield remaining[:count], max(int(height[count - 1]), 1), max(int(width[count - 1]), 1)
        remaining = remaining[count:]
