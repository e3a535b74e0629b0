"""The built-in architectures. One description gives both the geometry and the ONNX graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from roi_viz.errors import get_choice
from roi_viz.i18n import mark_message
from roi_viz.models.geometry import UNKNOWN_LAYER_NAME, Backbone, truncate_backbone
from roi_viz.models.layers import INPUT_NAME, Activation, Layer, Window

type ConvShape = tuple[int, int, int]  # kernel, stride, padding


@dataclass(frozen=True)
class Architecture:
    title: str
    layers: tuple[Layer, ...]
    default_layer: str


class _LayerBuilder:
    """Appends layers. Each reads the previous one unless `source` names another."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []

    @property
    def last_name(self) -> str:
        return self.layers[-1].name if self.layers else INPUT_NAME

    def add_conv(
        self,
        name: str,
        shape: ConvShape,
        activation: Activation = "relu",
        weight_prefix: str = "",
        norm_prefix: str = "",
        source: str = "",
    ) -> None:
        kernel, stride, padding = shape
        window, inputs = Window(kernel, stride, padding, padding), (source or self.last_name,)
        self.layers.append(Layer(name, "conv", inputs, window, window, activation, weight_prefix, norm_prefix))

    def add_pool(self, name: str, kernel: int, stride: int, padding: int, ceil_mode: bool) -> None:
        window = Window(kernel, stride, padding, padding, ceil_mode=ceil_mode)
        self.layers.append(Layer(name, "pool", (self.last_name,), window, window))

    def add_sum(self, name: str, branch: str, shortcut: str, activation: Activation) -> None:
        self.layers.append(Layer(name, "merge", (branch, shortcut), activation=activation))


def _describe_alexnet_variant(conv1: ConvShape, conv2: ConvShape, pool_padding: int) -> tuple[Layer, ...]:
    builder = _LayerBuilder()
    for number, shape in enumerate((conv1, conv2), start=1):
        builder.add_conv(f"conv{number}", shape)
        builder.add_pool(f"pool{number}", 3, 2, pool_padding, ceil_mode=True)
    for number in (3, 4, 5):
        builder.add_conv(f"conv{number}", (3, 1, 1))
    return tuple(builder.layers)


def _describe_vgg16() -> tuple[Layer, ...]:
    builder, module_index = _LayerBuilder(), 0
    for block, conv_count in enumerate((2, 2, 3, 3, 3), start=1):
        for number in range(1, conv_count + 1):
            builder.add_conv(f"conv{block}_{number}", (3, 1, 1), weight_prefix=f"features.{module_index}")
            module_index += 2
        if block < 5:
            builder.add_pool(f"pool{block}", 2, 2, 0, ceil_mode=True)
            module_index += 1
    return tuple(builder.layers)


def _describe_resnet(block_counts: tuple[int, ...], kernels: tuple[int, ...]) -> tuple[Layer, ...]:
    builder = _LayerBuilder()
    builder.add_conv("conv1", (7, 2, 3), "relu", "conv1", "bn1")
    builder.add_pool("maxpool", 3, 2, 1, ceil_mode=False)
    for group, block_count in enumerate(block_counts, start=1):
        for index in range(block_count):
            block, shortcut = f"layer{group}.{index}", builder.last_name
            stride = 2 if index == 0 and group > 1 else 1
            for number, kernel in enumerate(kernels, start=1):
                name = f"{block}.conv{number}"
                shape = kernel, stride if number == kernels.index(3) + 1 else 1, kernel // 2
                builder.add_conv(name, shape, "relu" if number < len(kernels) else "", name, f"{block}.bn{number}")
            branch = builder.last_name
            # A bottleneck block widens its channels even in the first group.
            if index == 0 and (stride == 2 or len(kernels) == 3):
                name = f"{block}.downsample"
                builder.add_conv(name, (1, stride, 0), "", f"{name}.0", f"{name}.1", source=shortcut)
                shortcut = name
            builder.add_sum(block, branch, shortcut, "relu")
    return tuple(builder.layers)


def _describe_mobilenet_v2() -> tuple[Layer, ...]:
    """The layers have torchvision's names, and the checkpoint's tensors have timm's."""
    builder, pointwise = _LayerBuilder(), (1, 1, 0)
    builder.add_conv("features.0", (3, 2, 1), "relu6", "conv_stem", "bn1")
    builder.add_conv("features.1.depthwise", (3, 1, 1), "relu6", "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    builder.add_conv("features.1", pointwise, "", "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    number = 2
    for group, (block_count, stride) in enumerate(((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)), start=1):
        for index in range(block_count):
            block, prefix, shortcut = f"features.{number}", f"blocks.{group}.{index}", builder.last_name
            depthwise = 3, 1 if index else stride, 1
            builder.add_conv(f"{block}.expand", pointwise, "relu6", f"{prefix}.conv_pw", f"{prefix}.bn1")
            builder.add_conv(f"{block}.depthwise", depthwise, "relu6", f"{prefix}.conv_dw", f"{prefix}.bn2")
            builder.add_conv(
                f"{block}.project" if index else block, pointwise, "", f"{prefix}.conv_pwl", f"{prefix}.bn3"
            )
            if index:
                builder.add_sum(block, builder.last_name, shortcut, "")
            number += 1
    builder.add_conv("features.18", pointwise, "relu6", "conv_head", "bn2")
    return tuple(builder.layers)


ARCHITECTURES = {
    "vgg16": Architecture("VGG16", _describe_vgg16(), "conv5_3"),
    "zf": Architecture("ZF", _describe_alexnet_variant((7, 2, 3), (5, 2, 2), pool_padding=1), "conv5"),
    "vgg_cnn_m": Architecture("VGG-CNN-M", _describe_alexnet_variant((7, 2, 0), (5, 2, 1), pool_padding=0), "conv5"),
    "caffenet": Architecture("CaffeNet", _describe_alexnet_variant((11, 4, 5), (5, 1, 2), pool_padding=1), "conv5"),
    "resnet18": Architecture("ResNet-18", _describe_resnet((2, 2, 2, 2), (3, 3)), "layer3"),
    "resnet50": Architecture("ResNet-50", _describe_resnet((3, 4, 6, 3), (1, 3, 1)), "layer3"),
    "mobilenet_v2": Architecture("MobileNetV2", _describe_mobilenet_v2(), "features.13"),
}


@lru_cache(maxsize=256)
def get_architecture_backbone(name: str, layer: str | None = None) -> Backbone:
    """Return the architecture `name`, a key of `ARCHITECTURES`, truncated at `layer` or at its default layer."""
    architecture = get_choice(ARCHITECTURES, name, "backbone")
    return truncate_backbone(name, architecture.title, architecture.layers, layer or architecture.default_layer)


@lru_cache(maxsize=64)
def find_architecture_level(name: str, stride: int) -> Backbone | None:
    """Return the architecture `name` at the end of its stage of this stride, if it has one."""
    backbones = [get_architecture_backbone(name, layer) for layer in get_architecture_backbone(name).layer_names]
    return find_stage_end(backbones, stride)


def find_stage_end(backbones: Sequence[Backbone], stride: int) -> Backbone | None:
    """Return the end of the stage of `stride`. `backbones` are one network, truncated at each of its layers."""
    candidates = [backbone for backbone in reversed(backbones) if backbone.stride == stride]
    # The outermost name wins: `layer2` rather than `layer2.3`, or `layer3.0.conv1` inside the next stage.
    return min(candidates, key=lambda backbone: backbone.layer.count("."), default=None)


@lru_cache(maxsize=16)
def get_stride_backbone(stride: int) -> Backbone:
    """Return a placeholder for the network behind a user's features, of which only `stride` is known."""
    window = Window(stride, stride, ceil_mode=True)
    layer = Layer(UNKNOWN_LAYER_NAME, "other", (INPUT_NAME,), window, window)
    return Backbone("unknown", mark_message("Your features"), "features", (layer,), ("features",))
