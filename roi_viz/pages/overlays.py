"""A pooled RoI's plan as shapes. `cell_size` is one cell in the panel's units, as a factor for x1, y1, x2, y2."""

import math

import numpy as np

from roi_viz.arrays import Array, Box, Cell
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.scene import styles
from roi_viz.scene.shapes import Labels, Lines, Markers, build_boxes, build_segments, fit_font_size, stack_columns
from roi_viz.scene.styles import Style

UNIT_CELL = np.ones(4)
MAX_DRAWN_SAMPLES = 400
MAX_SELECTABLE_SAMPLES = 256  # of one bin
MAX_NUMBERED_BINS = 256
MAX_GRID_LINES = 120


def build_box_outline(roi: PooledRoI, cell_size: Array = UNIT_CELL, style: Style = styles.BOX) -> Lines:
    return build_boxes(style, roi.scaled_box * cell_size)


def build_footprint(roi: PooledRoI, cell_size: Array = UNIT_CELL, style: Style = styles.FOOTPRINT) -> Lines:
    return build_boxes(style, roi.footprint * cell_size)


def build_bin_edges(roi: PooledRoI, cell_size: Array = UNIT_CELL, style: Style = styles.BINS) -> Lines:
    return build_segments(style, roi.bin_edge_lines * cell_size)


def build_selected_bin(roi: PooledRoI, bin_index: int, cell_size: Array = UNIT_CELL) -> Lines:
    return build_boxes(styles.SELECTED_BIN, roi.bin_boxes[roi.unravel_bin(bin_index)] * cell_size)


def build_overlaps(roi: PooledRoI, cell_size: Array = UNIT_CELL) -> Lines:
    """Return the strips that two neighboring bins share."""
    left, top, right, bottom = roi.footprint
    x1, x2 = roi.bin_boxes[0, 1:, 0], roi.bin_boxes[0, :-1, 2]
    y1, y2 = roi.bin_boxes[1:, 0, 1], roi.bin_boxes[:-1, 0, 3]
    strips = np.concatenate([stack_columns(x1, top, x2, bottom), stack_columns(left, y1, right, y2)])
    has_area = (strips[:, 2:] - strips[:, :2] > 1e-3).all(axis=1)
    return build_boxes(styles.OVERLAP, strips[has_area] * cell_size)


def build_cell_grid(view: Box, map_size: tuple[int, int]) -> Lines:
    """Return the lines between the cells in `view`, or none where they would be too dense to read."""
    left, top = max(int(view[0]), 0), max(int(view[1]), 0)
    right, bottom = min(int(view[2]) + 1, map_size[1]), min(int(view[3]) + 1, map_size[0])
    if right - left + bottom - top > MAX_GRID_LINES:
        return build_segments(styles.CELL_GRID, [])
    vertical = [(x, top, x, bottom) for x in range(left, right + 1)]
    return build_segments(styles.CELL_GRID, vertical + [(left, y, right, y) for y in range(top, bottom + 1)])


def build_bin_numbers(roi: PooledRoI) -> Labels:
    """Return the number of each nonempty bin, at its center."""
    indices = np.flatnonzero(roi.nonempty_bins) if roi.nonempty_bins.size <= MAX_NUMBERED_BINS else np.empty(0, int)
    boxes = roi.bin_boxes.reshape(-1, 4)[indices]
    texts = [str(index + 1) for index in indices.tolist()]
    left, top, right, bottom = roi.footprint.tolist()
    max_size = fit_font_size(texts, 0.8 * (right - left) / roi.grid[1], 0.8 * (bottom - top) / roi.grid[0])
    colors, halo_colors = [styles.WHITE] * len(texts), [styles.BLACK] * len(texts)
    return Labels((boxes[:, :2] + boxes[:, 2:]) / 2, texts, colors, halo_colors, 13, max_size or 1e-9)


def build_argmax_markers(roi: PooledRoI, bin_index: int | None, has_cell_labels: bool = False) -> list[Markers]:
    """Return a dot on each bin's maximum, in the cell's corner if its center holds a label."""
    if roi.argmax_indices is None:
        return []
    offset = np.array((0.83, 0.17) if has_cell_labels else (0.5, 0.5))
    rows, columns = np.divmod(roi.argmax_indices[roi.argmax_indices >= 0], roi.map_size[1])
    markers = [Markers(styles.ARGMAX, stack_columns(columns, rows) + offset, 8, 0.3)]
    if bin_index is not None and (cell := roi.get_argmax_cell(bin_index)):
        markers.append(
            Markers(styles.SELECTED_BIN, np.array([cell[::-1]]) + offset, 12, 0.3 if has_cell_labels else 0.6)
        )
    return markers


def build_sample_markers(roi: PooledRoI, bin_index: int) -> Markers:
    """Return all sample points; or only the selected bin's, or none, where more would hide the map."""
    points = roi.sample_points
    if roi.nonempty_bins.size * math.prod(roi.get_sample_count()) > MAX_DRAWN_SAMPLES:
        is_sparse = math.prod(roi.get_sample_count()) <= MAX_SELECTABLE_SAMPLES
        samples = roi.get_bin_samples(bin_index, MAX_SELECTABLE_SAMPLES) if is_sparse else []
        points = np.array([(sample.x, sample.y) for sample in samples]).reshape(-1, 2) + 0.5
    left, top, right, bottom = roi.footprint.tolist()
    row_count, column_count = (
        max(count, 1) * bins for count, bins in zip(roi.get_sample_count(), roi.grid, strict=True)
    )
    spacing = min((right - left) / column_count, (bottom - top) / row_count)
    return Markers(styles.SAMPLES, points, 7, 0.25 * spacing or 1e-9)


def list_mask_boxes(mask: Array, box: Box) -> Array:
    """Return the foreground of an M×M boolean `mask` that spans `box`, as one box for each run of cells in a row."""
    steps = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
    (rows, starts), (_, stops) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    cell_size = np.subtract(box[2:], box[:2]) / mask.shape[::-1]
    return np.asarray(stack_columns(starts, rows, stops, rows + 1) * np.tile(cell_size, 2) + np.tile(box[:2], 2))


def get_cell_box(cell: Cell) -> Box:
    return cell[1], cell[0], cell[1] + 1, cell[0] + 1


def subtract_box(box: Array, hole: Array) -> Array:
    """Return the part of `box` outside `hole`, as up to four boxes."""
    x1, y1, x2, y2 = box
    (left, right), (top, bottom) = hole[::2].clip(x1, x2), hole[1::2].clip(y1, y2)
    strips = np.array([(x1, y1, x2, top), (x1, bottom, x2, y2), (x1, top, left, bottom), (right, top, x2, bottom)])
    return np.asarray(strips[(strips[:, 2:] > strips[:, :2]).all(axis=1)])
