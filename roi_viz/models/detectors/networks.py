"""The interface between a detector's networks and the pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.models.features import FeatureLevel
from roi_viz.models.preprocessing import ResizableImage, Resizing
from roi_viz.ops.stacked_levels import StackedLevels


@dataclass(frozen=True, eq=False)
class FeaturePyramid:
    """The backbone's output for one image. A model without an FPN has one level."""

    image_size: Size
    resizing: Resizing
    maps: Mapping[str, Array]  # C×H×W by the level's name, finest first

    @cached_property
    def stacked_levels(self) -> StackedLevels:
        """A copy of `maps` for pooling, which all heads share."""
        return StackedLevels(list(self.maps.values()))

    def to_image_pixels(self, boxes: Array) -> Array:
        """Return …×4 `boxes`, which are in network-input pixels, in image pixels."""
        return np.asarray(boxes * (1 / self.resizing.factors).astype(np.float32))

    def to_input_pixels(self, boxes: Array) -> Array:
        return np.asarray(np.multiply(boxes, self.resizing.factors, dtype=np.float32))


def build_pyramid(image_size: Size, resizing: Resizing, levels: Sequence[FeatureLevel]) -> FeaturePyramid:
    """Return the pyramid of levels that a model's adapter has computed."""
    return FeaturePyramid(image_size, resizing, {level.backbone.layer: level.values for level in levels})


@runtime_checkable
class DetectorNetworks(Protocol):
    """A model's backbone, proposal head and RoI heads, in any runtime. All arrays are float32."""

    config: DetectorConfig

    def compute_pyramid(self, image: ResizableImage) -> FeaturePyramid:
        """Resize and normalize `image` as the model expects, and run the backbone."""

    def run_proposal_head(self, maps: Sequence[Array]) -> list[tuple[Array, Array]]:
        """Return for each C×H×W map the A×H×W objectness logits and the (A·4)×H×W deltas."""

    def run_head(self, head: str, pooled: Array) -> list[Array]:
        """Run a head on K×C×h×w values. K may be 0.

        Returns:
            For "box", K×classes logits and K×(classes·4) deltas. For "mask", K×classes×M×M logits.
        """


@runtime_checkable
class KeypointNetworks(DetectorNetworks, Protocol):
    def predict_keypoints(self, pooled: Array, boxes: Array) -> Array:
        """Return K×N×2 keypoints as x, y, in the pixels of the K×4 `boxes`."""
