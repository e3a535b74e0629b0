"""What pooling loses: how well the bins are aligned with the box, and how much of the box the map resolves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_areas, compute_intersections
from roi_viz.errors import InputError, quote_value
from roi_viz.ops import arguments
from roi_viz.ops.methods import get_method
from roi_viz.ops.parallel import split_into_slices
from roi_viz.ops.plan import AxisPlan, Plan
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.progress import raise_if_cancelled

UNBOUNDED_MAP_LENGTH = 2**31 - 1
MIN_RESOLVED_CELLS = 2  # two values on an axis are the fewest that can tell one side of an object from the other
_BINS_PER_CHUNK = 2**16  # keeps the intermediate arrays in the processor's cache


@dataclass(frozen=True, eq=False)
class AlignmentAndResolution:
    """The headline measures of K boxes, in network-input pixels.

    A bin's offset runs from its ideal center, in the box divided evenly, to the center of what the bin sees.
    """

    mean_offset: Array  # K×2: x, y, over the bins
    rms_offset: Array  # K×2: the root mean square of the same
    size_in_cells: Array  # K×2: the box's width and height, divided by the stride
    independent_values: Array  # the number of a channel's values that do not follow from the others
    is_resolved: Array  # on both axes, at least `MIN_RESOLVED_CELLS` cells and as many independent values

    @property
    def misalignment(self) -> Array:
        """The root-mean-square length of the bins' offsets."""
        return np.asarray(np.hypot(*self.rms_offset.T))


@dataclass(frozen=True, eq=False)
class QuantizationMeasures(AlignmentAndResolution):
    """Adds the comparison of each box with its footprint. The receptive field's offset is not part of that."""

    stride: Array
    footprint: Array  # K×4: the area that the bins span, before clipping
    iou: Array  # of the footprint and the box
    edge_shift: Array  # K×4: footprint minus box
    centre_shift: Array  # K×2: x, y
    lost: Array  # area in the box but not in the footprint
    gained: Array  # area in the footprint but not in the box
    counted_twice: Array  # area in two or more bins
    empty_bins: Array
    repeated_bins: Array  # bins that read exactly what an earlier bin reads


@dataclass(frozen=True, eq=False)
class ErrorDecomposition:
    """The offsets of the P bins of K boxes on one axis, as three parts that add up. Arrays are P×K, in pixels."""

    ideal_centers: Array
    corners: Array  # from where the method puts the box's edges
    bins: Array  # from how it divides the box
    backbone: float | Array  # from a cell's center to the center of its receptive field
    has_center: Array  # False for a bin without extent, unless all bins are

    @property
    def total(self) -> Array:
        return np.asarray(self.corners + self.bins + self.backbone)

    def average_bins(self, values: Array) -> Array:
        """Return the mean of P×K `values` over the bins that have a center."""
        return np.asarray((values * self.has_center).sum(axis=0) / self.has_center.sum(axis=0))


def quantization(
    boxes: ArrayLike,
    stride: float | ArrayLike | str = 16,
    grid: int | tuple[int, int] = (7, 7),
    method: str = "roi_pool",
    map_size: ArrayLike | None = None,
    *,
    field_offset: float | ArrayLike = 0,
    canonical_scale: float = 224,
    canonical_level: int = 4,
    **options: Any,
) -> QuantizationMeasures:
    """Measure the alignment, resolution and footprint of boxes.

    Args:
        boxes: K×4 (x1, y1, x2, y2), in network-input pixels.
        stride: one for all boxes, one for each, or "fpn" for the stride of each box's pyramid level.
        grid: the number of bins, as (height, width) or one number.
        method: the name of a pooling method. `options` are passed on to it.
        map_size: (height, width) in cells, for all boxes or K×2. Without it the map has no right or bottom edge.
        field_offset: the backbone's `field_offset` in pixels, for all boxes or for each.
        canonical_scale: with "fpn", the side of the box that goes to `canonical_level`.

    Returns:
        A record of arrays with one entry for each box, in network-input pixels.
    """
    pooling_method, grid = get_method(method, **options), arguments.validate_grid(grid, "grid")
    corners = arguments.validate_boxes(boxes, "boxes")
    if isinstance(stride, str) and stride == "fpn":
        scale = arguments.validate_positive(canonical_scale, "canonical_scale")
        level = arguments.validate_integer(canonical_level, "canonical_level", 0, 16)
        stride = 2.0 ** assign_boxes_to_levels(corners, scale, level)
    strides = _broadcast_to_boxes(stride, "stride", (len(corners),))
    offsets = _broadcast_to_boxes(field_offset, "field_offset", (len(corners),), low=-UNBOUNDED_MAP_LENGTH)
    map_size = UNBOUNDED_MAP_LENGTH if map_size is None else map_size
    heights, widths = _broadcast_to_boxes(map_size, "map_size", (len(corners), 2)).astype(np.int64).T
    chunks = []
    for chunk in split_into_slices(len(corners), _BINS_PER_CHUNK // max(grid)) or [slice(0)]:
        raise_if_cancelled()
        plan = pooling_method.build_plan(corners[chunk], 1 / strides[chunk], grid, (heights[chunk], widths[chunk]))
        chunks.append(measure_plan_error(plan, corners[chunk], strides[chunk], offsets[chunk]))
    return QuantizationMeasures(
        **{name: np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in vars(chunks[0])}
    )


def measure_roi_error(roi: PooledRoI, field_offset: float = 0) -> QuantizationMeasures:
    """Return the measures of one pooled box, as arrays with one entry."""
    return measure_plan_error(roi.plan, np.array([roi.box], float), np.array([roi.stride], float), field_offset)


def measure_plan_error(
    plan: Plan, boxes: Array, strides: Array, field_offsets: float | Array = 0
) -> QuantizationMeasures:
    """Return all measures of the `plan` that was built for K×4 `boxes` at K `strides`."""
    rows, columns = plan.rows, plan.columns
    (left, right), (top, bottom) = columns.get_footprint(), rows.get_footprint()
    # 4×K, so that NumPy's inner loops run over the boxes.
    footprint = np.array([left, top, right, bottom], np.float64) * strides
    box = np.concatenate([np.minimum(boxes.T[:2], boxes.T[2:]), np.maximum(boxes.T[:2], boxes.T[2:])])
    box_area, footprint_area = compute_areas(box.T), compute_areas(footprint.T)
    intersection = compute_intersections(box.T, footprint.T)
    union, shift = box_area + footprint_area - intersection, footprint - box

    y_overlap, x_overlap = _measure_overlap_length(rows), _measure_overlap_length(columns)
    overlap_area = y_overlap * (right - left) + x_overlap * (bottom - top - y_overlap)
    (nonempty_rows, distinct_rows), (nonempty_columns, distinct_columns) = _count_bins(rows), _count_bins(columns)
    nonempty_count = nonempty_rows * nonempty_columns
    return QuantizationMeasures(
        **vars(_measure_headlines(plan, boxes, strides, field_offsets, (distinct_columns, distinct_rows))),
        stride=strides,
        footprint=footprint.T,
        iou=intersection / np.where(union > 0, union, 1),
        edge_shift=shift.T,
        centre_shift=((shift[:2] + shift[2:]) / 2).T,
        lost=box_area - intersection,
        gained=footprint_area - intersection,
        counted_twice=overlap_area * strides**2,
        empty_bins=rows.bin_count * columns.bin_count - nonempty_count,
        repeated_bins=nonempty_count - distinct_rows * distinct_columns,
    )


def measure_alignment_and_resolution(
    plan: Plan, boxes: Array, strides: float | Array, field_offsets: float | Array = 0
) -> AlignmentAndResolution:
    """Return only the headline measures of the `plan` that was built for K×4 `boxes`."""
    distinct_counts = _count_bins(plan.columns)[1], _count_bins(plan.rows)[1]
    return _measure_headlines(plan, boxes, strides, field_offsets, distinct_counts)


def decompose_offsets(
    plan: Plan, boxes: Array, strides: float | Array, field_offsets: float | Array
) -> list[ErrorDecomposition]:
    """Split the offset of each bin into its causes, along x and along y."""
    decompositions = []
    for axis, start, end in zip((plan.columns, plan.rows), boxes.T[:2], boxes.T[2:], strict=True):
        fractions = (np.arange(axis.bin_count)[:, None] + 0.5) / axis.bin_count
        ideal_centers = start + fractions * (end - start)
        after_corners = axis.low * strides + fractions * ((axis.high - axis.low) * strides)
        bin_starts, bin_ends = axis.get_bin_edges()
        has_extent = (bin_starts != bin_ends).T
        decompositions.append(
            ErrorDecomposition(
                ideal_centers,
                corners=after_corners - ideal_centers,
                bins=axis.get_bin_centers().T * strides - after_corners,
                backbone=field_offsets,
                has_center=has_extent | ~has_extent.any(axis=0),
            )
        )
    return decompositions


def rescale_field_offset(field_offset: float, stride: float, other_strides: float | Array) -> Any:
    """Estimate a backbone's `field_offset` at other strides, from its value at `stride`.

    It is exact if every downsampling step pads alike, as in ResNet, MobileNetV2 and VGG.
    """
    offset_per_pixel = field_offset / (stride - 1) if stride > 1 else 0
    return field_offset + offset_per_pixel * (other_strides - stride)


def _measure_headlines(
    plan: Plan, boxes: Array, strides: float | Array, field_offsets: float | Array, distinct_counts: Sequence[Array]
) -> AlignmentAndResolution:
    means, mean_squares = [], []
    for parts in decompose_offsets(plan, boxes, strides, field_offsets):
        offsets = parts.total
        means.append(parts.average_bins(offsets))
        mean_squares.append(parts.average_bins(offsets**2))
    size_in_cells = np.abs(boxes.T[2:] - boxes.T[:2]) / strides
    # The rank of the matrix from cells to bins. Its rows are shifted windows, so only these two counts limit it.
    ranks = np.minimum(distinct_counts, [plan.columns.count_cells_read(), plan.rows.count_cells_read()])
    return AlignmentAndResolution(
        mean_offset=np.transpose(means),
        rms_offset=np.sqrt(mean_squares).T,
        size_in_cells=size_in_cells.T,
        independent_values=ranks[0] * ranks[1],
        # The tolerance keeps rounding from failing a box of exactly two cells.
        is_resolved=(np.minimum(size_in_cells + 1e-9, ranks) >= MIN_RESOLVED_CELLS).all(axis=0),
    )


def _measure_overlap_length(axis: AxisPlan) -> Array:
    start, end = axis.get_overlaps()
    return np.asarray((end - start).sum(axis=1))


def _count_bins(axis: AxisPlan) -> tuple[Array, Array]:
    """Return each box's number of nonempty bins, and of those that differ."""
    nonempty_count = axis.find_nonempty_bins().sum(axis=1)
    return nonempty_count, nonempty_count - axis.count_repeated_bins()


def _broadcast_to_boxes(value: Any, parameter: str, shape: tuple[int, ...], low: float = 1) -> Array:
    numbers = arguments.to_numeric_array(value, parameter).astype(np.float64)
    if numbers.shape not in ((), shape[1:], shape) or not ((numbers >= low) & (numbers <= 2**31)).all():
        raise InputError(
            "{parameter} must be finite and at least {low:,}, given once for all boxes or once for each, not {value}.",
            parameter=parameter,
            low=low,
            value=quote_value(value),
        )
    return np.broadcast_to(numbers, shape)
