"""Vector overlays in a panel's coordinates. The canvas, Plotly and GIF renderers all draw these three types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.scene.styles import Style

CHARACTER_WIDTH = 0.56  # of a digit, relative to the font size
MIN_FONT_SIZE = 12  # in CSS pixels
FIT_TOLERANCE = 1.22  # labels may exceed their `max_size` by this factor to reach the minimum font size
MIN_MARKER_SIZE = 3  # in CSS pixels
_OUTLINE_INDICES = np.array([0, 1, 2, 1, 2, 3, 0, 3, 0, 1])


@dataclass(frozen=True, eq=False)
class Lines:
    """N polylines, filled if the style has a `fill_opacity`."""

    style: Style
    points: Array  # N×P×2, as x, y


@dataclass(frozen=True, eq=False)
class Markers:
    style: Style
    points: Array  # N×2
    size: float = 7  # diameter in CSS pixels
    max_size: float = 0  # in panel units; 0 for no limit

    def resolve_size(self, pixels_per_unit: float) -> float:
        return max(min(self.size, self.max_size * pixels_per_unit or self.size), MIN_MARKER_SIZE)


@dataclass(frozen=True, eq=False)
class Labels:
    """Texts, drawn above all other shapes. They are omitted where they cannot reach `MIN_FONT_SIZE`."""

    points: Array  # N×2
    texts: Sequence[str]
    colors: Sequence[str] = ()  # one for each text; empty for the page's text color
    halo_colors: Sequence[str] = ()  # one for each text; hides the lines that pass under it
    size: float = 14  # in CSS pixels
    max_size: float = 0  # in panel units; 0 for no limit
    align: Literal["left", "center", "right"] = "center"

    def resolve_size(self, pixels_per_unit: float) -> float:
        """Return the font size in pixels, or 0 if the labels do not fit."""
        size = min(self.size, self.max_size * pixels_per_unit or self.size)
        return max(size, MIN_FONT_SIZE) if size * FIT_TOLERANCE >= MIN_FONT_SIZE else 0


type Shape = Lines | Markers | Labels


def build_boxes(style: Style, boxes: ArrayLike) -> Lines:
    """Return the outlines of one box or of N×4 boxes (x1, y1, x2, y2)."""
    return Lines(style, np.asarray(boxes).reshape(-1, 4)[:, _OUTLINE_INDICES].reshape(-1, 5, 2))


def build_segments(style: Style, segments: ArrayLike) -> Lines:
    """Return N×4 line segments (x1, y1, x2, y2)."""
    return Lines(style, np.asarray(segments).reshape(-1, 2, 2))


def build_arrows(style: Style, starts: Array, ends: Array, head_length: float) -> Lines:
    """Return arrows from N×2 `starts` to N×2 `ends`, with heads of at most `head_length` panel units."""
    direction = ends - starts
    length = np.linalg.norm(direction, axis=1, keepdims=True)
    backward = -direction * np.minimum(head_length / np.maximum(length, 1e-9), 0.6)
    sideways = backward[:, ::-1] * (0.55, -0.55)
    return Lines(style, np.stack([starts, ends, ends + backward + sideways, ends, ends + backward - sideways], axis=1))


def stack_columns(*columns: ArrayLike) -> Array:
    """Broadcast the arguments against each other and return them as N×len(columns)."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, len(columns))


def fit_font_size(texts: Sequence[str], width: float, height: float) -> float:
    """Return the `Labels.max_size` at which the longest text fits `width` × `height` panel units."""
    # A decimal point is half as wide as a digit, and a CJK character twice as wide.
    widths = ((len(text) + len(text.encode())) / 2 - text.count(".") / 2 for text in texts)
    return min(width / CHARACTER_WIDTH / max(max(widths, default=1), 1), height)
