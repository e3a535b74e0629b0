"""`evaluate_detections`: COCO's AP of boxes or masks, with the matches and the curves behind it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.detection.average_precision import (
    IOU_THRESHOLDS,
    UNMATCHED,
    PrecisionRecallCurve,
    build_curve,
    match_predictions,
    rank_within_groups,
)
from roi_viz.detection.object_table import Records, build_object_table, index_classes, pair_images
from roi_viz.detection.overlaps import BoxGeometry, MaskGeometry, find_overlaps
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.ops.arguments import validate_integer
from roi_viz.ops.tiles import group_indices

AREA_RANGES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
GEOMETRIES: dict[str, type[BoxGeometry | MaskGeometry]] = {"bbox": BoxGeometry, "segm": MaskGeometry}


@dataclass(frozen=True, eq=False)
class Matches:
    """The result of matching at one IoU threshold. Rows follow the inputs, image after image."""

    object_indices: Array  # for each prediction; `UNMATCHED` if it has none
    is_counted: Array  # for each prediction; a counted one is a true positive if it has an object, or else a false one
    prediction_indices: Array  # for each object; `UNMATCHED` if it was missed


@dataclass(frozen=True, eq=False)
class SizeMatches:
    """The matches at all IoU thresholds, when only the objects of one range of areas count."""

    object_indices: Array  # predictions × thresholds
    is_counted: Array  # predictions × thresholds
    object_counts: Array  # for each class


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each AP is a mean over the classes that have objects. Without any, it is NaN."""

    class_names: list[str]
    object_images: Array  # the index of each object's image
    prediction_images: Array
    scores: Array
    class_rankings: Mapping[int, Array]  # the predictions of each class, best first
    size_matches: Mapping[str, SizeMatches]  # by key of `AREA_RANGES`

    def __repr__(self) -> str:
        return f"Evaluation(ap={self.ap:.3f}, ap50={self.ap50:.3f}, ap75={self.ap75:.3f})"

    @property
    def ap(self) -> float:
        """The mean over the IoU thresholds 0.5, 0.55, … 0.95."""
        return _average_values(self._aps["all"])

    @property
    def ap50(self) -> float:
        return self.by_iou[0.5]

    @property
    def ap75(self) -> float:
        return self.by_iou[0.75]

    @property
    def by_iou(self) -> dict[float, float]:
        return dict(zip(IOU_THRESHOLDS.round(2).tolist(), map(_average_values, self._aps["all"].T), strict=True))

    @property
    def by_size(self) -> dict[str, float]:
        """The AP of "small", "medium" and "large" objects, which the areas 32² and 96² divide."""
        return {size: _average_values(aps) for size, aps in self._aps.items() if size != "all"}

    @property
    def by_class(self) -> dict[str, float]:
        return dict(zip(self.class_names, map(_average_values, self._aps["all"]), strict=True))

    def get_matches(self, iou_threshold: float = 0.5, size: str = "all") -> Matches:
        matches, column = get_choice(self.size_matches, size, "size"), _find_threshold_index(iou_threshold)
        object_indices = matches.object_indices[:, column]
        prediction_indices = np.full(len(self.object_images), UNMATCHED)
        prediction_indices[object_indices[object_indices >= 0]] = np.flatnonzero(object_indices >= 0)
        return Matches(object_indices, matches.is_counted[:, column], prediction_indices)

    def get_curves(self, iou_threshold: float = 0.5, size: str = "all") -> dict[str, PrecisionRecallCurve]:
        """Return the precision-recall curve of each class that has objects of that size."""
        matches, column = get_choice(self.size_matches, size, "size"), _find_threshold_index(iou_threshold)
        curves = {}
        for label in np.flatnonzero(matches.object_counts).tolist():
            ranking = self.class_rankings.get(label, np.empty(0, np.intp))
            ranking = ranking[matches.is_counted[ranking, column]]
            is_correct = matches.object_indices[ranking, column] != UNMATCHED
            curves[self.class_names[label]] = build_curve(
                self.scores[ranking], is_correct, matches.object_counts[label]
            )
        return curves

    @cached_property
    def _aps(self) -> dict[str, Array]:
        """For each size, the AP by class and IoU threshold."""
        tables = {size: np.full((len(self.class_names), len(IOU_THRESHOLDS)), np.nan) for size in self.size_matches}
        for size, table in tables.items():
            labels = np.flatnonzero(self.size_matches[size].object_counts)
            for column, threshold in enumerate(IOU_THRESHOLDS):
                table[labels, column] = [curve.ap for curve in self.get_curves(threshold, size).values()]
        return tables


def evaluate_detections(
    scenes: Records,
    results: Records,
    iou_type: str = "bbox",
    *,
    scores: ArrayLike | None = None,
    max_detections: int = 100,
) -> Evaluation:
    """Compute COCO's average precision, as pycocotools does.

    Args:
        scenes: for each image a record with `boxes`, `labels` and perhaps `masks`, `area` and `iscrowd`: a result of
            `generate_scene`, or a dict. Pass a list, a dict by image name, or a result of `load_boxes`.
        results: the predictions in the same forms, with `scores`, such as results of `detect` or of torchvision.
        iou_type: "bbox" compares boxes, and "segm" masks.
        scores: one for each box of `results`, if it has none of its own.
        max_detections: how many predictions count, for each class in each image.

    Returns:
        A record with `ap`, `ap50`, `ap75`, `by_iou`, `by_size`, `by_class`, `get_matches()` and `get_curves()`.
    """
    geometry_class = get_choice(GEOMETRIES, iou_type, "iou_type")
    max_detections = validate_integer(max_detections, "max_detections", 1, limits.MAX_BOX_COUNT)
    objects, predictions = build_object_table(scenes, "scenes"), build_object_table(results, "results", scores)
    if "scores" not in predictions.columns:
        raise InputError("results has no scores, which AP needs to rank its boxes. Pass one for each box as scores=.")
    scores = predictions.columns["scores"].astype(np.float64)
    prediction_images = pair_images(objects, predictions)[predictions.image_indices]
    class_names, object_labels, prediction_labels = index_classes(objects, predictions)
    object_groups = objects.image_indices * len(class_names) + object_labels
    prediction_groups = prediction_images * len(class_names) + prediction_labels

    ranks = rank_within_groups(prediction_groups, scores)
    is_within_limit = ranks < max_detections
    geometry = geometry_class(objects, predictions)
    is_crowd = objects.columns.get("iscrowd", np.zeros(len(object_groups))) != 0
    prediction_groups[~is_within_limit] = -1  # no object is in this group
    overlaps = find_overlaps(geometry, object_groups, prediction_groups, is_crowd, IOU_THRESHOLDS[0])

    object_areas, size_matches = objects.columns.get("area", geometry.object_areas), {}
    for size, (low, high) in AREA_RANGES.items():
        is_ignored = is_crowd | (object_areas < low) | (object_areas > high)
        matches = match_predictions(overlaps, ranks, is_ignored, is_crowd)
        # A matched prediction counts if its object does, and an unmatched one if its own area is in the range.
        is_in_range = is_within_limit & (geometry.prediction_areas >= low) & (geometry.prediction_areas <= high)
        is_counted = np.where(matches == UNMATCHED, is_in_range[:, None], np.append(~is_ignored, False)[matches])
        object_counts = np.bincount(object_labels[~is_ignored], minlength=len(class_names))
        size_matches[size] = SizeMatches(matches, is_counted, object_counts)

    order = np.lexsort((prediction_images, -scores))
    rankings = {int(prediction_labels[order[rows[0]]]): order[rows] for rows in group_indices(prediction_labels[order])}
    return Evaluation(class_names, objects.image_indices, prediction_images, scores, rankings, size_matches)


def _find_threshold_index(iou_threshold: float) -> int:
    for index, threshold in enumerate(IOU_THRESHOLDS.tolist()):
        if isinstance(iou_threshold, Real) and math.isclose(iou_threshold, threshold, abs_tol=1e-6):
            return index
    raise InputError("iou_threshold must be one of 0.5, 0.55, … 0.95, not {value}.", value=quote_value(iou_threshold))


def _average_values(values: Array) -> float:
    """Return the mean of the values that are not NaN, or NaN if there is none."""
    return math.nan if np.isnan(values).all() else float(np.nanmean(values))
