"""The feature map of a network input past the size limit, of which only one tile is computed."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.explanation import ImageFeatures
from roi_viz.i18n import mark_message
from roi_viz.io.decoding import decode_image
from roi_viz.io.images import encode_full_image
from roi_viz.io.source_image import SourceImage
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, Resizing, compute_resizing
from roi_viz.pages.inputs import FeaturesRequest
from roi_viz.resolvers.base import ResolverContext


def compute_tile_features(
    request: FeaturesRequest, origin: Size, backbone: Backbone, context: ResolverContext
) -> ImageFeatures:
    """Return the map of the whole input, with zeros outside the tile at `origin`. Every cell keeps its index."""
    image = context.resolve_input(request.image)
    resizing = compute_resizing(image.size, request.resize or DEFAULT_RESIZE_RULE, math.inf)
    row, column = (position // backbone.stride for position in origin)
    tile = _crop_tile(image, resizing, row * backbone.stride, column * backbone.stride)
    tile_map = context.runtime.compute_features(
        tile, compute_resizing(tile.size, "none"), backbone, request.source == "trained", context.report_progress
    )
    shape = tile_map.channel_count, *backbone.output_size(*resizing.padded_size)
    template = mark_message(
        "The map of {layer} takes {size} MB; the limit is {limit} MB. Choose a deeper layer or a smaller input."
    )
    limits.check_byte_count(4 * math.prod(shape), limits.MAX_FEATURE_BYTES, template, layer=backbone.layer)
    values = np.zeros(shape, np.float32)
    target = values[:, row : row + tile_map.values.shape[1], column : column + tile_map.values.shape[2]]
    target[...] = tile_map.values[:, : target.shape[1], : target.shape[2]]
    fitted_backbone = backbone.fit_to_input(*resizing.padded_size)
    return ImageFeatures(image, resizing, fitted_backbone, replace(tile_map, values=values))


def _crop_tile(image: SourceImage, resizing: Resizing, top: int, left: int) -> SourceImage:
    """Return a tile of the padded network input. Like the whole input, it is interpolated without antialiasing."""
    height, width = np.minimum(np.subtract(resizing.padded_size, (top, left)), limits.MAX_INPUT_SIDE).tolist()
    source = decode_image(encode_full_image(image), image.key) if image.original else Image.fromarray(image.pixels)
    scale = np.tile(np.divide(source.size, image.size[::-1]), 2) / resizing.factors
    extent = (left, top, left + width, top + height) * scale
    tile = source.transform((width, height), Image.Transform.EXTENT, extent.tolist(), Image.Resampling.BILINEAR)
    return SourceImage(np.asarray(tile), (height, width), f"{image.key}#{top},{left}")
