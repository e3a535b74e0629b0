"""Random labelled scenes in the style of the sample `scene`. The built-in detector is trained on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.io import scene_shapes
from roi_viz.io.rasterizer import Canvas, get_vertices, parse_color
from roi_viz.io.scene_shapes import OBJECT_SHAPES, Shape
from roi_viz.ops.arguments import to_numeric_array, validate_integer

CLASS_NAMES = ("background", *OBJECT_SHAPES)
DEFAULT_IMAGE_SIZE = (384, 512)
DEFAULT_SIZE_FRACTIONS = (1 / 16, 0.7)  # an object's longer side over the image's shorter side
MAX_OVERLAP = 0.35  # the fraction of an object's box that other boxes may intersect
PLACEMENT_ATTEMPTS = 20
MAX_SEED = 2**63 - 1
MIN_IMAGE_SIDE = 32
MIN_OBJECT_SIZE = 2


@dataclass(frozen=True, eq=False)
class GeneratedScene:
    """An image and its objects, from back to front. Boxes and masks cover what is visible of each object."""

    image: Array  # H×W×3 uint8
    boxes: Array  # K×4: x1, y1, x2, y2
    labels: Array  # K indices into `class_names`
    masks: Array  # K×H×W bool
    class_names: tuple[str, ...] = CLASS_NAMES


def generate_scene(
    seed: int, *, image_size: Size = DEFAULT_IMAGE_SIZE, object_size: float | tuple[float, float] | None = None
) -> GeneratedScene:
    """Draw up to eight lighthouses, houses, trees and cars, among clutter that has no label.

    Args:
        seed: the same arguments give the same scene.
        image_size: height and width. Sizes of one aspect ratio give the same layout.
        object_size: each object's longer side in pixels, or a range that is sampled log-uniformly.
            The default range is from 1/16 to 0.7 of the image's shorter side.
    """
    rng = np.random.default_rng(validate_integer(seed, "seed", 0, MAX_SEED))
    image_size = _validate_image_size(image_size)
    size_range = _validate_size_range(object_size, min(image_size))
    horizon = rng.uniform(0.25, 0.7) * image_size[0]
    canvas = _draw_background(rng, image_size, horizon)
    labels, boxes = _sample_layout(rng, image_size, horizon, size_range)
    for index, (label, box) in enumerate(zip(labels, boxes, strict=True)):
        name = CLASS_NAMES[label]
        _draw_shapes(rng, canvas, OBJECT_SHAPES[name], box, object_id=index + 1, varies_hue=name != "tree")
    boxes, masks = canvas.measure_objects(len(labels))
    is_visible = masks.any(axis=(1, 2))
    return GeneratedScene(canvas.render_image(), boxes[is_visible], labels[is_visible], masks[is_visible])


def _validate_image_size(image_size: Size) -> Size:
    sides = to_numeric_array(image_size, "image_size")
    if sides.shape != (2,):
        raise InputError("image_size must be (height, width), not {value}.", value=quote_value(image_size))
    height, width = (
        validate_integer(side, "image_size", MIN_IMAGE_SIDE, limits.MAX_SCENE_SIDE) for side in sides.tolist()
    )
    return height, width


def _validate_size_range(object_size: float | tuple[float, float] | None, short_side: int) -> Array:
    if object_size is None:
        return np.array([fraction * short_side for fraction in DEFAULT_SIZE_FRACTIONS])
    sizes = to_numeric_array(object_size, "object_size")
    if sizes.shape not in ((), (2,)) or not MIN_OBJECT_SIZE <= sizes.flat[0] <= sizes.flat[-1] <= short_side:
        raise InputError(
            "object_size must be a number or a range (low, high) from {low} to {high} pixels, not {value}.",
            low=MIN_OBJECT_SIZE,
            high=short_side,
            value=quote_value(object_size),
        )
    return np.broadcast_to(sizes.astype(np.float64), 2)


def _draw_background(rng: np.random.Generator, image_size: Size, horizon: float) -> Canvas:
    height, width = image_size
    top_color, bottom_color = (_vary_color(rng, color) for color in scene_shapes.SKY_COLORS)
    canvas = Canvas(image_size, top_color, bottom_color)

    def scatter_shapes(
        shapes: Sequence[Shape], max_count: int, sizes: tuple[float, float], rows: tuple[float, float]
    ) -> None:
        for _ in range(rng.integers(max_count + 1)):
            extent = _sample_extent(rng, shapes, np.multiply(sizes, min(image_size)))
            center = np.array([rng.uniform(0, width), rng.uniform(*rows)])
            box = np.concatenate([center - extent / 2, center + extent / 2])
            _draw_shapes(rng, canvas, shapes, box, varies_hue=shapes is scene_shapes.BALL)

    scatter_shapes(scene_shapes.SUN, 1, (0.08, 0.25), (0, horizon))
    scatter_shapes(scene_shapes.CLOUD, 3, (0.08, 0.35), (0, horizon))
    scatter_shapes([scene_shapes.create_bird(0, 0)], 5, (0.02, 0.05), (0, horizon))
    grass_color = _vary_color(rng, scene_shapes.GRASS_COLOR)
    hill_x, hill_y = np.linspace(0, width, 4).round(), horizon - rng.uniform(0, 0.08, 4) * height
    for x1, x2, y1, y2 in zip(hill_x, hill_x[1:], hill_y, hill_y[1:], strict=False):
        canvas.fill_polygon(np.array([(x1, y1), (x2, y2), (x2, height), (x1, height)]), grass_color)
    if rng.random() < 0.7:
        top = rng.uniform(horizon, 0.9 * height)
        _draw_shapes(rng, canvas, scene_shapes.ROAD, np.array([0, top, width, top + rng.uniform(0.06, 0.16) * height]))
    scatter_shapes(scene_shapes.BALL, 8, (0.01, 0.06), (horizon, height))
    return canvas


def _sample_layout(
    rng: np.random.Generator, image_size: Size, horizon: float, size_range: Array
) -> tuple[Array, Array]:
    """Return the labels and boxes of objects that stand on the ground, from back to front."""
    height, width = image_size
    labels: list[int] = []
    boxes = np.empty((0, 4))
    for label in rng.integers(1, len(CLASS_NAMES), rng.integers(4, 9)):
        extent = _sample_extent(rng, OBJECT_SHAPES[CLASS_NAMES[label]], size_range, jitter=0.15)
        for x, y in rng.random((PLACEMENT_ATTEMPTS, 2)):
            min_bottom = max(horizon, extent[1])
            corner = np.array([extent[0] + x * (width - extent[0]), min_bottom + y * (height - min_bottom)])
            candidates = np.vstack([boxes, np.concatenate([corner - extent, corner])])
            if _measure_overlap(candidates) <= MAX_OVERLAP:
                labels, boxes = [*labels, label], candidates
                break
    order = np.argsort(boxes[:, 3])
    return np.array(labels, np.int64)[order], boxes[order]


def _measure_overlap(boxes: Array) -> float:
    """Return the largest ratio of a box's summed intersections with the other boxes to its own area."""
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    intersections = sides.clip(0).prod(axis=-1)
    return float((intersections.sum(axis=1) / intersections.diagonal()).max() - 1)


def _sample_extent(rng: np.random.Generator, shapes: Sequence[Shape], size_range: Array, jitter: float = 0) -> Array:
    """Return a width and a height, the larger in `size_range`, each within `jitter` of the proportions of `shapes`."""
    extent = np.ptp(np.vstack([get_vertices(shape) for shape in shapes]), axis=0)
    extent *= rng.uniform(1 - jitter, 1 + jitter, 2)
    return np.asarray(extent / extent.max() * np.exp(rng.uniform(*np.log(size_range))))


def _draw_shapes(
    rng: np.random.Generator,
    canvas: Canvas,
    shapes: Sequence[Shape],
    box: Array,
    object_id: int = 0,
    varies_hue: bool = False,
) -> None:
    """Draw `shapes` so that they fill `box`, with random colors and proportions, and mirrored half of the time."""
    points = np.vstack([get_vertices(shape) for shape in shapes])
    origin, extent = points.min(axis=0), np.ptp(points, axis=0)
    is_mirrored, exponent = rng.random() < 0.5, rng.uniform(0.85, 1.15) if object_id else 1
    colors = {color: _vary_color(rng, color, varies_hue) for color in sorted({shape.color for shape in shapes})}
    for shape in shapes:
        x, y = ((get_vertices(shape) - origin) / extent).T
        fractions = np.stack([1 - x if is_mirrored else x, y**exponent], axis=1)
        canvas.fill_polygon(box[:2] + fractions * (box[2:] - box[:2]), colors[shape.color], object_id)


def _vary_color(rng: np.random.Generator, color: str, varies_hue: bool = False) -> Array:
    channels = parse_color(color)
    if varies_hue and rng.random() < 0.5:
        channels = rng.permutation(channels)
    return np.asarray((channels + rng.uniform(-12, 12) + rng.uniform(-14, 14, 3)).clip(0, 255))
