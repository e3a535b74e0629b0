"""Resolves `DiagnosisRequest`."""

import numpy as np

from roi_viz import limits
from roi_viz.analysis.diagnosis.images import list_dataset_images, list_example_images
from roi_viz.analysis.diagnosis.records import DiagnosisOverview
from roi_viz.analysis.diagnosis.report import run_diagnosis
from roi_viz.detection.settings import update_settings
from roi_viz.models.detectors.loading import load_detector
from roi_viz.pages.detectors.requests import USER_MODEL
from roi_viz.pages.quantization.audit_diagnosis import DiagnosisRequest
from roi_viz.resolvers.annotations import WORKING_BYTES, resolve_box_set
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes
from roi_viz.resolvers.dataset_images import list_directory_images, open_uploads
from roi_viz.resolvers.features import USER_MODEL_WORKING_BYTES
from roi_viz.resolvers.user_model import get_user_networks

BYTES_PER_OBJECT = 1000
DECODING_BYTES_PER_PIXEL = 8


@compute_input.register
def diagnose_requested_detector(request: DiagnosisRequest, context: ResolverContext) -> DiagnosisOverview:
    networks = get_user_networks(context) if request.model == USER_MODEL else load_detector(request.model)
    changes = {**dict(request.thresholds), "method": request.method}
    settings = update_settings(networks.config, networks.config.settings, changes)
    with open_uploads(request.boxes.dataset_ids if request.boxes else (), context) as files_by_upload:
        if request.boxes is None:
            images = list_example_images()
        else:
            owners = {file: upload_id for upload_id, files in files_by_upload.items() for file in files}
            boxes = resolve_box_set(request.boxes, context)
            images = list_dataset_images(boxes, [*owners, *list_directory_images(context)], owners)
        return run_diagnosis(networks, settings, images, progress=context.report_progress).overview


@estimate_peak_bytes.register
def estimate_diagnosis_bytes(request: DiagnosisRequest, context: ResolverContext) -> int:
    working_bytes = USER_MODEL_WORKING_BYTES if request.model == USER_MODEL else WORKING_BYTES
    if request.boxes is None:
        return working_bytes
    boxes = resolve_box_set(request.boxes, context)
    pixel_count = min(np.nanmax(boxes.image_sizes.prod(axis=1), initial=0), limits.MAX_IMAGE_PIXELS)
    return working_bytes + BYTES_PER_OBJECT * len(boxes) + DECODING_BYTES_PER_PIXEL * int(pixel_count)
