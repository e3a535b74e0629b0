"""Anchors: the fixed boxes that the proposal head scores and corrects, the same few at every cell of a level."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from roi_viz.arrays import Array, Cell, Size


@cache
def generate_cell_anchors(sizes: tuple[float, ...], ratios: tuple[float, ...]) -> Array:
    """Return the anchors around (0, 0) as ratios × sizes × 4, rounded to whole pixels as in torchvision.

    Args:
        sizes: the square roots of the areas.
        ratios: height / width. The size 32 at the ratio 0.5 gives (-23, -11, 23, 11).
    """
    factors, sides = np.sqrt(np.array(ratios, np.float32))[:, None], np.array(sizes, np.float32)
    widths, heights = 1 / factors * sides, factors * sides
    anchors: Array = (np.dstack([-widths, -heights, widths, heights]) / 2).round()
    anchors.flags.writeable = False
    return anchors


@dataclass(frozen=True, eq=False)
class AnchorGrid:
    """The anchors of one level, ordered by row, column and anchor. Each is centered on its cell's top left corner."""

    name: str
    map_size: Size
    strides: Size  # from one cell's anchors to the next one's, down and across
    cell_anchors: Array  # A×4
    start: int  # the index of its first anchor among those of all levels

    @property
    def shape(self) -> tuple[int, int, int]:
        return *self.map_size, len(self.cell_anchors)

    @cached_property
    def indices(self) -> slice:
        """Its anchors among those of all levels."""
        return slice(self.start, self.start + math.prod(self.shape))

    def get_cell_indices(self, cell: Cell) -> Array:
        """Return the indices of the A anchors of `cell`."""
        return self.start + np.ravel_multi_index((*cell, np.arange(len(self.cell_anchors))), self.shape)

    def locate_anchors(self, indices: Array) -> tuple[Array, ...]:
        """Return the row, the column and the index within the cell of each anchor."""
        return np.unravel_index(indices - self.start, self.shape)

    def build_boxes(self, indices: Array | None = None) -> Array:
        """Return the K×4 anchors at `indices`, or all of the level."""
        indices = np.arange(self.indices.start, self.indices.stop) if indices is None else indices
        rows, columns, anchors = self.locate_anchors(indices)
        shifts = np.stack([columns * self.strides[1], rows * self.strides[0]] * 2, axis=-1, dtype=np.float32)
        return np.asarray(shifts + self.cell_anchors[anchors])
