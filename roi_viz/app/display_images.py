"""The JPEG files that the viewer draws under the boxes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from roi_viz.errors import InputError
from roi_viz.io.images import encode_display_jpeg
from roi_viz.pages.inputs import Environment, ImageRequest, InputRequest
from roi_viz.resolvers.base import ResolverContext, compute_input


@dataclass(frozen=True)
class DisplayImageRequest(InputRequest[bytes]):
    image: ImageRequest


@compute_input.register
def _encode_display_image(request: DisplayImageRequest, context: ResolverContext) -> bytes:
    return encode_display_jpeg(context.resolve_input(request.image))


def find_display_request(
    key: str, requests: Iterable[InputRequest[Any]], environment: Environment
) -> DisplayImageRequest:
    """Return the request for the image `key`, which is a sample, an upload, or a part of one of `requests`."""
    sizes = {image.key: image.size for image in _list_image_requests(requests)}
    sizes |= {name: sample.size for name, sample in environment.samples.items()}
    sizes |= {f"upload/{name}": info.image_size for name, info in environment.uploads.items() if info.image_size}
    request = DisplayImageRequest(ImageRequest(key, sizes.get(key, (0, 0))))
    if key not in sizes or not request.upload_ids <= environment.uploads.keys():
        raise InputError("This tab has no such image.")
    return request


def _list_image_requests(values: Iterable[object]) -> Iterator[ImageRequest]:
    for value in values:
        if isinstance(value, ImageRequest):
            yield value
        elif isinstance(value, InputRequest):
            yield from _list_image_requests(vars(value).values())
