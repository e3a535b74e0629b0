"""The Alignment tab: how far the bins look from where the box was drawn, and why."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roi_viz.analysis.quantization import (
    ErrorDecomposition,
    QuantizationMeasures,
    decompose_offsets,
    measure_alignment_and_resolution,
    measure_roi_error,
)
from roi_viz.arrays import Array
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import overlays, panels, sentences, settings, sources
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.quantization import shared
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_standard_toolbar
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Panel, Paragraph, Scene, Table, TableRow, Text, create_column, create_row
from roi_viz.scene.controls import Button
from roi_viz.scene.formatting import format_signed
from roi_viz.scene.shapes import Lines, build_arrows, stack_columns
from roi_viz.scene.text import RichText, Span, format_text, highlight_color

MAX_ARROWS_PER_AXIS = 16
NEGLIGIBLE_MISALIGNMENT = 0.05  # in image pixels: it is displayed as 0.0
# The name of each part of an offset, its explanation, and the conclusion if it is the largest.
_CAUSES = (
    (
        mark_message("Corners"),
        mark_message("Where the method puts the box's edges."),
        mark_message("The largest cause is where the method puts the box's corners."),
    ),
    (
        mark_message("Bins"),
        mark_message("How the method divides the box."),
        mark_message("The largest cause is how the method divides the box into bins."),
    ),
    (
        mark_message("Backbone"),
        mark_message("A cell's receptive field is not centered on the cell."),
        mark_message("The largest cause is the backbone, whose receptive fields are not centered on their cells."),
    ),
)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    roi, field_offset = explanation.roi, explanation.backbone.field_offset
    measures = measure_roi_error(roi, field_offset)
    parts = decompose_offsets(roi.plan, np.array([roi.box], float), roi.stride, field_offset)
    bin_index, areas = state[settings.BIN] - 1, shared.build_area_shapes(roi, explanation.cell_size)
    image = panels.build_image_panel(explanation, areas, gettext("1. A box on the image"))
    causes = create_column(
        _build_cause_table(explanation, measures, parts, bin_index),
        Text("legend", [_describe_footprint(explanation, measures)], min_lines=4),
    )
    conclusion = [
        _describe_alignment(state, explanation, measures, parts),
        shared.describe_resolution(measures, roi),
        *shared.describe_unknown_field(explanation),
        *sentences.list_remarks(roi, settings.BOX.name, explanation.box),
    ]
    if roi.method.name == "roi_align" and measures.is_resolved[0] and measures.misalignment[0] >= 1:
        conclusion.append(shared.describe_constant_offset())
    is_open = state[settings.DETAILS] == "footprint"
    changes = {
        "page": "detectors",
        "tab": "pipeline",
        "stage": "comparison",
        **get_image_changes(state, settings.GENERATED_IMAGE),
    }
    detector_link = Button("comparison", gettext("What it costs a trained detector"), changes, appearance="link")
    return Scene(
        create_column(
            create_row(replace(image, weight=1.4), _build_close_up(explanation, parts, bin_index), causes),
            Text("conclusion", conclusion, min_lines=4),
            build_details_links(state, {"footprint": gettext("Edges and areas")}, detector_link),
            shared.fold_details(*(_build_footprint_details(explanation, measures) if is_open else ())),
        )
    )


def _build_close_up(explanation: Explanation, parts: Sequence[ErrorDecomposition], bin_index: int) -> Panel:
    roi, cell_size = explanation.roi, explanation.cell_size
    shapes = [
        *shared.build_area_shapes(roi, cell_size),
        overlays.build_box_outline(roi, cell_size),
        overlays.build_selected_bin(roi, bin_index, cell_size),
        _build_offset_arrows(explanation, parts),
    ]
    title = gettext("2. Where each bin looks")
    panel = panels.build_image_close_up(explanation, "close-up", title, shapes, 1.75 * roi.stride, aspect=1.07)
    return replace(panel, subtitle=gettext("Arrows run from ideal centers to real ones"), pointer="hover")


def _build_offset_arrows(explanation: Explanation, parts: Sequence[ErrorDecomposition]) -> Lines:
    starts, ends = [], []
    for part, factor in zip(parts, explanation.resizing.factors[:2], strict=True):
        step = math.ceil(len(part.has_center) / MAX_ARROWS_PER_AXIS)
        starts.append(part.ideal_centers[part.has_center][::step] / factor)
        ends.append((part.ideal_centers + part.total)[part.has_center][::step] / factor)
    x1, y1, x2, y2 = explanation.box
    head_length = max(abs(x2 - x1), abs(y2 - y1)) / 50 + explanation.cell_size[0] / 12
    start_points, end_points = (stack_columns(x, y[:, None]) for x, y in (starts, ends))
    return build_arrows(styles.SHIFT, start_points, end_points, head_length)


def _stack_causes(part: ErrorDecomposition) -> Array:
    """Return the 3×P offsets of one box, in the order of `_CAUSES`."""
    return np.stack(np.broadcast_arrays(part.corners, part.bins, part.backbone))[..., 0]


def _build_cause_table(
    explanation: Explanation, measures: QuantizationMeasures, parts: Sequence[ErrorDecomposition], bin_index: int
) -> Table:
    row, column = explanation.roi.unravel_bin(bin_index)
    factors, causes = explanation.resizing.factors[:2], [_stack_causes(part) for part in parts]
    means = [each[:, part.has_center[:, 0]].mean(axis=1) for each, part in zip(causes, parts, strict=True)]
    of_box, of_bin = np.transpose(means) / factors, np.transpose([causes[0][:, column], causes[1][:, row]]) / factors
    labels: list[RichText] = [Span(gettext(name), tooltip=gettext(tooltip)) for name, tooltip, _ in _CAUSES]
    rows = [
        TableRow([label, shared.format_offset(mean), shared.format_offset(own)])
        for label, mean, own in zip(
            [*labels, gettext("Sum")], [*of_box, of_box.sum(axis=0)], [*of_bin, of_bin.sum(axis=0)], strict=True
        )
    ]
    totals = shared.get_misalignment(measures, explanation), math.hypot(*of_bin.sum(axis=0))
    rows.append(TableRow([shared.get_misalignment_heading(), *(f"{each:.1f}" for each in totals)], is_highlighted=True))
    bin_heading = format_text(gettext("<bin>Bin {number}</bin>"), number=bin_index + 1, **sentences.TAGS)
    headings: list[RichText] = [gettext("Offset as x, y"), gettext("All bins"), bin_heading]
    return Table("causes", headings, rows, gettext("3. What moves it, in pixels"))


def _describe_footprint(explanation: Explanation, measures: QuantizationMeasures) -> Paragraph:
    template = gettext(
        "<footprint>The area read</footprint> has IoU {iou:.4f} with <box>the box</box>, and its center is ({shift}) "
        "px away. Areas that it <lost>leaves out</lost> and <gained>adds</gained> are shaded."
    )
    tags = {"lost": highlight_color(styles.LOST.color), "gained": highlight_color(styles.GAINED.color)}
    shift = shared.format_center_shift(measures, explanation)
    return Paragraph(
        format_text(template, iou=measures.iou[0], shift=shift, **tags, **sentences.TAGS), "note", "roi-iou"
    )


def _describe_alignment(
    state: AppState, explanation: Explanation, measures: QuantizationMeasures, parts: Sequence[ErrorDecomposition]
) -> Paragraph:
    misalignment = shared.get_misalignment(measures, explanation)
    template = gettext("With {method}, a bin looks <b>{distance:.1f} px</b> from where it should, on average.")
    text = format_text(template, method=explanation.method.label, distance=misalignment)
    if misalignment >= NEGLIGIBLE_MISALIGNMENT:
        squares = sum((_stack_causes(part)[:, part.has_center[:, 0]] ** 2).mean(axis=1) for part in parts)
        text += (" ", gettext(_CAUSES[int(np.argmax(squares))][2]), *_suggest_method(state, explanation, misalignment))
    return Paragraph(text, test_id="roi-misalignment")


def _suggest_method(state: AppState, explanation: Explanation, misalignment: float) -> shared.TextParts:
    """Return a link to the better of RoIAlign's two conventions on this backbone, if it beats `misalignment`."""
    roi, candidates = explanation.roi, []
    for method in shared.get_variants(state, ("roi_align_aligned", "roi_align")):
        plan, boxes = replace(roi, method=method).plan, np.array([roi.box], float)
        measures = measure_alignment_and_resolution(plan, boxes, roi.stride, explanation.backbone.field_offset)
        candidates.append((shared.get_misalignment(measures, explanation), method))
    distance, method = min(candidates, key=lambda candidate: candidate[0])
    if distance > misalignment - NEGLIGIBLE_MISALIGNMENT:
        return ()
    link = Span("", changes={"method": method.name, "aligned": str(int(method.options["aligned"]))})
    template = gettext("On this backbone, <link>{method}</link> would reduce it to {distance:.1f} px.")
    return (" ", *format_text(template, link=link, method=method.label, distance=distance))


def _build_footprint_details(explanation: Explanation, measures: QuantizationMeasures) -> list[Block]:
    factors, roi = explanation.resizing.factors, explanation.roi
    shifts = np.concatenate([measures.edge_shift[0], measures.centre_shift[0]])
    edge_names = [gettext("left"), gettext("top"), gettext("right"), gettext("bottom")]
    edges = Table(
        "edges",
        [gettext("Unit"), *edge_names, gettext("center x"), gettext("center y")],
        [
            TableRow([gettext("pixels"), *map(format_signed, shifts / np.tile(factors[:2], 3))]),
            TableRow([gettext("cells"), *map(format_signed, shifts / roi.stride)]),
        ],
        gettext("The area read minus the box; + is right or down"),
    )
    box_area, rows = abs((roi.box[2] - roi.box[0]) * (roi.box[3] - roi.box[1])), []
    for label, style, area in (
        (gettext("Left out"), styles.LOST, measures.lost[0]),
        (gettext("Added"), styles.GAINED, measures.gained[0]),
        (gettext("In two or more bins"), styles.OVERLAP, measures.counted_twice[0]),
    ):
        pixel_count, fraction = area / (factors[0] * factors[1]), f"{area / box_area:.1%}" if box_area else "–"
        rows.append(TableRow([Span(label, is_bold=True, color=style.color), f"{pixel_count:z,.0f}", fraction]))
    areas = Table("areas", [gettext("Area"), "px²", gettext("of the box")], rows)
    shapes = [overlays.build_overlaps(roi, explanation.cell_size), overlays.build_bin_edges(roi, explanation.cell_size)]
    title = gettext("Where the bins overlap")
    overlaps = panels.build_image_close_up(explanation, "overlaps", title, shapes, 2 * roi.stride, aspect=1.3)
    tables = create_column(edges, areas, Text("mapping", [sentences.describe_mapping(roi, explanation)]), weight=1.5)
    return [create_row(tables, overlaps)]


ALIGNMENT_TAB = Tab(
    "error",
    mark_message("Alignment"),
    mark_message("Does the layer look where the box is?"),
    mark_message("Drag the box, and point at a bin."),
    build_scene,
    build_standard_toolbar,
    sources.declare_features,
    shared.select_bin_on_image,
    sources.normalize_selection,
)
