"""Panel backgrounds: an image, or an array of values in color."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.scene import styles
from roi_viz.scene.formatting import format_value
from roi_viz.scene.shapes import Labels, fit_font_size, stack_columns

MAX_RASTER_SIDE = 256
MAX_LABELLED_CELLS = 320


@dataclass(frozen=True)
class ImageLayer:
    """An image that the renderer loads by its key and stretches from (0, 0) to `size`."""

    key: str
    size: Size


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels that are drawn without smoothing."""

    pixels: Array  # H×W×3 uint8
    area: Box  # in panel units
    heatmap: Heatmap | None = None  # the values that the pixels show; they reach the viewer in the panel's figure


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Builds the raster and the labels of an H×W array. Cell (row, column) is the unit square at (column, row)."""

    values: Array
    low: float
    high: float
    colormap: styles.Colormap = styles.VALUE_COLORMAP
    has_indices: bool = True  # False if `values` is an excerpt, whose row and column numbers mean nothing

    @classmethod
    def from_plane(cls, plane: Array) -> Self:
        """Return a heatmap whose color range runs from 0, or the minimum if that is negative, to the maximum."""
        return cls(plane, min(float(plane.min()), 0), float(plane.max()))

    def map_colors(self, values: Array) -> Array:
        """Return the uint8 RGB colors of `values`, with one more axis."""
        levels = (values - self.low) * (255 / ((self.high - self.low) or 1))
        return np.asarray(styles.build_palette(self.colormap)[np.minimum(np.maximum(levels, 0), 255).astype(np.uint8)])

    def build_raster(self, view: Box | None = None, max_side: int = MAX_RASTER_SIDE) -> Raster:
        """Return the cells that `view` touches, subsampled to at most `max_side` on each axis."""
        left, top, values = self.crop_cells(view)
        step = math.ceil(max(*values.shape, 1) / max_side)
        area = left, top, left + values.shape[1], top + len(values)
        return Raster(self.map_colors(values[::step, ::step]), area, self)

    def build_labels(
        self, view: Box | None = None, size: float = 16, format_text: Callable[[float], str] = format_value
    ) -> Labels:
        """Return the value of each cell that lies inside `view`, or no labels if there are too many cells."""
        left, top, values = self.crop_cells(view and (view[0] + 0.9, view[1] + 0.9, view[2] - 0.9, view[3] - 0.9))
        if values.size > MAX_LABELLED_CELLS:
            values = values[:0, :0]
        rows, columns = np.indices(values.shape)
        texts = [format_text(value) for value in values.ravel().tolist()]
        backgrounds = self.map_colors(values.ravel())
        is_light = (backgrounds @ np.array([3, 6, 1]) > 1250).tolist()
        return Labels(
            stack_columns(columns + (left + 0.5), rows + (top + 0.5)),
            texts,
            colors=[styles.BLACK if light else styles.WHITE for light in is_light],
            halo_colors=[f"#{code}" for code in backgrounds.tobytes().hex(" ", 3).split()],
            size=size,
            max_size=fit_font_size(texts, 0.76, 0.5),
        )

    def crop_cells(self, view: Box | None) -> tuple[int, int, Array]:
        """Return the first column, the first row and the values of the cells that `view` touches."""
        if view is None:
            return 0, 0, self.values
        left, top = max(math.floor(view[0]), 0), max(math.floor(view[1]), 0)
        return left, top, self.values[top : max(math.ceil(view[3]), 0), left : max(math.ceil(view[2]), 0)]
