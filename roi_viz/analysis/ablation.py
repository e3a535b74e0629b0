"""`run_ablation`: does the pooling method change what a trained head can predict?"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import pandas as pd

from roi_viz import limits
from roi_viz.analysis.ablation_results import (
    ABLATION_BACKBONE,
    DEFAULT_STRIDES,
    LAYERS_BY_STRIDE,
    AblationResult,
    AblationSettings,
    Scores,
)
from roi_viz.analysis.variants import VARIANTS
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.models.checkpoints import download_with_progress_bar, list_cached_checkpoints
from roi_viz.ops.arguments import validate_integer
from roi_viz.progress import Progress, ignore_progress


def run_ablation(
    methods: Iterable[str] = ("roi_pool", "roi_align_aligned"),
    strides: Iterable[int] = DEFAULT_STRIDES,
    seed: int = 0,
    *,
    features: str | None = None,
    seed_count: int = AblationSettings.seed_count,
    image_count: int = AblationSettings.image_count,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Fit a box head and a mask head for each method and stride on frozen ResNet-18 features of synthetic shapes.

    Args:
        methods: method names, or `roi_align_aligned`, `roi_align_max` and `roi_align_onnx_max`.
        strides: any of 4, 8, 16 and 32, which are ResNet-18's `layer1` to `layer4`.
        seed: determines the images, and the seeds of the repetitions.
        features: "trained" or "filters". By default the trained weights are used if they are already downloaded.
        seed_count: the number of repetitions. Each draws its own split of the images and its own proposals.
        image_count: the number of images, with about 13 shapes each. A third of them is held out.
        progress: called with the completed fraction. An exception that it raises stops the run.

    Returns:
        One row for each stride and method. `box_iou` and `mask_iou` are means over held-out objects and seeds. They
        also come with the suffixes `_small`, `_medium`, `_large`, `_resolved` and `_unresolved`, and each of those
        with `_std`, the standard deviation over seeds. `proposal_iou` and `mean_mask_iou` are the baselines that
        use no features.
    """
    method_names, stride_values = _convert_to_tuple(methods, "methods"), _convert_to_tuple(strides, "strides")
    for name in method_names:
        get_choice(VARIANTS, name, "method")
    if not all(isinstance(stride, Integral) and stride in LAYERS_BY_STRIDE for stride in stride_values):
        raise InputError("strides must be among 4, 8, 16 and 32, not {value}.", value=quote_value(strides))
    if features is None:
        features = "trained" if ABLATION_BACKBONE in list_cached_checkpoints() else "filters"
    settings = AblationSettings(
        methods=tuple(dict.fromkeys(method_names)),
        strides=tuple(dict.fromkeys(map(int, stride_values))),
        seed=validate_integer(seed, "seed", 0, 2**63 - 1),
        is_trained=get_choice({"filters": False, "trained": True}, features, "features"),
        seed_count=validate_integer(seed_count, "seed_count", 1, limits.MAX_ABLATION_SEEDS),
        image_count=validate_integer(image_count, "image_count", 3, limits.MAX_ABLATION_IMAGES),
    )
    # Imported here, so that `from roi_viz import *` does not load ONNX Runtime.
    from roi_viz.analysis.ablation_experiment import compute_ablation
    from roi_viz.models.runtime import ModelRuntime

    runtime = ModelRuntime(get_checkpoint=download_with_progress_bar)
    return _build_table(compute_ablation(settings, runtime, progress), features)


def _build_table(result: AblationResult, features: str) -> pd.DataFrame:
    records = [
        {
            "method": row.method,
            "stride": row.stride,
            "box_iou": row.box_iou["all"].mean,
            "mask_iou": row.mask_iou["all"].mean,
            "box_iou_std": row.box_iou["all"].std,
            "mask_iou_std": row.mask_iou["all"].std,
            "proposal_iou": result.proposal_iou["all"].mean,
            "mean_mask_iou": result.mean_mask_iou["all"].mean,
            **_flatten_groups("box_iou", row.box_iou),
            **_flatten_groups("mask_iou", row.mask_iou),
            "features": features,
            "data": "synthetic",
        }
        for row in result.rows
    ]
    return pd.DataFrame(records)


def _flatten_groups(prefix: str, scores: Scores) -> dict[str, float]:
    return {
        f"{prefix}_{group}{suffix}": value
        for group, score in scores.items()
        if group != "all"
        for suffix, value in (("", score.mean), ("_std", score.std))
    }


def _convert_to_tuple(value: Any, parameter: str) -> tuple[Any, ...]:
    """Return the items of `value`. One name or number counts as one item."""
    items = tuple(value) if pd.api.types.is_list_like(value) else (value,)
    if not items:
        raise InputError("{parameter} is empty. Give at least one.", parameter=parameter)
    return items
