"""The Audit tab's link parameters, and the inputs that they describe."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from roi_viz.analysis.audit.anchors import validate_anchor_sizes
from roi_viz.analysis.audit.records import AuditOverview, Comparison
from roi_viz.analysis.audit.settings import (
    AuditSettings,
    Detector,
    InputSize,
    format_input_size,
    validate_input_size,
    validate_levels,
)
from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.options import (
    FILE_OPTION_NAMES,
    FORMAT_TITLES,
    Answer,
    OptionName,
    ReadOptions,
    create_answer,
    validate_encoding,
)
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE
from roi_viz.pages import codecs, settings, sources
from roi_viz.pages.codecs import Codec, create_choice_codec, create_integer_codec, create_text_codec
from roi_viz.pages.inputs import Environment, ImageRequest, InputRequest
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.text import Changes

if TYPE_CHECKING:
    from roi_viz.io.annotations.box_set import BoxSet  # noqa: F401 (a base class names it)

LEVEL_NAMES = ("backbone", "4", "8", "16", "32", "fpn")


def _parse_answers(text: str) -> tuple[Answer, ...]:
    try:
        rows = [Answer(*row) for row in json.loads(text or "[]")]
    except ValueError, TypeError, RecursionError:
        rows = None
    if rows is None or not all(
        row.scope and isinstance(row.scope, str) and row.option in FILE_OPTION_NAMES for row in rows
    ):
        raise InputError("Choose the file options again.")
    return tuple(create_answer(*row) for row in rows)


def _format_answers(answers: Iterable[Answer]) -> str:
    return json.dumps(list(answers), separators=(",", ":")).removeprefix("[]")


def _edit_answer(state: AppState, key: str, text: str) -> Changes:
    """Set one answer, or remove it for empty text. `key` is `{control}:{option}:{scope}`."""
    option, _, scope = key.partition(":")[2].partition(":")
    values = {option: text.strip()}
    if option == "columns" and "/" not in scope:  # only with this format do shared columns replace a header
        values["format"] = "csv" if text.strip() else ""
    if not scope:
        return values
    kept = [answer for answer in state[FILE_OPTIONS] if answer.scope != scope or answer.option not in values]
    return {FILE_OPTIONS.name: _format_answers([*kept, *(Answer(scope, *item) for item in values.items() if item[1])])}


# How to read the uploads. The scope of an answer is `{upload id}/{file name}`, or an upload id for all its files.
FILE_OPTIONS: Parameter[tuple[Answer, ...]] = Parameter(
    "file_options", mark_message("File options"), (), Codec(_parse_answers, _format_answers), edit=_edit_answer
)
FILE_SCOPE = Parameter("file_scope", mark_message("File"), "", create_text_codec(1000))
DATASET_SIZE = Parameter(
    "dataset_size",
    mark_message("Image size"),
    None,
    codecs.IMAGE_SIZE_CODEC,
    edit=lambda _state, _key, text: {"dataset_size": text},
)
# These four answer for all files that a link names, or for the first upload if it names none.
COLUMNS = Parameter("columns", mark_message("CSV columns"), "", create_text_codec(400))
DECIMAL = Parameter("decimal", mark_message("Decimal mark"), "", create_choice_codec(("", ".", ",")))
FORMAT = Parameter("format", mark_message("Format"), "", create_choice_codec(("", *FORMAT_TITLES)))
ENCODING = Parameter("encoding", mark_message("Encoding"), "", Codec(lambda text: text and validate_encoding(text)))
LINK_OPTIONS = {parameter.name: parameter for parameter in (FORMAT, ENCODING, COLUMNS, DECIMAL)}
STRICT = Parameter("strict", mark_message("Plausibility check"), True, codecs.FLAG_CODEC)
DATASET_IDS: Parameter[tuple[str, ...]] = Parameter(
    "dataset_id",
    mark_message("Annotation files"),
    (),
    codecs.create_list_codec(codecs.UPLOAD_ID_CODEC),
    resets=(STRICT, FILE_SCOPE),
)
DATASET = Parameter(
    "dataset", mark_message("Boxes"), "example", create_choice_codec(("example", "upload", "proposals"))
)
DIAGNOSIS = Parameter("diagnosis", mark_message("Diagnosis"), False, codecs.FLAG_CODEC)
LEVELS = Parameter("levels", mark_message("Stride"), "backbone", create_choice_codec(LEVEL_NAMES))
CANONICAL_SCALE = Parameter("canonical_scale", mark_message("FPN canonical scale"), 224, create_integer_codec(1, 4096))
CANONICAL_LEVEL = Parameter("canonical_level", mark_message("FPN canonical level"), 4, create_integer_codec(2, 5))
ANCHOR_SIZES: Parameter[tuple[float, ...]] = Parameter(
    "anchor_sizes",
    mark_message("Anchor sizes"),
    (),
    Codec(
        lambda text: validate_anchor_sizes(text) if text.strip() else (),
        lambda sizes: ",".join(map(codecs.format_number, sizes)),
    ),
)
# These override `resize`, `backbone` and `layer`, which opening a box on Explore may have to change.
AUDIT_RESIZE: Parameter[InputSize | None] = Parameter(
    "audit_resize",
    mark_message("Input size"),
    None,
    codecs.create_optional_codec(Codec(validate_input_size, format_input_size)),
    edit=lambda _state, _key, text: {"audit_resize": text},
)
AUDIT_LAYER = Parameter("audit_layer", mark_message("Layer"), "", settings.LAYER.codec)
AUDIT_BACKBONE = Parameter(
    "audit_backbone",
    mark_message("Backbone"),
    "",
    codecs.create_keyword_codec([""], settings.BACKBONE.codec),
    resets=(AUDIT_LAYER,),
)

AUDIT_PARAMETERS: tuple[Parameter[Any], ...] = (
    *(DATASET, DATASET_IDS, DATASET_SIZE, FILE_OPTIONS, FILE_SCOPE, COLUMNS, DECIMAL, FORMAT, ENCODING, STRICT),
    *(DIAGNOSIS, LEVELS, CANONICAL_SCALE, CANONICAL_LEVEL, ANCHOR_SIZES, AUDIT_RESIZE, AUDIT_BACKBONE, AUDIT_LAYER),
)


@dataclass(frozen=True)
class Question:
    """What an `AmbiguousInputError` asks. It stands in for the value of each request below."""

    cause: InputError
    option: OptionName
    choices: tuple[str, ...]
    preview: tuple[str, ...]
    scopes: tuple[str, ...]
    is_implausible: bool


@dataclass(frozen=True)
class BoxesRequest(InputRequest["BoxSet | Question"]):
    """The boxes of some uploads, or an image's proposals, or else the generated example."""

    label = mark_message("Reading the boxes")

    dataset_ids: tuple[str, ...] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is immutable)
    proposals_image: ImageRequest | None = None

    @property
    def upload_ids(self) -> frozenset[str]:
        return super().upload_ids | frozenset(self.dataset_ids)


@dataclass(frozen=True)
class AuditRequest(InputRequest[AuditOverview | Question]):
    label = mark_message("Measuring the boxes")

    boxes: BoxesRequest
    settings: AuditSettings


@dataclass(frozen=True)
class ComparisonRequest(InputRequest[Comparison | Question]):
    label = mark_message("Comparing the settings")
    is_optional = True

    boxes: BoxesRequest
    detector: Detector
    extra_size: InputSize | None = None  # compared beside the standard input sizes


@dataclass(frozen=True, eq=False)
class Crop:
    """The surroundings of one box in its own image."""

    image_id: str  # `{upload id}/{file name}`, as in a link; the upload id is empty for the `--images` directory
    image_size: Size
    pixels: Array  # H×W×3 uint8
    area: Box  # in image pixels


@dataclass(frozen=True)
class CropsRequest(InputRequest[Mapping[int, Crop]]):
    """The crop of each worst box whose image is available, by the box's index."""

    label = mark_message("Reading the images")
    is_optional = True

    audit: AuditRequest


@dataclass(frozen=True)
class PerBoxTableRequest(InputRequest[bytes]):
    """The CSV file with one row a box. As a request, it counts against the server's memory budget."""

    label = mark_message("Measuring the boxes")

    audit: AuditRequest


def get_boxes_request(state: AppState, environment: Environment) -> BoxesRequest | None:
    """Return the request for the state's boxes, or None while it names uploads and this tab has none of them."""
    if state[DATASET] == "proposals":
        return BoxesRequest(proposals_image=sources.get_image_request(state, environment))
    if state[DATASET] == "example":
        return BoxesRequest()
    # Columns that came with a link must not replace the header of whichever file is uploaded.
    options = ReadOptions(state[DATASET_SIZE], state[STRICT], list_answers(state), overrides_detection=False)
    dataset_ids = tuple(upload_id for upload_id in state[DATASET_IDS] if upload_id in environment.uploads)
    return BoxesRequest(dataset_ids, options) if dataset_ids else None


def list_answers(state: AppState) -> tuple[Answer, ...]:
    link_answers = (Answer("", name, state[parameter].strip()) for name, parameter in LINK_OPTIONS.items())
    return (*(answer for answer in link_answers if answer.value), *state[FILE_OPTIONS])


def get_file_changes(state: AppState, environment: Environment, upload_ids: Sequence[str]) -> Changes:
    """Return the changes to the uploads `upload_ids`. A link's answers are bound to the files that it named."""
    changes = {DATASET.name: "upload" if upload_ids else "example", DATASET_IDS.name: ",".join(upload_ids)}
    earlier_ids = state[DATASET_IDS]
    if not earlier_ids and state[DATASET] == "upload":  # the link waits for its first file
        return changes | {STRICT.name: state.format_value(STRICT)}
    values = {option: value for scope, option, value in list_answers(state) if not scope}
    answers = []
    for upload_id in earlier_ids:
        upload = environment.uploads.get(upload_id)
        is_sole_file = upload is not None and len(earlier_ids) == len(upload.file_names) == 1
        for option, value in values.items():
            if upload and is_sole_file and (option != "columns" or values.get("format") == "csv"):
                answers.append(Answer(f"{upload_id}/{upload.file_names[0]}", option, value))
            elif len(earlier_ids) == 1 or (option, value) != ("format", "csv"):
                answers.append(Answer(upload_id, option, value))
    # An upload that the tab lacks keeps its answers, since uploading it again gives the same id.
    removed_ids = (environment.uploads.keys() & earlier_ids) - set(upload_ids)
    kept = [answer for answer in (*answers, *state[FILE_OPTIONS]) if answer.scope.partition("/")[0] not in removed_ids]
    return changes | dict.fromkeys(LINK_OPTIONS, "") | {FILE_OPTIONS.name: _format_answers(kept)}


def apply_audit_backbone(state: AppState, environment: Environment) -> AppState:
    """Return `state` with the audit's own backbone and layer, if it has them, as the shared ones."""
    if not state[AUDIT_BACKBONE]:
        return state
    audit_state = state.replace_values({settings.BACKBONE: state[AUDIT_BACKBONE], settings.LAYER: state[AUDIT_LAYER]})
    try:
        sources.get_backbone(audit_state, environment)
    except InputError:  # a link may name a layer that the backbone lacks
        return audit_state.replace_values({settings.LAYER: ""})
    return audit_state


def get_audit_settings(state: AppState, environment: Environment) -> AuditSettings:
    audit_state = apply_audit_backbone(state, environment)
    backbone = sources.get_backbone(audit_state, environment)
    model = environment.model if audit_state[settings.BACKBONE] == "model" else None
    default_resize = (model.resize_limits if model else None) or DEFAULT_RESIZE_RULE
    return AuditSettings(
        replace(
            (model.audited if model else None) or Detector(),
            backbone=backbone,
            canonical_scale=state[CANONICAL_SCALE],
            canonical_level=state[CANONICAL_LEVEL],
            anchor_sizes=state[ANCHOR_SIZES],
        ),
        state[AUDIT_RESIZE] or state[settings.RESIZE] or default_resize,
        backbone.stride if state[LEVELS] == "backbone" else validate_levels(state[LEVELS]),
        settings.get_state_method(state),
        state[settings.GRID],
    )


def get_audit_request(state: AppState, environment: Environment) -> AuditRequest | None:
    boxes = get_boxes_request(state, environment)
    return AuditRequest(boxes, get_audit_settings(state, environment)) if boxes else None


def get_comparison_request(audit: AuditRequest) -> ComparisonRequest:
    resize = audit.settings.resize
    return ComparisonRequest(audit.boxes, audit.settings.detector, None if isinstance(resize, str) else resize)
