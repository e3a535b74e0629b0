"""Runs a two-stage detector for the Detectors page: a built-in one, or the one given with `--model`."""

from dataclasses import replace
from typing import cast

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.detection.evaluation import Evaluation, evaluate_detections
from roi_viz.detection.heads import MaskPredictions
from roi_viz.detection.pipeline import DetectionResult, run_pipeline
from roi_viz.detection.settings import update_settings
from roi_viz.detection.single_box import Detection
from roi_viz.io.images import load_source_image
from roi_viz.models.detectors.loading import load_detector
from roi_viz.models.detectors.networks import build_pyramid
from roi_viz.pages.detectors.detector_choice import get_proposal_limit, get_pyramid_request
from roi_viz.pages.detectors.requests import (
    EVALUATED_SCENE_COUNT,
    USER_MODEL,
    DrawnBoxRequest,
    EvaluationRequest,
    MasksRequest,
    PipelineRequest,
)
from roi_viz.pages.inputs import SceneRequest
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes
from roi_viz.resolvers.user_model import get_user_networks

BUILTIN_WORKING_BYTES = 32 * limits.MB
MASK_EVALUATION_BYTES = 192 * limits.MB  # the masks of every scene and detection


@compute_input.register
def run_requested_pipeline(request: PipelineRequest, context: ResolverContext) -> DetectionResult:
    if request.model == USER_MODEL:
        networks = get_user_networks(context)
        features = context.resolve_input(get_pyramid_request(request.image, networks.config))
        pyramid = build_pyramid(features.image.size, features.resizing, features.levels)
    else:
        networks = load_detector(request.model)
        pyramid = networks.compute_pyramid(context.resolve_input(request.image))
    config = networks.config
    settings = replace(config.settings, method=request.method, proposal_count=get_proposal_limit(config))
    return run_pipeline(networks, pyramid, settings)


@estimate_peak_bytes.register
def estimate_pipeline_bytes(request: PipelineRequest, context: ResolverContext) -> int:
    if request.model == USER_MODEL:
        return limits.MAX_FEATURE_BYTES  # a copy of the levels, and the activations of the finest one
    return estimate_peak_bytes(request.image, context)  # a large image is decoded again


@compute_input.register
def detect_drawn_object(request: DrawnBoxRequest, context: ResolverContext) -> Detection:
    return context.resolve_input(request.pipeline).detect_object(request.box)


@compute_input.register
def predict_requested_masks(request: MasksRequest, context: ResolverContext) -> Array:
    result = context.resolve_input(request.pipeline).rerun(**dict(request.thresholds))
    return cast("MaskPredictions", result.mask_predictions).probabilities


@estimate_peak_bytes.register
def estimate_masks_bytes(request: MasksRequest, _context: ResolverContext) -> int:
    return limits.MAX_FEATURE_BYTES if request.pipeline.model == USER_MODEL else BUILTIN_WORKING_BYTES


@compute_input.register
def evaluate_builtin_model(request: EvaluationRequest, context: ResolverContext) -> dict[str, Evaluation]:
    networks = load_detector(request.model)
    changes = {"method": request.method, **dict(request.thresholds)}
    settings = update_settings(networks.config, networks.config.settings, changes)
    fields = ["boxes", "labels", "class_names", *(["masks"] if "segm" in request.iou_types else [])]
    objects, predictions = [], []
    for seed in range(EVALUATED_SCENE_COUNT):
        context.report_progress(seed / EVALUATED_SCENE_COUNT)
        scene = context.resolve_input(SceneRequest(seed, request.object_size))
        result = run_pipeline(networks, networks.compute_pyramid(load_source_image(scene.image, "scene")), settings)
        objects.append({name: getattr(scene, name) for name in fields})
        predictions.append({name: getattr(result, name) for name in (*fields, "scores")})
    return {iou_type: evaluate_detections(objects, predictions, iou_type) for iou_type in request.iou_types}


@estimate_peak_bytes.register
def estimate_evaluation_bytes(request: EvaluationRequest, _context: ResolverContext) -> int:
    return MASK_EVALUATION_BYTES if "segm" in request.iou_types else BUILTIN_WORKING_BYTES
