"""The built-in detector as a torchvision Mask R-CNN."""

import math
from collections import OrderedDict
from typing import override

import torch
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign, roi_pool
from torchvision.ops.poolers import LevelMapper

from roi_viz.models.detectors.builtin import INPUT_SIZE, LEVEL_STRIDES, create_builtin_config

STAGE_CHANNELS = {"P2": (16, 24, 24), "P3": (48, 48), "P4": (64, 64, 64)}  # of each 3×3 convolution
PYRAMID_CHANNELS = 24
HIDDEN_UNITS = 128


class MultiScaleRoIPool(MultiScaleRoIAlign):  # type: ignore[misc]
    """torchvision's level assignment, with RoIPool in place of RoIAlign."""

    @override
    def forward(self, features: dict[str, Tensor], boxes: list[Tensor], image_shapes: list[tuple[int, int]]) -> Tensor:
        maps = [features[name] for name in self.featmap_names]
        rois = torch.cat([nn.functional.pad(rows, (1, 0), value=index) for index, rows in enumerate(boxes)])
        levels = self.map_levels(boxes)
        pooled = maps[0].new_zeros(len(rois), maps[0].shape[1], *self.output_size)
        for level, (values, scale) in enumerate(zip(maps, self.scales, strict=True)):
            pooled[levels == level] = roi_pool(values, rois[levels == level], self.output_size, scale)
        return pooled


POOLER_CLASSES = {"roi_align": MultiScaleRoIAlign, "roi_pool": MultiScaleRoIPool}


def build_backbone(has_batch_norm: bool) -> nn.Module:
    """Return eight convolutions under a feature pyramid with strides of 4, 8 and 16."""
    norm_layer = nn.BatchNorm2d if has_batch_norm else None
    stages, in_channels = OrderedDict(), 3
    for name, widths in STAGE_CHANNELS.items():
        stages[name] = nn.Sequential()
        for width in widths:
            stride = 1 if width == in_channels else 2
            stages[name].append(Conv2dNormActivation(in_channels, width, stride=stride, norm_layer=norm_layer))
            in_channels = width
    stage_widths = [widths[-1] for widths in STAGE_CHANNELS.values()]
    backbone = BackboneWithFPN(nn.Sequential(stages), {name: name for name in stages}, stage_widths, PYRAMID_CHANNELS)
    backbone.fpn.extra_blocks = None
    return backbone


def build_model(model_name: str, method: str | None = None, has_batch_norm: bool = False) -> MaskRCNN:
    """Return a built-in model, untrained. `method`, "roi_align" or "roi_pool", replaces its pooling."""
    config = create_builtin_config(model_name)
    pooler_class = POOLER_CLASSES[method or config.poolers["box"].method.name]
    box_pooler, mask_pooler = (
        pooler_class(list(pooler.layers), pooler.grid, sampling_ratio=2, canonical_scale=pooler.canonical_scale)
        for pooler in (config.poolers["box"], config.poolers["mask"])
    )
    for pooler in (box_pooler, mask_pooler):
        # Otherwise torchvision infers the scales from the first image, wrongly if that is mostly padding.
        pooler.scales = [1 / stride for stride in LEVEL_STRIDES.values()]
        pooler.map_levels = LevelMapper(2, 4, pooler.canonical_scale, pooler.canonical_level)
    model = MaskRCNN(
        build_backbone(has_batch_norm),
        min_size=INPUT_SIZE[0],
        max_size=INPUT_SIZE[1],
        rpn_anchor_generator=AnchorGenerator(config.anchor_sizes, config.anchor_ratios),
        rpn_pre_nms_top_n_train=150,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=config.settings.pre_nms_count,
        rpn_post_nms_top_n_test=config.settings.proposal_count,
        rpn_batch_size_per_image=128,
        box_roi_pool=box_pooler,
        box_head=TwoMLPHead(PYRAMID_CHANNELS * math.prod(box_pooler.output_size), HIDDEN_UNITS),
        box_predictor=FastRCNNPredictor(HIDDEN_UNITS, len(config.class_names)),
        box_batch_size_per_image=48,
        box_positive_fraction=0.5,
        mask_roi_pool=mask_pooler,
        mask_head=MaskRCNNHeads(PYRAMID_CHANNELS, (16, 16), 1),
        mask_predictor=MaskRCNNPredictor(16, 16, len(config.class_names)),
    )
    model.class_names = config.class_names
    return model
