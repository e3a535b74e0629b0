"""Non-maximum suppression (NMS): keep the best box, drop those that overlap it too much, and repeat."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou, convert_boxes
from roi_viz.errors import InputError, quote_value
from roi_viz.ops.arguments import to_numeric_array
from roi_viz.ops.tiles import group_indices
from roi_viz.progress import raise_if_cancelled

NOT_SUPPRESSED = -1
BLOCK_SIZE = 64  # boxes whose IoUs are computed in one call
COLUMN_BITS = 1 << np.arange(BLOCK_SIZE, dtype=np.uint64)  # turns a block's row of booleans into one integer


def nms(boxes: ArrayLike, scores: ArrayLike, iou_threshold: float) -> Array:
    """Drop each box whose IoU with a kept box of a higher score exceeds `iou_threshold`, as torchvision does.

    Args:
        boxes: K×4, as x1, y1, x2, y2.
        scores: K numbers. Of equal scores, the first counts as the higher.

    Returns:
        The indices of the kept boxes, the highest score first.
    """
    corners = convert_boxes(boxes, "boxes")
    return batched_nms(corners, scores, np.zeros(len(corners), int), iou_threshold)


def batched_nms(boxes: ArrayLike, scores: ArrayLike, idxs: ArrayLike, iou_threshold: float) -> Array:
    """Compute `nms` separately for each value of `idxs`, which holds the class or the level of each box."""
    corners = convert_boxes(boxes, "boxes")
    order = sort_by_score(convert_column(scores, "scores", len(corners)))
    _, groups = np.unique(convert_column(idxs, "idxs", len(corners)), return_inverse=True)
    suppressors = find_suppressors(corners[order], groups[order], validate_fraction(iou_threshold, "iou_threshold"))
    return np.asarray(order[suppressors == NOT_SUPPRESSED])


def sort_by_score(scores: Array) -> Array:
    """Return the indices of `scores` from the highest to the lowest. Equal scores keep their order."""
    return np.argsort(-scores.astype(np.float64), kind="stable")


def find_suppressors(boxes: Array, groups: Array, iou_threshold: float) -> Array:
    """Return for each of the K×4 `boxes`, best first, the index of the box that suppresses it, or `NOT_SUPPRESSED`."""
    suppressors = np.full(len(boxes), NOT_SUPPRESSED)
    # One block takes as long for few boxes as for many, so a short list is not split into its groups.
    is_short = len(boxes) <= 2 * BLOCK_SIZE
    for remaining in [np.arange(len(boxes))] if is_short else group_indices(groups):
        while len(remaining) > 1:
            raise_if_cancelled()
            corners = np.asfortranarray(boxes[remaining])  # each coordinate is contiguous
            # In float32, an IoU of 3/10 is above the threshold 0.3. torchvision compares in float64 too.
            overlaps = compute_box_iou(corners[:BLOCK_SIZE, None], corners) > np.float64(iou_threshold)
            if is_short:
                overlaps &= groups[remaining[:BLOCK_SIZE], None] == groups[remaining]
            np.fill_diagonal(overlaps, False)
            kept = _select_greedily(overlaps[:, :BLOCK_SIZE])
            overlaps = overlaps[kept]
            is_suppressed = overlaps.any(axis=0)
            suppressors[remaining[is_suppressed]] = remaining[kept][overlaps.argmax(axis=0)[is_suppressed]]
            remaining = remaining[BLOCK_SIZE:][~is_suppressed[BLOCK_SIZE:]]
    return suppressors


def _select_greedily(overlaps: Array) -> list[int]:
    """Return each row of a square boolean matrix that overlaps no earlier returned row."""
    kept, suppressed_bits = [], 0
    for index, bits in enumerate((overlaps * COLUMN_BITS[: len(overlaps)]).sum(axis=1).tolist()):
        if not suppressed_bits >> index & 1:
            kept.append(index)
            suppressed_bits |= bits
    return kept


def convert_column(value: ArrayLike, name: str, box_count: int) -> Array:
    """Return `value` as one number for each box."""
    column = to_numeric_array(value, name)
    if column.shape != (box_count,):
        raise InputError(
            "{name} must hold one value for each of the {count} boxes, but its shape is {shape}.",
            name=name,
            count=box_count,
            shape=column.shape,
        )
    if np.isnan(column).any():
        raise InputError("{name} holds NaN at index {index}.", name=name, index=int(np.isnan(column).argmax()))
    return column


def validate_fraction(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError("{name} must be a number from 0 to 1, not {value}.", name=name, value=quote_value(value))
    return float(value)
