"""Views and tick positions for panels."""

import math
from collections.abc import Sequence

from roi_viz.arrays import Box, Size
from roi_viz.scene.blocks import Ticks


def get_full_view(size: Sequence[int]) -> Box:
    """Return the view that shows an area of `size` (height, width)."""
    return 0, 0, size[1], size[0]


def compute_view_around(box: Box, aspect: float, margin: float, bounds: Size | None = None) -> Box:
    """Return the smallest view of `aspect` (width / height) that contains `box` with a `margin`.

    Args:
        bounds: the size of an area to move the view onto, as far as the box stays visible.
    """
    x1, y1, x2, y2 = box
    half_width = max(abs(x2 - x1) / 2 + margin, (abs(y2 - y1) / 2 + margin) * aspect) or 0.5
    half_height, x, y = half_width / aspect, (x1 + x2) / 2, (y1 + y2) / 2
    if bounds:
        x = _clamp_center(x, half_width, min(0, x1, x2), max(bounds[1], x1, x2))
        y = _clamp_center(y, half_height, min(0, y1, y2), max(bounds[0], y1, y2))
    return x - half_width, y - half_height, x + half_width, y + half_height


def compute_value_ticks(low: float, high: float, count: int = 5) -> Ticks:
    return [(position, f"{position:g}") for position in _compute_positions(low, high, count, 1e-9)]


def compute_cell_ticks(low: float, high: float, count: int = 8) -> Ticks:
    """Return row or column numbers, positioned at the centers of their cells."""
    return [(index + 0.5, f"{index:g}") for index in _compute_positions(low - 0.5, high - 0.5, count, 1)]


def _clamp_center(center: float, half_length: float, low: float, high: float) -> float:
    if 2 * half_length >= high - low:
        return (low + high) / 2
    return min(max(center, low + half_length), high - half_length)


def _compute_positions(low: float, high: float, count: int, min_step: float) -> list[float]:
    """Return about `count` multiples of 1, 2 or 5 times a power of ten."""
    rough_step = max((high - low) / count, min_step)
    power = 10 ** math.floor(math.log10(rough_step))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= rough_step * 0.999)
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
