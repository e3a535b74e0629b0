"""A diagnosis as translated sentences."""

from roi_viz.analysis.audit.sentences import format_percentage
from roi_viz.analysis.diagnosis.records import DiagnosisOverview, Stage
from roi_viz.i18n import gettext, mark_message, ngettext

STAGE_TITLES = {
    Stage.OBJECTNESS: mark_message("Objectness"),
    Stage.PROPOSAL_NMS: mark_message("NMS among proposals"),
    Stage.PROPOSAL_LIMIT: mark_message("Proposal limit"),
    Stage.CLASS: mark_message("Wrong class"),
    Stage.SCORE_THRESHOLD: mark_message("Score threshold"),
    Stage.LOCALIZATION: mark_message("Localization"),
    Stage.NMS: mark_message("Final NMS"),
    Stage.DETECTION_LIMIT: mark_message("Detection limit"),
}
_REMEDIES = {
    Stage.OBJECTNESS: mark_message("train the proposal head on more objects like them"),
    Stage.PROPOSAL_NMS: mark_message("raise proposal_nms_threshold from {proposal_nms_threshold:g}"),
    Stage.PROPOSAL_LIMIT: mark_message("raise proposal_count from {proposal_count:,}"),
    Stage.CLASS: mark_message("check their labels, and train on more objects of those classes"),
    Stage.SCORE_THRESHOLD: mark_message(
        "lower score_threshold from {score_threshold:g}, at the cost of more false positives"
    ),
    Stage.LOCALIZATION: mark_message(
        "check their labelled boxes, and train the box regression on more objects like them"
    ),
    Stage.NMS: mark_message("raise nms_threshold from {nms_threshold:g}, at the cost of more duplicates"),
    Stage.DETECTION_LIMIT: mark_message("raise max_detections from {max_detections:,}"),
}
# What a network gets wrong here may follow from the object's size.
_LEARNED_STAGES = (Stage.OBJECTNESS, Stage.CLASS, Stage.SCORE_THRESHOLD, Stage.LOCALIZATION)


def describe_recall(overview: DiagnosisOverview) -> str:
    total = overview.total
    template = ngettext(
        "The detector finds {recall} of {count:,} object, at IoU {iou:g} and a score over {score:g}.",
        "The detector finds {recall} of {count:,} objects, at IoU {iou:g} and a score over {score:g}.",
        total.object_count,
    )
    recall, score = format_percentage(total.recall), overview.settings.score_threshold
    return template.format(recall=recall, count=total.object_count, iou=overview.iou_threshold, score=score)


def describe_cause(overview: DiagnosisOverview) -> str:
    """Return the largest cause, and what to change."""
    if (stage := overview.total.largest_cause) is None:
        return gettext("No object is missed.")
    if stage == Stage.CLASS and overview.unknown > 0.5:
        remedy = gettext("most have a label that is none of the model's classes, so rename it or train on it")
    elif stage in _LEARNED_STAGES and overview.undersized > 0.5:
        remedy = gettext("most are under two cells wide or high, so use a larger input or tiles")
    elif stage in _LEARNED_STAGES and overview.uncovered > 0.5:
        remedy = gettext("most fit no anchor, so change the input size, or retrain with other anchors")
    else:
        remedy = gettext(_REMEDIES[stage]).format_map(vars(overview.settings))
    return gettext("The largest cause is “{stage}”, with {count:,} of {missed:,} missed: {remedy}.").format(
        stage=gettext(STAGE_TITLES[stage]),
        count=overview.counts[stage],
        missed=overview.total.object_count - overview.counts[Stage.FOUND],
        remedy=remedy,
    )


def list_warnings(overview: DiagnosisOverview) -> list[str]:
    template = gettext("Objects that were left out because their image cannot be read: {count:,}. {problem}")
    return (
        [template.format(count=overview.skipped_count, problem=overview.first_problem)]
        if overview.skipped_count
        else []
    )
