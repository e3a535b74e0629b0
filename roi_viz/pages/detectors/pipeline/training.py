"""What training asks of the anchors and of the proposals: a label, and for a positive one its deltas."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roi_viz.arrays import Array, sort_corners
from roi_viz.detection.matching import TrainingLabel, TrainingTargets
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import panels, settings, sources
from roi_viz.pages.detectors.parameters import PROPOSAL_COUNT, TRAINED_BOXES
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.first_stage import format_deltas
from roi_viz.pages.detectors.pipeline.outcome import describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent, follow_anchor
from roi_viz.pages.inputs import SceneRequest
from roi_viz.pages.page import Point
from roi_viz.pages.toolbar import build_select
from roi_viz.scene import styles
from roi_viz.scene.blocks import Paragraph, Table, TableRow
from roi_viz.scene.shapes import Shape, build_boxes
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Changes, Span

PRESENTED_ROW_COUNT = 5  # a table on a projector must not scroll
DRAWN_COUNT = 24  # of each label but the positive one
_LABELS = {
    TrainingLabel.NEGATIVE: (mark_message("negative"), Style(styles.ORANGE, 1, dash="dash", has_halo=False)),
    TrainingLabel.IGNORED: (mark_message("ignored"), Style(styles.SKY, 1, dash="dot")),
    TrainingLabel.POSITIVE: (mark_message("positive"), figures.DETECTION),
}


@dataclass(frozen=True)
class TrainingView:
    view: PipelineView

    @property
    def scene_request(self) -> SceneRequest | None:
        """Only a generated scene has labels. On another image, the state's box is the one object."""
        return SceneRequest.from_key(self.view.image.key)

    @property
    def shows_anchors(self) -> bool:
        return self.view.state[TRAINED_BOXES] == "anchors"

    @cached_property
    def objects(self) -> Array:
        if self.scene_request:
            return self.view.inputs[self.scene_request].boxes
        return np.array([sort_corners(sources.get_box(self.view.state, self.view.inputs.environment))])

    @cached_property
    def targets(self) -> TrainingTargets:
        result = self.view.result
        return (result.assign_anchor_targets if self.shows_anchors else result.assign_proposal_targets)(self.objects)

    @cached_property
    def boxes(self) -> Array:
        result = self.view.result
        return result.pyramid.to_image_pixels(result.anchors.boxes) if self.shows_anchors else result.proposals

    @cached_property
    def drawn_indices(self) -> Array:
        """The positive boxes, then the ignored and the negative ones that come nearest to an object."""
        order = np.argsort(-self.targets.ious, kind="stable")
        counts = dict.fromkeys(reversed(_LABELS), DRAWN_COUNT) | {TrainingLabel.POSITIVE: figures.MAX_DRAWN_BOXES}
        return np.concatenate([order[self.targets.labels[order] == label][:count] for label, count in counts.items()])

    def follow_box(self, index: int) -> Changes:
        return follow_anchor(index) if self.shows_anchors else self.view.follow_proposal(index)


def build_training(view: PipelineView) -> StageContent:
    training = TrainingView(view)
    targets, drawn, config = training.targets, training.drawn_indices, view.config
    followed = view.trace.anchor_index if training.shows_anchors else view.trace.proposal_index
    shapes: list[Shape] = [
        build_boxes(style, training.boxes[drawn[targets.labels[drawn] == label]])
        for label, (_, style) in _LABELS.items()
    ]
    title = gettext("1. Labels for training")
    if training.scene_request:
        shapes.append(build_boxes(replace(figures.OBJECT, width=2.5), training.objects))
        shapes.append(build_boxes(styles.BOX, [] if followed is None else training.boxes[followed]))
        subtitle = gettext("objects in white; only the nearest negative and ignored boxes")
        image = figures.build_image_panel(view, title, subtitle, shapes)
    else:
        image = panels.build_box_panel(view.image, sources.get_box(view.state, view.inputs.environment), shapes, title)
        image = replace(
            image, subtitle=gettext("This image has no labels, so your box is its one object."), pointer="click"
        )

    weights = config.proposal_delta_weights if training.shows_anchors else config.box_delta_weights
    listed = dict.fromkeys([*([] if followed is None else [followed]), *drawn.tolist()])
    rows = [_build_row(training, index, targets.deltas[index] / weights, index == followed) for index in listed]
    rows = rows[:PRESENTED_ROW_COUNT] if view.state[settings.PRESENT] else rows
    headings = ["IoU", gettext("Label"), "(dx, dy, dw, dh)"]
    table = Table("target-table", headings, rows, gettext("2. Regression targets"), figures.CLOSE_UP_WEIGHT, 1)
    labels = {"anchors": mark_message("Anchors"), "proposals": mark_message("Proposals")}
    paragraphs = [_describe_labels(training), *([describe_outcome(view)] if training.scene_request else [])]
    return StageContent([image, table], paragraphs, [build_select(view.state, TRAINED_BOXES, labels, "segments")])


def _build_row(training: TrainingView, index: int, deltas: Array, is_followed: bool) -> TableRow:
    targets = training.targets
    name, style = _LABELS[label := TrainingLabel(targets.labels[index])]
    text = gettext("positive, as an object's best") if targets.is_promoted[index] else gettext(name)
    cells = Span(text, color=style.color), format_deltas(deltas) if label == TrainingLabel.POSITIVE else "–"
    return TableRow([f"{targets.ious[index]:.3f}", *cells], training.follow_box(index), is_highlighted=is_followed)


def _describe_labels(training: TrainingView) -> Paragraph:
    config, counts = training.view.config, training.targets.count_labels()
    rule = config.anchor_matching if training.shows_anchors else config.proposal_matching
    if rule.promotes_best:
        template = gettext(
            "<kept>Positive: {positive:,}</kept>, at an IoU of {rule.positive_iou:g} or more, or as an object's best "
            "anchor. <dropped>Negative: {negative:,}</dropped>, under {rule.negative_iou:g}. "
            "<anchor>Ignored: {ignored:,}</anchor>."
        )
    else:
        template = gettext(
            "<kept>Positive: {positive:,}</kept>, at an IoU of {rule.positive_iou:g} or more. "
            "<dropped>Negative: {negative:,}</dropped>, under {rule.negative_iou:g}. "
            "<anchor>Ignored: {ignored:,}</anchor>."
        )
    return figures.describe_stage(template, rule=rule, **{label.name.lower(): count for label, count in counts.items()})


def follow_clicked_box(view: PipelineView, point: Point) -> Changes:
    training = TrainingView(view)
    index = figures.find_clicked_box(training.boxes[training.drawn_indices], point)
    return {} if index is None else training.follow_box(training.drawn_indices[index])


TRAINING_STAGE = Stage(
    mark_message("Training labels each box by its IoU with the objects. Only a positive one learns its deltas."),
    build_training,
    follow_clicked_box,
    lambda view: [TrainingView(view).scene_request],
    sliders=(PROPOSAL_COUNT,),
)
