"""Choosing the adapter for a user's model. ONNX and PyTorch are imported only for a model of their kind."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from roi_viz.errors import InputError
from roi_viz.models.adapters.model_adapter import ModelAdapter
from roi_viz.models.adapters.preprocess import parse_preprocess
from roi_viz.models.adapters.sources import create_type_error, reject_weights, unwrap_model
from roi_viz.models.geometry import Backbone

if TYPE_CHECKING:
    from roi_viz.models.adapters.detector import RCNNAdapter


def create_adapter(source: Any, preprocess: Any = None) -> ModelAdapter:
    """Return the adapter for the path of an ONNX file, a torchvision detector or another `torch.nn.Module`."""
    preprocess = None if preprocess is None else parse_preprocess(preprocess)
    source, layer_prefix = unwrap_model(source)
    reject_weights(source)
    if isinstance(source, str | os.PathLike):
        from roi_viz.models.adapters.onnx_model import load_onnx_adapter

        return load_onnx_adapter(Path(source), preprocess)
    if isinstance(source, type) or not hasattr(source, "named_modules"):
        raise create_type_error(source)
    if _is_detector(source):
        from roi_viz.models.adapters.detector import DetectorBackboneAdapter, RCNNAdapter

        return (RCNNAdapter if is_rcnn(source) else DetectorBackboneAdapter)(source, preprocess, layer_prefix)
    from roi_viz.models.adapters.torch_model import TorchAdapter

    return TorchAdapter(source, preprocess, layer_prefix)


def load_model_backbone(source: Any, layer: str | None, preprocess: Any) -> Backbone:
    """Return a user's model up to `layer`, or up to its default layer."""
    return create_adapter(source, preprocess).load_backbone(layer)


def load_rcnn_adapter(model: Any) -> RCNNAdapter:
    if not is_rcnn(model):
        raise InputError(
            "model must be a torchvision Faster, Mask or Keypoint R-CNN, or a list of (features, stride), not of type "
            "{type}. Pass any other model to rv.explain.",
            type=type(model).__name__,
        )
    return cast("RCNNAdapter", create_adapter(model))


def _is_detector(model: Any) -> bool:
    return hasattr(model, "backbone") and hasattr(getattr(model, "transform", None), "size_divisible")


def is_rcnn(model: Any) -> bool:
    model, _ = unwrap_model(model)
    return _is_detector(model) and hasattr(model, "rpn") and hasattr(model, "roi_heads")
