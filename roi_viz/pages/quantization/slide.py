"""The Slide tab: move the box by fractions of a cell, and watch the output and the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.analysis import sweeps
from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.analysis.sweeps import SlideCurves
from roi_viz.arrays import Array
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.methods import Method
from roi_viz.pages import overlays, panels, sentences, settings, sources
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.prediction import build_prediction, get_prediction_request
from roi_viz.pages.quantization import requests, shared
from roi_viz.pages.quantization.parameters import DIRECTION, REFERENCE, SLIDE, SLIDE_BIN
from roi_viz.pages.quantization.plots import build_curve_panel
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_select, build_standard_toolbar
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Group, Panel, Paragraph, Scene, Text, create_column, create_row, create_toolbar
from roi_viz.scene.controls import Field, Slider
from roi_viz.scene.formatting import format_value
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Shape
from roi_viz.scene.text import Changes, RichText, format_text, highlight_color

COARSE_STEP_COUNT = 16  # of the curves that stand in while the box is dragged
PLAY_INTERVAL_MS = 40
_MOVED_BOX = replace(styles.BOX, dash="dash")
_DIRECTION_LABELS = {"x": mark_message("Right"), "y": mark_message("Down")}


@dataclass(frozen=True, eq=False)
class SlideView:
    """What all figures of the tab draw."""

    explanation: Explanation
    moved: Explanation  # with the box at `distance`
    methods: tuple[Method, ...]  # the state's, and the one that it is compared with
    curves: Sequence[SlideCurves]  # one for each method; empty while a costly box is being pooled
    distance: float  # in network-input pixels
    bin_index: int

    def build_plot(self, panel_id: str, title: str, series: Sequence[Array], subtitle: RichText = "") -> Panel:
        """Return a plot of one series for each method, over the whole slide."""
        x = np.linspace(0, sweeps.SLIDE_LENGTH * self.moved.backbone.stride, len(series[0]) if len(series) else 2)
        curves = list(zip(map(shared.get_method_style, self.methods), series, strict=False))
        panel = build_curve_panel(panel_id, title, x, curves, self.distance)
        return replace(panel, subtitle=subtitle, x_label=gettext("Distance (input pixels)"))

    def build_misalignment_plot(self, panel_id: str, title: str) -> Panel:
        factors = self.moved.resizing.factors[:2]
        return self.build_plot(panel_id, title, [np.hypot(*(curves.rms_offset / factors).T) for curves in self.curves])


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    declared = [sources.get_features_request(state, environment), _get_slide_request(state, environment)]
    probabilities = _get_probabilities_request(state, environment)
    return [*declared, probabilities] if probabilities else declared


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    folded = [shared.build_channel_field(state)]
    if state[settings.METHOD] != "roi_align":
        folded.append(shared.build_samples_select(state))
    *controls, more = build_standard_toolbar(state, inputs, extra_settings=folded)
    return [*controls, shared.build_reference_select(state), more]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    view = _build_view(state, inputs)
    explanation, moved = view.explanation, view.moved
    image = panels.build_image_panel(explanation, _build_moved_shapes(view), gettext("1. The box slides"))
    title = gettext("2. The value of bin {number}").format(number=view.bin_index + 1)
    values = [curves.values[:, view.bin_index] for curves in view.curves]
    channel = explanation.feature_map.get_channel_name(explanation.channel)
    value_plot = view.build_plot("value-curve", title, values, channel)
    probability_block, probability_sentences = _build_probabilities(state, inputs, view)
    measures = measure_roi_error(moved.roi, moved.backbone.field_offset)
    template = gettext(
        "With the box moved by {distance:g} input pixels, {method} is misaligned by <b>{misalignment:.1f} px</b>."
    )
    misalignment = shared.get_misalignment(measures, moved)
    headline = format_text(template, distance=view.distance, method=moved.method.label, misalignment=misalignment)
    resolution = shared.describe_resolution(measures, moved.roi)
    conclusion = [
        Paragraph((*_describe_steps(view, values), *probability_sentences), test_id="roi-slide"),
        Paragraph(headline, test_id="roi-misalignment"),
        *([] if measures.is_resolved[0] else [resolution]),
    ]
    links = {"bins": gettext("Close-up and output"), "curves": gettext("Misalignment, IoU and the mean of all bins")}
    return Scene(
        create_column(
            create_row(replace(image, weight=1.15), value_plot, probability_block),
            _build_player(state, view),
            Text("conclusion", conclusion, min_lines=3),
            build_details_links(state, links),
            shared.fold_details(_build_details(state[settings.DETAILS], view)),
        )
    )


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    if point.panel == "output":
        changes = panels.select_output_point(state[settings.GRID], point.x, point.y)
    else:
        changes = shared.select_bin(_move_box(state, sources.build_explanation(state, inputs))[0], point)
    return {SLIDE_BIN.name: changes[settings.BIN.name]} if changes else {}


def _get_methods(state: AppState) -> tuple[Method, ...]:
    return (settings.get_state_method(state), *shared.get_variants(state, [state[REFERENCE]]))


def _get_slide_request(state: AppState, environment: Environment) -> requests.SlideRequest:
    source = requests.get_box_source(state, environment)
    return requests.SlideRequest(source, _get_methods(state), "xy".index(state[DIRECTION]))


def _get_probabilities_request(state: AppState, environment: Environment) -> requests.SlideProbabilitiesRequest | None:
    if get_prediction_request(state, environment) is None:
        return None
    source = requests.get_box_source(state, environment, with_channel=False)
    return requests.SlideProbabilitiesRequest(source, _get_methods(state), "xy".index(state[DIRECTION]))


def _move_box(state: AppState, explanation: Explanation) -> tuple[Explanation, float]:
    """Return `explanation` with its box moved by the state's distance, rounded to a step, and that distance."""
    step = sweeps.SLIDE_LENGTH * explanation.backbone.stride / sweeps.SLIDE_STEP_COUNT
    distance = min(round(state[SLIDE] / step), sweeps.SLIDE_STEP_COUNT) * step
    axis = "xy".index(state[DIRECTION])
    image_distances = np.array([distance / explanation.resizing.factors[axis]])
    x1, y1, x2, y2 = sweeps.slide_box(explanation.box, axis, image_distances)[0].tolist()
    return replace(explanation, box=(x1, y1, x2, y2)), distance


def _build_view(state: AppState, inputs: Inputs) -> SlideView:
    explanation, request = sources.build_explanation(state, inputs), _get_slide_request(state, inputs.environment)
    curves = requests.get_result(inputs, request) or []
    read_count = requests.estimate_box_reads(state, inputs.environment) * COARSE_STEP_COUNT * len(request.methods)
    if not curves and read_count <= requests.MAX_INLINE_READS:
        field_offset = explanation.backbone.field_offset
        rois = (replace(explanation.roi, method=method) for method in request.methods)
        curves = [sweeps.compute_slide_curves(roi, request.axis, field_offset, COARSE_STEP_COUNT) for roi in rois]
    moved, distance = _move_box(state, explanation)
    return SlideView(explanation, moved, request.methods, curves, distance, _choose_bin(state, explanation, curves))


def _choose_bin(state: AppState, explanation: Explanation, curves: Sequence[SlideCurves]) -> int:
    """Return the bin that was chosen on this tab, or else one whose value visibly steps."""
    if (number := state[SLIDE_BIN]) and number <= explanation.grid[0] * explanation.grid[1]:
        return number - 1
    bin_index = state[settings.BIN] - 1
    if not curves:
        return bin_index
    # Only the positions that the coarse curves have too, so that the choice stays when the fine ones arrive.
    values = curves[0 if explanation.roi.is_quantized else 1].values
    scores = sweeps.score_steps(values[:: (len(values) - 1) // COARSE_STEP_COUNT])
    is_kept = settings.BIN in state.overrides and scores[bin_index] >= scores.max() / 3
    return bin_index if is_kept else int(scores.argmax())


def _build_moved_shapes(view: SlideView) -> list[Shape]:
    roi, cell_size = view.moved.roi, view.moved.cell_size
    return [
        overlays.build_footprint(roi, cell_size),
        overlays.build_selected_bin(roi, view.bin_index, cell_size),
        overlays.build_box_outline(roi, cell_size, _MOVED_BOX),
    ]


def _build_player(state: AppState, view: SlideView) -> Group:
    length = sweeps.SLIDE_LENGTH * view.explanation.backbone.stride
    step, bin_count = length / sweeps.SLIDE_STEP_COUNT, view.moved.grid[0] * view.moved.grid[1]
    legend: list[Block] = [
        Text(f"legend-{index}", [Paragraph(_name_series(method))]) for index, method in enumerate(view.methods)
    ]
    return create_toolbar(
        build_select(state, DIRECTION, _DIRECTION_LABELS, "segments"),
        Slider(SLIDE.name, gettext(SLIDE.label), view.distance, (0, length), step, PLAY_INTERVAL_MS),
        Field(SLIDE_BIN.name, gettext(SLIDE_BIN.label), str(view.bin_index + 1), "number", 5, (1, bin_count)),
        *legend,
        id="player",
    )


def _name_series(method: Method) -> RichText:
    style = shared.get_method_style(method)
    line = {"solid": "━━", "dash": "╍╍", "dot": "┅┅"}[style.dash]
    return replace(highlight_color(style.color), text=f"{line} {method.label}")


def _build_probabilities(state: AppState, inputs: Inputs, view: SlideView) -> tuple[Block, shared.TextParts]:
    """Return the plot of the predicted class's probability and a sentence on it, or why there is no prediction."""
    title = gettext("3. What the network says")
    request = _get_probabilities_request(state, inputs.environment)
    if request is None:
        plot = replace(view.build_misalignment_plot("offset-curve", gettext("3. Misalignment (px)")), height=0.6)
        return create_column(plot, build_prediction(state, inputs, gettext("4. What the network says"))), ()
    if (result := inputs.get(request)) is None:
        return view.build_plot(
            "probability-curve", title, [], str(inputs.errors.get(request, gettext(request.label)))
        ), ()
    label = result.label.partition(",")[0]
    subtitle = gettext("probability of the ImageNet class “{label}”, in %").format(label=label)
    plot = view.build_plot("probability-curve", title, list(100 * result.probabilities), subtitle)
    description = gettext("ImageNet classes, from a classifier that was not fine-tuned on regions.")
    template = gettext(
        "The probability of “{label}” jumps by up to <b>{first_jump:.1f}</b> and <b>{second_jump:.1f}</b> percentage "
        "points from one position to the next."
    )
    first_jump, second_jump = 100 * np.abs(np.diff(result.probabilities)).max(axis=1)
    text = format_text(template, label=label, first_jump=first_jump, second_jump=second_jump)
    return replace(plot, description=description), (" ", *text)


def _describe_steps(view: SlideView, values: Sequence[Array]) -> shared.TextParts:
    if not values:
        return (gettext("Pooling the box…"),)
    template = gettext(
        "In one step of {step:g} input pixels, <bin>bin {number}</bin> changes by up to <b>{first_jump}</b> with "
        "<first>{first_method}</first> and <b>{second_jump}</b> with <second>{second_method}</second>."
    )
    first_jump, second_jump = (format_value(float(np.abs(np.diff(series)).max())) for series in values)
    first, second = (highlight_color(shared.get_method_style(method).color) for method in view.methods)
    steps = format_text(
        template,
        step=view.curves[0].distances[1],
        number=view.bin_index + 1,
        first_jump=first_jump,
        second_jump=second_jump,
        first_method=view.methods[0].label,
        second_method=view.methods[1].label,
        first=first,
        second=second,
        **sentences.TAGS,
    )
    if view.moved.roi.is_quantized:
        template = gettext("<b>{method} rounds, so it ignores most small moves and jumps on the others.</b>")
    else:
        template = gettext("<b>{method} interpolates, so it follows a small move smoothly.</b>")
    return (*format_text(template, method=view.methods[0].label), " ", *steps)


def _build_details(name: str, view: SlideView) -> Block | None:
    moved = view.moved
    if name == "curves":
        means = [curves.values.mean(axis=1) for curves in view.curves]
        return create_row(
            view.build_misalignment_plot("misalignment-curve", gettext("Misalignment (px)")),
            view.build_plot("iou-curve", gettext("IoU of the area read"), [curves.iou for curves in view.curves]),
            view.build_plot("mean-curve", gettext("Mean of all bins"), means),
        )
    if name != "bins":
        return None
    shapes = [overlays.build_bin_edges(moved.roi, moved.cell_size), *_build_moved_shapes(view)]
    margin = (sweeps.SLIDE_LENGTH + 1.5) * moved.backbone.stride
    close_up = panels.build_image_close_up(view.explanation, "close-up", gettext("Close-up"), shapes, margin, 1.5)
    output = None
    if view.curves:
        curves = view.curves[0]
        values = curves.values[np.abs(curves.distances - view.distance).argmin()].reshape(moved.grid)
        heatmap = replace(Heatmap.from_plane(curves.values), values=values)
        output = panels.build_output_panel(heatmap, view.bin_index, gettext("Output"))
    return create_row(replace(close_up, pointer="hover", weight=1.5), output)


SLIDE_TAB = Tab(
    "slide",
    mark_message("Slide"),
    mark_message("Does a tiny move of the box change the result?"),
    mark_message("Press Play."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    sources.normalize_selection,
)
