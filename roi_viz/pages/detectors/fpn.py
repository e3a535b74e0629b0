"""FPN: a box's size chooses the level that it is pooled from (Lin et al. 2017)."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from roi_viz.arrays import Array, sort_corners
from roi_viz.errors import InputError
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.catalog import find_stage_end
from roi_viz.models.features import ALL_CHANNELS
from roi_viz.models.preprocessing import Resizing
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.pages import panels, settings, sources
from roi_viz.pages.detectors import detector_choice, shared
from roi_viz.pages.detectors.parameters import PYRAMID
from roi_viz.pages.detectors.pipeline.view import PipelineView
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs, UserModel
from roi_viz.pages.layer_table import LAYERS
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_select
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Panel, Paragraph, PipelineNode, Scene, create_column, create_strips
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap, ImageLayer
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Span

PAPER_LEVELS = (2, 3, 4, 5)  # level k has stride 2**k
RASTER_SIDE = 128
UNSELECTED_BOX = styles.Style(styles.WHITE, 1, dash="dot", has_halo=False)
_PYRAMID_LABELS = {"detector": mark_message("The detector's pyramid"), "backbone": mark_message("A backbone's stages")}


@dataclass(frozen=True, eq=False)
class Pyramid:
    resizing: Resizing
    planes: Mapping[int, Array | None]  # by level: the maximum of all channels, or None if there is no such map
    canonical_scale: float = 224
    canonical_level: int = 4


def _shows_detector(state: AppState, environment: Environment) -> bool:
    """By default it does, unless the user has brought layers, features or a model that is no detector."""
    backbone, is_detector = state[settings.BACKBONE], environment.model and environment.model.is_detector
    has_own = backbone == "custom" or (backbone == "model" and not is_detector) or state[settings.FEATURES] == "own"
    return environment.has_server and (state[PYRAMID] == "detector" if state[PYRAMID] else not has_own)


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    if _shows_detector(state, environment):
        return detector_choice.declare_pipeline(state, environment)
    return _list_stage_requests(state, environment)


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    shows_detector = _shows_detector(state, inputs.environment)
    *controls, more = (shared.build_detector_toolbar if shows_detector else shared.build_toolbar)(state, inputs)
    select = replace(build_select(state, PYRAMID, _PYRAMID_LABELS), value="detector" if shows_detector else "backbone")
    return [*controls, *([select] if inputs.environment.has_server else []), more]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    shows_detector, drawn_box = _shows_detector(state, inputs.environment), sources.get_box(state, inputs.environment)
    pyramid = _read_detector_pyramid(state, inputs) if shows_detector else _read_backbone_stages(state, inputs)
    first, last = min(pyramid.planes), max(pyramid.planes)
    box = np.array(sort_corners(drawn_box)) * pyramid.resizing.factors
    chosen = int(assign_boxes_to_levels(box[None], pyramid.canonical_scale, pyramid.canonical_level, first, last)[0])
    level_panels = [_build_level_panel(pyramid, level, box, level == chosen) for level in pyramid.planes]
    heading = shared.build_heading(
        "levels-heading", gettext("2. The levels of the same image"), gettext("the maximum of all channels")
    )
    image = sources.get_image_request(state, inputs.environment)
    figures: list[Block] = [
        panels.build_box_panel(ImageLayer(image.key, image.size), drawn_box, [], gettext("1. A box on the image")),
        replace(create_column(heading, *create_strips(level_panels, 2), weight=1.1), id="levels"),
    ]
    nodes = [
        PipelineNode(gettext("Image"), format_size((3, *pyramid.resizing.padded_size))),
        PipelineNode(gettext("Backbone and pyramid, once"), ", ".join(f"P{level}" for level in pyramid.planes)),
        PipelineNode(gettext("Level, each box"), f"P{chosen}", is_highlighted=True),
        PipelineNode(gettext("Pooling, each box"), gettext("from that level alone")),
    ]
    conclusion = _describe_level(pyramid, box, chosen)
    if shows_detector:
        return shared.compose_detector_scene(state, inputs, nodes, figures, conclusion)
    note = Paragraph(gettext("These are the backbone's own stages, without a top-down path to merge them."), "note")
    features = inputs[sources.get_features_request(state, inputs.environment)]
    return shared.compose_scene(nodes, figures, [conclusion, note, *shared.describe_filters(features)])


def _describe_level(pyramid: Pyramid, box: Array, level: int) -> Paragraph:
    (width, height), first, last = (box[2:] - box[:2]).tolist(), min(pyramid.planes), max(pyramid.planes)
    # The printed side stays within its level's range, so that the formula on screen gives that level.
    low = pyramid.canonical_scale * 2.0 ** (level - pyramid.canonical_level)
    side = max(math.sqrt(width * height), math.ceil(low * 10) / 10 if level > first else 0)
    side = min(side, math.ceil(20 * low - 1) / 10 if level < last else math.inf)
    template = gettext(
        "<box>The box</box> has √area = {side:.1f} input pixels. ⌊{pyramid.canonical_level} + log₂({side:.1f} / "
        "{pyramid.canonical_scale:g})⌋, kept from {first} to {last}, sends it to <b>P{level}</b>, where it is "
        "<b>{width:.1f} cells wide and {height:.1f} high</b>."
    )
    cells = {"width": width / 2**level, "height": height / 2**level}
    return shared.describe_result(template, side=side, pyramid=pyramid, first=first, last=last, level=level, **cells)


def _read_detector_pyramid(state: AppState, inputs: Inputs) -> Pyramid:
    view = PipelineView(state, inputs)
    result, pooler = inputs[view.request], view.config.poolers["box"]
    strides = zip(result.box_predictions.pooled.strides, pooler.layers, strict=True)
    planes = {round(math.log2(stride)): result.pyramid.maps[name].max(axis=0) for stride, name in strides}
    levels = {level: planes.get(level) for level in range(min(planes), max(planes) + 1)}
    return Pyramid(result.pyramid.resizing, levels, pooler.canonical_scale, pooler.canonical_level)


def _read_backbone_stages(state: AppState, inputs: Inputs) -> Pyramid:
    features = [inputs[request] for request in _list_stage_requests(state, inputs.environment)]
    maps = {level.stride: level.feature_map for each in features for level in each.levels}
    planes = {level: maps[2**level].get_plane(ALL_CHANNELS) if 2**level in maps else None for level in PAPER_LEVELS}
    return Pyramid(features[0].resizing, planes)


def _list_stage_requests(state: AppState, environment: Environment) -> list[FeaturesRequest]:
    """Return the request for the state's layer, and one for each stride of `PAPER_LEVELS` that its network has."""
    features = sources.get_features_request(state, environment)
    if features.source == "own":
        return [features]
    layers = _find_stage_layers(features.backbone, features.layers, environment.model)
    return [features, *(replace(features, layer=layer) for layer in layers)]


@lru_cache(maxsize=32)
def _find_stage_layers(backbone: str, layer_table: str, model: UserModel | None) -> tuple[str, ...]:
    state, environment = AppState({settings.BACKBONE: backbone, LAYERS: layer_table}), Environment({}, model=model)
    candidates = []
    for layer in sources.get_backbone(state, environment).layer_names:
        with suppress(InputError):  # not every layer of a user's model gives a map
            candidates.append(sources.get_backbone(state.replace_values({settings.LAYER: layer}), environment))
    return tuple(end.layer for level in PAPER_LEVELS if (end := find_stage_end(candidates, 2**level)))


def _build_level_panel(pyramid: Pyramid, level: int, box: Array, is_chosen: bool) -> Panel:
    stride, (height, width), plane = 2**level, pyramid.resizing.padded_size, pyramid.planes[level]
    if plane is None:
        label, raster = gettext("P{level}: no map of stride {stride}").format(level=level, stride=stride), None
    else:
        template = gettext("P{level}: stride {stride}, {size} cells")
        label = template.format(level=level, stride=stride, size=format_size(plane.shape))
        raster = Heatmap.from_plane(plane).build_raster(max_side=RASTER_SIDE)
    return Panel(
        f"level-{level}",
        "",
        (0, 0, width / stride, height / stride),
        [build_boxes(styles.BOX if is_chosen else UNSELECTED_BOX, box / stride)],
        raster,
        subtitle=Span(label, is_bold=is_chosen, color=styles.BOX.color if is_chosen else ""),
        height=0.44,
    )


FPN_TAB = Tab(
    "fpn",
    "FPN",
    mark_message("FPN (2017) stopped losing small objects: a small box is pooled from a finer map."),
    mark_message("Shrink the box."),
    build_scene,
    build_toolbar,
    declare_inputs,
)
