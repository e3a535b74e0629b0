"""NMS one step at a time: among the proposals of each level, and among the detections of each class."""

from dataclasses import dataclass

import numpy as np

from roi_viz.detection.selection import NmsStep, Outcome, Selection
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import panels, settings
from roi_viz.pages.detectors import parameters
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.outcome import describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent, follow_anchor
from roi_viz.pages.page import Point
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Table, TableRow
from roi_viz.scene.controls import Slider
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Changes, Span

PLAY_INTERVAL_MS = 1000
LISTED_IOU_COUNT, PRESENTED_IOU_COUNT = 10, 4
DRAWN_UNDECIDED_COUNT = 40


@dataclass(frozen=True)
class NmsView:
    view: PipelineView

    @property
    def is_first_stage(self) -> bool:
        return self.view.state[parameters.STAGE] == "proposal_nms"

    @property
    def selection(self) -> Selection:
        return self.view.result.proposal_stage.selection if self.is_first_stage else self.view.result.selection

    @property
    def followed_candidate(self) -> int | None:
        trace = self.view.trace
        if self.is_first_stage:
            matches = np.flatnonzero(self.view.result.proposal_stage.anchor_indices == trace.anchor_index)
            return next(iter(matches.tolist()), None)
        return trace.candidate_index if trace.stage == "detections" else None

    @property
    def step_index(self) -> int:
        """The state's step, or else the one that decides the followed box."""
        selection, candidate = self.selection, self.followed_candidate
        if number := self.view.state[settings.NMS_STEP]:
            return min(number, len(selection.survivors)) - 1
        if candidate is None:
            return 0
        is_suppressed = selection.outcomes[candidate] == Outcome.SUPPRESSED
        return int((selection.survivors == (selection.suppressors[candidate] if is_suppressed else candidate)).argmax())

    def follow_candidate(self, candidate: int) -> Changes:
        if self.is_first_stage:
            return follow_anchor(self.view.result.proposal_stage.anchor_indices[candidate])
        return self.view.follow_candidate(candidate)

    def get_group_name(self, candidate: int) -> str:
        group, result = self.selection.groups[candidate], self.view.result
        return (
            figures.format_level(result.anchors.grids[group].strides[1])
            if self.is_first_stage
            else self.view.class_names[group]
        )


def build_nms(view: PipelineView) -> StageContent:
    nms = NmsView(view)
    selection, title = nms.selection, gettext("1. One step of NMS")
    if not len(selection.survivors):
        conclusion = figures.describe_stage(gettext("No box reaches this stage."))
        return StageContent([figures.build_image_panel(view, title, "", [])], [conclusion, describe_outcome(view)])
    index, boxes = nms.step_index, view.result.pyramid.to_image_pixels(selection.boxes)
    step = selection.get_nms_step(index)
    shapes = [
        build_boxes(figures.FAINT, boxes[step.compared[~step.is_suppressed][:DRAWN_UNDECIDED_COUNT]]),
        build_boxes(styles.Style(styles.GREEN, 1), boxes[selection.survivors[:index][-figures.MAX_DRAWN_BOXES :]]),
        build_boxes(figures.DROPPED, boxes[step.compared[step.is_suppressed][: figures.MAX_DRAWN_BOXES]]),
        build_boxes(styles.Style(styles.GREEN, 4), boxes[step.kept]),
    ]
    if (candidate := nms.followed_candidate) is not None:
        shapes.append(build_boxes(styles.Style(styles.YELLOW, 1.5), boxes[candidate]))
    legend = gettext("<kept>kept so far</kept>, <dropped>suppressed now</dropped>, and in white undecided")
    conclusion = figures.describe_stage(
        gettext(
            "Step {number:,} of {total:,} <kept>keeps the best box left</kept> ({group}, {score:.3f}) and "
            "<dropped>suppresses {count:,}</dropped> of the {compared:,} undecided in its group, for an IoU above "
            "{threshold:g}."
        ),
        number=index + 1,
        total=len(selection.survivors),
        group=nms.get_group_name(step.kept),
        score=selection.scores[step.kept],
        count=np.count_nonzero(step.is_suppressed),
        compared=len(step.compared),
        threshold=selection.iou_threshold,
    )
    bounds = 1, len(selection.survivors)
    player = Slider(settings.NMS_STEP.name, gettext("Step"), index + 1, bounds, play_interval_ms=PLAY_INTERVAL_MS)
    blocks: list[Block] = [
        figures.build_image_panel(view, title, figures.format_legend(legend), shapes),
        _build_ious(nms, step),
    ]
    return StageContent(blocks, [conclusion, describe_outcome(view)], [player])


def _build_ious(nms: NmsView, step: NmsStep) -> Table:
    """Return the kept box and, by their IoU, the followed box and those on both sides of the threshold."""
    followed, scores = nms.followed_candidate, nms.selection.scores
    order = np.argsort(-step.ious, kind="stable")
    limit = PRESENTED_IOU_COUNT if nms.view.state[settings.PRESENT] else LISTED_IOU_COUNT
    first = max(min(int(np.count_nonzero(step.is_suppressed)) + limit // 2, len(order)) - limit, 0)
    is_listed = np.isin(order, order[first : first + limit]) | (step.compared[order] == followed)
    entries = [(step.kept, "–", Span(gettext("kept"), is_bold=True, color=figures.DETECTION.color))]
    for row in order[is_listed].tolist():
        suppressed = Span(gettext("suppressed"), color=figures.DROPPED.color)
        decision = suppressed if step.is_suppressed[row] else Span(gettext("undecided"))
        entries.append((int(step.compared[row]), f"{step.ious[row]:.3f}", decision))
    rows = [
        TableRow(
            [f"{scores[candidate]:.3f}", iou, decision], nms.follow_candidate(candidate), False, candidate == followed
        )
        for candidate, iou, decision in entries
    ]
    headings = [gettext("Objectness") if nms.is_first_stage else gettext("Score"), "IoU", gettext("Decision")]
    return Table(
        "ious", headings, rows, gettext("2. IoUs with the kept box, near the threshold"), figures.CLOSE_UP_WEIGHT
    )


def follow_clicked_box(view: PipelineView, point: Point) -> Changes:
    nms = NmsView(view)
    selection = nms.selection
    if not len(selection.survivors):
        return {}
    step = selection.get_nms_step(nms.step_index)
    undecided = step.compared[~step.is_suppressed][:DRAWN_UNDECIDED_COUNT]
    drawn = np.concatenate([selection.survivors[: nms.step_index + 1], step.compared[step.is_suppressed], undecided])
    boxes = view.result.pyramid.to_image_pixels(selection.boxes[drawn])
    return nms.follow_candidate(drawn[panels.find_nearest_outline(boxes, point.x, point.y)])


PROPOSAL_NMS_STAGE = Stage(
    mark_message("NMS keeps the best box, drops those of its level that overlap it too much, and repeats."),
    build_nms,
    follow_clicked_box,
    sliders=(parameters.PROPOSAL_NMS_THRESHOLD, parameters.PROPOSAL_COUNT),
)
NMS_STAGE = Stage(
    mark_message("Several proposals end on each object, so NMS runs again, within each class."),
    build_nms,
    follow_clicked_box,
    sliders=(parameters.NMS_THRESHOLD, parameters.SCORE_THRESHOLD),
)
