"""The networks of a torchvision Faster, Mask or Keypoint R-CNN, run by PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection._utils import Matcher
from torchvision.models.detection.roi_heads import heatmaps_to_keypoints

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.models.adapters.detector import RCNNAdapter
from roi_viz.models.adapters.torch_model import convert_tensor
from roi_viz.models.detectors.config import DetectorConfig, DetectorSettings, MatchingRule
from roi_viz.models.detectors.networks import FeaturePyramid, build_pyramid
from roi_viz.models.preprocessing import ResizableImage


class TorchNetworks:
    """Implements `KeypointNetworks`. The model runs in evaluation mode, and is left as it was."""

    def __init__(self, adapter: RCNNAdapter) -> None:
        self.adapter = adapter
        rpn, heads = adapter.module.rpn, adapter.module.roi_heads
        self.config = DetectorConfig(
            self._list_class_names(),
            rpn.anchor_generator.sizes,
            rpn.anchor_generator.aspect_ratios,
            adapter.poolers,
            DetectorSettings(
                pre_nms_count=rpn._pre_nms_top_n["testing"],
                proposal_score_threshold=rpn.score_thresh,
                min_proposal_size=rpn.min_size,
                proposal_nms_threshold=rpn.nms_thresh,
                proposal_count=rpn._post_nms_top_n["testing"],
                score_threshold=heads.score_thresh,
                nms_threshold=heads.nms_thresh,
                max_detections=heads.detections_per_img,
            ),
            rpn.box_coder.weights,
            heads.box_coder.weights,
            _read_matching_rule(rpn.proposal_matcher),
            _read_matching_rule(heads.proposal_matcher),
        )

    def compute_pyramid(self, image: ResizableImage) -> FeaturePyramid:
        return build_pyramid(image.size, *self.adapter.compute_levels(image, self.adapter.probe.output_names))

    def run_proposal_head(self, maps: Sequence[Array]) -> list[tuple[Array, Array]]:
        with self.adapter.use_evaluation_mode():
            outputs = self.adapter.module.rpn.head([self.adapter.convert_array(values[None]) for values in maps])
        logits, deltas = (self._convert_outputs("proposal", [batch[0] for batch in batches]) for batches in outputs)
        return list(zip(logits, deltas, strict=True))

    def run_head(self, head: str, pooled: Array) -> list[Array]:
        layers, predictor = (getattr(self.adapter.module.roi_heads, f"{head}_{part}") for part in ("head", "predictor"))
        with self.adapter.use_evaluation_mode():
            outputs = predictor(layers(self.adapter.convert_array(np.ascontiguousarray(pooled))))
        return self._convert_outputs(head, [outputs] if isinstance(outputs, torch.Tensor) else outputs)

    def predict_keypoints(self, pooled: Array, boxes: Array) -> Array:
        (heatmaps,) = self.run_head("keypoint", pooled)
        return convert_tensor(heatmaps_to_keypoints(torch.tensor(heatmaps), torch.tensor(boxes))[0][..., :2])

    def _convert_outputs(self, head: str, tensors: Sequence[torch.Tensor]) -> list[Array]:
        outputs = [convert_tensor(tensor) for tensor in tensors]
        if not all(np.isfinite(values).all() for values in outputs):
            raise InputError(
                "The {head} head of {model} gave NaN or infinite values.", head=head, model=self.adapter.title
            )
        return outputs

    def _list_class_names(self) -> tuple[str, ...]:
        """Return the model's `class_names` attribute, or COCO's names for as many classes, or else numbers."""
        model, pooler = self.adapter.module, self.adapter.poolers["box"]
        logits, _ = self.run_head("box", np.zeros((1, model.backbone.out_channels, *pooler.grid)))
        class_count = logits.shape[1]
        coco_names = ["background", *FasterRCNN_ResNet50_FPN_Weights.DEFAULT.meta["categories"][1:]]
        numbered = ["background", *(f"class {index}" for index in range(1, class_count))]
        names = getattr(model, "class_names", coco_names if class_count == len(coco_names) else numbered)
        if len(names) != class_count:
            raise InputError(
                "class_names has {actual} names, but the model has {expected} classes, the background first.",
                actual=len(names),
                expected=class_count,
            )
        return tuple(map(str, names))


def _read_matching_rule(matcher: Matcher) -> MatchingRule:
    return MatchingRule(matcher.high_threshold, matcher.low_threshold, matcher.allow_low_quality_matches)
