"""The array, box and size types that all packages share."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Box = tuple[float, float, float, float]  # x1, y1, x2, y2
type Size = tuple[int, int]  # height, width
type Cell = tuple[int, int]  # row, column


def sort_corners(box: Box) -> Box:
    x1, y1, x2, y2 = box
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
