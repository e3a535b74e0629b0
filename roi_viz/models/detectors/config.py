"""What describes a two-stage detector besides its networks. The defaults are torchvision's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from roi_viz.models.adapters.detections import Pooler
from roi_viz.ops.methods import Method

type DeltaWeights = tuple[float, float, float, float]  # a head predicts dx, dy, dw, dh times these
UNIT_WEIGHTS: DeltaWeights = (1, 1, 1, 1)


@dataclass(frozen=True)
class DetectorSettings:
    """What can change without retraining."""

    pre_nms_count: int = 1000  # the best anchors of each level that enter NMS
    proposal_score_threshold: float = 0
    min_proposal_size: float = 1e-3  # of a side, in network-input pixels
    proposal_nms_threshold: float = 0.7
    proposal_count: int = 1000
    method: Method | None = None  # replaces the pooling in front of every head
    score_threshold: float = 0.05
    nms_threshold: float = 0.5
    max_detections: int = 100


@dataclass(frozen=True)
class MatchingRule:
    """Labels a box for training by its highest IoU with an object. Between the two thresholds it is ignored."""

    positive_iou: float  # positive from this value
    negative_iou: float  # negative under this value
    promotes_best: bool  # each object's best box is positive at any IoU


@dataclass(frozen=True, eq=False)
class DetectorConfig:
    class_names: tuple[str, ...]  # the background first
    anchor_sizes: Sequence[Sequence[float]]  # for each level
    anchor_ratios: Sequence[Sequence[float]]  # for each level, as height / width
    poolers: Mapping[str, Pooler]  # by head: "box", and perhaps "mask" and "keypoint"
    settings: DetectorSettings
    proposal_delta_weights: DeltaWeights = UNIT_WEIGHTS
    box_delta_weights: DeltaWeights = (10, 10, 5, 5)
    anchor_matching: MatchingRule = MatchingRule(0.7, 0.3, promotes_best=True)
    proposal_matching: MatchingRule = MatchingRule(0.5, 0.5, promotes_best=False)
