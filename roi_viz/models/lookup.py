"""`backbone()`: from a name, a table of layers or a user's model to a `Backbone`."""

import os
from typing import Any

from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.models.adapters.sources import reject_weights
from roi_viz.models.catalog import ARCHITECTURES, get_architecture_backbone
from roi_viz.models.custom import build_custom_backbone
from roi_viz.models.geometry import Backbone


def backbone(source: Any = "vgg16", layer: str | None = None, preprocess: Any = None) -> Backbone:
    """Return a network truncated at the layer whose feature map is pooled.

    Args:
        source: a built-in name, a list with one dict a layer, the path of an ONNX file, or a `torch.nn.Module`.
        layer: one of the result's `layer_names`. The default is the layer that detectors use, or else the last map.
        preprocess: how an ONNX file or a module expects its input to be normalized.
    """
    if layer is not None and not isinstance(layer, str):
        raise InputError("layer must be a layer's name, not {value}.", value=quote_value(layer))
    reject_weights(source)
    is_path = isinstance(source, os.PathLike) or (isinstance(source, str) and source.lower().endswith(".onnx"))
    if is_path or callable(source):
        from roi_viz.models.adapters.loading import load_model_backbone  # imports ONNX or PyTorch

        return load_model_backbone(source, layer, preprocess)
    if preprocess is not None:
        raise InputError("preprocess applies to an ONNX file or a PyTorch module. Pass it where you pass that model.")
    if isinstance(source, Backbone):
        if layer not in (None, source.layer):
            raise InputError(
                "This backbone is already truncated at {layer}. Pass layer= to rv.backbone instead.", layer=source.layer
            )
        return source
    if isinstance(source, list | tuple):
        return build_custom_backbone(source, layer)
    if not isinstance(source, str):
        raise InputError(
            "backbone must be a built-in name, a list with one dict a layer, a torch.nn.Module or the path of an ONNX "
            "file, not of type {type}.",
            type=type(source).__name__,
        )
    get_choice(ARCHITECTURES, source, "backbone")
    return get_architecture_backbone(source, layer)
