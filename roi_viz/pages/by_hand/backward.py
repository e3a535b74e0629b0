"""Backward: the output's gradient, routed to the cells that gave the output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array, Cell
from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.io.matrices import widen_dtype
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, panels, sentences, settings
from roi_viz.pages.by_hand import controls, figures, matrix_state
from roi_viz.pages.by_hand.cell_labels import NumberFormat
from roi_viz.pages.by_hand.matrix_state import GRADIENT, REGION, SECOND_REGION, STRIDE
from roi_viz.pages.codecs import format_box
from roi_viz.pages.explore.pooling import list_downloads
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.panels import Selection
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Group, Menu, Panel, Paragraph, Scene, Text, create_column, create_toolbar
from roi_viz.scene.controls import Button
from roi_viz.scene.formatting import format_coordinate
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Labels, Markers, Shape, build_arrows, build_boxes, stack_columns
from roi_viz.scene.text import format_text, highlight_color

MATRIX_WIDTH, GRADIENT_WIDTH = 500, 225  # in CSS pixels, in a 1366×768 window
MAX_LISTED_TERMS = 8
MAX_ARROW_COUNT = 16
_TAGS = {**sentences.TAGS, "second": highlight_color(styles.SECOND_REGION.color)}


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    editor = controls.build_cell_editor(GRADIENT, matrix_state.get_output_gradient(state), "")
    reset = Button(
        "reset-gradient", gettext("Reset to 1, 2, 3, …"), {GRADIENT.name: ""}, is_disabled=not state[GRADIENT]
    )
    return controls.build_toolbar(state, inputs, [Menu("gradient-menu", gettext("Edit the gradient"), [editor, reset])])


def build_scene(state: AppState, _inputs: Inputs) -> Scene:
    _, _, roi = matrix_state.get_pooling_inputs(state)
    output_gradient = matrix_state.get_output_gradient(state)
    if output_gradient.dtype != roi.plane.dtype:
        roi, output_gradient = replace(roi, plane=widen_dtype(roi.plane)), widen_dtype(output_gradient)
    rois = [roi, *([replace(roi, box=box)] if (box := state[SECOND_REGION]) else [])]
    input_gradient = np.sum([each.backward(output_gradient) for each in rois], axis=0)
    selection, number_format = Selection.from_state(state, roi), NumberFormat.from_arrays(roi.plane, output_gradient)
    rows, columns, _ = roi.get_bin_terms(selection.bin_index)
    cell = selection.cell or ((int(rows[0]), int(columns[0])) if len(rows) else (0, 0))
    flow = [
        _build_input_panel(rois, selection),
        _build_output_gradient_panel(output_gradient, selection, number_format),
        _build_input_gradient_panel(rois, input_gradient, selection.bin_index, cell, number_format),
    ]
    summary = [
        _describe_bin_gradient(roi, output_gradient, selection.bin_index, number_format),
        _describe_cell_gradient(rois, output_gradient, cell, float(input_gradient[cell]), number_format),
        *(sentences.list_remarks(roi, REGION.name, roi.box) or [_describe_result(input_gradient)]),
    ]
    selectors = controls.build_figure_controls(state, selection.bin_index)
    return Scene(
        create_column(
            Group("flow", flow),
            Text("summary", summary, min_lines=3.4),
            build_details_links(state, {"formula": gettext("The formula")}, *selectors, _build_region_controls(state)),
            Text("formula", _describe_formula(roi)) if state[settings.DETAILS] == "formula" else None,
        )
    )


def _build_region_controls(state: AppState) -> Group:
    second, (x1, y1, x2, y2), stride = state[SECOND_REGION], state[REGION], state[STRIDE]
    if second is None:
        # One cell further on, and within the first region where that has room.
        box = x1 + stride, y1 + stride, max(x2, x1 + 2 * stride), max(y2, y1 + 2 * stride)
        button = Button("add-region", gettext("Add a second region"), {SECOND_REGION.name: format_box(box)})
        return create_toolbar(button, id="second-region")
    swapped = {REGION.name: format_box(second), SECOND_REGION.name: state.format_value(REGION)}
    return create_toolbar(
        controls.build_region_field(SECOND_REGION.name, SECOND_REGION.label, second),
        Button("swap-regions", gettext("Swap the regions"), swapped, tooltip=gettext("To drag the other one.")),
        Button("remove-region", gettext("Remove"), {SECOND_REGION.name: ""}, swatch=styles.SECOND_REGION),
        id="second-region",
    )


def _build_second_region(roi: PooledRoI) -> list[Shape]:
    """Return the outline, inset so that both regions stay visible where they coincide, and a dot on each maximum."""
    inset = 0.01 * max(roi.map_size)
    box = np.add(figures.get_drawn_box(roi), (inset, inset, -inset, -inset))
    shapes: list[Shape] = [build_boxes(styles.SECOND_REGION, box)]
    if roi.argmax_indices is not None:
        rows, columns = np.divmod(roi.argmax_indices[roi.argmax_indices >= 0], roi.map_size[1])
        shapes.append(Markers(styles.SECOND_REGION, stack_columns(columns + 0.5, rows + 0.84), 11, 0.22))
    label_point = np.array([((box[0] + box[2]) / 2, box[3] - 0.08)]).clip(0, roi.map_size[::-1])
    return [*shapes, Labels(label_point, [gettext("Region 2")], [styles.SECOND_REGION.color], [styles.BLACK], 13)]


def _build_input_panel(rois: Sequence[PooledRoI], selection: Selection) -> Panel:
    roi, shapes = rois[0], [shape for second in rois[1:] for shape in _build_second_region(second)]
    if not roi.is_quantized:
        shapes += figures.build_weighted_cells(roi, *roi.get_bin_terms(selection.bin_index))
    title = gettext("1. The input, pooled by {method}").format(method=roi.method.label)
    panel = figures.build_matrix_panel(roi, selection, title, MATRIX_WIDTH, shapes)
    subtitle = (
        gettext("A dot is a bin's maximum") if roi.is_quantized else gettext("The selected bin's weights are shown")
    )
    return replace(figures.make_region_draggable(panel, roi, REGION.name), subtitle=subtitle)


def _build_output_gradient_panel(gradient: Array, selection: Selection, number_format: NumberFormat) -> Panel:
    title, heatmap = gettext("2. The output's gradient"), Heatmap.from_plane(gradient)
    return replace(
        figures.build_bins_panel("output-gradient", title, heatmap, selection.bin_index, number_format, GRADIENT_WIDTH),
        subtitle=gettext("∂L/∂y, one number per bin"),
        description=gettext("What the later layers send back. Arrow keys select a bin."),
        weight=GRADIENT_WIDTH / MATRIX_WIDTH,
        height=0.56,
    )


def _build_input_gradient_panel(
    rois: Sequence[PooledRoI], gradient: Array, bin_index: int, cell: Cell, number_format: NumberFormat
) -> Panel:
    roi, heatmap = rois[0], Heatmap.from_plane(gradient)
    shapes: list[Shape] = [figures.build_region_outline(roi), figures.build_selected_bin(roi, bin_index)]
    shapes += [_build_second_region(second)[0] for second in rois[1:]]
    shapes.append(build_boxes(styles.CELL, np.add(overlays.get_cell_box(cell), (0.1, 0.1, -0.1, -0.1))))
    rows, columns, _ = roi.get_bin_terms(bin_index)
    if len(rows) <= MAX_ARROW_COUNT:
        # Arrows start at a corner between cells, and stop short of the numbers.
        center = roi.bin_boxes[roi.unravel_bin(bin_index)].reshape(2, 2).mean(axis=0)
        center = center // 1 if roi.is_quantized else center.round()
        targets = stack_columns(columns + 0.5, rows + 0.5)
        ends = targets + (center - targets).clip(-0.3, 0.3)
        shapes.append(
            build_arrows(replace(styles.SELECTED_BIN, width=2), np.broadcast_to(center, ends.shape), ends, 0.18)
        )
    shapes += number_format.build_labels(heatmap, MATRIX_WIDTH)
    return replace(
        figures.build_cells_panel("input-gradient", gettext("3. The input's gradient"), heatmap, shapes),
        subtitle=gettext("∂L/∂x. Point at a cell for its sum"),
        description=gettext("Each cell's part of the output's gradient. Arrow keys select a cell."),
        pointer="hover",
        key_changes={
            key: panels.select_map_point(roi, cell[1] + dx + 0.5, cell[0] + dy + 0.5, selects_bin=False)
            for key, (dy, dx) in panels.ARROW_KEYS.items()
        },
    )


def _describe_bin_gradient(roi: PooledRoI, gradient: Array, bin_index: int, number_format: NumberFormat) -> Paragraph:
    rows, columns, weights = (array.tolist() for array in roi.get_bin_terms(bin_index))
    if not rows:
        template = gettext("<bin>Bin {number}</bin> reads no cell, so its gradient, <b>{value}</b>, goes nowhere.")
    elif roi.is_quantized:
        template = gettext(
            "<bin>Bin {number}</bin> sends its whole gradient, <b>{value}</b>, to its maximum in row {row}, "
            "column {column}."
        )
    elif roi.method.options.get("mode") == "onnx_max":
        template = gettext(
            "<bin>Bin {number}</bin> sends its gradient, <b>{value}</b>, only to the cell of its largest term, as "
            "weight → (row, column): {terms}."
        )
    elif roi.takes_maximum:
        template = gettext(
            "<bin>Bin {number}</bin> sends its gradient, <b>{value}</b>, only to the cells of its largest sample, as "
            "weight → (row, column): {terms}."
        )
    else:
        template = gettext(
            "<bin>Bin {number}</bin> spreads its gradient, <b>{value}</b>, as weight → (row, column): {terms}."
        )
    terms = [
        f"{format_coordinate(weight)} → ({row}, {column})"
        for row, column, weight in zip(rows[:4], columns, weights, strict=False)
    ]
    text = format_text(
        template,
        number=bin_index + 1,
        value=number_format.format_number(float(gradient.flat[bin_index])),
        row=rows and rows[0],
        column=columns and columns[0],
        terms=", ".join(terms + ["…"] * (len(rows) > len(terms))),
        **_TAGS,
    )
    return Paragraph(text, test_id="roi-bin")


def _describe_cell_gradient(
    rois: Sequence[PooledRoI], gradient: Array, cell: Cell, total: float, number_format: NumberFormat
) -> Paragraph:
    """Return the sum, over regions and bins, that one cell receives."""
    term_templates = gettext("{value} (bin {number})"), gettext("{value} (bin {number} of region 2)")
    terms = []
    for roi, term_template in zip(rois, term_templates, strict=False):
        weights = roi.get_cell_weights(cell)
        for index in np.flatnonzero(weights)[: MAX_LISTED_TERMS + 1].tolist():
            value = number_format.format_number(float(gradient.flat[index]))
            value = value if roi.is_quantized else f"{format_coordinate(weights.flat[index])} × {value}"
            terms.append(term_template.format(value=value, number=index + 1))
    if terms:
        template = gettext("The cell in row {row}, column {column} receives {terms} = <b>{total}</b>.")
    else:
        template = gettext("The cell in row {row}, column {column} affects no output, so it receives <b>0</b>.")
    listed = " + ".join(terms[:MAX_LISTED_TERMS] + ["…"] * (len(terms) > MAX_LISTED_TERMS))
    text = format_text(template, row=cell[0], column=cell[1], terms=listed, total=number_format.format_number(total))
    return Paragraph(text, test_id="roi-gradient")


def _describe_result(input_gradient: Array) -> Paragraph:
    count = int(np.count_nonzero(input_gradient))
    template = ngettext(
        "<b>{count}</b> of the {total} cells receives a gradient, and the network learns only through that one.",
        "<b>{count}</b> of the {total} cells receive a gradient, and the network learns only through those.",
        count,
    )
    return Paragraph(format_text(template, count=count, total=input_gradient.size), test_id="roi-conclusion")


def _describe_formula(roi: PooledRoI) -> list[Paragraph]:
    if roi.is_quantized:
        formula = gettext("∂L/∂x = Σ over regions and bins of [x is the bin's maximum] × ∂L/∂y")
    else:
        formula = gettext("∂L/∂x = Σ over regions and bins of (x's weight in the bin's value) × ∂L/∂y")
    note = gettext(
        "Here <second>the second region</second>, if there is one, gets the same ∂L/∂y as <box>the first</box>."
    )
    return [Paragraph(formula), Paragraph(format_text(note, **_TAGS), "note"), sentences.describe_mapping(roi)]


BACKWARD_TAB = Tab(
    "backward",
    mark_message("Backward"),
    mark_message("Each bin's gradient goes back to the cells that gave its value."),
    mark_message("Point at a bin or a cell."),
    build_scene,
    build_toolbar,
    resolve_point=controls.resolve_point,
    normalize_state=matrix_state.normalize_selection,
    list_downloads=list_downloads,
)
