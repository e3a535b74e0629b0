"""The figures of the Receptive field page."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext
from roi_viz.models.fields import CellRanges, FieldStep, ReceptiveField
from roi_viz.pages import overlays, panels, sentences, settings
from roi_viz.pages.receptive_field.selection import get_cells_box
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_value_ticks, compute_view_around, get_full_view
from roi_viz.scene.blocks import Group, Panel, Paragraph, Scene, Text, create_column, create_row
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Labels, Lines, Shape, build_boxes, build_segments, stack_columns
from roi_viz.scene.styles import Style
from roi_viz.scene.text import highlight_color

MAP_RASTER_SIDE = 128
MIN_LABEL_SPACING = 0.1  # as a fraction of the side view's width
FIELD = replace(styles.RECEPTIVE_FIELD, width=3)
CHOSEN_CELLS = styles.SELECTED_BIN
HIGHLIGHTED_OUTLINE = Style(styles.ORANGE, 3)
PATH_CORE = Style(styles.SKY, 2, dash="dash")
_LAYER_OUTLINE = Style(styles.WHITE, 0.8)
_LAYER_BAR = Style(styles.SERIES_COLORS[4], 1.5, has_halo=False)
_CONE = Style(styles.SERIES_COLORS[2], 1.5, fill_opacity=0.2, has_halo=False)
TAGS = {
    **sentences.TAGS,
    "cells": highlight_color(CHOSEN_CELLS.color),
    "layer": highlight_color(HIGHLIGHTED_OUTLINE.color),
    "core": highlight_color(PATH_CORE.color),
}


def build_image_panel(
    explanation: Explanation, field: ReceptiveField, has_box: bool, extra_shapes: Sequence[Shape] = ()
) -> Panel:
    """Return the image with the chosen cells and their receptive field, and with the draggable box if `has_box`."""
    shapes = [build_boxes(FIELD, field.box / explanation.resizing.factors), *extra_shapes]
    shapes.append(build_boxes(CHOSEN_CELLS, get_cells_box(field.cells) * explanation.cell_size))
    title = gettext("1. The receptive field on the image")
    if has_box:
        panel = panels.build_image_panel(explanation, shapes, title)
        return replace(panel, subtitle=gettext("Drag the box, or click a bin"), pointer="hover")
    return Panel(
        "image",
        title,
        get_full_view(explanation.image.size),
        shapes,
        panels.get_image_layer(explanation),
        subtitle=gettext("Point at a pixel for its cell; click to keep it"),
        pointer="hover",
        key_changes=_list_cell_keys(explanation, field.cells),
    )


def build_map_strip(explanation: Explanation, cells: CellRanges, has_box: bool, is_hoverable: bool = True) -> Group:
    """Return the whole feature map with the chosen cells, and its caption."""
    roi = explanation.roi
    shapes = [overlays.build_bin_edges(roi), overlays.build_footprint(roi)] if has_box else []
    panel = Panel(
        "map",
        "",
        get_full_view(roi.map_size),
        [*shapes, build_boxes(CHOSEN_CELLS, get_cells_box(cells))],
        Heatmap.from_plane(roi.plane).build_raster(max_side=MAP_RASTER_SIDE),
        description=gettext("The feature map. Click a cell or a bin; arrow keys move to the next."),
        height=0.32,
        pointer="hover" if is_hoverable else "click",
        key_changes=_list_bin_keys(explanation, cells) if has_box else _list_cell_keys(explanation, cells),
    )
    caption = gettext("The whole map: {rows} rows × {columns} columns, one cell for every {stride} input pixels")
    caption = caption.format(rows=roi.map_size[0], columns=roi.map_size[1], stride=explanation.backbone.stride)
    return Group("strip", [panel, Text("map-caption", [Paragraph(caption, "note")])], "whole-map")


def get_step_areas(explanation: Explanation, steps: Sequence[FieldStep]) -> Array:
    """Return the N×4 areas of the image that each step's input cells tile."""
    return np.asarray(np.reshape([step.area for step in steps], (-1, 4)) / explanation.resizing.factors)


def build_nested_panel(
    explanation: Explanation, field: ReceptiveField, steps: Sequence[FieldStep], highlighted_layer: str
) -> Panel:
    """Return a close-up of the field with one outline for each layer."""
    x1, y1, x2, y2 = box = field.box / explanation.resizing.factors
    areas = get_step_areas(explanation, steps)
    shapes = [
        build_boxes(styles.PADDING, overlays.subtract_box(box, np.array(get_full_view(explanation.image.size)))),
        build_boxes(_LAYER_OUTLINE, areas),
        build_boxes(FIELD, box),
        build_boxes(CHOSEN_CELLS, get_cells_box(field.cells) * explanation.cell_size),
        build_boxes(HIGHLIGHTED_OUTLINE, areas[[step.layer.name == highlighted_layer for step in steps]]),
    ]
    return Panel(
        "nested",
        gettext("2. Each layer widens it"),
        compute_view_around((x1, y1, x2, y2), 1, (x2 - x1) * 0.04),
        shapes,
        panels.get_image_layer(explanation),
        subtitle=gettext("One outline for each layer's input"),
        description=gettext("Point at an outline to find its layer. The hatched area is padding."),
        pointer="hover",
    )


def build_side_view(field: ReceptiveField, steps: Sequence[FieldStep], highlighted_layer: str) -> Panel:
    """Return the layers from the image on the left to the map on the right, against the pixels that they span."""
    forward_steps = steps[::-1]
    spans = [(step.area[0], step.area[2]) for step in forward_steps]
    lows, highs = np.array([*spans, field.backbone.axis_fields[1].get_tile_range(field.cells[1])]).T
    depths, max_depth = np.arange(len(lows)), max(len(steps), 1)
    bars = stack_columns(depths, lows, depths, highs)
    outline = stack_columns(np.r_[depths, depths[::-1], 0], np.r_[lows, highs[::-1], lows[0]])
    highlighted = [depth for depth, step in enumerate(forward_steps) if step.layer.name == highlighted_layer]
    widths = [*(step.width for step in forward_steps), len(field.cells[1])]
    block_starts = [depth + 1 for depth, step in enumerate(forward_steps) if step.layer.columns.stride > 1]
    labelled = _select_spaced([*highlighted, 0, len(steps), *block_starts], max_depth * MIN_LABEL_SPACING)
    margin = (highs.max() - lows.min()) * 0.05
    shapes: list[Shape] = [
        Lines(_CONE, outline[None]),
        build_segments(_LAYER_BAR, bars),
        build_segments(CHOSEN_CELLS, bars[-1]),
        build_segments(HIGHLIGHTED_OUTLINE, bars[highlighted]),
        Labels(stack_columns(labelled, highs[labelled] + 1.3 * margin), [str(widths[depth]) for depth in labelled]),
    ]
    view = (-max_depth * 0.09, lows.min() - margin, max_depth * 1.09, highs.max() + 2.6 * margin)
    return Panel(
        "cone",
        gettext("3. The same from the side"),
        view,
        shapes,
        subtitle=gettext("x in pixels; a number counts a bar's cells"),
        description=gettext("Each bar spans, in pixels across the image, the cells that one layer needs."),
        plot_aspect=1,
        x_ticks=[(0, gettext("image")), (len(steps), gettext("map"))],
        y_ticks=compute_value_ticks(view[1], view[3]),
        pointer="hover",
    )


def build_unavailable_scene(explanation: Explanation) -> Scene:
    """Return the view of a backbone whose receptive field is global or unknown. It states no size."""
    image_layer = panels.get_image_layer(explanation)
    image = Panel("image", gettext("The image"), get_full_view(image_layer.size), background=image_layer)
    if explanation.backbone.model:
        advice = gettext("An earlier layer may have a local field: choose one under More settings.")
    else:
        advice = gettext("To see the field, clear the stride under More settings and choose the features' backbone.")
    paragraphs = [Paragraph(explanation.backbone.receptive_field_note, "lead", "roi-field"), Paragraph(advice)]
    return Scene(create_column(create_row(image, Text("summary", paragraphs))))


def _select_spaced(candidates: Sequence[int], min_distance: float) -> list[int]:
    """Return the candidates, in order of priority, that keep `min_distance` from those already selected."""
    selected: list[int] = []
    for candidate in candidates:
        if all(abs(candidate - other) >= min_distance for other in selected):
            selected.append(candidate)
    return selected


def _list_cell_keys(explanation: Explanation, cells: CellRanges) -> dict[str, dict[str, str]]:
    row, column = (indices[(len(indices) - 1) // 2] for indices in cells)
    return {
        key: {settings.CELL.name: "{},{}".format(*panels.clamp_cell((row + dy, column + dx), explanation.roi.map_size))}
        for key, (dy, dx) in panels.ARROW_KEYS.items()
    }


def _list_bin_keys(explanation: Explanation, cells: CellRanges) -> dict[str, dict[str, str]]:
    x1, y1, x2, y2 = get_cells_box(cells)
    row, column = explanation.roi.unravel_bin(explanation.roi.find_nearest_bin((x1 + x2) / 2, (y1 + y2) / 2) or 0)
    return {
        key: dict(panels.select_output_point(explanation.grid, column + dx, row + dy))
        for key, (dy, dx) in panels.ARROW_KEYS.items()
    }
