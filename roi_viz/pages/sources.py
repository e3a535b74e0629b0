"""From a state to its image, backbone and feature map: the requests to declare, and the `Explanation` they give."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from roi_viz import limits
from roi_viz.arrays import Box, Size
from roi_viz.explanation import Explanation, ImageFeatures
from roi_viz.i18n import gettext
from roi_viz.io.generated_scene import generate_scene
from roi_viz.models.catalog import ARCHITECTURES, get_architecture_backbone
from roi_viz.models.custom import parse_layer_table
from roi_viz.models.features import ALL_CHANNELS
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.pages import settings
from roi_viz.pages.inputs import Environment, FeaturesRequest, ImageRequest, InputRequest, Inputs, SceneRequest
from roi_viz.pages.layer_table import LAYERS
from roi_viz.pages.state import AppState

STAND_IN_SAMPLE = "scene"
TILE_STEP = 512  # between the origins of tiles, so that a drag seldom needs another one


def get_image_request(state: AppState, environment: Environment) -> ImageRequest:
    """Return the state's image. A sample, stretched to the same size, stands in for one that is unavailable."""
    name, image_id, size = state[settings.IMAGE], state[settings.IMAGE_ID], state[settings.IMAGE_SIZE]
    if name in environment.samples:
        return ImageRequest(name, environment.samples[name].size)
    if name == settings.GENERATED_IMAGE:
        image = get_scene_request(state).image
        return image if environment.has_server else ImageRequest(STAND_IN_SAMPLE, image.size)
    upload = environment.uploads.get(image_id)
    if name == "upload" and upload and upload.image_size:
        return ImageRequest(f"upload/{image_id}", upload.image_size)
    if name == "dataset" and size:
        request = ImageRequest(f"dataset/{image_id}", size)
        if request.upload_ids <= environment.uploads.keys() and (request.upload_ids or environment.has_image_directory):
            return request
    return ImageRequest(STAND_IN_SAMPLE, size or environment.samples[STAND_IN_SAMPLE].size)


def get_scene_request(state: AppState) -> SceneRequest:
    return SceneRequest(state[settings.SCENE_SEED], state[settings.SCENE_OBJECT_SIZE])


@lru_cache(maxsize=256)
def _find_largest_object(scene: SceneRequest) -> Box:
    boxes = generate_scene(scene.seed, object_size=scene.object_size).boxes
    x1, y1, x2, y2 = boxes[(boxes[:, 2:] - boxes[:, :2]).prod(axis=1).argmax()].round().tolist()
    return x1, y1, x2, y2


def get_box(state: AppState, environment: Environment) -> Box:
    """Return the state's box, or else the image's own, or else its central half."""
    if box := state[settings.BOX]:
        return box
    if sample := environment.samples.get(state[settings.IMAGE]):
        return sample.box
    if state[settings.IMAGE] == settings.GENERATED_IMAGE:
        return _find_largest_object(get_scene_request(state))
    height, width = get_image_request(state, environment).size
    return width // 4, height // 4, width - width // 4, height - height // 4


def get_backbone(state: AppState, environment: Environment) -> Backbone:
    """Return the geometry of the state's backbone."""
    name, layer = state[settings.BACKBONE], state[settings.LAYER] or None
    if name == "model" and environment.model:
        default = environment.model.backbone
        return default.model.get_backbone(layer) if layer and default.model else default
    if name == "custom" and state[LAYERS]:
        return parse_layer_table(state[LAYERS], layer)
    return get_architecture_backbone(name if name in ARCHITECTURES else settings.BACKBONE.default, layer)


def get_feature_source(state: AppState, environment: Environment) -> str:
    """Return the source that is in use: the built-in filters, while the weights or the upload are missing."""
    source = state[settings.FEATURES]
    if source == "trained" and state[settings.BACKBONE] in environment.weights:
        return source
    return source if source == "own" and state[settings.FEATURES_ID] in environment.uploads else "filters"


def get_features_request(state: AppState, environment: Environment) -> FeaturesRequest:
    name, source = state[settings.BACKBONE], get_feature_source(state, environment)
    return FeaturesRequest(
        image=get_image_request(state, environment),
        backbone=settings.BACKBONE.default if name == "custom" and not state[LAYERS] else name,
        layer=state[settings.LAYER],
        layers=state[LAYERS] if name == "custom" else "",
        source=source,
        resize=state[settings.RESIZE],
        features_id=state[settings.FEATURES_ID] if source == "own" else "",
        stride=state[settings.STRIDE] if source == "own" else None,
        tile=find_tile(state, environment),
    )


def find_tile(state: AppState, environment: Environment) -> Size | None:
    """Return the origin of the tile around the box, or None if the whole network input is computed or refused."""
    # The other views compute more from the whole input than its feature map.
    is_supported = state[settings.PAGE] == "explore" or state[settings.TAB] in ("", "error")
    is_supported &= state[settings.PAGE] in ("explore", "quantization") and state[settings.BACKBONE] != "model"
    if not state[settings.TILED] or not is_supported or get_feature_source(state, environment) == "own":
        return None
    image_size, side = get_image_request(state, environment).size, limits.MAX_INPUT_SIDE
    resizing = compute_resizing(image_size, state[settings.RESIZE] or DEFAULT_RESIZE_RULE, math.inf)
    if max(resizing.padded_size) <= side:
        return None
    x1, y1, x2, y2 = resizing.scale_box(get_box(state, environment))
    y, x = (
        max(min(round((center - side / 2) / TILE_STEP), math.ceil((length - side) / TILE_STEP)), 0) * TILE_STEP
        for center, length in zip(((y1 + y2) / 2, (x1 + x2) / 2), resizing.padded_size, strict=True)
    )
    return y, x


def declare_features(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    """The `Tab.declare_inputs` of a view that needs only the feature map."""
    return [get_features_request(state, environment)]


def build_explanation(state: AppState, inputs: Inputs) -> Explanation:
    """Return the state's box on the feature map that `get_features_request` declared."""
    features = inputs[get_features_request(state, inputs.environment)]
    channel, channel_indices = state[settings.CHANNEL], features.feature_map.channel_indices
    if channel != ALL_CHANNELS and channel not in channel_indices:
        channel = channel_indices[0]
    return Explanation(
        features.image,
        features.resizing,
        features.backbone,
        features.feature_map,
        get_box(state, inputs.environment),
        settings.get_state_method(state),
        state[settings.GRID],
        channel,
    )


def normalize_selection(state: AppState, inputs: Inputs) -> AppState:
    """The `Tab.normalize_state` of a view of the feature map: keep the channel, bin and cell within it."""
    explanation = build_explanation(state, inputs)
    height, width = explanation.feature_map.values.shape[1:]
    values: dict[Any, Any] = {}
    # While the filters stand in for missing features, the channel still refers to those features.
    if get_feature_source(state, inputs.environment) == state[settings.FEATURES]:
        values[settings.CHANNEL] = explanation.channel
    if state[settings.BIN] > explanation.grid[0] * explanation.grid[1]:
        values[settings.BIN] = 1
    if (cell := state[settings.CELL]) and (cell[0] >= height or cell[1] >= width):
        values[settings.CELL] = None
    return state.replace_values(values)


def list_image_notes(inputs: Inputs) -> list[str]:
    """Return how the samples of the image on screen were converted, such as the range that they are scaled to."""
    images = [value.image for value in inputs.values.values() if isinstance(value, ImageFeatures)]
    notes = [str(note) for image in images[:1] for note in image.notes]
    if any(isinstance(request, FeaturesRequest) and request.tile for request in inputs.values):
        template = gettext("The backbone ran on a tile of {side:,} px around the box. The other cells show 0.")
        notes.append(template.format(side=limits.MAX_INPUT_SIDE))
    return notes
