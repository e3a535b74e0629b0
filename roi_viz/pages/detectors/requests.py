"""The inputs that compare R-CNN with Fast R-CNN."""

from collections.abc import Sequence
from dataclasses import dataclass

from roi_viz.arrays import Box, Size
from roi_viz.i18n import mark_message
from roi_viz.models.predictions import ClassScore
from roi_viz.pages.inputs import FeaturesRequest, ImageRequest, InputRequest

CROP_SIDE = 224  # the input size that the ImageNet classifiers were trained on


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
