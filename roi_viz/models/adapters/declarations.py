"""What a model declares about its input: Ultralytics' metadata, timm's configuration and Transformers' preprocessor."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError, quote_value
from roi_viz.models.adapters.preprocess import PREPROCESS_CHOICES, Preprocess, parse_preprocess
from roi_viz.models.preprocessing import ResizeRule, Resizing, compute_resizing

PREPROCESSOR_FILE_NAME = "preprocessor_config.json"
ULTRALYTICS_DEFAULT_SIDE = 640
ULTRALYTICS_STAGE_PATTERN = r"model\.\d+"
LETTERBOX_GRAY = 114


@dataclass(frozen=True)
class Letterbox:
    """Ultralytics' resizing: the image is fitted into `size` and padded with gray, here at the right and bottom."""

    size: Size
    stride: int | None  # pads to a multiple of this; None pads to `size`
    is_stretched: bool = False

    def compute_resizing(self, image_size: Size) -> Resizing:
        factor = min(np.divide(self.size, image_size))
        height, width = self.size if self.is_stretched else (max(round(side * factor), 1) for side in image_size)
        padded_size = (height + -height % self.stride, width + -width % self.stride) if self.stride else self.size
        if max(padded_size) > limits.MAX_INPUT_SIDE:
            raise InputError(
                "The model declares imgsz={size}, but the limit is {limit:,} pixels a side. Choose a resize rule.",
                size=list(self.size),
                limit=limits.MAX_INPUT_SIDE,
            )
        return Resizing((height, width), padded_size, height / image_size[0], width / image_size[1], LETTERBOX_GRAY)


@dataclass(frozen=True)
class Declaration:
    """The defaults that a model brings. A field is None or empty if it declares none."""

    preprocess: Preprocess | None = None
    resize: Letterbox | ResizeRule | None = None
    stage_pattern: str = ""  # matches the layers among which the default is the last of the stride nearest to 16

    @property
    def resize_limits(self) -> Size | None:
        """The short side and the maximum long side."""
        if isinstance(self.resize, Letterbox):
            return min(self.resize.size), max(self.resize.size)
        return (self.resize.short_side or 0, self.resize.max_long_side) if self.resize else None

    def compute_resizing(self, image_size: Size) -> Resizing | None:
        if isinstance(self.resize, Letterbox):
            return self.resize.compute_resizing(image_size)
        return compute_resizing(image_size, self.resize) if self.resize else None


def read_onnx_declaration(path: Path, metadata: Mapping[str, str], input_name: str, size: Size | None) -> Declaration:
    """Return the declaration of an ONNX file whose graph has the input `size`, or None for any size."""
    if "ultralytics" in f"{metadata.get('author')} {metadata.get('description')}".lower() or (
        {"stride", "names"} <= metadata.keys()  # YOLOv5 writes only these
    ):
        try:
            stride = None if size else int(metadata.get("stride", 32))
            declared_size = size or json.loads(metadata.get("imgsz", str(ULTRALYTICS_DEFAULT_SIDE)))
        except ValueError as error:
            raise InputError(
                "The imgsz or stride in the metadata of {name} is not a number. Export it again.", name=path.name
            ) from error
        return _declare_ultralytics(declared_size, stride, metadata.get("task"), metadata.get("head"))
    # Optimum saves the preprocessor beside the file, and Transformers.js one directory up.
    directory = path.parent.parent if path.parent.name == "onnx" else path.parent
    paths = [each / PREPROCESSOR_FILE_NAME for each in (path.parent, directory) if input_name == "pixel_values"]
    return next((_read_preprocessor(each) for each in paths if each.is_file()), Declaration())


def read_module_declaration(module: Any) -> Declaration:
    """Return the declaration of a `torch.nn.Module`, which each library keeps in attributes of its own."""
    if hasattr(module, "yaml") and hasattr(module, "stride"):
        arguments = getattr(module, "args", None) or {}
        size = (arguments if isinstance(arguments, Mapping) else vars(arguments)).get("imgsz", ULTRALYTICS_DEFAULT_SIDE)
        stride, head = int(max(module.stride)), type(module.model[-1]).__name__
        return _declare_ultralytics(size, stride, getattr(module, "task", None), head)
    if {"mean", "std"} <= (config := getattr(module, "pretrained_cfg", None) or {}).keys():
        return Declaration(parse_preprocess((config["mean"], config["std"])))
    path = _find_preprocessor(str(name)) if (name := getattr(module, "name_or_path", None)) else None
    return _read_preprocessor(path) if path else Declaration()


def _declare_ultralytics(size: Any, stride: int | None, task: str | None, head: str | None) -> Declaration:
    sides = np.ravel(size)
    if sides.dtype.kind not in "iu" or len(sides) > 2 or sides.min() < 1:
        raise InputError("The model declares imgsz={size}, which is not a size in pixels.", size=quote_value(size))
    height, width = (int(side + -side % (stride or 1)) for side in sides[[0, -1]])
    is_stretched = task == "classify" or head in ("Classify", "RTDETRDecoder")
    return Declaration(
        PREPROCESS_CHOICES["unit"], Letterbox((height, width), stride, is_stretched), ULTRALYTICS_STAGE_PATTERN
    )


def _find_preprocessor(name: str) -> Path | None:
    """Return the preprocessor's file in the directory or the Hugging Face repository that a model was loaded from."""
    if Path(name).is_dir():
        return path if (path := Path(name, PREPROCESSOR_FILE_NAME)).is_file() else None
    import huggingface_hub

    with suppress(Exception):  # offline, private or without the file; the HTTP client has its own exception types
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, PREPROCESSOR_FILE_NAME), str):
            return Path(cached)
        url = huggingface_hub.hf_hub_url(name, PREPROCESSOR_FILE_NAME)
        huggingface_hub.get_hf_file_metadata(url, token=False)  # fails at once, where the download would retry
        return Path(huggingface_hub.hf_hub_download(name, PREPROCESSOR_FILE_NAME, token=False))
    return None


def _read_preprocessor(path: Path) -> Declaration:
    try:
        config = json.loads(path.read_bytes())
        scale = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
        mean, std = (config["image_mean"], config["image_std"]) if config.get("do_normalize", True) else (0, 1)
        preprocess = parse_preprocess((np.divide(mean, scale), np.divide(std, scale)))
        size = config["size"] if config.get("do_resize", True) and isinstance(config.get("size"), dict) else {}
        short_side, long_side = size.get("shortest_edge"), size.get("longest_edge")
        resize = ResizeRule(int(short_side), int(long_side), "down") if short_side and long_side else None
    except KeyError:  # it normalizes by the defaults of its class
        return Declaration()
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError("Cannot read {path}: {reason}. Correct or remove it.", path=path, reason=error) from error
    return Declaration(preprocess, resize)
