"""`AppState`: the values of all link parameters. The URL is its only stored copy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from roi_viz.pages.codecs import Codec
from roi_viz.scene.text import Changes


@dataclass(frozen=True, eq=False)
class Parameter[Value]:
    """One link parameter. `docs/links.md` lists them.

    Attributes:
        name: its name in the URL.
        label: the name of its control on screen, marked for translation.
        resets: the parameters that return to their defaults when a control changes this one.
        edit: turns `(state, key, text)` from a control with the id `name:key` into changes, or raises `InputError`.
    """

    name: str
    label: str
    default: Value
    codec: Codec[Value]
    resets: tuple[Parameter[Any], ...] = ()
    edit: Callable[[AppState, str, str], Changes] | None = None


@dataclass(frozen=True)
class AppState:
    """An immutable mapping from `Parameter` to value: `state[GRID]`."""

    overrides: Mapping[Parameter[Any], Any] = field(default_factory=dict)

    def __getitem__[Value](self, parameter: Parameter[Value]) -> Value:
        value: Value = self.overrides.get(parameter, parameter.default)
        return value

    def replace_values(self, values: Mapping[Parameter[Any], Any]) -> AppState:
        merged = {**self.overrides, **values}
        return AppState({parameter: value for parameter, value in merged.items() if value != parameter.default})

    def format_value(self, parameter: Parameter[Any]) -> str:
        """Return the parameter's value as it is written in a link."""
        return parameter.codec.format(self[parameter])
