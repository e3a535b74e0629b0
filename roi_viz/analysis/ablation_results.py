"""The settings and results of an ablation, as plain records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from roi_viz.analysis.synthetic_shapes import ShapeImage
from roi_viz.arrays import Array

ABLATION_BACKBONE = "resnet18"
LAYERS_BY_STRIDE = {4: "layer1", 8: "layer2", 16: "layer3", 32: "layer4"}
DEFAULT_STRIDES = (8, 16, 32)
BOX_GRID, MASK_GRID = (7, 7), (14, 14)
SIZE_CLASSES = ("small", "medium", "large")
SIZE_LIMITS = (32, 64)  # of a box's shorter side in pixels: two cells at strides 16 and 32


@dataclass(frozen=True)
class AblationSettings:
    methods: tuple[str, ...]  # keys of `VARIANTS`
    strides: tuple[int, ...] = DEFAULT_STRIDES
    seed: int = 0
    is_trained: bool = False
    seed_count: int = 3
    image_count: int = 24


@dataclass(frozen=True)
class Score:
    """A mean IoU on held-out images. Both fields are NaN for a group without objects."""

    mean: float
    std: float  # the sample standard deviation over seeds; NaN for one seed


type Scores = Mapping[str, Score]  # by group: "all", one of `SIZE_CLASSES`, "resolved" or "unresolved"


@dataclass(frozen=True, eq=False)
class Predictions:
    """The heads' outputs for K test objects."""

    boxes: Array  # K×4
    box_iou: Array
    mask_scores: Array  # K×14×14, over each object's mask box
    mask_iou: Array


@dataclass(frozen=True, eq=False)
class SettingResult:
    method: str
    stride: int
    box_iou: Scores
    mask_iou: Scores
    examples: Predictions  # for the objects of `AblationResult.example_image`


@dataclass(frozen=True, eq=False)
class AblationResult:
    settings: AblationSettings
    rows: Sequence[SettingResult]  # by stride, then by method
    proposal_iou: Scores  # of the proposals before the box head refines them
    mean_mask_iou: Scores  # of the mean training mask, which uses no features
    example_image: ShapeImage  # the first test image of the first seed
    example_proposals: Array  # K×4: the box head's inputs
    example_mask_boxes: Array  # K×4: the mask head's inputs

    def get_row(self, method: str, stride: int) -> SettingResult:
        return next(row for row in self.rows if (row.method, row.stride) == (method, stride))


def classify_sizes(boxes: Array) -> Array:
    """Return the index in `SIZE_CLASSES` of each of K×4 `boxes`."""
    return np.asarray(np.searchsorted(SIZE_LIMITS, (boxes[:, 2:] - boxes[:, :2]).min(axis=1), side="right"))
