"""The sentence on where the followed box ends, and the link that opens a box on Explore."""

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.detection.selection import Outcome
from roi_viz.detection.tracing import MIN_OBJECTNESS
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import settings
from roi_viz.pages.detectors.parameters import DETECTOR, HEAD, REPLACEMENT, STAGE
from roi_viz.pages.detectors.pipeline.figures import TAGS
from roi_viz.pages.detectors.pipeline.view import PipelineView, follow_anchor
from roi_viz.pages.detectors.requests import USER_MODEL
from roi_viz.scene.blocks import Paragraph
from roi_viz.scene.text import Changes, Span, format_text

_TOO_SMALL = mark_message("<box>The followed box</box> is dropped <stage>after regression</stage>: it is too thin.")
_SUPPRESSED = mark_message(
    "<box>The followed box</box> is dropped <stage>by NMS</stage>: its IoU with a better box is {iou:.3f}, above "
    "{selection.iou_threshold:g}."
)
_OVER_LIMIT = mark_message(
    "<box>The followed box</box> is dropped <stage>after NMS</stage>: the limit is {selection.limit:,}, and better "
    "boxes fill it."
)
# By `BoxTrace.stage` and outcome: the stage that shows the decision, and the sentence.
_OUTCOMES = {
    ("proposals", Outcome.LOW_RANK): (
        "anchors",
        mark_message(
            "<box>The followed box</box> is dropped <stage>as an anchor</stage>: its objectness, {objectness:.3f}, is "
            "not among the best {settings.pre_nms_count:,} of its level."
        ),
    ),
    ("proposals", Outcome.LOW_SCORE): (
        "anchors",
        mark_message(
            "<box>The followed box</box> is dropped <stage>as an anchor</stage>: its objectness, {objectness:.3f}, is "
            "under {settings.proposal_score_threshold:g}."
        ),
    ),
    ("proposals", Outcome.TOO_SMALL): ("proposals", _TOO_SMALL),
    ("proposals", Outcome.SUPPRESSED): ("proposal_nms", _SUPPRESSED),
    ("proposals", Outcome.OVER_LIMIT): ("proposal_nms", _OVER_LIMIT),
    ("detections", Outcome.LOW_SCORE): (
        "classes",
        mark_message(
            "<box>The followed box</box> is dropped <stage>for its score</stage>: {score:.3f} as {label} is not above "
            "{settings.score_threshold:g}."
        ),
    ),
    ("detections", Outcome.TOO_SMALL): ("refinement", _TOO_SMALL),
    ("detections", Outcome.SUPPRESSED): ("nms", _SUPPRESSED),
    ("detections", Outcome.OVER_LIMIT): ("nms", _OVER_LIMIT),
    ("detections", Outcome.KEPT): (
        "nms",
        mark_message("<box>The followed box</box> is <stage>kept</stage> as {label}, with a score of {score:.2f}."),
    ),
}


def describe_outcome(view: PipelineView) -> Paragraph:
    """Return where and why the followed box ends, with links to that stage and to Explore."""
    result, trace = view.result, view.trace
    stage, template = _OUTCOMES[trace.stage, trace.outcome]
    following = {**_get_source_changes(view), **follow_anchor(trace.anchor_index, trace.label)}
    text = format_text(
        gettext(template),
        stage=Span("", changes={STAGE.name: stage, settings.NMS_STEP.name: "", **following}),
        settings=result.settings,
        selection=result.selection if trace.stage == "detections" else result.proposal_stage.selection,
        objectness=trace.objectness,
        score=trace.score,
        label=view.class_names[trace.label or 0],
        iou=trace.suppressor_iou,
        **TAGS,
    )
    if stage == "proposal_nms" and trace.objectness < MIN_OBJECTNESS:
        remark = gettext("It ranks low because its objectness is only {objectness:.3f}.")
        text = (*text, " ", remark.format(objectness=trace.objectness))
    return Paragraph((*text, " ", build_explore_link(view, trace.regressed_box)), test_id="roi-outcome")


def build_explore_link(view: PipelineView, box: ArrayLike) -> Span:
    """Return the link to Explore with `box` and the detector's pooling, on its level if the model is the user's."""
    pooler, pyramid = view.config.poolers[view.state[HEAD]], view.result.pyramid
    changes: Changes = {
        **settings.get_pooling_changes(view.request.method or pooler.method, pooler.grid),
        **get_box_changes(box),
        "page": "explore",
        "tab": "pool",
        "lesson": "",
    }
    if view.request.model == USER_MODEL:
        strides = pooler.compute_strides([pyramid.maps[name].shape[1] for name in pooler.layers], pyramid.resizing)
        corners = np.sort(np.reshape(box, (2, 2)), axis=0).reshape(1, 4)
        layer = pooler.layers[min(pooler.assign_levels(pyramid.to_input_pixels(corners), strides)[0], len(strides) - 1)]
        changes = {**changes, "backbone": USER_MODEL, "layer": layer, "features": "filters", "resize": ""}
    return Span(gettext("Open it on Explore"), changes={**_get_source_changes(view), **changes})


def _get_source_changes(view: PipelineView) -> Changes:
    """Name the image and the detector on screen. Leaving a lesson, or a stage that needs labels, could change them."""
    image = (settings.IMAGE, settings.IMAGE_ID, settings.IMAGE_SIZE, settings.SCENE_SEED, settings.SCENE_OBJECT_SIZE)
    return {each.name: view.state.format_value(each) for each in (*image, DETECTOR, REPLACEMENT)}


def get_box_changes(box: ArrayLike) -> Changes:
    return {settings.BOX.name: settings.BOX.codec.format(tuple(np.asarray(box, float).round(2).tolist()))}
