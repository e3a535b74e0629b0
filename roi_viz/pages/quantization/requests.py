"""The inputs of the Quantization page. A box is pooled while the scene is built, unless that is costly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from roi_viz.analysis.ablation_results import AblationResult, AblationSettings
from roi_viz.analysis.comparison import CellColors, MethodOutput
from roi_viz.analysis.sweeps import SizeSweep, SlideCurves
from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.models.features import Channel
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.ops.methods import Method
from roi_viz.pages import settings, sources
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs
from roi_viz.pages.state import AppState

MAX_INLINE_READS = 1_500_000  # values; about 10 ms for the slowest reduction


@dataclass(frozen=True)
class BoxSource:
    features: FeaturesRequest
    box: Box
    grid: Size
    channel: Channel


@dataclass(frozen=True)
class BoxRequest[Value](InputRequest[Value]):
    """Something computed from one box, for each of `methods`."""

    label = mark_message("Pooling the box")
    is_optional = True

    source: BoxSource
    methods: tuple[Method, ...]

    @property
    def upload_ids(self) -> frozenset[str]:
        return self.source.features.upload_ids


@dataclass(frozen=True)
class CellColorsRequest(InputRequest[CellColors]):
    label = mark_message("Averaging the image over the cells")

    features: FeaturesRequest


@dataclass(frozen=True)
class MethodOutputsRequest(BoxRequest[Sequence[MethodOutput]]):
    pass


@dataclass(frozen=True)
class ReconstructionsRequest(BoxRequest[dict[int, Array]]):
    """The first method's h×w×3 reconstruction of the region, by stride."""


@dataclass(frozen=True)
class SlideRequest(BoxRequest[Sequence[SlideCurves]]):
    axis: int


@dataclass(frozen=True, eq=False)
class SlideProbabilities:
    label: str  # of the class that the first method predicts before the box moves
    probabilities: Array  # a row for each method, over evenly spaced distances


@dataclass(frozen=True)
class SlideProbabilitiesRequest(BoxRequest[SlideProbabilities]):
    label = mark_message("Classifying the box")

    axis: int


@dataclass(frozen=True)
class SizeSweepsRequest(InputRequest[Sequence[SizeSweep]]):
    label = mark_message("Measuring the boxes")

    cases: tuple[tuple[Method, int, float], ...]  # method, stride and field offset
    grid: Size


@dataclass(frozen=True)
class AblationRequest(InputRequest[AblationResult]):
    label = mark_message("Computing the features and fitting the heads")
    is_optional = True

    settings: AblationSettings


def get_box_source(state: AppState, environment: Environment, with_channel: bool = True) -> BoxSource:
    """Return the state's box. Without the channel, a result stays cached when only the channel changes."""
    features, box = sources.get_features_request(state, environment), sources.get_box(state, environment)
    return BoxSource(features, box, state[settings.GRID], state[settings.CHANNEL] if with_channel else 0)


def get_result[Value](inputs: Inputs, request: BoxRequest[Value]) -> Value | None:
    """Return the value of `request`, or None while it is pending. Raise its error if it failed."""
    if request in inputs.errors:
        raise inputs.errors[request]
    return inputs.get(request)


def estimate_box_reads(state: AppState, environment: Environment, max_stride: float = math.inf) -> float:
    """Return about how many values the costliest method reads to pool one channel of the state's box.

    Args:
        max_stride: the estimate is for this stride if the backbone's is larger.
    """
    features = sources.get_features_request(state, environment)
    try:
        resizing = compute_resizing(features.image.size, features.resize or DEFAULT_RESIZE_RULE)
        stride = features.stride or sources.get_backbone(state, environment).stride
    except InputError:
        return 0  # the request for the features reports it
    x1, y1, x2, y2 = resizing.scale_box(sources.get_box(state, environment))
    sample_count = max(state[settings.SAMPLING_RATIO], 1)
    lengths = zip((y2 - y1, x2 - x1), resizing.size, state[settings.GRID], strict=True)
    # Each sample reads two cells on an axis, and there is about one sample in each cell.
    return math.prod(
        2 * (min(abs(length), limit) / min(stride, max_stride) + bin_count * sample_count)
        for length, limit, bin_count in lengths
    )
