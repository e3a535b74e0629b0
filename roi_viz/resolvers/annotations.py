"""Resolves the Audit tab's requests, and validates uploaded annotation files."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from PIL import Image

from roi_viz import limits
from roi_viz.analysis.audit.csv_export import write_per_box_csv
from roi_viz.analysis.audit.dataset import generate_example_boxes, run_audit
from roi_viz.analysis.audit.recommendation import run_comparison
from roi_viz.analysis.audit.records import AuditOverview, Comparison
from roi_viz.analysis.audit.scoring import Candidates
from roi_viz.errors import InputError
from roi_viz.io.annotations.box_set import BoxSet, create_box_set, repeat_text
from roi_viz.io.annotations.detection import is_candidate
from roi_viz.io.annotations.documents import count_occurrences
from roi_viz.io.annotations.formats.yolo_classes import is_config_file
from roi_viz.io.annotations.image_index import ImageIndex
from roi_viz.io.annotations.loading import check_annotation_bytes, read_boxes
from roi_viz.io.annotations.memory import estimate_reading_bytes
from roi_viz.io.annotations.options import MAX_SEPARATE_FILES, AmbiguousInputError, ImplausibleBoxesError
from roi_viz.io.annotations.sources import SourceFile, check_file_count, open_sources
from roi_viz.io.decoding import read_image_header
from roi_viz.io.files import wrap_bytes
from roi_viz.pages.inputs import UploadInfo
from roi_viz.pages.proposals import ProposalsRequest
from roi_viz.pages.quantization.datasets import (
    AuditRequest,
    BoxesRequest,
    ComparisonRequest,
    Crop,
    CropsRequest,
    PerBoxTableRequest,
    Question,
)
from roi_viz.resolvers.base import ResolverContext, UploadedData, compute_input, estimate_peak_bytes
from roi_viz.resolvers.dataset_images import (
    crop_box,
    crop_boxes,
    find_box_images,
    list_directory_images,
    open_uploads,
)

WORKING_BYTES = 64 * limits.MB  # for one chunk of boxes
AUDIT_BYTES_PER_BOX = 140
CSV_BYTES_PER_BOX = 150  # without the names


def inspect_annotation_upload(files: Sequence[UploadedData]) -> UploadInfo:
    """Check the size of an upload, and that its archives open. The annotations are read when they are audited."""
    if not files:
        raise InputError("Choose at least one file.")
    # Count the archives' directory entries before zipfile builds an object for each.
    check_file_count(sum(count_occurrences(file.data, b"PK\x01\x02") for file in files))
    with open_sources([wrap_bytes(file.data, file.name) for file in files]) as members:
        check_annotation_bytes(members)
    name = files[0].name if len(files) == 1 else f"{files[0].name} +{len(files) - 1:,}"
    text_names = [file.name for file in members if is_candidate(file) or is_config_file(file)]
    return UploadInfo(
        "annotations", name, file_names=tuple(text_names if len(text_names) <= MAX_SEPARATE_FILES else ())
    )


@compute_input.register
def load_requested_boxes(request: BoxesRequest, context: ResolverContext) -> BoxSet | Question:
    if request.proposals_image:
        xyxy = context.resolve_input(ProposalsRequest(request.proposals_image)).astype(float)
        if not len(xyxy):
            raise InputError("Selective search found no proposals in this image.")
        return create_box_set(xyxy, request.proposals_image.size, "proposals", repeat_text("proposal", len(xyxy)))
    if not request.dataset_ids:
        return generate_example_boxes()
    try:
        with open_uploads(request.dataset_ids, context) as files_by_upload:
            files = [file for files in files_by_upload.values() for file in files]
            return read_boxes([*files, *list_directory_images(context)], request.options, context.report_progress)
    except AmbiguousInputError as error:
        is_implausible = isinstance(error, ImplausibleBoxesError)
        return Question(error.cause, error.option, error.choices, error.preview, error.scopes, is_implausible)


@estimate_peak_bytes.register
def estimate_boxes_bytes(request: BoxesRequest, context: ResolverContext) -> int:
    with open_uploads(request.dataset_ids, context) as files_by_upload:
        files = [file for files in files_by_upload.values() for file in files]
        check_annotation_bytes(files)
        return estimate_reading_bytes(files)


@compute_input.register
def audit_requested_boxes(request: AuditRequest, context: ResolverContext) -> AuditOverview | Question:
    boxes = context.resolve_input(request.boxes)
    return (
        boxes if isinstance(boxes, Question) else run_audit(boxes, request.settings, context.report_progress).overview
    )


@estimate_peak_bytes.register
def estimate_audit_bytes(request: AuditRequest, context: ResolverContext) -> int:
    # Reading the boxes here, before this job's reservation, keeps the two reservations from adding up.
    boxes = context.resolve_input(request.boxes)
    return 0 if isinstance(boxes, Question) else WORKING_BYTES + AUDIT_BYTES_PER_BOX * len(boxes)


@compute_input.register
def compare_requested_settings(request: ComparisonRequest, context: ResolverContext) -> Comparison | Question:
    boxes = context.resolve_input(request.boxes)
    if isinstance(boxes, Question):
        return boxes
    candidates = Candidates(extra_size=request.extra_size)
    return run_comparison(boxes, request.detector, candidates, progress=context.report_progress)


@compute_input.register
def crop_worst_boxes(request: CropsRequest, context: ResolverContext) -> Mapping[int, Crop]:
    overview, source = context.resolve_input(request.audit), request.audit.boxes.proposals_image
    if isinstance(overview, Question):
        return {}
    if source:
        image = Image.fromarray(context.resolve_input(source).pixels)
        return {box.index: crop_box(image, "", box) for box in overview.worst_boxes}
    with _open_worst_images(request, context) as (files, owners):
        return crop_boxes(overview.worst_boxes, files, owners)


@estimate_peak_bytes.register
def estimate_crops_bytes(request: CropsRequest, context: ResolverContext) -> int:
    peak_bytes = 0
    with _open_worst_images(request, context) as (files, _):
        for file in files.values():
            with suppress(InputError):
                header = read_image_header(file.read_bytes(limits.MAX_IMAGE_BYTES), file.name)
                peak_bytes = max(peak_bytes, header.peak_bytes + file.byte_count)
    return WORKING_BYTES // 2 + peak_bytes


@compute_input.register
def write_requested_table(request: PerBoxTableRequest, context: ResolverContext) -> bytes:
    buffer = io.BytesIO()
    write_per_box_csv(
        resolve_box_set(request.audit.boxes, context), request.audit.settings, buffer, context.report_progress
    )
    return buffer.getvalue()


@estimate_peak_bytes.register
def estimate_table_bytes(request: PerBoxTableRequest, context: ResolverContext) -> int:
    boxes = resolve_box_set(request.audit.boxes, context)
    rows = range(0, len(boxes), len(boxes) // 1000 + 1)
    names = (boxes.get_file(row).name + boxes.image_names[row] + boxes.ids[row] + boxes.labels[row] for row in rows)
    return 2 * WORKING_BYTES + len(boxes) * (CSV_BYTES_PER_BOX + len("".join(names).encode()) // len(rows))


def resolve_box_set(request: BoxesRequest, context: ResolverContext) -> BoxSet:
    """Return the boxes, or raise `InputError` if reading them needs an answer."""
    boxes = context.resolve_input(request)
    if isinstance(boxes, Question):
        raise InputError("There is no audit yet. {cause}", cause=boxes.cause)
    return boxes


@contextmanager
def _open_worst_images(
    request: CropsRequest, context: ResolverContext
) -> Iterator[tuple[dict[int, SourceFile], dict[SourceFile, str]]]:
    """Return the image of each worst box by the box's index, and the upload id of each uploaded file."""
    boxes, overview = context.resolve_input(request.audit.boxes), context.resolve_input(request.audit)
    if isinstance(boxes, Question) or isinstance(overview, Question) or not request.audit.boxes.dataset_ids:
        yield {}, {}
        return
    with open_uploads(request.audit.boxes.dataset_ids, context) as files_by_upload:
        owners = {file: upload_id for upload_id, files in files_by_upload.items() for file in files}
        images = ImageIndex([*owners, *list_directory_images(context)], boxes.files)
        yield find_box_images(boxes, overview.worst_boxes, images), owners
