"""What the static site shows in place of a feature map that it does not hold, and the messages that say so."""

from roi_viz import limits
from roi_viz.analysis.reconstruction import average_cell_colors
from roi_viz.i18n import gettext, mark_message
from roi_viz.io.source_image import SourceImage
from roi_viz.models.features import FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import Resizing
from roi_viz.pages import settings
from roi_viz.pages.inputs import FeaturesRequest
from roi_viz.pages.state import AppState

MAX_COLOR_MAP_BYTES = 32 * limits.MB
COLOR_MAP_ORIGIN = mark_message("the mean color of each cell")
_COLOR_NAMES = (mark_message("mean red"), mark_message("mean green"), mark_message("mean blue"))


def compute_color_map(image: SourceImage, resizing: Resizing, backbone: Backbone) -> FeatureMap:
    """Return a 3×H×W map of the backbone's size and stride. It needs no network, so it exists for any layers."""
    height, width = backbone.output_size(*resizing.padded_size)
    limits.check_byte_count(
        12 * height * width,
        MAX_COLOR_MAP_BYTES,
        mark_message(
            "The map of {layer} takes {size} MB; the limit is {limit} MB. Choose a deeper layer or a smaller input."
        ),
        layer=backbone.layer,
    )
    cell_height = backbone.stride * image.pixels.shape[0] / image.size[0] / resizing.y_factor
    cell_width = backbone.stride * image.pixels.shape[1] / image.size[1] / resizing.x_factor
    colors = average_cell_colors(image.pixels, (cell_height, cell_width), (height, width))
    return FeatureMap(colors / 255, COLOR_MAP_ORIGIN, _COLOR_NAMES)


def describe_substitute(state: AppState, request: FeaturesRequest, feature_map: FeatureMap) -> str:
    """Return a sentence on how `feature_map` differs from the map that `state` names, or empty text."""
    if feature_map.origin == COLOR_MAP_ORIGIN:
        return gettext(
            "This site holds no feature map for these settings, so each cell shows its mean color. The geometry is "
            "exact. The full app runs the network."
        )
    if state[settings.FEATURES] == "trained" and request.source != "trained":
        return gettext("This site holds no trained features for this backbone, so the built-in filters are shown.")
    return ""


def describe_missing_channel(channel_text: str, feature_map: FeatureMap) -> str:
    """Return a sentence that lists the held channels if the site left out the requested one, or empty text."""
    omitted = set(range(feature_map.channel_count)).difference(feature_map.channel_indices)
    if channel_text not in map(str, omitted):
        return ""
    template = gettext("This site does not hold channel {index}. It holds these: {indices}.")
    return template.format(index=channel_text, indices=", ".join(map(str, feature_map.channel_indices)))
