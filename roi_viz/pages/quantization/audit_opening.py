"""From an audited box to the same box on Explore, with the same cells and bins."""

import math
from dataclasses import dataclass

import numpy as np

from roi_viz import limits
from roi_viz.analysis.audit.records import WorstBox
from roi_viz.analysis.audit.settings import AuditSettings, format_input_size
from roi_viz.arrays import Array, Size
from roi_viz.models.catalog import find_architecture_level
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, get_resize_rule
from roi_viz.pages import settings
from roi_viz.pages.codecs import format_box
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment
from roi_viz.pages.quantization import datasets
from roi_viz.pages.quantization.datasets import Crop
from roi_viz.pages.state import AppState
from roi_viz.scene.text import Changes

FALLBACK_ARCHITECTURE = "resnet50"  # it has a layer at each stride from 2 to 32, as in an FPN
WINDOW_MARGIN = 192  # around a box, in network-input pixels
WINDOW_ALIGNMENT = 64  # a window starts at a multiple of this and of the stride, so that no cell moves


@dataclass(frozen=True, eq=False)
class Window:
    """The part of a network input that Explore shows, as an image that is not resized again."""

    origin: Array  # x, y in network-input pixels
    size: Array  # width, height in network-input pixels
    reduction: int  # a power of two; the image and the stride are both divided by it


def get_opening_changes(state: AppState, environment: Environment, box: WorstBox, crop: Crop | None) -> Changes:
    """Return the changes that show `box` on Explore. They leave the settings of later audits as they are."""
    audit = datasets.get_audit_settings(state, environment)
    changes = {"page": "explore", "zoom": "box", "box": format_box(box.box)}
    resize, stride = audit.resize, box.stride
    padded_size = _compute_input_size(box, audit)
    is_whole = isinstance(resize, str) and padded_size is not None and max(padded_size) <= limits.MAX_INPUT_SIDE
    if state[datasets.DATASET] == "proposals":  # another image would give other proposals
        resize = resize if is_whole else DEFAULT_RESIZE_RULE
    elif is_whole:
        changes = {**_select_image(state, crop.image_id if crop else None, box.image_size), **changes}
    else:
        window = _choose_window(box, padded_size)
        corners = (box.box * np.tile(box.factors, 2) - np.tile(window.origin, 2)) / window.reduction
        width, height = (-(-window.size // window.reduction)).tolist()
        image_id = f"{crop.image_id}#xywh={_format_region(window, box, crop)}" if crop else None
        changes = {**_select_image(state, image_id, (height, width)), **changes}
        changes["box"] = format_box(tuple(corners.round(6).tolist()))
        resize, stride = "none", max(stride // window.reduction, 1)
    if resize != (state[settings.RESIZE] or DEFAULT_RESIZE_RULE) or environment.model:  # a model has its own default
        changes |= {"resize": format_input_size(resize), "audit_resize": format_input_size(audit.resize)}
    if state[settings.FEATURES] == "own":
        changes["features"] = "filters"
    return changes | _select_backbone(state, environment, audit, stride)


def _compute_input_size(box: WorstBox, audit: AuditSettings) -> Size | None:
    if box.image_size is None:
        return None
    rule = get_resize_rule(audit.resize)
    height, width = rule.pad_sizes(rule.resize_sizes(np.array(box.image_size, float))[0]).tolist()
    return int(height), int(width)


def _choose_window(box: WorstBox, input_size: Size | None) -> Window:
    """Return the whole input if it is within Explore's limit, and otherwise the box's surroundings."""
    if input_size and max(input_size) <= limits.MAX_INPUT_SIDE:
        return Window(np.zeros(2, int), np.array(input_size[::-1]), 1)
    corners, step = box.box * np.tile(box.factors, 2), math.lcm(WINDOW_ALIGNMENT, box.stride)
    bounds = np.array(input_size[::-1] if input_size else (math.inf, math.inf))
    origin = (np.minimum(corners[:2], bounds) - WINDOW_MARGIN).clip(min=0) // step * step
    size = np.minimum(np.ceil(corners[2:].clip(min=0)) + WINDOW_MARGIN, bounds) - origin
    reduction = 2 ** max(math.ceil(math.log2(size.max() / limits.MAX_INPUT_SIDE)), 0)
    return Window(origin.astype(int), size.astype(int), reduction)


def _format_region(window: Window, box: WorstBox, crop: Crop) -> str:
    """Return the window as x, y, width, height in the pixels of the image's file."""
    height, width = box.image_size or crop.image_size
    scale = np.array([crop.image_size[1] / width, crop.image_size[0] / height]) / box.factors
    return ",".join(str(round(value)) for value in (*(window.origin * scale), *np.maximum(window.size * scale, 1)))


def _select_image(state: AppState, image_id: str | None, size: Size | None) -> Changes:
    return get_image_changes(state, "dataset" if image_id else "stand-in", image_id or "", size)


def _select_backbone(state: AppState, environment: Environment, audit: AuditSettings, stride: int) -> dict[str, str]:
    """Return the changes to a backbone of `stride`, with the audit's own backbone set aside if that is another."""
    audit_state = datasets.apply_audit_backbone(state, environment)
    audited = {"backbone": audit_state[settings.BACKBONE], "layer": audit_state[settings.LAYER]}
    backbone: Backbone | None = audit.detector.get_level_backbone(stride)
    if backbone is audit.detector.backbone:
        shown = audited
    else:
        backbone = backbone or find_architecture_level(FALLBACK_ARCHITECTURE, min(max(stride, 2), 32))
        shown = {"backbone": backbone.name, "layer": backbone.layer} if backbone else audited
    if shown == {"backbone": state[settings.BACKBONE], "layer": state[settings.LAYER]}:
        return {}
    return shown | {f"audit_{name}": value for name, value in audited.items()}
