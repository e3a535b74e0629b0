"""The stage that loses each labelled object of one image."""

import numpy as np

from roi_viz.analysis.diagnosis.records import ObjectTrace, Stage
from roi_viz.arrays import Array
from roi_viz.detection.anchors import AnchorGrid
from roi_viz.detection.evaluation import evaluate_detections
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.pipeline import DetectionResult
from roi_viz.detection.selection import Outcome, Selection
from roi_viz.detection.tracing import MIN_OBJECTNESS
from roi_viz.progress import raise_if_cancelled

ANY_CLASS, UNKNOWN_CLASS = 0, -1  # in place of a class index: the labels name no classes, or one that the model lacks
MIN_LOOSE_IOU = 0.3  # a box with this IoU is on the object, although it does not match it


def trace_objects(result: DetectionResult, boxes: Array, labels: Array, iou_threshold: float) -> list[ObjectTrace]:
    """Return what became of each object.

    Args:
        boxes: K×4, in image pixels.
        labels: K indices into `result.class_names`. Either all are `ANY_CLASS`, or none.
    """
    predicted_labels = np.full(len(result.labels), ANY_CLASS) if (labels == ANY_CLASS).all() else result.labels
    evaluation = evaluate_detections(
        [{"boxes": boxes, "labels": labels}],
        [{"boxes": result.boxes, "labels": predicted_labels, "scores": result.scores}],
        max_detections=result.settings.max_detections,
    )
    detection_indices = evaluation.get_matches(iou_threshold).prediction_indices
    is_taken = np.zeros(len(result.selection.boxes), bool)
    is_taken[result.selection.kept[detection_indices[detection_indices >= 0]]] = True

    objects, pooled = result.pyramid.to_input_pixels(boxes), result.box_predictions.pooled
    level_indices = result.networks.config.poolers["box"].assign_levels(objects, pooled.strides)
    level_indices = level_indices.clip(max=len(pooled.strides) - 1)
    anchor_indices, anchor_ious = _find_best_anchors(result.anchors.grids, objects)
    proposal_anchors = result.proposal_stage.anchor_indices[result.proposal_stage.selection.kept]
    traces = []
    for index, (box, label) in enumerate(zip(objects, labels.tolist(), strict=True)):
        raise_if_cancelled()
        anchor_index, class_index, score = int(anchor_indices[index]), None, np.nan
        candidate: int | None
        if detection_indices[index] >= 0:
            stage, candidate = Stage.FOUND, int(result.selection.kept[detection_indices[index]])
        else:
            stage, candidate, anchor_index = _find_cause(result, box, label, is_taken, iou_threshold, anchor_index)
        if candidate is not None:
            anchor_index = int(proposal_anchors[candidate // (len(result.class_names) - 1)])
            class_index, score = int(result.selection.groups[candidate]), float(result.selection.scores[candidate])
        stride = pooled.strides[level_indices[index]]
        width, height = ((box[2:] - box[:2]) / stride).tolist()
        level = round(np.log2(stride))
        traces.append(
            ObjectTrace(stage, anchor_index, class_index, score, float(anchor_ious[index]), level, width, height)
        )
    return traces


def _find_cause(
    result: DetectionResult, box: Array, label: int, is_taken: Array, iou_threshold: float, best_anchor: int
) -> tuple[Stage, int | None, int]:
    """Follow the box on a missed object that gets furthest.

    Returns:
        The stage at which it ends, its index in `result.selection` or None, and without that index its anchor.
    """
    selection, first_stage, class_count = result.selection, result.proposal_stage, len(result.class_names) - 1
    is_free = ~is_taken.reshape(-1, class_count).any(axis=1)  # a proposal that found another object is not on this one
    is_own_class = np.repeat(is_free, class_count) & ((selection.groups == label) | (label == ANY_CLASS))
    refined_ious = np.zeros(len(selection.boxes))
    refined_ious[is_own_class] = compute_box_iou(selection.boxes[is_own_class], box)
    is_matching = refined_ious >= iou_threshold
    if (candidate := _find_furthest(selection, is_matching & (selection.outcomes >= Outcome.SUPPRESSED))) is not None:
        return (
            Stage.NMS if selection.outcomes[candidate] == Outcome.SUPPRESSED else Stage.DETECTION_LIMIT,
            candidate,
            best_anchor,
        )

    is_proposed = is_free & (compute_box_iou(first_stage.boxes, box) >= iou_threshold)
    is_on_object = np.repeat(is_proposed | is_matching.reshape(-1, class_count).any(axis=1), class_count)
    if (top := _find_highest_score(selection, is_on_object)) is not None:
        own = _find_highest_score(selection, is_on_object & is_own_class)
        if own is not None and selection.passes_score[own]:
            return Stage.LOCALIZATION, own, best_anchor
        return Stage.SCORE_THRESHOLD if own == top else Stage.CLASS, top, best_anchor

    proposals = first_stage.selection
    is_dropped = (compute_box_iou(proposals.boxes, box) >= iou_threshold) & (proposals.outcomes != Outcome.KEPT)
    is_confident = (proposals.scores >= MIN_OBJECTNESS) & (proposals.outcomes >= Outcome.SUPPRESSED)
    if (dropped := _find_furthest(proposals, is_dropped & is_confident)) is not None:
        stage = Stage.PROPOSAL_NMS if proposals.outcomes[dropped] == Outcome.SUPPRESSED else Stage.PROPOSAL_LIMIT
        return stage, None, int(first_stage.anchor_indices[dropped])
    if (
        loose := _find_furthest(selection, (refined_ious >= MIN_LOOSE_IOU) & (selection.outcomes == Outcome.KEPT))
    ) is not None:
        return Stage.LOCALIZATION, loose, best_anchor
    return Stage.OBJECTNESS, None, best_anchor


def _find_furthest(selection: Selection, mask: Array) -> int | None:
    """Return the candidate in `mask` that passes the most tests, and among those has the highest score."""
    outcomes = np.where(mask, selection.outcomes, -1)
    return _find_highest_score(selection, mask & (outcomes == outcomes.max(initial=-1)))


def _find_highest_score(selection: Selection, mask: Array) -> int | None:
    return int(np.where(mask, selection.scores, -1).argmax()) if mask.any() else None


def _find_best_anchors(grids: list[AnchorGrid], boxes: Array) -> tuple[Array, Array]:
    """Return the index and the IoU of each box's best anchor. On each level it is at the cell nearest to the center."""
    indices, ious = [], []
    for grid in grids:
        centers = (boxes[:, 1::-1] + boxes[:, :1:-1]) / 2
        rows, columns = np.rint(centers / grid.strides).clip(0, np.subtract(grid.map_size, 1)).astype(int).T
        indices.append(grid.get_cell_indices((rows[:, None], columns[:, None])))
        ious.append(compute_box_iou(grid.build_boxes(indices[-1]), boxes[:, None]))
    best = np.arange(len(boxes)), np.hstack(ious).argmax(axis=1)
    return np.hstack(indices)[best], np.hstack(ious)[best]
