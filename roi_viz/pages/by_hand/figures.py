"""The panels of By hand: a matrix with its region, and a grid with one number for each bin."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array, Box
from roi_viz.i18n import gettext
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, panels
from roi_viz.pages.by_hand.cell_labels import FONT_SIZE, NumberFormat, build_input_labels, group_labels_by_length
from roi_viz.pages.panels import Selection
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_cell_ticks, get_full_view
from roi_viz.scene.blocks import DraggableBox, Panel
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Labels, Lines, Markers, Shape, build_boxes, fit_font_size, stack_columns

MAX_NUMBERED_BINS = 36
MAX_OUTLINED_CELLS = 64
SMALL_FONT_SIZE = 18  # leaves room in a cell for samples and weights
_BIN_EDGES = replace(styles.BINS, width=1.8, has_halo=True)
_REGION = replace(styles.BOX, width=3)


def get_corner_offset(roi: PooledRoI) -> Box:
    """Return what to add to the scaled box, in cells, so that it encloses the cells that count.

    Most quantizing methods read x2 and y2 as the last column and row, which end one cell further on.
    """
    exceptions = {"truncated": 0, "mmcv_roi_pool": 1 / roi.stride}
    extent = exceptions.get(roi.method.name, int(roi.is_quantized))
    return 0, 0, extent, extent


def get_drawn_box(roi: PooledRoI) -> Box:
    x1, y1, x2, y2 = np.add(roi.scaled_box, get_corner_offset(roi)).tolist()
    return x1, y1, x2, y2


def build_region_outline(roi: PooledRoI) -> Lines:
    return build_boxes(_REGION, get_drawn_box(roi))


def build_cells_panel(panel_id: str, title: str, heatmap: Heatmap, shapes: Sequence[Shape]) -> Panel:
    """Return a matrix with row and column numbers. A margin keeps an outline on its border visible."""
    height, width = size = heatmap.values.shape
    margin = 0.012 * max(size)
    return Panel(
        panel_id,
        title,
        (-margin, -margin, width + margin, height + margin),
        [overlays.build_cell_grid(get_full_view(size), size), *shapes],
        heatmap.build_raster(),
        x_ticks=compute_cell_ticks(0, width, 16),
        y_ticks=compute_cell_ticks(0, height, 16),
    )


def build_matrix_panel(
    roi: PooledRoI,
    selection: Selection,
    title: str,
    panel_width: float,
    extra_shapes: Sequence[Shape] = (),
) -> Panel:
    """Return the input with the region, its bins, the selected bin, and the maxima or the samples.

    Args:
        panel_width: its approximate width in pixels, in a 1366×768 window.
        extra_shapes: drawn above the region.
    """
    heatmap = Heatmap.from_plane(roi.plane)
    shapes: list[Shape] = [overlays.build_overlaps(roi), overlays.build_bin_edges(roi, style=_BIN_EDGES)]
    if tuple(roi.footprint) != get_drawn_box(roi):
        shapes.append(overlays.build_footprint(roi))
    shapes += [build_region_outline(roi), build_selected_bin(roi, selection.bin_index)]
    shapes += overlays.build_argmax_markers(roi, selection.bin_index, has_cell_labels=True)
    if any(roi.get_sample_count()):
        shapes.append(overlays.build_sample_markers(roi, selection.bin_index))
    shapes += [*extra_shapes, *_build_bin_numbers(roi)]
    shapes += build_input_labels(roi.plane, panel_width, FONT_SIZE if roi.is_quantized else SMALL_FONT_SIZE)
    return build_cells_panel("matrix", title, heatmap, shapes)


def make_region_draggable(panel: Panel, roi: PooledRoI, parameter_name: str) -> Panel:
    step = 0.25 if not roi.is_quantized else 1 if roi.stride == 1 else 0.5
    return replace(
        panel,
        draggable=DraggableBox(
            parameter_name, get_drawn_box(roi), roi.map_size, step, roi.stride, get_corner_offset(roi)
        ),
        pointer="hover",
        description=gettext("Drag to draw a region, drag inside it to move it, or pull a handle. Arrow keys move it."),
    )


def build_bins_panel(
    panel_id: str, title: str, heatmap: Heatmap, bin_index: int, number_format: NumberFormat, panel_width: float
) -> Panel:
    """Return one square for each bin of `heatmap.values`, with its value and its number."""
    format_label = number_format.create_label_formatter(heatmap.values.shape, panel_width)
    panel = panels.build_output_panel(heatmap, bin_index, title, panel_id, format_label)
    shapes: list[Shape] = []
    for shape in panel.shapes:
        if isinstance(shape, Labels):
            shapes += _build_badges(shape.points - 0.5, np.arange(len(shape.points)))
            shapes += group_labels_by_length(replace(shape, size=FONT_SIZE))
        else:
            shapes.append(shape)
    return replace(panel, shapes=shapes)


def build_selected_bin(roi: PooledRoI, bin_index: int) -> Lines:
    """Return the bin's outline, slightly inset so that it does not hide the region's."""
    box = roi.bin_boxes[roi.unravel_bin(bin_index)]
    inset = np.minimum((box[2:] - box[:2]).clip(0) / 4, 0.006 * max(roi.map_size))
    return build_boxes(styles.SELECTED_BIN, box + np.concatenate([inset, -inset]))


def build_weighted_cells(roi: PooledRoI, rows: Array, columns: Array, weights: Array) -> list[Shape]:
    """Return an outline around the cells of a weighted sum, with each weight at the bottom of its cell."""
    if not len(weights):
        return []
    outline = build_boxes(styles.CELLS_READ, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
    if len(weights) > MAX_OUTLINED_CELLS:
        return [outline]
    heatmap = replace(Heatmap.from_plane(roi.plane), values=roi.plane[rows, columns][None])
    texts = [f"×{round(weight, 3):g}" for weight in weights.tolist()]
    points, max_size = stack_columns(columns + 0.5, rows + 0.84), fit_font_size(texts, 0.9, 0.26)
    return [outline, replace(heatmap.build_labels(), points=points, texts=texts, size=14, max_size=max_size)]


def build_sample_shapes(roi: PooledRoI, selection: Selection) -> list[Shape]:
    """Return the selected sample with the weights of its cells, or the whole bin's weights if it has no samples."""
    if roi.is_quantized:
        return []
    if (selected := selection.get_sample(roi)) is None:
        return build_weighted_cells(roi, *roi.get_bin_terms(selection.bin_index))
    _, sample = selected
    is_used = np.array(sample.weights) > 0
    rows, columns = np.array(sample.cells)[is_used].T
    point = np.array([(sample.x + 0.5, sample.y + 0.5)])
    marker = Markers(styles.SELECTED_SAMPLE, point, 14, 0.4)
    if (abs(point % 1 - 0.5) < 0.15).all():
        # The cell's value would hide a diamond.
        marker = Markers(replace(styles.SELECTED_SAMPLE, symbol="ring"), point, 36, 0.7)
    return [*build_weighted_cells(roi, rows, columns, np.array(sample.weights)[is_used]), marker]


def _build_bin_numbers(roi: PooledRoI) -> list[Shape]:
    """Return each bin's number in its top left corner. Of the bins that share a corner, the first is named."""
    index_by_corner: dict[tuple[float, float], int] = {}
    if roi.nonempty_bins.size <= MAX_NUMBERED_BINS:
        boxes = roi.bin_boxes.reshape(-1, 4).tolist()
        for index in np.flatnonzero(roi.nonempty_bins).tolist():
            x1, y1, x2, y2 = boxes[index]
            if min(abs(x2 - x1), abs(y2 - y1)) >= 0.5:
                index_by_corner.setdefault((max(min(x1, x2), 0), max(min(y1, y2), 0)), index)
    return _build_badges(np.reshape([*index_by_corner], (-1, 2)), np.array([*index_by_corner.values()]))


def _build_badges(corners: Array, bin_indices: Array) -> list[Shape]:
    if not 0 < len(bin_indices) <= MAX_NUMBERED_BINS:
        return []
    texts = [str(index + 1) for index in bin_indices.tolist()]
    colors, halo_colors = [styles.WHITE] * len(texts), [styles.BLACK] * len(texts)
    return [Labels(corners + 0.17, texts, colors, halo_colors, 14, 0.27)]
