"""Sending one box of the user's through the heads, as the detector does with a proposal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array, Box
from roi_viz.detection import heads
from roi_viz.detection.activations import compute_softmax
from roi_viz.detection.nms import sort_by_score
from roi_viz.errors import InputError
from roi_viz.models.detectors.networks import DetectorNetworks, FeaturePyramid, KeypointNetworks
from roi_viz.models.predictions import ClassScore
from roi_viz.ops.arguments import validate_boxes
from roi_viz.ops.methods import Method

CLASS_SCORE_COUNT = 5


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector's heads give for one box. Coordinates are in image pixels.

    Attributes:
        scores: the most probable classes, the background included.
        object_class: the most probable class other than the background. The next three fields are for this class.
        mask: M×M probabilities that span `refined_box`, from a Mask R-CNN.
        keypoints: N×2 as x, y, from a Keypoint R-CNN.
        box_predictions: the box's level and pooled values, and the deltas of every class.
    """

    scores: Sequence[ClassScore]
    object_class: ClassScore
    refined_box: Box
    mask: Array | None
    keypoints: Array | None
    box_predictions: heads.BoxPredictions = field(repr=False)


def detect_object(
    networks: DetectorNetworks, pyramid: FeaturePyramid, box: ArrayLike, method: Method | None
) -> Detection:
    """Run the heads on `box`, which is in image pixels, with `method` in all poolers unless it is None."""
    corners = validate_boxes([box], "box", pyramid.resizing.factors.max()).reshape(2, 2)
    boxes = pyramid.to_input_pixels(np.sort(corners, axis=0).reshape(1, 4))
    predictions, poolers = heads.predict_boxes(networks, pyramid, boxes, method), networks.config.poolers
    scores = _rank_classes(predictions.probabilities[0], networks.config.class_names)
    object_class = next(score for score in scores if score.index)
    refined = predictions.refined_boxes[:, object_class.index]
    mask = keypoints = None
    if (refined[0, 2:] - refined[0, :2]).min() >= heads.MIN_DETECTION_SIZE:
        if "mask" in poolers:
            (mask,) = heads.predict_masks(
                networks, pyramid, refined, np.array([object_class.index]), method
            ).probabilities
        if "keypoint" in poolers and isinstance(networks, KeypointNetworks):
            pooled = heads.pool_boxes(poolers["keypoint"], pyramid, refined, method)
            keypoints = networks.predict_keypoints(pooled.values, refined)[0] / pyramid.resizing.factors[:2]
    x1, y1, x2, y2 = pyramid.to_image_pixels(refined[0]).tolist()
    return Detection(scores[:CLASS_SCORE_COUNT], object_class, (x1, y1, x2, y2), mask, keypoints, predictions)


def classify_pooled(networks: DetectorNetworks, pooled: Array, top_k: int) -> list[ClassScore]:
    """Return the box head's `top_k` most probable classes for C×h×w pooled values."""
    grid = networks.config.poolers["box"].grid
    if pooled.shape[1:] != grid:
        raise InputError(
            "The box head takes a {grid} grid. Use head='box' with the default grid.", grid="{}×{}".format(*grid)
        )
    logits, _ = networks.run_head("box", pooled[None])
    return _rank_classes(compute_softmax(logits)[0], networks.config.class_names)[:top_k]


def _rank_classes(probabilities: Array, class_names: Sequence[str]) -> list[ClassScore]:
    order = sort_by_score(probabilities).tolist()
    return [ClassScore(index, class_names[index], float(probabilities[index])) for index in order]
