"""The detail that survives pooling, shown on the image's own colors in place of features."""

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.pooled_roi import PooledRoI


def average_cell_colors(pixels: Array, cell_size: tuple[float, float], map_size: Size) -> Array:
    """Return the 3×H×W float32 map whose cells hold the mean color of the area that they cover.

    Args:
        pixels: an image, as height×width×3. Cells past its edge repeat the edge.
        cell_size: a cell's (height, width) in those pixels, which need not be whole numbers.
    """
    colors = pixels.transpose(2, 0, 1)
    for cell_length, cell_count in zip(cell_size, map_size, strict=True):
        colors = _average_rows(colors, cell_length, cell_count).transpose(0, 2, 1)
    return np.ascontiguousarray(colors, np.float32)


def reconstruct_region(roi: PooledRoI, cell_colors: Array) -> Array:
    """Return the h×w×3 uint8 image that is left when `roi` pools `cell_colors`, the map of `average_cell_colors`."""
    return np.asarray(roi.pool_features(cell_colors).transpose(1, 2, 0).round().clip(0, 255), np.uint8)


def _average_rows(colors: Array, cell_length: float, cell_count: int) -> Array:
    """Average 3×H×W `colors` over runs of `cell_length` rows, as differences of the integral at the cells' edges."""
    edges = np.arange(cell_count + 1) * cell_length
    rows = np.minimum(edges.astype(np.intp), colors.shape[1] - 1)
    integrals = colors.cumsum(axis=1, dtype=np.float32)[:, rows]
    integrals += colors[:, rows] * (edges - rows - 1).astype(np.float32)[:, None]
    return np.asarray(np.diff(integrals, axis=1) / np.float32(cell_length))
