"""The maximum over each bin's cells, for many boxes at once, from a sparse table.

Entry (y, x) of the table of size s is the maximum over the s×s square that starts at that cell. A few overlapping
squares cover a bin, however many cells it has. Each table is built from the one of half its size.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array
from roi_viz.ops.direct_max import INITIAL_MAXIMUM, replace_nan
from roi_viz.ops.parallel import CPU_COUNT, map_in_parallel, split_into_slices
from roi_viz.ops.plan import Plan
from roi_viz.ops.tiles import CACHE_BYTES, Tile, copy_channels_last, group_indices, iterate_tiles, split_channels

MAX_TABLE_BYTES = 2**23
MAX_LOOKUP_BYTES = 2**21  # in smaller steps, the threads would spend their time waiting for the GIL
MAX_CHUNK_BINS = 2**17
MAX_CHUNK_BINS_PER_CHANNEL = 2**14  # with few channels, the square indices would take more memory than the map

type Encoder = Callable[[Array, Tile], Array]
type Decoder = Callable[[Array], Array]


@dataclass(frozen=True)
class LookupGroup:
    """B bins that are each covered by S squares of one size."""

    square_size: int
    bins: Array  # B flat indices into K×h×w
    squares: Array  # S×B table rows, each the first cell of a square


def compute_maxima(batch: Array, plan: Plan, batch_indices: Array, skips_nan: bool) -> Array:
    """Return the K×h×w×C maxima. An empty bin is 0."""

    def encode_values(table: Array, _tile: Tile) -> Array:
        return replace_nan(table) if skips_nan else table

    output = _allocate_output(batch, plan, np.zeros((), batch.dtype))
    _reduce_tiles(batch, plan, batch_indices, output, encode_values, lambda maxima: maxima)
    return output


def find_argmax(batch: Array, plan: Plan, batch_indices: Array, skips_nan: bool) -> Array:
    """Return K×h×w×C cells as `row * W + column`: the first in row-major order in a tie, -1 if there is none."""
    width = batch.shape[3]

    def encode_keys(table: Array, tile: Tile) -> Array:
        # The value is the high half and the inverted cell index the low half, so the largest key is the argmax.
        cells = np.add.outer(np.r_[tile.rows] * width, np.r_[tile.columns]).astype(np.uint32)
        keys = _to_ordered_integers(table).astype(np.int64) << 32
        keys |= ~cells.reshape(-1, 1)
        if skips_nan and not table.min() > INITIAL_MAXIMUM:
            keys[~(table > INITIAL_MAXIMUM)] = np.iinfo(np.int64).min
        return keys

    output = _allocate_output(batch, plan, np.array(-1, np.int32))
    _reduce_tiles(batch, plan, batch_indices, output, encode_keys, lambda keys: ~keys.astype(np.int32))
    return output


def scatter_gradient(grad: Array, argmax_indices: Array, batch_indices: Array, input_shape: tuple[int, ...]) -> Array:
    """Add each bin's gradient to its argmax cell. `grad` and `argmax_indices` are K×C×h×w."""
    batch_size, channel_count, height, width = input_shape
    # One extra element before each plane receives the gradient of the bins whose argmax is -1.
    plane_size = height * width + 1
    input_grad = np.zeros((batch_size, channel_count, plane_size), grad.dtype)
    plane_starts = (batch_indices[:, None] * channel_count + np.arange(channel_count)) * plane_size + 1

    def scatter_channels(channels: slice) -> None:
        for boxes in split_into_slices(len(grad), CACHE_BYTES // 8 // max(grad[:1, channels].size, 1)):
            cells = np.add(argmax_indices[boxes, channels], plane_starts[boxes, channels, None, None], order="C")
            np.add.at(input_grad.ravel(), cells.ravel(), grad[boxes, channels].ravel())

    chunk_size = min(CACHE_BYTES // grad.itemsize // plane_size, -(-channel_count // CPU_COUNT))
    map_in_parallel(scatter_channels, split_into_slices(channel_count, chunk_size), grad.size)
    return input_grad[:, :, 1:].reshape(input_shape)


def _allocate_output(batch: Array, plan: Plan, empty_value: Array) -> Array:
    """Return a K×h×w×C array in which only the empty bins are initialized, to `empty_value`."""
    output = np.empty((len(plan), *plan.grid, batch.shape[1]), empty_value.dtype)
    output[~plan.find_nonempty_bins()] = empty_value
    return output


def _to_ordered_integers(values: Array) -> Array:
    """Return 32-bit integers that compare as `values` do, with NaN as the largest."""
    if values.dtype != np.float32:
        return np.unique(values, return_inverse=True)[1].reshape(values.shape)
    magnitudes = values.view(np.int32) & 0x7FFFFFFF
    return np.where(values < 0, -magnitudes, magnitudes)


def _reduce_tiles(
    batch: Array, plan: Plan, batch_indices: Array, output: Array, encode: Encoder, decode: Decoder
) -> None:
    channel_count, bin_count = batch.shape[1], plan.grid[0] * plan.grid[1]
    output_rows = output.reshape(len(plan) * bin_count, channel_count)

    def reduce_boxes(tile: Tile, boxes: Array) -> None:
        groups, window = _plan_lookups(plan[boxes], boxes, tile), tile.get_window(batch)

        def reduce_channels(channels: slice) -> None:
            table = encode(copy_channels_last(window[channels]), tile)
            _look_up_maxima(table, tile.width, groups, output_rows[:, channels], decode)

        work = channel_count * sum(group.squares.size for group in groups)
        map_in_parallel(reduce_channels, split_channels(window, MAX_TABLE_BYTES, work), work)

    chunk_size = min(MAX_CHUNK_BINS, MAX_CHUNK_BINS_PER_CHANNEL * channel_count) // bin_count
    for tile in iterate_tiles(plan, batch_indices) if channel_count else ():
        for chunk in split_into_slices(len(tile.boxes), chunk_size):
            reduce_boxes(tile, tile.boxes[chunk])


def _look_up_maxima(table: Array, width: int, groups: list[LookupGroup], output: Array, decode: Decoder) -> None:
    square_size, scratch = 1, np.empty_like(table)
    for group in groups:
        while square_size < group.square_size:
            # Entries whose square would leave the tile are invalid, and no bin reads them.
            x_count = len(table) - square_size
            y_count = x_count - square_size * width
            np.maximum(table[:x_count], table[square_size:], out=scratch[:x_count])
            table = np.maximum(scratch[:y_count], scratch[square_size * width : x_count], out=table[:y_count])
            square_size *= 2
        for chunk in split_into_slices(len(group.bins), MAX_LOOKUP_BYTES // (len(group.squares) * table[0].nbytes)):
            output[group.bins[chunk]] = decode(fold_maximum(table.take(group.squares[:, chunk], axis=0)))


def fold_maximum(values: Array) -> Array:
    """Return `values.max(axis=0)`, overwriting `values` to save one pass over the memory."""
    while half := len(values) // 2:
        np.maximum(values[:half], values[-half:], out=values[:half])
        values = values[:-half]
    return np.asarray(values[0])


def _plan_lookups(plan: Plan, boxes: Array, tile: Tile) -> list[LookupGroup]:
    """Return the squares that cover each nonempty bin, grouped by size and count, smallest size first."""
    (top, bottom), (left, right) = plan.rows.get_clipped_edges(), plan.columns.get_clipped_edges()
    grid_height, grid_width = plan.grid
    is_nonempty = plan.find_nonempty_bins().ravel()
    if not is_nonempty.any():
        return []

    def expand_to_bins(y_values: Array, x_values: Array) -> tuple[Array, Array]:
        y, x = y_values.astype(np.int32).repeat(grid_width), x_values.astype(np.int32).repeat(grid_height, axis=0)
        return y[is_nonempty], x.ravel()[is_nonempty]

    corners = np.add(*expand_to_bins((top - tile.rows.start) * tile.width, left - tile.columns.start))
    heights, widths = expand_to_bins(bottom - top, right - left)
    bins = np.add.outer(boxes * grid_height * grid_width, np.arange(grid_height * grid_width)).ravel()[is_nonempty]

    levels = _choose_levels(heights, widths, tile.height * tile.width)
    y_counts, x_counts = (heights - 1 >> levels) + 1, (widths - 1 >> levels) + 1
    groups = []
    for group in group_indices((levels * np.int64(y_counts.max() + 1) + y_counts) * (x_counts.max() + 1) + x_counts):
        size = 1 << int(levels[group[0]])
        # The last square on each axis moves back, to end where the bin ends.
        y = np.minimum(np.arange(y_counts[group[0]], dtype=np.int32)[:, None] * size, heights[group] - size)
        x = np.minimum(np.arange(x_counts[group[0]], dtype=np.int32)[:, None] * size, widths[group] - size)
        squares = (y * tile.width + corners[group])[:, None] + x
        groups.append(LookupGroup(size, bins[group], squares.reshape(-1, len(group))))
    return groups


def _choose_levels(heights: Array, widths: Array, cell_count: int) -> Array:
    """Return log2 of each bin's square size. A larger table is built only if it saves more reads than it costs."""
    max_levels = np.frexp(np.minimum(heights, widths).astype(np.float32))[1] - 1
    area_by_level = np.bincount(max_levels, heights * widths)
    level = 0
    while area_by_level[level + 1 :].sum() / 4**level > 2 * cell_count:
        level += 1
    return np.asarray(np.minimum(max_levels, level))
