"""`compare_settings()`: the cheapest stride, input size, method and grid that resolve a dataset's boxes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from roi_viz.analysis.audit.arguments import convert_to_box_set, create_detector
from roi_viz.analysis.audit.cost import estimate_macs
from roi_viz.analysis.audit.measures import BOXES_PER_CHUNK
from roi_viz.analysis.audit.records import MIN_RESOLVED_FRACTION, Comparison, SettingScore
from roi_viz.analysis.audit.sentences import describe_recommendation
from roi_viz.analysis.audit.settings import (
    AuditSettings,
    Detector,
    InputSize,
    Levels,
    assign_strides,
    find_boxes_under,
    format_input_size,
    locate_boxes,
    resize_boxes,
    validate_input_size,
    validate_levels,
)
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, measure_alignment_and_resolution
from roi_viz.analysis.variants import STRIDES, VARIANTS
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_input_sizes
from roi_viz.ops.arguments import validate_grid
from roi_viz.ops.parallel import split_into_slices
from roi_viz.progress import Progress, ignore_progress, raise_if_cancelled

DEFAULT_LEVELS: tuple[Levels, ...] = (*STRIDES, "fpn")
DEFAULT_INPUT_SIZES: tuple[InputSize, ...] = ((400, 667), "faster_rcnn", "torchvision", (1200, 2000), "none")
LARGER_INPUT_SIZES: tuple[InputSize, ...] = ((1600, 2667), (2400, 4000))  # tried in turn while nothing resolves
DEFAULT_METHODS = ("roi_pool", "roi_align", "roi_align_aligned")
DEFAULT_GRIDS = ((7, 7), (14, 14))
MAX_SAMPLE_SIZE = 10_000
ASSUMED_IMAGE_SIZE = (600, 800)  # for the cost alone, where no image size is known
_BINS_PER_CHUNK = 2**16


@dataclass(frozen=True)
class Candidates:
    """The values whose combinations are compared. `input_sizes` of None selects the standard ones."""

    levels: Sequence[Levels] = DEFAULT_LEVELS
    input_sizes: Sequence[InputSize] | None = None
    methods: Sequence[str] = DEFAULT_METHODS
    grids: Sequence[Size] = DEFAULT_GRIDS
    extra_size: InputSize | None = None  # compared beside `input_sizes`


def compare_settings(
    boxes: Any,
    strides: Iterable[int | str] = DEFAULT_LEVELS,
    input_sizes: Iterable[str | int | Size] | None = None,
    methods: Iterable[str] = DEFAULT_METHODS,
    grids: Iterable[int | Size] = DEFAULT_GRIDS,
    *,
    min_resolved: float = MIN_RESOLVED_FRACTION,
    backbone: Any = None,
    layer: str | None = None,
    picture_size: Size | None = None,
    canonical_scale: float = 224,
    canonical_level: int = 4,
) -> pd.DataFrame:
    """Compare every combination of stride, input size, method and grid on a dataset's boxes.

    Args:
        boxes: as for `audit_boxes`, which also describes the arguments from `backbone` on.
        strides: numbers, or "fpn".
        input_sizes: resize rules, short sides, or pairs of a short side and a maximum long side. The default is 400,
            600, 800, 1200 and the original size, and then 1600 and 2400 while no setting is good enough.
        methods: pooling methods, or "roi_align_aligned".
        grids: each as (height, width) or one number.
        min_resolved: the fraction of the boxes that the recommended setting must resolve.

    Returns:
        One row a setting, the cheapest first. `recommended` marks at most one row, and `.attrs["reason"]` holds one
        sentence on why.
    """
    if not isinstance(min_resolved, Real) or not 0 < float(min_resolved) <= 1:
        raise InputError("min_resolved must be above 0 and at most 1, not {value}.", value=quote_value(min_resolved))
    candidates = Candidates(
        _validate_each(strides, "strides", validate_levels),
        None if input_sizes is None else _validate_each(input_sizes, "input_sizes", validate_input_size),
        _validate_each(methods, "methods", lambda name: get_choice(VARIANTS, name, "method") and name),
        _validate_each(grids, "grids", lambda grid: validate_grid(grid, "grids")),
    )
    detector = create_detector(backbone, layer, canonical_scale, canonical_level)
    return _build_table(run_comparison(convert_to_box_set(boxes, picture_size), detector, candidates, min_resolved))


def run_comparison(
    boxes: BoxSet,
    detector: Detector,
    candidates: Candidates,
    min_resolved: float = MIN_RESOLVED_FRACTION,
    progress: Progress = ignore_progress,
) -> Comparison:
    # Sizes in cells are cheap, and are counted on all boxes. The bins' geometry is measured on a fixed sample.
    rng = np.random.default_rng(0)
    sample = np.sort(rng.choice(len(boxes), min(len(boxes), MAX_SAMPLE_SIZE), replace=False))
    has_sizes = not np.isnan(boxes.image_sizes[:, 0]).all()
    input_sizes = candidates.input_sizes or (DEFAULT_INPUT_SIZES if has_sizes else ("none",))
    if has_sizes and candidates.extra_size and candidates.extra_size not in input_sizes:
        input_sizes = [*input_sizes, candidates.extra_size]
    larger_sizes = LARGER_INPUT_SIZES if has_sizes and candidates.input_sizes is None else ()
    comparison = Comparison([], min_resolved)
    for index, resize in enumerate(dict.fromkeys([*input_sizes, *larger_sizes])):
        if index >= len(input_sizes) and comparison.recommended:
            break
        progress(min(index / len(input_sizes), 1))
        scores = [*comparison.scores, *_score_input_size(boxes, sample, resize, detector, candidates)]
        scores.sort(key=lambda score: (round(score.relative_cost, 9), round(score.median_misalignment, 3)))
        comparison = Comparison(scores, min_resolved)
    return comparison


def _score_input_size(
    boxes: BoxSet, sample: Array, resize: InputSize, detector: Detector, candidates: Candidates
) -> Iterator[SettingScore]:
    fractions_under = _count_small_boxes(boxes, resize, detector, candidates.levels)
    xyxy, image_sizes = boxes.xyxy[sample], boxes.image_sizes[sample]
    baseline_macs = estimate_macs(_compute_mean_pixel_count(image_sizes, DEFAULT_RESIZE_RULE), 16, (7, 7))
    pixel_count = _compute_mean_pixel_count(image_sizes, resize)
    for levels in candidates.levels:
        placement = locate_boxes(xyxy, image_sizes, resize, levels, detector)
        under_one_cell, under_two_cells = fractions_under[levels].tolist()
        for name, grid in product(candidates.methods, candidates.grids):
            misalignments, value_counts, is_resolved = [], [], []
            for rows in split_into_slices(len(sample), max(_BINS_PER_CHUNK // max(grid), 1)):
                raise_if_cancelled()
                corners, strides = placement.boxes[rows], placement.strides[rows]
                plan = VARIANTS[name].build_plan(corners, 1 / strides, grid, tuple(placement.map_sizes[rows].T))
                measures = measure_alignment_and_resolution(plan, corners, strides, placement.field_offsets[rows])
                is_small = find_boxes_under(np.minimum(*measures.size_in_cells.T), MIN_RESOLVED_CELLS)
                misalignments.append(np.hypot(*(measures.rms_offset / placement.factors[rows]).T))
                value_counts.append(measures.independent_values)
                is_resolved.append(measures.is_resolved[~is_small])
            # A box of enough cells can still be unresolved: at the map's edge, or on a grid with one row.
            outcomes = np.concatenate(is_resolved)
            yield SettingScore(
                AuditSettings(detector, resize, levels, VARIANTS[name], grid),
                variant=name,
                relative_cost=estimate_macs(pixel_count, levels, grid) / baseline_macs,
                resolved=(1 - under_two_cells) * (float(outcomes.mean()) if len(outcomes) else 1),
                under_one_cell=under_one_cell,
                under_two_cells=under_two_cells,
                median_independent_values=float(np.median(np.concatenate(value_counts))),
                median_misalignment=float(np.median(np.concatenate(misalignments))),
            )


def _count_small_boxes(
    boxes: BoxSet, resize: InputSize, detector: Detector, all_levels: Sequence[Levels]
) -> Mapping[Levels, Array]:
    """Return the fractions of all boxes whose short side is under one cell and under two, for each of `all_levels`."""
    counts = {levels: np.zeros(2) for levels in all_levels}
    for rows in split_into_slices(len(boxes), BOXES_PER_CHUNK):
        raise_if_cancelled()
        corners, _, _ = resize_boxes(boxes.xyxy[rows], boxes.image_sizes[rows], resize)
        short_sides = np.minimum(*(corners[:, 2:] - corners[:, :2]).T)
        for levels, count in counts.items():
            cells = short_sides / assign_strides(corners, levels, detector)
            count += [np.count_nonzero(find_boxes_under(cells, limit)) for limit in (1, MIN_RESOLVED_CELLS)]
    return {levels: count / len(boxes) for levels, count in counts.items()}


def _compute_mean_pixel_count(image_sizes: Array, resize: InputSize) -> float:
    known_sizes = image_sizes[~np.isnan(image_sizes[:, 0])]
    if not len(known_sizes):
        return float(np.prod(ASSUMED_IMAGE_SIZE))
    return float(compute_input_sizes(known_sizes, resize)[0].prod(axis=1).mean())


def _validate_each(values: Any, parameter: str, validate_value: Any) -> list[Any]:
    """Return the distinct validated items of `values`. One string or number counts as one item."""
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not items:
        raise InputError("{parameter} is empty. Pass at least one value.", parameter=parameter)
    return list(dict.fromkeys(map(validate_value, items)))


def _build_table(comparison: Comparison) -> pd.DataFrame:
    recommended = comparison.recommended
    table = pd.DataFrame(
        {
            "stride": score.settings.levels,
            "input_size": format_input_size(score.settings.resize),
            "method": score.variant,
            "grid": score.settings.grid,
            **{name: value for name, value in vars(score).items() if isinstance(value, float)},
            "recommended": score is recommended,
        }
        for score in comparison.scores
    )
    table.attrs["reason"] = describe_recommendation(comparison)
    return table
