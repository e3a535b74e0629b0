"""Forward: a region of a small matrix, pooled bin by bin."""

from dataclasses import replace
from functools import partial

import numpy as np

from roi_viz.arrays import Array
from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import panels, sentences, settings
from roi_viz.pages.by_hand import controls, figures, matrix_state
from roi_viz.pages.by_hand.cell_labels import NumberFormat
from roi_viz.pages.explore.pooling import list_downloads
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.panels import Selection
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links
from roi_viz.scene.blocks import Group, Panel, Paragraph, Scene, Text, create_column
from roi_viz.scene.formatting import format_coordinate, format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.text import Span, format_text

MATRIX_WIDTH, OUTPUT_WIDTH = 740, 380  # in CSS pixels, in a 1366×768 window
MAX_LISTED_VALUES = 24


def build_scene(state: AppState, _inputs: Inputs) -> Scene:
    matrix, channel, roi = matrix_state.get_pooling_inputs(state)
    selection, number_format = Selection.from_state(state, roi), NumberFormat.from_arrays(matrix)
    remarks = sentences.list_remarks(roi, matrix_state.REGION.name, roi.box)
    summary = [*_describe_bin(roi, selection, number_format), *(remarks or [_describe_result(roi)])]
    output_column = create_column(
        _build_outputs(matrix, channel, roi, selection, number_format),
        Text("summary", summary, min_lines=6.4),
        Text("mapping", [sentences.describe_mapping(roi)], min_lines=1.7),
    )
    height, width = roi.map_size
    input_weight = min(max(0.85 * width / height, 0.7), 1.35)
    input_column = create_column(_build_input_panel(roi, selection), weight=input_weight)
    selectors = controls.build_figure_controls(state, selection.bin_index)
    return Scene(
        create_column(
            Group("flow", [input_column, output_column]),
            build_details_links(state, {"arithmetic": gettext("All the arithmetic")}, *selectors),
            _build_arithmetic(roi, selection, number_format) if state[settings.DETAILS] == "arithmetic" else None,
        )
    )


def _build_input_panel(roi: PooledRoI, selection: Selection) -> Panel:
    title = gettext("1. A region of the input, cut into bins by {method}").format(method=roi.method.label)
    if any(figures.get_corner_offset(roi)):
        template = gettext("{rows} rows × {columns} columns. The region includes x2 and y2. A dot is a bin's maximum")
    elif roi.is_quantized:
        template = gettext("{rows} rows × {columns} columns. A dot is a bin's maximum")
    elif any(roi.get_sample_count()):
        template = gettext("{rows} rows × {columns} columns. A diamond is a sample")
    else:
        template = gettext("{rows} rows × {columns} columns")
    sample_shapes = figures.build_sample_shapes(roi, selection)
    panel = figures.build_matrix_panel(roi, selection, title, MATRIX_WIDTH, sample_shapes)
    subtitle = template.format(rows=roi.map_size[0], columns=roi.map_size[1])
    return replace(figures.make_region_draggable(panel, roi, matrix_state.REGION.name), subtitle=subtitle)


def _build_outputs(
    matrix: Array, channel: int, roi: PooledRoI, selection: Selection, number_format: NumberFormat
) -> Group:
    """Return the outputs of all channels side by side, the selected one first and larger."""
    heatmaps = [
        replace(Heatmap.from_plane(plane), values=roi.values if index == channel else roi.pool_features(plane[None])[0])
        for index, plane in enumerate(matrix)
    ]
    if len(matrix) == 1:
        subtitle = gettext("always {grid}").format(grid=format_size(roi.grid))
    else:
        subtitle = gettext("Channel {number}, pooled on its own").format(number=channel)
    title, height = gettext("2. One value per bin"), 0.52 if roi.grid[0] <= 3 else 0.75
    panel = figures.build_bins_panel(
        "output", title, heatmaps[channel], selection.bin_index, number_format, OUTPUT_WIDTH
    )
    others = [
        replace(
            panels.build_output_panel(
                heatmap, selection.bin_index, "", f"output-{index}", partial(number_format.format_label, max_length=7)
            ),
            subtitle=gettext("Channel {number}").format(number=index),
            height=0.5 * height,
            weight=0.5,
        )
        for index, heatmap in enumerate(heatmaps)
        if index != channel
    ]
    return Group("strip", [replace(panel, subtitle=subtitle, height=height), *others], "outputs")


def _describe_bin(roi: PooledRoI, selection: Selection, number_format: NumberFormat) -> list[Paragraph]:
    """Return what the selected bin does, and the calculation that a student would write down."""
    index, format_number = selection.bin_index, number_format.format_number
    paragraphs = [sentences.describe_bin(roi, index, format_number)]
    if not roi.nonempty_bins.flat[index]:
        return paragraphs
    if roi.is_quantized:
        x1, y1, x2, y2 = roi.bin_boxes[roi.unravel_bin(index)].clip(0).astype(int)
        values = roi.plane[y1:y2, x1:x2].ravel().tolist()
        return [*paragraphs, _describe_maximum(values, float(roi.values.flat[index]), number_format)]
    selected = selection.get_sample(roi)
    if selected is None or roi.method.options.get("mode") == "onnx_max":
        return [*paragraphs, sentences.describe_bin_arithmetic(roi, index, format_number)[-1]]
    paragraphs.insert(0, sentences.describe_sample(roi, *selected, format_number, format_coordinate))
    if roi.takes_maximum and len(samples := roi.get_bin_samples(index)) > 1:
        values = [sample.value for sample in samples]
        paragraphs.append(_describe_maximum(values, float(roi.values.flat[index]), number_format))
    return paragraphs


def _describe_maximum(values: list[float], maximum: float, number_format: NumberFormat) -> Paragraph:
    texts = [*map(number_format.format_number, values[:MAX_LISTED_VALUES])] + ["…"] * (len(values) > MAX_LISTED_VALUES)
    text = format_text(
        "max({values}) = <b>{result}</b>", values=", ".join(texts), result=number_format.format_number(maximum)
    )
    return Paragraph(text, test_id="roi-maximum")


def _describe_result(roi: PooledRoI) -> Paragraph:
    """Return the conclusion: how many cells become how many values, and whether bins share cells."""
    x1, y1, x2, y2 = roi.cells
    shared_count = _count_shared_cells(roi) if roi.is_quantized else 0
    if not roi.is_quantized:
        template = gettext(
            "{method} does not round <box>the region</box>. It interpolates <b>{grid}</b> values from it."
        )
    elif shared_count:
        template = ngettext(
            "{method} turns the {size} cells of <box>the region</box> into <b>{grid}</b> values. Its bins overlap in "
            "{count} hatched cell.",
            "{method} turns the {size} cells of <box>the region</box> into <b>{grid}</b> values. Its bins overlap in "
            "{count} hatched cells.",
            shared_count,
        )
    else:
        template = gettext(
            "{method} turns the {size} cells of <box>the region</box> into <b>{grid}</b> values. No cell is in "
            "two bins."
        )
    sizes = {"size": format_size((y2 - y1 + 1, x2 - x1 + 1)), "grid": format_size(roi.grid)}
    text = format_text(template, method=roi.method.label, count=shared_count, **sizes, **sentences.TAGS)
    if roi.method.name == "blocks":
        note = gettext("Blocks is the rule of NumPy tutorials; the frameworks use <link>RoIPool</link>.")
        text += (" ", *format_text(note, link=Span("", changes={matrix_state.METHOD.name: "roi_pool"})))
    return Paragraph(text, test_id="roi-conclusion")


def _count_shared_cells(roi: PooledRoI) -> int:
    """Return the number of cells that lie in more than one bin."""
    bin_counts = []
    for axis, length in zip((roi.plan.rows, roi.plan.columns), roi.map_size, strict=True):
        starts, stops = axis.get_bin_edges()
        cells = np.arange(length)[:, None]
        bin_counts.append(((starts <= cells) & (cells < stops)).sum(axis=1))
    return int(np.count_nonzero(np.outer(*bin_counts) > 1))


def _build_arithmetic(roi: PooledRoI, selection: Selection, number_format: NumberFormat) -> Text:
    paragraphs = [
        Paragraph(roi.method.corner_rule_text),
        *sentences.describe_bin_arithmetic(roi, selection.bin_index, number_format.format_number),
    ]
    if selection.cell:
        row, column = selection.cell
        value = number_format.format_number(float(roi.plane[row, column]))
        template = gettext("The selected cell, in row {row} and column {column}, holds {value}.")
        paragraphs.append(Paragraph(template.format(row=row, column=column, value=value), test_id="roi-cell"))
    return Text("arithmetic", paragraphs, min_lines=4.6)


FORWARD_TAB = Tab(
    "forward",
    mark_message("Forward"),
    mark_message("Pool a small matrix by hand."),
    mark_message("Drag the region, point at a bin, or type your own numbers."),
    build_scene,
    controls.build_toolbar,
    resolve_point=controls.resolve_point,
    normalize_state=matrix_state.normalize_selection,
    list_downloads=list_downloads,
)
