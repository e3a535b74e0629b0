"""The link parameters of the Quantization page, apart from the Audit tab's."""

from typing import Any

from roi_viz.analysis.ablation_results import SIZE_CLASSES
from roi_viz.analysis.variants import VARIANTS
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.pages import codecs, settings
from roi_viz.pages.codecs import Codec, create_choice_codec, create_integer_codec, create_optional_codec
from roi_viz.pages.state import Parameter


def _parse_distance(text: str) -> float:
    if (distance := codecs.parse_number(text)) < 0:
        raise InputError("Give a distance of 0 or more.")
    return distance


# The features of the ablation that was started; empty until its button is pressed.
ABLATION = Parameter("ablation", mark_message("Ablation"), "", create_choice_codec(("", "filters", "trained")))
ABLATION_SEED = Parameter("ablation_seed", mark_message("Seed"), 0, create_integer_codec(0, 9999), resets=(ABLATION,))
OBJECT_SIZE = Parameter("object_size", mark_message("Objects"), "all", create_choice_codec(("all", *SIZE_CLASSES)))

COMPARE: Parameter[tuple[str, ...]] = Parameter(
    "compare",
    mark_message("Methods to compare"),
    ("roi_pool", "roi_align", "roi_align_aligned"),
    codecs.create_list_codec(create_choice_codec(VARIANTS), min_count=1),
    resets=(ABLATION,),
)
REFERENCE = Parameter("reference", mark_message("Compared with"), "roi_align_aligned", create_choice_codec(VARIANTS))
METHOD_VIEW = Parameter(
    "method_view", mark_message("Show"), "bins", create_choice_codec(("bins", "image", "output", "difference"))
)
SHOWN_STRIDE = Parameter(
    "shown_stride", mark_message("Stride"), None, create_optional_codec(create_integer_codec(1, 10**6))
)
SIZES_BY = Parameter("sizes_by", mark_message("Compare"), "methods", create_choice_codec(("methods", "strides")))

DIRECTION = Parameter("direction", mark_message("Direction"), "x", create_choice_codec(("x", "y")))
SLIDE = Parameter("slide", mark_message("Distance"), 0.0, Codec(_parse_distance, codecs.format_number))
SLIDE_BIN = Parameter("slide_bin", mark_message("Bin"), None, create_optional_codec(settings.BIN.codec))

QUANTIZATION_PARAMETERS: tuple[Parameter[Any], ...] = (
    *(COMPARE, REFERENCE, METHOD_VIEW, SHOWN_STRIDE, SIZES_BY, DIRECTION, SLIDE, SLIDE_BIN),
    *(ABLATION, ABLATION_SEED, OBJECT_SIZE),
)
