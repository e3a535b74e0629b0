"""The baseline: Explore's three panels with `st.plotly_chart(on_select=…)`, and one control."""

from base64 import b64encode

import numpy as np
import plotly.graph_objects as go
import streamlit as st

import roi_viz as rv
from roi_viz.io.images import encode_display_jpeg
from roi_viz.io.samples import load_sample


@st.cache_data
def encode_image_uri() -> str:
    return f"data:image/jpeg;base64,{b64encode(encode_display_jpeg(load_sample('scene'))).decode()}"


st.set_page_config(layout="wide")
grid = st.segmented_control("Grid", (6, 7), default=7) or 7
box = (30, 40, 200, 400)
if selected := st.session_state.get("image", {}).get("selection", {}).get("box"):
    xs, ys = selected[0]["x"], selected[0]["y"]
    box = (min(xs), min(ys), max(xs), max(ys))
explanation = rv.explain(load_sample("scene"), box, grid=grid)
roi = explanation.roi


def build_shapes(cell_size: int) -> list[dict[str, object]]:
    boxes = np.array([roi.scaled_box, roi.footprint, *roi.bin_boxes.reshape(-1, 4)]) * cell_size
    return [dict(zip(("x0", "y0", "x1", "y1"), each, strict=True), type="rect") for each in boxes.tolist()]


layout = {"height": 300, "margin": {"l": 20, "r": 0, "t": 0, "b": 20}, "showlegend": False}
placement = {"xref": "x", "yref": "y", "x": 0, "y": 0, "sizex": 800, "sizey": 600, "layer": "below"}
axes = {"xaxis": {"range": [0, 800]}, "yaxis": {"range": [600, 0]}, "dragmode": "select"}
images = [{"source": encode_image_uri(), **placement}]
image = go.Figure(go.Scatter(x=[0], y=[0]), layout | axes | {"images": images, "shapes": build_shapes(16)})
heatmap_layout = layout | {"yaxis": {"autorange": "reversed"}}
heatmap = go.Heatmap(z=roi.plane, x0=0.5, y0=0.5, showscale=False)
feature_map = go.Figure(heatmap, heatmap_layout | {"shapes": build_shapes(1)})
output = go.Figure(go.Heatmap(z=roi.values, texttemplate="%{z:.2f}", showscale=False), heatmap_layout)

left, middle, right = st.columns(3)
left.plotly_chart(image, key="image", on_select="rerun", selection_mode="box")
middle.plotly_chart(feature_map, key="map")
right.plotly_chart(output, key="output")
st.html(f'<p data-testid="roi-readout">{box} → {explanation.cells}</p>')
