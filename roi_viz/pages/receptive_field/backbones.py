"""Backbones: how the receptive field grows with depth in each network."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from roi_viz.i18n import gettext, mark_message
from roi_viz.models.catalog import ARCHITECTURES, get_architecture_backbone
from roi_viz.models.geometry import Backbone
from roi_viz.pages import settings, sources, toolbar
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.layer_table import build_layer_editor
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Chart, Menu, Paragraph, Scene, Table, TableRow, Text, create_column, create_row
from roi_viz.scene.formatting import format_coordinate
from roi_viz.scene.text import format_text

_LINE_DASHES = ("solid", "dash", "dot")


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    controls: list[Block] = [toolbar.build_backbone_select(state, inputs.environment)]
    if state[settings.BACKBONE] == "custom":
        controls.append(Menu("layer-menu", gettext("Edit layers"), [build_layer_editor(state)]))
    backbone_settings = toolbar.build_backbone_settings(state, inputs.environment)
    return controls + [block for block in backbone_settings if block.id == settings.LAYER.name]


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    """Only running the user's model gives its geometry at a chosen layer."""
    return sources.declare_features(state, environment) if state[settings.BACKBONE] == "model" else []


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    name = state[settings.BACKBONE]
    if name == "model":
        current = inputs[sources.get_features_request(state, inputs.environment)].backbone
    else:
        current = sources.get_backbone(state, inputs.environment)
    backbones = {key: get_architecture_backbone(key) for key in ARCHITECTURES} | {name: current}
    chart = Chart(
        "fields",
        gettext("1. The receptive field against depth"),
        [
            _build_trace(backbone, index, backbone is current)
            for index, backbone in enumerate(backbones.values())
            if backbone.has_receptive_field
        ],
        {
            "xaxis": {"title": {"text": gettext("Depth: convolutions and pools on the longest path")}},
            "yaxis": {"title": {"text": gettext("One cell's receptive field (px)")}, "rangemode": "tozero"},
            "showlegend": True,
        },
        subtitle=gettext("Each backbone up to the layer that is pooled"),
        weight=1.4,
    )
    headings = [gettext("Backbone"), gettext("Layer"), gettext("Stride"), gettext("Field"), gettext("Center of cell 0")]
    rows = [_build_table_row(backbone, backbone is current) for backbone in backbones.values()]
    table = Table("backbones", headings, rows, gettext("2. At the pooled layer, in pixels"))
    summary = Text("summary", _describe_backbones(current, [*backbones.values()]))
    return Scene(create_column(create_row(chart, create_column(table, summary))))


def _build_trace(backbone: Backbone, index: int, is_current: bool) -> Mapping[str, Any]:
    layers = [layer for layer in backbone.main_path if layer.kind in ("conv", "pool")]
    sizes = [max(axis.size for axis in backbone.layer_fields[layer.name]) for layer in layers]
    # Plotly reads its texts as markup, and a user's model names its own layers.
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": escape(gettext(backbone.title), quote=False),
        "x": list(range(1, len(layers) + 1)),
        "y": np.minimum(sizes, backbone.receptive_field or 0).tolist(),  # after upsampling, `sizes` are upper bounds
        "text": [escape(layer.name, quote=False) for layer in layers],
        "line": {
            "color": styles.SERIES_COLORS[index],
            "dash": _LINE_DASHES[index % len(_LINE_DASHES)],
            "width": 4 if is_current else 2,
        },
        "marker": {"symbol": index, "size": 7},
        "hovertemplate": "%{text}: %{y} px",
    }


def _build_table_row(backbone: Backbone, is_current: bool) -> TableRow:
    cells = [gettext(backbone.title), backbone.layer, str(backbone.stride)]
    if backbone.has_receptive_field:
        cells += [str(backbone.receptive_field), format_coordinate(backbone.centre_of_cell_0)]
    else:
        cells += [gettext("see below"), "–"]
    return TableRow(cells, is_highlighted=is_current)


def _describe_backbones(current: Backbone, backbones: Sequence[Backbone]) -> list[Paragraph]:
    fields = {backbone: size for backbone in backbones if (size := backbone.receptive_field)}
    smallest, largest = min(fields, key=fields.__getitem__), max(fields, key=fields.__getitem__)
    comparison = format_text(
        gettext("One cell sees between <b>{low} px</b> in {smallest} and <b>{high} px</b> in {largest}."),
        low=fields[smallest],
        smallest=gettext(smallest.title),
        high=fields[largest],
        largest=gettext(largest.title),
    )
    paragraphs = [Paragraph(comparison, test_id="roi-comparison")]
    if current in fields:
        template = gettext(
            "In {backbone}, cells are {stride} px apart and see <b>{size} px</b>, so neighbors share {shared:.0%} of "
            "their width."
        )
        shared = max(1 - current.stride / current.axis_fields[1].size, 0)
        values = {"backbone": gettext(current.title), "stride": current.stride, "size": fields[current]}
        paragraphs.append(Paragraph(format_text(template, shared=shared, **values), test_id="roi-field"))
    if note := current.receptive_field_note:
        paragraphs.append(Paragraph(note, test_id="roi-field-note"))
    return paragraphs


BACKBONES_TAB = Tab(
    "backbones",
    mark_message("Backbones"),
    mark_message("Depth and stride decide how much a cell sees."),
    mark_message("Point at a line for its layers."),
    build_scene,
    build_toolbar,
    declare_inputs,
)
