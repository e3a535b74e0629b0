"""The filter that ends both stages: a score threshold, a minimum size, NMS, and a limit on the count."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.nms import NOT_SUPPRESSED, find_suppressors, sort_by_score


class Outcome(IntEnum):
    """What became of a box, in the order of the tests."""

    LOW_RANK = 0  # an anchor that is not among the best of its level
    LOW_SCORE = 1
    TOO_SMALL = 2
    SUPPRESSED = 3
    OVER_LIMIT = 4  # it passed NMS, but enough better boxes did too
    KEPT = 5


@dataclass(frozen=True, eq=False)
class NmsStep:
    """One box that NMS keeps, and the boxes of its group that were still undecided. All are candidate indices."""

    kept: int
    compared: Array  # best first
    ious: Array  # of each of `compared` with `kept`
    is_suppressed: Array  # for each of `compared`


@dataclass(frozen=True, eq=False)
class Selection:
    """N candidates. It keeps the `limit` best that pass the score threshold and the minimum size, and survive NMS."""

    boxes: Array  # N×4
    scores: Array
    groups: Array  # NMS compares only boxes of one group: a level's index for proposals, a class for detections
    passes_score: Array
    min_size: float  # of each side
    iou_threshold: float
    limit: int

    @cached_property
    def ranking(self) -> Array:
        """The candidates that enter NMS, best first."""
        x1, y1, x2, y2 = self.boxes.T
        eligible = np.flatnonzero(self.passes_score & (np.minimum(x2 - x1, y2 - y1) >= self.min_size))
        return eligible[sort_by_score(self.scores[eligible])]

    @cached_property
    def suppressors(self) -> Array:
        """For each candidate, the one that suppresses it, or `NOT_SUPPRESSED`."""
        ranks, suppressors = self._run_nms(self.ranking), np.full(len(self.boxes), NOT_SUPPRESSED)
        suppressors[self.ranking] = np.where(ranks == NOT_SUPPRESSED, NOT_SUPPRESSED, self.ranking[ranks])
        return suppressors

    @cached_property
    def survivors(self) -> Array:
        """The candidates that pass NMS, best first: one for each of its steps."""
        return np.asarray(self.ranking[self.suppressors[self.ranking] == NOT_SUPPRESSED])

    @cached_property
    def kept(self) -> Array:
        """The first `limit` of `survivors`."""
        # Only better boxes can suppress a box, so the head of the ranking is often enough.
        head = self.ranking[: 3 * self.limit]
        survivors = head[self._run_nms(head) == NOT_SUPPRESSED]
        is_enough = len(survivors) >= self.limit or len(head) == len(self.ranking)
        return np.asarray((survivors if is_enough else self.survivors)[: self.limit])

    @cached_property
    def outcomes(self) -> Array:
        """The value of `Outcome` for each candidate."""
        outcomes = np.where(self.passes_score, Outcome.TOO_SMALL, Outcome.LOW_SCORE)
        outcomes[self.ranking] = Outcome.SUPPRESSED
        outcomes[self.survivors] = Outcome.OVER_LIMIT
        outcomes[self.kept] = Outcome.KEPT
        return outcomes

    def count_outcomes(self) -> dict[Outcome, int]:
        return dict(zip(Outcome, np.bincount(self.outcomes, minlength=len(Outcome)).tolist(), strict=True))

    def get_nms_step(self, step: int) -> NmsStep:
        """Return the step, counted from 0, that keeps `survivors[step]`."""
        kept = int(self.survivors[step])
        later = self.ranking[np.flatnonzero(self.ranking == kept)[0] + 1 :]
        is_undecided = ~np.isin(self.suppressors[later], self.survivors[:step])
        compared = later[is_undecided & (self.groups[later] == self.groups[kept])]
        ious = compute_box_iou(self.boxes[compared], self.boxes[kept])
        return NmsStep(kept, compared, ious, self.suppressors[compared] == kept)

    def _run_nms(self, candidates: Array) -> Array:
        return find_suppressors(self.boxes[candidates], self.groups[candidates], self.iou_threshold)
