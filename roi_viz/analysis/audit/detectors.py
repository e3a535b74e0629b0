"""Reading what the audit assumes from a user's model."""

from dataclasses import replace
from typing import cast

from roi_viz.analysis.audit.anchors import AnchorLevel
from roi_viz.analysis.audit.settings import Detector
from roi_viz.models.adapters.model_adapter import ModelAdapter
from roi_viz.models.detectors.builtin import INPUT_SIZE, LEVEL_STRIDES, create_builtin_config
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.models.detectors.loading import load_adapter_networks
from roi_viz.models.geometry import Backbone


def describe_backbone(backbone: Backbone) -> Detector:
    """Return a backbone with the input size, pyramid, anchors and limit of the model that it belongs to, if any."""
    if backbone.model is None:
        return Detector(backbone)
    adapter = cast("ModelAdapter", backbone.model)
    resize = getattr(adapter, "resize_limits", None) or adapter.declaration.resize_limits
    if not adapter.poolers:
        return Detector(backbone, resize=resize)
    levels = {name: adapter.load_backbone(name) for name in adapter.probe.output_names}
    config = load_adapter_networks(adapter).config  # type: ignore[arg-type]  # only an R-CNN has poolers
    detector = _describe_config(config, {name: level.stride for name, level in levels.items()})
    pyramid = tuple(levels[name] for name in config.poolers["box"].layers)
    return replace(detector, backbone=backbone, pyramid=pyramid, resize=resize)


def describe_builtin_detector(name: str) -> Detector:
    return replace(_describe_config(create_builtin_config(name), LEVEL_STRIDES), resize=INPUT_SIZE)


def _describe_config(config: DetectorConfig, level_strides: dict[str, int]) -> Detector:
    pooler = config.poolers["box"]
    anchors = zip(
        level_strides.values(), map(tuple, config.anchor_sizes), map(tuple, config.anchor_ratios), strict=False
    )
    return Detector(
        canonical_scale=pooler.canonical_scale,
        canonical_level=pooler.canonical_level,
        anchors=tuple(AnchorLevel(*level) for level in anchors),
        max_detections=config.settings.max_detections,
        pooler=replace(pooler, strides=pooler.strides or tuple(level_strides[name] for name in pooler.layers)),
    )
