"""R-FCN: each bin reads its own group of channels (Dai et al. 2016)."""

from dataclasses import replace

import numpy as np

from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.methods import POSITION_SENSITIVE_METHODS
from roi_viz.ops.pooling import ps_roi_pool
from roi_viz.pages import overlays, panels, sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Group, Panel, Paragraph, PipelineNode, Scene, create_strips
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap

GRID_SIDE = 3  # as in the paper's figures
CLASS_COUNT = 21  # Pascal VOC's 20, and the background


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation, grid = sources.build_explanation(state, inputs), (GRID_SIDE, GRID_SIDE)
    feature_map = explanation.feature_map
    roi = replace(explanation.roi, method=POSITION_SENSITIVE_METHODS["ps_roi_pool"], grid=grid)
    channels = np.resize(feature_map.channel_indices[: GRID_SIDE**2], GRID_SIDE**2).tolist()
    planes = np.stack([feature_map.get_plane(channel) for channel in channels])
    values = ps_roi_pool(planes[None], [[0, *roi.box]], grid, 1 / roi.stride)[0, 0]

    first = replace(shared.build_bins_close_up("", roi, 1.4), height=0.31)
    close_ups = [
        replace(
            first,
            id=f"score-map-{index + 1}",
            shapes=[*first.shapes, overlays.build_selected_bin(roi, index)],
            background=Heatmap.from_plane(plane).build_raster(first.view, shared.CLOSE_UP_RASTER_SIDE),
            description=feature_map.get_channel_name(channel),
        )
        for index, (channel, plane) in enumerate(zip(channels, planes, strict=True))
    ]
    heading = shared.build_heading(
        "score-maps-heading", gettext("2. Nine maps, one for each bin"), gettext("Only the pink bin is read from each")
    )
    score_maps = Group("column", [heading, *create_strips(close_ups, GRID_SIDE)], "score-maps", weight=0.9)

    group_count = GRID_SIDE**2 * CLASS_COUNT
    nodes = [
        *shared.list_backbone_nodes(explanation),
        PipelineNode(gettext("Score maps, once"), format_size((group_count, *roi.map_size))),
        PipelineNode(gettext("PS RoIPool, each box"), format_size((CLASS_COUNT, *grid)), is_highlighted=True),
        PipelineNode(gettext("Vote: the mean"), gettext("{count:,} class scores").format(count=CLASS_COUNT)),
    ]
    heatmap = Heatmap.from_plane(values)
    result = gettext(
        "<bin>Each bin</bin> takes the mean of its own map, and the nine bins vote with their mean, <b>{vote}</b>. No "
        "learned layer runs for each box."
    )
    note = gettext(
        "A trained R-FCN has nine such maps for each class, each responding to one part of the object. No such weights "
        "are available here, so nine of the backbone's channels stand in, and the vote is not a class score."
    )
    vote = panels.create_cell_formatter(heatmap)(float(values.mean()))
    conclusion = [
        shared.describe_result(result, vote=vote),
        Paragraph(note, "note"),
        *shared.describe_filters(explanation),
    ]
    return shared.compose_scene(
        nodes, [shared.build_image_panel(explanation), score_maps, _build_output(heatmap)], conclusion
    )


def _build_output(heatmap: Heatmap) -> Panel:
    panel = panels.build_output_panel(heatmap, None, gettext("3. One value per bin"))
    return replace(panel, subtitle=gettext("each from another map"), weight=0.5)


RFCN_TAB = Tab(
    "rfcn",
    "R-FCN",
    mark_message("R-FCN (2016) removed the layers that ran for each box: every bin has its own map."),
    mark_message("Drag the box."),
    build_scene,
    shared.build_toolbar,
    sources.declare_features,
    normalize_state=sources.normalize_selection,
)
