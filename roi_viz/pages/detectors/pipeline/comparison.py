"""RoIAlign against RoIPool, retrained or not: the boxes and masks of one scene, and the AP on held-out scenes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.arrays import sort_corners
from roi_viz.detection.iou import compute_box_iou
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import settings, sources
from roi_viz.pages.detectors import parameters
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.evaluation import describe_pending, format_ap
from roi_viz.pages.detectors.pipeline.outcome import get_box_changes
from roi_viz.pages.detectors.pipeline.view import THRESHOLD_PARAMETERS, PipelineView, Stage, StageContent
from roi_viz.pages.detectors.requests import EVALUATED_SCENE_COUNT, EvaluationRequest
from roi_viz.pages.inputs import InputRequest
from roi_viz.pages.page import Point
from roi_viz.pages.toolbar import build_select
from roi_viz.scene.axes import compute_view_around
from roi_viz.scene.blocks import Panel, Paragraph, Table, TableRow
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Changes


@dataclass(frozen=True)
class Variant:
    title: str  # marked for translation
    model: str
    method: str = ""

    def create_view(self, view: PipelineView) -> PipelineView:
        """Return `view` with this detector, at the model's own thresholds."""
        values: dict[Any, Any] = dict.fromkeys((*THRESHOLD_PARAMETERS, parameters.PROPOSAL_NMS_THRESHOLD))
        values |= {parameters.DETECTOR: self.model, parameters.REPLACEMENT: self.method}
        return PipelineView(view.state.replace_values(values), view.inputs)

    def get_evaluation_request(self, view: PipelineView) -> EvaluationRequest:
        method, object_size = self.create_view(view).request.method, view.state[settings.SCENE_OBJECT_SIZE]
        return EvaluationRequest(self.model, method, object_size, ("bbox", "segm"))


BASELINE = Variant("RoIAlign", "builtin")
# By the value of `RETRAINED`.
ROI_POOL_VARIANTS = {
    False: Variant(mark_message("RoIPool, not retrained"), "builtin", "roi_pool"),
    True: Variant(mark_message("RoIPool, retrained"), "builtin_roi_pool"),
}


def _get_shown_variants(view: PipelineView) -> tuple[Variant, Variant]:
    return BASELINE, ROI_POOL_VARIANTS[view.state[parameters.RETRAINED]]


def declare_comparison(view: PipelineView) -> list[InputRequest[Any] | None]:
    views = [variant.create_view(view) for variant in _get_shown_variants(view)]
    return [
        sources.get_scene_request(view.state),
        *(request for each in views for request in (each.request, each.masks_request)),
        *(each.get_evaluation_request(view) for each in (BASELINE, *ROI_POOL_VARIANTS.values())),
    ]


def build_comparison(view: PipelineView) -> StageContent:
    variants = _get_shown_variants(view)
    images = [_build_panel(view, variant, number) for number, variant in enumerate(variants, 1)]
    rows = [
        TableRow(["RoIAlign", *_list_aps(view, BASELINE)]),
        *(
            TableRow(
                [gettext(variant.title), *_list_aps(view, variant)],
                {parameters.RETRAINED.name: str(int(is_retrained))},
                is_highlighted=variant is variants[1],
            )
            for is_retrained, variant in ROI_POOL_VARIANTS.items()
        ),
    ]
    headings = ["", gettext("Box AP"), "AP50", "AP75", gettext("Mask AP")]
    title = gettext("On {count} held-out scenes").format(count=EVALUATED_SCENE_COUNT)
    labels = {"0": ROI_POOL_VARIANTS[False].title, "1": ROI_POOL_VARIANTS[True].title}
    switch = replace(build_select(view.state, parameters.RETRAINED, labels, "segments"), is_label_hidden=True)
    hint = Paragraph(gettext("The objects' true boxes are white. Click an object to zoom in, and again to zoom out."))
    table = Table("ap", headings, rows, title, weight=1.05)
    return StageContent([*images, table], [_describe_change(view, *variants), hint], [switch])


def _build_panel(view: PipelineView, variant: Variant, number: int) -> Panel:
    own, scene = variant.create_view(view), view.inputs[sources.get_scene_request(view.state)]
    boxes = own.result.boxes
    shapes = [
        *figures.build_masks(own.masks, boxes),
        build_boxes(figures.OBJECT, scene.boxes),
        build_boxes(figures.DETECTION, boxes),
    ]
    best_ious = compute_box_iou(scene.boxes[:, None], boxes).max(axis=1, initial=0)
    subtitle = gettext("mean IoU of each object's best box: {iou:.2f}").format(iou=best_ious.mean())
    panel = figures.build_image_panel(view, f"{number}. {gettext(variant.title)}", subtitle, shapes)
    if box := view.state[settings.BOX]:
        height, width = view.image.size
        area = compute_view_around(sort_corners(box), width / height, 12, view.image.size)
        panel = replace(panel, view=area, zoom_parameter=settings.BOX.name, is_zoomed=True)
    return replace(panel, id="image" if number == 1 else "roi-pool")


def _list_aps(view: PipelineView, variant: Variant) -> list[str]:
    if not (evaluations := view.inputs.get(variant.get_evaluation_request(view))):
        return ["…"] * 4
    boxes = evaluations["bbox"]
    return list(map(format_ap, (boxes.ap, boxes.ap50, boxes.ap75, evaluations["segm"].ap)))


def _describe_change(view: PipelineView, baseline: Variant, variant: Variant) -> Paragraph:
    requests = [each.get_evaluation_request(view) for each in (baseline, variant)]
    before, after = map(view.inputs.get, requests)
    if before is None or after is None:
        return describe_pending(view.inputs, requests[before is not None])
    template = gettext(
        "With RoIPool, the AP at an IoU of 0.5 goes from {before.ap50:.2f} to <b>{after.ap50:.2f}</b>. At 0.75, which "
        "needs precise boxes, it goes from {before.ap75:.2f} to <b>{after.ap75:.2f}</b>."
    )
    return figures.describe_stage(template, before=before["bbox"], after=after["bbox"])


def toggle_zoom(view: PipelineView, point: Point) -> Changes:
    if view.state[settings.BOX]:
        return {settings.BOX.name: ""}
    boxes = view.inputs[sources.get_scene_request(view.state)].boxes
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    return get_box_changes(boxes[np.linalg.norm(centers - (point.x, point.y), axis=1).argmin()])


COMPARISON_STAGE = Stage(
    mark_message("The same detector, with only its pooling changed. RoIPool rounds each box to whole cells."),
    build_comparison,
    toggle_zoom,
    declare_comparison,
    sliders=(),
    needs_labels=True,
)
