"""Resolves `FeaturesRequest` and `PredictionRequest`, and validates uploaded features."""

import math
from collections.abc import Sequence
from typing import IO

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.explanation import Explanation, ImageFeatures
from roi_viz.io import feature_files
from roi_viz.io.files import wrap_bytes
from roi_viz.models.catalog import get_architecture_backbone, get_stride_backbone
from roi_viz.models.checkpoint_catalog import CHECKPOINTS, get_head_checkpoint
from roi_viz.models.custom import parse_layer_table
from roi_viz.models.filters import check_filter_cost, count_padded_cells
from roi_viz.models.geometry import Backbone
from roi_viz.models.predictions import ClassScore
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.pages.inputs import FeaturesRequest, PredictionRequest, UploadInfo
from roi_viz.resolvers.base import ResolverContext, UploadedData, compute_input, estimate_peak_bytes
from roi_viz.resolvers.feature_tiles import compute_tile_features
from roi_viz.resolvers.images import get_only_file

PREDICTED_CLASS_COUNT = 5
USER_MODEL_WORKING_BYTES = 512 * limits.MB
# Upper bounds on the tensors that are live at once.
BAND_WORKING_BYTES = 128 * limits.MB
TRAINED_BYTES_PER_PIXEL = 160
FILTER_BYTES_PER_CELL = 240  # of the largest padded map, which has 12 channels
LOADING_COPY_COUNT = 5  # of a checkpoint, while its weights are read, serialized and loaded


def inspect_features_upload(files: Sequence[UploadedData]) -> UploadInfo:
    """Check the shape, type and length of an uploaded .npy file, and that its values are finite."""
    file = get_only_file(files)
    _, dtype = feature_files.read_features_header(wrap_bytes(file.data, file.name))
    if dtype.kind == "f":
        feature_files.load_features(wrap_bytes(file.data, file.name))
    return UploadInfo("features", file.name)


@compute_input.register
def compute_image_features(request: FeaturesRequest, context: ResolverContext) -> ImageFeatures:
    if request.backbone == "model" and request.source != "own":
        from roi_viz.resolvers.user_model import compute_model_features

        return compute_model_features(request, context)
    if request.tile:
        return compute_tile_features(request, request.tile, _get_backbone(request, context), context)
    backbone, image = _get_backbone(request, context), context.resolve_input(request.image)
    if request.source == "own":
        feature_map = feature_files.load_features(_open_features_upload(request, context))
        resizing = feature_files.find_matching_resizing(feature_map, image.size, backbone, request.resize or None)
    else:
        resizing = compute_resizing(image.size, request.resize or DEFAULT_RESIZE_RULE)
        is_trained = request.source == "trained"
        feature_map = context.runtime.compute_features(image, resizing, backbone, is_trained, context.report_progress)
    fitted_backbone = backbone if backbone.model else backbone.fit_to_input(*resizing.padded_size)
    return ImageFeatures(image, resizing, fitted_backbone, feature_map)


@estimate_peak_bytes.register
def estimate_backbone_bytes(request: FeaturesRequest, context: ResolverContext) -> int:
    if request.source == "own":
        shape, dtype = feature_files.read_features_header(_open_features_upload(request, context))
        # Any other dtype is converted, which takes a second copy.
        return math.prod(shape) * (dtype.itemsize + (0 if dtype == "float32" else 8)) + limits.MB
    rule = request.resize or DEFAULT_RESIZE_RULE
    # A large image is decoded again for any other rule than the default.
    is_decoded_again = max(request.image.size) > limits.MAX_INPUT_SIDE and (
        rule != DEFAULT_RESIZE_RULE or request.backbone == "model"
    )
    decoding_bytes = estimate_peak_bytes(request.image, context) if is_decoded_again else 0
    if request.backbone == "model":
        return decoding_bytes + USER_MODEL_WORKING_BYTES
    backbone = _get_backbone(request, context)
    if request.tile:
        input_size = limits.MAX_INPUT_SIDE, limits.MAX_INPUT_SIDE
        decoding_bytes = max(estimate_peak_bytes(request.image, context), limits.MAX_FEATURE_BYTES)
    else:
        input_size = compute_resizing(request.image.size, rule).padded_size
    if request.source != "trained" or backbone.name not in CHECKPOINTS:
        check_filter_cost(backbone, input_size)
        sizes = backbone.sizes(*input_size)
        return decoding_bytes + FILTER_BYTES_PER_CELL * max(
            count_padded_cells(layer, sizes) for layer in backbone.layers
        )
    pixel_count = math.prod(input_size)
    is_loaded = context.runtime.has_backbone(backbone)
    loading_bytes = 0 if is_loaded else LOADING_COPY_COUNT * CHECKPOINTS[backbone.name].byte_count
    # At stride 1, VGG16 has 64 channels; no layer has more than 64 times its stride.
    output_bytes = min(4 * 64 * pixel_count // backbone.stride, limits.MAX_FEATURE_BYTES)
    return decoding_bytes + loading_bytes + output_bytes + BAND_WORKING_BYTES + TRAINED_BYTES_PER_PIXEL * pixel_count


@compute_input.register
def predict_box_classes(request: PredictionRequest, context: ResolverContext) -> list[ClassScore]:
    if request.features.source != "trained":
        raise InputError("Only trained features can be classified. Choose them under Features.")
    features = context.resolve_input(request.features)
    explanation = Explanation(
        features.image,
        features.resizing,
        features.backbone,
        features.feature_map,
        request.box,
        request.method,
        request.grid,
    )
    scores: list[ClassScore] = context.runtime.predict_classes(
        features.backbone, explanation.values, PREDICTED_CLASS_COUNT
    )
    return scores


@estimate_peak_bytes.register
def estimate_prediction_bytes(request: PredictionRequest, context: ResolverContext) -> int:
    name = request.features.backbone
    checkpoint, working_bytes = get_head_checkpoint(name), 16 * limits.MB
    if checkpoint is None or context.runtime.has_classifier(name):
        return working_bytes
    # VGG16's head has only fully connected layers, which are read without a copy.
    return working_bytes + CHECKPOINTS[checkpoint].byte_count * (1 if name == "vgg16" else LOADING_COPY_COUNT)


def _get_backbone(request: FeaturesRequest, context: ResolverContext) -> Backbone:
    layer = request.layer or None
    if request.source == "own" and request.stride:
        return get_stride_backbone(request.stride)
    if request.backbone == "model":
        from roi_viz.resolvers.user_model import get_user_backbone

        return get_user_backbone(context, request.layer)
    if request.backbone == "custom":
        return parse_layer_table(request.layers, layer)
    return get_architecture_backbone(request.backbone, layer)


def _open_features_upload(request: FeaturesRequest, context: ResolverContext) -> IO[bytes]:
    file = get_only_file(context.get_upload(request.features_id))
    return wrap_bytes(file.data, file.name)
