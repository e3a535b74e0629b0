"""The figure of a problem on boxes, which the page draws in color and the worksheet in black and white."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array, Size


@dataclass(frozen=True, eq=False)
class LabelledBox:
    label: str
    corners: Array  # x1, y1, x2, y2
    is_reference: bool = False  # an anchor or an object, which is dashed
    is_dropped: bool = False  # by NMS, which only the working shows
    is_answer: bool = False  # so only the working shows the box

    @property
    def label_position(self) -> Array:
        """A corner, so that it is clear which box is meant. A reference takes the opposite one."""
        return self.corners[2:] if self.is_reference else self.corners[:2]


@dataclass(frozen=True, eq=False)
class BoxFigure:
    """Boxes on a grid of `step` pixels, from (0, 0) to `size`."""

    caption: str
    boxes: Sequence[LabelledBox]
    size: Size
    step: int = 1
    intersection: Array | None = None  # only the working shows it

    def list_ticks(self) -> tuple[range, range]:
        """Return the x and the y of every second grid line."""
        return range(0, self.size[1] + 1, 2 * self.step), range(0, self.size[0] + 1, 2 * self.step)

    def compute_grid_segments(self) -> Array:
        """Return the grid's lines as N×4 (x1, y1, x2, y2)."""
        height, width = self.size
        vertical = [(x, 0, x, height) for x in range(0, width + 1, self.step)]
        return np.array(vertical + [(0, y, width, y) for y in range(0, height + 1, self.step)])
