"""The main view of Explore: the box, its cells, the pooled values and the prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import panels, sentences, settings, sources
from roi_viz.pages.explore import details, figures
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.panels import Selection
from roi_viz.pages.prediction import build_prediction, get_prediction_request
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_standard_toolbar
from roi_viz.scene.blocks import Block, Group, Panel, Paragraph, Scene, Text, create_column
from roi_viz.scene.controls import Button
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.text import Changes, format_text


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    prediction = get_prediction_request(state, environment)
    return [sources.get_features_request(state, environment), *([prediction] if prediction else [])]


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    tour = Button("tour", gettext("Start the 2-minute tour"), {"lesson": "tour", "step": "1"}, appearance="primary")
    return [*build_standard_toolbar(state, inputs), tour]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    selection = Selection.from_state(state, explanation.roi)
    image, feature_map, output = figures.build_main_panels(explanation, selection, state[settings.ZOOM])
    image = panels.zoom_image_panel(image, state[settings.IMAGE_ZOOM])
    prediction = build_prediction(state, inputs, gettext("4. What the network says"))
    mapping = Text("mapping", [sentences.describe_mapping(explanation.roi, explanation)], min_lines=1.7)
    sample = _build_sample_blocks(explanation, selection)
    whole_map, last_column = _build_whole_map(explanation), [output, prediction]
    if sample and state[settings.DETAILS] == "sample":
        last_column = [replace(sample[0], title=gettext("3. One sample's four cells"), height=0.85), sample[1]]
    elif sample:
        beside_sample = create_column(sample[1], None if state[settings.PRESENT] else whole_map, weight=1.5)
        whole_map = Group("strip", [sample[0], beside_sample])
    columns = [
        create_column(image, _build_summary(explanation, selection), mapping, weight=image.weight),
        create_column(feature_map, whole_map, weight=feature_map.weight),
        create_column(*last_column, weight=output.weight),
    ]
    opened = details.build_details(state, explanation, selection, inputs.is_preview)
    below = Group("column", [opened], is_below_fold=True) if opened else None
    links = details.build_links(state, has_samples=bool(sample))
    return Scene(create_column(Group("flow", columns), replace(links, is_below_fold=state[settings.PRESENT]), below))


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    explanation = sources.build_explanation(state, inputs)
    if point.panel == "output":
        return panels.select_output_point(explanation.grid, point.x, point.y)
    cell_width, cell_height = explanation.cell_size[:2] if point.panel == "image" else (1, 1)
    return panels.select_map_point(explanation.roi, point.x / cell_width, point.y / cell_height)


def list_downloads(_state: AppState) -> Mapping[str, str]:
    return {
        "gif": mark_message("Bin by bin (GIF)"),
        "npz": mark_message("Arrays (.npz)"),
        "torchvision": mark_message("torchvision code"),
        "numpy": mark_message("NumPy code"),
    }


def _build_summary(explanation: Explanation, selection: Selection) -> Text:
    roi = explanation.roi
    format_number = panels.create_cell_formatter(Heatmap.from_plane(roi.plane))
    remarks = sentences.list_remarks(roi, settings.BOX.name, explanation.box)
    paragraphs = [_describe_footprint(explanation), sentences.describe_bin(roi, selection.bin_index, format_number)]
    if "field" in selection.overlays:
        paragraphs.append(details.describe_field(explanation, selection))
    return Text("summary", [*paragraphs, *remarks], min_lines=3.4)


def _describe_footprint(explanation: Explanation) -> Paragraph:
    x1, y1, x2, y2 = explanation.box
    left, top, right, bottom = (explanation.roi.footprint * explanation.cell_size).tolist()
    x_shift, y_shift = (left + right - x1 - x2) / 2, (top + bottom - y1 - y2) / 2
    if explanation.roi.is_quantized:
        template = gettext(
            "<box>The box</box> is rounded to <footprint>whole cells</footprint>, so the network reads an area "
            "{width:.0f} px wide and {height:.0f} px high, {shift:.0f} px off center."
        )
    elif max(abs(x_shift), abs(y_shift)) < 0.05:
        template = gettext("<box>The box</box> is not rounded: its bins span <footprint>exactly that area</footprint>.")
    else:
        template = gettext(
            "<box>The box</box> is not rounded, but <footprint>the area read</footprint> is {shift:.0f} px off center."
        )
    shift = (x_shift**2 + y_shift**2) ** 0.5
    return Paragraph(format_text(template, width=right - left, height=bottom - top, shift=shift, **sentences.TAGS))


def _build_whole_map(explanation: Explanation) -> Group:
    roi = explanation.roi
    caption = gettext("The whole map: {rows} rows × {columns} columns, one cell for every {stride} input pixels")
    caption = caption.format(rows=roi.map_size[0], columns=roi.map_size[1], stride=explanation.backbone.stride)
    origin = gettext("Features: {origin}").format(origin=gettext(explanation.feature_map.origin))
    notes = Text("map-caption", [Paragraph(caption, "note"), Paragraph(origin, "note")], weight=1.6)
    return Group("strip", [figures.build_overview_panel(roi), notes], "whole-map")


def _build_sample_blocks(explanation: Explanation, selection: Selection) -> tuple[Panel, Text] | None:
    """Return the selected sample's four cells and their bilinear sum, or None if no samples are shown."""
    roi = explanation.roi
    if "maxima" not in selection.overlays or (selected := selection.get_sample(roi)) is None:
        return None
    format_number = panels.create_cell_formatter(Heatmap.from_plane(roi.plane))
    sample_sum = Text("sample-sum", [sentences.describe_sample(roi, *selected, format_number)], min_lines=3)
    return figures.build_sample_panel(roi, selected[1]), sample_sum


POOLING_TAB = Tab(
    "pool",
    mark_message("Your box"),
    mark_message("RoI pooling turns any box into a fixed-size feature."),
    mark_message("Drag the box, or draw a new one."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    sources.normalize_selection,
    list_downloads,
)
