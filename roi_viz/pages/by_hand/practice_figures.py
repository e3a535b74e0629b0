"""The figures of Practice. Until the working is shown, they hold only what the question gives."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from roi_viz.detection.average_precision import RECALL_THRESHOLDS, PrecisionRecallCurve
from roi_viz.i18n import gettext
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages.by_hand import figures
from roi_viz.pages.by_hand.cell_labels import NumberFormat
from roi_viz.pages.panels import Selection
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_value_ticks
from roi_viz.scene.blocks import Block, Panel, Table, TableRow, create_column
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Labels, Lines, Markers, Shape, build_boxes, build_segments, stack_columns
from roi_viz.teaching.exercises.box_figure import BoxFigure
from roi_viz.teaching.exercises.exercise import Exercise
from roi_viz.teaching.exercises.pooling import create_counting_gradient

PANEL_WIDTH = 600  # in CSS pixels, in a 1366×768 window
_GRID = styles.Style("#8c8c8c55", 0.7, has_halo=False)
_REFERENCE = styles.Style("#8c8c8c", 2.5, "dash", fill_opacity=0.15, has_halo=False)
_BOX_COLORS = [color for color in styles.SERIES_COLORS if color != _REFERENCE.color]


def build_figures(exercise: Exercise, shows_working: bool) -> Block | None:
    """Return the column beside the question, or None if the problem has no figure."""
    if exercise.roi:
        return _build_map_figures(exercise, exercise.roi, shows_working)
    if exercise.box_figure is None:
        return None
    if exercise.curve and shows_working:
        panel = _build_curve_panel(exercise.curve)
    else:
        panel = _build_box_panel(exercise.box_figure, shows_working)
    if not exercise.table:
        return create_column(panel)
    headings, *rows = exercise.table
    return create_column(Table("given-values", headings, [TableRow(row) for row in rows]), panel)


def _build_box_panel(figure: BoxFigure, shows_working: bool) -> Panel:
    shapes: list[Shape] = [build_segments(_GRID, figure.compute_grid_segments())]
    if shows_working and figure.intersection is not None:
        shapes.append(build_boxes(styles.OVERLAP, figure.intersection))
    colors = cycle(_BOX_COLORS)
    badges: list[Shape] = []
    for box in figure.boxes:
        style = _REFERENCE if box.is_reference else styles.Style(next(colors), 3, has_halo=False)
        if shows_working and box.is_dropped:
            style = replace(style, width=1.5, dash="dot")
        if shows_working or not box.is_answer:
            shapes.append(build_boxes(style, box.corners))
            position = box.label_position[None]
            badges += [
                Markers(styles.Style(style.color, has_halo=False), position, 20),
                Labels(position, [box.label], [styles.BLACK], size=15),
            ]
    has_dropped_boxes = shows_working and any(box.is_dropped for box in figure.boxes)
    (height, width), margin = figure.size, 0.6 * figure.step
    x_ticks, y_ticks = ([(position, str(position)) for position in ticks] for ticks in figure.list_ticks())
    return Panel(
        "boxes",
        gettext("The boxes"),
        (-margin, -margin, width + margin, height + margin),
        shapes + badges,
        subtitle=gettext("A dotted outline marks a dropped box") if has_dropped_boxes else figure.caption,
        x_ticks=x_ticks,
        y_ticks=y_ticks,
    )


def _build_curve_panel(curve: PrecisionRecallCurve) -> Panel:
    # The polygon has a vertical edge at each recall where the interpolated precision falls.
    outline = stack_columns(RECALL_THRESHOLDS.repeat(2)[:-2], curve.interpolated_precision.repeat(2)[1:-1])
    polygon = np.vstack([outline, [(1, 0), (0, 0)], outline[:1]])
    points = stack_columns(curve.recall, curve.precision)
    shapes: list[Shape] = [
        Lines(styles.Style(styles.SERIES_COLORS[0], fill_opacity=0.25, has_halo=False), polygon[None]),
        Markers(styles.Style(styles.ORANGE), points, 9),
        Labels(points + np.array([0.02, 0.03]), [str(rank + 1) for rank in range(len(points))], align="left"),
    ]
    return Panel(
        "precision-recall",
        gettext("Precision against recall"),
        (-0.02, -0.03, 1.02, 1.1),
        shapes,
        subtitle=gettext("One point after each prediction. The shaded area is under the interpolated precision"),
        plot_aspect=1.7,
        x_ticks=compute_value_ticks(0, 1),
        y_ticks=compute_value_ticks(0, 1),
        x_label=gettext("Recall"),
    )


def _build_map_figures(exercise: Exercise, roi: PooledRoI, shows_working: bool) -> Block:
    number_format, heatmap = NumberFormat.from_arrays(roi.plane), Heatmap.from_plane(roi.plane)
    title, selection = gettext("The feature map"), Selection(exercise.bin_index)
    if exercise.figure == "sample":
        marker = Markers(styles.SELECTED_SAMPLE, roi.sample_points, 14)
        shapes: list[Shape] = figures.build_sample_shapes(roi, selection) if shows_working else [marker]
        shapes += number_format.build_labels(heatmap, PANEL_WIDTH)
        subtitle = gettext("The diamond is the sample. A cell's value sits at its center")
        return create_column(replace(figures.build_cells_panel("matrix", title, heatmap, shapes), subtitle=subtitle))
    shapes = [figures.build_region_outline(roi), *number_format.build_labels(heatmap, PANEL_WIDTH)]
    panel = figures.build_cells_panel("matrix", title, heatmap, shapes)
    if shows_working:
        panel = figures.build_matrix_panel(roi, selection, title, PANEL_WIDTH)
    subtitle = gettext("RoIPool includes x2 and y2, so the box is drawn to the far side of that column and row")
    result = _build_result_panel(exercise, roi, number_format) if shows_working else None
    return create_column(replace(panel, subtitle=subtitle), result)


def _build_result_panel(exercise: Exercise, roi: PooledRoI, number_format: NumberFormat) -> Panel:
    if exercise.figure == "gradient":
        heatmap = Heatmap.from_plane(roi.backward(create_counting_gradient(roi.grid)))
        labels = number_format.build_labels(heatmap, PANEL_WIDTH)
        return replace(
            figures.build_cells_panel("result", gettext("The input's gradient"), heatmap, labels), height=0.8
        )
    heatmap = replace(Heatmap.from_plane(roi.plane), values=roi.values)
    panel = figures.build_bins_panel("result", gettext("The output"), heatmap, exercise.bin_index, number_format, 200)
    return replace(panel, height=0.35, pointer="none", key_changes={}, description="")
