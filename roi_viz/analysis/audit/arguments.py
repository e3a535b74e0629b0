"""The arguments that `audit_boxes` and `compare_settings` share."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.analysis.audit.settings import Detector
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.io.annotations.box_set import BoxSet, create_box_set
from roi_viz.io.annotations.loading import load_boxes, validate_image_size
from roi_viz.models import lookup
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


def create_detector(backbone: Any, layer: str | None, canonical_scale: float, canonical_level: int) -> Detector:
    if backbone is None and layer is not None:
        raise InputError("layer names a layer of a backbone. Pass backbone too.")
    return Detector(
        None if backbone is None else lookup.backbone(backbone, layer),
        validate_positive(canonical_scale, "canonical_scale"),
        validate_integer(canonical_level, "canonical_level", 2, 5),
    )
