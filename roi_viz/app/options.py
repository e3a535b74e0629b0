"""The start-up options of the server."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roi_viz import limits
from roi_viz.errors import InputError, quote_value


@dataclass(frozen=True)
class ServerOptions:
    """Validated options.

    Attributes:
        user_model: as `roi_viz.resolvers.user_model.load_user_model` returns it, or None.
        image_directory: holds the images that annotation files name.
        memory_budget: in bytes, over uploads, caches and jobs.
    """

    user_model: Any = None
    image_directory: Path | None = None
    memory_budget: int = limits.DEFAULT_MEMORY_BUDGET_BYTES


def load_server_options(
    model: str | None = None,
    layer: str | None = None,
    preprocess: str | None = None,
    images: str | None = None,
    memory_budget: str | None = None,
) -> ServerOptions:
    """Validate the command's options of these names, and load the model.

    An option that is None takes the value of its environment variable, such as `ROI_VIZ_MEMORY_BUDGET`.
    """
    model, layer = _read_option(model, "MODEL"), _read_option(layer, "LAYER")
    preprocess, images = _read_option(preprocess, "PREPROCESS"), _read_option(images, "IMAGES")
    memory_budget = _read_option(memory_budget, "MEMORY_BUDGET")
    budget_bytes = parse_memory_budget(memory_budget) if memory_budget else limits.DEFAULT_MEMORY_BUDGET_BYTES
    image_directory = Path(images).expanduser().resolve() if images else None
    if image_directory and not image_directory.is_dir():
        raise InputError("--images needs a directory, and {path} is not one.", path=images)
    if not model:
        if layer or preprocess:
            raise InputError("--layer and --preprocess apply only together with --model.")
        return ServerOptions(None, image_directory, budget_bytes)

    from roi_viz.resolvers.user_model import load_user_model

    return ServerOptions(load_user_model(model, layer, preprocess), image_directory, budget_bytes)


def parse_memory_budget(text: str) -> int:
    """Return the number of bytes in a size such as `512MB` or `1.5 GB`."""
    match = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*([MG])(?:i?B)?\s*", text, re.IGNORECASE)
    byte_count = round(float(match[1]) * limits.MB * (1024 if match[2] in "Gg" else 1)) if match else 0
    if byte_count < limits.MIN_MEMORY_BUDGET_BYTES:
        raise InputError(
            "--memory-budget needs a size of at least {minimum} MB with its unit, such as 512MB or 4GB, not {value}.",
            minimum=limits.MIN_MEMORY_BUDGET_BYTES // limits.MB,
            value=quote_value(text),
        )
    return byte_count


def _read_option(value: str | None, name: str) -> str | None:
    return value or os.environ.get(f"ROI_VIZ_{name}") or None
