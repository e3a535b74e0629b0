"""`compare_settings()`: the cheapest stride, input size, method and grid that suit a dataset's boxes."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from roi_viz import limits
from roi_viz.analysis.audit.anchors import compute_anchor_ious, compute_coverage, list_anchor_sizes
from roi_viz.analysis.audit.arguments import convert_to_box_set, create_detector
from roi_viz.analysis.audit.records import MIN_RESOLVED_FRACTION, AnchorSuggestion, Comparison
from roi_viz.analysis.audit.scoring import (
    DEFAULT_GRIDS,
    DEFAULT_LEVELS,
    DEFAULT_METHODS,
    DEFAULT_TILE_SIZES,
    Candidates,
    SettingScorer,
)
from roi_viz.analysis.audit.sentences import describe_recommendation
from roi_viz.analysis.audit.settings import Detector, InputSize, format_input_size, validate_input_size, validate_levels
from roi_viz.analysis.variants import VARIANTS
from roi_viz.arrays import Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.models.preprocessing import ResizeRule, get_resize_rule
from roi_viz.ops.arguments import validate_grid, validate_integer
from roi_viz.progress import Progress, ignore_progress, raise_if_cancelled

DEFAULT_INPUT_SIZES: tuple[InputSize, ...] = ((400, 667), "faster_rcnn", "torchvision", (1200, 2000), "none")
LARGER_INPUT_SIZES: tuple[InputSize, ...] = ((1600, 2667), (2400, 4000))  # tried in turn while none is recommended
ANCHOR_FACTORS = (0.125, 0.25, 0.5, 2, 4)
MIN_TILE_SIZE = 64


def compare_settings(
    boxes: Any,
    strides: Iterable[int | str] = DEFAULT_LEVELS,
    input_sizes: Iterable[str | int | Size] | None = None,
    methods: Iterable[str] = DEFAULT_METHODS,
    grids: Iterable[int | Size] = DEFAULT_GRIDS,
    *,
    min_resolved: float = MIN_RESOLVED_FRACTION,
    tile_sizes: Iterable[int] = DEFAULT_TILE_SIZES,
    max_detections: int | None = None,
    backbone: Any = None,
    layer: str | None = None,
    picture_size: Size | None = None,
    canonical_scale: float | None = None,
    canonical_level: int | None = None,
    anchor_sizes: Iterable[float] | None = None,
) -> pd.DataFrame:
    """Compare every combination of stride, input size, method and grid on a dataset's boxes.

    Args:
        boxes: as for `audit_boxes`, which also describes the arguments from `backbone` on.
        strides: numbers, or "fpn".
        input_sizes: resize rules, short sides, or pairs of a short side and a maximum long side. The default is 400,
            600, 800, 1200 and the original size, and then 1600 and 2400 while no setting is good enough.
        methods: pooling methods, or "roi_align_aligned".
        grids: each as (height, width) or one number.
        min_resolved: the fraction of the boxes that the recommended setting must resolve, cover with anchors, and
            leave uncut by tiles.
        tile_sizes: the sides of the tiles, in network-input pixels, for an input with a side past 2,048.
        max_detections: how many detections an image gives. The default is the detector's, or else 100.

    Returns:
        One row a setting, the cheapest first. `recommended` marks at most one row, and `.attrs["reason"]` holds the
        advice in words.
    """
    if not isinstance(min_resolved, Real) or not 0 < float(min_resolved) <= 1:
        raise InputError("min_resolved must be above 0 and at most 1, not {value}.", value=quote_value(min_resolved))
    candidates = Candidates(
        _validate_each(strides, "strides", validate_levels),
        None if input_sizes is None else _validate_each(input_sizes, "input_sizes", validate_input_size),
        _validate_each(methods, "methods", lambda name: get_choice(VARIANTS, name, "method") and name),
        _validate_each(grids, "grids", lambda grid: validate_grid(grid, "grids")),
        _validate_each(
            tile_sizes,
            "tile_sizes",
            lambda size: validate_integer(size, "tile_sizes", MIN_TILE_SIZE, limits.MAX_INPUT_SIDE),
        ),
    )
    detector = create_detector(backbone, layer, canonical_scale, canonical_level, anchor_sizes, max_detections)
    return _build_table(run_comparison(convert_to_box_set(boxes, picture_size), detector, candidates, min_resolved))


def run_comparison(
    boxes: BoxSet,
    detector: Detector,
    candidates: Candidates,
    min_resolved: float = MIN_RESOLVED_FRACTION,
    progress: Progress = ignore_progress,
) -> Comparison:
    scorer, unsized_count = SettingScorer(boxes, detector, candidates), int(np.isnan(boxes.image_sizes[:, 0]).sum())
    input_sizes, larger_sizes = list(candidates.input_sizes or ["none"]), []
    if candidates.input_sizes is None and unsized_count < len(boxes):
        sizes_by_rule: dict[ResizeRule, InputSize] = {}  # a detector's own size may equal a named rule
        for resize in filter(None, (*DEFAULT_INPUT_SIZES, detector.resize, candidates.extra_size)):
            sizes_by_rule.setdefault(get_resize_rule(resize), resize)
        input_sizes = list(sizes_by_rule.values())
        larger_sizes = list(LARGER_INPUT_SIZES)
    comparison = Comparison([], min_resolved, unsized_count)
    for index, resize in enumerate(dict.fromkeys([*input_sizes, *larger_sizes])):
        if index >= len(input_sizes) and comparison.recommended:
            break
        progress(min(index / len(input_sizes), 1))
        scores = [*comparison.scores, *scorer.score_input_size(resize)]
        scores.sort(key=lambda score: (round(score.relative_cost, 9), round(score.median_misalignment, 3)))
        comparison = replace(comparison, scores=scores)
    return replace(comparison, anchor_suggestion=_suggest_anchors(comparison, scorer))


def _suggest_anchors(comparison: Comparison, scorer: SettingScorer) -> AnchorSuggestion | None:
    """Return the cheapest setting that scaled anchors make good enough, if it is cheaper than the recommended one."""
    max_cost = comparison.recommended.relative_cost if comparison.recommended else np.inf
    tested = set()
    for score in comparison.scores:
        key = resize, levels = score.settings.resize, score.settings.levels
        is_otherwise_good = comparison.reaches_target(min(score.resolved, 1 - score.cut_by_tiles))
        if key in tested or not is_otherwise_good or score.relative_cost >= max_cost:
            continue
        raise_if_cancelled()
        tested.add(key)
        placement, own_sizes = (
            scorer.locate_sample(resize, levels),
            list_anchor_sizes(scorer.detector.get_anchors(levels)),
        )
        suggestions = {}  # by mean IoU
        for factor in ANCHOR_FACTORS:
            sizes = tuple(size * factor for size in own_sizes)
            anchors = replace(scorer.detector, anchor_sizes=sizes).get_anchors(levels)
            ious = compute_anchor_ious(placement.boxes, placement.input_sizes, anchors)
            if sizes[0] >= 1 and comparison.reaches_target(coverage := compute_coverage(ious)):
                # Among equal fits, the factor nearest to 1 keeps the most of the model's range of sizes.
                suggestions[round(float(ious.mean()), 2), -abs(np.log2(factor))] = AnchorSuggestion(
                    score, sizes, coverage
                )
        if suggestions:
            return suggestions[max(suggestions)]
    return None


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
            "tile_size": score.tiling and score.tiling.size,
            "tile_overlap": score.tiling and score.tiling.overlap,
            "method": score.variant,
            "grid": score.settings.grid,
            **{name: value for name, value in vars(score).items() if isinstance(value, float)},
            "recommended": score is recommended,
        }
        for score in comparison.scores
    ).astype({"tile_size": "Int64", "tile_overlap": "Int64"})
    table.attrs["reason"] = describe_recommendation(comparison)
    return table
