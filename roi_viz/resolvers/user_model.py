"""The model given with `--model`: loading it, and computing its features."""

import importlib
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from roi_viz.analysis.audit.detectors import describe_backbone
from roi_viz.errors import InputError, quote_value
from roi_viz.explanation import ImageFeatures
from roi_viz.models.adapters.loading import create_adapter
from roi_viz.models.adapters.model_adapter import ModelAdapter
from roi_viz.models.adapters.sources import reject_weights
from roi_viz.models.detectors.coco import COCO_MODEL_NAME, load_coco_model
from roi_viz.models.detectors.loading import load_adapter_networks
from roi_viz.models.detectors.networks import DetectorNetworks
from roi_viz.models.geometry import Backbone
from roi_viz.pages.detectors.detector_choice import UserDetector
from roi_viz.pages.inputs import FeaturesRequest, UserModel
from roi_viz.resolvers.base import ResolverContext

if TYPE_CHECKING:
    from roi_viz.models.adapters.detector import RCNNAdapter

FACTORY_PATTERN = re.compile(r"[\w.]+:\w+")


@dataclass(frozen=True)
class LoadedModel:
    adapter: ModelAdapter
    description: UserModel
    networks: DetectorNetworks | None = None  # of an R-CNN


def load_user_model(source: Any, layer: str | None = None, preprocess: Any = None) -> LoadedModel:
    """Load the model and check its layer and preprocessing, so that a wrong setting stops the app at start-up.

    Args:
        source: "coco", an ONNX file's path, `package.module:function`, a `torch.nn.Module`, or a model's `Backbone`.
    """
    if isinstance(source, Backbone):
        adapter, layer = cast("ModelAdapter", source.model), layer or source.layer
    elif source == COCO_MODEL_NAME:
        adapter = create_adapter(load_coco_model(), preprocess)
    else:
        reject_weights(source)
        is_factory = isinstance(source, str) and not _is_onnx_path(source)
        adapter = create_adapter(call_model_factory(source) if is_factory else source, preprocess)
    preprocess_name, backbone = adapter.preprocess.name, _load_measured_backbone(adapter, layer)
    if adapter.poolers:
        detector = cast("RCNNAdapter", adapter)
        networks = load_adapter_networks(detector)
        description = UserDetector(
            backbone,
            True,
            preprocess_name,
            detector.resize_limits,
            config=networks.config,
            audited=describe_backbone(backbone),
        )
        return LoadedModel(adapter, description, networks)
    return LoadedModel(adapter, UserModel(backbone, False, preprocess_name, adapter.declaration.resize_limits))


def call_model_factory(reference: str) -> Any:
    """Return what `package.module:function` returns. The module may be in the working directory."""
    module_name, _, function_name = reference.partition(":")
    if not FACTORY_PATTERN.fullmatch(reference) or module_name.endswith(".py"):
        raise InputError(
            "--model must be coco, the path of an .onnx file or package.module:function, not {value}.",
            value=quote_value(reference),
        )
    if (directory := str(Path.cwd())) not in sys.path:
        sys.path.append(directory)
    try:
        factory = getattr(importlib.import_module(module_name), function_name)
        is_model = hasattr(factory, "named_modules") and not isinstance(factory, type)
        return factory if is_model else factory()
    except Exception as error:  # the user's code can raise anything
        if isinstance(error, ModuleNotFoundError) and error.name in ("torch", "torchvision"):
            raise InputError(
                '--model {reference} needs PyTorch. Install it with: pip install ".[torch]"', reference=reference
            ) from error
        raise InputError(
            "--model {reference} failed with {error_type}: {error}. "
            "Name a function that takes no arguments and returns a torch.nn.Module.",
            reference=reference,
            error_type=type(error).__name__,
            error=str(error).removesuffix("."),
        ) from error


def get_user_backbone(context: ResolverContext, layer: str | None) -> Backbone:
    """Return the user's model up to `layer`, or up to the layer that it was loaded with."""
    model = _get_loaded_model(context)
    return _load_measured_backbone(model.adapter, layer) if layer else model.description.backbone


def get_user_networks(context: ResolverContext) -> DetectorNetworks:
    return cast("DetectorNetworks", _get_loaded_model(context).networks)


def compute_model_features(request: FeaturesRequest, context: ResolverContext) -> ImageFeatures:
    """Return the features of the user's model. For a detector, one run gives all the levels of its pyramid."""
    adapter, backbone = _get_loaded_model(context).adapter, get_user_backbone(context, request.layer)
    image, resize = context.resolve_input(request.image), request.resize or None
    level_names = list(adapter.probe.output_names) if adapter.poolers else []
    if backbone.layer not in level_names:
        return ImageFeatures(image, *adapter.run_backbone(image, backbone, resize))
    if (pyramid_request := replace(request, layer=adapter.poolers["box"].layers[0], source="filters")) == request:
        resizing, levels = adapter.compute_levels(image, level_names, resize)
    else:
        pyramid = context.resolve_input(pyramid_request)
        resizing, levels = pyramid.resizing, list(pyramid.levels)
    level = levels[level_names.index(backbone.layer)]
    return ImageFeatures(image, resizing, level.backbone, level.feature_map, pyramid=tuple(levels))


def _is_onnx_path(text: str) -> bool:
    """Return whether `text` names an ONNX file. An existing file may have any suffix but `.py`."""
    suffix = Path(text).suffix.lower()
    return suffix == ".onnx" or (suffix != ".py" and Path(text).is_file())


def _load_measured_backbone(adapter: ModelAdapter, layer: str | None) -> Backbone:
    backbone = adapter.load_backbone(layer)
    backbone.compute_map_sizes(np.array([backbone.input_size]))  # may run the model, which a page must not wait for
    return backbone


def _get_loaded_model(context: ResolverContext) -> LoadedModel:
    if not isinstance(model := context.user_model, LoadedModel):
        raise InputError("The app was not started with a model.")
    return model
