"""Intersection over union (IoU)."""

import numpy as np
from numpy.typing import ArrayLike

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.i18n import mark_message
from roi_viz.ops.arguments import get_value_dtype, to_numeric_array, validate_boxes
from roi_viz.ops.parallel import split_into_slices

MAX_CHUNK_PAIRS = 2**18


def box_iou(boxes1: ArrayLike, boxes2: ArrayLike) -> Array:
    """Compute the IoU of every pair of boxes, as torchvision does. Two boxes without an area give 0, not NaN.

    Args:
        boxes1, boxes2: N×4 and M×4, as x1, y1, x2, y2.

    Returns:
        N×M values from 0 to 1. (0, 0, 2, 2) and (1, 0, 3, 2) share 2 of 6 square pixels, which gives 1/3.
    """
    first, second = convert_boxes(boxes1, "boxes1"), convert_boxes(boxes2, "boxes2")
    dtype = np.result_type(first, second)
    limits.check_byte_count(
        len(first) * len(second) * dtype.itemsize,
        limits.MAX_OUTPUT_BYTES,
        mark_message("The IoU matrix would take {size} MB, and the limit is {limit} MB. Pass fewer boxes."),
    )
    ious = np.empty((len(first), len(second)), dtype)
    for rows in split_into_slices(len(first), MAX_CHUNK_PAIRS // max(len(second), 1)):
        ious[rows] = compute_box_iou(first[rows, None], second)
    return ious


def compute_box_iou(first: Array, second: Array) -> Array:
    """Return the IoU of boxes of shape …×4 that broadcast against each other."""
    return divide_by_union(compute_intersections(first, second), compute_areas(first), compute_areas(second))


def compute_areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def compute_intersections(first: Array, second: Array) -> Array:
    """Return the area that boxes of shape …×4 have in common."""
    widths = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    heights = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.asarray(np.maximum(widths, 0) * np.maximum(heights, 0))


def divide_by_union(intersections: Array, first_areas: Array, second_areas: Array) -> Array:
    """Return the IoU of boxes or masks from their areas. It is 0 if the union is empty."""
    return np.asarray(intersections / np.maximum(first_areas + second_areas - intersections, 1e-30))


def convert_boxes(value: ArrayLike, name: str) -> Array:
    """Return finite K×4 boxes. float32 stays float32, so that the arithmetic rounds as torchvision's does."""
    return validate_boxes(value, name).astype(get_value_dtype(to_numeric_array(value, name)))
