"""The Audit tab's toolbar, and the controls that settle how a file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from roi_viz.analysis.audit.anchors import format_anchor_sizes, list_anchor_sizes
from roi_viz.analysis.audit.settings import describe_input_size, format_input_size, validate_input_size
from roi_viz.i18n import gettext, mark_message
from roi_viz.io.annotations.options import ENCODING_TITLES, FORMAT_TITLES
from roi_viz.pages import settings, sources, toolbar
from roi_viz.pages.detectors import detector_choice
from roi_viz.pages.detectors.pipeline.view import THRESHOLD_PARAMETERS
from roi_viz.pages.inputs import Environment, Inputs
from roi_viz.pages.quantization import datasets
from roi_viz.pages.quantization.audit_diagnosis import select_detector
from roi_viz.pages.quantization.audit_tables import shorten_text
from roi_viz.pages.quantization.datasets import Question
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Block, Group, Menu, Paragraph, Text, create_column, create_toolbar
from roi_viz.scene.controls import Button, Field, Option, Select, Upload, UploadedFile

INPUT_SIZES = ("400", "faster_rcnn", "torchvision", "1200", "none")
_DATASET_LABELS = {
    "example": mark_message("Generated"),
    "upload": mark_message("Your files"),
    "proposals": mark_message("Proposals"),
}
_DECIMAL_LABELS = {".": mark_message("Point: 1,234.5"), ",": mark_message("Comma: 1.234,5")}
_CHOICE_TITLES = {"format": FORMAT_TITLES, "encoding": ENCODING_TITLES, "decimal": _DECIMAL_LABELS}


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    if state[datasets.DIAGNOSIS]:
        return _build_diagnosis_toolbar(state, inputs)
    environment, audit_state = inputs.environment, datasets.apply_audit_backbone(state, inputs.environment)
    audit = datasets.get_audit_settings(state, environment)
    sizes = dict.fromkeys([*map(validate_input_size, INPUT_SIZES), audit.resize])
    size_options = [Option(format_input_size(size), describe_input_size(size)) for size in sizes]
    level_labels = {name: name for name in datasets.LEVEL_NAMES} | {"fpn": "FPN"}
    level_labels["backbone"] = mark_message("Backbone's")
    backbone_select = toolbar.build_backbone_select(audit_state, environment)
    backbone_options = [
        replace(option, changes={**(option.changes or {}), "layer": "", "audit_backbone": ""})
        for option in backbone_select.options
    ]
    folded: list[Block] = [
        replace(backbone_select, options=backbone_options),
        _build_layer_select(audit_state, environment),
        Field(
            "audit_resize:text",
            gettext("Any input size"),
            state.format_value(datasets.AUDIT_RESIZE),
            placeholder="640x1024",
        ),
        Field(
            datasets.ANCHOR_SIZES.name,
            gettext(datasets.ANCHOR_SIZES.label),
            state.format_value(datasets.ANCHOR_SIZES),
            width=24,
            placeholder=format_anchor_sizes(list_anchor_sizes(audit.detector.anchors)),
        ),
        toolbar.build_method_list(state),
        *toolbar.build_method_options(state),
        toolbar.build_grid_fields(state),
        create_toolbar(
            Field(
                "canonical_scale",
                gettext("FPN canonical scale"),
                str(state[datasets.CANONICAL_SCALE]),
                "number",
                6,
                (1, 4096),
            ),
            Field(
                "canonical_level",
                gettext("FPN canonical level"),
                str(state[datasets.CANONICAL_LEVEL]),
                "number",
                4,
                (2, 5),
            ),
        ),
    ]
    return [
        toolbar.build_select(state, datasets.DATASET, _DATASET_LABELS),
        *(
            toolbar.build_image_controls(state, environment)
            if state[datasets.DATASET] == "proposals"
            else _build_file_controls(state, inputs)
        ),
        toolbar.build_select(state, datasets.LEVELS, level_labels),
        Select("audit_resize", gettext("Input"), format_input_size(audit.resize), size_options),
        toolbar.build_method_select(state),
        Menu("more", gettext("More settings"), folded),
    ]


def _build_diagnosis_toolbar(state: AppState, inputs: Inputs) -> list[Block]:
    detector_state, is_upload = select_detector(state), state[datasets.DATASET] == "upload"
    defaults = detector_choice.get_config(detector_state, inputs.environment).settings
    options = [Option(name, gettext(_DATASET_LABELS[name])) for name in ("example", "upload")]
    fields = [
        Field(
            parameter.name,
            gettext(parameter.label),
            state.format_value(parameter),
            width=8,
            placeholder=str(getattr(defaults, parameter.name)),
        )
        for parameter in THRESHOLD_PARAMETERS
    ]
    return [
        Select(datasets.DATASET.name, gettext(datasets.DATASET.label), "upload" if is_upload else "example", options),
        *_build_file_controls(state, inputs),
        detector_choice.build_detector_select(detector_state, inputs.environment, is_upload),
        Menu(
            "more",
            gettext("More settings"),
            [*fields, detector_choice.build_replacement_select(detector_state, inputs.environment)],
        ),
    ]


def build_question(state: AppState, question: Question) -> Group:
    """Return why the files cannot be audited yet, their first rows, and the control that answers."""
    controls: list[Block] = []
    if question.option in _CHOICE_TITLES:
        scopes = dict(zip(question.choices, cycle(question.scopes), strict=False))
        controls.append(_build_answer_select(state, "answer", question.option, scopes, gettext("Choose…")))
    if question.option == "columns":
        controls.append(
            replace(_build_columns_field(state, "answer", question.scopes[0]), submit_label=gettext("Apply"))
        )
    is_conflict = len(question.scopes) > 1  # the size may let two formats be compared
    if question.option == "picture_size" or is_conflict or (question.is_implausible and state[datasets.DATASET_SIZE]):
        controls.append(replace(_build_size_field(state), id="dataset_size:answer", submit_label=gettext("Apply")))
    if question.is_implausible:
        controls.append(Button("audit-anyway", gettext("Audit them as they are"), {"strict": "0"}))
    paragraphs = [Paragraph(str(question.cause), "warning", "roi-question")]
    if question.preview:
        paragraphs.append(Paragraph("\n".join(question.preview), "code", "roi-preview"))
    return create_column(Text("question", paragraphs), create_toolbar(*controls))


def _build_file_controls(state: AppState, inputs: Inputs) -> list[Block]:
    environment = inputs.environment
    upload_ids = [upload_id for upload_id in state[datasets.DATASET_IDS] if upload_id in environment.uploads]
    request = datasets.get_boxes_request(state, environment)
    boxes = inputs.get(request) if request else None
    files = []
    for upload_id in upload_ids:
        other_ids = [other for other in upload_ids if other != upload_id]
        removal = {
            **datasets.get_file_changes(state, environment, other_ids),
            **({} if other_ids else {"dataset_size": ""}),
        }
        name = shorten_text(environment.uploads[upload_id].name, 24)
        is_empty = boxes is not None and not isinstance(boxes, Question) and upload_id in boxes.empty_sources
        files.append(
            UploadedFile(upload_id, gettext("{name} (no boxes)").format(name=name) if is_empty else name, removal)
        )
    tooltip = gettext(
        "COCO, Pascal VOC, YOLO, LabelMe, CVAT, Label Studio, KITTI, DOTA, Hugging Face JSON Lines, "
        "Ultralytics NDJSON, VIA, CreateML, BDD100K or CSV. A .zip may hold the images too."
    )
    label = gettext("Add files") if files else gettext("Upload annotations")
    upload = Upload("annotations", label, is_multiple=True, files=files, tooltip=tooltip)
    if not files or state[datasets.DATASET] != "upload":
        return [upload]
    scopes = _list_scopes(state, environment, upload_ids)
    scope = state[datasets.FILE_SCOPE] if state[datasets.FILE_SCOPE] in scopes else next(iter(scopes))
    reading: list[Block] = [
        Select(
            datasets.FILE_SCOPE.name,
            gettext(datasets.FILE_SCOPE.label),
            scope,
            [Option(*item) for item in scopes.items()],
        ),
        *(
            _build_answer_select(state, f"file-{option}", option, dict.fromkeys(titles, scope), gettext("Automatic"))
            for option, titles in _CHOICE_TITLES.items()
        ),
        _build_columns_field(state, "menu", scope),
        _build_size_field(state),
        toolbar.build_select(state, datasets.STRICT, {"1": mark_message("On"), "0": mark_message("Off")}),
    ]
    return [upload, Menu("reading", gettext("File options"), reading)]


def _list_scopes(state: AppState, environment: Environment, upload_ids: Sequence[str]) -> dict[str, str]:
    """Return the title of each `Answer.scope` that the menu offers."""
    answered = [answer.scope for answer in datasets.list_answers(state)]
    scopes = {"": gettext("All files")} if "" in answered else {}
    for upload_id in upload_ids:
        upload = environment.uploads[upload_id]
        if len(upload.file_names) != 1 or upload_id in answered:
            scopes[upload_id] = gettext("All of {name}").format(name=shorten_text(upload.name, 40))
        for scope in (*(f"{upload_id}/{name}" for name in upload.file_names), *answered):
            if scope.startswith(f"{upload_id}/"):
                scopes[scope] = shorten_text(scope.partition("/")[2], 40)
    return scopes


def _get_answer(state: AppState, option: str, scopes: Sequence[str]) -> str:
    answers = reversed(datasets.list_answers(state))
    return next((answer.value for answer in answers if answer.option == option and answer.scope in scopes), "")


def _build_answer_select(
    state: AppState, control_id: str, option: str, scopes: Mapping[str, str], prompt: str
) -> Select:
    """Return the control for `option`. `scopes` has each choice, and the `Answer.scope` that it is set for."""
    value, first_scope = _get_answer(state, option, list(scopes.values())), next(iter(scopes.values()))
    titles = {"": prompt} | {choice: gettext(_CHOICE_TITLES[option][choice]) for choice in scopes}
    titles.setdefault(value, value)
    options = [
        Option(
            choice,
            title,
            {f"{datasets.FILE_OPTIONS.name}:{control_id}:{option}:{scopes.get(choice, first_scope)}": choice},
        )
        for choice, title in titles.items()
    ]
    return Select(control_id, gettext(datasets.LINK_OPTIONS[option].label), value, options)


def _build_layer_select(state: AppState, environment: Environment) -> Select:
    backbone = sources.get_backbone(state, environment)
    shared = {"backbone": state[settings.BACKBONE], "audit_backbone": ""}
    options = [
        Option(name, name, shared | {"layer": name}) for name in dict.fromkeys((*backbone.layer_names, backbone.layer))
    ]
    return Select("layer", gettext("Layer"), backbone.layer, options)


def _build_size_field(state: AppState) -> Field:
    label, value = (
        gettext("Image size for every file without one (height x width)"),
        state.format_value(datasets.DATASET_SIZE),
    )
    return Field("dataset_size", label, value, placeholder="480x640")


def _build_columns_field(state: AppState, control_id: str, scope: str) -> Field:
    field_id, value = (
        f"{datasets.FILE_OPTIONS.name}:{control_id}:columns:{scope}",
        _get_answer(state, "columns", [scope]),
    )
    return Field(field_id, gettext("CSV columns"), value, width=24, placeholder="label,x1,y1,x2,y2")
