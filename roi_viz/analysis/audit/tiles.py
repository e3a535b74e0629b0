"""Cutting a network input into overlapping square tiles. Lengths are in network-input pixels."""

from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array

OVERLAP_DIVISORS = (16, 8, 4, 2)  # of the tile's size
MAX_CUT_FRACTION = 0.01


@dataclass(frozen=True)
class Tiling:
    """Tiles start every `size - overlap` pixels, and the last one of an axis ends at the input's edge.

    The methods take K×4 boxes and the K×2 heights and widths of their inputs, which are 0 where unknown.
    """

    size: int
    overlap: int

    def count_tiles(self, input_sizes: Array) -> Array:
        """Return the K×2 numbers of rows and columns of tiles."""
        return np.asarray(np.maximum(np.ceil((input_sizes - self.overlap) / (self.size - self.overlap)), 1))

    def locate_boxes(self, boxes: Array, input_sizes: Array) -> Array:
        """Return the K×2 row and column of the last tile that holds each box's top left corner."""
        corners, last_tiles = boxes[:, 1::-1].clip(min=0), self.count_tiles(input_sizes) - 1
        return np.where(corners >= input_sizes - self.size, last_tiles, corners // (self.size - self.overlap))

    def find_cut_boxes(self, boxes: Array, input_sizes: Array) -> Array:
        """Return which boxes lie whole in no tile."""
        tile_ends = self.locate_boxes(boxes, input_sizes) * (self.size - self.overlap) + self.size
        return np.asarray((np.minimum(boxes[:, :1:-1], input_sizes) > tile_ends).any(axis=1))


def choose_tiling(size: int, boxes: Array, input_sizes: Array) -> Tiling:
    """Return the tiling of the smallest overlap that cuts at most `MAX_CUT_FRACTION`, or else of the largest."""
    for divisor in OVERLAP_DIVISORS:
        tiling = Tiling(size, size // divisor)
        if tiling.find_cut_boxes(boxes, input_sizes).mean() <= MAX_CUT_FRACTION:
            break
    return tiling
