"""Resolves `ImageRequest`, and validates an uploaded image."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.io.decoding import read_image_bytes, read_image_header
from roi_viz.io.files import wrap_bytes
from roi_viz.io.generated_scene import GeneratedScene, generate_scene
from roi_viz.io.images import load_source_image
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import SourceImage
from roi_viz.pages.inputs import ImageRequest, SceneRequest, UploadInfo
from roi_viz.resolvers.base import ResolverContext, UploadedData, compute_input, estimate_peak_bytes

RESIZE_WORKING_BYTES = 32 * limits.MB


def inspect_image_upload(files: Sequence[UploadedData]) -> UploadInfo:
    """Check an upload's format and size from its header. Damaged pixels are found when it is decoded."""
    file = get_only_file(files)
    header = read_image_header(read_image_bytes(wrap_bytes(file.data, file.name)), file.name)
    return UploadInfo("image", file.name, header.size)


def get_only_file(files: Sequence[UploadedData]) -> UploadedData:
    if len(files) != 1:
        raise InputError("Upload one file, not {count}.", count=len(files))
    return files[0]


@compute_input.register
def generate_requested_scene(request: SceneRequest, _context: ResolverContext) -> GeneratedScene:
    return generate_scene(request.seed, object_size=request.object_size)


@compute_input.register
def load_requested_image(request: ImageRequest, context: ResolverContext) -> SourceImage:
    if scene := SceneRequest.from_key(request.key):
        image = load_source_image(context.resolve_input(scene).image, request.key)
    elif file := _get_image_file(request, context):
        image = load_source_image(wrap_bytes(file.data, file.name), request.key)
    else:
        image = load_sample(request.key)
    return image if image.size == request.size else replace(image, size=request.size)


@estimate_peak_bytes.register
def estimate_decoding_bytes(request: ImageRequest, context: ResolverContext) -> int:
    file = _get_image_file(request, context)
    return RESIZE_WORKING_BYTES + (read_image_header(file.data, file.name).peak_bytes if file else 0)


def _get_image_file(request: ImageRequest, context: ResolverContext) -> UploadedData | None:
    """Return the encoded image, or None for a sample."""
    kind, _, upload_id = request.key.partition("/")
    if kind == "upload":
        return get_only_file(context.get_upload(upload_id))
    if kind == "dataset":
        from roi_viz.resolvers.dataset_images import read_dataset_image  # imports pandas

        return UploadedData(request.key.rpartition("/")[2], read_dataset_image(request.key, context))
    return None
