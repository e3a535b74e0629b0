"""Mask R-CNN: RoIAlign, and a mask that is pasted back onto the image (He et al. 2017)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.preprocessing import Resizing
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import panels, settings, sources
from roi_viz.pages.detectors import detector_choice, shared
from roi_viz.pages.detectors.parameters import REPLACEMENT
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.second_stage import HeadView, build_pasted_mask
from roi_viz.pages.detectors.pipeline.view import PipelineView
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Block, Panel, Paragraph, PipelineNode, Scene, Text
from roi_viz.scene.formatting import format_size

PAPER_GRID = (14, 14)


def _create_view(state: AppState, inputs: Inputs) -> PipelineView:
    return PipelineView(state.replace_values({settings.FOLLOWED: "box", REPLACEMENT: ""}), inputs)


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    if not environment.has_server:
        return sources.declare_features(state, environment)
    view = _create_view(state, Inputs(environment))
    return [*detector_choice.declare_pipeline(view.state, environment), *filter(None, [view.drawn_request])]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    if not inputs.environment.has_server:
        return _build_site_scene(state, inputs)
    view = _create_view(state, inputs)
    head, resizing = HeadView(view), inputs[view.request].pyramid.resizing
    output = head.output
    outlines = head.build_output_shapes()
    blocks: list[Block] = [panels.build_box_panel(view.image, head.box, outlines, gettext("1. A box on the image"))]
    nodes = [PipelineNode(gettext("Image"), format_size((3, *resizing.padded_size)))]
    if "mask" not in view.config.poolers:
        conclusion = figures.describe_stage(gettext("This detector has no mask head."))
    elif output is None or output.mask is None:
        conclusion = head.describe_ending()
    else:
        roi, _, feature_map = head.pool_box(tuple(output.refined_box.tolist()), "mask")
        blocks += [
            _build_pooled_panel(roi, feature_map.get_channel_name(head.get_channel(feature_map))),
            build_pasted_mask(view, output.mask, output.refined_box)[0],
        ]
        nodes += [
            PipelineNode(gettext("Box head"), view.class_names[output.label]),
            PipelineNode(gettext("Pooling, each box"), format_size((feature_map.channel_count, *roi.grid)), True),
            PipelineNode(
                gettext("Mask head"), gettext("{grid} for each class").format(grid=format_size(output.mask.shape))
            ),
            PipelineNode(gettext("Paste"), format_size(view.image.size)),
        ]
        template = gettext(
            "<mask>The mask</mask> is stretched over <kept>the refined box</kept>, so its features must come from "
            "there. With RoIPool, an edge of the area read is <b>{shift:.0f} px</b> off."
        )
        conclusion = figures.describe_stage(template, shift=_measure_roi_pool_shift(roi, resizing))
    return shared.compose_detector_scene(state, inputs, nodes, blocks, conclusion)


def _build_site_scene(state: AppState, inputs: Inputs) -> Scene:
    """Return RoIAlign on the backbone's map, since the static site has no detector."""
    explanation = sources.build_explanation(state, inputs)
    roi = replace(explanation.roi, method=get_method("roi_align", aligned=True), grid=PAPER_GRID)
    blocks: list[Block] = [
        shared.build_image_panel(explanation),
        _build_pooled_panel(roi, explanation.feature_map.get_channel_name(explanation.channel)),
        Text("close-up", [Paragraph(gettext(shared.SITE_NOTE), "note")], weight=0.5),
    ]
    pooling = PipelineNode(gettext("Pooling, each box"), shared.format_map_shape(explanation, PAPER_GRID), True)
    template = gettext(
        "A mask is stretched over <box>the box</box>, so its features must come from there. With RoIPool, an edge of "
        "the area read is <b>{shift:.0f} px</b> off."
    )
    conclusion = shared.describe_result(template, shift=_measure_roi_pool_shift(roi, explanation.resizing))
    return shared.compose_scene([*shared.list_backbone_nodes(explanation), pooling], blocks, [conclusion])


def _build_pooled_panel(roi: PooledRoI, channel: str) -> Panel:
    panel = shared.build_values_panel(roi, f"2. {roi.method.label}")
    subtitle = f"{format_size(roi.grid)}, {channel}"
    return replace(panel, id="pooled", subtitle=subtitle, shapes=panel.shapes[:1], weight=figures.CLOSE_UP_WEIGHT)


def _measure_roi_pool_shift(roi: PooledRoI, resizing: Resizing) -> float:
    """Return the largest distance between an edge of the box and of RoIPool's footprint, in image pixels."""
    edge_shifts = measure_roi_error(replace(roi, method=METHODS["roi_pool"])).edge_shift[0]
    return float(np.abs(edge_shifts / resizing.factors).max())


MASK_RCNN_TAB = Tab(
    "mask_rcnn",
    "Mask R-CNN",
    mark_message("Mask R-CNN (2017) needed exact positions for masks, so RoIAlign does not round."),
    mark_message("Drag the box."),
    build_scene,
    lambda state, inputs: (shared.build_detector_toolbar if inputs.environment.has_server else shared.build_toolbar)(
        state, inputs
    ),
    declare_inputs,
)
