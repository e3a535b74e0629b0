"""The `Backbone` of a user's model, whose geometry was traced while the model ran."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import override

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError
from roi_viz.i18n import gettext
from roi_viz.models.adapters.tracer import Extent, TracedTensor
from roi_viz.models.geometry import UNKNOWN_LAYER_NAME, Backbone, select_ancestors
from roi_viz.models.layers import INPUT_NAME, Layer, Window


@dataclass(frozen=True)
class MapSizeRule:
    """The map size as a step function of the input size. Each field has a value for y and one for x."""

    input_size: Size  # the smallest input that gives `map_size`
    map_size: Size
    period: Size  # every this many pixels, the map grows by `period / stride` cells

    def compute_map_sizes(self, input_sizes: Array, stride: int) -> Array:
        step_counts = (np.asarray(input_sizes, np.int64) - self.input_size) // self.period
        return np.asarray((self.map_size + step_counts * np.array(self.period) // stride).clip(min=0))


@dataclass(frozen=True, eq=False, kw_only=True)
class TracedBackbone(Backbone):
    """A user's model up to one layer. Padding that depends on the input size is that of `input_size`."""

    model_key: str = field(repr=False)  # identifies the weights, the preprocessing and the tensor
    input_size: Size = field(repr=False)
    map_size: Size = field(repr=False)
    extent: Extent = field(repr=False)
    cause: str = field(repr=False)  # see `TracedTensor.cause`
    measure_size_rule: Callable[[], MapSizeRule] = field(repr=False)  # runs the model on its first call

    @cached_property
    @override
    def key(self) -> str:
        return self.model_key

    @property
    @override
    def receptive_field_note(self) -> str:
        if self.extent is Extent.GLOBAL:
            note = gettext("The receptive field is global: from {layer} on, every cell can depend on the whole image.")
        elif self.extent is Extent.UNKNOWN:
            note = gettext("The receptive field is unknown, because it cannot be derived through {layer}.")
        elif self.cause:
            note = gettext(
                "This is the local receptive field. Statistics of the whole image also reach every cell, through "
                "squeeze-and-excitation or normalization, first in {layer}."
            )
        else:
            return ""
        return note.format(layer=self.cause)

    @cached_property
    @override
    def receptive_field(self) -> int | None:
        """The longer side of the largest receptive field of a cell. After upsampling, neighboring cells differ."""
        period = max(axis.stride for fields in self.layer_fields.values() for axis in fields) // self.stride
        boxes = [self.get_field_box(range(index, index + 1), range(index, index + 1)) for index in range(period)]
        return max((int(max(box[2] - box[0], box[3] - box[1])) for box in boxes if box), default=None)

    @override
    def get_field_box(self, rows: range, columns: range) -> Box | None:
        if not self.has_receptive_field or not self._has_upsampling:
            return super().get_field_box(rows, columns)
        rows, columns = self._find_input_range(rows, 0), self._find_input_range(columns, 1)
        return columns.start, rows.start, columns.stop, rows.stop

    @override
    def compute_map_sizes(self, input_sizes: Array) -> Array:
        # Explicit padding and upsampling may have been computed from the input size, so those sizes are measured.
        if self.has_receptive_field and all(layer.kind != "other" for layer in self.layers):
            return super().compute_map_sizes(input_sizes)
        return self.measure_size_rule().compute_map_sizes(input_sizes, self.stride)

    @override
    def output_size(self, height: int, width: int) -> Size:
        if (height, width) == self.input_size:
            return self.map_size
        row_count, column_count = self.compute_map_sizes(np.array([[height, width]]))[0].tolist()
        if min(row_count, column_count) < 1:
            raise InputError(
                "Layer {layer} leaves no cells of a {height}×{width} input. Use a larger image or an earlier layer.",
                layer=self.layer,
                height=height,
                width=width,
            )
        return row_count, column_count

    @cached_property
    def _has_upsampling(self) -> bool:
        return any(type(window) is not Window for layer in self.layers for window in layer.windows)

    def _find_input_range(self, cells: range, axis: int) -> range:
        """Return the pixels that `cells` depend on along one axis, by following every branch back to the input."""
        ranges = {self.layers[-1].name: cells}
        for layer in reversed(self.layers):
            required = layer.windows[axis].get_input_range(ranges[layer.name])
            for name in layer.inputs:
                other = ranges.get(name, required)
                ranges[name] = range(min(other.start, required.start), max(other.stop, required.stop))
        return ranges[INPUT_NAME]


def select_traced_layers(layers: Sequence[Layer], tensor: TracedTensor, stride: int) -> tuple[Layer, ...]:
    """Return the layers on which `tensor` depends, or one placeholder if its receptive field is not local."""
    if tensor.extent is not Extent.LOCAL:
        window = Window(stride, stride, ceil_mode=True)
        return (Layer(UNKNOWN_LAYER_NAME, "other", (INPUT_NAME,), window, window),)
    if tensor.layer == INPUT_NAME:
        return (Layer("identity", "merge", (INPUT_NAME,)),)
    return select_ancestors(layers, tensor.layer)
