"""Mask R-CNN: RoIAlign, and a mask that is pasted back onto the image (He et al. 2017)."""

from dataclasses import replace

import numpy as np

from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.pages import overlays, panels, sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.blocks import Paragraph, PipelineNode, Scene
from roi_viz.scene.formatting import format_size
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import highlight_color

POOLED_GRID, MASK_GRID = (14, 14), (28, 28)
MASK = styles.Style(styles.GREEN, 0, fill_opacity=0.55)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    roi = replace(explanation.roi, method=get_method("roi_align", aligned=True), grid=POOLED_GRID)
    # No trained mask head is available, so the thresholded channel stands in for its output.
    fine_values = replace(roi, grid=MASK_GRID).values
    mask_boxes = overlays.list_mask_boxes(fine_values > fine_values.mean(), explanation.box)
    channel = explanation.feature_map.get_channel_name(explanation.channel)
    pooled = shared.build_values_panel(roi, gettext("2. RoIAlign"))
    pasted = panels.build_image_close_up(
        explanation,
        "mask",
        gettext("3. A mask, pasted back"),
        [build_boxes(MASK, mask_boxes), build_boxes(styles.BOX, explanation.box)],
        margin=roi.stride,
    )
    figures = [
        shared.build_image_panel(explanation),
        replace(
            pooled,
            id="pooled",
            subtitle=f"{format_size(POOLED_GRID)}, {channel}",
            shapes=pooled.shapes[:1],
            weight=0.67,
        ),
        replace(
            pasted, subtitle=gettext("{grid}, stretched over the box").format(grid=format_size(MASK_GRID)), weight=0.67
        ),
    ]
    nodes = [
        *shared.list_backbone_nodes(explanation),
        PipelineNode(gettext("RoIAlign, each box"), shared.format_map_shape(explanation, POOLED_GRID), True),
        PipelineNode(gettext("Mask head"), gettext("{grid} for each class").format(grid=format_size(MASK_GRID))),
        PipelineNode(gettext("Paste"), format_size(explanation.image.size)),
    ]
    edge_shifts = measure_roi_error(replace(roi, method=METHODS["roi_pool"])).edge_shift[0]
    result = gettext(
        "<mask>The mask</mask> is stretched over <box>the box</box>, so its features must come from exactly there. "
        "RoIAlign's do. With RoIPool, an edge of the area read would be <b>{shift:.0f} px</b> off."
    )
    note = gettext(
        "No trained mask head is available here. This mask is no prediction: it marks where the channel is above "
        "its mean."
    )
    shift = np.abs(edge_shifts / explanation.resizing.factors).max()
    conclusion = [
        shared.describe_result(result, shift=shift, mask=highlight_color(MASK.color)),
        Paragraph(note, "note"),
    ]
    return shared.compose_scene(nodes, figures, conclusion)


MASK_RCNN_TAB = Tab(
    "mask_rcnn",
    "Mask R-CNN",
    mark_message("Mask R-CNN (2017) needed exact positions for masks, so RoIAlign does not round."),
    mark_message("Drag the box."),
    build_scene,
    shared.build_toolbar,
    sources.declare_features,
    normalize_state=sources.normalize_selection,
)
