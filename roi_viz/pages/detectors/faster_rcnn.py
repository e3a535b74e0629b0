"""Faster R-CNN: the anchors at the cell under the box's center (Ren et al. 2015)."""

from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array, Box, sort_corners
from roi_viz.detection.anchors import generate_cell_anchors
from roi_viz.detection.box_coding import encode_boxes
from roi_viz.detection.iou import compute_box_iou
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.pages import overlays, panels, sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_view_around
from roi_viz.scene.blocks import Panel, Paragraph, PipelineNode, Scene
from roi_viz.scene.formatting import format_signed, format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import highlight_color

ANCHORS = styles.PROPOSALS
BEST_ANCHOR = styles.SECOND_BOX
ANCHOR_SIZES = (128, 256, 512)  # the paper's, in network-input pixels
ANCHOR_RATIOS = (0.5, 1, 2)  # height / width
RATIO_LABELS = ("2:1", "1:1", "1:2")  # width to height, in the order of `ANCHOR_RATIOS`


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(state, inputs)
    roi, factors = explanation.roi, explanation.resizing.factors
    x1, y1, x2, y2 = box = sort_corners(roi.box)
    cell = panels.clamp_cell((int((y1 + y2) / 2 / roi.stride), int((x1 + x2) / 2 / roi.stride)), roi.map_size)
    center = (np.array(cell[::-1] * 2) + 0.5) * roi.stride
    anchor_boxes = center + generate_cell_anchors(ANCHOR_SIZES, ANCHOR_RATIOS).swapaxes(0, 1)
    overlaps = compute_box_iou(anchor_boxes, np.array(box))
    best = divmod(int(overlaps.argmax()), overlaps.shape[1])

    cell_outline = build_boxes(styles.CELL, overlays.get_cell_box(cell) * explanation.cell_size)
    best_outline = build_boxes(BEST_ANCHOR, anchor_boxes[best] / factors)
    corners = (anchor_boxes / factors).reshape(-1, 2)
    anchors_panel = Panel(
        "anchors",
        gettext("2. The nine anchors of its cell"),
        compute_view_around((*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()), 1, 4),
        [build_boxes(ANCHORS, corners), build_boxes(styles.BOX, explanation.box), best_outline, cell_outline],
        panels.get_image_layer(explanation),
        subtitle=gettext("row {row}, column {column}").format(row=cell[0], column=cell[1]),
        weight=0.67,
    )
    figures = [
        shared.build_image_panel(explanation, [best_outline, cell_outline]),
        anchors_panel,
        _build_iou_panel(overlaps, best),
    ]
    anchor_count = overlaps.size * roi.map_size[0] * roi.map_size[1]
    note = gettext(
        "The network scores and corrects all {count:,} anchors, and the best become the proposals. No trained proposal "
        "network is available here, so only the geometry is shown."
    )
    conclusion = [
        _describe_match(anchor_boxes[best], box, float(overlaps[best])),
        Paragraph(note.format(count=anchor_count), "note"),
    ]
    return shared.compose_scene(_list_nodes(explanation, overlaps.size), figures, conclusion)


def _list_nodes(explanation: Explanation, anchor_count: int) -> list[PipelineNode]:
    shape = f"{anchor_count} × (2 + 4) × {format_size(explanation.roi.map_size)}"
    return [
        *shared.list_backbone_nodes(explanation),
        PipelineNode(gettext("Scores and corrections of anchors"), shape, is_highlighted=True),
        PipelineNode(gettext("Best proposals"), "300 × 4"),
        PipelineNode(gettext("RoIPool, each box"), shared.format_map_shape(explanation, (7, 7))),
    ]


def _build_iou_panel(overlaps: Array, best: tuple[int, int]) -> Panel:
    panel = panels.build_output_panel(Heatmap(overlaps, 0, 1), None, gettext("3. Their IoU with the box"), "anchor-iou")
    return replace(
        panel,
        shapes=[*panel.shapes, build_boxes(BEST_ANCHOR, overlays.get_cell_box(best))],
        subtitle=gettext("by size in input pixels, and width:height"),
        description="",
        x_ticks=[(index + 0.5, label) for index, label in enumerate(RATIO_LABELS)],
        y_ticks=[(index + 0.5, str(scale)) for index, scale in enumerate(ANCHOR_SIZES)],
        weight=0.67,
    )


def _describe_match(anchor: Array, box: Box, iou: float) -> Paragraph:
    if iou == 0:
        return shared.describe_result(gettext("No anchor of this cell overlaps <box>the box</box>."))
    if iou > DetectorConfig.anchor_matching.positive_iou:
        template = gettext(
            "<anchor>The best anchor</anchor> has an IoU of <b>{iou:.2f}</b> with <box>the box</box>, above 0.7, so "
            "training would count it as an object, with the correction (tx, ty, tw, th) = ({targets})."
        )
    else:
        template = gettext(
            "<anchor>The best anchor</anchor> has an IoU of only <b>{iou:.2f}</b> with <box>the box</box>, not above "
            "0.7. To match it, it needs the correction (tx, ty, tw, th) = ({targets})."
        )
    targets = ", ".join(map(format_signed, encode_boxes(np.array(box), anchor).tolist()))
    return shared.describe_result(template, iou=iou, targets=targets, anchor=highlight_color(BEST_ANCHOR.color))


FASTER_RCNN_TAB = Tab(
    "faster_rcnn",
    "Faster R-CNN",
    mark_message("Faster R-CNN (2015) replaced the slow search for boxes: the map proposes them."),
    mark_message("Resize the box."),
    build_scene,
    shared.build_toolbar,
    sources.declare_features,
    normalize_state=sources.normalize_selection,
)
