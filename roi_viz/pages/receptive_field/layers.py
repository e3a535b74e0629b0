"""Layers: the receptive field on the image, and how each layer widens it."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz.arrays import Box
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.fields import FieldStep, ReceptiveField
from roi_viz.models.layers import Window
from roi_viz.pages import panels, settings, sources
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.receptive_field import controls, figures
from roi_viz.pages.receptive_field.selection import HIGHLIGHTED_LAYER, get_target, has_box_target
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links
from roi_viz.scene.blocks import Group, Paragraph, Scene, Table, TableRow, Text, create_column, create_row
from roi_viz.scene.formatting import format_coordinate, format_range, format_size
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Changes, RichText, Span, format_text

CLOSE_UP_WEIGHT = 0.72
_TABLE_HEADINGS = (
    (mark_message("Layer"), ""),
    (mark_message("Kernel"), mark_message("The window's height × width, in cells of the layer's input.")),
    (mark_message("Stride"), mark_message("How far the window moves at each step.")),
    (mark_message("Padding"), mark_message("Zeros added before and after; ceil marks a size that rounds up.")),
    (mark_message("Map"), mark_message("The layer's output, height × width.")),
    (
        mark_message("Total stride"),
        mark_message("Pixels between neighboring cells: the product of the strides so far."),
    ),
    (mark_message("Field"), mark_message("What one cell of this layer sees, in pixels.")),
    (mark_message("Center of cell 0"), mark_message("The pixel in the middle of the first cell's field.")),
    (
        mark_message("(r − 1) × stride + kernel"),
        mark_message("How many input cells a window of r output cells needs, along x."),
    ),
)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    if not explanation.backbone.has_receptive_field:
        return figures.build_unavailable_scene(explanation)
    field = _select_field(state, inputs, explanation)
    steps, layer_name, has_box = field.steps, state[HIGHLIGHTED_LAYER], has_box_target(state)
    nested = figures.build_nested_panel(explanation, field, steps, layer_name)
    map_strip = figures.build_map_strip(explanation, field.cells, has_box)
    conclusion = _describe_field(explanation, field)
    examples = controls.build_example_buttons(inputs.environment)
    links = build_details_links(state, {"table": gettext("Layer by layer")}, *examples)
    if state[settings.DETAILS] == "table":
        # The table replaces two figures, so that its rows stay in view with the outlines that they highlight.
        nested = replace(nested, title=gettext("1. Each layer widens the field"), height=0.7)
        row = create_row(create_column(nested, map_strip, weight=0.36), _build_table(explanation, steps, layer_name))
        return Scene(create_column(row, Text("summary", conclusion[:-1]), links))
    highlighted = [step for step in steps if step.layer.name == layer_name]
    outline = build_boxes(figures.HIGHLIGHTED_OUTLINE, figures.get_step_areas(explanation, highlighted))
    image = figures.build_image_panel(explanation, field, has_box, [outline])
    side_view = figures.build_side_view(field, steps, layer_name)
    widths = [_describe_widths(field), _describe_step(highlighted[0]) if highlighted else _describe_rule()]
    columns = [
        create_column(image, Text("summary", conclusion, min_lines=4.6)),
        create_column(nested, map_strip, weight=CLOSE_UP_WEIGHT),
        create_column(side_view, Text("widths", widths, min_lines=4.6), weight=CLOSE_UP_WEIGHT),
    ]
    return Scene(create_column(Group("flow", columns), links))


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    if point.panel not in ("nested", "cone"):
        return controls.resolve_point(state, inputs, point)
    explanation = sources.build_explanation(state, inputs)
    if not explanation.backbone.has_receptive_field or not (steps := _select_field(state, inputs, explanation).steps):
        return {}
    if point.panel == "nested":
        index = panels.find_nearest_outline(figures.get_step_areas(explanation, steps), point.x, point.y)
    else:
        index = len(steps) - 1 - min(max(round(point.x), 0), len(steps) - 1)
    return {HIGHLIGHTED_LAYER.name: steps[index].layer.name}


def _select_field(state: AppState, inputs: Inputs, explanation: Explanation) -> ReceptiveField:
    return ReceptiveField(explanation.backbone, get_target(state, inputs.environment).select_cells(explanation))


def _describe_field(explanation: Explanation, field: ReceptiveField) -> list[Paragraph]:
    """Return the conclusion: the size of the field, then how it compares with the image."""
    rows, columns = field.cells
    if len(rows) == len(columns) == 1:
        template = gettext(
            "<cells>The cell</cells> in row {rows}, column {columns} sees <b>{size} px</b> of the network's input: its "
            "<field>receptive field</field>."
        )
    else:
        template = gettext(
            "<cells>The cells</cells> in rows {rows}, columns {columns} see <b>{size} px</b> of the network's input: "
            "their <field>receptive field</field>."
        )
    ranges = {"rows": format_range(rows.start, rows.stop), "columns": format_range(columns.start, columns.stop)}
    size = Paragraph(format_text(template, size=format_size(field.size), **ranges, **figures.TAGS), test_id="roi-field")
    height, width = explanation.resizing.size
    visible_area = _compute_overlap_area(field.box, height, width)
    padded_fraction = 1 - visible_area / (field.size[0] * field.size[1])
    if padded_fraction > 0:
        template = gettext("The field covers {covered:.0%} of the image, and {padded:.0%} of it lies in the padding.")
    else:
        template = gettext(
            "The field covers {covered:.1%} of the image, and is {ratio:.1f} times as wide as its cells."
        )
    ratio = field.size[1] / (len(columns) * explanation.backbone.stride)
    coverage = template.format(covered=visible_area / (height * width), padded=padded_fraction, ratio=ratio)
    notes = [Paragraph(note, "note", "roi-field-note")] if (note := explanation.backbone.receptive_field_note) else []
    return [size, *notes, Paragraph(coverage, test_id="roi-coverage")]


def _compute_overlap_area(box: Box, height: int, width: int) -> float:
    x1, y1, x2, y2 = box
    return max(min(x2, width) - max(x1, 0), 0) * max(min(y2, height) - max(y1, 0), 0)


def _describe_widths(field: ReceptiveField) -> Paragraph:
    template = gettext("Its width, going back block by block: <b>{widths}</b>")
    return Paragraph(format_text(template, widths=" → ".join(map(str, field.widths))), test_id="roi-widths")


def _describe_rule() -> Paragraph:
    text = gettext("A window of r cells needs (r − 1) × stride + kernel cells of the layer before.")
    return Paragraph(text, "note")


def _describe_step(step: FieldStep) -> Paragraph:
    template = gettext("Through <layer>{name}</layer>: {calculation} <b>{width}</b> cells.")
    values = {"name": step.layer.name, "calculation": _format_calculation(step), "width": step.width}
    return Paragraph(format_text(template, **values, **figures.TAGS), test_id="roi-step")


def _format_calculation(step: FieldStep) -> str:
    """Return the text before a step's input width. The formula does not hold for upsampling."""
    window, output_width = step.layer.columns, len(step.output[1])
    if (output_width - 1) * window.stride + window.span != step.width:
        return f"{output_width} →"
    return f"({output_width} − 1) × {window.stride} + {window.span} ="


def _build_table(explanation: Explanation, steps: Sequence[FieldStep], highlighted_layer: str) -> Table:
    backbone = explanation.backbone
    sizes = backbone.sizes(*explanation.resizing.padded_size)
    # After upsampling, fields differ from cell to cell, and `layer_fields` holds an upper bound.
    upsampling_indices = [index for index, step in enumerate(steps) if type(step.layer.columns) is not Window]
    rows = []
    for index, step in enumerate(steps):
        name, (y_window, x_window) = step.layer.name, step.layer.windows
        y_field, x_field = backbone.layer_fields[name]
        kernel = _format_pair(y_window.kernel, x_window.kernel)
        if (dilation := _format_pair(y_window.dilation, x_window.dilation)) != "1":
            kernel = gettext("{kernel}, dilation {dilation}").format(kernel=kernel, dilation=dilation)
        paddings = ("+".join(map(str, dict.fromkeys((w.padding_before, w.padding_after)))) for w in step.layer.windows)
        cells: list[RichText] = [
            name,
            kernel,
            _format_pair(y_window.stride, x_window.stride),
            _format_pair(*paddings) + (" (same)" if x_window.is_same else " (ceil)" if x_window.ceil_mode else ""),
            "{}×{}".format(*sizes[name]),
            _format_pair(y_field.stride, x_field.stride),
            "≤ " * (index <= max(upsampling_indices, default=-1)) + _format_pair(y_field.size, x_field.size),
            format_coordinate(x_field.center),
            (f"{_format_calculation(step)} ", Span(str(step.width), is_bold=True)),
        ]
        rows.append(TableRow(cells, {HIGHLIGHTED_LAYER.name: name}, True, name == highlighted_layer))
    headings = [Span(gettext(label), tooltip=gettext(tooltip)) for label, tooltip in _TABLE_HEADINGS]
    return Table("layer-steps", headings, rows, gettext("2. From the map back to the image"), height=1.05)


def _format_pair(along_y: object, along_x: object) -> str:
    return str(along_x) if along_y == along_x else f"{along_y} × {along_x}"


LAYERS_TAB = Tab(
    "layers",
    mark_message("Layers"),
    mark_message("A cell sees far more of the image than its own square."),
    mark_message("Point at the image, or at a layer."),
    build_scene,
    controls.build_toolbar,
    sources.declare_features,
    resolve_point,
    sources.normalize_selection,
)
