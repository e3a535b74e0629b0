"""The seeded arguments of an IoU, NMS or decoding function. Corners are small integers, to be followed by hand."""

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou

MAX_BOX_COUNT = 4
MAX_NMS_BOX_COUNT = 12
# These are exact in binary, so an IoU that equals one does so in float32 and float64 alike.
IOU_THRESHOLDS = (0.25, 0.5, 0.5, 0.75)


def generate_iou_case(rng: np.random.Generator, difficulty: float, is_single: bool) -> tuple[Array, Array]:
    """Return N×4 and M×4 boxes, which overlap, touch, contain each other or lie apart. `difficulty` is from 0 to 1."""
    first, second = (_generate_boxes(rng, _choose_box_count(rng, difficulty, is_single)) for _ in range(2))
    return first, second


def generate_nms_case(rng: np.random.Generator, difficulty: float) -> tuple[Array, Array, float]:
    """Return K×4 boxes in clusters, their distinct scores, and the IoU threshold. K is 0 at `difficulty` 0."""
    box_count = int(np.ceil(difficulty * MAX_NMS_BOX_COUNT))
    clusters = _generate_boxes(rng, 3) + np.array([0, 0, 2, 2], np.float32)
    clusters[0] += rng.choice((0, 12))  # boxes that lie apart on both axes expose an unclamped intersection
    boxes = clusters[rng.integers(3, size=box_count)]
    boxes += rng.integers(3, size=(box_count, 4))
    scores = (rng.choice(np.arange(1, 20), box_count, replace=False) / 20).astype(np.float32)
    # Where it can, the threshold equals an IoU, which tells > from >=.
    ties = np.intersect1d(compute_box_iou(boxes[:, None], boxes), IOU_THRESHOLDS)
    return boxes, scores, float(rng.choice(ties if len(ties) else IOU_THRESHOLDS))


def generate_decoding_case(rng: np.random.Generator, difficulty: float, is_single: bool) -> tuple[Array, Array]:
    """Return K×4 deltas from −1 to 1, far below the limit that frameworks put on dw and dh, and K×4 anchors."""
    box_count = _choose_box_count(rng, difficulty, is_single)
    return (rng.integers(-4, 5, (box_count, 4)) / 4).astype(np.float32), 2 * _generate_boxes(rng, box_count)


def _choose_box_count(rng: np.random.Generator, difficulty: float, is_single: bool) -> int:
    return 1 if is_single else int(rng.integers(1, 2 + int(difficulty * MAX_BOX_COUNT)))


def _generate_boxes(rng: np.random.Generator, count: int) -> Array:
    starts = rng.integers(8, size=(count, 2))
    return np.hstack([starts, starts + rng.integers(1, 8, (count, 2))]).astype(np.float32)
