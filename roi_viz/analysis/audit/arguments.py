"""The arguments that `audit_boxes` and `compare_settings` share."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.analysis.audit.anchors import validate_anchor_sizes
from roi_viz.analysis.audit.detectors import describe_backbone, describe_builtin_detector
from roi_viz.analysis.audit.settings import Detector
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.io.annotations.box_set import BoxSet, create_box_set
from roi_viz.io.annotations.loading import load_boxes, validate_image_size
from roi_viz.models import lookup
from roi_viz.models.detectors.builtin import BUILTIN_MODELS
from roi_viz.ops.arguments import validate_boxes, validate_integer, validate_positive


def convert_to_box_set(boxes: Any, picture_size: Size | None) -> BoxSet:
    """Return a `BoxSet`, anything that `load_boxes` reads, or a K×4 array as a `BoxSet`."""
    size = validate_image_size(getattr(boxes, "canvas_size", None) if picture_size is None else picture_size)
    if isinstance(boxes, BoxSet):
        sizes = boxes.image_sizes
        return replace(boxes, image_sizes=np.where(np.isnan(sizes), size, sizes)) if size else boxes
    first = boxes[0] if isinstance(boxes, list | tuple) and boxes else boxes
    if isinstance(first, str | bytes | os.PathLike) or hasattr(first, "seek"):
        return load_boxes(boxes, size)
    xyxy = validate_boxes(boxes, "boxes").astype(np.float64)
    is_valid = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1) & (np.abs(xyxy) <= limits.MAX_PIXEL_COORDINATE).all(axis=1)
    if not len(xyxy):
        raise InputError("boxes is empty. Pass at least one box.")
    if not is_valid.all():
        raise InputError(
            "boxes[{index}] is {value}, but a box needs x1 < x2 and y1 < y2, within ±1,000,000.",
            index=int(is_valid.argmin()),
            value=xyxy[is_valid.argmin()].tolist(),
        )
    return create_box_set(xyxy, size, "boxes")


def create_detector(
    backbone: Any,
    layer: str | None = None,
    canonical_scale: float | None = None,
    canonical_level: int | None = None,
    anchor_sizes: Iterable[float] | str | None = None,
    max_detections: int | None = None,
) -> Detector:
    """Return the detector of `backbone`, with the arguments that are not None in place of its own values."""
    is_builtin = isinstance(backbone, str) and backbone in BUILTIN_MODELS
    if (backbone is None or is_builtin) and layer is not None:
        raise InputError("layer names a layer of a backbone. Pass backbone too.")
    if is_builtin:
        detector = describe_builtin_detector(backbone)
    else:
        detector = Detector() if backbone is None else describe_backbone(lookup.backbone(backbone, layer))
    if canonical_scale is not None:
        detector = replace(detector, canonical_scale=validate_positive(canonical_scale, "canonical_scale"))
    if canonical_level is not None:
        detector = replace(detector, canonical_level=validate_integer(canonical_level, "canonical_level", 2, 5))
    if max_detections is not None:
        limit = validate_integer(max_detections, "max_detections", 1, limits.MAX_BOX_COUNT)
        detector = replace(detector, max_detections=limit)
    return detector if anchor_sizes is None else replace(detector, anchor_sizes=validate_anchor_sizes(anchor_sizes))
