"""The adapters for torchvision's detectors, which bring their own transform, feature levels, poolers and heads."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, override

import numpy as np
import torch
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import heatmaps_to_keypoints
from torchvision.ops import MultiScaleRoIAlign, clip_boxes_to_image

from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError
from roi_viz.models.adapters.detections import HEAD_NAMES, Detection, Pooler
from roi_viz.models.adapters.preprocess import Preprocess, parse_preprocess
from roi_viz.models.adapters.torch_model import TorchAdapter, convert_tensor
from roi_viz.models.features import FeatureLevel
from roi_viz.models.predictions import ClassScore
from roi_viz.models.preprocessing import ResizeRule, ResizeRuleLike, Resizing, compute_resizing
from roi_viz.ops.methods import Method, get_method

CLASS_SCORE_COUNT = 5
MIN_REFINED_SIDE = 1e-2  # torchvision drops smaller boxes before the mask and keypoint heads


class DetectorBackboneAdapter(TorchAdapter):
    """The transform and the backbone of any torchvision detector."""

    module: Any
    output_name = "backbone"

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

    @property
    def resize_limits(self) -> Size:
        """The short side and the maximum long side of the model's transform."""
        return self.module.transform.min_size[-1], self.module.transform.max_size

    def compute_proposals(self, resizing: Resizing, levels: Sequence[FeatureLevel]) -> Array:
        """Return the region proposal network's K×4 boxes in image pixels, the highest objectness first."""
        with self.use_evaluation_mode():
            features = {level.backbone.layer: self.convert_array(level.values[None]) for level in levels}
            # The anchor generator reads only the shape of the images.
            images = ImageList(self.convert_array(np.zeros(1)).expand(1, 3, *resizing.padded_size), [resizing.size])
            (proposals,), _ = self.module.rpn(images, features)
        return np.asarray(convert_tensor(proposals) / resizing.factors)

    def predict_classes(self, pooled: Array, top_k: int) -> list[ClassScore]:
        """Return the box head's `top_k` most probable classes for C×h×w pooled values."""
        if pooled.shape[1:] != self.poolers["box"].grid:
            raise InputError(
                "The box head of {model} takes a {grid} grid. Use head='box' with the default grid.",
                model=self.title,
                grid="{}×{}".format(*self.poolers["box"].grid),
            )
        return self._rank_classes(self._run_head("box", pooled)[0])[:top_k]

    def detect_object(
        self, resizing: Resizing, levels: Sequence[FeatureLevel], box: Box, method: Method | None
    ) -> Detection:
        """Run the heads as the model does for a proposal, with `method` in all poolers unless it is None.

        Args:
            box: in image pixels.
        """
        input_box = resizing.scale_box(box)
        logits, deltas = self._run_head("box", self.poolers["box"].pool_box(levels, resizing, input_box, method))
        scores = self._rank_classes(logits)
        object_class = next(score for score in scores if score.index)
        candidates = self.module.roi_heads.box_coder.decode(deltas, [self.convert_array(np.array([input_box]))])
        refined = clip_boxes_to_image(candidates[:, object_class.index], resizing.size)
        x1, y1, x2, y2 = refined[0].tolist()
        mask = keypoints = None
        if min(x2 - x1, y2 - y1) >= MIN_REFINED_SIDE:
            outputs = {
                head: self._run_head(head, pooler.pool_box(levels, resizing, (x1, y1, x2, y2), method))
                for head, pooler in self.poolers.items()
                if head != "box"
            }
            if "mask" in outputs:
                mask = convert_tensor(outputs["mask"][0, object_class.index].sigmoid())
            if "keypoint" in outputs:
                points, _ = heatmaps_to_keypoints(outputs["keypoint"].float(), refined.float())
                keypoints = convert_tensor(points[0, :, :2]) / resizing.factors[:2]
        x1, y1, x2, y2 = ((x1, y1, x2, y2) / resizing.factors).tolist()
        return Detection(scores[:CLASS_SCORE_COUNT], object_class, (x1, y1, x2, y2), mask, keypoints)

    def _run_head(self, head: str, pooled: Array) -> Any:
        layers, predictor = (getattr(self.module.roi_heads, f"{head}_{part}") for part in ("head", "predictor"))
        with self.use_evaluation_mode():
            output = predictor(layers(self.convert_array(pooled[None])))
        if not all(tensor.isfinite().all() for tensor in output):
            raise InputError("The {head} head of {model} gave NaN or infinite values.", head=head, model=self.title)
        return output

    def _rank_classes(self, logits: torch.Tensor) -> list[ClassScore]:
        probabilities = convert_tensor(logits[0].float().softmax(0)).tolist()
        labels = self._list_class_names(len(probabilities))
        scores = (ClassScore(index, labels[index], probability) for index, probability in enumerate(probabilities))
        return sorted(scores, key=lambda score: -score.probability)

    def _list_class_names(self, class_count: int) -> list[str]:
        """Return the model's `class_names` attribute, or COCO's names for as many classes, or else numbers."""
        coco_names = ["background", *FasterRCNN_ResNet50_FPN_Weights.DEFAULT.meta["categories"][1:]]
        numbered = ["background", *(f"class {index}" for index in range(1, class_count))]
        names = getattr(self.module, "class_names", coco_names if class_count == len(coco_names) else numbered)
        if len(names) != class_count:
            raise InputError(
                "class_names has {actual} names, but the model has {expected} classes, the background first.",
                actual=len(names),
                expected=class_count,
            )
        return [str(name) for name in names]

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
