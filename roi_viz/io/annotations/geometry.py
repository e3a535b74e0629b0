"""Conversion of other box layouts and shapes to x1, y1, x2, y2."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from roi_viz.arrays import Array, Box

INVALID_BOX = (math.nan,) * 4


class EnclosingBox(tuple[float, float, float, float]):
    """The box around a shape that may be rotated. `vertices` has the x, y of the shape's four corners."""

    vertices: Sequence[float]


def convert_to_corners(boxes: Array, order: str) -> Array:
    """Return K×4 `boxes` as corners. `order` is "xyxy", "xywh" or "cxcywh"."""
    if order == "xyxy":
        return boxes
    with np.errstate(all="ignore"):
        top_left = boxes[:, :2] - boxes[:, 2:] / 2 if order == "cxcywh" else boxes[:, :2]
        bottom_right = boxes[:, :2] + (boxes[:, 2:] / 2 if order == "cxcywh" else boxes[:, 2:])
    return np.hstack([top_left, bottom_right])


def find_boxes_outside(xyxy: Array, image_sizes: Array) -> Array:
    """Return which of K×4 boxes leave their image by more than rounding explains. `image_sizes` may hold NaN."""
    sides = image_sizes[:, ::-1]
    tolerance = 2 + 0.02 * sides
    return np.asarray(((xyxy[:, :2] < -tolerance) | (xyxy[:, 2:] > sides + tolerance)).any(axis=1))


def enclose_points(points: Any) -> Box:
    """Return the smallest box around a sequence of (x, y), or NaN if it is anything else."""
    try:
        xs, ys = zip(*[(float(x), float(y)) for x, y in points], strict=True)
    except ValueError, TypeError, OverflowError:
        return INVALID_BOX
    if not math.isfinite(sum(xs) + sum(ys)):
        return INVALID_BOX
    if len(xs) != 4:
        return min(xs), min(ys), max(xs), max(ys)
    box = EnclosingBox((min(xs), min(ys), max(xs), max(ys)))
    box.vertices = [value for point in zip(xs, ys, strict=True) for value in point]
    return box


def measure_quadrilaterals(vertices: Array) -> Array:
    """Return the K×2 width and height of K×4×2 quadrilaterals along their own axes; NaN for one that is not convex.

    The axes join the midpoints of opposite edges. The width is the side that is closer to horizontal.
    """
    with np.errstate(all="ignore"):
        points = vertices[..., 0] + 1j * vertices[..., 1]
        edges = np.roll(points, -1, axis=1) - points
        turns = (edges.conj() * np.roll(edges, -1, axis=1)).imag
        axes = (edges[:, :2] - edges[:, 2:]) / 2
        lengths, areas = np.abs(axes), np.abs((axes[:, :1].conj() * axes[:, 1:]).imag)
        # In a skewed shape the shorter side is measured at a right angle to the longer one.
        is_longer = np.arange(2) == lengths.argmax(axis=1, keepdims=True)
        sides = np.where(is_longer, lengths, areas / lengths[:, ::-1])
        is_swapped = (np.abs(axes.real) / lengths).argmax(axis=1, keepdims=True) == 1
    is_convex = (turns > 0).all(axis=1, keepdims=True) | (turns < 0).all(axis=1, keepdims=True)
    return np.asarray(np.where(is_convex, np.where(is_swapped, sides[:, ::-1], sides), np.nan))


def convert_rectangle(record: object, is_centered: bool = False) -> Box:
    """Return the corners of a JSON object with x, y, width and height, or NaN if it is anything else."""
    try:
        x, y, width, height = (float(record[key]) for key in ("x", "y", "width", "height"))  # type: ignore[index]
    except ValueError, TypeError, OverflowError, KeyError:
        return INVALID_BOX
    x, y = (x - width / 2, y - height / 2) if is_centered else (x, y)
    return x, y, x + width, y + height


def enclose_rotated_box(box: Sequence[float], degrees: float, pivot: tuple[float, float]) -> Box:
    """Return the smallest box around `box` after a clockwise rotation about `pivot`, with y running down."""
    x1, y1, x2, y2 = box
    if not degrees:
        return x1, y1, x2, y2
    cosine, sine = _compute_direction(degrees)
    offsets = [(x - pivot[0], y - pivot[1]) for x, y in ((x1, y1), (x2, y1), (x2, y2), (x1, y2))]
    return enclose_points((pivot[0] + x * cosine - y * sine, pivot[1] + x * sine + y * cosine) for x, y in offsets)


def enclose_ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Box:
    """Return the smallest box around an ellipse that is rotated about its center (x, y)."""
    cosine, sine = _compute_direction(degrees)
    half_width = math.hypot(x_radius * cosine, y_radius * sine)
    half_height = math.hypot(x_radius * sine, y_radius * cosine)
    box = EnclosingBox((x - half_width, y - half_height, x + half_width, y + half_height))
    rectangle = enclose_rotated_box((x - x_radius, y - y_radius, x + x_radius, y + y_radius), degrees, (x, y))
    box.vertices = getattr(rectangle, "vertices", ())
    return box


def _compute_direction(degrees: float) -> tuple[float, float]:
    angle = math.radians(degrees) if math.isfinite(degrees) else math.nan
    return math.cos(angle), math.sin(angle)
