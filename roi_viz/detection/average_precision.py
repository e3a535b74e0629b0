"""COCO's average precision (AP): match predictions to objects, best first, and average the precision over recall."""

from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.overlaps import Overlaps
from roi_viz.ops.tiles import group_indices

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_THRESHOLDS = np.linspace(0, 1, 101)
UNMATCHED = -1


@dataclass(frozen=True, eq=False)
class PrecisionRecallCurve:
    """One point for each prediction of a class, best first: the result of counting it and all better ones."""

    scores: Array
    recall: Array
    precision: Array

    @property
    def interpolated_precision(self) -> Array:
        """The highest precision that reaches each of the 101 `RECALL_THRESHOLDS`, or 0. Its mean is the AP."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return np.asarray(np.append(envelope, 0)[np.searchsorted(self.recall, RECALL_THRESHOLDS)])

    @property
    def ap(self) -> float:
        return float(self.interpolated_precision.mean())


def build_curve(scores: Array, is_correct: Array, object_count: int) -> PrecisionRecallCurve:
    """Return the curve of predictions that are sorted by score, of which `is_correct` marks the true positives."""
    correct_counts = is_correct.cumsum()
    return PrecisionRecallCurve(scores, correct_counts / object_count, correct_counts / np.arange(1, len(scores) + 1))


def rank_within_groups(groups: Array, scores: Array) -> Array:
    """Return the rank of each score in its group, 0 for the highest. Equal scores keep their order."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def match_predictions(overlaps: Overlaps, ranks: Array, is_ignored: Array, is_crowd: Array) -> Array:
    """Give each prediction, best first, the free object with the highest IoU. An ignored object is the last choice.

    Predictions of one rank belong to different images or classes and cannot compete, so they are matched together.

    Args:
        ranks: of each prediction among those of its class in its image.
        is_ignored, is_crowd: for each object. A crowd region stays free after a match.

    Returns:
        Predictions × `IOU_THRESHOLDS`: the index of the matched object, or `UNMATCHED`.
    """
    # A prediction's pairs are in ascending order of preference, so its choice is the last pair that is available.
    order = np.lexsort((overlaps.objects, overlaps.ious, ~is_ignored[overlaps.objects], overlaps.predictions))
    matches = np.full((len(ranks), len(IOU_THRESHOLDS)), UNMATCHED, np.int32)
    is_taken = np.zeros((len(is_ignored), len(IOU_THRESHOLDS)), bool)
    for positions in group_indices(ranks[overlaps.predictions[order]]):
        pairs = order[positions]
        predictions, objects = overlaps.predictions[pairs], overlaps.objects[pairs]
        is_available = (overlaps.ious[pairs, None] >= IOU_THRESHOLDS) & ~is_taken[objects]
        starts = np.flatnonzero(np.diff(predictions, prepend=-1))
        choices = np.maximum.reduceat(np.where(is_available, np.arange(len(pairs))[:, None], -1), starts)
        rows, thresholds = np.nonzero(choices >= 0)
        chosen = objects[choices[rows, thresholds]]
        matches[predictions[starts[rows]], thresholds] = chosen
        is_taken[chosen, thresholds] = ~is_crowd[chosen]
    return matches
