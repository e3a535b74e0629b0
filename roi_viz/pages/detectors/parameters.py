"""The link parameters of the Detectors page."""

from typing import Any

from roi_viz import limits
from roi_viz.detection.average_precision import IOU_THRESHOLDS
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.models.adapters.detections import HEAD_NAMES
from roi_viz.models.detectors.builtin import BUILTIN_MODELS
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.pages import codecs, settings
from roi_viz.pages.codecs import Codec, create_choice_codec, create_integer_codec, create_optional_codec
from roi_viz.pages.state import Parameter

STAGE_NAMES = (
    *("overview", "anchors", "proposals", "proposal_nms", "pooling", "classes", "refinement", "nms", "masks"),
    *("training", "evaluation", "comparison"),
)
REPLACEMENT_METHODS = {
    **METHODS,
    "roi_align": BUILTIN_MODELS["builtin"],
    "roi_align_aligned": get_method("roi_align", aligned=True),
}


def _parse_fraction(text: str) -> float:
    if not 0 <= (fraction := codecs.parse_number(text)) <= 1:
        raise InputError("Give a number from 0 to 1.")
    return fraction


_THRESHOLD_CODEC = create_optional_codec(Codec(_parse_fraction, codecs.format_number))

STAGE = Parameter(
    "stage", mark_message("Stage"), "overview", create_choice_codec(STAGE_NAMES), resets=(settings.NMS_STEP,)
)
HEAD = Parameter("head", mark_message("Pooler"), "box", create_choice_codec(HEAD_NAMES), resets=(settings.CELL,))
REPLACEMENT = Parameter("model_method", mark_message("Method"), "", create_choice_codec(["", *REPLACEMENT_METHODS]))
# Empty for the model given with `--model`, or without one for "builtin".
DETECTOR = Parameter(
    "detector",
    mark_message("Detector"),
    "",
    create_choice_codec(["", *BUILTIN_MODELS]),
    resets=(REPLACEMENT, *settings.FOLLOWING),
)

# Each has the name of its field of `DetectorSettings`. None is the model's own value.
SCORE_THRESHOLD = Parameter("score_threshold", mark_message("Score threshold"), None, _THRESHOLD_CODEC)
NMS_THRESHOLD = Parameter("nms_threshold", mark_message("NMS threshold"), None, _THRESHOLD_CODEC)
PROPOSAL_NMS_THRESHOLD = Parameter("proposal_nms_threshold", mark_message("NMS threshold"), None, _THRESHOLD_CODEC)
PROPOSAL_COUNT = Parameter(
    "proposal_count",
    mark_message("Proposals"),
    None,
    create_optional_codec(create_integer_codec(1, limits.MAX_PROPOSAL_COUNT)),
)

TRAINED_BOXES = Parameter("targets", mark_message("Show"), "anchors", create_choice_codec(("anchors", "proposals")))
MATCHING_IOU = Parameter(
    "match_iou", mark_message("IoU of a match"), "0.9", create_choice_codec([f"{iou:.2g}" for iou in IOU_THRESHOLDS])
)
RETRAINED = Parameter("retrained", mark_message("Retrained"), False, codecs.FLAG_CODEC)
PYRAMID = Parameter("pyramid", mark_message("Levels"), "", create_choice_codec(("", "detector", "backbone")))

DETECTOR_PARAMETERS: tuple[Parameter[Any], ...] = (
    *(STAGE, DETECTOR, REPLACEMENT, HEAD, *settings.FOLLOWING),
    *(SCORE_THRESHOLD, NMS_THRESHOLD, PROPOSAL_NMS_THRESHOLD, PROPOSAL_COUNT),
    *(TRAINED_BOXES, MATCHING_IOU, RETRAINED, PYRAMID),
)
