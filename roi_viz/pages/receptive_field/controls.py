"""The toolbar and the response to the pointer that the Layers and Paths tabs share."""

from collections.abc import Sequence

from roi_viz.i18n import gettext
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.pages import panels, settings, sources, toolbar
from roi_viz.pages.inputs import Environment, Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.receptive_field.selection import MAX_WINDOW_SIDE, TARGET, TARGET_LABELS, WINDOW, has_box_target
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Block
from roi_viz.scene.controls import Button, Field
from roi_viz.scene.text import Changes

EXAMPLE_ARCHITECTURES = ("vgg16", "zf")  # the two that the Faster R-CNN paper quotes


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    names = toolbar.ALL_CONTROLS if has_box_target(state) else ("image", "backbone")
    *controls, more_settings = toolbar.build_standard_toolbar(state, inputs, names)
    controls.append(toolbar.build_select(state, TARGET, TARGET_LABELS))
    if state[TARGET] == "window":
        controls.append(
            Field(WINDOW.name, gettext(WINDOW.label), str(state[WINDOW]), "number", 4, (1, MAX_WINDOW_SIDE))
        )
    return [*controls, more_settings]


def build_example_buttons(environment: Environment) -> list[Button]:
    """Return the buttons that show Faster R-CNN's 3×3 window on its backbones."""
    available = environment.choices.get(settings.BACKBONE.name, ARCHITECTURES)
    return [
        Button(
            f"example-{name}",
            gettext("3×3 on {backbone}").format(backbone=gettext(ARCHITECTURES[name].title)),
            {"backbone": name, "layer": "", "features": "filters", TARGET.name: "window", WINDOW.name: "3"},
            tooltip=gettext("Faster R-CNN's sliding window"),
        )
        for name in EXAMPLE_ARCHITECTURES
        if name in available
    ]


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    """Return the changes that select the cell, or for a box the bin, at a point of the image or the map."""
    explanation = sources.build_explanation(state, inputs)
    cell_width, cell_height = explanation.cell_size[:2] if point.panel == "image" else (1, 1)
    changes = panels.select_map_point(explanation.roi, point.x / cell_width, point.y / cell_height)
    name = settings.BIN.name if has_box_target(state) else settings.CELL.name
    return {name: changes[name]} if name in changes else {}
