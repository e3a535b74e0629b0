"""The Methods tab: one box under several methods, and why their outputs differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.analysis.comparison import MethodOutput, compare_methods, split_difference
from roi_viz.analysis.quantization import QuantizationMeasures, measure_roi_error
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, panels, sentences, settings, sources
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.quantization import requests, shared
from roi_viz.pages.quantization.parameters import COMPARE, METHOD_VIEW, REFERENCE
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_select, build_standard_toolbar
from roi_viz.scene import styles
from roi_viz.scene.axes import get_full_view
from roi_viz.scene.blocks import Block, Panel, Paragraph, Scene, Table, TableRow, Text, create_column, create_row
from roi_viz.scene.formatting import format_value
from roi_viz.scene.rasters import Heatmap, Raster
from roi_viz.scene.text import Changes, RichText, Span, format_text

_VIEW_LABELS = {
    "bins": mark_message("Bins"),
    "image": mark_message("Pooled image"),
    "output": mark_message("Output"),
    "difference": mark_message("Difference"),
}


@dataclass(frozen=True, eq=False)
class MethodCase:
    roi: PooledRoI
    measures: QuantizationMeasures
    output: MethodOutput | None  # None while a costly box is being pooled


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    features = sources.get_features_request(state, environment)
    if request := _get_costly_request(state, environment):
        return [features, request]
    return [features, requests.CellColorsRequest(features)] if state[METHOD_VIEW] == "image" else [features]


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    folded = [shared.build_samples_select(state), shared.build_channel_field(state)]
    *controls, more = build_standard_toolbar(state, inputs, ("image", "backbone", "grid"), folded)
    return [*controls, shared.build_compare_menu(state), shared.build_reference_select(state), more]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    cases = _build_cases(state, inputs, explanation)
    reference, bin_index = cases[state[REFERENCE]], state[settings.BIN] - 1
    compared = {name: cases[name] for name in state[COMPARE]}
    figures, caption = _build_figures(state[METHOD_VIEW], explanation, compared, reference, bin_index)
    image = panels.build_image_panel(explanation, [], gettext("1. A box on the image"))
    comparison = create_column(
        replace(build_select(state, METHOD_VIEW, _VIEW_LABELS, "segments"), label=gettext("2. Each method's")),
        shared.wrap_panels(
            [replace(figure, height=min(0.85, 3.5 / len(figures))) for figure in figures], "method-figures"
        ),
        Text("caption", [Paragraph(caption, "note")]),
        weight=1.9,
    )
    best = min(cases.values(), key=lambda case: round(shared.get_misalignment(case.measures, explanation), 2))
    conclusion = [
        _describe_comparison(explanation, best, list(cases.values()), reference),
        shared.describe_resolution(best.measures, best.roi),
        *(shared.describe_unknown_field(explanation) or [shared.describe_constant_offset()]),
    ]
    table = _build_table(explanation, cases, reference, bin_index)
    return Scene(create_column(create_row(image, comparison), table, Text("conclusion", conclusion, min_lines=3)))


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    if state[METHOD_VIEW] != "bins":
        return panels.select_output_point(state[settings.GRID], point.x, point.y)
    name = point.panel.removeprefix("method-")
    if name not in state[COMPARE]:
        return {}
    explanation = replace(sources.build_explanation(state, inputs), method=shared.get_variants(state, [name])[0])
    return shared.select_bin(explanation, point)


def _list_names(state: AppState) -> list[str]:
    return list(dict.fromkeys([*state[COMPARE], state[REFERENCE]]))


def _get_costly_request(state: AppState, environment: Environment) -> requests.MethodOutputsRequest | None:
    """Return the request for the outputs, or None if the scene can compute them itself."""
    names = _list_names(state)
    planes_per_method = 5  # the channel, its means and three colors
    if planes_per_method * len(names) * requests.estimate_box_reads(state, environment) <= requests.MAX_INLINE_READS:
        return None
    return requests.MethodOutputsRequest(requests.get_box_source(state, environment), shared.get_variants(state, names))


def _build_cases(state: AppState, inputs: Inputs, explanation: Explanation) -> dict[str, MethodCase]:
    names = _list_names(state)
    rois = [replace(explanation.roi, method=method) for method in shared.get_variants(state, names)]
    outputs: Sequence[MethodOutput | None]
    if request := _get_costly_request(state, inputs.environment):
        outputs = requests.get_result(inputs, request) or [None] * len(names)
    else:
        colors = inputs.get(requests.CellColorsRequest(sources.get_features_request(state, inputs.environment)))
        outputs = compare_methods(rois, colors[explanation.backbone.stride] if colors else None)
    return {
        name: MethodCase(roi, measure_roi_error(roi, explanation.backbone.field_offset), output)
        for name, roi, output in zip(names, rois, outputs, strict=True)
    }


def _build_figures(
    view: str, explanation: Explanation, cases: Mapping[str, MethodCase], reference: MethodCase, bin_index: int
) -> tuple[list[Panel], RichText]:
    """Return one panel for each method, and their common caption."""
    if view == "bins":
        figures = [_build_bins_panel(explanation, name, case.roi, bin_index) for name, case in cases.items()]
        template = gettext("<box>The box</box>, <footprint>the area read</footprint> and <bin>the selected bin</bin>.")
        return figures, format_text(template, **sentences.TAGS)
    full_view = get_full_view(explanation.grid)
    blanks = {name: Panel(f"method-{name}", case.roi.method.label, full_view) for name, case in cases.items()}
    outputs = {name: case.output for name, case in cases.items() if case.output}
    if reference.output is None:
        return list(blanks.values()), gettext("Pooling the box…")
    if view == "image":
        figures = [
            replace(blanks[name], background=Raster(each.pixels, full_view))
            for name, each in outputs.items()
            if each.pixels is not None
        ]
        return figures, gettext("The method applied to the image itself, reduced to one color for each cell.")
    if view == "output":
        values = np.stack([output.values for output in outputs.values()])
        scale = Heatmap.from_plane(values)
        caption = gettext("The outputs share one color scale. They show: {channel}.")
        caption = caption.format(channel=explanation.feature_map.get_channel_name(explanation.channel))
    else:
        values = np.stack([output.values - reference.output.values for output in outputs.values()])
        limit = float(np.abs(values).max())
        scale = Heatmap(values, -limit or -1, limit or 1, styles.DIFFERENCE_COLORMAP)
        caption = gettext("The output minus that of {method}: blue is lower and red is higher, by up to {limit}.")
        caption = caption.format(method=reference.roi.method.label, limit=format_value(limit))
    figures = [
        panels.build_output_panel(replace(scale, values=plane), bin_index, blank.title, blank.id)
        for blank, plane in zip(blanks.values(), values, strict=True)
    ]
    return figures, caption


def _build_bins_panel(explanation: Explanation, name: str, roi: PooledRoI, bin_index: int) -> Panel:
    cell_size = explanation.cell_size
    shapes = [
        overlays.build_bin_edges(roi, cell_size),
        overlays.build_footprint(roi, cell_size),
        overlays.build_box_outline(roi, cell_size),
        overlays.build_selected_bin(roi, bin_index, cell_size),
    ]
    panel = panels.build_image_close_up(
        explanation, f"method-{name}", roi.method.label, shapes, 1.75 * roi.stride, 1.25
    )
    description = gettext("Used by {users}.").format(users=gettext(roi.method.used_by))
    return replace(panel, description=description, pointer="hover")


def _measure_differences(case: MethodCase, reference: MethodCase) -> list[float]:
    """Return the mean absolute difference from `reference`, and that of its two parts; empty while pooling."""
    if case.output is None or reference.output is None:
        return []
    from_position, from_reduction = split_difference(case.output, reference.output)
    return [float(np.abs(part).mean()) for part in (from_position + from_reduction, from_position, from_reduction)]


def _build_table(
    explanation: Explanation, cases: Mapping[str, MethodCase], reference: MethodCase, bin_index: int
) -> Table:
    headings: list[RichText] = [
        gettext("Method"),
        shared.get_misalignment_heading(),
        shared.get_independent_heading(),
        *shared.get_footprint_headings(),
        Span(gettext("Difference"), tooltip=gettext("The mean absolute difference from the compared method's output.")),
        Span(gettext("from position"), tooltip=gettext("The difference that remains if both methods take the mean.")),
        Span(
            gettext("from maximum"),
            tooltip=gettext("What a maximum changes against the mean. The two parts can partly cancel."),
        ),
        format_text(gettext("<bin>Bin {number}</bin>"), number=bin_index + 1, **sentences.TAGS),
    ]
    rows = []
    for case in cases.values():
        values = [*_measure_differences(case, reference), case.output.values.item(bin_index)] if case.output else []
        cells: list[RichText] = [
            case.roi.method.label,
            Span(f"{shared.get_misalignment(case.measures, explanation):.1f}", is_bold=True),
            shared.format_independent_values(case.measures),
            f"{case.measures.iou[0]:.3f}",
            shared.format_center_shift(case.measures, explanation),
        ]
        rows.append(TableRow([*cells, *(map(format_value, values) if values else "…" * 4)]))
    return Table("methods", headings, rows)


def _describe_comparison(
    explanation: Explanation, best: MethodCase, cases: Sequence[MethodCase], reference: MethodCase
) -> Paragraph:
    template = gettext(
        "On this backbone <b>{method}</b> is the best aligned of these, at <b>{distance:.1f} px</b>. Unlike IoU and "
        "shift, misalignment includes the offset of the backbone's receptive fields."
    )
    distance = shared.get_misalignment(best.measures, explanation)
    text = format_text(template, method=best.roi.method.label, distance=distance)
    differences, farthest = max(((_measure_differences(case, reference), case) for case in cases), key=lambda p: p[0])
    if differences and differences[0]:
        _, from_position, from_reduction = differences
        if from_reduction > from_position:
            template = gettext("The output of {method} differs most, mainly through maximum against mean.")
        else:
            template = gettext("The output of {method} differs most, mainly through where its bins lie.")
        text += (" ", template.format(method=farthest.roi.method.label))
    return Paragraph(text, test_id="roi-misalignment")


METHODS_TAB = Tab(
    "methods",
    mark_message("Methods"),
    mark_message("Which method fits this backbone, and why do the outputs differ?"),
    mark_message("Drag the box."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    sources.normalize_selection,
)
