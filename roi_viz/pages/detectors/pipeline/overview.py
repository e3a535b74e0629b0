"""The opening view: the image with its detections, and the path of one of them."""

import numpy as np

from roi_viz.i18n import gettext, mark_message
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.outcome import describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent
from roi_viz.scene import styles
from roi_viz.scene.shapes import build_boxes


def build_overview(view: PipelineView) -> StageContent:
    result, trace = view.result, view.trace
    shapes = [
        *figures.build_masks(view.masks, result.boxes),
        build_boxes(figures.DETECTION, result.boxes),
        build_boxes(styles.BOX, trace.regressed_box if trace.refined_box is None else trace.refined_box),
        figures.build_detection_labels(view),
    ]
    steps = [(figures.ANCHOR, trace.anchor_box), (styles.BOX, trace.regressed_box)]
    legend = gettext("<anchor>its anchor</anchor>, and <box>after regression</box>")
    if trace.refined_box is not None:
        steps.append((figures.DETECTION, trace.refined_box))
        legend = gettext("<anchor>anchor</anchor>, then <box>proposal</box>, then <kept>refined box</kept>")
    hint = (
        gettext("Click a box to follow it.")
        if view.masks_request is None
        else gettext("The <mask>masks</mask> are pink. Click a box to follow it.")
    )
    panels = [
        figures.build_image_panel(view, gettext("1. The detections"), figures.format_legend(hint), shapes),
        figures.build_close_up(
            view.image,
            gettext("2. The path of one box"),
            figures.format_legend(legend),
            np.array([box for _, box in steps]),
            [build_boxes(style, box) for style, box in steps],
        ),
    ]
    conclusion = figures.describe_stage(
        gettext(
            "Of {anchors:,} anchors, the first stage proposes <b>{proposals:,}</b>, and the second "
            "<kept>keeps {detections:,}</kept>."
        ),
        anchors=len(result.anchors.logits),
        proposals=len(result.proposals),
        detections=len(result.scores),
    )
    return StageContent(panels, [conclusion, describe_outcome(view)])


OVERVIEW_STAGE = Stage(
    mark_message("The first stage proposes boxes, and the second classifies and refines each one."),
    build_overview,
    figures.follow_clicked_detection,
    lambda view: [view.masks_request],
)
