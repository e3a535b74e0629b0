"""Class predictions from pooled features: the result, and when one can be made."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.i18n import gettext
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.checkpoint_catalog import get_head_checkpoint
from roi_viz.models.geometry import Backbone
from roi_viz.models.layers import Layer

VGG16_HEAD_GRID = (7, 7)


@dataclass(frozen=True)
class ClassScore:
    index: int
    label: str
    probability: float


def find_prediction_obstacle(backbone: Backbone, grid: Size) -> str | None:
    """Return a translated reason why trained features pooled to `grid` cannot be classified, or None if they can."""
    if get_head_checkpoint(backbone.name) is None:
        return gettext(
            "{backbone} has no trained classifier. Choose ResNet-18, ResNet-50, MobileNetV2 or VGG16."
        ).format(backbone=gettext(backbone.title))
    head_layers = list_head_layers(backbone)
    if backbone.name == "vgg16" and (head_layers or tuple(grid) != VGG16_HEAD_GRID):
        return gettext("VGG16's classifier takes only layer conv5_3 pooled to a 7 × 7 grid.")
    available_names = {backbone.layers[-1].name, *(layer.name for layer in head_layers)}
    if any(name not in available_names for layer in head_layers for name in layer.inputs):
        return gettext(
            "Layer {layer} is inside a residual block, so the rest of the network needs more than its values. "
            "Choose the end of a block."
        ).format(layer=backbone.layer)
    return None


def list_head_layers(backbone: Backbone) -> list[Layer]:
    """Return the layers of a built-in architecture that `backbone` leaves out."""
    backbone_names = {layer.name for layer in backbone.layers}
    return [layer for layer in ARCHITECTURES[backbone.name].layers if layer.name not in backbone_names]


def rank_classes(logits: Array, top_k: int) -> list[ClassScore]:
    """Return the `top_k` most probable ImageNet classes, by the softmax of 1,000 `logits`."""
    probabilities = np.exp(logits - logits.max(), dtype=np.float64)
    probabilities /= probabilities.sum()
    labels, indices = load_imagenet_labels(), np.argsort(-probabilities, kind="stable")[:top_k].tolist()
    return [ClassScore(index, labels[index], float(probabilities[index])) for index in indices]


@cache
def load_imagenet_labels() -> tuple[str, ...]:
    """Return the names of the 1,000 ImageNet classes, by class index."""
    lines = files("roi_viz.models").joinpath("imagenet_labels.txt").read_text(encoding="utf-8").splitlines()
    return tuple(line for line in lines if not line.startswith("#"))
