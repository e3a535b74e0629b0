"""A panel at a known size in pixels. `figure()` and the GIF draw what this module resolves."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from roi_viz.arrays import Array, Box
from roi_viz.io.source_image import SourceImage
from roi_viz.scene.blocks import Panel, Ticks
from roi_viz.scene.rasters import ImageLayer, Raster
from roi_viz.scene.shapes import Labels, Lines, Shape

type LoadImage = Callable[[ImageLayer], SourceImage]

TEXT_COLOR, MUTED_TEXT_COLOR, PANEL_COLOR = "#1f2430", "#5d6675", "#f1f3f6"
TITLE_SIZE, SUBTITLE_SIZE, TICK_SIZE = 17, 13, 12  # in pixels
_MAX_ROW_ASPECT = 2


@dataclass(frozen=True, eq=False)
class Viewport:
    """Maps the units of `panel` to a drawing area of `width` × `height` pixels, whose y runs down."""

    panel: Panel
    width: int
    height: int

    @classmethod
    def fit_panel(cls, panel: Panel, max_width: float, max_height: float) -> Self:
        """Return the largest viewport within the bounds that keeps the panel's aspect ratio."""
        aspect = _get_aspect(panel)
        height = min(max_height, max_width / aspect)
        return cls(panel, max(round(height * aspect), 1), max(round(height), 1))

    def convert_points(self, points: Array) -> Array:
        """Return `points`, whose last axis is x, y in panel units, in pixels."""
        x1, y1, x2, y2 = self.panel.view
        top, bottom = (y2, y1) if self.panel.plot_aspect else (y1, y2)
        return np.asarray((points - np.array([x1, top])) * (self.width / (x2 - x1), self.height / (bottom - top)))

    def convert_box(self, box: Box) -> Box:
        """Return the left, top, right and bottom of `box`, in pixels."""
        left, top, right, bottom = np.sort(self.convert_points(np.reshape(box, (2, 2))), axis=0).ravel().tolist()
        return left, top, right, bottom

    def convert_ticks(self, axis: int) -> Ticks:
        """Return the visible ticks of the x (0) or y (1) axis, positioned in pixels."""
        ticks = (self.panel.x_ticks, self.panel.y_ticks)[axis]
        converted = ((float(self.convert_points(np.full(2, position))[axis]), text) for position, text in ticks)
        return [tick for tick in converted if -0.5 <= tick[0] <= (self.width, self.height)[axis] + 0.5]

    @property
    def tick_margins(self) -> tuple[int, int]:
        """The pixels that ticks and the axis label need to the left of the drawing area and below it."""
        max_tick_length = max((len(text) for _, text in self.panel.y_ticks), default=0)
        line_count = bool(self.panel.x_ticks) + bool(self.panel.x_label)
        return max_tick_length and 7 * max_tick_length + 8, line_count * (TICK_SIZE + 6)

    def resolve_shapes(self) -> list[Shape]:
        """Return the visible shapes in drawing order. Their sizes are final, and their points are in panel units."""
        pixels_per_unit = self.width / (self.panel.view[2] - self.panel.view[0])
        shapes = [
            shape if isinstance(shape, Lines) else replace(shape, size=shape.resolve_size(pixels_per_unit), max_size=0)
            for shape in self.panel.shapes
            if shape.points.size
        ]
        visible = (shape for shape in shapes if isinstance(shape, Lines) or shape.size)
        return sorted(visible, key=lambda shape: isinstance(shape, Labels))


@dataclass(frozen=True, eq=False)
class Background:
    image: Image.Image
    area: Box  # in panel units
    is_smooth: bool

    @property
    def resampling(self) -> Image.Resampling:
        return Image.Resampling.BILINEAR if self.is_smooth else Image.Resampling.NEAREST


def fit_row(panels: Sequence[Panel], max_width: float, max_height: float) -> list[Viewport]:
    """Return viewports of one height whose widths add up to at most `max_width`. A very wide panel is less high."""
    height = min(max_width / sum(min(_get_aspect(panel), _MAX_ROW_ASPECT) for panel in panels), max_height)
    return [Viewport.fit_panel(panel, height * _MAX_ROW_ASPECT, height) for panel in panels]


def load_background(panel: Panel, load_image: LoadImage) -> Background | None:
    match panel.background:
        case ImageLayer(size=(height, width)) as layer:
            return Background(Image.fromarray(load_image(layer).pixels), (0, 0, width, height), is_smooth=True)
        case Raster(pixels, area) if pixels.size:
            return Background(Image.fromarray(pixels), area, is_smooth=False)
        case _:
            return None


def encode_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"


def _get_aspect(panel: Panel) -> float:
    x1, y1, x2, y2 = panel.view
    return panel.plot_aspect or (x2 - x1) / (y2 - y1)
