"""The figures of Explore."""

from dataclasses import replace

import numpy as np

from roi_viz.arrays import Box
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext
from roi_viz.ops.pooled_roi import BilinearSample, PooledRoI
from roi_viz.pages import overlays, panels, settings
from roi_viz.pages.panels import Selection
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_view_around, get_full_view
from roi_viz.scene.blocks import Panel
from roi_viz.scene.formatting import format_range, format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Markers, Shape, build_boxes

IMAGE_WEIGHT, MAP_WEIGHT, OUTPUT_WEIGHT = 1, 0.77, 0.5
OVERVIEW_RASTER_SIDE = 128
_SAMPLE_AREA = styles.Style(styles.SELECTED_SAMPLE.color, 2, fill_opacity=0.35)


def build_main_panels(explanation: Explanation, selection: Selection, zoom: Box | str = "") -> list[Panel]:
    """Return the image, the close-up of the feature map and the output."""
    roi = explanation.roi
    heatmap = Heatmap.from_plane(roi.plane)
    title = gettext("3. One value per bin")
    output = panels.build_output_panel(replace(heatmap, values=roi.values), selection.bin_index, title)
    subtitle = gettext("always {grid}").format(grid=format_size(roi.grid))
    return [
        _build_image_panel(explanation, selection),
        _build_map_panel(explanation, selection, heatmap, zoom),
        replace(output, subtitle=subtitle, weight=OUTPUT_WEIGHT),
    ]


def build_overview_panel(roi: PooledRoI) -> Panel:
    raster = Heatmap.from_plane(roi.plane).build_raster(max_side=OVERVIEW_RASTER_SIDE)
    outline = overlays.build_box_outline(roi, style=replace(styles.BOX, width=1.5))
    description = gettext("The whole feature map")
    return Panel("overview", "", get_full_view(roi.map_size), [outline], raster, description=description, height=0.3)


def build_sample_panel(roi: PooledRoI, sample: BilinearSample) -> Panel:
    """Return the sample's four cells. A cell-sized square around the sample overlaps each by its weight."""
    rows, columns = np.transpose(sample.cells)
    heatmap = replace(Heatmap.from_plane(roi.plane), values=roi.plane[rows, columns].reshape(2, 2), has_indices=False)
    weights = np.reshape(sample.weights, (2, 2))
    x, y = weights[:, 1].sum() + 0.5, weights[1].sum() + 0.5
    values = replace(heatmap.build_labels(None, 22, panels.create_cell_formatter(heatmap)), max_size=0.19)
    weight_texts = [f"× {weight:.2f}" for weight in weights.flat]
    shapes: list[Shape] = [
        overlays.build_cell_grid((0, 0, 2, 2), (2, 2)),
        build_boxes(_SAMPLE_AREA, (x - 0.5, y - 0.5, x + 0.5, y + 0.5)),
        Markers(styles.SELECTED_SAMPLE, np.array([(x, y)]), 11),
        # Values and weights go to the top and bottom edges, which the sample never reaches.
        replace(values, points=np.array([(0.5, 0.13), (1.5, 0.13), (0.5, 1.66), (1.5, 1.66)])),
        replace(values, points=np.array([(0.5, 0.34), (1.5, 0.34), (0.5, 1.87), (1.5, 1.87)]), texts=weight_texts),
    ]
    description = gettext("Each cell's weight is the part of the square around the sample that lies in that cell.")
    return Panel("sample-cells", "", (0, 0, 2, 2), shapes, heatmap.build_raster(), description=description, height=0.46)


def get_field_box(explanation: Explanation, bin_index: int) -> Box | None:
    """Return the receptive field of the cells that give a bin its value, in network-input pixels."""
    rows, columns, _ = explanation.roi.get_bin_terms(bin_index)
    if not len(rows):
        return None
    return explanation.backbone.get_field_box(
        range(rows.min(), rows.max() + 1), range(columns.min(), columns.max() + 1)
    )


def _build_image_panel(explanation: Explanation, selection: Selection) -> Panel:
    roi, cell_size = explanation.roi, explanation.cell_size
    shapes: list[Shape] = []
    if "field" in selection.overlays and (field_box := get_field_box(explanation, selection.bin_index)):
        shapes.append(build_boxes(styles.RECEPTIVE_FIELD, field_box / explanation.resizing.factors))
    if "footprint" in selection.overlays:
        shapes.append(overlays.build_footprint(roi, cell_size))
    if "bins" in selection.overlays:
        selected_bin = overlays.build_selected_bin(roi, selection.bin_index, cell_size)
        shapes.append(replace(selected_bin, style=replace(selected_bin.style, width=1.5)))
    if selection.cell:
        shapes.append(build_boxes(styles.CELL, overlays.get_cell_box(selection.cell) * cell_size))
    panel = panels.build_image_panel(explanation, shapes, gettext("1. A box on the image"))
    return replace(panel, pointer="hover", weight=IMAGE_WEIGHT)


def _build_map_panel(explanation: Explanation, selection: Selection, heatmap: Heatmap, zoom: Box | str) -> Panel:
    roi = explanation.roi
    height, width = explanation.image.size
    # This aspect ratio gives the close-up about the height of the image beside it.
    aspect = min(max(width / height * MAP_WEIGHT / IMAGE_WEIGHT, 1), 1.5)
    x1, y1, x2, y2 = roi.cells
    row_count, column_count = y2 - y1 + 1, x2 - x1 + 1
    if zoom == "map":
        (row_count, column_count), view = roi.map_size, get_full_view(roi.map_size)
    elif isinstance(zoom, str):
        view = panels.compute_close_up_view(roi, aspect)
    else:
        view = compute_view_around(zoom, aspect, 0)
    is_zoomed = not isinstance(zoom, str)
    if is_zoomed:
        template = gettext("Zoomed to {row_range} × {column_range} (rows × columns) of {channel}")
    elif "maxima" not in selection.overlays or (not roi.is_quantized and not selection.get_sample(roi)):
        template = gettext("{rows} rows × {columns} columns of {channel}")
    elif roi.is_quantized:
        template = gettext("{rows} rows × {columns} columns of {channel}. A dot is a bin's maximum")
    else:
        template = gettext("{rows} rows × {columns} columns of {channel}. A diamond is a sample")
    left, top, visible = heatmap.crop_cells(view)
    subtitle = template.format(
        rows=row_count,
        columns=column_count,
        row_range=format_range(top, top + visible.shape[0]),
        column_range=format_range(left, left + visible.shape[1]),
        channel=explanation.feature_map.get_channel_name(explanation.channel),
    )
    shows_bins = "bins" in selection.overlays and not is_zoomed
    title = gettext("2. Its cells on the feature map, cut into bins") if shows_bins else gettext("2. The feature map")
    return replace(
        panels.build_map_panel(roi, selection, view, heatmap, title),
        subtitle=subtitle,
        description=gettext("Click to select a bin. Drag to zoom in; double-click to zoom out."),
        weight=MAP_WEIGHT,
        zoom_parameter=settings.ZOOM.name,
        is_zoomed=is_zoomed,
        double_click_changes={settings.ZOOM.name: "map" if zoom in ("", "box") else ""},
    )
