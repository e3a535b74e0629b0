"""Matrices to start from on the By hand page."""

from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array
from roi_viz.i18n import mark_message


@dataclass(frozen=True, eq=False)
class Preset:
    title: str  # marked for translation
    matrix: Array  # C×H×W float32


def _create_range(*shape: int) -> Array:
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


PRESETS = {
    "rising": Preset(mark_message("Rising, 2×5×8"), _create_range(2, 5, 8)),
    "falling": Preset(mark_message("Falling, 5×8"), 39 - _create_range(1, 5, 8)),
    "mixed": Preset(mark_message("Mixed, 8×8"), (_create_range(1, 8, 8) ** 2 * 7 + _create_range(1, 8, 8) * 3) % 97),
    "ties": Preset(mark_message("All equal, 5×8"), np.ones((1, 5, 8), np.float32)),
    "count4": Preset(mark_message("Counting, 4×4"), _create_range(1, 4, 4)),
    "count5": Preset(mark_message("Counting, 5×5"), _create_range(1, 5, 5)),
    "count8": Preset(mark_message("Counting, 8×8"), _create_range(1, 8, 8)),
    "large": Preset(mark_message("Mixed, 3×16×16"), _create_range(3, 16, 16) ** 2 % 89),
}
