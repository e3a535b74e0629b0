"""The second stage: pool each box, and run a head on the result. Boxes are in network-input pixels."""

from dataclasses import dataclass, replace

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.activations import compute_sigmoid, compute_softmax
from roi_viz.detection.box_coding import clip_boxes, decode_boxes
from roi_viz.detection.selection import Selection
from roi_viz.models.adapters.detections import Pooler
from roi_viz.models.detectors.config import DetectorSettings
from roi_viz.models.detectors.networks import DetectorNetworks, FeaturePyramid
from roi_viz.ops.execution import PoolingCall
from roi_viz.ops.methods import Method
from roi_viz.ops.stacked_levels import can_stack_levels

MIN_DETECTION_SIZE = 1e-2  # torchvision drops refined boxes with a smaller side


@dataclass(frozen=True, eq=False)
class PooledBoxes:
    """The input of a head for K boxes."""

    boxes: Array  # K×4
    method: Method
    level_names: tuple[str, ...]  # the keys in `FeaturePyramid.maps` of the levels that the pooler reads
    strides: tuple[float, ...]  # of those levels
    level_indices: Array  # K indices into `level_names`
    values: Array  # K×C×h×w


@dataclass(frozen=True, eq=False)
class BoxPredictions:
    """The box head's output for K boxes and all classes. Class 0 is the background."""

    pooled: PooledBoxes
    probabilities: Array  # K×classes
    deltas: Array  # K×classes×4, times `DetectorConfig.box_delta_weights`
    refined_boxes: Array  # K×classes×4, clipped to the image

    def select_rows(self, rows: slice) -> BoxPredictions:
        pooled = self.pooled
        pooled = replace(
            pooled, boxes=pooled.boxes[rows], level_indices=pooled.level_indices[rows], values=pooled.values[rows]
        )
        return BoxPredictions(pooled, self.probabilities[rows], self.deltas[rows], self.refined_boxes[rows])


@dataclass(frozen=True, eq=False)
class MaskPredictions:
    """The mask head's output for K boxes."""

    pooled: PooledBoxes
    probabilities: Array  # K×M×M, for each box's class; they span the box


def pool_boxes(pooler: Pooler, pyramid: FeaturePyramid, boxes: Array, method: Method | None) -> PooledBoxes:
    """Pool each box from the level that suits its size, by `method` or else the pooler's own."""
    method, maps = method or pooler.method, [pyramid.maps[name] for name in pooler.layers]
    strides = pooler.compute_strides([values.shape[1] for values in maps], pyramid.resizing)
    level_indices = pooler.assign_levels(boxes, strides)
    if len(boxes) and level_indices.max() < len(maps) and can_stack_levels(maps, method):
        map_indices = np.array([list(pyramid.maps).index(name) for name in pooler.layers])[level_indices]
        box_strides = np.array(strides)[level_indices]
        pooled = pyramid.stacked_levels.pool_boxes(boxes, map_indices, box_strides, method, pooler.grid)
    else:
        # torchvision pools zeros for a box whose level is missing.
        pooled = np.zeros((len(boxes), len(maps[0]), *pooler.grid), np.float32)
        for level, (values, stride) in enumerate(zip(maps, strides, strict=True)):
            rows = np.flatnonzero(level_indices == level)
            call = PoolingCall(method, values[None], np.zeros_like(rows), boxes[rows], pooler.grid, 1 / stride)
            pooled[rows] = call.forward()
    return PooledBoxes(boxes, method, pooler.layers, strides, level_indices, pooled)


def predict_boxes(
    networks: DetectorNetworks, pyramid: FeaturePyramid, boxes: Array, method: Method | None
) -> BoxPredictions:
    """Classify K×4 `boxes`, and refine each one for every class."""
    config = networks.config
    pooled = pool_boxes(config.poolers["box"], pyramid, boxes, method)
    logits, deltas = networks.run_head("box", pooled.values)
    deltas = deltas.reshape(len(boxes), deltas.shape[1] // 4, 4)
    refined = clip_boxes(decode_boxes(deltas, boxes[:, None], config.box_delta_weights), pyramid.resizing.size)
    return BoxPredictions(pooled, compute_softmax(logits), deltas, refined)


def select_detections(predictions: BoxPredictions, settings: DetectorSettings) -> Selection:
    """Run NMS within each class. A candidate is a proposal with one class, ordered by proposal and then by class."""
    proposal_count, class_count = predictions.probabilities.shape
    scores = predictions.probabilities[:, 1:].ravel()
    return Selection(
        predictions.refined_boxes[:, 1:].reshape(-1, 4),
        scores,
        groups=np.tile(np.arange(1, class_count), proposal_count),
        passes_score=scores > settings.score_threshold,
        min_size=MIN_DETECTION_SIZE,
        iou_threshold=settings.nms_threshold,
        limit=settings.max_detections,
    )


def predict_masks(
    networks: DetectorNetworks, pyramid: FeaturePyramid, boxes: Array, labels: Array, method: Method | None
) -> MaskPredictions:
    """Pool the refined K×4 `boxes`, and predict the mask of each one's class."""
    pooled = pool_boxes(networks.config.poolers["mask"], pyramid, boxes, method)
    (logits,) = networks.run_head("mask", pooled.values)
    return MaskPredictions(pooled, compute_sigmoid(logits[np.arange(len(boxes)), labels]))
