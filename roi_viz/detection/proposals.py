"""The first stage: from the feature pyramid to proposals. Boxes are in network-input pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.detection.activations import compute_sigmoid
from roi_viz.detection.anchors import AnchorGrid, generate_cell_anchors
from roi_viz.detection.box_coding import clip_boxes, decode_boxes
from roi_viz.detection.nms import sort_by_score
from roi_viz.detection.selection import Selection
from roi_viz.models.detectors.config import DeltaWeights, DetectorSettings
from roi_viz.models.detectors.networks import DetectorNetworks, FeaturePyramid


@dataclass(frozen=True, eq=False)
class AnchorPredictions:
    """The proposal head's output for the N anchors of all levels."""

    grids: list[AnchorGrid]
    logits: Array  # N
    deltas: Array  # N×4
    delta_weights: DeltaWeights
    input_size: Size

    @cached_property
    def boxes(self) -> Array:
        """The N×4 anchors."""
        return np.concatenate([grid.build_boxes() for grid in self.grids])

    @cached_property
    def objectness(self) -> Array:
        """The probability that each anchor holds an object."""
        return compute_sigmoid(self.logits)

    def get_objectness_map(self, level_index: int) -> Array:
        """Return the objectness of one level as H×W×A."""
        grid = self.grids[level_index]
        return self.objectness[grid.indices].reshape(grid.shape)

    def regress_anchors(self, indices: Array | int, anchors: Array) -> Array:
        """Return `anchors`, the boxes at `indices`, after their deltas and clipped to the image."""
        return clip_boxes(decode_boxes(self.deltas[indices], anchors, self.delta_weights), self.input_size)


@dataclass(frozen=True, eq=False)
class ProposalStage:
    """The best anchors of each level. They are the candidates of `selection`, which has them after regression."""

    anchor_indices: Array
    anchor_boxes: Array  # before regression
    selection: Selection

    @property
    def boxes(self) -> Array:
        """The proposals, the highest objectness first."""
        return np.asarray(self.selection.boxes[self.selection.kept])


def score_anchors(networks: DetectorNetworks, pyramid: FeaturePyramid) -> AnchorPredictions:
    """Run the proposal head on every level."""
    config, (height, width) = networks.config, pyramid.resizing.padded_size
    grids: list[AnchorGrid] = []
    logits, deltas = [], []
    outputs = networks.run_proposal_head(list(pyramid.maps.values()))
    levels = zip(pyramid.maps, config.anchor_sizes, config.anchor_ratios, outputs, strict=True)
    for name, sizes, ratios, (level_logits, level_deltas) in levels:
        cell_anchors = generate_cell_anchors(tuple(sizes), tuple(ratios)).reshape(-1, 4)
        _, rows, columns = level_logits.shape
        start = grids[-1].indices.stop if grids else 0
        grids.append(AnchorGrid(name, (rows, columns), (height // rows, width // columns), cell_anchors, start))
        logits.append(level_logits.transpose(1, 2, 0).ravel())
        deltas.append(level_deltas.transpose(1, 2, 0).reshape(-1, 4))
    weights = config.proposal_delta_weights
    return AnchorPredictions(grids, np.concatenate(logits), np.concatenate(deltas), weights, pyramid.resizing.size)


def select_proposals(anchors: AnchorPredictions, settings: DetectorSettings) -> ProposalStage:
    """Regress the best anchors of each level, run NMS within each level, and keep the best of all levels."""
    best = [grid.start + find_top_k(anchors.logits[grid.indices], settings.pre_nms_count) for grid in anchors.grids]
    anchor_boxes = np.concatenate([grid.build_boxes(top) for grid, top in zip(anchors.grids, best, strict=True)])
    indices = np.concatenate(best)
    scores = compute_sigmoid(anchors.logits[indices])
    selection = Selection(
        anchors.regress_anchors(indices, anchor_boxes),
        scores,
        groups=np.repeat(np.arange(len(best)), [len(top) for top in best]),
        passes_score=scores >= settings.proposal_score_threshold,
        min_size=settings.min_proposal_size,
        iou_threshold=settings.proposal_nms_threshold,
        limit=settings.proposal_count,
    )
    return ProposalStage(indices, anchor_boxes, selection)


def compute_proposals(networks: DetectorNetworks, pyramid: FeaturePyramid) -> Array:
    """Return the model's own K×4 proposals in image pixels, without running the second stage."""
    return pyramid.to_image_pixels(select_proposals(score_anchors(networks, pyramid), networks.config.settings).boxes)


def find_top_k(scores: Array, count: int) -> Array:
    """Return the indices of the `count` highest scores, the highest first."""
    count = min(count, len(scores))
    indices = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return indices[sort_by_score(scores[indices])[:count]]
