"""Box deltas (dx, dy, dw, dh): the shift of the center in units of the reference box, and the log of the scaling."""

import math

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.models.detectors.config import UNIT_WEIGHTS, DeltaWeights

MAX_LOG_SCALE = math.log(1000 / 16)  # torchvision's limit, which keeps `exp` from overflowing


def encode_boxes(boxes: Array, references: Array, weights: DeltaWeights = UNIT_WEIGHTS) -> Array:
    """Return the deltas that turn `references` into `boxes`. Both are …×4, with positive widths and heights.

    From (0, 0, 10, 10) to (0, 0, 20, 10) the center moves by half a width and the width doubles: (0.5, 0, ln 2, 0).
    """
    (centers, sizes), (reference_centers, reference_sizes) = _split_boxes(boxes), _split_boxes(references)
    deltas = np.concatenate([(centers - reference_centers) / reference_sizes, np.log(sizes / reference_sizes)], axis=-1)
    return np.asarray(deltas * np.array(weights, deltas.dtype))


def decode_boxes(deltas: Array, references: Array, weights: DeltaWeights = UNIT_WEIGHTS) -> Array:
    """Return the boxes that …×4 `deltas` make of `references`. It is the inverse of `encode_boxes`."""
    deltas = deltas / np.array(weights, np.result_type(deltas, np.float32))
    reference_centers, reference_sizes = _split_boxes(references)
    centers = deltas[..., :2] * reference_sizes + reference_centers
    half_sizes = np.exp(np.minimum(deltas[..., 2:], MAX_LOG_SCALE)) * reference_sizes / 2
    return np.concatenate([centers - half_sizes, centers + half_sizes], axis=-1)


def clip_boxes(boxes: Array, image_size: Size) -> Array:
    return np.asarray(np.minimum(np.maximum(boxes, 0), np.array(image_size[::-1] * 2, boxes.dtype)))


def _split_boxes(boxes: Array) -> tuple[Array, Array]:
    """Return the centers (x, y) and the sizes (width, height)."""
    sizes = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + sizes / 2, sizes
