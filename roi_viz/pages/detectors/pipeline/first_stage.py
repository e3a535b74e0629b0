"""The proposal network: the objectness of every anchor, and the regression of the best ones."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array, Cell
from roi_viz.detection.anchors import AnchorGrid
from roi_viz.detection.nms import sort_by_score
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import overlays, panels
from roi_viz.pages.detectors import shared
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.outcome import describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent, follow_anchor
from roi_viz.pages.page import Point
from roi_viz.scene import styles
from roi_viz.scene.axes import get_full_view
from roi_viz.scene.blocks import Group, Panel, Table, TableRow, create_strips
from roi_viz.scene.formatting import format_signed, format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Markers, Shape, build_boxes
from roi_viz.scene.text import Changes, Span

DRAWN_ANCHOR_COUNT = 60
UNSCROLLED_ROW_COUNT = 5
_LEVEL_PREFIX = "objectness-"


def locate_anchor(grids: Iterable[AnchorGrid], anchor_index: int) -> tuple[AnchorGrid, Cell]:
    grid = next(grid for grid in grids if anchor_index < grid.indices.stop)
    row, column, _ = grid.locate_anchors(np.array(anchor_index))
    return grid, (int(row), int(column))


def format_deltas(deltas: Array) -> str:
    return f"({', '.join(map(format_signed, deltas.tolist()))})"


def build_anchors(view: PipelineView) -> StageContent:
    anchors, trace = view.result.anchors, view.trace
    grid, cell = locate_anchor(anchors.grids, trace.anchor_index)
    indices = grid.get_cell_indices(cell)
    boxes = view.result.pyramid.to_image_pixels(grid.build_boxes(indices))
    shapes: list[Shape] = [
        build_boxes(figures.ANCHOR, boxes),
        build_boxes(figures.FOLLOWED, trace.anchor_box),
        Markers(styles.ARGMAX, trace.anchor_box.reshape(1, 2, 2).mean(axis=1)),
    ]
    level = figures.format_level(grid.strides[1])
    subtitle = gettext("{level}, row {row}, column {column}. Click the image or a map to choose a cell.")
    image = figures.build_image_panel(
        view, gettext("1. The anchors of one cell"), subtitle.format(level=level, row=cell[0], column=cell[1]), shapes
    )
    rows = [
        TableRow(
            [format_size((box[:1:-1] - box[1::-1]).round().tolist()), f"{anchors.objectness[index]:.3f}"],
            follow_anchor(index),
            is_highlighted=index == trace.anchor_index,
        )
        for index, box in zip(indices.tolist(), boxes, strict=True)
    ]
    table = Table(
        "cell-anchors",
        [gettext("Anchor"), gettext("Objectness")],
        rows,
        height=0.42 if len(rows) > UNSCROLLED_ROW_COUNT else 0,
    )
    maps = [
        _build_objectness_panel(view, index, cell if each is grid else None) for index, each in enumerate(anchors.grids)
    ]
    heading = shared.build_heading(
        "objectness-heading", gettext("2. Objectness on each level"), gettext("each cell's best anchor, from 0 to 1")
    )
    levels = Group("column", [heading, *create_strips([*maps, table], 2 if len(maps) < 4 else 3)], "levels")
    conclusion = figures.describe_stage(
        gettext(
            "The objectness is above 0.5 for <b>{count:,}</b> of the {total:,} anchors. Up to {limit:,} of each level "
            "go on, whatever their objectness."
        ),
        count=np.count_nonzero(anchors.logits > 0),
        total=len(anchors.logits),
        limit=view.result.settings.pre_nms_count,
    )
    return StageContent([image, levels], [conclusion, describe_outcome(view)])


def _build_objectness_panel(view: PipelineView, level_index: int, cell: Cell | None) -> Panel:
    anchors = view.result.anchors
    grid = anchors.grids[level_index]
    label = f"{figures.format_level(grid.strides[1])}: {format_size(grid.map_size)}"
    return Panel(
        f"{_LEVEL_PREFIX}{level_index}",
        "",
        get_full_view(grid.map_size),
        [build_boxes(styles.BOX, overlays.get_cell_box(cell))] if cell else [],
        Heatmap(anchors.get_objectness_map(level_index).max(axis=2), 0, 1).build_raster(),
        subtitle=Span(label, is_bold=bool(cell), color=styles.BOX.color if cell else ""),
        height=0.43,
        pointer="click",
    )


def follow_clicked_cell(view: PipelineView, point: Point) -> Changes:
    """Follow the best anchor of a map's cell, or of the cell nearest to a point of the image on the current level."""
    anchors = view.result.anchors
    levels = {f"{_LEVEL_PREFIX}{index}": grid for index, grid in enumerate(anchors.grids)}
    if grid := levels.get(point.panel):
        cell = int(point.y), int(point.x)
    else:
        grid, _ = locate_anchor(anchors.grids, view.trace.anchor_index)
        resizing = view.result.pyramid.resizing
        cell = (
            round(point.y * resizing.y_factor / grid.strides[0]),
            round(point.x * resizing.x_factor / grid.strides[1]),
        )
    indices = grid.get_cell_indices(panels.clamp_cell(cell, grid.map_size))
    return follow_anchor(indices[anchors.logits[indices].argmax()])


def _list_drawn_candidates(view: PipelineView) -> tuple[Array, Array, Array]:
    """Return the indices of the best anchors, and their boxes before and after regression."""
    stage, to_image_pixels = view.result.proposal_stage, view.result.pyramid.to_image_pixels
    best = sort_by_score(stage.selection.scores)[:DRAWN_ANCHOR_COUNT]
    boxes = stage.anchor_boxes[best], stage.selection.boxes[best]
    return stage.anchor_indices[best], to_image_pixels(boxes[0]), to_image_pixels(boxes[1])


def build_regression(view: PipelineView) -> StageContent:
    anchors, trace = view.result.anchors, view.trace
    indices, before, after = _list_drawn_candidates(view)
    subtitle = gettext("the {count} with the highest objectness").format(count=len(indices))
    anchor_shapes = [
        build_boxes(styles.Style(figures.ANCHOR.color, 1.5, has_halo=False), before),
        build_boxes(figures.FOLLOWED, trace.anchor_box),
    ]
    proposal_shapes = [build_boxes(styles.PROPOSALS, after), build_boxes(figures.FOLLOWED, trace.regressed_box)]
    hint = gettext("Click a box to follow it.")
    images = [
        figures.build_image_panel(view, gettext("1. Anchors, before regression"), subtitle, anchor_shapes),
        replace(figures.build_image_panel(view, gettext("2. After regression"), hint, proposal_shapes), id="regressed"),
    ]
    conclusion = figures.describe_stage(
        gettext(
            "The deltas (dx, dy, dw, dh) = <b>{deltas}</b> of <box>the followed box</box> move an edge by up to "
            "{shift:.0f} px."
        ),
        deltas=format_deltas(anchors.deltas[trace.anchor_index] / anchors.delta_weights),
        shift=np.abs(trace.regressed_box - trace.anchor_box).max(),
    )
    return StageContent(images, [conclusion, describe_outcome(view)])


def follow_clicked_candidate(view: PipelineView, point: Point) -> Changes:
    indices, before, after = _list_drawn_candidates(view)
    return follow_anchor(
        indices[panels.find_nearest_outline(before if point.panel == "image" else after, point.x, point.y)]
    )


ANCHORS_STAGE = Stage(
    mark_message("Every cell has the same few anchors. Objectness is the probability that one holds an object."),
    build_anchors,
    follow_clicked_cell,
)
REGRESSION_STAGE = Stage(
    mark_message("Four deltas shift each anchor by dx and dy of its size, and scale it by exp(dw) and exp(dh)."),
    build_regression,
    follow_clicked_candidate,
)
