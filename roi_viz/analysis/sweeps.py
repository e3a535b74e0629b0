"""Measures over a series of boxes: one box that slides, or random boxes of rising size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from roi_viz.analysis.quantization import measure_plan_error, quantization
from roi_viz.arrays import Array, Box, Size
from roi_viz.ops.methods import Method
from roi_viz.ops.parallel import split_into_slices
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.progress import raise_if_cancelled

SLIDE_LENGTH = 2  # in cells
SLIDE_STEP_COUNT = 128
BOX_SIDES = np.geomspace(8, 512, 25)  # the square root of the area, in pixels
BOXES_PER_SIDE = 400
PERCENTILES = (5, 25, 50, 75, 95)
_VALUES_PER_CHUNK = 2**22


@dataclass(frozen=True, eq=False)
class SlideCurves:
    """One method's results at N positions of a box. Lengths are in network-input pixels."""

    distances: Array  # N
    values: Array  # N×(h·w)
    rms_offset: Array  # N×2
    iou: Array  # N


@dataclass(frozen=True, eq=False)
class SizeSweep:
    """Arrays have a column for each of `BOX_SIDES`, and all but the last a row for each of `PERCENTILES`."""

    misalignment: Array  # in pixels
    iou: Array
    centre_shift: Array  # its length, in pixels
    independent_values: Array
    resolved_fraction: Array


def slide_box(box: Box, axis: int, distances: Array) -> Array:
    """Return N×4 copies of `box`, moved by N `distances` along `axis` (0 for x, 1 for y)."""
    return np.asarray(box + distances[:, None] * np.tile(np.eye(2)[axis], 2))


def compute_slide_curves(
    roi: PooledRoI, axis: int, field_offset: float = 0, step_count: int = SLIDE_STEP_COUNT
) -> SlideCurves:
    """Pool and measure the box of `roi` at `step_count + 1` positions over `SLIDE_LENGTH` cells along `axis`."""
    distances = np.linspace(0, SLIDE_LENGTH * roi.stride, step_count + 1)
    boxes = slide_box(roi.box, axis, distances)
    values = np.concatenate(
        [pooled.repeat(counts, axis=0) for pooled, counts in pool_runs(roi, roi.plane[None], boxes)]
    )
    error = measure_plan_error(roi.build_plan(boxes), boxes, np.full(len(boxes), roi.stride), field_offset)
    return SlideCurves(distances, values.reshape(len(boxes), -1), error.rms_offset, error.iou)


def pool_runs(roi: PooledRoI, features: Array, boxes: Array, max_runs: int = 256) -> Iterator[tuple[Array, Array]]:
    """Pool C×H×W `features` in N×4 `boxes`, once for each run of consecutive boxes that have the same bins.

    Yields:
        In chunks of bounded work, the K×C×h×w values of K ≤ `max_runs` runs, and the number of boxes in each run.
    """
    plan = roi.build_plan(boxes)
    edges = np.hstack([*plan.columns.get_bin_edges(), *plan.rows.get_bin_edges()])
    starts = np.flatnonzero(np.r_[True, np.diff(edges, axis=0).any(axis=1)])
    lengths = np.diff(starts, append=len(boxes))
    chunk_size = min(max(_VALUES_PER_CHUNK // (len(features) * _estimate_reads(roi)), 1), max_runs)
    for chunk in split_into_slices(len(starts), chunk_size):
        raise_if_cancelled()
        yield roi.pool_plan(features, plan[starts[chunk]]), lengths[chunk]


def _estimate_reads(roi: PooledRoI) -> int:
    """Return about how many values are read to pool one channel of `roi`."""
    rows, columns = (int(axis.count_taps()[0]) * axis.bin_count for axis in (roi.plan.rows, roi.plan.columns))
    return max(rows * columns, 1)


def score_steps(values: Array) -> Array:
    """Return how clearly each column of N×(h·w) `values` steps. Several large jumps score more than one huge jump."""
    return np.asarray(np.sqrt(np.abs(np.diff(values, axis=0))).sum(axis=0))


def sweep_box_sizes(method: Method, stride: float, grid: Size, field_offset: float = 0) -> SizeSweep:
    """Measure `BOXES_PER_SIDE` seeded random boxes of each size, with aspect ratios from 1:2 to 2:1."""
    rng = np.random.default_rng(0)
    shape = len(BOX_SIDES), BOXES_PER_SIDE
    stretch = 2 ** rng.uniform(-0.5, 0.5, shape)
    sizes = BOX_SIDES[:, None, None] * np.stack([stretch, 1 / stretch], axis=2)
    corners = rng.uniform(64, 576, (*shape, 2))
    boxes = np.concatenate([corners, corners + sizes], axis=2).reshape(-1, 4)
    error = quantization(boxes, stride, grid, method.name, field_offset=field_offset, **method.options)
    measures = np.stack([error.misalignment, error.iou, np.hypot(*error.centre_shift.T), error.independent_values])
    misalignment, iou, shift, counts = np.percentile(measures.reshape(-1, *shape), PERCENTILES, axis=2).swapaxes(0, 1)
    return SizeSweep(misalignment, iou, shift, counts, error.is_resolved.reshape(shape).mean(axis=1))
