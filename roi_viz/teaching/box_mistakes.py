"""IoU, NMS and box decoding as they come out with the usual mistakes.

Practice and `check_implementation` recognize a mistake by reproducing its result. The correct results come from
`roi_viz.detection`.
"""

from collections.abc import Collection

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_areas
from roi_viz.detection.nms import sort_by_score
from roi_viz.models.detectors.config import UNIT_WEIGHTS, DeltaWeights

BOX_HEAD_WEIGHTS: DeltaWeights = (10, 10, 5, 5)
MAX_EXPONENT = 80  # `exp` stays finite in float32


def simulate_iou(boxes1: Array, boxes2: Array, mistakes: Collection[str]) -> Array:
    """Return the N×M IoUs that a function with `mistakes` computes. A zero divisor gives inf or NaN."""
    first, second = _read_boxes(boxes1, mistakes)[:, None], _read_boxes(boxes2, mistakes)[None]
    inner, outer = (np.minimum, np.maximum) if "swapped_min_max" in mistakes else (np.maximum, np.minimum)
    sides = outer(first[..., 2:], second[..., 2:]) - inner(first[..., :2], second[..., :2])
    if "inclusive_intersection" in mistakes:
        sides = sides + 1
    if "unclamped_intersection" in mistakes:
        intersections = sides.prod(axis=-1)
    elif "clamped_product" in mistakes:
        intersections = sides.prod(axis=-1).clip(0)
    elif "absolute_intersection" in mistakes:
        intersections = abs(sides.prod(axis=-1))
    else:
        intersections = sides.clip(0).prod(axis=-1)
    first_areas, second_areas = compute_areas(first), compute_areas(second)
    enclosing_sides = np.maximum(first, second)[..., 2:] - np.minimum(first, second)[..., :2]
    divisors = {
        "summed_areas": first_areas + second_areas,
        "enclosing_box": enclosing_sides.prod(axis=-1),
        "first_area": first_areas,
        "second_area": second_areas,
        "smaller_area": np.minimum(first_areas, second_areas),
        "dice": (first_areas + second_areas) / 2,
    }
    unions = first_areas + second_areas - intersections
    with np.errstate(divide="ignore", invalid="ignore"):
        ious = np.asarray(intersections / next((divisors[name] for name in mistakes if name in divisors), unions))
    return ious.T if "transposed_output" in mistakes else ious


def simulate_nms(boxes: Array, scores: Array, iou_threshold: float, mistakes: Collection[str]) -> Array:
    """Return the indices that a function with `mistakes`, which may be those of its IoU, keeps."""
    ious = simulate_iou(boxes, boxes, mistakes)
    overlaps = ious >= iou_threshold if "inclusive_threshold" in mistakes else ious > iou_threshold
    if "inverted_threshold" in mistakes:
        overlaps = ~overlaps
    order = sort_by_score(-scores if "ascending_scores" in mistakes else scores).tolist()
    if "ignored_scores" in mistakes:
        order.sort()
    kept: list[int] = []
    for rank, index in enumerate(order):
        suppressors = order[:rank] if "dropped_boxes_suppress" in mistakes else kept
        if "best_box_only" in mistakes:
            suppressors = suppressors[:1]
        if "last_box_only" in mistakes:
            suppressors = suppressors[-1:]
        if not overlaps[suppressors, index].any():
            kept.append(index)
    if "sorted_positions" in mistakes:
        kept = [order.index(index) for index in kept]
    return np.array(sorted(kept) if "index_order" in mistakes else kept, np.intp)


def simulate_decoding(
    deltas: Array, anchors: Array, mistakes: Collection[str], weights: DeltaWeights = UNIT_WEIGHTS
) -> Array:
    """Return the K×4 boxes that a function with `mistakes` makes of K×4 `deltas` and `anchors`."""
    if "swapped_axes" in mistakes:
        deltas = deltas[:, [1, 0, 3, 2]]
    if "multiplied_weights" in mistakes:
        deltas = deltas * weights
    elif "ignored_weights" not in mistakes:
        deltas = deltas / (BOX_HEAD_WEIGHTS if "box_head_weights" in mistakes else weights)
    anchors = _read_boxes(anchors, mistakes)
    anchor_sizes = anchors[:, 2:] - anchors[:, :2] + ("inclusive_anchors" in mistakes)
    factors = np.exp(np.minimum(deltas[:, 2:], MAX_EXPONENT))
    if "missing_exp" in mistakes:
        factors = deltas[:, 2:]
    elif "linear_scale" in mistakes:
        factors = 1 + deltas[:, 2:]
    sizes = factors if "unscaled_size" in mistakes else factors * anchor_sizes
    shift_units = 1 if "unscaled_shift" in mistakes else sizes if "shift_by_new_size" in mistakes else anchor_sizes
    centers = anchors[:, :2] + deltas[:, :2] * shift_units
    if "corner_as_center" not in mistakes:
        centers = centers + (sizes if "shifted_corner" in mistakes else anchor_sizes) / 2
    if "center_size_output" in mistakes:
        return np.hstack([centers, sizes])
    if "width_height_output" in mistakes:
        return np.hstack([centers - sizes / 2, sizes])
    extents = sizes if "unhalved_size" in mistakes else sizes / 2
    return np.hstack([centers - extents, centers + extents - ("inclusive_corners" in mistakes)])


def _read_boxes(boxes: Array, mistakes: Collection[str]) -> Array:
    """Return the corners that a function with `mistakes` takes K×4 `boxes` to have."""
    starts, ends = np.hsplit(boxes.astype(np.float64), 2)
    if "width_height_boxes" in mistakes:
        ends = starts + ends
    elif "center_size_boxes" in mistakes:
        starts, ends = starts - ends / 2, starts + ends / 2
    return np.hstack([starts, ends + ("inclusive_corners" in mistakes)])
