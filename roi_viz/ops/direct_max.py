"""The maximum over each bin's cells, one box at a time: first along one axis, then along the other."""

from collections.abc import Collection, Iterator

import numpy as np

from roi_viz.arrays import Array
from roi_viz.ops.plan import AxisPlan, Plan
from roi_viz.ops.tiles import copy_channels_last

INITIAL_MAXIMUM = np.finfo(np.float32).min  # Caffe and torchvision start from -FLT_MAX and test `value > maximum`

type BinSlices = tuple[slice, dict[int, slice]]  # a box's cells, and the cells of each nonempty bin within those


def replace_nan(values: Array) -> Array:
    """Raise NaN and all that is below `INITIAL_MAXIMUM` to that value, in place, and return `values`."""
    if not values.min(initial=0) >= INITIAL_MAXIMUM:
        np.fmax(values, INITIAL_MAXIMUM, out=values)
    return values


def compute_maxima(batch: Array, plan: Plan, batch_indices: Array, skips_nan: bool) -> Array:
    """Return the K×h×w×C maxima. An empty bin is 0."""
    output = np.zeros((len(plan), *plan.grid, batch.shape[1]), batch.dtype)
    for box, (rows, row_bins), (columns, column_bins) in _iterate_boxes(plan):
        window = batch[batch_indices[box], :, rows, columns]
        table = copy_channels_last(window).reshape(*window.shape[1:], len(window))
        if skips_nan:
            replace_nan(table)
        row_maxima = np.zeros((plan.grid[0], *table.shape[1:]), batch.dtype)
        for row, cells in row_bins.items():
            np.maximum.reduce(table[cells], axis=0, out=row_maxima[row])
        for column, cells in column_bins.items():
            np.maximum.reduce(row_maxima[:, cells], axis=1, out=output[box, :, column])
    return output


def find_argmax(batch: Array, plan: Plan, batch_indices: Array, skips_nan: bool) -> Array:
    """Return K×h×w×C cells as `row * W + column`: the first in row-major order in a tie, -1 if there is none."""
    channel_count, _, width = batch.shape[1:]
    output = np.full((len(plan), *plan.grid, channel_count), -1, np.int32)
    channels = np.arange(channel_count)[:, None, None]
    for box, (rows, row_bins), (columns, column_bins) in _iterate_boxes(plan):
        window = batch[batch_indices[box], :, rows, columns]
        if skips_nan:
            window = replace_nan(window.copy())
        best_columns = _find_argmax_in_slices(window, column_bins.values())  # C×rows×w
        row_maxima = window[channels, np.arange(window.shape[1])[:, None], best_columns]
        best_rows = _find_argmax_in_slices(row_maxima.swapaxes(1, 2), row_bins.values()).swapaxes(1, 2)  # C×h×w
        best = channels, best_rows, np.arange(len(column_bins))
        cells = (best_rows + rows.start) * width + best_columns[best] + columns.start
        if skips_nan:
            cells[row_maxima[best] == INITIAL_MAXIMUM] = -1
        output[box, *np.ix_([*row_bins], [*column_bins])] = cells.transpose(1, 2, 0)
    return output


def _find_argmax_in_slices(values: Array, slices: Collection[slice]) -> Array:
    """Return the index of the maximum within each slice of the last axis, as the new last axis."""
    indices = np.array([values[:, :, cells].argmax(axis=2) for cells in slices]).transpose(1, 2, 0)
    return np.asarray(indices + np.array([cells.start for cells in slices]))


def _iterate_boxes(plan: Plan) -> Iterator[tuple[int, BinSlices, BinSlices]]:
    for box, (rows, columns) in enumerate(zip(_slice_bins(plan.rows), _slice_bins(plan.columns), strict=True)):
        if rows and columns:
            yield box, rows, columns


def _slice_bins(axis: AxisPlan) -> Iterator[BinSlices | None]:
    """Yield the slices of each box, or None if all of its bins are empty."""
    for starts, stops in zip(*(edges.tolist() for edges in axis.get_clipped_edges()), strict=True):
        origin = starts[0]
        bins = {i: slice(start - origin, stops[i] - origin) for i, start in enumerate(starts) if stops[i] > start}
        yield (slice(origin, stops[-1]), bins) if bins else None
