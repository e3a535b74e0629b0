"""The weighted sum of each bin's taps, for many boxes at once.

For a group of boxes it is one sparse matrix, bins by cells, times the map, cells by channels. The backward pass uses
the transpose of the same matrix.
"""

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.direct_sum import GradientSource, SumConsumer
from roi_viz.ops.parallel import map_in_parallel, split_into_slices
from roi_viz.ops.plan import Plan
from roi_viz.ops.tiles import Tile, copy_channels_last, iterate_tiles, split_channels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_GROUP_TAPS = 2**18
MAX_TABLE_BYTES = 2**24
MAX_PRODUCT_BYTES = 2**20


@dataclass(frozen=True)
class TapMatrix:
    """The taps of some boxes: one row for each of a box's `size` sums, one column for each cell of a tile."""

    boxes: Array
    size: Size
    weights: csr_array


def compute_sums(batch: Array, plan: Plan, batch_indices: Array, consume: SumConsumer) -> None:
    """Pass the weighted sums of all boxes that read a cell to `consume`, a chunk at a time."""

    def sum_groups(tile: Tile, groups: list[Array]) -> None:
        window = tile.get_window(batch)
        work = 8 * sum(map(len, groups)) * plan.grid[0] * plan.grid[1] * len(window)
        channel_slices = split_channels(window, MAX_TABLE_BYTES, work)
        max_row_count = MAX_PRODUCT_BYTES // window[channel_slices[0], 0, 0].nbytes

        def build_matrices(boxes: Array) -> list[TapMatrix]:
            return _split_matrix(_build_matrix(plan, boxes, tile, batch.dtype), max_row_count)

        matrices = list(chain.from_iterable(map_in_parallel(build_matrices, groups, 8 * MAX_GROUP_TAPS * len(groups))))

        def sum_channels(channels: slice) -> None:
            table = copy_channels_last(window[channels])
            for matrix in matrices:
                consume(matrix.boxes, channels, (matrix.weights @ table).reshape(len(matrix.boxes), *matrix.size, -1))

        map_in_parallel(sum_channels, channel_slices, work)

    for tile in iterate_tiles(plan, batch_indices):
        groups = _group_boxes(plan, tile, MAX_GROUP_TAPS)
        # The matrices that exist at one time take about as much memory as the tile.
        for chunk in split_into_slices(len(groups), max(tile.get_window(batch).size // MAX_GROUP_TAPS // 2, 2)):
            sum_groups(tile, groups[chunk])


def backpropagate_sums(input_grad: Array, plan: Plan, batch_indices: Array, get_gradient: GradientSource) -> None:
    """Add the gradient of each sum, times each tap's weight, to the tap's cell in `input_grad`."""
    channel_count = input_grad.shape[1]

    def backpropagate_group(tile: Tile, boxes: Array) -> None:
        matrix = _build_matrix(plan, boxes, tile, input_grad.dtype)
        window, transpose = tile.get_window(input_grad).transpose(1, 2, 0), matrix.weights.T

        def backpropagate_channels(channels: slice) -> None:
            grad = get_gradient(boxes, channels, matrix.size).reshape(transpose.shape[1], -1)
            window[:, :, channels] += (transpose @ grad).reshape(tile.height, tile.width, -1)

        map_in_parallel(backpropagate_channels, split_into_slices(channel_count, 64), transpose.nnz * channel_count)

    for tile in iterate_tiles(plan, batch_indices):
        for boxes in _group_boxes(plan, tile, 8 * MAX_GROUP_TAPS):
            backpropagate_group(tile, boxes)


def _group_boxes(plan: Plan, tile: Tile, max_tap_count: int) -> list[Array]:
    """Return the tile's boxes in groups of similar size, because each group is padded to its largest box."""
    bin_count = plan.grid[0] * plan.grid[1]
    y_counts, x_counts = plan.rows.count_taps()[tile.boxes], plan.columns.count_taps()[tile.boxes]
    order = np.lexsort((x_counts, np.frexp(y_counts)[1]))
    boxes, y_counts, x_counts = tile.boxes[order], y_counts[order], x_counts[order]
    groups, start = [], 0
    while start < len(boxes):
        chunk = slice(start, start + max(max_tap_count // bin_count, 1))
        padded_counts = np.maximum.accumulate(y_counts[chunk]) * np.maximum.accumulate(x_counts[chunk]) * bin_count
        size = max(int(np.count_nonzero(padded_counts * np.arange(1, len(padded_counts) + 1) <= max_tap_count)), 1)
        groups.append(boxes[start : start + size])
        start += size
    return groups


def _build_matrix(plan: Plan, boxes: Array, tile: Tile, dtype: np.dtype[Any]) -> TapMatrix:
    """Return the outer product of each bin's row taps and column taps as one row of a sparse matrix."""
    (y, y_weights), (x, x_weights) = plan.rows[boxes].build_merged_taps(), plan.columns[boxes].build_merged_taps()
    y = ((y - tile.rows.start) * tile.width).astype(np.int32)
    x = (x - tile.columns.start).astype(np.int32)
    cells = _combine_axes(np.add, y, x)
    weights = _combine_axes(np.multiply, y_weights.astype(dtype), x_weights.astype(dtype))
    row_starts = np.arange(0, cells.size + 1, y.shape[2] * x.shape[2], dtype=np.int32)
    matrix = _create_csr_array(weights, cells, row_starts, tile.height * tile.width)
    matrix.eliminate_zeros()
    return TapMatrix(boxes, (y.shape[1], x.shape[1]), matrix)


def _split_matrix(matrix: TapMatrix, max_row_count: int) -> list[TapMatrix]:
    """Return `matrix` a few boxes at a time, so that each product stays in the cache until it is consumed."""
    weights, rows_per_box, parts = matrix.weights, matrix.size[0] * matrix.size[1], []
    for chunk in split_into_slices(len(matrix.boxes), max_row_count // rows_per_box):
        row_starts = weights.indptr[chunk.start * rows_per_box : chunk.stop * rows_per_box + 1]
        taps = slice(row_starts[0], row_starts[-1])
        part = _create_csr_array(weights.data[taps], weights.indices[taps], row_starts - taps.start, weights.shape[1])
        parts.append(TapMatrix(matrix.boxes[chunk], matrix.size, part))
    return parts


def _create_csr_array(weights: Array, cells: Array, row_starts: Array, cell_count: int) -> csr_array:
    from scipy.sparse import csr_array  # the one-box path also runs in the browser, where SciPy is not installed

    return csr_array((weights, cells, row_starts), shape=(len(row_starts) - 1, cell_count))


def _combine_axes(combine: np.ufunc, y: Array, x: Array) -> Array:
    """Combine K×h×S and K×w×T into a flat K×h×w×S×T. Both are tiled first, so that the inner loop is long."""
    box_count, _, y_count = y.shape
    _, grid_width, x_count = x.shape
    y = np.tile(y.repeat(x_count, axis=2), grid_width)
    x = np.tile(x, y_count).reshape(box_count, 1, -1)
    return np.asarray(combine(y, x, out=y)).ravel()
