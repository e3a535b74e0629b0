"""A backbone from the user's table of layers, as rows or as the text of a link."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

from roi_viz import limits
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import mark_message
from roi_viz.models.geometry import Backbone, truncate_backbone
from roi_viz.models.layers import INPUT_NAME, Layer, Window

COLUMNS = ("name", "kind", "kernel", "stride", "padding", "dilation", "rounding")
DEFAULTS = {"kind": "conv", "stride": 1, "padding": 0, "dilation": 1, "rounding": "floor"}
CHOICES = {"kind": ("conv", "pool"), "rounding": ("floor", "ceil")}
BOUNDS = {"kernel": (1, 31), "stride": (1, 32), "padding": (0, 1024), "dilation": (1, 64)}
MAX_TOTAL_STRIDE = 4096


def build_custom_backbone(rows: Sequence[Mapping[str, Any]], layer: str | None = None) -> Backbone:
    """Return a chain of layers, truncated at `layer` or at the last.

    Args:
        rows: one mapping a layer, with keys among `COLUMNS`. Only `kernel` is required. Each of `BOUNDS` is a number,
            a pair (height, width) or text such as "1x7". `padding` may also be "same".
    """
    if not 1 <= len(rows) <= limits.MAX_CUSTOM_LAYERS:
        raise InputError(
            "A backbone takes 1 to {limit} layers, not {count:,}.", limit=limits.MAX_CUSTOM_LAYERS, count=len(rows)
        )
    layers: dict[str, Layer] = {}
    y_stride = x_stride = 1
    for number, row in enumerate(rows, start=1):
        parsed = _parse_row(row, number, next(reversed(layers), INPUT_NAME))
        if parsed.name in layers:
            raise InputError(
                "The name {name} of layer {number} is taken. Give it another.", name=parsed.name, number=number
            )
        y_stride, x_stride = y_stride * parsed.rows.stride, x_stride * parsed.columns.stride
        if max(y_stride, x_stride) > MAX_TOTAL_STRIDE:
            raise InputError(
                "Layer {name} brings the total stride to {stride:,}, past the limit of {limit:,}. Use smaller strides.",
                name=parsed.name,
                stride=max(y_stride, x_stride),
                limit=MAX_TOTAL_STRIDE,
            )
        layers[parsed.name] = parsed
    title = mark_message("Your layers")
    return truncate_backbone("custom", title, list(layers.values()), layer or next(reversed(layers)))


@lru_cache(maxsize=64)
def parse_layer_table(text: str, layer: str | None = None) -> Backbone:
    """Return the backbone that a link's `layers` describes: comma-separated rows of colon-separated `COLUMNS`."""
    rows = [dict(zip(COLUMNS, row.split(":", len(COLUMNS) - 1), strict=False)) for row in text.split(",")]
    return build_custom_backbone(rows, layer)


def format_layer_table(backbone: Backbone) -> str:
    """Return the text from which `parse_layer_table` builds the chain of `list_layer_rows`."""
    return ",".join(":".join(map(str, row.values())) for row in list_layer_rows(backbone))


def list_layer_rows(backbone: Backbone) -> list[dict[str, int | str]]:
    """Return the chain that gives `backbone` its receptive field, as rows for `build_custom_backbone`."""

    def format_pair(layer: Layer, attribute: str) -> int | str:
        height, width = (int(getattr(window, attribute)) for window in layer.windows)
        return height if height == width else f"{height}x{width}"

    return [
        {
            "name": layer.name,
            "kind": layer.kind,
            "kernel": format_pair(layer, "kernel"),
            "stride": format_pair(layer, "stride"),
            "padding": "same" if layer.columns.is_same else format_pair(layer, "padding_before"),
            "dilation": format_pair(layer, "dilation"),
            "rounding": "ceil" if layer.columns.ceil_mode else "floor",
        }
        for layer in backbone.main_path
        if layer.kind in CHOICES["kind"]
    ]


def _parse_row(row: Mapping[str, Any], number: int, input_name: str) -> Layer:
    if not isinstance(row, Mapping) or not set(row) <= set(COLUMNS):
        raise InputError(
            "Layer {number} must be a dict with keys among {keys}, not {value}.",
            number=number,
            keys=", ".join(COLUMNS),
            value=quote_value(row),
        )
    stripped = {key: value.strip() or None if isinstance(value, str) else value for key, value in row.items()}
    values: dict[str, Any] = DEFAULTS | {key: value for key, value in stripped.items() if value is not None}
    kind, rounding = (_parse_choice(values[column], column, number) for column in CHOICES)
    name = str(values.get("name", f"{kind}{number}"))
    if not re.fullmatch(r"[\w.-]{1,60}", name):
        raise InputError(
            "Layer {number} is named {name}. Use up to 60 letters, digits, dots, _ and -.",
            number=number,
            name=quote_value(name),
        )
    is_same = isinstance(values["padding"], str) and values["padding"].lower() == "same"
    if is_same:
        values["padding"] = 0
    pairs = [_parse_pair(values.get(column), column, name) for column in BOUNDS]
    # Until the input size is known, `same` padding is that of a length divisible by the stride.
    rows, columns = (
        Window(kernel, stride, padding, padding, dilation, rounding == "ceil" and not is_same, is_same).fit_to_length(0)
        for kernel, stride, padding, dilation in zip(*pairs, strict=True)
    )
    if kind == "pool":
        return Layer(name, "pool", (input_name,), rows, columns)
    return Layer(name, "conv", (input_name,), rows, columns, "relu")


def _parse_choice(value: object, column: str, number: int) -> str:
    if not isinstance(value, str) or value.lower() not in CHOICES[column]:
        raise InputError(
            "Unknown {column} in layer {number}: {value}. Choose one of: {choices}.",
            column=column,
            number=number,
            value=quote_value(value),
            choices=", ".join(CHOICES[column]),
        )
    return value.lower()


def _parse_pair(value: Any, column: str, layer_name: str) -> tuple[int, int]:
    """Return (height, width) from a number, a pair of numbers, or text such as "3" or "1x7"."""
    low, high = BOUNDS[column]
    sides = list(value) if isinstance(value, list | tuple) else [value]
    if isinstance(value, str) and (match := re.fullmatch(r"([0-9]{1,6})(?:\s*[xX×]\s*([0-9]{1,6}))?", value)):
        sides = [int(side) for side in match.groups() if side]
    if len(sides) not in (1, 2) or not all(isinstance(side, Real) and side in range(low, high + 1) for side in sides):
        template = (
            mark_message(
                "Layer {layer}: padding must be a whole number from {low} to {high}, a pair such as 0x3, "
                "or same, not {value}."
            )
            if column == "padding"
            else mark_message(
                "Layer {layer}: {column} must be a whole number from {low} to {high}, or a pair such as "
                "1x3, not {value}."
            )
        )
        raise InputError(template, layer=layer_name, column=column, low=low, high=high, value=quote_value(value))
    return int(sides[0]), int(sides[-1])
