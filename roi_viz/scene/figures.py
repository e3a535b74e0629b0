"""The one conversion of a panel to a Plotly figure, as plain dicts. The page, `figure()` and the exports all use it."""

from html import escape
from typing import Any, TypedDict

import numpy as np

from roi_viz.arrays import Array, Box
from roi_viz.i18n import gettext
from roi_viz.scene import styles
from roi_viz.scene.blocks import Panel, Ticks
from roi_viz.scene.rasters import MAX_RASTER_SIDE, Heatmap, Raster
from roi_viz.scene.shapes import Labels, Lines, Markers, Shape

type Trace = dict[str, Any]

_SYMBOLS = {"circle": "circle", "diamond": "diamond", "ring": "circle-open"}
_TEXT_POSITIONS = {"left": "middle right", "center": "middle center", "right": "middle left"}


class Figure(TypedDict):
    data: list[Trace]
    layout: dict[str, Any]


def convert_panel(panel: Panel) -> Figure:
    """Return the traces and the axes of `panel`.

    The caller adds what depends on its medium: the title, the size, and an image background as a layout image. Markers
    and labels have their nominal size, and `meta.max_size` in panel units for a caller that knows the scale.
    `layout.meta.offset` converts panel units to axis units: on a heatmap, cell centers are at whole numbers.
    """
    background = panel.background
    traces, offset = [], 0.0
    if isinstance(background, Raster) and background.heatmap and background.pixels.size:
        # A map that can be panned past its view carries all its cells, if they are few enough.
        is_whole = bool(panel.zoom_parameter) and max(background.heatmap.values.shape) <= MAX_RASTER_SIDE
        traces, offset = [_convert_heatmap(background.heatmap, None if is_whole else background.area)], -0.5
    shapes = sorted((shape for shape in panel.shapes if shape.points.size), key=lambda shape: isinstance(shape, Labels))
    common = {"type": "scatter", "hoverinfo": "skip"}
    traces += [common | trace for shape in shapes for trace in _convert_shape(shape, shape.points + offset)]
    x1, y1, x2, y2 = (float(edge) + offset for edge in panel.view)
    y_range = {"range": [y1, y2]} if panel.plot_aspect else {"range": [y2, y1], "scaleanchor": "x"}
    layout = {
        "xaxis": _convert_ticks(panel.x_ticks, offset) | {"range": [x1, x2]},
        "yaxis": _convert_ticks(panel.y_ticks, offset) | y_range,
        "showlegend": False,
        "meta": {"offset": offset},
    }
    return {"data": traces or [common], "layout": layout}


def _convert_ticks(ticks: Ticks, offset: float) -> dict[str, Any]:
    return {
        "tickvals": [position + offset for position, _ in ticks],
        "ticktext": [escape(text, quote=False) for _, text in ticks],
        "showticklabels": bool(ticks),
        "ticks": "",
        "showgrid": False,
        "zeroline": False,
    }


def _convert_heatmap(heatmap: Heatmap, area: Box | None) -> Trace:
    left, top, values = heatmap.crop_cells(area)
    step = -(-max(values.shape) // MAX_RASTER_SIDE)
    hover_text = gettext("row {row}, column {column}: {value}") if heatmap.has_indices else "{value}"
    stops = np.linspace(0, 1, len(heatmap.colormap)).tolist()
    return {
        "type": "heatmap",
        "z": values[::step, ::step],
        **{"x0": left, "dx": step, "y0": top, "dy": step},
        "zmin": float(heatmap.low),
        "zmax": float(heatmap.high if heatmap.high > heatmap.low else heatmap.low + 1),
        "colorscale": list(zip(stops, heatmap.colormap, strict=True)),
        "showscale": False,
        "hovertemplate": hover_text.format(row="%{y:d}", column="%{x:d}", value="%{z:.4~g}") + "<extra></extra>",
    }


def _convert_shape(shape: Shape, points: Array) -> list[Trace]:
    if isinstance(shape, Lines):
        return _convert_lines(shape.style, points)
    trace = {"x": points[:, 0], "y": points[:, 1], "meta": {"max_size": shape.max_size}}
    if isinstance(shape, Markers):
        style = shape.style
        outline = {"color": _format_color(styles.HALO_COLOR), "width": style.width if style.symbol == "ring" else 1}
        marker = {"color": _format_color(style.color), "size": shape.size, "symbol": _SYMBOLS[style.symbol]}
        return [trace | {"mode": "markers", "marker": marker | {"line": outline}}]
    font: dict[str, Any] = {"size": shape.size}
    if shape.colors:
        font["color"] = list(shape.colors)
    if shape.halo_colors:
        font["shadow"] = [", ".join([f"0 0 2px {color}"] * 4) for color in shape.halo_colors]
    texts = [escape(text, quote=False) for text in shape.texts]  # Plotly interprets tags in all texts
    return [trace | {"mode": "text", "text": texts, "textposition": _TEXT_POSITIONS[shape.align], "textfont": font}]


def _convert_lines(style: styles.Style, polylines: Array) -> list[Trace]:
    # A NaN after each polyline separates it from the next.
    x, y = np.pad(polylines.astype(float), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T
    dash = ",".join(f"{length * max(style.width, 1.5):g}px" for length in styles.DASH_PATTERNS[style.dash]) or "solid"
    path = {"x": x, "y": y, "mode": "lines"}
    trace = path | {"line": {"color": _format_color(style.color), "width": style.width, "dash": dash}}
    halo_color = _format_color(styles.HALO_COLOR)
    if style.fill_opacity:
        trace |= {"fill": "toself", "fillcolor": _format_color(style.color, style.fill_opacity)}
    if style.is_hatched:
        hatching = {"shape": "/", "size": styles.HATCH_SPACING, "solidity": 0.2}
        trace["fillpattern"] = hatching | {"bgcolor": trace["fillcolor"], "fgcolor": halo_color}
    halo = path | {"line": {"color": halo_color, "width": style.width + styles.HALO_WIDTH, "dash": dash}}
    return [halo, trace] if style.has_halo and style.width else [trace]


def _format_color(color: str, opacity: float = 1) -> str:
    """Return `#rrggbb` or `#rrggbbaa` as `rgba()`, the only translucent form that plotly.py accepts."""
    red, green, blue, alpha = (*styles.parse_color(color), 255)[:4]
    return f"rgba({red},{green},{blue},{opacity * alpha / 255:.3f})"
