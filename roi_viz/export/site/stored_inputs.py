"""The file formats of precomputed feature maps and image pixels. The export writes them; the worker reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from roi_viz.arrays import Array
from roi_viz.models.features import FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE
from roi_viz.pages.inputs import FeaturesRequest


@dataclass(frozen=True, eq=False, kw_only=True)
class PartialFeatureMap(FeatureMap):
    """Some channels of a feature map, under their original indices, and the maximum over all of its channels."""

    held_indices: tuple[int, ...]
    total_count: int
    stored_maximum: Array  # H×W

    @property
    def channel_count(self) -> int:
        return self.total_count

    @property
    def channel_indices(self) -> tuple[int, ...]:
        return self.held_indices

    @property
    def maximum_plane(self) -> Array:
        return self.stored_maximum


def get_map_name(request: FeaturesRequest, backbone: Backbone) -> str:
    """Return the name of the asset for `request`. Requests that differ only in naming a default share one name."""
    (height, width), resize = request.image.size, request.resize or DEFAULT_RESIZE_RULE
    directory = f"maps/{request.image.key}-{height}x{width}"
    return f"{directory}/{request.backbone}-{backbone.layer}-{request.source}-{resize}.npz"


def encode_map(feature_map: FeatureMap, channel_indices: Sequence[int]) -> bytes:
    """Return these channels as an .npz file. It is lossless, so that the site shows the app's numbers."""
    np.savez_compressed(
        file := BytesIO(),
        values=feature_map.values[list(channel_indices)],
        channel_indices=channel_indices,
        channel_count=feature_map.channel_count,
        maximum=feature_map.maximum_plane,
        origin=feature_map.origin,
        names=feature_map.names,
    )
    return file.getvalue()


def decode_map(data: bytes) -> PartialFeatureMap:
    with np.load(BytesIO(data)) as arrays:
        return PartialFeatureMap(
            arrays["values"],
            arrays["origin"].item(),
            tuple(arrays["names"].tolist()),
            held_indices=tuple(arrays["channel_indices"].tolist()),
            total_count=arrays["channel_count"].item(),
            stored_maximum=arrays["maximum"],
        )


def get_pixels_name(image_key: str) -> str:
    return f"images/{image_key}.npz"


def encode_pixels(pixels: Array) -> bytes:
    """Return H×W×3 `pixels` as an .npz file. The worker has no image decoder."""
    np.savez_compressed(file := BytesIO(), pixels=pixels)
    return file.getvalue()


def decode_pixels(data: bytes) -> Array:
    with np.load(BytesIO(data)) as arrays:
        return np.asarray(arrays["pixels"])
