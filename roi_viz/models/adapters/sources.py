"""Finding the model in what a user passes, and naming what is passed by mistake. Imports no framework."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from roi_viz.errors import InputError, quote_value

WEIGHT_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".pkl")
OTHER_MODEL_SUFFIXES = (".h5", ".keras", ".pb", ".tflite", ".engine", ".mlmodel", ".mlpackage", ".caffemodel", ".pt2")
# The attribute that holds the model, by the name of the wrapper's class or of a base class.
WRAPPED_ATTRIBUTES = {
    "DataParallel": "module",
    "DistributedDataParallel": "module",
    "AveragedModel": "module",
    "ModelEmaV2": "module",
    "ModelEmaV3": "module",
    "OptimizedModule": "_orig_mod",
    "AutoShape": "model",
    "DetectMultiBackend": "model",
}


def unwrap_model(source: Any) -> tuple[Any, str]:
    """Return the module or the path inside any wrappers, and the prefix that they add to the names of its layers."""
    if isinstance(source, type) or not hasattr(source, "named_modules"):
        return source, ""
    attribute = next(filter(None, (WRAPPED_ATTRIBUTES.get(base.__name__) for base in type(source).__mro__)), None)
    if attribute is None and hasattr(source, "overrides") and hasattr(source, "predictor"):
        attribute = "model"  # calling Ultralytics' `YOLO` runs its whole predictor
    if attribute is None:
        return source, ""
    model, prefix = unwrap_model(getattr(source, attribute))
    return model, f"{attribute}.{prefix}"


def reject_weights(source: object) -> None:
    """Raise an `InputError` if `source` holds weights without the code that runs them."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix.lower() in WEIGHT_SUFFIXES:
            raise InputError(
                "{name} is named like a file of weights, which is never unpickled here. Load it into its "
                "torch.nn.Module and pass that (package.module:function for the command), or export it to ONNX.",
                name=path.name,
            )
        if path.suffix.lower() in OTHER_MODEL_SUFFIXES:
            raise InputError("Models in {suffix} files are not supported. Export it to ONNX.", suffix=path.suffix)
    elif isinstance(source, Mapping):
        if keys := [key for key, value in source.items() if hasattr(value, "named_modules")]:
            raise InputError(
                "This is a checkpoint. Pass the module in it: checkpoint[{key}].", key=quote_value(keys[0])
            )
        if any(map(_is_state_dict, (source, *source.values()))):
            raise InputError(
                "This is a state dict, or a checkpoint with one: it holds weights but no layers. Build the model, "
                "call model.load_state_dict, and pass the model."
            )


def create_type_error(source: object) -> InputError:
    """Return the error for an object that is neither a module nor a path."""
    if callable(source) and hasattr(source, "__name__"):
        return InputError("{name} is a class or a function. Call it, and pass the model.", name=source.__name__)
    return InputError(
        "The model must be a torch.nn.Module or the path of an ONNX file, not of type {type}.",
        type=f"{type(source).__module__}.{type(source).__qualname__}".removeprefix("builtins."),
    )


def _is_state_dict(value: object) -> bool:
    return isinstance(value, Mapping) and any(
        str(key).endswith(("weight", "bias")) and hasattr(item, "shape") for key, item in value.items()
    )
