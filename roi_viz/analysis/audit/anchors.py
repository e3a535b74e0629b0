"""How well a detector's anchors fit a dataset's boxes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.anchors import generate_cell_anchors
from roi_viz.detection.iou import divide_by_union
from roi_viz.errors import InputError, quote_value

MIN_ANCHOR_IOU = 0.3  # training labels an anchor with a lower IoU as background, unless it is a box's best
MAX_ANCHOR_SIZE_COUNT = 30


@dataclass(frozen=True)
class AnchorLevel:
    stride: int
    sizes: tuple[float, ...]  # the square roots of the areas, in network-input pixels
    ratios: tuple[float, ...] = (0.5, 1, 2)


# P2 to P6 in torchvision and detectron2.
DEFAULT_ANCHORS = tuple(AnchorLevel(stride, (8 * stride,)) for stride in (4, 8, 16, 32, 64))


def compute_anchor_ious(boxes: Array, input_sizes: Array, anchors: Sequence[AnchorLevel]) -> Array:
    """Return the highest IoU of each of K×4 `boxes` with any anchor.

    Args:
        input_sizes: K×2 heights and widths of the padded network inputs; 0 where unknown.
    """
    starts, ends = np.ascontiguousarray(boxes.T[:2], np.float32), np.ascontiguousarray(boxes.T[2:], np.float32)
    lengths = np.where(input_sizes > 0, input_sizes, np.inf).T[::-1].astype(np.float32, order="C")
    areas, best_ious = (ends - starts).prod(axis=0), np.zeros(len(boxes), np.float32)
    for level in anchors:
        # Of the anchors of one shape, the one nearest to the box's center overlaps it most.
        cells = np.rint((starts + ends) / (2 * level.stride)).clip(0, np.ceil(lengths / level.stride) - 1)
        before, after = cells * level.stride - starts, ends - cells * level.stride
        for half_sides in generate_cell_anchors(level.sizes, level.ratios).reshape(-1, 4, 1)[:, 2:]:
            width, height = np.maximum(np.minimum(before, half_sides) + np.minimum(after, half_sides), 0)
            np.maximum(best_ious, divide_by_union(width * height, areas, 4 * half_sides.prod()), out=best_ious)
    return best_ious


def compute_coverage(anchor_ious: Array) -> float:
    """Return the fraction of the boxes that have an anchor of at least `MIN_ANCHOR_IOU`."""
    return float((anchor_ious >= MIN_ANCHOR_IOU).mean())


def list_anchor_sizes(anchors: Iterable[AnchorLevel]) -> tuple[float, ...]:
    return tuple(sorted({size for level in anchors for size in level.sizes}))


def replace_anchor_sizes(anchors: Sequence[AnchorLevel], sizes: Sequence[float]) -> tuple[AnchorLevel, ...]:
    """Replace each distinct size by the new one of its rank. Another number of sizes is divided among the levels."""
    if len(old_sizes := list_anchor_sizes(anchors)) == len(sizes):
        groups = [[sizes[old_sizes.index(size)] for size in level.sizes] for level in anchors]
    else:
        groups = [group.tolist() for group in np.array_split(sizes, len(anchors))]
    return tuple(replace(level, sizes=tuple(group)) for level, group in zip(anchors, groups, strict=True) if group)


def validate_anchor_sizes(value: Iterable[float] | str) -> tuple[float, ...]:
    """Return the distinct sizes in rising order, from numbers or from text such as "16,32,64"."""
    try:
        sizes = sorted(set(map(float, value.replace(",", " ").split() if isinstance(value, str) else value)))
    except ValueError, TypeError, OverflowError:
        sizes = []
    if not 0 < len(sizes) <= MAX_ANCHOR_SIZE_COUNT or not all(1 <= size <= 10_000 for size in sizes):
        raise InputError(
            "anchor_sizes must be 1 to {limit} numbers from 1 to 10,000, such as 16,32,64, not {value}.",
            limit=MAX_ANCHOR_SIZE_COUNT,
            value=quote_value(value),
        )
    return tuple(sizes)


def format_anchor_sizes(sizes: Iterable[float]) -> str:
    return ", ".join(f"{size:g}" for size in sizes)
