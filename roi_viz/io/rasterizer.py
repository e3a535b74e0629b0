"""Drawing shapes with NumPy alone, so that scenes can also be generated in the browser."""

from functools import cache

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.io.scene_shapes import Circle, Shape

SUPERSAMPLING = 2  # samples per pixel along each axis
CIRCLE_VERTEX_COUNT = 48


@cache
def get_vertices(shape: Shape) -> Array:
    """Return the N×2 x and y of the shape's outline."""
    if isinstance(shape, Circle):
        angles = np.linspace(0, 2 * np.pi, CIRCLE_VERTEX_COUNT, endpoint=False)
        return np.stack([shape.x + shape.radius * np.cos(angles), shape.y + shape.radius * np.sin(angles)], axis=1)
    return np.reshape(shape.coordinates, (-1, 2)).astype(np.float64)


def parse_color(color: str) -> Array:
    """Return the red, green and blue of "#rrggbb", from 0 to 255."""
    return np.array(list(bytes.fromhex(color[1:])), np.float64)


class Canvas:
    """A supersampled image. Each sample has four bytes: red, green, blue and the id of the object that covers it.

    Args:
        top_color, bottom_color: the ends of the background's vertical gradient.
    """

    def __init__(self, size: Size, top_color: Array, bottom_color: Array) -> None:
        height, width = (SUPERSAMPLING * side for side in size)
        rows = np.zeros((height, 4), np.uint8)
        rows[:, :3] = np.linspace(top_color, bottom_color, height)
        self._samples = rows.view(np.uint32).repeat(width, axis=1)
        self._bytes = self._samples.view(np.uint8).reshape(height, width, 4)

    def fill_polygon(self, vertices: Array, color: Array, object_id: int = 0) -> None:
        """Fill the samples whose centers are inside the outline. `vertices` are N×2 x and y in pixels."""
        points = vertices * SUPERSAMPLING - 0.5  # sample centers are at whole coordinates
        corners = np.ceil([points.min(axis=0), points.max(axis=0)]).clip(0, self._samples.shape[::-1])
        (left, top), (right, bottom) = corners.astype(int).tolist()
        (x1, y1), (x2, y2) = points.T, points[np.arange(len(points)) - 1].T
        x, y = np.arange(left, right, dtype=np.float32), np.arange(top, bottom)[:, None]
        is_crossing = (y1 <= y) != (y2 <= y)
        crossings = np.where(is_crossing, x1 + (y - y1) * ((x2 - x1) / np.where(y1 == y2, 1, y2 - y1)), np.inf)
        crossings = np.sort(crossings.astype(np.float32))
        sample = np.array([*color, object_id]).astype(np.uint8).view(np.uint32)
        # A row is inside the outline from its first crossing to its second, from its third to its fourth, and so on.
        for index in range(0, is_crossing.sum(axis=1).max(initial=0), 2):
            is_inside = (crossings[:, index, None] <= x) & (x < crossings[:, index + 1, None])
            np.copyto(self._samples[top:bottom, left:right], sample, where=is_inside)

    def render_image(self) -> Array:
        """Return the H×W×3 uint8 image."""
        channels = [_sum_samples(self._bytes[..., channel]) // SUPERSAMPLING**2 for channel in range(3)]
        return np.stack(channels, axis=-1).astype(np.uint8)

    def measure_objects(self, object_count: int) -> tuple[Array, Array]:
        """Return the K×4 boxes and K×H×W masks of what is visible of the objects with the ids 1 to `object_count`."""
        object_ids = np.ascontiguousarray(self._bytes[..., 3])
        boxes = np.zeros((object_count, 4))
        masks = np.zeros((object_count, *(side // SUPERSAMPLING for side in object_ids.shape)), bool)
        for index in range(object_count):
            is_covered = object_ids == index + 1
            rows, columns = np.flatnonzero(is_covered.any(axis=1)), np.flatnonzero(is_covered.any(axis=0))
            if len(rows):
                boxes[index] = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) / SUPERSAMPLING
                top, bottom = rows[0] // SUPERSAMPLING, rows[-1] // SUPERSAMPLING + 1
                counts = _sum_samples(is_covered[top * SUPERSAMPLING : bottom * SUPERSAMPLING])
                masks[index, top:bottom] = counts >= SUPERSAMPLING**2 / 2
        return boxes, masks


def _sum_samples(samples: Array) -> Array:
    """Return the sum of each pixel's samples."""
    rows = sum(samples[offset::SUPERSAMPLING].astype(np.uint16) for offset in range(SUPERSAMPLING))
    return np.asarray(sum(np.asarray(rows)[:, offset::SUPERSAMPLING] for offset in range(SUPERSAMPLING)))
