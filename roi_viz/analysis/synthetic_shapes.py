"""Generated images of shapes, whose boxes and masks are known exactly. The ablation trains and tests on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array

IMAGE_SIDE = 320
MIN_OBJECT_SIDE, MAX_OBJECT_SIDE = 16, 104  # of a box's shorter side, in pixels
_MAX_ASPECT = 1.4
_PLACEMENT_ATTEMPTS = 60
_SUPERSAMPLING = 3

# Whether the point (u, v) is inside the shape, where the shape's box runs from -1 to 1 on both axes.
_SHAPE_TESTS: tuple[Callable[[Array, Array], Array], ...] = (
    lambda u, v: u**2 + v**2 <= 1,  # ellipse
    lambda u, v: np.maximum(np.abs(u), np.abs(v)) <= 1,  # rectangle
    lambda u, v: np.abs(u) + np.abs(v) <= 1,  # diamond
    lambda u, v: (2 * np.abs(u) <= v + 1) & (v <= 1),  # triangle
)


@dataclass(frozen=True, eq=False)
class ShapeImage:
    pixels: Array  # IMAGE_SIDE×IMAGE_SIDE×3 uint8
    boxes: Array  # K×4, with fractional coordinates
    kinds: Array  # K: the `kind` of each shape, for `sample_mask`


def generate_shape_image(rng: np.random.Generator) -> ShapeImage:
    """Return light shapes of random colors, which do not touch, on a dark textured background."""
    boxes = _sample_boxes(rng)
    kinds = rng.integers(len(_SHAPE_TESTS), size=len(boxes))
    pixels: Array = _generate_background(rng)
    for box, kind in zip(boxes, kinds.tolist(), strict=True):
        left, top, right, bottom = np.r_[np.floor(box[:2]), np.ceil(box[2:])].astype(int).tolist()
        x, y = (
            start + (np.arange((stop - start) * _SUPERSAMPLING) + 0.5) / _SUPERSAMPLING
            for start, stop in ((left, right), (top, bottom))
        )
        samples = sample_mask(box, kind, x, y).reshape(bottom - top, _SUPERSAMPLING, right - left, _SUPERSAMPLING)
        crop = pixels[top:bottom, left:right]
        crop += samples.mean(axis=(1, 3))[..., None] * (rng.uniform(150, 245, 3) - crop)
    pixels += rng.integers(-8, 9, pixels.shape, np.int8)
    return ShapeImage(pixels.round().astype(np.uint8), boxes, kinds)


def sample_mask(box: Array, kind: int, x: Array, y: Array) -> Array:
    """Return a len(y)×len(x) mask: whether each point lies inside the shape that fills `box`."""
    x1, y1, x2, y2 = box
    return _SHAPE_TESTS[kind]((2 * x[None, :] - x1 - x2) / (x2 - x1), (2 * y[:, None] - y1 - y2) / (y2 - y1))


def _sample_boxes(rng: np.random.Generator) -> Array:
    """Return boxes with gaps between them, so that a loose box around one shape holds little of another."""
    # The largest come first, because they would find no room among the small ones.
    short_sides = np.geomspace(MAX_OBJECT_SIDE, MIN_OBJECT_SIDE, 15)[:-1] * rng.uniform(0.875, 1, 14)
    boxes = np.empty((0, 4))
    for short_side in short_sides:
        size = short_side * rng.permutation([1, rng.uniform(1, _MAX_ASPECT)])
        gap = 4 + short_side / 8
        corners = rng.uniform(gap, IMAGE_SIDE - gap - size, (_PLACEMENT_ATTEMPTS, 1, 2))
        is_apart = ((corners > boxes[:, 2:] + gap) | (corners + size + gap < boxes[:, :2])).any(axis=2).all(axis=1)
        if is_apart.any():
            corner = corners[is_apart.argmax(), 0]
            boxes = np.vstack([boxes, [*corner, *(corner + size)]])
    return boxes


def _generate_background(rng: np.random.Generator) -> Array:
    """Return a smooth random color field, as H×W×3 float32."""
    knot_count = 9
    weights = np.maximum(1 - np.abs(np.linspace(0, knot_count - 1, IMAGE_SIDE)[:, None] - np.arange(knot_count)), 0)
    channels = weights @ rng.uniform(20, 100, (3, knot_count, knot_count)) @ weights.T
    return np.ascontiguousarray(channels.transpose(1, 2, 0), np.float32)
