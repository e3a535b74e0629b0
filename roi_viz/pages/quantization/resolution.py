"""The Resolution tab: the detail that survives pooling, at each stride."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.analysis.comparison import change_stride, list_strides, reconstruct_at_strides
from roi_viz.analysis.quantization import QuantizationMeasures, measure_roi_error, rescale_field_offset
from roi_viz.analysis.variants import STRIDES
from roi_viz.arrays import Array, Box, sort_corners
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.pages import overlays, panels, settings, sources
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.quantization import requests, shared
from roi_viz.pages.quantization.datasets import CANONICAL_LEVEL, CANONICAL_SCALE
from roi_viz.pages.quantization.parameters import SHOWN_STRIDE
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_standard_toolbar
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_view_around
from roi_viz.scene.blocks import Block, Group, Panel, Paragraph, Scene, Table, TableRow, Text, create_column, create_row
from roi_viz.scene.controls import Field
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Raster
from roi_viz.scene.shapes import Lines, build_boxes
from roi_viz.scene.text import RichText, Span, format_text

_CLOSE_UP_ASPECT = 1.4


@dataclass(frozen=True, eq=False)
class StrideCase:
    roi: PooledRoI
    measures: QuantizationMeasures


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    features = sources.get_features_request(state, environment)
    return [features, _get_costly_request(state, environment) or requests.CellColorsRequest(features)]


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    pyramid_fields = [
        Field(parameter.name, gettext(parameter.label), state.format_value(parameter), "number", 5)
        for parameter in (CANONICAL_SCALE, CANONICAL_LEVEL)
    ]
    return build_standard_toolbar(state, inputs, extra_settings=pyramid_fields)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    cases = {stride: _measure_stride(explanation, stride) for stride in list_strides(explanation)}
    stride = state[SHOWN_STRIDE] or 0
    stride = stride if stride in cases else explanation.backbone.stride
    is_open = state[settings.DETAILS] == "strides"
    reconstructions = _get_reconstructions(state, inputs, explanation, list(cases) if is_open else [stride])
    level = int(
        assign_boxes_to_levels(np.array([explanation.roi.box]), state[CANONICAL_SCALE], state[CANONICAL_LEVEL])[0]
    )

    grid = format_size(explanation.grid)
    region = _build_region(explanation, cases[stride].roi, "region", gettext("2. The region"))
    reconstruction = _build_reconstruction(
        explanation, reconstructions.get(stride), "reconstruction", gettext("3. The detail that survives")
    )
    figures = create_row(
        replace(panels.build_image_panel(explanation, [], gettext("1. A box on the image")), weight=1.07),
        replace(region, subtitle=gettext("with the cells of stride {stride}").format(stride=stride)),
        replace(reconstruction, subtitle=gettext("each cell's mean color, pooled to {grid}").format(grid=grid)),
    )
    conclusion = [shared.describe_resolution(cases[stride].measures, cases[stride].roi), _advise_stride(cases, level)]
    details = _build_details(state, explanation, cases, reconstructions, level) if is_open else []
    return Scene(
        create_column(
            figures,
            create_row(_build_table(explanation, cases, stride, level), Text("conclusion", conclusion, weight=0.55)),
            build_details_links(state, {"strides": gettext("All strides side by side")}),
            shared.fold_details(*details),
        )
    )


def _get_costly_request(state: AppState, environment: Environment) -> requests.ReconstructionsRequest | None:
    """Return the request for the reconstructions, or None if the scene can compute them itself."""
    plane_count = 3 * (len(STRIDES) if state[settings.DETAILS] == "strides" else 1)
    if plane_count * requests.estimate_box_reads(state, environment, min(STRIDES)) <= requests.MAX_INLINE_READS:
        return None
    return requests.ReconstructionsRequest(
        requests.get_box_source(state, environment, with_channel=False), (settings.get_state_method(state),)
    )


def _get_reconstructions(
    state: AppState, inputs: Inputs, explanation: Explanation, strides: Sequence[int]
) -> Mapping[int, Array]:
    if request := _get_costly_request(state, inputs.environment):
        return requests.get_result(inputs, request) or {}
    colors = inputs[requests.CellColorsRequest(sources.get_features_request(state, inputs.environment))]
    return reconstruct_at_strides(explanation, {stride: colors[stride] for stride in strides})


def _measure_stride(explanation: Explanation, stride: int) -> StrideCase:
    backbone, roi = explanation.backbone, change_stride(explanation.roi, explanation, stride)
    return StrideCase(roi, measure_roi_error(roi, rescale_field_offset(backbone.field_offset, backbone.stride, stride)))


def _compute_view(explanation: Explanation) -> Box:
    x1, y1, x2, y2 = explanation.box
    margin = max(abs(x2 - x1), abs(y2 - y1)) / 14 + 4 / explanation.resizing.x_factor
    return compute_view_around(explanation.box, _CLOSE_UP_ASPECT, margin)


def _build_region(explanation: Explanation, roi: PooledRoI, panel_id: str, title: str) -> Panel:
    view, cell_size = _compute_view(explanation), roi.stride / explanation.resizing.factors
    x1, y1, x2, y2 = (view / cell_size).tolist()
    cell_grid = Lines(styles.BINS, overlays.build_cell_grid((x1, y1, x2, y2), roi.map_size).points * cell_size[:2])
    shapes = [cell_grid, overlays.build_footprint(roi, cell_size), overlays.build_box_outline(roi, cell_size)]
    return Panel(panel_id, title, view, shapes, panels.get_image_layer(explanation))


def _build_reconstruction(explanation: Explanation, pixels: Array | None, panel_id: str, title: str) -> Panel:
    """Return the pooled colors stretched over the box, where the next layer assumes that they come from."""
    raster = None if pixels is None else Raster(pixels, sort_corners(explanation.box))
    return Panel(panel_id, title, _compute_view(explanation), [build_boxes(styles.BOX, explanation.box)], raster)


def _build_table(explanation: Explanation, cases: Mapping[int, StrideCase], shown_stride: int, level: int) -> Table:
    templates = {
        (False, False): "{stride}",
        (True, False): gettext("{stride} (backbone)"),
        (False, True): gettext("{stride} (FPN)"),
        (True, True): gettext("{stride} (backbone, FPN)"),
    }
    rows = [
        TableRow(
            [
                templates[stride == explanation.backbone.stride, stride == 2**level].format(stride=stride),
                " × ".join(f"{side:.1f}" for side in shared.get_size_in_cells(case.measures)),
                shared.format_independent_values(case.measures),
                f"{shared.get_misalignment(case.measures, explanation):.1f}",
            ],
            {SHOWN_STRIDE.name: "" if stride == explanation.backbone.stride else str(stride)},
            is_previewed=True,
            is_highlighted=stride == shown_stride,
        )
        for stride, case in cases.items()
    ]
    measure_headings = shared.get_independent_heading(), shared.get_misalignment_heading()
    size_heading = Span(
        gettext("Width × height in cells"), tooltip=gettext("The box's width × height, divided by the stride.")
    )
    return Table("strides", [gettext("Stride"), size_heading, *measure_headings], rows)


def _advise_stride(cases: Mapping[int, StrideCase], level: int) -> Paragraph:
    stride = max((stride for stride, case in cases.items() if case.measures.is_resolved[0]), default=None)
    if stride is None:
        template = gettext("None of these strides resolves the box. It needs a larger input, or other bins.")
    else:
        template = gettext(
            "The coarsest of these strides that resolves it is <link>stride {stride}</link>. A feature pyramid (FPN) "
            "would pool it at stride {pyramid_stride}."
        )
    link = Span("", is_bold=True, changes={SHOWN_STRIDE.name: str(stride)})
    return Paragraph(format_text(template, link=link, stride=stride, pyramid_stride=2**level), test_id="roi-advice")


def _build_details(
    state: AppState,
    explanation: Explanation,
    cases: Mapping[int, StrideCase],
    reconstructions: Mapping[int, Array],
    level: int,
) -> list[Block]:
    regions, results, rows = [], [], []
    for stride, case in cases.items():
        title, measures = gettext("Stride {stride}").format(stride=stride), case.measures
        regions.append(_build_region(explanation, case.roi, f"region-{stride}", title))
        results.append(_build_reconstruction(explanation, reconstructions.get(stride), f"reconstruction-{stride}", ""))
        footprint = f"{measures.iou[0]:.3f}", shared.format_center_shift(measures, explanation)
        rows.append(TableRow([str(stride), *footprint, str(measures.empty_bins[0]), str(measures.repeated_bins[0])]))
    headings: list[RichText] = [
        gettext("Stride"),
        *shared.get_footprint_headings(),
        gettext("Empty bins"),
        gettext("Repeated bins"),
    ]
    x1, y1, x2, y2 = explanation.roi.box
    formula = gettext(
        "FPN chooses level ⌊{canonical_level} + log₂(√({width:.1f} × {height:.1f}) / {canonical_scale})⌋, kept within "
        "2 to 5. That is level {level}, whose stride is {stride}."
    ).format(
        canonical_level=state[CANONICAL_LEVEL],
        canonical_scale=state[CANONICAL_SCALE],
        width=abs(x2 - x1),
        height=abs(y2 - y1),
        level=level,
        stride=2**level,
    )
    return [
        Group("strip", regions, "regions"),
        Group("strip", results, "reconstructions"),
        create_row(Table("footprints", headings, rows), Text("pyramid", [Paragraph(formula)], weight=0.55)),
    ]


RESOLUTION_TAB = Tab(
    "strides",
    mark_message("Resolution"),
    mark_message("How much of the object survives the stride?"),
    mark_message("Shrink the box, or point at a stride in the table."),
    build_scene,
    build_toolbar,
    declare_inputs,
    normalize_state=sources.normalize_selection,
)
