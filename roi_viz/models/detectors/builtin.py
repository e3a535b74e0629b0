"""The built-in detector: a small Mask R-CNN that knows only the scenes of `generate_scene`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from roi_viz.arrays import Array
from roi_viz.i18n import mark_message
from roi_viz.models.adapters.detections import Pooler
from roi_viz.models.detectors.config import DetectorConfig, DetectorSettings
from roi_viz.models.detectors.networks import FeaturePyramid
from roi_viz.models.preprocessing import (
    IMAGENET_NORMALIZATION,
    ResizableImage,
    ResizeRule,
    build_network_input,
    compute_resizing,
)
from roi_viz.ops.methods import get_method

# The same architecture and training, with the pooling method that each model was trained with.
BUILTIN_MODELS = {"builtin": get_method("roi_align", sampling_ratio=2), "builtin_roi_pool": get_method("roi_pool")}
NETWORK_NAMES = ("backbone", "proposal_head", "box_head", "mask_head")
LEVEL_STRIDES = {"P2": 4, "P3": 8, "P4": 16}
INPUT_SIZE = (192, 256)
RESIZE_RULE = ResizeRule(*INPUT_SIZE, "down", size_divisor=32)


def get_network_path(model_name: str, network_name: str) -> Path:
    return Path(__file__).parent / "weights" / model_name / f"{network_name}.onnx"


def create_builtin_config(model_name: str) -> DetectorConfig:
    levels, strides, method = tuple(LEVEL_STRIDES), tuple(LEVEL_STRIDES.values()), BUILTIN_MODELS[model_name]
    return DetectorConfig(
        class_names=(
            mark_message("background"),
            mark_message("lighthouse"),
            mark_message("house"),
            mark_message("tree"),
            mark_message("car"),
        ),
        anchor_sizes=((16,), (36,), (80,)),
        anchor_ratios=((0.5, 1, 2),) * len(levels),
        poolers={
            head: Pooler(levels, method, (side, side), canonical_scale=72, strides=strides)
            for head, side in (("box", 7), ("mask", 14))
        },
        settings=DetectorSettings(pre_nms_count=200, proposal_count=100),
    )


class BuiltinNetworks:
    """Implements `DetectorNetworks` on any runtime for ONNX files.

    Args:
        runners: for each of `NETWORK_NAMES`, a function from an N×C×H×W batch to the network's outputs.
    """

    def __init__(self, model_name: str, runners: Mapping[str, Callable[[Array], list[Array]]]) -> None:
        self.config = create_builtin_config(model_name)
        self._runners = runners

    def compute_pyramid(self, image: ResizableImage) -> FeaturePyramid:
        resizing = compute_resizing(image.size, RESIZE_RULE)
        outputs = self._runners["backbone"](build_network_input(image, resizing, IMAGENET_NORMALIZATION)[None])
        maps = {name: batch[0] for name, batch in zip(LEVEL_STRIDES, outputs, strict=True)}
        return FeaturePyramid(image.size, resizing, maps)

    def run_proposal_head(self, maps: Sequence[Array]) -> list[tuple[Array, Array]]:
        outputs = (self._runners["proposal_head"](values[None]) for values in maps)
        return [(logits[0], deltas[0]) for logits, deltas in outputs]

    def run_head(self, head: str, pooled: Array) -> list[Array]:
        return self._runners[f"{head}_head"](np.ascontiguousarray(pooled))
