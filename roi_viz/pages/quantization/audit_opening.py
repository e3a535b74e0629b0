"""From an audited box to the same box on Explore, with the same cells and bins."""

import math

import numpy as np

from roi_viz import limits
from roi_viz.analysis.audit.records import WorstBox
from roi_viz.analysis.audit.settings import AuditSettings, format_input_size
from roi_viz.arrays import Box, Size
from roi_viz.models.catalog import find_architecture_level
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.pages import settings
from roi_viz.pages.codecs import format_box
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment
from roi_viz.pages.layer_table import LAYERS
from roi_viz.pages.quantization import datasets
from roi_viz.pages.quantization.datasets import Crop
from roi_viz.pages.state import AppState
from roi_viz.scene.axes import compute_view_around
from roi_viz.scene.text import Changes

FALLBACK_ARCHITECTURE = "resnet50"  # it has a layer at each stride from 2 to 32, as in an FPN
UNSIZED_MARGIN = 192  # between a box and the edge of the image that is assumed where its size is unknown


def get_opening_changes(state: AppState, environment: Environment, box: WorstBox, crop: Crop | None) -> Changes:
    """Return the changes that show `box` on Explore. They leave the settings of later audits as they are."""
    audit = datasets.get_audit_settings(state, environment)
    # The audit does not resize a box whose image size is unknown.
    resize, size = (audit.resize, box.image_size) if box.image_size else ("none", _assume_image_size(box))
    is_tiled = max(compute_resizing(size, resize, math.inf).padded_size) > limits.MAX_INPUT_SIDE
    is_proposal = state[datasets.DATASET] == "proposals"  # another image would give other proposals
    x1, y1, x2, y2 = box.box
    changes = {
        **({} if is_proposal else _select_image(state, crop.image_id if crop else None, size)),
        "page": "explore",
        "zoom": "box",
        "box": format_box(tuple(np.round(box.box, 9).tolist())),  # x + width may carry a rounding error
        "image_zoom": format_zoom(box.box, max(x2 - x1, y2 - y1, 4 * box.stride / box.factors[0]) / 2, size),
        "tiled": str(int(is_tiled)),
    }
    if resize != (state[settings.RESIZE] or DEFAULT_RESIZE_RULE) or environment.model:  # a model has its own default
        changes |= {"resize": format_input_size(resize), "audit_resize": format_input_size(audit.resize)}
    if state[settings.FEATURES] == "own" or is_tiled:
        changes["features"] = "filters"
    return changes | _select_backbone(state, environment, audit, box.stride, is_tiled)


def _assume_image_size(box: WorstBox) -> Size:
    width, height = (min(math.ceil(max(end, 0)) + UNSIZED_MARGIN, 10**6) for end in box.box[2:])
    return height, width


def format_zoom(box: Box, margin: float, image_size: Size) -> str:
    """Return the part of the image within `margin` of `box`, or nothing if that is most of the image."""
    height, width = image_size
    left, top, right, bottom = compute_view_around(box, width / height, margin, image_size)
    return format_box((round(left), round(top), round(right), round(bottom))) if right - left < 0.8 * width else ""


def _select_image(state: AppState, image_id: str | None, size: Size | None) -> Changes:
    return get_image_changes(state, "dataset" if image_id else "stand-in", image_id or "", size)


def _select_backbone(
    state: AppState, environment: Environment, audit: AuditSettings, stride: int, is_tiled: bool
) -> dict[str, str]:
    """Return the changes to a backbone of `stride`, with the audit's own backbone set aside if that is another."""
    audit_state = datasets.apply_audit_backbone(state, environment)
    audited = {"backbone": audit_state[settings.BACKBONE], "layer": audit_state[settings.LAYER]}
    backbone: Backbone | None = audit.detector.get_level_backbone(stride)
    if backbone and backbone.model and is_tiled:  # a user's model runs only on whole inputs
        backbone = None
    is_centered = audit.detector.backbone is not None and audit.detector.backbone.field_offset == 0
    if backbone is audit.detector.backbone:
        shown = audited
    elif not backbone and is_centered and audited["backbone"] != "custom":
        # The fallback architecture would add an offset that the audit did not count.
        pools = (f"pool{number}:pool:2:2:0:1:ceil" for number in range(1, stride.bit_length()))
        shown = {"backbone": "custom", "layer": "", LAYERS.name: ",".join(["conv1:conv:3:1:1", *pools])}
    else:
        backbone = backbone or find_architecture_level(FALLBACK_ARCHITECTURE, min(max(stride, 2), 32))
        shown = (
            {"backbone": "model" if backbone.model else backbone.name, "layer": backbone.layer} if backbone else audited
        )
    if shown == {"backbone": state[settings.BACKBONE], "layer": state[settings.LAYER]}:
        return {}
    return shown | {f"audit_{name}": value for name, value in audited.items()}
