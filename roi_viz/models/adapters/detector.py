"""The adapters for torchvision's detectors, which bring their own transform, feature levels and poolers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, override

import numpy as np
import torch
from torchvision.ops import MultiScaleRoIAlign

from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.models.adapters.detections import HEAD_NAMES, Pooler
from roi_viz.models.adapters.preprocess import Preprocess, parse_preprocess
from roi_viz.models.adapters.torch_model import TorchAdapter
from roi_viz.models.preprocessing import ResizeRule, ResizeRuleLike, Resizing, compute_resizing
from roi_viz.ops.methods import get_method


class DetectorBackboneAdapter(TorchAdapter):
    """The transform and the backbone of any torchvision detector."""

    module: Any
    output_name = "backbone"

    @property
    def resize_limits(self) -> Size:
        """The short side and the maximum long side of the model's transform."""
        return self.module.transform.min_size[-1], self.module.transform.max_size

    @override
    def list_named_modules(self) -> Iterator[tuple[str, torch.nn.Module]]:
        yield from self.module.backbone.named_modules(prefix=self.output_name)

    @override
    def get_default_preprocess(self) -> Preprocess:
        return parse_preprocess((self.module.transform.image_mean, self.module.transform.image_std))

    @override
    def compute_resizing(self, image_size: Size, layer: str, resize: ResizeRuleLike | None) -> Resizing:
        transform = self.module.transform
        if resize:
            return super().compute_resizing(image_size, layer, resize)
        rule = ResizeRule(transform.min_size[-1], transform.max_size, "down", transform.size_divisible)
        if transform.fixed_size is None:
            return compute_resizing(image_size, rule)
        width, height = transform.fixed_size
        padded_height, padded_width = map(int, rule.pad_sizes(np.array((height, width))))
        return Resizing((height, width), (padded_height, padded_width), height / image_size[0], width / image_size[1])


class RCNNAdapter(DetectorBackboneAdapter):
    """A Faster, Mask or Keypoint R-CNN. Its own poolers are never called, because they cache their first scales."""

    @cached_property
    @override
    def poolers(self) -> dict[str, Pooler]:
        modules = {head: getattr(self.module.roi_heads, f"{head}_roi_pool", None) for head in HEAD_NAMES}
        return {head: self._read_pooler(head, module) for head, module in modules.items() if module is not None}

    def _read_pooler(self, head: str, pooler: Any) -> Pooler:
        if not isinstance(pooler, MultiScaleRoIAlign):
            raise InputError(
                "The {head} pooler of {model} is not a MultiScaleRoIAlign. Pass a list of feature levels instead.",
                head=head,
                model=self.title,
            )
        outputs = self.probe.output_names
        keys = {f"{self.output_name}.{key}" for key in pooler.featmap_names}
        # A layer name has a suffix if a child of the backbone has the same name as the output's key.
        layers = tuple(layer for layer in outputs if len(outputs) == 1 or {layer, layer.removesuffix("_1")} & keys)
        method, (height, width) = get_method("roi_align", sampling_ratio=pooler.sampling_ratio), pooler.output_size
        if pooler.scales is None or (mapper := pooler.map_levels) is None:
            return Pooler(layers, method, (height, width), pooler.canonical_scale, pooler.canonical_level)
        # A pooler that has run keeps the scales of its first image.
        strides = tuple(1 / scale for scale in pooler.scales)
        return Pooler(layers, method, (height, width), mapper.s0, mapper.lvl0, strides)
