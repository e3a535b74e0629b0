"""A two-stage detector from the image to its masks. The model runs four networks, and all the rest is here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.detection.heads import BoxPredictions, MaskPredictions, predict_boxes, predict_masks, select_detections
from roi_viz.detection.iou import convert_boxes
from roi_viz.detection.masks import paste_masks
from roi_viz.detection.matching import TrainingTargets, assign_targets
from roi_viz.detection.proposals import AnchorPredictions, ProposalStage, score_anchors, select_proposals
from roi_viz.detection.selection import Selection
from roi_viz.detection.settings import SettingValue, update_settings
from roi_viz.detection.single_box import Detection, detect_object
from roi_viz.models.detectors.config import DetectorSettings
from roi_viz.models.detectors.networks import DetectorNetworks, FeaturePyramid


def run_pipeline(networks: DetectorNetworks, pyramid: FeaturePyramid, settings: DetectorSettings) -> DetectionResult:
    """Run every stage after the backbone. The masks follow when they are first read."""
    anchors = score_anchors(networks, pyramid)
    proposal_stage = select_proposals(anchors, settings)
    box_predictions = predict_boxes(networks, pyramid, proposal_stage.boxes, settings.method)
    selection = select_detections(box_predictions, settings)
    return DetectionResult(networks, settings, pyramid, anchors, proposal_stage, box_predictions, selection)


@dataclass(frozen=True, eq=False, repr=False)
class DetectionResult:
    """K detections, best first, and the record of every stage.

    `boxes`, `proposals` and `masks` are in image pixels. The stages are in network-input pixels.
    """

    networks: DetectorNetworks
    settings: DetectorSettings
    pyramid: FeaturePyramid
    anchors: AnchorPredictions
    proposal_stage: ProposalStage
    box_predictions: BoxPredictions  # one row for each proposal
    selection: Selection  # one candidate for each proposal and class

    def __repr__(self) -> str:
        return f"DetectionResult({len(self.scores)} detections from {len(self.proposals)} proposals)"

    @property
    def boxes(self) -> Array:
        """K×4, as x1, y1, x2, y2."""
        return self.pyramid.to_image_pixels(self.selection.boxes[self.selection.kept])

    @property
    def scores(self) -> Array:
        return np.asarray(self.selection.scores[self.selection.kept])

    @property
    def labels(self) -> Array:
        """K indices into `class_names`."""
        return np.asarray(self.selection.groups[self.selection.kept])

    @property
    def class_names(self) -> tuple[str, ...]:
        """The background first."""
        return self.networks.config.class_names

    @property
    def proposals(self) -> Array:
        """P×4, the highest objectness first."""
        return self.pyramid.to_image_pixels(self.proposal_stage.boxes)

    @cached_property
    def mask_predictions(self) -> MaskPredictions | None:
        """The mask of each detection before pasting, or None if the model has no mask head."""
        if "mask" not in self.networks.config.poolers:
            return None
        boxes = self.selection.boxes[self.selection.kept]
        return predict_masks(self.networks, self.pyramid, boxes, self.labels, self.settings.method)

    @cached_property
    def masks(self) -> Array | None:
        """K×H×W booleans, or None if the model has no mask head."""
        if self.mask_predictions is None:
            return None
        return paste_masks(self.mask_predictions.probabilities, self.boxes, self.pyramid.image_size)

    @property
    def nbytes(self) -> int:
        """The size of its large arrays, the masks included even before they are computed."""
        anchor_bytes = 2 * (self.anchors.logits.nbytes + self.anchors.deltas.nbytes)  # with the boxes and objectness
        predictions, mask_pooler = self.box_predictions, self.networks.config.poolers.get("mask")
        arrays = (*self.pyramid.maps.values(), predictions.pooled.values, predictions.deltas, predictions.refined_boxes)
        mask_bytes = 0
        if mask_pooler:
            pooled_bytes = predictions.pooled.values.shape[1] * math.prod(mask_pooler.grid) * 4
            mask_bytes = len(self.scores) * (math.prod(self.pyramid.image_size) + pooled_bytes)
        if "stacked_levels" in vars(self.pyramid):
            arrays += tuple(self.pyramid.maps.values())
        return anchor_bytes + mask_bytes + sum(array.nbytes for array in (*arrays, self.selection.boxes))

    def count_boxes(self) -> dict[str, int]:
        """Return the number of boxes after each step, in the pipeline's order."""
        proposals = self.proposal_stage.selection
        return {
            "anchors": len(self.anchors.logits),
            "top_anchors": len(proposals.boxes),
            "after_proposal_nms": len(proposals.survivors),
            "proposals": len(proposals.kept),
            "class_boxes": len(self.selection.boxes),
            "above_score_threshold": int(np.count_nonzero(self.selection.passes_score)),
            "after_nms": len(self.selection.survivors),
            "detections": len(self.selection.kept),
        }

    def rerun(self, **changes: SettingValue) -> DetectionResult:
        """Return the result with other `DetectorSettings`. The backbone and the proposal head do not run again."""
        settings = update_settings(self.networks.config, self.settings, changes)
        proposal_stage = select_proposals(self.anchors, settings)
        # A lower `proposal_count` keeps the first proposals, so the box head need not run again.
        predictions = self.box_predictions.select_rows(slice(len(proposal_stage.boxes)))
        if settings.method != self.settings.method or not np.array_equal(
            proposal_stage.boxes, predictions.pooled.boxes
        ):
            predictions = predict_boxes(self.networks, self.pyramid, proposal_stage.boxes, settings.method)
        selection = select_detections(predictions, settings)
        return replace(
            self, settings=settings, proposal_stage=proposal_stage, box_predictions=predictions, selection=selection
        )

    def detect_object(self, box: ArrayLike) -> Detection:
        """Send any box, in image pixels, through the heads as if it were a proposal."""
        return detect_object(self.networks, self.pyramid, box, self.settings.method)

    def assign_anchor_targets(self, object_boxes: ArrayLike) -> TrainingTargets:
        """Return what training asks of each anchor, given the boxes of the labelled objects in image pixels."""
        config, objects = (
            self.networks.config,
            self.pyramid.to_input_pixels(convert_boxes(object_boxes, "object_boxes")),
        )
        return assign_targets(self.anchors.boxes, objects, config.anchor_matching, config.proposal_delta_weights)

    def assign_proposal_targets(self, object_boxes: ArrayLike) -> TrainingTargets:
        """Return what training asks of each proposal. A positive one's class is that of its object."""
        config, objects = (
            self.networks.config,
            self.pyramid.to_input_pixels(convert_boxes(object_boxes, "object_boxes")),
        )
        return assign_targets(self.proposal_stage.boxes, objects, config.proposal_matching, config.box_delta_weights)
