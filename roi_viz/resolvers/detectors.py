"""Resolves the proposals of an image, and the comparison of R-CNN with Fast R-CNN."""

import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np

from roi_viz import limits
from roi_viz.analysis.proposals import find_proposals
from roi_viz.arrays import Array, sort_corners
from roi_viz.explanation import Explanation
from roi_viz.io.source_image import SourceImage, warp_box
from roi_viz.models.predictions import ClassScore
from roi_viz.models.preprocessing import compute_resizing
from roi_viz.ops.methods import METHODS
from roi_viz.pages.detectors.requests import CROP_SIDE, CropPredictionRequest, Timings, TimingsRequest
from roi_viz.pages.inputs import FeaturesRequest, PredictionRequest
from roi_viz.pages.proposals import ProposalsRequest
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes

REPEAT_COUNT = 5
SEARCH_WORKING_BYTES = 256 * limits.MB
CROP_WORKING_BYTES = 64 * limits.MB


@compute_input.register
def find_image_proposals(request: ProposalsRequest, context: ResolverContext) -> Array:
    return find_proposals(context.resolve_input(request.image))


@estimate_peak_bytes.register
def estimate_search_bytes(_request: ProposalsRequest, _context: ResolverContext) -> int:
    return SEARCH_WORKING_BYTES


@compute_input.register
def classify_warped_box(request: CropPredictionRequest, context: ResolverContext) -> Sequence[ClassScore]:
    crop = warp_box(context.resolve_input(request.image), sort_corners(request.box))
    return context.runtime.classify_crop(request.backbone, crop)


@estimate_peak_bytes.register
def estimate_crop_bytes(request: CropPredictionRequest, context: ResolverContext) -> int:
    pooled = PredictionRequest(
        FeaturesRequest(request.image, request.backbone), request.box, METHODS["roi_pool"], (7, 7)
    )
    return CROP_WORKING_BYTES + estimate_peak_bytes(pooled, context)


@compute_input.register
def measure_timings(request: TimingsRequest, context: ResolverContext) -> Timings:
    """Time both detectors on the central half of the image, once their weights are loaded."""
    features, runtime = context.resolve_input(request.features), context.runtime
    image, resizing, backbone = features.image, features.resizing, features.backbone
    height, width = image.size
    box = width / 4, height / 4, 3 * width / 4, 3 * height / 4

    def run_on_crop() -> None:
        crop = warp_box(image, box)
        if request.includes_classifier:
            runtime.classify_crop(backbone.name, crop)
        else:
            crop_image = SourceImage(np.moveaxis(crop, 0, -1).astype(np.uint8), (CROP_SIDE, CROP_SIDE), "")
            runtime.compute_features(crop_image, compute_resizing(crop_image.size, "none"), backbone, True)

    def run_on_map() -> None:
        values = Explanation(
            image, resizing, backbone, features.feature_map, box, METHODS["roi_pool"], request.grid
        ).values
        if request.includes_classifier:
            runtime.predict_classes(backbone, values)

    def measure_seconds(run: Callable[[], object], repeat_count: int) -> float:
        durations = []
        for _ in range(repeat_count):
            context.report_progress(0)
            start_time = time.perf_counter()
            run()
            durations.append(time.perf_counter() - start_time)
        return statistics.median(durations)

    # The median discards the first run of each, which may load weights.
    crop_seconds, pooled_seconds = (measure_seconds(run, REPEAT_COUNT) for run in (run_on_crop, run_on_map))
    backbone_seconds = measure_seconds(lambda: runtime.compute_features(image, resizing, backbone, True), 1)
    return Timings(backbone_seconds, crop_seconds, pooled_seconds)


@estimate_peak_bytes.register
def estimate_timing_bytes(request: TimingsRequest, context: ResolverContext) -> int:
    return CROP_WORKING_BYTES + estimate_peak_bytes(request.features, context)
