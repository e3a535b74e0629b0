"""The weighted sum of each bin's taps, read straight from the input with NumPy alone."""

from collections.abc import Callable, Iterator

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.parallel import split_into_slices
from roi_viz.ops.plan import Plan, scatter_taps

MAX_CHUNK_TAPS = 2**15  # on one axis
MAX_GATHERED_TAPS = 2**18  # on both axes together
MAX_GATHERED_CHANNELS = 16
MAX_DENSE_ROWS = 64  # a weight matrix with more rows is nearly all zeros
MAX_CHUNK_SUMS = 2**22
CELLS_PER_TAP = 8  # gathering one tap takes as long as multiplying this many cells of a window
WINDOW_SETUP_CELLS = 100_000  # and setting up one window as long as multiplying this many

ALL = slice(None)

type Chunk = tuple[slice, slice, Array]  # boxes, channels and their sums
type Taps = tuple[Array, Array]  # K×P×T cells and weights
# The sums have a row and a column for each row of the taps: they are K×h×w×C, unless the samples are separate.
type SumConsumer = Callable[[Array | slice, slice, Array], None]  # receives boxes, channels and their sums
type GradientSource = Callable[[Array | slice, slice, Size], Array]  # boxes, channels, size -> the sums' gradient


def compute_sums(batch: Array, plan: Plan, batch_indices: Array, consume: SumConsumer) -> bool:
    """Pass the weighted sums of all boxes to `consume`, a chunk at a time.

    Returns:
        False if it stopped at a sum that is not finite. A weight of 0 does not keep NaN or infinity out of these sums.
    """
    for boxes, y_taps, x_taps in _iterate_taps(plan, batch.dtype):
        compute = _choose_algorithm(batch, y_taps[0], x_taps[0])
        with np.errstate(invalid="ignore", over="ignore"):
            for chunk, channels, sums in compute(batch, batch_indices[boxes], y_taps, x_taps):
                if not np.isfinite(sums).all():
                    return False
                consume(slice(boxes.start + chunk.start, boxes.start + chunk.stop), channels, sums)
    return True


def backpropagate_sums(input_grad: Array, plan: Plan, batch_indices: Array, get_gradient: GradientSource) -> None:
    """Add the gradient of each sum, times each tap's weight, to the tap's cell in `input_grad`."""
    for boxes, y_taps, x_taps in _iterate_taps(plan, input_grad.dtype):
        windows = zip(_iterate_windows(*y_taps), _iterate_windows(*x_taps), strict=True)
        for box, ((rows, y_weights), (columns, x_weights)) in enumerate(windows, boxes.start):
            (grad,) = get_gradient(slice(box, box + 1), ALL, (len(y_weights), len(x_weights)))
            input_grad[batch_indices[box], :, rows, columns] += y_weights.T @ grad.transpose(2, 0, 1) @ x_weights


def _iterate_taps(plan: Plan, dtype: np.dtype) -> Iterator[tuple[slice, Taps, Taps]]:
    chunk_size = len(plan)
    if chunk_size > 8:
        tap_count = max(axis.count_taps().max() * axis.bin_count for axis in (plan.rows, plan.columns))
        chunk_size = int(MAX_CHUNK_TAPS // tap_count)
    for boxes in split_into_slices(len(plan), chunk_size):
        chunk = plan if chunk_size >= len(plan) else plan[boxes]
        (rows, y_weights), (columns, x_weights) = chunk.rows.build_taps(), chunk.columns.build_taps()
        yield boxes, (rows, y_weights.astype(dtype, copy=False)), (columns, x_weights.astype(dtype, copy=False))


def _choose_algorithm(batch: Array, rows: Array, columns: Array) -> Callable[..., Iterator[Chunk]]:
    """Return the fastest of three equivalent algorithms for taps with the K×P×T cells `rows` and `columns`."""
    channel_count = batch.shape[1]
    if channel_count <= MAX_GATHERED_CHANNELS and batch.flags.c_contiguous:
        heights, widths = (cells[:, -1, -1] - cells[:, 0, 0] + 1.0 for cells in (rows, columns))
        window_cost = heights @ widths / len(rows) + WINDOW_SETUP_CELLS / channel_count
        if rows[0].size * columns[0].size * CELLS_PER_TAP < window_cost:
            return _gather_taps
    return _multiply_windows if max(rows.shape[1], columns.shape[1]) <= MAX_DENSE_ROWS else _sum_axis_by_axis


def _gather_taps(batch: Array, batch_indices: Array, y_taps: Taps, x_taps: Taps) -> Iterator[Chunk]:
    """Read the taps of many boxes one by one. It suits few channels and few taps."""
    _, channel_count, height, width = batch.shape
    (rows, y_weights), (columns, x_weights) = ((cells.T, weights.T) for cells, weights in (y_taps, x_taps))
    row_starts = (batch_indices * channel_count * height + rows) * width
    planes = [batch.reshape(-1)[channel * height * width :] for channel in range(channel_count)]
    for boxes in split_into_slices(len(batch_indices), MAX_GATHERED_TAPS // (rows[..., 0].size * columns[..., 0].size)):
        # The axes are row tap (s), grid row (h), column tap (t), grid column (w) and box (k).
        cells = row_starts[:, :, None, None, boxes] + columns[..., boxes]
        row_sums = [np.einsum("shtwk,shk->htwk", plane.take(cells), y_weights[..., boxes]) for plane in planes]
        yield boxes, ALL, np.einsum("chtwk,twk->chwk", row_sums, x_weights[..., boxes]).transpose(3, 1, 2, 0)


def _multiply_windows(batch: Array, batch_indices: Array, y_taps: Taps, x_taps: Taps) -> Iterator[Chunk]:
    """Multiply each box's window of the map by a dense weight matrix on each side."""
    windows = zip(_iterate_windows(*y_taps), _iterate_windows(*x_taps), strict=True)
    for box, ((rows, y_weights), (columns, x_weights)) in enumerate(windows):
        row_sums = y_weights @ batch[batch_indices[box], :, rows, columns]
        yield slice(box, box + 1), ALL, (x_weights @ row_sums.transpose(1, 2, 0))[None]


def _sum_axis_by_axis(batch: Array, batch_indices: Array, y_taps: Taps, x_taps: Taps) -> Iterator[Chunk]:
    """Add up whole rows of each box's window, then whole columns. It suits many sums with few taps each."""
    for box, (rows, y_weights, columns, x_weights) in enumerate(zip(*y_taps, *x_taps, strict=True)):
        left, right = columns.min(), columns.max() + 1
        for channels in split_into_slices(batch.shape[1], MAX_CHUNK_SUMS // (len(rows) * len(columns))):
            window = batch[batch_indices[box], channels, :, left:right]
            row_sums = np.einsum("ctpx,tp->cpx", window[:, rows.T], y_weights.T)
            sums = np.einsum("cptq,tq->cpq", row_sums.take(columns.T - left, axis=2), x_weights.T)
            yield slice(box, box + 1), channels, sums.transpose(1, 2, 0)[None]


def _iterate_windows(cells: Array, weights: Array) -> Iterator[tuple[slice, Array]]:
    """Yield for each box the range of its cells, and its taps as a dense matrix over that range."""
    for box_cells, box_weights in zip(cells, weights, strict=True):
        start, stop = int(box_cells.min()), int(box_cells.max()) + 1
        yield slice(start, stop), scatter_taps(box_cells - start, box_weights, stop - start).astype(weights.dtype)
