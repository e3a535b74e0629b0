"""Evaluation: the matches in one scene, and the precision-recall curves and AP on held-out scenes."""

import math
from typing import Any

import numpy as np

from roi_viz.detection.average_precision import IOU_THRESHOLDS, UNMATCHED
from roi_viz.detection.evaluation import Evaluation, evaluate_detections
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import settings, sources
from roi_viz.pages.detectors.parameters import MATCHING_IOU, NMS_THRESHOLD, SCORE_THRESHOLD
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.outcome import describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent
from roi_viz.pages.detectors.requests import EVALUATED_SCENE_COUNT, EvaluationRequest
from roi_viz.pages.inputs import InputRequest, Inputs
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_value_ticks
from roi_viz.scene.blocks import Block, Panel, Paragraph, Table, TableRow
from roi_viz.scene.controls import Slider
from roi_viz.scene.shapes import Lines, Shape, build_boxes
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Span

_SIZE_LABELS = {
    "small": mark_message("Under 32² px"),
    "medium": mark_message("32² to 96² px"),
    "large": mark_message("Over 96² px"),
}
_LISTED_IOUS = (0.5, 0.75, 0.9)


def format_ap(ap: float) -> str:
    return "–" if math.isnan(ap) else f"{ap:.2f}"


def describe_pending(inputs: Inputs, request: EvaluationRequest) -> Paragraph:
    return Paragraph(str(inputs.errors.get(request, gettext(request.label))))


def _get_evaluation_request(view: PipelineView) -> EvaluationRequest:
    object_size = view.state[settings.SCENE_OBJECT_SIZE]
    return EvaluationRequest(view.request.model, view.request.method, object_size, thresholds=view.thresholds)


def declare_evaluation(view: PipelineView) -> list[InputRequest[Any]]:
    return [sources.get_scene_request(view.state), _get_evaluation_request(view)]


def build_evaluation(view: PipelineView) -> StageContent:
    scene, result = view.inputs[sources.get_scene_request(view.state)], view.result
    iou, request = float(view.state[MATCHING_IOU]), _get_evaluation_request(view)
    predictions = {name: getattr(result, name) for name in ("boxes", "labels", "scores", "class_names")}
    matches = evaluate_detections([scene], [predictions]).get_matches(iou)
    is_correct = matches.object_indices != UNMATCHED
    shapes: list[Shape] = [
        build_boxes(figures.OBJECT, scene.boxes),
        build_boxes(figures.DROPPED, result.boxes[~is_correct]),
        build_boxes(figures.DETECTION, result.boxes[is_correct]),
        build_boxes(styles.BOX, [] if view.trace.detection_index is None else result.boxes[view.trace.detection_index]),
        figures.build_detection_labels(view),
    ]
    legend = figures.format_legend(
        gettext("<kept>correct: {correct}</kept>, <dropped>false: {false}</dropped>, objects missed: {missed}"),
        correct=np.count_nonzero(is_correct),
        false=np.count_nonzero(~is_correct),
        missed=np.count_nonzero(matches.prediction_indices == UNMATCHED),
    )
    image = figures.build_image_panel(view, gettext("1. Matches in this scene"), legend, shapes)
    if evaluation := (view.inputs.get(request) or {}).get("bbox"):
        template = gettext(
            "On {count} held-out scenes, the AP is <b>{ap:.2f}</b> at an IoU of {iou:g}, and {mean:.2f} on average "
            "from 0.5 to 0.95."
        )
        conclusion = figures.describe_stage(
            template, count=EVALUATED_SCENE_COUNT, ap=evaluation.by_iou[iou], iou=iou, mean=evaluation.ap
        )
    else:
        conclusion = describe_pending(view.inputs, request)
    bounds = float(IOU_THRESHOLDS[0]), float(IOU_THRESHOLDS[-1])
    slider = Slider(MATCHING_IOU.name, f"{gettext(MATCHING_IOU.label)} {iou:.2f}", iou, bounds, 0.05)
    blocks: list[Block] = [image, _build_curves(evaluation, iou), _build_ap_table(evaluation, iou)]
    return StageContent(blocks, [conclusion, describe_outcome(view)], [slider])


def _build_curves(evaluation: Evaluation | None, iou: float) -> Panel:
    curves = evaluation.get_curves(iou) if evaluation else {}
    colors = dict(zip(curves, styles.SERIES_COLORS, strict=False))
    lines = [
        Lines(Style(colors[name], has_halo=False), np.column_stack([curve.recall, curve.precision])[None])
        for name, curve in curves.items()
        if len(curve.scores)
    ]
    return Panel(
        "precision-recall",
        gettext("2. Precision against recall"),
        (-0.02, -0.02, 1.04, 1.04),
        lines,
        subtitle=tuple(Span(f"{gettext(name)} ", is_bold=True, color=color) for name, color in colors.items()) or "…",
        plot_aspect=1.1,
        x_ticks=compute_value_ticks(0, 1),
        y_ticks=compute_value_ticks(0, 1),
        x_label=gettext("Recall"),
        weight=0.8,
        height=0.88,
    )


def _build_ap_table(evaluation: Evaluation | None, iou: float) -> Table:
    rows = [
        TableRow(
            [f"IoU {each:g}", format_ap(evaluation.by_iou[each]) if evaluation else "…"],
            {MATCHING_IOU.name: f"{each:g}"},
            is_highlighted=each == iou,
        )
        for each in sorted({*_LISTED_IOUS, iou})
    ]
    rows.append(TableRow(["IoU 0.5–0.95", format_ap(evaluation.ap) if evaluation else "…"]))
    rows += [
        TableRow([gettext(label), format_ap(evaluation.by_size[size]) if evaluation else "…"])
        for size, label in _SIZE_LABELS.items()
    ]
    return Table("ap", ["", "AP"], rows, gettext("By IoU and area"), weight=0.42)


EVALUATION_STAGE = Stage(
    mark_message("A detection is correct if it is the best of its class to match an object. AP sums up the curve."),
    build_evaluation,
    figures.follow_clicked_detection,
    declare_evaluation,
    sliders=(SCORE_THRESHOLD, NMS_THRESHOLD),
    needs_labels=True,
)
