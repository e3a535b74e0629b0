"""The Ablation tab: run the experiment from a button, and show its scores and examples."""

import math
from collections.abc import Sequence
from typing import Any

from roi_viz.analysis.ablation_results import (
    ABLATION_BACKBONE,
    SIZE_CLASSES,
    AblationResult,
    AblationSettings,
    Score,
    Scores,
    SettingResult,
)
from roi_viz.analysis.variants import VARIANTS
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import settings
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.quantization import plots, shared
from roi_viz.pages.quantization.ablation_examples import build_examples, build_sample_panel
from roi_viz.pages.quantization.parameters import ABLATION, ABLATION_SEED, COMPARE, OBJECT_SIZE, SHOWN_STRIDE
from roi_viz.pages.quantization.requests import AblationRequest
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_select, build_weights_control
from roi_viz.scene import styles
from roi_viz.scene.blocks import (
    Block,
    Chart,
    Paragraph,
    ProgressBar,
    Scene,
    Table,
    TableRow,
    Text,
    create_column,
    create_row,
    create_toolbar,
)
from roi_viz.scene.controls import Button, Field, Option, Select
from roi_viz.scene.styles import Style
from roi_viz.scene.text import format_text

DEFAULT_SHOWN_STRIDE = 16
_BASELINE = Style(styles.GRAY, 1.5, "dot")
_SIZE_LABELS = {
    "all": mark_message("All sizes"),
    "small": mark_message("Small (16–32 px)"),
    "medium": mark_message("Medium (32–64 px)"),
    "large": mark_message("Large (64–104 px)"),
}


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    request = _get_request(state, environment)
    return [request] if request else []


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    seed = Field(ABLATION_SEED.name, gettext(ABLATION_SEED.label), str(state[ABLATION_SEED]), "number", 5, (0, 9999))
    controls: list[Block] = [shared.build_compare_menu(state), seed]
    if (request := _get_request(state, inputs.environment)) and inputs.get(request):
        options = [Option(str(stride), str(stride)) for stride in request.settings.strides]
        stride = str(_get_shown_stride(state, request.settings))
        controls += [
            build_select(state, OBJECT_SIZE, _SIZE_LABELS),
            Select(SHOWN_STRIDE.name, gettext("Stride"), stride, options, "segments"),
            Button("new-ablation", gettext("New run"), {ABLATION.name: ""}),
        ]
    return controls


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    request = _get_request(state, inputs.environment)
    if request is None or (result := inputs.get(request)) is None:
        return _build_introduction(state, inputs, request)
    group, stride = state[OBJECT_SIZE], _get_shown_stride(state, result.settings)
    box_chart = _build_chart("box-iou", gettext("1. Box IoU"), result, group, is_mask=False)
    mask_chart = _build_chart("mask-iou", gettext("2. Mask IoU"), result, group, is_mask=True)
    conclusion = Text("conclusion", _describe_result(result, group, stride))
    return Scene(
        create_column(
            create_row(box_chart, mask_chart),
            create_row(build_examples(result, stride, "medium" if group == "all" else group), conclusion),
            build_details_links(state, {"scores": gettext("All scores, by object size")}),
            shared.fold_details(_build_table(result) if state[settings.DETAILS] == "scores" else None),
        )
    )


def _get_request(state: AppState, environment: Environment) -> AblationRequest | None:
    is_trained = state[ABLATION] == "trained"
    if not state[ABLATION] or (is_trained and ABLATION_BACKBONE not in environment.weights):
        return None
    return AblationRequest(AblationSettings(state[COMPARE], seed=state[ABLATION_SEED], is_trained=is_trained))


def _get_shown_stride(state: AppState, ablation: AblationSettings) -> int:
    stride = state[SHOWN_STRIDE] or 0
    return stride if stride in ablation.strides else DEFAULT_SHOWN_STRIDE


def _build_introduction(state: AppState, inputs: Inputs, request: AblationRequest | None) -> Scene:
    """Return the description of the experiment, with its buttons or its progress."""
    steps = [
        gettext("A frozen ResNet-18 computes the features of generated images, at strides 8, 16 and 32."),
        gettext("Each method pools inexact boxes around the shapes from those features."),
        gettext("For each method and stride, one small head learns to correct the box and one to draw the mask."),
        gettext("The heads are scored on images that they have not seen, with three seeds."),
    ]
    note = gettext(
        "This is a miniature of the Mask R-CNN paper's comparison of RoIPool and RoIAlign. The data are synthetic, so "
        "it shows the direction of an effect, not its size on real images."
    )
    paragraphs = [Paragraph(gettext("2. The experiment"), "heading"), *map(Paragraph, steps), Paragraph(note, "note")]
    controls: list[Block]
    if request and request in inputs.progress:
        controls = [
            ProgressBar("ablation-progress", gettext(AblationRequest.label), inputs.progress[request]),
            Button("cancel-ablation", gettext("Cancel"), {ABLATION.name: ""}),
        ]
    elif request and request in inputs.errors:
        paragraphs.append(Paragraph(str(inputs.errors[request]), "warning", "roi-error"))
        controls = [Button("new-ablation", gettext("New run"), {ABLATION.name: ""})]
    else:
        controls = _build_run_buttons(inputs.environment)
    description = create_column(Text("description", paragraphs), create_toolbar(*controls, id="run"), weight=1.4)
    return Scene(
        create_column(create_row(build_sample_panel(state[ABLATION_SEED], request in inputs.progress), description))
    )


def _build_run_buttons(environment: Environment) -> list[Block]:
    label, trained = gettext("Run with the built-in filters"), {ABLATION.name: "trained"}
    if ABLATION_BACKBONE not in environment.weights:
        filters = Button("run-filters", label, {ABLATION.name: "filters"}, appearance="primary")
        return [filters, build_weights_control(ABLATION_BACKBONE, environment, {})]
    return [
        Button("run-trained", gettext("Run with trained ResNet-18"), trained, appearance="primary"),
        Button("run-filters", label, {ABLATION.name: "filters"}),
    ]


def _get_scores(row: SettingResult, is_mask: bool) -> Scores:
    return row.mask_iou if is_mask else row.box_iou


def _build_chart(chart_id: str, title: str, result: AblationResult, group: str, is_mask: bool) -> Chart:
    strides, traces = result.settings.strides, []
    for name in result.settings.methods:
        scores = [_get_scores(result.get_row(name, stride), is_mask)[group] for stride in strides]
        method, means = VARIANTS[name], [round(score.mean, 3) for score in scores]
        spread = {"array": [round(score.std, 3) for score in scores], "thickness": 1.5}
        trace = plots.build_line_trace(method.label, shared.get_method_style(method), strides, means)
        traces.append(trace | {"mode": "lines+markers", "error_y": spread})
    baseline = round((result.mean_mask_iou if is_mask else result.proposal_iou)[group].mean, 3)
    traces.append(plots.build_line_trace(gettext("Without features"), _BASELINE, strides, [baseline] * len(strides)))
    layout = plots.build_layout(gettext("Stride"), {"type": "log", "tickvals": strides}, {})
    subtitle = gettext("on held-out images; bars are one standard deviation over {count} seeds")
    return Chart(chart_id, title, traces, layout, subtitle.format(count=result.settings.seed_count))


def _describe_result(result: AblationResult, group: str, stride: int) -> list[Paragraph]:
    rows = sorted((row for row in result.rows if row.stride == stride), key=lambda row: row.box_iou[group].mean)
    worst, best = rows[0], rows[-1]
    high, low = best.box_iou[group], worst.box_iou[group]
    if best is worst:
        template = gettext("At stride {stride}, {best} reaches box IoU <b>{high:.2f}</b> and mask IoU {high_mask:.2f}.")
    elif high.mean - low.mean > 2 * math.hypot(high.std, low.std):
        template = gettext(
            "<b>The method matters.</b> At stride {stride}, {best} reaches box IoU <b>{high:.2f}</b> against "
            "<b>{low:.2f}</b> for {worst}, and mask IoU {high_mask:.2f} against {low_mask:.2f}."
        )
    else:
        template = gettext(
            "<b>No clear difference.</b> At stride {stride}, box IoU runs from {low:.2f} to {high:.2f}, which is "
            "within twice the spread over seeds."
        )
    names = {"best": VARIANTS[best.method].label, "worst": VARIANTS[worst.method].label}
    masks = {"high_mask": best.mask_iou[group].mean, "low_mask": worst.mask_iou[group].mean}
    comparison = format_text(template, stride=stride, high=high.mean, low=low.mean, **names, **masks)
    strides = {"fine": min(result.settings.strides), "coarse": max(result.settings.strides)}
    fine_iou, coarse_iou = (result.get_row(best.method, each).box_iou[group].mean for each in strides.values())
    template = gettext(
        "With {best}, box IoU goes from <b>{fine_iou:.2f}</b> at stride {fine} to <b>{coarse_iou:.2f}</b> at stride "
        "{coarse}."
    )
    by_stride = format_text(template, fine_iou=fine_iou, coarse_iou=coarse_iou, **strides, **names)
    resolved, unresolved = best.box_iou["resolved"].mean, best.box_iou["unresolved"].mean
    if not math.isnan(resolved + unresolved):
        template = gettext(
            "At stride {stride} it is {resolved:.2f} for objects of two cells or more, and {unresolved:.2f} for "
            "smaller ones, which are not resolved."
        )
        by_stride += (" ", template.format(stride=stride, resolved=resolved, unresolved=unresolved))
    if result.settings.is_trained:
        note = gettext("Synthetic shapes, trained ResNet-18 features and linear heads.")
    else:
        note = gettext("Synthetic shapes, the built-in filters and linear heads.")
    return [Paragraph(comparison, test_id="roi-ablation"), Paragraph(by_stride), Paragraph(note, "note")]


def _format_score(score: Score) -> str:
    return f"{score.mean:.3f} ± {score.std:.3f}"


def _build_table(result: AblationResult) -> Table:
    groups = ("all", *SIZE_CLASSES)
    rows = [
        TableRow(
            [head, str(row.stride), VARIANTS[row.method].label]
            + [_format_score(_get_scores(row, is_mask)[group]) for group in groups]
        )
        for head, is_mask in ((gettext("Box"), False), (gettext("Mask"), True))
        for row in result.rows
    ]
    headings = [gettext("IoU"), gettext("Stride"), gettext("Method"), *(gettext(_SIZE_LABELS[each]) for each in groups)]
    return Table("scores", headings, rows)


ABLATION_TAB = Tab(
    "ablation",
    mark_message("Ablation"),
    mark_message("Does it change what a trained head can predict?"),
    mark_message("Run a small experiment on synthetic shapes."),
    build_scene,
    build_toolbar,
    declare_inputs,
    needs_server=True,
)
