"""The link parameters that several pages share."""

from collections.abc import Callable
from typing import Any

from roi_viz import limits
from roi_viz.analysis.audit.settings import InputSize, format_input_size, validate_input_size
from roi_viz.arrays import Box, Cell, Size
from roi_viz.i18n import LANGUAGES, mark_message
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.features import ALL_CHANNELS, Channel
from roi_viz.ops.methods import METHODS, Method, get_method
from roi_viz.pages import codecs
from roi_viz.pages.codecs import (
    create_choice_codec,
    create_integer_codec,
    create_keyword_codec,
    create_optional_codec,
    create_text_codec,
)
from roi_viz.pages.layer_table import LAYERS
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.text import Changes

OVERLAY_NAMES = ("footprint", "bins", "numbers", "overlap", "maxima", "field")


def create_grid_editor(get_parameter: Callable[[], Parameter[Size]]) -> Callable[[AppState, str, str], Changes]:
    """Return a `Parameter.edit` function for the keys `height` and `width` of a grid."""

    def edit_grid(state: AppState, key: str, text: str) -> Changes:
        parameter = get_parameter()
        side = create_integer_codec(1, limits.MAX_APP_GRID).parse(text)
        height, width = state[parameter]
        return {parameter.name: f"{side}x{width}" if key == "height" else f"{height}x{side}"}

    return edit_grid


# Selection
BIN = Parameter("bin", mark_message("Bin"), 10, create_integer_codec(1, limits.MAX_APP_GRID**2))
SAMPLE = Parameter("sample", mark_message("Sample"), 1, create_integer_codec(1, 256))
CELL: Parameter[Cell | None] = Parameter(
    "cell", mark_message("Cell"), None, create_optional_codec(codecs.create_pair_codec(0, 10**4, ","))
)
CHANNEL: Parameter[Channel] = Parameter(
    "channel", mark_message("Channel"), 0, create_keyword_codec([ALL_CHANNELS], create_integer_codec(0, 10**6))
)
OVERLAYS: Parameter[tuple[str, ...]] = Parameter(
    "overlays",
    mark_message("Overlays"),
    ("footprint", "bins", "maxima"),
    codecs.create_list_codec(create_choice_codec(OVERLAY_NAMES)),
)
ZOOM: Parameter[Box | str] = Parameter(
    "zoom", mark_message("Zoom"), "", create_keyword_codec(["", "box", "map"], codecs.BOX_CODEC)
)
DETAILS = Parameter("details", mark_message("Details"), "", create_text_codec(40))
_MAP_SELECTION = (CELL, ZOOM)

# Location in the app. `links.py` checks these against the registry and the lessons.
TAB = Parameter("tab", mark_message("Tab"), "", create_text_codec(40), resets=(DETAILS,))
PAGE = Parameter("page", mark_message("Page"), "explore", create_text_codec(40), resets=(TAB, DETAILS, CELL))
LESSON = Parameter("lesson", mark_message("Lesson"), "", create_text_codec(40))
STEP = Parameter("step", mark_message("Step"), 1, create_integer_codec(1, 99))
RETURN_QUERY = Parameter("return_to", mark_message("Lesson"), "", create_text_codec(limits.MAX_LINK_VALUE_LENGTH))
PRESENT = Parameter("present", mark_message("Present"), False, codecs.FLAG_CODEC)
LANGUAGE = Parameter("lang", mark_message("Language"), "", create_choice_codec(["", *LANGUAGES]))

# The anchor that the detector's pipeline follows, or "box" for the state's box, and the class that it follows.
FOLLOWED_CLASS = Parameter(
    "follow_class", mark_message("Followed box"), None, create_optional_codec(create_integer_codec(1, 10**5))
)
NMS_STEP = Parameter("nms_step", mark_message("Step"), None, create_optional_codec(create_integer_codec(1, 10**6)))
FOLLOWED: Parameter[int | str] = Parameter(
    "follow",
    mark_message("Followed box"),
    "",
    create_keyword_codec(["", "box"], create_integer_codec(0, 10**8)),
    resets=(FOLLOWED_CLASS, NMS_STEP),
)
FOLLOWING = (FOLLOWED, FOLLOWED_CLASS, NMS_STEP)

# Image and box
BOX: Parameter[Box | None] = Parameter(
    "box", mark_message("Box"), None, create_optional_codec(codecs.BOX_CODEC), resets=(CELL, *FOLLOWING)
)
IMAGE_ZOOM: Parameter[Box | None] = Parameter(
    "image_zoom", mark_message("Zoom"), None, create_optional_codec(codecs.BOX_CODEC)
)
# An input past the size limit is not refused: only the tile around the box goes through the backbone.
TILED = Parameter("tiled", mark_message("Tile"), False, codecs.FLAG_CODEC)
IMAGE_SIZE = Parameter("size", mark_message("Image size"), None, codecs.IMAGE_SIZE_CODEC)
IMAGE_ID = Parameter("image_id", mark_message("Image"), "", create_text_codec(2000), resets=(IMAGE_ZOOM,))
IMAGE = Parameter(
    "image",
    mark_message("Image"),
    "scene",
    create_text_codec(200),
    resets=(IMAGE_ID, IMAGE_SIZE, IMAGE_ZOOM, TILED, *_MAP_SELECTION, *FOLLOWING),
)
GENERATED_IMAGE = "generated"  # the value of `IMAGE` that the next two parameters describe
SCENE_COUNT = 10**6  # higher seeds were used for training
SCENE_SEED = Parameter(
    "scene_seed",
    mark_message("Scene"),
    0,
    create_integer_codec(0, SCENE_COUNT - 1),
    resets=(BOX, IMAGE_ZOOM, *FOLLOWING),
)
SCENE_SIZE_RANGE = (16, 256)
SCENE_OBJECT_SIZE = Parameter(
    "scene_object_size",
    mark_message("Object size"),
    None,
    create_optional_codec(create_integer_codec(*SCENE_SIZE_RANGE)),
    resets=(BOX, *FOLLOWING),
)
OTHER_BOXES = Parameter("other_boxes", mark_message("Box"), "", create_text_codec(4000))

# Backbone
LAYER = Parameter("layer", mark_message("Layer"), "", create_text_codec(200), resets=_MAP_SELECTION)
BACKBONE = Parameter(
    "backbone",
    mark_message("Backbone"),
    "vgg16",
    create_choice_codec([*ARCHITECTURES, "custom", "model"]),
    resets=(LAYER, *_MAP_SELECTION),
)
FEATURES = Parameter(
    "features", mark_message("Features"), "filters", create_choice_codec(("filters", "trained", "own"))
)
FEATURES_ID = Parameter("features_id", mark_message("Features"), "", codecs.UPLOAD_ID_CODEC)
STRIDE = Parameter("stride", mark_message("Stride"), None, create_optional_codec(create_integer_codec(1, 256)))
RESIZE: Parameter[InputSize] = Parameter(
    "resize",
    mark_message("Resize rule"),
    "",
    codecs.Codec(lambda text: text and validate_input_size(text), format_input_size),
    resets=_MAP_SELECTION,
)

# Operator
METHOD = Parameter("method", mark_message("Method"), "roi_pool", create_choice_codec(METHODS))
ALIGNED = Parameter("aligned", mark_message("Aligned"), False, codecs.FLAG_CODEC)
SAMPLING_RATIO = Parameter("sampling_ratio", mark_message("Samples"), -1, create_integer_codec(-1, 16))
MODE = Parameter("mode", mark_message("Reduction"), "avg", create_choice_codec(("avg", "max", "onnx_max")))
GRID: Parameter[Size] = Parameter(
    "grid", mark_message("Grid"), (7, 7), codecs.GRID_CODEC, edit=create_grid_editor(lambda: GRID)
)
_METHOD_OPTIONS: dict[str, Parameter[Any]] = {"aligned": ALIGNED, "sampling_ratio": SAMPLING_RATIO, "mode": MODE}

SHARED_PARAMETERS: tuple[Parameter[Any], ...] = (
    *(LESSON, STEP, PAGE, TAB, IMAGE, IMAGE_ID, IMAGE_SIZE, IMAGE_ZOOM, SCENE_SEED, SCENE_OBJECT_SIZE),
    *(BACKBONE, LAYER, LAYERS, FEATURES, FEATURES_ID, STRIDE, RESIZE, TILED),
    *(METHOD, ALIGNED, SAMPLING_RATIO, MODE, GRID, BOX, OTHER_BOXES),
    *(CHANNEL, BIN, SAMPLE, CELL, OVERLAYS, ZOOM, DETAILS, PRESENT, LANGUAGE, RETURN_QUERY),
)


def get_state_method(state: AppState, name: str = "") -> Method:
    """Return the method `name`, by default the state's, with those of the state's options that it takes."""
    name = name or state[METHOD]
    options = {option: state[parameter] for option, parameter in _METHOD_OPTIONS.items()}
    return get_method(name, **{option: value for option, value in options.items() if option in METHODS[name].options})


def get_pooling_changes(method: Method, grid: Size) -> dict[str, str]:
    """Return the link parameters that select `method` with its options, and `grid`."""
    options = {name: _METHOD_OPTIONS[name].codec.format(value) for name, value in method.options.items()}
    return {METHOD.name: method.name, GRID.name: GRID.codec.format(grid), **options}
