"""The built-in weights: named color and edge filters, not learned.

The first convolution detects colors and edges. Every later one is a depthwise low-pass filter that is narrow enough
to keep the image sharp, and nonzero over the whole kernel.
"""

import math
from collections.abc import Mapping

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.models.geometry import Backbone
from roi_viz.models.layers import Layer, Window
from roi_viz.models.trained_weights import LayerWeights

LUMA = np.array([0.299, 0.587, 0.114])
COLOR_WEIGHTS = {
    mark_message("brightness"): LUMA,
    mark_message("darkness"): -LUMA,
    mark_message("red"): np.array([1, -0.5, -0.5]),
    mark_message("green"): np.array([-0.5, 1, -0.5]),
    mark_message("blue"): np.array([-0.5, -0.5, 1]),
    mark_message("yellow"): np.array([0.5, 0.5, -1]),
}
# Each edge filter responds where the brightness increases in this direction (y, x).
EDGE_DIRECTIONS = {
    mark_message("left edges"): (0, 1),
    mark_message("right edges"): (0, -1),
    mark_message("top edges"): (1, 0),
    mark_message("bottom edges"): (-1, 0),
    mark_message("rising edges"): (1, 1),
    mark_message("falling edges"): (1, -1),
}
GAIN = 5  # values from 0 to 5 are easy to read, and ReLU6 does not clip them
MAX_MULTIPLICATION_COUNT = 5e10  # about a minute
MAX_PADDED_CELL_COUNT = (limits.MAX_INPUT_SIDE + 256) ** 2


def list_channel_names(backbone: Backbone) -> tuple[str, ...]:
    has_conv = any(layer.kind == "conv" for layer in backbone.layers)
    return (*COLOR_WEIGHTS, *EDGE_DIRECTIONS) if has_conv else ("red", "green", "blue")


def build_filter_weights(backbone: Backbone) -> dict[str, LayerWeights]:
    """Return each convolution's weights by layer name, for RGB input from 0 to 1."""
    channel_count = len(list_channel_names(backbone))
    convolutions = [layer for layer in backbone.layers if layer.kind == "conv"]
    return {
        layer.name: (np.tile(_build_low_pass_kernel(layer), (channel_count, 1, 1, 1)), np.zeros(channel_count))
        if index
        else _build_detector_weights(layer)
        for index, layer in enumerate(convolutions)
    }


def count_padded_cells(layer: Layer, sizes: Mapping[str, Size]) -> int:
    """Return the area of a layer's input with its padding, given `Backbone.sizes`."""
    return math.prod(
        length + window.padding_before + window.end_padding
        for length, window in zip(sizes[layer.inputs[0]], layer.windows, strict=True)
    )


def check_filter_cost(backbone: Backbone, input_size: Size) -> None:
    """Refuse a table of layers that describes hours of work, or maps that keep growing."""
    sizes, channel_count = backbone.sizes(*input_size), len(list_channel_names(backbone))
    multiplication_count = 0
    for layer in backbone.layers:
        multiplication_count += channel_count * math.prod(sizes[layer.name]) * layer.rows.kernel * layer.columns.kernel
        if multiplication_count > MAX_MULTIPLICATION_COUNT or count_padded_cells(layer, sizes) > MAX_PADDED_CELL_COUNT:
            raise InputError(
                "By layer {layer} this backbone is past the limit of {limit:.0e} multiplications, or its padding has "
                "outgrown the largest input. Use smaller kernels, less padding or a stride early on.",
                layer=layer.name,
                limit=MAX_MULTIPLICATION_COUNT,
            )


def _build_detector_weights(layer: Layer) -> LayerWeights:
    kernels = [color[:, None, None] * _build_low_pass_kernel(layer) for color in COLOR_WEIGHTS.values()]
    for y_direction, x_direction in EDGE_DIRECTIONS.values():
        ramp = y_direction * _get_tap_offsets(layer.rows)[:, None] + x_direction * _get_tap_offsets(layer.columns)
        derivative = _build_low_pass_kernel(layer, width=2) * ramp
        kernels.append(LUMA[:, None, None] * derivative * 2 / max(np.abs(derivative).sum(), 1e-9))
    biases = [name == "darkness" for name in (*COLOR_WEIGHTS, *EDGE_DIRECTIONS)]
    return GAIN * np.array(kernels), GAIN * np.array(biases, float)


def _build_low_pass_kernel(layer: Layer, width: float = 1) -> Array:
    y_taps, x_taps = (
        1 / (1 + (_get_tap_offsets(window) / (0.4 * window.stride * width)) ** 4) for window in layer.windows
    )
    return np.asarray(np.outer(y_taps, x_taps) / (y_taps.sum() * x_taps.sum()))


def _get_tap_offsets(window: Window) -> Array:
    return np.arange(window.kernel) - (window.kernel - 1) / 2
