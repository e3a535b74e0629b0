"""The JPEG files that the viewer draws under the boxes."""

from dataclasses import dataclass

from roi_viz.errors import InputError
from roi_viz.io.images import encode_detail_jpeg, encode_display_jpeg
from roi_viz.pages.inputs import ImageRequest, InputRequest
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes
from roi_viz.resolvers.images import estimate_decoding_bytes


@dataclass(frozen=True)
class DisplayImageRequest(InputRequest[bytes]):
    image: ImageRequest
    area: tuple[int, int, int, int] | None = None  # x1, y1, x2, y2 of a part to show at full resolution


@compute_input.register
def _encode_display_image(request: DisplayImageRequest, context: ResolverContext) -> bytes:
    image = context.resolve_input(request.image)
    if request.area is None:
        return encode_display_jpeg(image)
    x1, y1, x2, y2 = request.area
    if not (0 <= x1 < x2 <= image.size[1] and 0 <= y1 < y2 <= image.size[0]):
        raise InputError("area={area} is not inside the image.", area=request.area)
    return encode_detail_jpeg(image, request.area)


@estimate_peak_bytes.register
def _estimate_detail_bytes(request: DisplayImageRequest, context: ResolverContext) -> int:
    context.resolve_input(request.image)  # before the reservation, which would otherwise hold up its own
    return estimate_decoding_bytes(request.image, context) if request.area else 0
