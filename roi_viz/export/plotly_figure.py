"""Explore's three panels as one ordinary Plotly figure, for notebooks and `st.plotly_chart`."""

from dataclasses import replace
from html import escape
from typing import Any

import plotly.graph_objects as go

from roi_viz.explanation import Explanation
from roi_viz.export.typesetting import FONT_WIDTH_ALLOWANCE, wrap_text
from roi_viz.export.viewport import TICK_SIZE, Viewport, encode_data_url
from roi_viz.io.images import encode_display_jpeg
from roi_viz.pages.explore.figures import build_main_panels
from roi_viz.pages.panels import Selection
from roi_viz.scene.figures import convert_panel
from roi_viz.scene.text import RichText, flatten_text

# All in pixels. The width is that of Streamlit's centered layout; at any other, the panels keep their aspect ratios.
WIDTH, HEIGHT = 704, 790
TITLE_SIZE = 14
_CELLS = ((30, 48, 664, 300), (30, 438, 320, 320), (380, 438, 320, 320))  # left, top, width and height of each panel


def build_explanation_figure(explanation: Explanation, bin_index: int) -> go.Figure:
    """Return the image above the box's cells and the output. Panel `n`, from 1, has the axes `xn` and `yn`.

    Args:
        bin_index: the selected bin, counted from 0 in row-major order.
    """
    margin = dict.fromkeys("lrtb", 0) | {"autoexpand": False}
    layout = {"width": WIDTH, "height": HEIGHT, "margin": margin, "template": "none", "showlegend": False}
    figure = go.Figure(layout=layout)
    panels = build_main_panels(explanation, Selection(bin_index))
    for suffix, panel, (left, top, width, height) in zip(("", "2", "3"), panels, _CELLS, strict=True):
        viewport = Viewport.fit_panel(panel, width, height)
        converted = convert_panel(replace(panel, shapes=viewport.resolve_shapes()))
        x_axis, y_axis = f"x{suffix}", f"y{suffix}"
        common = {"constrain": "domain", "tickfont": {"size": TICK_SIZE}}
        x_layout = {"domain": (left / WIDTH, (left + width) / WIDTH), "anchor": y_axis, "constraintoward": "left"}
        y_layout = {"domain": (1 - (top + height) / HEIGHT, 1 - top / HEIGHT), "constraintoward": "top"}
        y_layout |= {"anchor": x_axis, "scaleanchor": x_axis}
        figure.layout[f"xaxis{suffix}"] = converted["layout"]["xaxis"] | common | x_layout
        figure.layout[f"yaxis{suffix}"] = converted["layout"]["yaxis"] | common | y_layout
        figure.add_traces([trace | {"xaxis": x_axis, "yaxis": y_axis} for trace in converted["data"]])
        figure.add_annotation(_build_heading(panel.title, panel.subtitle, width), x=left / WIDTH, y=1 - top / HEIGHT)
    image_height, image_width = explanation.image.size
    source = encode_data_url("image/jpeg", encode_display_jpeg(explanation.image))
    return figure.add_layout_image(
        source=source,
        xref="x",
        yref="y",
        x=0,
        y=0,
        sizex=image_width,
        sizey=image_height,
        sizing="stretch",
        layer="below",
    )


def _build_heading(title: str, subtitle: RichText, width: float) -> dict[str, Any]:
    """Return the annotation above a panel. Plotly does not wrap text."""

    def wrap_lines(text: RichText, size: float) -> str:
        lines = wrap_text(text, size * FONT_WIDTH_ALLOWANCE, width)
        return "<br>".join(escape(flatten_text(tuple(line)), quote=False) for line in lines)

    note = f'<span style="font-size:{TICK_SIZE}px">{wrap_lines(subtitle, TICK_SIZE)}</span>'
    return {
        "text": f"<b>{wrap_lines(title, TITLE_SIZE)}</b><br>{note}",
        "font": {"size": TITLE_SIZE},
        **{"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "align": "left"},
        "showarrow": False,
    }
