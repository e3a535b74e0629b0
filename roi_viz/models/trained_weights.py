"""Reading a verified checkpoint's tensors as the weights of a description's layers."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from roi_viz.arrays import Array
from roi_viz.models.layers import Layer

BATCH_NORM_EPSILON = 1e-5
# The fully connected layers of each classifier, with a ReLU between consecutive ones.
CLASSIFIER_PREFIXES = {
    "vgg16": ("pre_logits.fc1", "pre_logits.fc2", "head.fc"),
    "resnet18": ("fc",),
    "resnet50": ("fc",),
    "mobilenet_v2": ("classifier",),
}

type LayerWeights = tuple[Array, Array]  # weight, bias


class TensorFile:
    """A safetensors file of float32 tensors. The safetensors library refuses the prefix of a file, such as VGG16's."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._data_offset = file.tell()

    def read_tensor(self, name: str) -> Array:
        shape, (start, _) = self._header[name]["shape"], self._header[name]["data_offsets"]
        return np.fromfile(self._path, "<f4", math.prod(shape), offset=self._data_offset + start).reshape(shape)


def read_conv_weights(file: TensorFile, layers: Iterable[Layer]) -> dict[str, LayerWeights]:
    """Return each convolution's weights by layer name, with its batch normalization folded in."""
    weights = {}
    for layer in layers:
        if layer.norm_prefix:
            scale, shift, mean, variance = (
                file.read_tensor(f"{layer.norm_prefix}.{name}")
                for name in ("weight", "bias", "running_mean", "running_var")
            )
            gain = scale / np.sqrt(variance + BATCH_NORM_EPSILON)
            kernels = file.read_tensor(f"{layer.weight_prefix}.weight")
            weights[layer.name] = kernels * gain[:, None, None, None], shift - gain * mean
        elif layer.weight_prefix:
            weights[layer.name] = _read_weight_and_bias(file, layer.weight_prefix)
    return weights


def read_classifier_weights(file: TensorFile, architecture: str) -> list[LayerWeights]:
    """Return the weights of the fully connected layers, in order. Each matrix is outputs × inputs."""
    pairs = (_read_weight_and_bias(file, prefix) for prefix in CLASSIFIER_PREFIXES[architecture])
    return [(weight.reshape(len(weight), -1), bias) for weight, bias in pairs]


def _read_weight_and_bias(file: TensorFile, prefix: str) -> LayerWeights:
    return file.read_tensor(f"{prefix}.weight"), file.read_tensor(f"{prefix}.bias")
