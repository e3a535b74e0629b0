"""Following one box through the pipeline, back to its anchor and on to where it is kept or dropped."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.pipeline import DetectionResult
from roi_viz.detection.selection import Outcome, Selection
from roi_viz.ops.arguments import validate_integer

MATCHING_IOU = 0.5
MIN_OBJECTNESS = 0.5  # under this the proposal head calls a box background, so NMS and the limit are not to blame


@dataclass(frozen=True, eq=False)
class BoxTrace:
    """The path of one box. Boxes are in image pixels, and a field is None if the box ends before its stage."""

    stage: Literal["proposals", "detections"]  # whose selection decided the outcome
    outcome: Outcome
    anchor_index: int
    anchor_box: Array
    objectness: float
    regressed_box: Array  # the anchor after its deltas
    candidate_index: int | None = None  # in the selection of `stage`
    proposal_index: int | None = None
    label: int | None = None
    score: float | None = None
    refined_box: Array | None = None
    detection_index: int | None = None
    suppressor_index: int | None = None  # the candidate that suppressed it, in the selection of `stage`
    suppressor_box: Array | None = None
    suppressor_iou: float | None = None


def trace_anchor(result: DetectionResult, anchor_index: int, label: int | None = None) -> BoxTrace:
    """Follow an anchor. If it becomes a proposal, follow the class `label`, or else the one that gets furthest."""
    anchors, stage, to_image_pixels = result.anchors, result.proposal_stage, result.pyramid.to_image_pixels
    anchor_index = validate_integer(anchor_index, "anchor_index", 0, len(anchors.logits) - 1)
    anchor = anchors.boxes[anchor_index]
    regressed_box = to_image_pixels(anchors.regress_anchors(anchor_index, anchor))
    objectness = float(anchors.objectness[anchor_index])
    trace = BoxTrace("proposals", Outcome.LOW_RANK, anchor_index, to_image_pixels(anchor), objectness, regressed_box)
    if (candidate := _find_index(stage.anchor_indices, anchor_index)) is None:
        return trace
    if (proposal := _find_index(stage.selection.kept, candidate)) is None:
        return _record_outcome(result, trace, stage.selection, candidate)

    selection, object_class_count = result.selection, len(result.class_names) - 1
    candidates = proposal * object_class_count + np.arange(object_class_count)
    if label is None:
        label = int(np.lexsort((-selection.scores[candidates], -selection.outcomes[candidates]))[0]) + 1
    candidate = int(candidates[validate_integer(label, "label", 1, object_class_count) - 1])
    trace = replace(
        trace,
        stage="detections",
        proposal_index=proposal,
        label=label,
        score=float(selection.scores[candidate]),
        refined_box=to_image_pixels(selection.boxes[candidate]),
        detection_index=_find_index(selection.kept, candidate),
    )
    return _record_outcome(result, trace, selection, candidate)


def trace_proposal(result: DetectionResult, proposal_index: int, label: int | None = None) -> BoxTrace:
    """Follow a row of `result.proposals`."""
    stage = result.proposal_stage
    index = validate_integer(proposal_index, "proposal_index", 0, len(stage.selection.kept) - 1)
    return trace_anchor(result, stage.anchor_indices[stage.selection.kept[index]], label)


def trace_candidate(result: DetectionResult, candidate_index: int) -> BoxTrace:
    """Follow a candidate of `result.selection`: one proposal with one class."""
    index = validate_integer(candidate_index, "candidate_index", 0, len(result.selection.boxes) - 1)
    proposal_index, class_offset = divmod(index, len(result.class_names) - 1)
    return trace_proposal(result, proposal_index, class_offset + 1)


def trace_detection(result: DetectionResult, detection_index: int) -> BoxTrace:
    """Follow a row of `result.boxes` back to its anchor."""
    kept = result.selection.kept
    return trace_candidate(result, kept[validate_integer(detection_index, "detection_index", 0, len(kept) - 1)])


def trace_object(result: DetectionResult, box: Array) -> BoxTrace:
    """Follow the best box of the last stage at which one matches `box` (in image pixels), or else the best anchor."""
    box, stage = result.pyramid.to_input_pixels(box), result.proposal_stage
    for selection in (result.selection, stage.selection):
        if len(matches := np.flatnonzero(compute_box_iou(selection.boxes, box) >= MATCHING_IOU)):
            best = int(matches[np.lexsort((-selection.scores[matches], -selection.outcomes[matches]))[0]])
            is_detection = selection is result.selection
            return trace_candidate(result, best) if is_detection else trace_anchor(result, stage.anchor_indices[best])
    return trace_anchor(result, int(compute_box_iou(result.anchors.boxes, box).argmax()))


def _record_outcome(result: DetectionResult, trace: BoxTrace, selection: Selection, candidate: int) -> BoxTrace:
    trace = replace(trace, outcome=Outcome(selection.outcomes[candidate]), candidate_index=candidate)
    if trace.outcome != Outcome.SUPPRESSED:
        return trace
    suppressor = int(selection.suppressors[candidate])
    return replace(
        trace,
        suppressor_index=suppressor,
        suppressor_box=result.pyramid.to_image_pixels(selection.boxes[suppressor]),
        suppressor_iou=float(compute_box_iou(selection.boxes[candidate], selection.boxes[suppressor])),
    )


def _find_index(values: Array, value: int) -> int | None:
    return next(iter(np.flatnonzero(values == value).tolist()), None)
