"""The panels that several pages share: the image, the feature map and the output."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from roi_viz.arrays import Array, Box, Cell, Size
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext
from roi_viz.ops.pooled_roi import BilinearSample, PooledRoI
from roi_viz.pages import overlays, settings
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_cell_ticks, compute_view_around, get_full_view
from roi_viz.scene.blocks import DraggableBox, Panel
from roi_viz.scene.formatting import format_value
from roi_viz.scene.rasters import Heatmap, ImageLayer
from roi_viz.scene.shapes import Markers, Shape, build_boxes
from roi_viz.scene.text import Changes

ARROW_KEYS = {"ArrowUp": (-1, 0), "ArrowDown": (1, 0), "ArrowLeft": (0, -1), "ArrowRight": (0, 1)}
MAX_LABELLED_COLUMNS = 14


@dataclass(frozen=True)
class Selection:
    """What the user has selected. Indices count from 0; the link and the pages number them from 1."""

    bin_index: int = 0
    sample_index: int = 0
    cell: Cell | None = None
    overlays: tuple[str, ...] = settings.OVERLAYS.default

    @classmethod
    def from_state(cls, state: AppState, roi: PooledRoI) -> Self:
        bin_number, cell = state[settings.BIN], state[settings.CELL]
        return cls(
            bin_number - 1 if bin_number <= roi.grid[0] * roi.grid[1] else 0,
            state[settings.SAMPLE] - 1,
            cell if cell and cell == clamp_cell(cell, roi.map_size) else None,
            state[settings.OVERLAYS],
        )

    def get_sample(self, roi: PooledRoI) -> tuple[int, BilinearSample] | None:
        """Return the index and the data of the selected sample, or None for a method without samples."""
        samples = roi.get_bin_samples(self.bin_index, self.sample_index + 1)
        index = self.sample_index if self.sample_index < len(samples) else 0
        return (index, samples[index]) if samples else None


def build_box_panel(image: ImageLayer, box: Box, shapes: Sequence[Shape], title: str) -> Panel:
    """Return the image with the draggable box, which is drawn above `shapes`."""
    width, height = abs(box[2] - box[0]), abs(box[3] - box[1])
    return Panel(
        "image",
        title,
        get_full_view(image.size),
        [*shapes, build_boxes(styles.BOX, box)],
        image,
        subtitle=gettext("{width:g} px wide, {height:g} px high").format(width=width, height=height),
        description=gettext(
            "Drag to draw a box, drag inside it to move it, or pull a handle. Arrow keys move it; with Alt they "
            "resize it."
        ),
        draggable=DraggableBox(settings.BOX.name, box, image.size, 1 if min(image.size) >= 64 else 0.125),
    )


def build_image_panel(explanation: Explanation, shapes: Sequence[Shape], title: str) -> Panel:
    return build_box_panel(get_image_layer(explanation), explanation.box, shapes, title)


def build_image_close_up(
    explanation: Explanation, panel_id: str, title: str, shapes: Sequence[Shape], margin: float, aspect: float = 1
) -> Panel:
    """Return the image around the box. `margin` is in network-input pixels."""
    view = compute_view_around(explanation.box, aspect, margin / explanation.resizing.x_factor, explanation.image.size)
    return Panel(panel_id, title, view, shapes, get_image_layer(explanation))


def get_image_layer(explanation: Explanation) -> ImageLayer:
    return ImageLayer(explanation.image.key, explanation.image.size)


def compute_close_up_view(roi: PooledRoI, aspect: float, margin: float = 1) -> Box:
    """Return the view of the map around the box and its footprint, as far as they are near the map."""
    x1, y1, x2, y2 = roi.scaled_box
    left, top, right, bottom = roi.footprint.tolist()
    height, width = roi.map_size
    xs = [min(max(x, -2), width + 2) for x in (x1, x2, left, right)]
    ys = [min(max(y, -2), height + 2) for y in (y1, y2, top, bottom)]
    return compute_view_around((min(xs), min(ys), max(xs), max(ys)), aspect, margin, roi.map_size)


def build_map_panel(roi: PooledRoI, selection: Selection, view: Box, heatmap: Heatmap, title: str) -> Panel:
    """Return the cells in `view` with the selected overlays, and with their values where those fit."""
    # Samples fall anywhere in a cell, so values beside them need larger cells than values beside a corner dot.
    max_column_count = MAX_LABELLED_COLUMNS if roi.is_quantized else MAX_LABELLED_COLUMNS / 2
    has_values = view[2] - view[0] <= max_column_count and "numbers" not in selection.overlays
    shapes: list[Shape] = [overlays.build_cell_grid(view, roi.map_size)]
    if "overlap" in selection.overlays:
        shapes.append(overlays.build_overlaps(roi))
    if "bins" in selection.overlays:
        shapes.append(overlays.build_bin_edges(roi))
    if "footprint" in selection.overlays:
        shapes.append(overlays.build_footprint(roi))
    shapes.append(overlays.build_box_outline(roi))
    if selection.cell:
        shapes.append(build_boxes(styles.CELL, overlays.get_cell_box(selection.cell)))
    if "bins" in selection.overlays:
        shapes.append(overlays.build_selected_bin(roi, selection.bin_index))
    if "maxima" in selection.overlays:
        shapes += _build_source_markers(roi, selection, has_values or "numbers" in selection.overlays)
    if "numbers" in selection.overlays:
        shapes.append(overlays.build_bin_numbers(roi))
    if has_values:
        shapes.append(heatmap.build_labels(view, 16, create_cell_formatter(heatmap)))
    cell = selection.cell or roi.get_argmax_cell(selection.bin_index) or (0, 0)
    return Panel(
        "map",
        title,
        view,
        shapes,
        heatmap.build_raster(view),
        x_ticks=compute_cell_ticks(max(view[0], 0), min(view[2], roi.map_size[1])),
        y_ticks=compute_cell_ticks(max(view[1], 0), min(view[3], roi.map_size[0])),
        pointer="hover",
        key_changes={
            key: select_map_point(roi, cell[1] + dx + 0.5, cell[0] + dy + 0.5, selects_bin=False)
            for key, (dy, dx) in ARROW_KEYS.items()
        },
    )


def build_output_panel(
    heatmap: Heatmap,
    bin_index: int | None,
    title: str,
    panel_id: str = "output",
    format_text: Callable[[float], str] | None = None,
) -> Panel:
    """Return one square for each bin of `heatmap.values`, with its value, and `bin_index` outlined."""
    height, width = heatmap.values.shape
    view = get_full_view((height, width))
    grid_lines = replace(overlays.build_cell_grid(view, (height, width)), style=styles.BINS)
    shapes: list[Shape] = [grid_lines, heatmap.build_labels(None, 22, format_text or create_cell_formatter(heatmap))]
    key_changes = {}
    if bin_index is not None:
        row, column = divmod(bin_index, width)
        shapes.append(build_boxes(styles.SELECTED_BIN, overlays.get_cell_box((row, column))))
        key_changes = {
            key: select_output_point((height, width), column + dx, row + dy) for key, (dy, dx) in ARROW_KEYS.items()
        }
    return Panel(
        panel_id,
        title,
        view,
        shapes,
        heatmap.build_raster(),
        description=gettext("One value for each bin, however large the box is. Arrow keys select a bin."),
        pointer="none" if bin_index is None else "hover",
        key_changes=key_changes,
    )


def create_cell_formatter(heatmap: Heatmap) -> Callable[[float], str]:
    """Return a format with about three digits of the heatmap's range, so that all labels have one short length."""
    magnitude = max(abs(heatmap.low), abs(heatmap.high))
    if not 0.1 <= magnitude < 1e4:
        return format_value
    decimals = 2 if magnitude < 10 else 1 if magnitude < 100 else 0
    return lambda value: f"{value:z.{decimals}f}" if value else "0"


def select_map_point(roi: PooledRoI, x: float, y: float, selects_bin: bool = True) -> Changes:
    """Return the changes that select the cell, the bin and the nearest sample at a point of the map."""
    row, column = clamp_cell((int(y), int(x)), roi.map_size)
    changes = {settings.CELL.name: f"{row},{column}"}
    if selects_bin and (bin_index := roi.find_nearest_bin(x, y)) is not None:
        samples = roi.get_bin_samples(bin_index, overlays.MAX_SELECTABLE_SAMPLES)
        distances = [math.hypot(sample.x + 0.5 - x, sample.y + 0.5 - y) for sample in samples]
        changes[settings.BIN.name] = str(bin_index + 1)
        changes[settings.SAMPLE.name] = str(np.argmin(distances or [0]) + 1)
    return changes


def select_output_point(grid: Size, x: float, y: float) -> Changes:
    row, column = clamp_cell((int(y), int(x)), grid)
    return {settings.BIN.name: str(row * grid[1] + column + 1), settings.CELL.name: ""}


def clamp_cell(cell: Cell, size: Size) -> Cell:
    return min(max(cell[0], 0), size[0] - 1), min(max(cell[1], 0), size[1] - 1)


def find_nearest_outline(boxes: Array, x: float, y: float) -> int:
    """Return the index of the box, of K×4 `boxes`, whose outline is nearest to a point."""
    return int(np.abs(np.maximum(boxes[:, :2] - (x, y), (x, y) - boxes[:, 2:]).max(axis=1)).argmin())


def _build_source_markers(roi: PooledRoI, selection: Selection, has_cell_labels: bool) -> list[Shape]:
    """Return where the values come from: the maxima, or the samples with the selected one's four cells."""
    if roi.is_quantized:
        return [*overlays.build_argmax_markers(roi, selection.bin_index, has_cell_labels)]
    if (selected := selection.get_sample(roi)) is None:
        return []
    _, sample = selected
    (top, left), (bottom, right) = np.min(sample.cells, axis=0), np.max(sample.cells, axis=0) + 1
    return [
        overlays.build_sample_markers(roi, selection.bin_index),
        build_boxes(styles.CELLS_READ, [(left, top, right, bottom)] if sample.is_on_map else []),
        Markers(styles.SELECTED_SAMPLE, np.array([(sample.x + 0.5, sample.y + 0.5)]), 12, 0.5),
    ]


def zoom_image_panel(panel: Panel, area: Box | None) -> Panel:
    """Return the panel of a whole image at the `area` that a link names, in the image's aspect ratio."""
    if area is None:
        return panel
    _, _, width, height = panel.view
    view = compute_view_around(area, width / height, 0, (round(height), round(width)))
    return replace(panel, view=view, zoom_parameter=settings.IMAGE_ZOOM.name, is_zoomed=True)
