"""Choosing the networks for `model=`. ONNX Runtime and PyTorch are imported only for a model of their kind."""

from functools import cache
from typing import TYPE_CHECKING

from roi_viz.errors import InputError, get_choice
from roi_viz.models.adapters.loading import is_rcnn, load_rcnn_adapter
from roi_viz.models.detectors.builtin import BUILTIN_MODELS, NETWORK_NAMES, BuiltinNetworks, get_network_path
from roi_viz.models.detectors.coco import COCO_MODEL_NAME, load_coco_model
from roi_viz.models.detectors.networks import DetectorNetworks

if TYPE_CHECKING:
    from torch.nn import Module

    from roi_viz.models.adapters.detector import RCNNAdapter

type DetectorLike = str | Module | DetectorNetworks | None


def load_detector(model: DetectorLike = None) -> DetectorNetworks:
    """Return the networks of a model name, of a torchvision R-CNN, or for None of the built-in detector."""
    if model is None or isinstance(model, str):
        name = "builtin" if model is None else model
        get_choice(dict.fromkeys([*BUILTIN_MODELS, COCO_MODEL_NAME]), name, "model")
        return _load_named_detector(name)
    if isinstance(model, DetectorNetworks):
        return model
    if not is_rcnn(model):
        raise InputError(
            "model must be a model name or a torchvision Faster or Mask R-CNN, not of type {type}.",
            type=type(model).__name__,
        )
    return load_adapter_networks(load_rcnn_adapter(model))


def load_adapter_networks(adapter: RCNNAdapter) -> DetectorNetworks:
    from roi_viz.models.detectors.torch_networks import TorchNetworks

    return TorchNetworks(adapter)


@cache
def _load_named_detector(name: str) -> DetectorNetworks:
    if name == COCO_MODEL_NAME:
        return load_detector(load_coco_model())
    from roi_viz.models.sessions import Session

    sessions = {part: Session(get_network_path(name, part).read_bytes(), name) for part in NETWORK_NAMES}
    return BuiltinNetworks(name, {part: session.run_all for part, session in sessions.items()})
