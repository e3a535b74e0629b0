"""SPP-net: a pyramid of grids turns any box into one vector (He et al. 2014)."""

from dataclasses import replace

import numpy as np

from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.methods import METHODS
from roi_viz.pages import overlays, panels, sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.blocks import Group, Paragraph, PipelineNode, Scene, create_column
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import build_boxes

# The side of each grid of the paper's detector, and the style that links it to its part of the vector.
LEVEL_STYLES = {
    1: styles.Style(styles.ORANGE),
    2: styles.Style(styles.PINK),
    3: styles.Style(styles.GREEN),
    6: styles.Style(styles.SKY),
}
VECTOR_SHAPE = (2, 25)  # the 50 values in two rows, so that their numbers fit


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    rois = {side: replace(explanation.roi, method=METHODS["sppnet"], grid=(side, side)) for side in LEVEL_STYLES}
    close_ups = [
        replace(
            shared.build_bins_close_up(
                f"level-{side}",
                roi,
                1.1,
                [overlays.build_bin_edges(roi, style=LEVEL_STYLES[side]), *overlays.build_argmax_markers(roi, None)],
            ),
            subtitle=format_size(roi.grid),
            height=0.62,
        )
        for side, roi in rois.items()
    ]
    vector = np.concatenate([roi.values.ravel() for roi in rois.values()])
    heatmap = replace(Heatmap.from_plane(explanation.roi.plane), values=vector.reshape(VECTOR_SHAPE))
    vector_panel = panels.build_output_panel(heatmap, None, gettext("3. All maxima in one vector"), "vector")
    sides = np.repeat(list(rois), np.square(list(rois))).reshape(VECTOR_SHAPE)
    inset = np.array([0.04, 0.04, -0.04, -0.04])
    outlines = [
        build_boxes(style, overlays.list_mask_boxes(sides == side, vector_panel.view) + inset)
        for side, style in LEVEL_STYLES.items()
    ]
    channel = explanation.feature_map.get_channel_name(explanation.channel)
    pyramid = create_column(
        shared.build_heading("pyramid-heading", gettext("2. The same cells, cut four ways"), channel),
        Group("strip", close_ups, "pyramid"),
        replace(vector_panel, shapes=[*vector_panel.shapes, *outlines]),
        weight=2.2,
    )

    channel_count, (x1, y1, x2, y2) = explanation.feature_map.channel_count, rois[1].cells
    length = channel_count * len(vector)
    nodes = [
        *shared.list_backbone_nodes(explanation),
        PipelineNode(gettext("Pyramid, each box"), f"{channel_count} × (1 + 4 + 9 + 36)", is_highlighted=True),
        PipelineNode(gettext("Fully connected layers"), gettext("{count:,} inputs").format(count=length)),
    ]
    result = gettext(
        "<box>The box</box> covers {rows} rows and {columns} columns. Like any other box, it becomes {bin_count} "
        "values for each channel: a vector of <b>{length:,}</b>."
    )
    conclusion = [
        shared.describe_result(result, rows=y2 - y1 + 1, columns=x2 - x1 + 1, bin_count=len(vector), length=length),
        Paragraph(gettext("No trained layers for this vector are available here, so there are no scores."), "note"),
        *shared.describe_filters(explanation),
    ]
    return shared.compose_scene(nodes, [shared.build_image_panel(explanation), pyramid], conclusion)


SPPNET_TAB = Tab(
    "sppnet",
    "SPP-net",
    mark_message("SPP-net (2014) removed the warp: a pyramid turns any box into one vector."),
    mark_message("Resize the box."),
    build_scene,
    shared.build_toolbar,
    sources.declare_features,
    normalize_state=sources.normalize_selection,
)
