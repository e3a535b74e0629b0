"""The record of one run of a user's model, and the feature maps among its tensors."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.models.adapters.layout import MAX_STRIDE, Layout, infer_layout
from roi_viz.models.adapters.tracer import GeometryTracer, TracedTensor

DETECTION_STRIDE = 16
MAX_LISTED_LAYERS = 30


@dataclass(frozen=True)
class MapLocation:
    layout: Layout
    stride: int
    channel_count: int


@dataclass(frozen=True, eq=False)
class ModelTrace:
    input_size: Size
    tracer: GeometryTracer
    tensors: Mapping[str, TracedTensor]  # by layer name, in the order of execution
    values: Mapping[str, Array]  # of the requested layers
    output_names: Sequence[str] = ()  # the layers that the model returns
    channel_count: int = 3  # of the input
    fixed_names: Collection[str] = ()  # the tensors whose shape does not depend on the input's, such as DETR's queries

    def locate_map(self, name: str, stride: int | None = None) -> MapLocation | None:
        """Return where the feature map lies in a layer's tensor, or None if it holds none with one stride.

        Args:
            stride: the layer's stride at another input size. It settles the layout if the tracer has lost it.
        """
        tensor = self.tensors[name]
        if tensor.layout:
            layout, (y_stride, stride) = tensor.layout, map(round, tensor.strides)
            if y_stride != stride or not 1 <= stride <= MAX_STRIDE:
                return None
        elif name not in self.fixed_names and (inferred := infer_layout(tensor.shape, self.input_size, stride)):
            layout, stride = inferred
        else:
            return None
        channel_count = layout.count_channels(tensor.shape)
        return MapLocation(layout, stride, channel_count) if channel_count else None

    @cached_property
    def targets(self) -> dict[str, str]:
        """The key of `tensors` for each layer name. A container that never runs itself stands for its last layer."""
        targets: dict[str, str] = {}
        for name in self.tensors:
            parts = name.split(".")
            for depth in range(len(parts), 0, -1):
                group = ".".join(parts[:depth])
                if group == name or group not in self.tensors:
                    targets.pop(group, None)  # a group is listed after its last layer
                    targets[group] = name
        return targets

    @cached_property
    def maps(self) -> dict[str, MapLocation]:
        """The layers that give a feature map, in the order of execution."""
        locations = {name: self.locate_map(target) for name, target in self.targets.items()}
        return {name: location for name, location in locations.items() if location}

    def choose_default_layer(self, stage_pattern: str = "") -> str:
        """Return the last feature map or, if the model returns several, the one whose stride is nearest to 16.

        Args:
            stage_pattern: matches the layers to choose from, the last first, in place of the model's outputs.
        """
        stages = [name for name in reversed(self.maps) if re.fullmatch(stage_pattern, name)]
        outputs = stages or [name for name in self.output_names if name in self.maps]
        if len(outputs) > 1:
            return min(outputs, key=lambda name: abs(self.maps[name].stride - DETECTION_STRIDE))
        return next(reversed(self.maps))

    def get_target(self, layer: str) -> str:
        """Return the key of `tensors` for `layer`, or raise `InputError` if it does not give a feature map."""
        if layer in self.maps:
            return self.targets[layer]
        if layer not in self.targets:
            raise InputError(
                "Unknown layer {name}. Choose one such as: {examples}.",
                name=quote_value(layer),
                examples=format_layer_examples(self.maps),
            )
        raise InputError(
            "Layer {name} gives a tensor of shape {shape}, which is not a feature map with one stride along y and x. "
            "Choose one such as: {examples}.",
            name=quote_value(layer),
            shape="×".join(map(str, self.tensors[self.targets[layer]].shape)),
            examples=format_layer_examples(self.maps),
        )


def format_layer_examples(names: Iterable[str]) -> str:
    """Return the outermost layer names, in their order."""
    names = list(names)
    outermost = set(sorted(names, key=lambda name: name.count("."))[:MAX_LISTED_LAYERS])
    return ", ".join(name for name in names if name in outermost)
