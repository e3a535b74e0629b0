"""The audit's histograms, and its worst boxes on their cells."""

import math
from dataclasses import replace

import numpy as np

from roi_viz.analysis.audit.records import AuditOverview, Histogram, WorstBox
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, UNBOUNDED_MAP_LENGTH
from roi_viz.arrays import Array, Box
from roi_viz.i18n import gettext
from roi_viz.io.annotations.geometry import enclose_points
from roi_viz.pages.overlays import build_cell_grid
from roi_viz.pages.quantization.audit_tables import format_cells, shorten_text
from roi_viz.pages.quantization.datasets import Crop
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_value_ticks, compute_view_around
from roi_viz.scene.blocks import Panel
from roi_viz.scene.rasters import Raster
from roi_viz.scene.shapes import Lines, build_boxes, build_segments, stack_columns
from roi_viz.scene.styles import Style
from roi_viz.scene.text import format_text, highlight_color

RESOLVED_COLOR = styles.SERIES_COLORS[0]
UNRESOLVED_COLOR = styles.SERIES_COLORS[1]
SIZE_STYLES = {
    "small": Style(styles.SERIES_COLORS[2], has_halo=False),
    "medium": Style(styles.SERIES_COLORS[3], dash="dash", has_halo=False),
    "large": Style(styles.SERIES_COLORS[4], dash="dot", has_halo=False),
}
CELL_LINES = Style("#ffffff99", 1, has_halo=False)
BLANK_PIXELS = np.full((1, 1, 3), 96, np.uint8)


def build_cells_panel(overview: AuditOverview, title: str) -> Panel:
    """Return the histogram of the boxes' short sides in cells, on a logarithmic axis."""
    histogram = overview.histograms["cells"]
    edges, percentages = np.log2(histogram.edges), 100 * sum(histogram.counts.values()) / overview.total.box_count
    bars = stack_columns(edges[:-1] + 0.015, 0, edges[1:] - 0.015, percentages)
    limit, top = math.log2(MIN_RESOLVED_CELLS), 1.08 * float(np.max(percentages))
    is_small = edges[1:] <= limit + 1e-9
    shapes = [
        build_boxes(Style(UNRESOLVED_COLOR, 0, fill_opacity=0.9, is_hatched=True), bars[is_small]),
        build_boxes(Style(RESOLVED_COLOR, 0, fill_opacity=0.9), bars[~is_small]),
        build_segments(Style(UNRESOLVED_COLOR, 1.5, "dash", has_halo=False), (limit, 0, limit, top)),
    ]
    subtitle = gettext("<small>Under two cells</small>, the map cannot tell one side of an object from the other")
    ticks = ["≤ ¼", "½", "1", "2", "4", "8", "16", "32", "≥ 64"]
    return Panel(
        "cells",
        title,
        (edges[0] - 0.3, 0, edges[-1] + 0.3, top),
        shapes,
        subtitle=format_text(subtitle, small=highlight_color(UNRESOLVED_COLOR)),
        description=gettext("The percentage of the boxes at each size."),
        plot_aspect=3,
        x_ticks=list(enumerate(ticks, start=round(edges[0]))),
        y_ticks=_list_percentage_ticks(top),
        x_label=gettext("Short side in cells"),
    )


def build_alignment_panels(overview: AuditOverview) -> list[Panel]:
    labels = {
        "misalignment": (gettext("Misalignment by size"), gettext("Misalignment (px)")),
        "iou": (gettext("IoU of box and footprint, by size"), "IoU"),
    }
    return [_build_size_histogram(name, overview.histograms[name], *texts) for name, texts in labels.items()]


def get_crop_view(box: WorstBox) -> Box:
    """Return the square around a box and its footprint that its panel shows, in image pixels."""
    x1, y1, x2, y2 = enclose_points(np.reshape([box.box, box.footprint], (4, 2)))
    return compute_view_around((x1, y1, x2, y2), 1, max(box.stride / box.factors[0] / 2, 0.1 * max(x2 - x1, y2 - y1)))


def build_crop_panel(box: WorstBox, rank: int, crop: Crop | None) -> Panel:
    """Return a box and its footprint on the map's cells, over its image if that is available."""
    view, cell_size = get_crop_view(box), box.stride / np.array(box.factors)
    x1, y1, x2, y2 = (view / np.tile(cell_size, 2)).tolist()
    grid = build_cell_grid((x1, y1, x2, y2), (UNBOUNDED_MAP_LENGTH, UNBOUNDED_MAP_LENGTH))
    shapes = [
        replace(grid, style=CELL_LINES, points=grid.points * cell_size),
        build_boxes(styles.FOOTPRINT, box.footprint),
        build_boxes(styles.BOX, box.box),
    ]
    return Panel(
        f"worst-{rank}",
        "",
        view,
        shapes,
        Raster(crop.pixels, crop.area) if crop else Raster(BLANK_PIXELS, view),
        subtitle=gettext("{size} cells").format(size=format_cells(box.size_in_cells)),
        description=" · ".join(shorten_text(text) for text in (box.label, box.image_name, str(box.location)) if text),
        height=0.55,
        pointer="click",
    )


def _build_size_histogram(name: str, histogram: Histogram, title: str, x_label: str) -> Panel:
    curves = {size: 100 * counts / counts.sum() for size, counts in histogram.counts.items()}
    low, high = float(histogram.edges[0]), float(histogram.edges[-1])
    top = 1.08 * max(float(curve.max()) for curve in curves.values())
    legend = gettext("Percent of the <small>small</small>, <medium>medium</medium> and <large>large</large> boxes")
    return Panel(
        name,
        title,
        (low - 0.02 * high, 0, 1.02 * high, top),
        [Lines(SIZE_STYLES[size], _build_steps(histogram.edges, curve)) for size, curve in curves.items()],
        subtitle=format_text(legend, **{size: highlight_color(style.color) for size, style in SIZE_STYLES.items()}),
        plot_aspect=2.6,
        x_ticks=compute_value_ticks(low, high),
        y_ticks=_list_percentage_ticks(top),
        x_label=x_label,
    )


def _build_steps(edges: Array, heights: Array) -> Array:
    """Return the outline of a histogram as one polyline."""
    return stack_columns(edges.repeat(2), np.pad(heights.repeat(2), 1))[None]


def _list_percentage_ticks(top: float) -> list[tuple[float, str]]:
    return [(position, f"{text}%") for position, text in compute_value_ticks(0, top)]
