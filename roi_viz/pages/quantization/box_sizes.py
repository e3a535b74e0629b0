"""The Box sizes tab: alignment and resolution against a box's size, over many random boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, rescale_field_offset
from roi_viz.analysis.sweeps import BOX_SIDES, BOXES_PER_SIDE, PERCENTILES, SizeSweep
from roi_viz.analysis.variants import STRIDES
from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import settings, sources
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.quantization import plots, shared
from roi_viz.pages.quantization.parameters import COMPARE, SIZES_BY
from roi_viz.pages.quantization.requests import SizeSweepsRequest
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_select, build_standard_toolbar
from roi_viz.scene.blocks import Block, Chart, Paragraph, Scene, Text, create_column, create_row
from roi_viz.scene.styles import Style
from roi_viz.scene.text import format_text

RESOLVED_FRACTION = 0.95  # of the boxes of one size, for that size to count as resolved
_MEDIAN_INDEX = PERCENTILES.index(50)
_GROUPING_LABELS = {"methods": mark_message("Methods"), "strides": mark_message("Strides")}


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    style: Style
    sweep: SizeSweep


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    try:
        return [_get_request(state, environment)]
    except InputError:
        return []  # an invalid layer table, which `build_scene` reports


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    grouping = build_select(state, SIZES_BY, _GROUPING_LABELS, "segments")
    if state[SIZES_BY] == "strides":
        return [grouping, *build_standard_toolbar(state, inputs, ("backbone", "method", "grid"))]
    controls = build_standard_toolbar(state, inputs, ("backbone", "grid"), [shared.build_samples_select(state)])
    return [grouping, shared.build_compare_menu(state), *controls]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    request = _get_request(state, inputs.environment)
    is_by_stride, series = state[SIZES_BY] == "strides", []
    for index, ((method, stride, _), sweep) in enumerate(zip(request.cases, inputs[request], strict=True)):
        if is_by_stride:
            series.append(
                Series(gettext("Stride {stride}").format(stride=stride), shared.get_series_style(index), sweep)
            )
        else:
            series.append(Series(method.label, shared.get_method_style(method), sweep))
    shaded_stride = None if is_by_stride else request.cases[0][1]

    def build_chart(chart_id: str, title: str, percentiles: Sequence[Array], y_max: float | None = None) -> Chart:
        return _build_chart(chart_id, title, series, percentiles, y_max, shaded_stride)

    relative = [100 * each.sweep.misalignment / BOX_SIDES for each in series]
    counts, bin_count = [each.sweep.independent_values for each in series], request.grid[0] * request.grid[1]
    alignment = build_chart("misalignment-by-size", gettext("1. Misalignment, in % of the box's side"), relative, 100)
    resolution = build_chart("resolution-by-size", gettext("2. Independent values"), counts, bin_count)
    bands = gettext("The line is the median of {count} random boxes; the bands hold 50% and 90% of them.")
    details = None
    if state[settings.DETAILS] == "footprint":
        details = create_row(
            build_chart("iou-by-size", gettext("IoU of the area read"), [each.sweep.iou for each in series], 1),
            build_chart("shift-by-size", gettext("Center shift (px)"), [each.sweep.centre_shift for each in series]),
        )
    conclusion = _describe_strides(series, request) if is_by_stride else _describe_methods(series, request)
    return Scene(
        create_column(
            create_row(
                replace(alignment, subtitle=bands.format(count=BOXES_PER_SIDE)),
                replace(resolution, subtitle=gettext("of the grid's {count} values").format(count=bin_count)),
            ),
            Text("conclusion", conclusion),
            build_details_links(state, {"footprint": gettext("IoU and center shift")}),
            shared.fold_details(details),
        )
    )


def _get_request(state: AppState, environment: Environment) -> SizeSweepsRequest:
    backbone = sources.get_backbone(state, environment)
    if state[SIZES_BY] == "strides":
        pairs = [(settings.get_state_method(state), stride) for stride in STRIDES]
    else:
        pairs = [(method, backbone.stride) for method in shared.get_variants(state, state[COMPARE])]
    cases = tuple(
        (method, stride, rescale_field_offset(backbone.field_offset, backbone.stride, stride))
        for method, stride in pairs
    )
    return SizeSweepsRequest(cases, state[settings.GRID])


def _build_chart(
    chart_id: str,
    title: str,
    series: Sequence[Series],
    percentiles: Sequence[Array],
    y_max: float | None,
    shaded_stride: int | None,
) -> Chart:
    """Return each series' median and bands. Sides under one and two cells of `shaded_stride` are shaded."""
    sides, traces = BOX_SIDES.round(1).tolist(), []
    for each, rows in zip(series, percentiles, strict=True):
        lowest, low, median, high, highest = rows.round(3).tolist()
        traces += [
            plots.build_band_trace(each.name, each.style, sides, lowest, highest),
            plots.build_band_trace(each.name, each.style, sides, low, high),
            plots.build_line_trace(each.name, each.style, sides, median),
        ]
    x_axis = {"type": "log", "tickvals": [8, 16, 32, 64, 128, 256, 512], "range": np.log10([8, 512]).tolist()}
    # The padding keeps a line at either limit from being cut in half.
    y_axis = {"range": [-0.015 * y_max, 1.015 * y_max]} if y_max else {"rangemode": "tozero"}
    layout = plots.build_layout(gettext("Box side, √area (input pixels)"), x_axis, y_axis)
    if shaded_stride:
        area = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": sides[0], "layer": "below"}
        look = {"fillcolor": "rgba(128,128,128,0.13)", "line": {"width": 0}}
        limits = (min(max(count * shaded_stride, sides[0]), sides[-1]) for count in (1, MIN_RESOLVED_CELLS))
        layout["shapes"] = [area | look | {"x1": limit} for limit in limits]
    return Chart(chart_id, title, traces, layout)


def _find_resolved_side(sweep: SizeSweep) -> float | None:
    """Return the smallest of `BOX_SIDES` whose boxes are resolved, or None if there is none."""
    is_resolved = sweep.resolved_fraction >= RESOLVED_FRACTION
    return float(BOX_SIDES[is_resolved.argmax()]) if is_resolved.any() else None


def _describe_methods(series: Sequence[Series], request: SizeSweepsRequest) -> list[Paragraph]:
    medians = [float(np.median(each.sweep.misalignment[_MEDIAN_INDEX])) for each in series]
    best, worst = series[int(np.argmin(medians))], series[int(np.argmax(medians))]
    if best is worst:
        template = gettext(
            "{best} is misaligned by about <b>{low:.1f}</b> input pixels, which matters most for small boxes."
        )
    else:
        template = gettext(
            "Misalignment is about <b>{high:.1f}</b> input pixels with {worst} and <b>{low:.1f}</b> with "
            "{best}. The smaller the box, the larger a part of it that is."
        )
    alignment = format_text(template, best=best.name, worst=worst.name, low=min(medians), high=max(medians))
    side = min(filter(None, (_find_resolved_side(each.sweep) for each in series)), default=None)
    if side is None:
        template = gettext("At stride {stride} with this grid, no box of these sizes is resolved.")
    else:
        template = gettext(
            "At stride {stride}, boxes are resolved from a side of about <b>{side:.0f} px</b>. The shading marks sides "
            "under one and two cells, where no method helps."
        )
    resolution = format_text(template, stride=request.cases[0][1], side=side)
    return [
        Paragraph(alignment, test_id="roi-misalignment"),
        Paragraph(resolution, test_id="roi-resolution"),
        shared.describe_constant_offset(),
    ]


def _describe_strides(series: Sequence[Series], request: SizeSweepsRequest) -> list[Paragraph]:
    fine, coarse = series[0].sweep, series[-1].sweep
    strides = {"fine": STRIDES[0], "coarse": STRIDES[-1]}
    template = gettext(
        "With {method}, misalignment is about <b>{low:.1f}</b> input pixels at stride {fine} and <b>{high:.1f}</b> "
        "at stride {coarse}."
    )
    low, high = (np.median(sweep.misalignment[_MEDIAN_INDEX]) for sweep in (fine, coarse))
    alignment = format_text(template, method=request.cases[0][0].label, low=low, high=high, **strides)
    small, large = _find_resolved_side(fine), _find_resolved_side(coarse)
    if small and large:
        template = gettext(
            "Stride {fine} resolves boxes from a side of about <b>{small:.0f} px</b>, and stride {coarse} only from "
            "<b>{large:.0f} px</b>."
        )
    else:
        template = gettext("At stride {coarse} with this grid, no box of these sizes is resolved.")
    resolution = format_text(template, small=small, large=large, **strides)
    return [Paragraph(alignment, test_id="roi-misalignment"), Paragraph(resolution, test_id="roi-resolution")]


BOX_SIZES_TAB = Tab(
    "sizes",
    mark_message("Box sizes"),
    mark_message("Which box sizes suffer most?"),
    mark_message("Compare methods, or strides."),
    build_scene,
    build_toolbar,
    declare_inputs,
)
