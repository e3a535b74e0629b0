"""The sentences and the table of the view of the user's detector."""

import math

import numpy as np

from roi_viz.arrays import Array, Box
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.single_box import Detection
from roi_viz.errors import InputError
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext
from roi_viz.models.adapters.detections import Pooler
from roi_viz.pages import sentences, settings
from roi_viz.pages.user_detector import figures
from roi_viz.scene.blocks import Block, Paragraph, Table, TableRow, Text
from roi_viz.scene.formatting import format_tuple
from roi_viz.scene.text import Changes, format_text, highlight_color

TAGS = sentences.TAGS | {
    "refined": highlight_color(figures.REFINED_BOX.color),
    "own": highlight_color(figures.OWN_REFINED_BOX.color),
}


def describe_level(explanation: Explanation, pooler: Pooler) -> Paragraph:
    x1, y1, x2, y2 = explanation.roi.box
    side, stride = math.sqrt(abs((x2 - x1) * (y2 - y1))), explanation.backbone.stride
    if explanation.level is None:
        template = gettext("The model pools <box>the box</box> from its only feature map, of stride {stride}.")
        return Paragraph(format_text(template, stride=stride, **TAGS))
    numbers = [level.number for level in pooler.list_levels(explanation.levels, explanation.resizing)]
    low = pooler.canonical_scale * 2.0 ** (explanation.level - pooler.canonical_level)
    if numbers[0] == numbers[-1]:
        template = gettext("The model pools <box>the box</box>, like any other, from <b>P{level}</b>.")
    elif explanation.level == numbers[0]:
        template = gettext(
            "<box>The box</box> has √area = {side:.0f} px after resizing; below {high:g} it goes to <b>P{level}</b>."
        )
    elif explanation.level == numbers[-1]:
        template = gettext(
            "<box>The box</box> has √area = {side:.0f} px after resizing; from {low:g} up it goes to <b>P{level}</b>."
        )
    else:
        template = gettext(
            "<box>The box</box> has √area = {side:.0f} px after resizing; from {low:g} to {high:g} "
            "it goes to <b>P{level}</b>."
        )
    return Paragraph(format_text(template, side=side, low=low, high=2 * low, level=explanation.level, **TAGS))


def describe_scale_mismatch(explanation: Explanation) -> Paragraph:
    template = gettext(
        "The model's pooler divides <box>the box</box> by {pooling_stride:g}, but this map has stride {stride}, so it "
        "reads another area than the box. torchvision infers a power of two from the image's height."
    )
    strides = {"pooling_stride": explanation.roi.stride, "stride": explanation.backbone.stride}
    return Paragraph(format_text(template, **strides, **TAGS), "note")


def describe_detection(explanation: Explanation, detection: Detection) -> Paragraph:
    if detection.mask is not None:
        template = gettext(
            "Its best object class is <b>{label}</b> ({probability:.0%}). <refined>The refined box</refined> moves "
            "an edge by up to {shift:.0f} px, and <refined>the mask</refined> fills {fraction:.0%} of it."
        )
    elif detection.keypoints is not None:
        template = gettext(
            "Its best object class is <b>{label}</b> ({probability:.0%}). <refined>The refined box</refined> moves "
            "an edge by up to {shift:.0f} px, and the dots are <refined>its keypoints</refined>."
        )
    else:
        template = gettext(
            "Its best object class is <b>{label}</b> ({probability:.0%}). <refined>The refined box</refined> moves "
            "an edge by up to {shift:.0f} px."
        )
    text = format_text(
        template,
        label=detection.object_class.label,
        probability=detection.object_class.probability,
        shift=_measure_edge_shift(explanation.box, detection.refined_box),
        fraction=0 if detection.mask is None else np.mean(detection.mask >= figures.MASK_THRESHOLD),
        **TAGS,
    )
    return Paragraph(text, test_id="roi-detection")


def describe_replacement(explanation: Explanation, pooler: Pooler, detection: Detection, own: Detection) -> Paragraph:
    """Return what changes when `explanation.method` replaces the method that the model was trained with."""
    own_values = pooler.pool_box(explanation.levels, explanation.resizing, explanation.roi.box)
    template = gettext(
        "{method} changes the pooled values by <b>{change:.0%}</b>. With its own {own_method} the model says {label} "
        "({probability:.0%}), and <own>that refined box</own> differs by up to {shift:.1f} px."
    )
    text = format_text(
        template,
        method=explanation.method.label,
        change=np.linalg.norm(explanation.values - own_values) / (np.linalg.norm(own_values) or 1),
        own_method=pooler.method.label,
        label=own.object_class.label,
        probability=own.object_class.probability,
        shift=_measure_edge_shift(own.refined_box, detection.refined_box),
        **TAGS,
    )
    return Paragraph(text, test_id="roi-comparison")


def build_proposal_details(
    explanation: Explanation, pooler: Pooler, proposals: Array | None, error: InputError | None
) -> Block:
    """Return the first proposals as a table, in which a click makes one the box."""
    if proposals is None or not len(proposals):
        reason = gettext("Computing proposals") if proposals is None else gettext("The model proposes no boxes.")
        return Text("proposals", [Paragraph(str(error or reason), "note")])
    drawn = proposals[: figures.DRAWN_PROPOSAL_COUNT]
    ious = compute_box_iou(drawn, np.array([explanation.box]))
    rows = []
    for rank, (box, iou) in enumerate(zip(drawn, ious.tolist(), strict=True), 1):
        level = pooler.select_level(explanation.levels, explanation.resizing, explanation.resizing.scale_box(box))
        cells = [str(rank), format_tuple(box.round(1)), f"P{level.number}", f"{iou:.2f}"]
        rows.append(TableRow(cells, get_box_changes(box), is_highlighted=iou > 0.99))
    headings = [gettext("Rank"), gettext("Box (x1, y1, x2, y2)"), gettext("Level"), gettext("IoU with your box")]
    title = gettext("The first {count} of {total:,} proposals. Click one, here or on the image, to make it the box.")
    return Table("proposals", headings, rows, title.format(count=len(drawn), total=len(proposals)), height=0.7)


def get_box_changes(box: Array) -> Changes:
    return {settings.BOX.name: settings.BOX.codec.format(tuple(box.round(2).tolist()))}


def _measure_edge_shift(box: Box, other: Box) -> float:
    return float(np.abs(np.subtract(box, other)).max())
