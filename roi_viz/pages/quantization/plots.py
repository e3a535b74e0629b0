"""Line plots. A `Panel` follows a drag; a `Chart` has a legend and hover labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from roi_viz.arrays import Array
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_value_ticks
from roi_viz.scene.blocks import Panel
from roi_viz.scene.shapes import Lines, Markers, Shape, build_segments
from roi_viz.scene.styles import Style

_CURSOR = Style(styles.GRAY, 1, has_halo=False)
_PLOT_ASPECT = 1.25


def build_curve_panel(
    panel_id: str, title: str, x: Array, curves: Sequence[tuple[Style, Array]], cursor: float, min_range: float = 1e-3
) -> Panel:
    """Return `curves` against `x`, each with a marker at x = `cursor`. Without curves, return the empty axes."""
    low = min((float(y.min()) for _, y in curves), default=0)
    high = max((float(y.max()) for _, y in curves), default=1)
    padding = max(high - low, abs(high) * 0.01, min_range) * 0.08
    x_max = float(x[-1])
    shapes: list[Shape] = [build_segments(_CURSOR, (cursor, low - padding, cursor, high + padding))]
    for style, y in curves:
        marker = np.array([[cursor, np.interp(cursor, x, y)]])
        shapes += [Lines(style, np.column_stack([x, y])[None]), Markers(style, marker, 10)]
    return Panel(
        panel_id,
        title,
        (-0.02 * x_max, low - padding, 1.03 * x_max, high + padding),
        shapes,
        plot_aspect=_PLOT_ASPECT,
        x_ticks=[(position, f"{position:g}") for position in np.linspace(0, x_max, 5).tolist()],
        y_ticks=compute_value_ticks(low - padding, high + padding, 5) if curves else (),
    )


def build_line_trace(name: str, style: Style, x: Sequence[float], y: Sequence[float]) -> dict[str, Any]:
    line = {"color": style.color, "width": style.width, "dash": style.dash}
    return {"type": "scatter", "mode": "lines", "name": name, "legendgroup": name, "x": x, "y": y, "line": line}


def build_band_trace(
    name: str, style: Style, x: Sequence[float], low: Sequence[float], high: Sequence[float]
) -> dict[str, Any]:
    """Return the translucent area between `low` and `high`, which belongs to the line called `name`."""
    red, green, blue = styles.parse_color(style.color)
    return build_line_trace(name, style, [*x, *x[::-1]], [*low, *high[::-1]]) | {
        "fill": "toself",
        "fillcolor": f"rgba({red},{green},{blue},0.13)",
        "line": {"width": 0},
        "showlegend": False,
        "hoverinfo": "skip",
    }


def build_layout(x_title: str, x_axis: dict[str, Any], y_axis: dict[str, Any]) -> dict[str, Any]:
    return {"xaxis": {"title": {"text": x_title}, **x_axis}, "yaxis": y_axis, "showlegend": True}
