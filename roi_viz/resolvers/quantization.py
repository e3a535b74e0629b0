"""Resolves the requests of the Quantization page. It needs only NumPy, so the static site runs it too."""

import math
from dataclasses import replace

import numpy as np

from roi_viz import limits
from roi_viz.analysis import comparison, sweeps
from roi_viz.analysis.comparison import CellColors, MethodOutput
from roi_viz.arrays import Array
from roi_viz.explanation import Explanation
from roi_viz.models.features import ALL_CHANNELS
from roi_viz.models.predictions import load_imagenet_labels
from roi_viz.ops.methods import Method
from roi_viz.pages.inputs import PredictionRequest
from roi_viz.pages.quantization import requests
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes

PROBABILITY_STEP_COUNT = 32
_RESIZED_PIXEL_COUNT = 800 * 1344  # the most that a resize rule enlarges an image to
_BINS_PER_PREDICTION_BATCH = 400  # a batch takes well under a second, so that the job stays cancellable


@compute_input.register
def resolve_cell_colors(request: requests.CellColorsRequest, context: ResolverContext) -> CellColors:
    return comparison.compute_cell_colors(context.resolve_input(request.features))


@compute_input.register
def resolve_method_outputs(request: requests.MethodOutputsRequest, context: ResolverContext) -> list[MethodOutput]:
    explanation = _explain_box(request.source, request.methods[0], context)
    colors = context.resolve_input(requests.CellColorsRequest(request.source.features))
    rois = [replace(explanation.roi, method=method) for method in request.methods]
    return comparison.compare_methods(rois, colors[explanation.backbone.stride])


@compute_input.register
def resolve_reconstructions(request: requests.ReconstructionsRequest, context: ResolverContext) -> dict[int, Array]:
    colors = context.resolve_input(requests.CellColorsRequest(request.source.features))
    return comparison.reconstruct_at_strides(_explain_box(request.source, request.methods[0], context), colors)


@compute_input.register
def resolve_slide_curves(request: requests.SlideRequest, context: ResolverContext) -> list[sweeps.SlideCurves]:
    explanations = [_explain_box(request.source, method, context) for method in request.methods]
    return [sweeps.compute_slide_curves(each.roi, request.axis, each.backbone.field_offset) for each in explanations]


@compute_input.register
def resolve_slide_probabilities(
    request: requests.SlideProbabilitiesRequest, context: ResolverContext
) -> requests.SlideProbabilities:
    labels = load_imagenet_labels()
    by_method: list[list[list[float]]] = []
    batch_size = max(_BINS_PER_PREDICTION_BATCH // math.prod(request.source.grid), 1)
    for method in request.methods:
        explanation = _explain_box(request.source, method, context)
        roi, rows = explanation.roi, []
        distances = np.linspace(0, sweeps.SLIDE_LENGTH * roi.stride, PROBABILITY_STEP_COUNT + 1)
        boxes = sweeps.slide_box(roi.box, request.axis, distances)
        for pooled, run_lengths in sweeps.pool_runs(roi, explanation.features, boxes, batch_size):
            rankings = context.runtime.predict_classes(explanation.backbone, pooled, len(labels))
            for ranking, run_length in zip(rankings, run_lengths, strict=True):
                rows += [[score.probability for score in sorted(ranking, key=lambda score: score.index)]] * run_length
            context.report_progress((len(by_method) + len(rows) / len(boxes)) / len(request.methods))
        by_method.append(rows)
    probabilities = np.array(by_method)
    class_index = int(probabilities[0, 0].argmax())
    return requests.SlideProbabilities(labels[class_index], probabilities[..., class_index].copy())


@compute_input.register
def resolve_size_sweeps(request: requests.SizeSweepsRequest, context: ResolverContext) -> list[sweeps.SizeSweep]:
    results = []
    for method, stride, field_offset in request.cases:
        results.append(sweeps.sweep_box_sizes(method, stride, request.grid, field_offset))
        context.report_progress(len(results) / len(request.cases))
    return results


@estimate_peak_bytes.register
def estimate_cell_colors_bytes(request: requests.CellColorsRequest, context: ResolverContext) -> int:
    # Up to five float32 RGB arrays of the image's or the input's size are live while one axis is averaged.
    pixel_count = min(math.prod(request.features.image.size), limits.MAX_INPUT_SIDE**2)
    return 60 * max(pixel_count, _RESIZED_PIXEL_COUNT)


@estimate_peak_bytes.register
def estimate_slide_prediction_bytes(request: requests.SlideProbabilitiesRequest, context: ResolverContext) -> int:
    source = request.source
    prediction = PredictionRequest(source.features, source.box, request.methods[0], source.grid)
    return estimate_peak_bytes(prediction, context) + 48 * limits.MB


def _explain_box(source: requests.BoxSource, method: Method, context: ResolverContext) -> Explanation:
    features = context.resolve_input(source.features)
    channel_indices = features.feature_map.channel_indices
    channel = (
        source.channel if source.channel == ALL_CHANNELS or source.channel in channel_indices else channel_indices[0]
    )
    return Explanation(
        features.image,
        features.resizing,
        features.backbone,
        features.feature_map,
        source.box,
        method,
        source.grid,
        channel,
    )
