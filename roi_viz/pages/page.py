"""What a page module defines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import Block, Scene
from roi_viz.scene.text import Changes


@dataclass(frozen=True)
class Point:
    """A pointer position in a panel's units."""

    panel: str
    x: float
    y: float


@dataclass(frozen=True)
class Tab:
    """One view of a page. All its functions are pure, and all its texts are marked for translation.

    Attributes:
        headline: the sentence or question that opens the view. `hint` follows it and says what to do.
        build_scene: called once every required input has a value. It may raise `InputError`.
        build_toolbar: returns the controls above the scene. It is also called while inputs are pending or failed.
        declare_inputs: returns the requests that the other functions read from `Inputs`.
        resolve_point: returns what pointing at a panel selects.
        normalize_state: adjusts settings that depend on the inputs, such as a channel past the last one.
        list_downloads: returns the exports that *Share* offers beside the HTML file, as `{exporter name: label}`.
        needs_server: the static site replaces the view with a line on how to get the app.
    """

    name: str
    title: str
    headline: str
    hint: str
    build_scene: Callable[[AppState, Inputs], Scene]
    build_toolbar: Callable[[AppState, Inputs], Sequence[Block]] = lambda _state, _inputs: ()
    declare_inputs: Callable[[AppState, Environment], Sequence[InputRequest[Any]]] = lambda _state, _environment: ()
    resolve_point: Callable[[AppState, Inputs, Point], Changes] = lambda _state, _inputs, _point: {}
    normalize_state: Callable[[AppState, Inputs], AppState] = lambda state, _inputs: state
    list_downloads: Callable[[AppState], Mapping[str, str]] = lambda _state: {}
    needs_server: bool = False


@dataclass(frozen=True)
class Page:
    """One entry of the navigation bar.

    Attributes:
        parameters: the link parameters that only this page uses.
        get_entry_changes: returns what else changes when the navigation bar opens the page.
    """

    name: str
    title: str
    tabs: tuple[Tab, ...]
    parameters: tuple[Parameter[Any], ...] = ()
    get_entry_changes: Callable[[AppState, Environment], Changes] = lambda _state, _environment: {}
