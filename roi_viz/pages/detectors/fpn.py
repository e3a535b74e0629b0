"""FPN: a box's size chooses the level that it is pooled from (Lin et al. 2017)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from roi_viz.arrays import sort_corners
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.catalog import ARCHITECTURES, find_architecture_level
from roi_viz.models.features import ALL_CHANNELS, FeatureMap
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.pages import sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.blocks import Panel, Paragraph, PipelineNode, Scene, create_column, create_strips
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Span

LEVELS = (2, 3, 4, 5)  # level k has stride 2**k
PYRAMID_CHANNEL_COUNT = 256
RASTER_SIDE = 128
UNSELECTED_BOX = styles.Style(styles.WHITE, 1, dash="dot", has_halo=False)


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    features = sources.get_features_request(state, environment)
    return [features, *_get_level_requests(features)]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    level_features = [
        inputs[each] for each in _get_level_requests(sources.get_features_request(state, inputs.environment))
    ]
    maps = {level.stride: level.feature_map for each in (explanation, *level_features) for level in each.levels}
    x1, y1, x2, y2 = sort_corners(explanation.roi.box)
    chosen = int(assign_boxes_to_levels(np.array([explanation.roi.box]))[0])
    level_panels = [_build_level_panel(explanation, level, maps.get(2**level), level == chosen) for level in LEVELS]
    heading = shared.build_heading(
        "levels-heading", gettext("2. Four levels of the same image"), gettext("the maximum of all channels")
    )
    pyramid = create_column(heading, *create_strips(level_panels, 2), weight=1.1)
    nodes = [
        shared.list_backbone_nodes(explanation)[0],
        PipelineNode(gettext("Backbone, once"), gettext("strides 4, 8, 16 and 32")),
        PipelineNode(
            gettext("Top-down path"), gettext("P2 to P5, {count} channels").format(count=PYRAMID_CHANNEL_COUNT)
        ),
        PipelineNode(gettext("Level, each box"), f"P{chosen}", is_highlighted=True),
        PipelineNode(gettext("Pooling, each box"), format_size((PYRAMID_CHANNEL_COUNT, 7, 7))),
    ]
    result = gettext(
        "<box>The box</box> has √area = {side:.0f} input pixels. ⌊4 + log₂({side:.0f} / 224)⌋, kept from 2 to 5, "
        "sends it to <b>P{level}</b>, where it is <b>{width:.1f} cells wide and {height:.1f} high</b>."
    )
    sizes = {"width": (x2 - x1) / 2**chosen, "height": (y2 - y1) / 2**chosen, "side": math.sqrt((x2 - x1) * (y2 - y1))}
    conclusion = [shared.describe_result(result, level=chosen, **sizes)]
    if not explanation.pyramid:
        note = gettext("These are the backbone's own stages. No trained top-down path is available here to merge them.")
        conclusion.append(Paragraph(note, "note"))
    return shared.compose_scene(
        nodes, [shared.build_image_panel(explanation), replace(pyramid, id="levels")], conclusion
    )


def _get_level_requests(features: FeaturesRequest) -> list[FeaturesRequest]:
    if features.backbone not in ARCHITECTURES or features.source == "own":
        return []
    backbones = (find_architecture_level(features.backbone, 2**level) for level in LEVELS)
    return [replace(features, layer=backbone.layer) for backbone in backbones if backbone]


def _build_level_panel(explanation: Explanation, level: int, feature_map: FeatureMap | None, is_chosen: bool) -> Panel:
    stride, (height, width) = 2**level, explanation.resizing.padded_size
    if feature_map:
        template = gettext("P{level}: stride {stride}, {size} cells")
        size, raster = (
            feature_map.values.shape[1:],
            Heatmap.from_plane(feature_map.get_plane(ALL_CHANNELS)).build_raster(max_side=RASTER_SIDE),
        )
    else:
        template, size, raster = gettext("P{level}: no map of stride {stride}"), (), None
    label = template.format(level=level, stride=stride, size=format_size(size))
    return Panel(
        f"level-{level}",
        "",
        (0, 0, width / stride, height / stride),
        [build_boxes(styles.BOX if is_chosen else UNSELECTED_BOX, np.divide(explanation.roi.box, stride))],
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
    shared.build_toolbar,
    declare_inputs,
    normalize_state=sources.normalize_selection,
)
