"""The layout and the parts that the detectors' tabs have in common."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz.arrays import Size
from roi_viz.explanation import Explanation, ImageFeatures
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.features import FILTERS_ORIGIN
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, panels, sentences
from roi_viz.pages.detectors import detector_choice
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_standard_toolbar
from roi_viz.scene.blocks import Block, Group, Panel, Paragraph, Pipeline, PipelineNode, Scene, Text, create_column
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Shape
from roi_viz.scene.text import format_text

CLOSE_UP_RASTER_SIDE = 96
SITE_NOTE = mark_message("The trained detector needs the full app, so only the geometry is shown.")


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    """Each detector has its own method and grid, so only the image and the backbone can be chosen."""
    return build_standard_toolbar(state, inputs, ("image", "backbone"))


def build_detector_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    *image_controls, more = build_standard_toolbar(state, inputs, ("image",))
    detector = detector_choice.build_detector_select(state, inputs.environment)
    return [*image_controls, *([detector] if inputs.environment.has_server else []), more]


def compose_detector_scene(
    state: AppState, inputs: Inputs, nodes: Sequence[PipelineNode], figures: Sequence[Block], conclusion: Paragraph
) -> Scene:
    """Return the scene of a tab that shows the state's detector."""
    environment = inputs.environment
    note = detector_choice.describe_training_domain(state, environment)
    paragraphs = [conclusion, note if environment.has_server else Paragraph(gettext(SITE_NOTE), "note")]
    scene = compose_scene(nodes, figures, list(filter(None, paragraphs)))
    return replace(scene, notices=detector_choice.list_image_notices(state, environment))


def describe_filters(features: ImageFeatures) -> list[Paragraph]:
    """Say that the channels are not the backbone's, if they are those of the built-in filters."""
    note = gettext(
        "{count} built-in filters stand in for {backbone}, so the number of channels is theirs, not its own."
    )
    text = note.format(count=features.feature_map.channel_count, backbone=gettext(features.backbone.title))
    return [Paragraph(text, "note")] if features.feature_map.origin == FILTERS_ORIGIN else []


def compose_scene(nodes: Sequence[PipelineNode], figures: Sequence[Block], conclusion: Sequence[Paragraph]) -> Scene:
    return Scene(
        create_column(Pipeline("pipeline", nodes), Group("flow", figures), Text("conclusion", conclusion, min_lines=3))
    )


def list_backbone_nodes(explanation: Explanation) -> list[PipelineNode]:
    """Return the first two steps of every detector that shares one feature map among its boxes."""
    has_filters = explanation.feature_map.origin == FILTERS_ORIGIN
    backbone = gettext("Stand-in filters, once") if has_filters else gettext("Backbone, once")
    return [
        PipelineNode(gettext("Image"), format_size((3, *explanation.resizing.padded_size))),
        PipelineNode(backbone, format_map_shape(explanation, explanation.roi.map_size)),
    ]


def format_map_shape(explanation: Explanation, size: Size) -> str:
    return format_size((explanation.feature_map.channel_count, *size))


def build_image_panel(explanation: Explanation, shapes: Sequence[Shape] = ()) -> Panel:
    return panels.build_image_panel(explanation, shapes, gettext("1. A box on the image"))


def build_bins_close_up(panel_id: str, roi: PooledRoI, aspect: float, shapes: Sequence[Shape] = ()) -> Panel:
    """Return the cells around the box with its bins, under `shapes`."""
    view = panels.compute_close_up_view(roi, aspect)
    raster = Heatmap.from_plane(roi.plane).build_raster(view, CLOSE_UP_RASTER_SIDE)
    return Panel(panel_id, "", view, [overlays.build_bin_edges(roi), overlays.build_box_outline(roi), *shapes], raster)


def build_values_panel(roi: PooledRoI, title: str) -> Panel:
    return panels.build_output_panel(replace(Heatmap.from_plane(roi.plane), values=roi.values), None, title)


def build_heading(block_id: str, title: str, subtitle: str) -> Text:
    """Return the caption of a figure that consists of several panels."""
    return Text(block_id, [Paragraph(title, "heading"), Paragraph(subtitle, "note")])


def describe_result(template: str, **values: object) -> Paragraph:
    return Paragraph(format_text(template, **values, **sentences.TAGS), test_id="roi-conclusion")
