"""The memory layout of the batch kernels: windows of the map, copied to channels-last order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roi_viz.arrays import Array
from roi_viz.ops.parallel import CPU_COUNT, MIN_PARALLEL_WORK, split_into_slices
from roi_viz.ops.plan import Plan

CACHE_BYTES = 2**19  # temporaries of this size stay in a core's L2 cache


@dataclass(frozen=True)
class Tile:
    """A window of one image's map, and the boxes that read nothing outside it."""

    batch_index: int
    rows: slice
    columns: slice
    boxes: Array  # indices into the plan

    @property
    def height(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def width(self) -> int:
        return int(self.columns.stop - self.columns.start)

    def get_window(self, batch: Array) -> Array:
        """Return the tile's C×height×width view of an N×C×H×W array."""
        return batch[self.batch_index, :, self.rows, self.columns]


def iterate_tiles(plan: Plan, batch_indices: Array) -> Iterator[Tile]:
    """Yield for each image the smallest tile that holds its boxes. Boxes that read no cell are left out."""
    (top, bottom), (left, right) = plan.rows.get_cell_range(), plan.columns.get_cell_range()
    boxes_on_map = np.flatnonzero((bottom > top) & (right > left))
    for group in group_indices(batch_indices[boxes_on_map]):
        boxes = boxes_on_map[group]
        rows = slice(int(top[boxes].min()), int(bottom[boxes].max()))
        columns = slice(int(left[boxes].min()), int(right[boxes].max()))
        yield Tile(int(batch_indices[boxes[0]]), rows, columns, boxes)


def group_indices(keys: Array) -> list[Array]:
    """Return the indices of each distinct value of `keys`, in ascending order. Keys are non-negative integers."""
    if not len(keys):
        return []
    order = keys.astype(np.min_scalar_type(keys.max())).argsort(kind="stable")  # narrow dtypes get a radix sort
    sorted_keys = keys[order]
    boundaries = [0, *((sorted_keys[1:] != sorted_keys[:-1]).nonzero()[0] + 1), len(keys)]
    return [order[start:stop] for start, stop in pairwise(boundaries)]


def copy_channels_last(window: Array) -> Array:
    """Return C×H×W as a table of H·W cells by C channels, in which a cell's channels are contiguous."""
    channel_count, height, width = window.shape
    table = np.empty((height, width, channel_count), window.dtype)
    for rows in split_into_slices(height, CACHE_BYTES // 4 // max(window[:, 0].nbytes, 1)):
        table[rows] = window[:, rows].transpose(1, 2, 0)
    return table.reshape(height * width, channel_count)


def split_channels(window: Array, max_table_bytes: int, work: int) -> list[slice]:
    """Return channel slices that occupy every core and whose tables stay in the shared cache."""
    channel_count = len(window)
    slice_count = -(-channel_count // max(max_table_bytes // window[0].nbytes, 16))
    if work >= MIN_PARALLEL_WORK and channel_count >= 16:
        slice_count += -slice_count % CPU_COUNT
    return split_into_slices(channel_count, -(-channel_count // slice_count))
