"""Validating changes to a detector's settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from roi_viz import limits
from roi_viz.detection.nms import validate_fraction
from roi_viz.errors import get_choice
from roi_viz.models.detectors.config import DetectorConfig, DetectorSettings
from roi_viz.ops.arguments import validate_integer, validate_positive
from roi_viz.ops.methods import Method, get_method

type SettingValue = float | str | Method | None


def update_settings(
    config: DetectorConfig, settings: DetectorSettings, changes: Mapping[str, SettingValue]
) -> DetectorSettings:
    """Return `settings` with `changes`. A value of None restores the model's own."""
    validated: dict[str, Any] = {}
    for name, value in changes.items():
        default = get_choice(vars(config.settings), name, "setting")
        if value is None:
            validated[name] = default
        elif name == "method":
            validated[name] = _resolve_method(config, value)
        elif name.endswith("_threshold"):
            validated[name] = validate_fraction(value, name)
        elif name == "min_proposal_size":
            validated[name] = validate_positive(value, name)
        else:
            validated[name] = validate_integer(value, name, 1, limits.MAX_PROPOSAL_COUNT)
    return replace(settings, **validated)


def _resolve_method(config: DetectorConfig, method: SettingValue) -> Method | None:
    if isinstance(method, Method):
        return method
    if method == config.poolers["box"].method.name:
        return None  # each pooler keeps its own options
    # torchvision's detectors take 2×2 samples in a bin.
    return get_method("roi_align", sampling_ratio=2) if method == "roi_align" else get_method(str(method))
