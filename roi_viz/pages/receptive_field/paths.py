"""Paths: how many routes through the layers connect each pixel to the chosen cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from roi_viz.arrays import Box
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.fields import ReceptiveField
from roi_viz.pages import sources
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.receptive_field import controls, figures
from roi_viz.pages.receptive_field.selection import Target, get_target, has_box_target
from roi_viz.pages.state import AppState
from roi_viz.scene.axes import compute_value_ticks, compute_view_around
from roi_viz.scene.blocks import Group, Panel, Paragraph, Scene, Text, create_column
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Raster
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import format_text


@dataclass(frozen=True, eq=False)
class PathCounts:
    """Boxes are in network-input pixels."""

    raster: Raster  # the counts within `visible_field`
    visible_field: Box  # the receptive field, clipped to the network's input
    core: Box  # where 95% of the paths start


@dataclass(frozen=True)
class PathsRequest(InputRequest[PathCounts | None]):
    """The paths to the target's cells, or None if the backbone's receptive field is global or unknown."""

    label = mark_message("Counting paths")
    is_optional = True

    features: FeaturesRequest
    target: Target


def get_paths_request(state: AppState, environment: Environment) -> PathsRequest:
    return PathsRequest(sources.get_features_request(state, environment), get_target(state, environment))


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    request = get_paths_request(state, environment)
    return [request.features, request]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation, request = sources.build_explanation(state, inputs), get_paths_request(state, inputs.environment)
    if not explanation.backbone.has_receptive_field:
        return figures.build_unavailable_scene(explanation)
    if request in inputs.errors:
        raise inputs.errors[request]
    field, counts = ReceptiveField(explanation.backbone, request.target.select_cells(explanation)), inputs.get(request)
    core = [build_boxes(figures.PATH_CORE, counts.core / explanation.resizing.factors)] if counts else []
    image = figures.build_image_panel(explanation, field, has_box=False, extra_shapes=core)
    # Counting takes too long to follow the pointer, so only a click selects.
    image = replace(image, pointer="click", subtitle=gettext("Click a pixel to choose its cells"))
    map_strip = figures.build_map_strip(explanation, field.cells, has_box_target(state), is_hoverable=False)
    if has_box_target(state):
        image = replace(image, key_changes={})
    summary = [_describe_core(field, counts)]
    if note := explanation.backbone.receptive_field_note:
        summary.append(Paragraph(note, "note"))
    columns = [
        create_column(image, map_strip, weight=1.25),
        create_column(_build_counts_panel(field, counts), Text("summary", summary, min_lines=3)),
    ]
    return Scene(create_column(Group("flow", columns)))


def _build_counts_panel(field: ReceptiveField, counts: PathCounts | None) -> Panel:
    x1, _, x2, _ = box = counts.visible_field if counts else field.box
    view = compute_view_around(box, 1, (x2 - x1) * 0.03)
    return Panel(
        "paths",
        gettext("2. The number of paths from each pixel"),
        view,
        [build_boxes(figures.FIELD, field.box), build_boxes(figures.PATH_CORE, [counts.core] if counts else [])],
        counts.raster if counts else None,
        subtitle=gettext("Black is none, and the brightest color the most"),
        description=gettext("The routes through the layers from each pixel to the cells: connections, not weights."),
        x_ticks=compute_value_ticks(view[0], view[2]),
        y_ticks=compute_value_ticks(view[1], view[3]),
    )


def _describe_core(field: ReceptiveField, counts: PathCounts | None) -> Paragraph:
    if counts is None:
        return Paragraph(gettext("Counting the paths…"), "note", "roi-core")
    x1, y1, x2, y2 = counts.core
    template = gettext(
        "In theory the <field>receptive field</field> is <b>{field_size} px</b>. <core>95% of the paths</core> start "
        "within <b>{core_size} px</b>, which is {fraction:.0%} of its area. This counts connections, not weights."
    )
    text = format_text(
        template,
        field_size=format_size(field.size),
        core_size=format_size((y2 - y1, x2 - x1)),
        fraction=(y2 - y1) * (x2 - x1) / (field.size[0] * field.size[1]),
        **figures.TAGS,
    )
    return Paragraph(text, test_id="roi-core")


PATHS_TAB = Tab(
    "paths",
    mark_message("Paths"),
    mark_message("The middle of a receptive field counts most."),
    mark_message("Click the image or the map."),
    build_scene,
    controls.build_toolbar,
    declare_inputs,
    controls.resolve_point,
    sources.normalize_selection,
)
