"""Panels as an ordinary Plotly figure, for notebooks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from markupsafe import escape

from roi_viz.arrays import Array, Box
from roi_viz.explanation import Explanation
from roi_viz.export import viewport as appearance
from roi_viz.export.typesetting import FONT_WIDTH_ALLOWANCE, wrap_text
from roi_viz.export.viewport import LoadImage, Viewport, fit_row, load_background
from roi_viz.i18n import gettext
from roi_viz.pages.explore.figures import build_main_panels
from roi_viz.pages.panels import Selection
from roi_viz.scene import styles
from roi_viz.scene.blocks import Panel, Ticks
from roi_viz.scene.shapes import Labels, Lines, Markers, Shape
from roi_viz.scene.text import RichText, flatten_text

type Trace = dict[str, Any]

WIDTH, MAX_HEIGHT = 980, 400  # of all drawing areas and their gaps, in pixels
GAP, MIN_HEADING_WIDTH = 28, 140  # in pixels
TITLE_SIZE, LINE_HEIGHT = 14, 19  # in pixels
MARGIN = {"l": 10, "r": 10, "t": 10, "b": 10}  # in pixels, around the headings and the ticks
_SYMBOLS = {"circle": "circle", "diamond": "diamond", "ring": "circle-open"}
_TEXT_POSITIONS = {"left": "middle right", "center": "middle center", "right": "middle left"}


def build_explanation_figure(explanation: Explanation, bin_index: int) -> go.Figure:
    """Return the image, the box's cells and the output, as on Explore. Hovering over a cell shows its value.

    Args:
        bin_index: the selected bin, counted from 0 in row-major order.
    """
    panels, roi = build_main_panels(explanation, Selection(bin_index)), explanation.roi
    figure = build_figure(panels, lambda _layer: explanation.image)
    _add_tooltips(figure, 2, panels[1].view, roi.plane)
    _add_tooltips(figure, 3, panels[2].view, roi.values)
    return figure


def build_figure(panels: Sequence[Panel], load_image: LoadImage) -> go.Figure:
    """Return `panels` side by side at one height. Panel `n`, from 1, has the axes `xn` and `yn`."""
    gaps = GAP * (len(panels) - 1)
    viewports = fit_row(panels, WIDTH - gaps, MAX_HEIGHT)
    height = max(viewport.height for viewport in viewports)
    width = sum(viewport.width for viewport in viewports) + gaps
    margin = MARGIN | {
        "l": MARGIN["l"] + viewports[0].tick_margins[0],
        "t": MARGIN["t"] + LINE_HEIGHT * max(len(_format_heading(viewport)) for viewport in viewports),
        "b": MARGIN["b"] + max(viewport.tick_margins[1] for viewport in viewports),
    }
    figure = go.Figure(
        layout={
            "width": width + margin["l"] + margin["r"],
            "height": height + margin["t"] + margin["b"],
            "margin": margin,
            "template": "none",
            "showlegend": False,
            "font": {"family": appearance.FONT_FAMILY, "color": appearance.TEXT_COLOR},
            "plot_bgcolor": appearance.PANEL_COLOR,
        }
    )
    left = 0
    for number, viewport in enumerate(viewports, start=1):
        x_domain, y_domain = (left / width, (left + viewport.width) / width), (1 - viewport.height / height, 1)
        figure.update_layout(_build_axes(viewport.panel, number, x_domain, y_domain))
        _add_panel(figure, viewport, number, load_image)
        left += viewport.width + GAP
    return figure


def _build_axes(panel: Panel, number: int, x_domain: Sequence[float], y_domain: Sequence[float]) -> dict[str, Any]:
    x1, y1, x2, y2 = panel.view
    x_axis = {"range": (x1, x2), "domain": x_domain, "anchor": f"y{number}", "title": _escape_text(panel.x_label)}
    y_axis = {"range": (y1, y2)} if panel.plot_aspect else {"range": (y2, y1), "scaleanchor": f"x{number}"}
    return {
        f"xaxis{number}": _build_ticks(panel.x_ticks) | x_axis,
        f"yaxis{number}": _build_ticks(panel.y_ticks) | y_axis | {"domain": y_domain, "anchor": f"x{number}"},
    }


def _build_ticks(ticks: Ticks) -> dict[str, Any]:
    return {
        "tickvals": [position for position, _ in ticks],
        "ticktext": [_escape_text(text) for _, text in ticks],
        "tickfont": {"size": appearance.TICK_SIZE, "color": appearance.MUTED_TEXT_COLOR},
        "showticklabels": bool(ticks),
        "showgrid": False,
        "zeroline": False,
    }


def _add_panel(figure: go.Figure, viewport: Viewport, number: int, load_image: LoadImage) -> None:
    panel, suffix = viewport.panel, number if number > 1 else ""
    x_axis, y_axis = f"x{suffix}", f"y{suffix}"
    if background := load_background(panel, load_image):
        x1, y1, x2, y2 = background.area
        figure.add_layout_image(
            {"source": background.encode_data_url(), "xref": x_axis, "yref": y_axis, "layer": "below"}
            | {"x": x1, "y": y2 if panel.plot_aspect else y1, "sizex": x2 - x1, "sizey": y2 - y1, "sizing": "stretch"}
        )
    figure.add_annotation(
        {"text": "<br>".join(_format_heading(viewport)), "font": {"size": TITLE_SIZE}, "showarrow": False}
        | {"xref": f"{x_axis} domain", "x": 0, "xanchor": "left", "align": "left"}
        | {"yref": "paper", "y": 1, "yanchor": "top", "yshift": figure.layout.margin.t - MARGIN["t"] + 2}
    )
    common = {"type": "scatter", "xaxis": x_axis, "yaxis": y_axis, "hoverinfo": "skip"}
    traces = [common | trace for shape in viewport.resolve_shapes() for trace in _convert_shape(shape)]
    # Plotly draws only the axes that a trace uses.
    figure.add_traces(traces or [common])


def _format_heading(viewport: Viewport) -> list[str]:
    """Return the lines of the title and the subtitle as Plotly's markup. Plotly does not wrap text."""

    def wrap_lines(text: RichText, size: float) -> list[str]:
        lines = wrap_text(text, size * FONT_WIDTH_ALLOWANCE, max(viewport.width, MIN_HEADING_WIDTH))
        return [_escape_text(flatten_text(tuple(line))) for line in lines]

    style = f"font-size:{appearance.TICK_SIZE}px;color:{appearance.MUTED_TEXT_COLOR}"
    return [
        *(f"<b>{line}</b>" for line in wrap_lines(viewport.panel.title, TITLE_SIZE)),
        *(f'<span style="{style}">{line}</span>' for line in wrap_lines(viewport.panel.subtitle, appearance.TICK_SIZE)),
    ]


def _add_tooltips(figure: go.Figure, number: int, view: Box, values: Array) -> None:
    """Add an invisible heatmap of the part of the H×W `values` that lies in `view`."""
    left, top, right, bottom = (max(int(edge), 0) for edge in view)
    tooltip = gettext("row {row}, column {column}: {value}")
    heatmap = go.Heatmap(z=values[top : bottom + 1, left : right + 1], x0=left + 0.5, y0=top + 0.5)
    rows, columns = np.indices(heatmap.z.shape)
    heatmap.update(
        customdata=np.dstack([rows + top, columns + left]),
        hovertemplate=tooltip.format(row="%{customdata[0]}", column="%{customdata[1]}", value="%{z:.4~g}"),
        name="",
    )
    figure.add_trace(heatmap.update(xaxis=f"x{number}", yaxis=f"y{number}", opacity=0, showscale=False))


def _convert_shape(shape: Shape) -> list[Trace]:
    match shape:
        case Lines():
            return _convert_lines(shape)
        case Markers(style, points, size):
            outline = {"color": _format_color(styles.HALO_COLOR), "width": 2 if style.symbol == "ring" else 1}
            marker = {"color": style.color, "size": size, "symbol": _SYMBOLS[style.symbol], "line": outline}
            return [_split_coordinates(points) | {"mode": "markers", "marker": marker}]
        case Labels():
            font: dict[str, Any] = {"size": shape.size, "color": list(shape.colors) or appearance.TEXT_COLOR}
            if shape.halo_colors:
                font["shadow"] = [", ".join([f"0 0 2px {color}"] * 4) for color in shape.halo_colors]
            texts = {"text": list(map(_escape_text, shape.texts)), "textposition": _TEXT_POSITIONS[shape.align]}
            return [_split_coordinates(shape.points) | texts | {"mode": "text", "textfont": font}]


def _convert_lines(lines: Lines) -> list[Trace]:
    style = lines.style
    # A NaN after each polyline separates it from the next.
    separated = np.pad(lines.points.astype(float), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    path = _split_coordinates(separated.reshape(-1, 2)) | {"mode": "lines"}
    dash = ",".join(f"{length}px" for length in appearance.DASH_PATTERNS[style.dash]) or "solid"
    trace = path | {"line": {"color": _format_color(style.color), "width": style.width, "dash": dash}}
    if style.fill_opacity:
        trace |= {"fill": "toself", "fillcolor": _format_color(style.color, style.fill_opacity)}
    if style.is_hatched:
        hatching = {"shape": "/", "size": appearance.HATCH_SPACING, "solidity": 0.2}
        trace["fillpattern"] = hatching | {"bgcolor": trace["fillcolor"], "fgcolor": _format_color(styles.HALO_COLOR)}
    halo = {"color": _format_color(styles.HALO_COLOR), "width": style.width + styles.HALO_WIDTH, "dash": dash}
    return [path | {"line": halo}, trace] if style.has_halo and style.width else [trace]


def _split_coordinates(points: Array) -> Trace:
    return {"x": points[:, 0], "y": points[:, 1]}


def _format_color(color: str, opacity: float = 1) -> str:
    """Return `#rrggbb` or `#rrggbbaa` as `rgba()`, the only translucent form that plotly.py accepts."""
    red, green, blue, alpha = (*styles.parse_color(color), 255)[:4]
    return f"rgba({red},{green},{blue},{opacity * alpha / 255:.3f})"


def _escape_text(text: str) -> str:
    """Plotly interprets HTML tags in all texts."""
    return str(escape(text))
