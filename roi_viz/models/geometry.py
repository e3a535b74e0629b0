"""A network truncated at one layer, and what its description implies: map sizes, stride and receptive field."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import gettext
from roi_viz.models.layers import INPUT_NAME, AxisReceptiveField, Layer

if TYPE_CHECKING:
    from roi_viz.models.features import FeatureMap
    from roi_viz.models.preprocessing import ResizableImage, ResizeRuleLike, Resizing

UNKNOWN_LAYER_NAME = "<unknown>"  # the only layer of a backbone of which only the stride is known


class ExternalModel(Protocol):
    """A user's ONNX file or PyTorch module. It owns its preprocessing, and its features come from running it."""

    def get_backbone(self, layer: str) -> Backbone:
        """Return the model up to `layer`, without running it again."""

    def run_backbone(
        self, image: ResizableImage, backbone: Backbone, resize: ResizeRuleLike | None
    ) -> tuple[Resizing, Backbone, FeatureMap]:
        """Return the resizing used, `backbone` traced at that input size, and its feature map.

        Args:
            resize: a resize rule, or None for the model's own.
        """


@dataclass(frozen=True, eq=False)
class Backbone:
    """A network up to the layer whose feature map is pooled."""

    name: str
    title: str  # for display, through `gettext`
    layer: str
    layers: tuple[Layer, ...] = field(repr=False)  # `layer` and those that it depends on
    layer_names: tuple[str, ...] = field(repr=False)  # every valid value of `layer`
    model: ExternalModel | None = field(default=None, repr=False)

    @cached_property
    def layer_fields(self) -> dict[str, tuple[AxisReceptiveField, AxisReceptiveField]]:
        """Each layer's receptive field along y and x, by name."""
        fields = {INPUT_NAME: (AxisReceptiveField(), AxisReceptiveField())}
        for layer in self.layers:
            y_field, x_field = (
                window.extend_field(_merge_fields([fields[name][axis] for name in layer.inputs], layer))
                for axis, window in enumerate(layer.windows)
            )
            fields[layer.name] = y_field, x_field
        return fields

    @property
    def axis_fields(self) -> tuple[AxisReceptiveField, AxisReceptiveField]:
        """The receptive field of `layer` along y and x."""
        return self.layer_fields[self.layers[-1].name]

    @property
    def stride(self) -> int:
        return self.axis_fields[1].stride

    @property
    def has_receptive_field(self) -> bool:
        """False if the receptive field is global or unknown; `receptive_field_note` then says which."""
        return self.layers[-1].name != UNKNOWN_LAYER_NAME

    @property
    def receptive_field_note(self) -> str:
        """A translated sentence that qualifies the receptive field, or "" if it is exact."""
        if self.has_receptive_field:
            return ""
        return gettext("The receptive field is unknown, because only the stride of these features was given.")

    @property
    def receptive_field(self) -> int | None:
        """The longer side of one cell's receptive field in pixels, or None if it is global or unknown."""
        return max(axis.size for axis in self.axis_fields) if self.has_receptive_field else None

    @property
    def centre_of_cell_0(self) -> float:
        """The center of the first cell's receptive field along x, as a pixel index. In an FPN, of its lateral path."""
        return self.axis_fields[1].center

    @property
    def field_offset(self) -> float:
        """The pixels from the center of a cell's square to the center of its receptive field; 0 if unknown."""
        return self.centre_of_cell_0 + 0.5 - self.stride / 2 if self.has_receptive_field else 0.0

    @cached_property
    def key(self) -> str:
        """A digest that is equal for backbones that compute the same function."""
        return hashlib.sha256(repr((self.name, self.layers, self.model)).encode()).hexdigest()

    @cached_property
    def main_path(self) -> tuple[Layer, ...]:
        """The chain of layers that gives the widest receptive field."""
        by_name, path = {layer.name: layer for layer in self.layers}, [self.layers[-1]]
        while (name := max(path[-1].inputs, key=lambda name: self.layer_fields[name][1].size)) != INPUT_NAME:
            path.append(by_name[name])
        return tuple(reversed(path))

    def get_field_box(self, rows: range, columns: range) -> Box | None:
        """Return the network-input pixels that these cells depend on, padding included, or None if not known."""
        if not self.has_receptive_field:
            return None
        y_field, x_field = self.axis_fields
        (y1, y2), (x1, x2) = y_field.get_pixel_range(rows), x_field.get_pixel_range(columns)
        return x1, y1, x2, y2

    def compute_map_sizes(self, input_sizes: Array) -> Array:
        """Return the map size for each input size.

        Args:
            input_sizes: K×2 heights and widths of the padded network inputs.

        Returns:
            K×2 integers. A side is 0 where the input is too small for the backbone.
        """
        lengths = np.asarray(input_sizes, np.int64).T
        for layer in self.main_path:
            lengths = np.stack(
                [
                    np.where(length > 0, window.compute_output_length(length), 0)
                    for window, length in zip(layer.windows, lengths, strict=True)
                ]
            )
        return np.asarray(lengths.T.clip(min=0))

    def sizes(self, height: int, width: int) -> dict[str, Size]:
        """Return each layer's map size, by name, for a network input of `height`×`width` pixels."""
        sizes = {INPUT_NAME: (height, width)}
        for layer in self.layers:
            row_count, column_count = sizes[layer.inputs[0]]
            if any(sizes[name] != (row_count, column_count) for name in layer.inputs):
                raise InputError(
                    "The branches that merge in layer {layer} differ in size for a {height}×{width} input. "
                    "Use another image size or resize rule.",
                    layer=layer.name,
                    height=height,
                    width=width,
                )
            size = layer.rows.compute_output_length(row_count), layer.columns.compute_output_length(column_count)
            if min(size) < 1:
                raise InputError(
                    "Layer {layer} leaves no cells: its {window} window does not fit its {size} input. "
                    "Use a larger image, more padding or an earlier layer.",
                    layer=layer.name,
                    window=f"{layer.rows.span}×{layer.columns.span}",
                    size=f"{row_count}×{column_count}",
                )
            sizes[layer.name] = size
        return sizes

    def output_size(self, height: int, width: int) -> Size:
        """Return the size of the feature map for a network input of `height`×`width` pixels."""
        return self.sizes(height, width)[self.layers[-1].name]

    def fit_to_input(self, height: int, width: int) -> Self:
        """Return this backbone with every `same` padding resolved for an input of `height`×`width` pixels."""
        if not any(window.is_same for layer in self.layers for window in layer.windows):
            return self
        sizes = self.sizes(height, width)
        layers = tuple(
            replace(
                layer,
                rows=layer.rows.fit_to_length(sizes[layer.inputs[0]][0]),
                columns=layer.columns.fit_to_length(sizes[layer.inputs[0]][1]),
            )
            for layer in self.layers
        )
        return replace(self, layers=layers)


def truncate_backbone(name: str, title: str, layers: Sequence[Layer], layer: str) -> Backbone:
    """Return the network of `layers` up to the layer or group named `layer`."""
    backbone = Backbone(name, title, layer, select_ancestors(layers, layer), list_layer_names(layers))
    y_field, x_field = backbone.axis_fields
    if y_field.stride != x_field.stride:
        raise InputError(
            "Layer {layer} has stride {y_stride} along y but {x_stride} along x, and RoI pooling takes one scale. "
            "Choose another layer.",
            layer=layer,
            y_stride=y_field.stride,
            x_stride=x_field.stride,
        )
    return backbone


def select_ancestors(layers: Sequence[Layer], name: str) -> tuple[Layer, ...]:
    """Return the layer that `name` refers to, preceded by every layer that it depends on."""
    required_names = {find_layer(layers, name).name}
    for layer in reversed(layers):
        if layer.name in required_names:
            required_names.update(layer.inputs)
    return tuple(layer for layer in layers if layer.name in required_names)


def find_layer(layers: Sequence[Layer], name: str) -> Layer:
    """Return the layer named `name`, or the last layer of that group: `layer3` ends in `layer3.5`."""
    group = [layer for layer in layers if f"{layer.name}.".startswith(f"{name}.")]
    if not group:
        names = list_layer_names(layers)
        examples = names if len(names) <= 24 else [other for other in names if other.count(".") < 2][:40]
        raise InputError(
            "Unknown layer {name}. Choose one such as: {examples}.",
            name=quote_value(name),
            examples=", ".join(examples),
        )
    return next((layer for layer in group if layer.name == name), group[-1])


def list_layer_names(layers: Sequence[Layer]) -> tuple[str, ...]:
    """Return every layer's name, with each group's name after its last layer."""
    names: dict[str, None] = {}
    for layer in reversed(layers):
        parts = layer.name.split(".")
        names.update({".".join(parts[:depth]): None for depth in range(1, len(parts) + 1)})
    return tuple(reversed(names))


def _merge_fields(fields: list[AxisReceptiveField], layer: Layer) -> AxisReceptiveField:
    """Return the union of the receptive fields of a layer's inputs."""
    if len({axis.stride for axis in fields}) > 1:
        raise InputError(
            "Layer {layer} merges branches of different strides. Choose an earlier layer.", layer=layer.name
        )
    start, stop = min(axis.start for axis in fields), max(axis.start + axis.size for axis in fields)
    lateral_stride = min(axis.lateral_stride for axis in fields)
    lateral_fields = [axis for axis in fields if axis.lateral_stride == lateral_stride]
    return AxisReceptiveField(
        fields[0].stride,
        start,
        stop - start,
        lateral_stride,
        margin_before=min(axis.start + axis.margin_before for axis in lateral_fields) - start,
        margin_after=stop - max(axis.start + axis.size - axis.margin_after for axis in lateral_fields),
    )
