"""Faster R-CNN: the anchors nearest to the box's center, and their objectness (Ren et al. 2015)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from roi_viz.arrays import Array, sort_corners
from roi_viz.detection.anchors import AnchorGrid, generate_cell_anchors
from roi_viz.detection.box_coding import encode_boxes
from roi_viz.detection.iou import compute_box_iou
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.detectors.builtin import LEVEL_STRIDES, RESIZE_RULE
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.models.preprocessing import Resizing, compute_resizing
from roi_viz.pages import panels, sources
from roi_viz.pages.detectors import detector_choice, shared
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.first_stage import format_deltas
from roi_viz.pages.detectors.pipeline.view import PipelineView
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.blocks import Paragraph, PipelineNode, Scene, Table, TableRow
from roi_viz.scene.formatting import format_size
from roi_viz.scene.shapes import build_boxes

BEST_ANCHOR = styles.Style(figures.ANCHOR.color, 3)
LISTED_ANCHOR_COUNT = 5


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    return detector_choice.declare_pipeline(state, environment) if environment.has_server else []


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    view, drawn_box = PipelineView(state, inputs), sources.get_box(state, inputs.environment)
    result = inputs.get(view.request)  # the static site has no detector, and shows only the geometry
    resizing = result.pyramid.resizing if result else compute_resizing(view.image.size, RESIZE_RULE)
    grids = result.anchors.grids if result else _create_builtin_grids(view.config, resizing)
    box = np.array(sort_corners(drawn_box)) * resizing.factors
    indices = [_find_nearest_anchors(grid, box) for grid in grids]
    anchors = np.concatenate([grid.build_boxes(each) for grid, each in zip(grids, indices, strict=True)])
    levels = [figures.format_level(grid.strides[1]) for grid in grids for _ in grid.cell_anchors]
    ious, outlines = compute_box_iou(anchors.astype(float), box), anchors / resizing.factors
    order = np.argsort(-ious, kind="stable")[:LISTED_ANCHOR_COUNT].tolist()
    objectness = result.anchors.objectness[np.concatenate(indices)] if result else None

    best_outline = build_boxes(BEST_ANCHOR, outlines[order[0]])
    close_up = figures.build_close_up(
        view.image,
        gettext("2. The anchors at its center"),
        gettext("of the nearest cell on each level"),
        outlines,
        [build_boxes(styles.PROPOSALS, outlines), build_boxes(styles.BOX, drawn_box), best_outline],
    )
    rows = [
        TableRow(
            [levels[index], f"{ious[index]:.3f}", "–" if objectness is None else f"{objectness[index]:.3f}"],
            is_highlighted=index == order[0],
        )
        for index in order
    ]
    headings = [gettext("Level"), "IoU", gettext("Objectness")]
    table = Table("anchor-iou", headings, rows, gettext("3. The best matches of the box"), 0.67)
    anchor_count = sum(math.prod(grid.shape) for grid in grids)
    nodes = [
        PipelineNode(gettext("Image"), format_size((3, *resizing.padded_size))),
        PipelineNode(gettext("Backbone, once"), ", ".join(dict.fromkeys(levels))),
        PipelineNode(gettext("Scores and corrections of anchors"), f"{anchor_count:,} × (1 + 4)", is_highlighted=True),
        PipelineNode(gettext("Best proposals"), f"{view.config.settings.proposal_count:,} × 4"),
        PipelineNode(gettext("Pooling, each box"), format_size(view.config.poolers["box"].grid)),
    ]
    image = panels.build_box_panel(view.image, drawn_box, [best_outline], gettext("1. A box on the image"))
    conclusion = _describe_match(view.config, anchors[order[0]], box, float(ious[order[0]]))
    return shared.compose_detector_scene(state, inputs, nodes, [image, close_up, table], conclusion)


def _create_builtin_grids(config: DetectorConfig, resizing: Resizing) -> list[AnchorGrid]:
    (height, width), grids = resizing.padded_size, []
    for (name, stride), sizes, ratios in zip(
        LEVEL_STRIDES.items(), config.anchor_sizes, config.anchor_ratios, strict=True
    ):
        cell_anchors = generate_cell_anchors(tuple(sizes), tuple(ratios)).reshape(-1, 4)
        grids.append(AnchorGrid(name, (height // stride, width // stride), (stride, stride), cell_anchors, 0))
    return grids


def _find_nearest_anchors(grid: AnchorGrid, box: Array) -> Array:
    """Return the anchors of the cell nearest to the center of `box`. No other cell's have a higher IoU with it."""
    row, column = ((box[1::-1] + box[:1:-1]) / 2 / grid.strides).round().astype(int).tolist()
    return grid.get_cell_indices(panels.clamp_cell((row, column), grid.map_size))


def _describe_match(config: DetectorConfig, anchor: Array, box: Array, iou: float) -> Paragraph:
    if iou == 0:
        return shared.describe_result(gettext("No anchor overlaps <box>the box</box>."))
    rule = config.anchor_matching
    if iou >= rule.positive_iou:
        template = gettext(
            "<anchor>The best anchor</anchor> has an IoU of <b>{iou:.3f}</b> with <box>the box</box>, at least "
            "{threshold:g}. Training would count it as positive, with the target (dx, dy, dw, dh) = {deltas}."
        )
    elif rule.promotes_best:
        template = gettext(
            "<anchor>The best anchor</anchor> has an IoU of <b>{iou:.3f}</b> with <box>the box</box>, under "
            "{threshold:g}. But an object's best anchor is always positive, with the target "
            "(dx, dy, dw, dh) = {deltas}."
        )
    else:
        template = gettext(
            "<anchor>The best anchor</anchor> has an IoU of <b>{iou:.3f}</b> with <box>the box</box>, under "
            "{threshold:g}, so this model would not count it as positive."
        )
    values = {"iou": iou, "deltas": format_deltas(encode_boxes(box, anchor))}
    return figures.describe_stage(template, threshold=rule.positive_iou, **values)


FASTER_RCNN_TAB = Tab(
    "faster_rcnn",
    "Faster R-CNN",
    mark_message("Faster R-CNN (2015) replaced the slow search for boxes: the map proposes them."),
    mark_message("Resize the box."),
    build_scene,
    shared.build_detector_toolbar,
    declare_inputs,
)
