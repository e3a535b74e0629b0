"""The inputs of the Detectors page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from roi_viz.arrays import Array, Box, Size
from roi_viz.detection.evaluation import Evaluation
from roi_viz.detection.pipeline import DetectionResult
from roi_viz.detection.single_box import Detection
from roi_viz.i18n import mark_message
from roi_viz.models.predictions import ClassScore
from roi_viz.ops.methods import Method
from roi_viz.pages.inputs import FeaturesRequest, ImageRequest, InputRequest

CROP_SIDE = 224  # the input size that the ImageNet classifiers were trained on
USER_MODEL = "model"
MIN_PROPOSAL_LIMIT = 300  # the page offers this many proposals, or the model's own number if that is higher
EVALUATED_SCENE_COUNT = 30

type Thresholds = tuple[tuple[str, float | None], ...]  # arguments of `DetectionResult.rerun`


@dataclass(frozen=True)
class CropPredictionRequest(InputRequest[Sequence[ClassScore]]):
    """The most probable classes of a box's pixels, warped and passed through the whole trained network."""

    label = mark_message("Classifying the box")
    is_optional = True
    is_quick = True

    image: ImageRequest
    backbone: str
    box: Box


@dataclass(frozen=True)
class Timings:
    """Seconds, measured on the host."""

    backbone: float  # on the whole image
    crop: float  # for one box of R-CNN
    pooled_box: float  # for one box of Fast R-CNN


@dataclass(frozen=True)
class TimingsRequest(InputRequest[Timings]):
    label = mark_message("Measuring the times")
    is_optional = True

    features: FeaturesRequest
    grid: Size
    includes_classifier: bool


@dataclass(frozen=True)
class PipelineRequest(InputRequest[DetectionResult]):
    """Every stage, with the most proposals that the page offers. Other thresholds then need no network."""

    label = mark_message("Running the detector")

    image: ImageRequest
    model: str  # a built-in name, or `USER_MODEL`
    method: Method | None = None  # replaces that of the model's poolers

    @property
    def is_quick(self) -> bool:  # type: ignore[override]
        return self.model != USER_MODEL and "/" not in self.image.key  # a file may take seconds to decode


@dataclass(frozen=True)
class HeadRequest[Value](InputRequest[Value]):
    """A run of a head. The built-in heads keep up with a drag, so only the user's model may answer late."""

    label = mark_message("Running the detector")

    pipeline: PipelineRequest

    @property
    def is_optional(self) -> bool:  # type: ignore[override]
        return self.pipeline.model == USER_MODEL

    @property
    def is_quick(self) -> bool:  # type: ignore[override]
        return self.pipeline.is_quick


@dataclass(frozen=True)
class DrawnBoxRequest(HeadRequest[Detection]):
    """The heads' output for a box in image pixels."""

    box: Box


@dataclass(frozen=True)
class MasksRequest(HeadRequest[Array]):
    """The K×M×M mask probabilities of the detections that `thresholds` leave."""

    thresholds: Thresholds


@dataclass(frozen=True)
class EvaluationRequest(InputRequest[Mapping[str, Evaluation]]):
    """A built-in model's AP on the first `EVALUATED_SCENE_COUNT` generated scenes, which are held out."""

    label = mark_message("Evaluating the detector")
    is_optional = True

    model: str
    method: Method | None
    object_size: int | None
    iou_types: tuple[str, ...] = ("bbox",)  # the keys of the value
    thresholds: Thresholds = ()
