"""What the ONNX and PyTorch adapters share: choosing the layer, the input size and the preprocessing."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.models.adapters.declarations import Declaration
from roi_viz.models.adapters.detections import Pooler
from roi_viz.models.adapters.model_trace import MapLocation, ModelTrace
from roi_viz.models.adapters.preprocess import PREPROCESS_CHOICES, Preprocess
from roi_viz.models.adapters.traced_backbone import MapSizeRule, TracedBackbone, select_traced_layers
from roi_viz.models.features import FeatureLevel, FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import (
    DEFAULT_RESIZE_RULE,
    ResizableImage,
    ResizeRuleLike,
    Resizing,
    build_network_input,
    compute_resizing,
)

# Oblong, so that rows differ from columns, and a multiple of every common stride and patch size up to 32.
PROBE_SIZE = (224, 448)
COMMON_INPUT_SIZES = ((256, 512), (224, 224), (256, 256), (384, 384), (512, 512))
COMMON_SIZE_DIVISORS = (32, 64, 224)
MAX_SIZE_PERIOD = 64  # the largest stride inside a model whose layers are unknown


class ModelRunError(InputError):
    """The model failed on an input, which may have a size that it does not accept."""


@dataclass(frozen=True)
class LayerInfo:
    target: str  # the key of `ModelTrace.tensors`
    location: MapLocation  # in `ModelAdapter.probe`
    fixed_size: Size | None  # the only input size at which the layer runs


class ModelAdapter(ABC):
    """Implements `ExternalModel` for a subclass that can run a model under a `GeometryTracer`."""

    def __init__(self, title: str, key: str, preprocess: Preprocess | None) -> None:
        self.title = title
        self.key = key
        self._preprocess = preprocess
        self._backbones: dict[str, TracedBackbone] = {}
        self._layer_infos: dict[str, LayerInfo] = {}
        self._size_rules: dict[str, MapSizeRule] = {}

    @abstractmethod
    def run_traced(self, network_input: Array, targets: Collection[str]) -> ModelTrace:
        """Run the model on a C×H×W float32 input, up to `targets` if there are any, or raise `ModelRunError`."""

    @abstractmethod
    def list_probe_sizes(self) -> Sequence[Size]:
        """Return the input sizes that the whole model is likely to accept, the most likely first."""

    @abstractmethod
    def list_channel_counts(self) -> Sequence[int]:
        """Return the numbers of input channels to try, in order. The error of the last is reported."""

    @abstractmethod
    def read_declaration(self) -> Declaration: ...

    @cached_property
    def declaration(self) -> Declaration:
        return self.read_declaration()

    @property
    def poolers(self) -> Mapping[str, Pooler]:
        """The model's own pooler for each of its heads. Only an R-CNN has any."""
        return {}

    def get_default_preprocess(self) -> Preprocess | None:
        """Return the preprocessing to assume, or None if the model may normalize its own input."""
        return None if self.probe.tracer.has_input_arithmetic else PREPROCESS_CHOICES["imagenet"]

    def resolve_layer_name(self, layer: str | None) -> str:
        """Return the name in `probe` of the layer that the user means."""
        return layer or self.probe.choose_default_layer(self.declaration.stage_pattern)

    @cached_property
    def probe(self) -> ModelTrace:
        """A run of the whole model, which lists its layers."""
        trace = self._exclude_fixed_tensors(self.run_probe())
        if not trace.maps:
            raise InputError("No layer of {model} gives a feature map.", model=self.title)
        return trace

    def run_probe(self) -> ModelTrace:
        """Run the whole model at the first size that it accepts."""
        for channel_count in self.list_channel_counts():
            errors = []
            for size in dict.fromkeys([*self.list_probe_sizes(), *COMMON_INPUT_SIZES]):
                try:
                    return self.run_traced(create_probe_input(size, channel_count), ())
                except ModelRunError as error:
                    errors.append(error)
        raise errors[0]

    def _exclude_fixed_tensors(self, trace: ModelTrace) -> ModelTrace:
        """Tell a sequence of queries from tokens that have as many cells: only tokens grow with the input."""
        names = {trace.targets[name] for name, location in trace.maps.items() if location.layout.has_tokens}
        names = {name for name in names if not trace.tensors[name].layout}
        if not names:
            return trace
        height, width = trace.input_size
        try:
            wider = self.run_traced(create_probe_input((height, width + PROBE_SIZE[0]), trace.channel_count), ())
        except ModelRunError:
            return trace
        shapes = {name: tensor.shape for name, tensor in wider.tensors.items()}
        return replace(trace, fixed_names={name for name in names if shapes.get(name) == trace.tensors[name].shape})

    @property
    def preprocess(self) -> Preprocess:
        """The user's setting, or else the default."""
        preprocess = self._preprocess or self.declaration.preprocess or self.get_default_preprocess()
        if preprocess is None:
            raise InputError(
                "{model} takes integers or starts with arithmetic on its input, so it may normalize the image itself. "
                "Set preprocess (--preprocess for the command) to what it expects: unit (RGB from 0 to 1), "
                "raw (RGB from 0 to 255), or one of {choices}.",
                model=self.title,
                choices=", ".join(name for name in PREPROCESS_CHOICES if name not in ("unit", "raw")),
            )
        return preprocess

    def load_backbone(self, layer: str | None) -> TracedBackbone:
        """Return the model up to `layer`, after checking that its feature map can be pooled."""
        name = self.resolve_layer_name(layer)
        self._inspect_layer(name)
        return self.get_backbone(layer or name)

    def get_backbone(self, layer: str) -> TracedBackbone:
        if layer not in self._backbones:
            name = self.resolve_layer_name(layer)
            self.probe.get_target(name)  # raises for a layer without a feature map
            self._backbones[layer] = replace(self._build_backbone(self.probe, name, self.probe.maps[name]), layer=layer)
        return self._backbones[layer]

    def compute_resizing(self, image_size: Size, layer: str, resize: ResizeRuleLike | None) -> Resizing:
        """Apply the resize rule. The default is the model's own, or else to stretch the image to a fixed size."""
        size = self._inspect_layer(layer).fixed_size
        declared = None if resize else self.declaration.compute_resizing(image_size)
        if declared and size in (None, declared.padded_size):
            return declared
        if size and not resize:
            return Resizing(size, size, size[0] / image_size[0], size[1] / image_size[1])
        resizing = compute_resizing(image_size, resize or DEFAULT_RESIZE_RULE)
        if size and resizing.padded_size != size:
            raise InputError(
                "{model} takes only {size} inputs, but the resize rule gives {actual}. "
                "Leave the resize rule at its default, which stretches the image to that size.",
                model=self.title,
                size="{}×{}".format(*size),
                actual="{}×{}".format(*resizing.padded_size),
            )
        return resizing

    def run_backbone(
        self, image: ResizableImage, backbone: Backbone, resize: ResizeRuleLike | None
    ) -> tuple[Resizing, Backbone, FeatureMap]:
        name = self.resolve_layer_name(backbone.layer)
        resizing, (level,) = self.compute_levels(image, [name], resize)
        return resizing, replace(level.backbone, layer=backbone.layer), level.feature_map

    def compute_levels(
        self, image: ResizableImage, layers: Sequence[str], resize: ResizeRuleLike | None = None
    ) -> tuple[Resizing, list[FeatureLevel]]:
        """Run the model once, and return the resizing that was used and the feature map of each of `layers`."""
        preprocess, resizing = self.preprocess, self.compute_resizing(image.size, layers[0], resize)
        for layer in layers:
            limits.check_byte_count(
                self.estimate_map_bytes(layer, resizing.padded_size),
                limits.MAX_FEATURE_BYTES,
                mark_message(
                    "The feature map of {layer} would take {size} MB; the limit is {limit} MB. "
                    "Choose a deeper layer or a smaller input."
                ),
                layer=layer,
            )
        network_input = build_network_input(image, resizing, preprocess.normalization, self.probe.channel_count)
        if preprocess.is_bgr:
            network_input = np.concatenate([network_input[2::-1], network_input[3:]])
        trace, locations = self._run_padded(network_input, layers)
        levels = []
        for layer, location in zip(layers, locations, strict=True):
            values = location.layout.extract_map(trace.values[self._inspect_layer(layer).target])
            if not np.isfinite(values).all():
                raise InputError(
                    "{model} gave NaN or infinite values at {layer}. Check preprocess, or choose an earlier layer.",
                    model=self.title,
                    layer=layer,
                )
            feature_map = FeatureMap(values, mark_message("your model"))
            levels.append(FeatureLevel(self._build_backbone(trace, layer, location), feature_map))
        return replace(resizing, padded_size=trace.input_size), levels

    def estimate_map_bytes(self, layer: str, input_size: Size) -> int:
        location = self._inspect_layer(layer).location
        return 4 * location.channel_count * math.prod(input_size) // location.stride**2

    def _inspect_layer(self, layer: str) -> LayerInfo:
        if layer not in self._layer_infos:
            target, location = self.probe.get_target(layer), self.probe.maps[layer]
            if location.layout.has_tokens and not self.probe.tensors[target].layout:
                self._check_token_order(layer, target, location)
            is_resizable = self._accepts_other_sizes(target, location.stride)
            self._layer_infos[layer] = LayerInfo(target, location, None if is_resizable else self.probe.input_size)
        return self._layer_infos[layer]

    def _accepts_other_sizes(self, target: str, stride: int) -> bool:
        if self.probe.input_size == PROBE_SIZE:
            return True
        height, width = self.probe.input_size
        try:
            wider_input = create_probe_input((height, width + math.lcm(stride, 32)), self.probe.channel_count)
            trace = self.run_traced(wider_input, [target])
        except ModelRunError:
            return False
        location = trace.locate_map(target, stride)
        return location is not None and location.stride == stride

    def _check_token_order(self, layer: str, target: str, location: MapLocation) -> None:
        """Verify a layout that was inferred from a shape: a change to the image must show in the cells under it."""
        network_input = create_probe_input(self.probe.input_size, self.probe.channel_count)
        changed_input = network_input.copy()
        changed_input[_select_upper_right(changed_input.shape)] *= -2
        before, after = (
            location.layout.extract_map(self.run_traced(values, [target]).values[target])
            for values in (network_input, changed_input)
        )
        change = np.linalg.norm(after - before, axis=0) / (np.linalg.norm(before, axis=0) + 1e-12)
        if not np.median(change[_select_upper_right(change.shape)]) > 1.1 * np.median(change):
            raise InputError(
                "The tokens of layer {layer} are not in row-major order, so they cannot be laid out on a grid. "
                "Choose a layer that gives a feature map.",
                layer=layer,
            )

    def _run_padded(self, network_input: Array, layers: Sequence[str]) -> tuple[ModelTrace, list[MapLocation]]:
        """Run the model. If it rejects the input's size, pad the input with zeros to a multiple of its strides."""
        infos, size = [self._inspect_layer(layer) for layer in layers], np.array(network_input.shape[1:])
        divisors = (1,) if infos[0].fixed_size else (1, infos[0].location.stride, *COMMON_SIZE_DIVISORS)
        errors = []
        for bottom, right in dict.fromkeys(tuple(-size % divisor) for divisor in divisors):
            try:
                padded_input = np.pad(network_input, ((0, 0), (0, bottom), (0, right)))
                trace = self.run_traced(padded_input, [info.target for info in infos])
                return trace, [self._locate_map(trace, layer) for layer in layers]
            except ModelRunError as error:
                errors.append(error)
        raise errors[0]

    def _locate_map(self, trace: ModelTrace, layer: str) -> MapLocation:
        info = self._inspect_layer(layer)
        location = trace.locate_map(info.target, info.location.stride) if info.target in trace.tensors else None
        if location is None or location.stride != info.location.stride:
            raise ModelRunError(
                "Layer {layer} of {model} gives no feature map of stride {stride} for a {size} input. "
                "Use another image size or resize rule.",
                layer=layer,
                model=self.title,
                stride=info.location.stride,
                size="{}×{}".format(*trace.input_size),
            )
        return location

    def _build_backbone(self, trace: ModelTrace, layer: str, location: MapLocation) -> TracedBackbone:
        target = self.probe.targets[layer]
        tensor = trace.tensors[target]
        return TracedBackbone(
            "model",
            self.title,
            layer,
            select_traced_layers(list(trace.tracer.layers.values()), tensor, location.stride),
            tuple(self.probe.maps),
            self,
            model_key=hashlib.sha256(repr((self.key, self._preprocess, target)).encode()).hexdigest(),
            input_size=trace.input_size,
            map_size=location.layout.size,
            extent=tensor.extent,
            cause=tensor.cause,
            measure_size_rule=partial(self._get_size_rule, layer),
        )

    def _get_size_rule(self, layer: str) -> MapSizeRule:
        if layer not in self._size_rules:
            self._size_rules[layer] = self._measure_size_rule(layer)
        return self._size_rules[layer]

    def _measure_size_rule(self, layer: str) -> MapSizeRule:
        """Find by bisection the next input size after the probe's at which the map grows."""
        info = self._inspect_layer(layer)
        stride, probe_map_size = info.location.stride, np.array(info.location.layout.size)
        if info.fixed_size:
            return MapSizeRule(info.fixed_size, info.location.layout.size, (stride, stride))
        low = np.array(self.probe.input_size)
        high, map_size = low + max(stride, MAX_SIZE_PERIOD) + 1, probe_map_size + 1
        while (high - low > 1).any():
            middle = (low + high + 1) // 2
            _, (location,) = self._run_padded(create_probe_input(middle.tolist(), self.probe.channel_count), [layer])
            has_grown = np.array(location.layout.size) > probe_map_size
            low, high = np.where(has_grown, low, middle), np.where(has_grown, middle, high)
            map_size = np.where(has_grown, location.layout.size, map_size)
        return MapSizeRule(*(tuple(pair.tolist()) for pair in (high, map_size, (map_size - probe_map_size) * stride)))


def create_probe_input(size: Sequence[int], channel_count: int) -> Array:
    return np.random.default_rng(0).random((channel_count, *size), np.float32)


def _select_upper_right(shape: Sequence[int]) -> tuple[Any, ...]:
    return ..., slice(0, max(shape[-2] // 3, 1)), slice(shape[-1] // 2, None)
