"""The `preprocess` setting: the range and the channel order in which a user's model expects its input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.models.preprocessing import IMAGENET_NORMALIZATION, Normalization


@dataclass(frozen=True)
class Preprocess:
    name: str
    normalization: Normalization
    is_bgr: bool = False


PREPROCESS_CHOICES = {
    choice.name: choice
    for choice in (
        Preprocess("imagenet", IMAGENET_NORMALIZATION),
        Preprocess("unit", Normalization()),
        Preprocess("symmetric", Normalization((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))),
        Preprocess("raw", Normalization(std=(1 / 255,) * 3)),
        Preprocess("raw_bgr", Normalization(std=(1 / 255,) * 3), is_bgr=True),
        Preprocess("caffe", Normalization((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3), is_bgr=True),
    )
}


def parse_preprocess(value: Any) -> Preprocess:
    """Return the setting for a name in `PREPROCESS_CHOICES`, or for `(mean, std)` of RGB values from 0 to 1."""
    if isinstance(value, str):
        return get_choice(PREPROCESS_CHOICES, value, "preprocess")
    try:
        mean, std = (tuple(part.tolist()) for part in _broadcast_channels(*value))
    except TypeError, ValueError:
        mean = std = (0, 0, 0)
    if not np.isfinite([mean, std]).all() or min(std) < 1e-6:
        raise InputError(
            "preprocess must be one of {choices}, or (mean, std) with three numbers each and std above 0, not {value}.",
            choices=", ".join(PREPROCESS_CHOICES),
            value=quote_value(value),
        )
    mean_text, std_text = (",".join(f"{number:.4g}" for number in part) for part in (mean, std))
    custom = Preprocess(f"mean={mean_text} std={std_text}", Normalization(mean, std))
    named = (choice for choice in PREPROCESS_CHOICES.values() if choice.normalization == custom.normalization)
    return next((choice for choice in named if not choice.is_bgr), custom)


def _broadcast_channels(mean: ArrayLike, std: ArrayLike) -> list[Array]:
    """Return three values each, or four if either has four."""
    parts = np.asarray(mean, float), np.asarray(std, float)
    return [np.broadcast_to(part, 4 if 4 in (parts[0].size, parts[1].size) else 3) for part in parts]
