"""What training asks of each anchor or proposal: a label, and for a positive one the deltas to its object."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.box_coding import encode_boxes
from roi_viz.detection.iou import compute_box_iou
from roi_viz.models.detectors.config import DeltaWeights, MatchingRule


class TrainingLabel(IntEnum):
    IGNORED = -1
    NEGATIVE = 0
    POSITIVE = 1


@dataclass(frozen=True, eq=False)
class TrainingTargets:
    """The targets of N boxes. Training computes its loss on a random sample of the positive and negative ones."""

    labels: Array  # values of `TrainingLabel`
    object_indices: Array  # the object with the highest IoU; -1 if the box overlaps none
    ious: Array  # with that object
    is_promoted: Array  # positive only because no box has a higher IoU with some object
    deltas: Array  # N×4 regression targets; 0 unless the box is positive

    def count_labels(self) -> dict[TrainingLabel, int]:
        return {label: int(np.count_nonzero(self.labels == label)) for label in TrainingLabel}


def assign_targets(boxes: Array, objects: Array, rule: MatchingRule, weights: DeltaWeights) -> TrainingTargets:
    """Match N×4 anchors or proposals to the K×4 boxes of the labelled objects, as torchvision's `Matcher` does."""
    ious, object_indices = np.zeros(len(boxes), boxes.dtype), np.full(len(boxes), -1)
    is_best = np.zeros(len(boxes), bool)
    for index, box in enumerate(objects):
        overlaps = compute_box_iou(boxes, box)
        object_indices[overlaps > ious] = index
        ious = np.maximum(ious, overlaps)
        is_best |= (overlaps == overlaps.max(initial=0)) & (overlaps > 0)

    is_promoted = is_best & (ious < rule.positive_iou) & rule.promotes_best
    is_positive = (is_promoted | (ious >= rule.positive_iou)) & (object_indices >= 0)
    labels = np.where(ious < rule.negative_iou, TrainingLabel.NEGATIVE, TrainingLabel.IGNORED)
    labels[is_positive] = TrainingLabel.POSITIVE
    deltas = np.zeros_like(boxes)
    deltas[is_positive] = encode_boxes(objects[object_indices[is_positive]], boxes[is_positive], weights)
    return TrainingTargets(labels, object_indices, ious, is_promoted, deltas)
