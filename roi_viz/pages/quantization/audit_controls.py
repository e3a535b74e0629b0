"""The Audit tab's toolbar, and the controls that settle how a file is read."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz.analysis.audit_settings import describe_input_size, format_input_size, validate_input_size
from roi_viz.i18n import gettext, mark_message
from roi_viz.io.annotations.options import ENCODING_TITLES, FORMAT_TITLES
from roi_viz.pages import settings, sources, toolbar
from roi_viz.pages.inputs import Environment, Inputs
from roi_viz.pages.quantization import datasets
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
_AUTOMATIC = {"": mark_message("Automatic")}
_DECIMAL_LABELS = {".": mark_message("Point: 1,234.5"), ",": mark_message("Comma: 1.234,5")}


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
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
            else _build_file_controls(state, environment)
        ),
        toolbar.build_select(state, datasets.LEVELS, level_labels),
        Select("audit_resize", gettext("Input"), format_input_size(audit.resize), size_options),
        toolbar.build_method_select(state),
        toolbar.build_grid_select(state),
        Menu("more", gettext("More settings"), folded),
    ]


def build_question(state: AppState, question: Question) -> Group:
    """Return why the files cannot be audited yet, their first rows, and the control that answers."""
    titles = {"format": FORMAT_TITLES, "encoding": ENCODING_TITLES, "decimal": _DECIMAL_LABELS}.get(question.option, {})
    controls: list[Block] = []
    if titles:
        options = [Option(choice, gettext(titles[choice])) for choice in question.choices]
        parameter = {"format": datasets.FORMAT, "encoding": datasets.ENCODING}.get(question.option, datasets.DECIMAL)
        options = [replace(option, changes={parameter.name: option.value}) for option in options]
        value = state[parameter] if state[parameter] in question.choices else ""
        choose = Option("", gettext("Choose…"), {parameter.name: ""})
        controls.append(Select("answer", gettext(parameter.label), value, [choose, *options]))
    if question.option == "columns":
        controls.append(replace(_build_columns_field(state), id="columns:answer", submit_label=gettext("Apply")))
    if question.option == "picture_size" or (question.is_implausible and state[datasets.DATASET_SIZE]):
        controls.append(replace(_build_size_field(state), id="dataset_size:answer", submit_label=gettext("Apply")))
    if question.is_implausible:
        controls.append(Button("audit-anyway", gettext("Audit them as they are"), {"strict": "0"}))
    paragraphs = [Paragraph(str(question.cause), "warning", "roi-question")]
    if question.preview:
        paragraphs.append(Paragraph("\n".join(question.preview), "code", "roi-preview"))
    return create_column(Text("question", paragraphs), create_toolbar(*controls))


def _build_file_controls(state: AppState, environment: Environment) -> list[Block]:
    upload_ids = [upload_id for upload_id in state[datasets.DATASET_IDS] if upload_id in environment.uploads]
    files = []
    for upload_id in upload_ids:
        other_ids = ",".join(other for other in upload_ids if other != upload_id)
        removal = {"dataset_id": other_ids} | ({} if other_ids else {"dataset": "example", "dataset_size": ""})
        files.append(UploadedFile(upload_id, shorten_text(environment.uploads[upload_id].name, 24), removal))
    tooltip = gettext(
        "COCO, Pascal VOC, YOLO, LabelMe, CVAT, Label Studio, KITTI, DOTA or CSV. A .zip may hold the images too."
    )
    label = gettext("Add files") if files else gettext("Upload annotations")
    upload = Upload("annotations", label, is_multiple=True, files=files, tooltip=tooltip)
    if not files or state[datasets.DATASET] != "upload":
        return [upload]
    encodings = _AUTOMATIC | ENCODING_TITLES
    encodings.setdefault(state[datasets.ENCODING], state[datasets.ENCODING])
    reading: list[Block] = [
        toolbar.build_select(state, datasets.FORMAT, _AUTOMATIC | FORMAT_TITLES),
        toolbar.build_select(state, datasets.ENCODING, encodings),
        _build_size_field(state),
        _build_columns_field(state),
        toolbar.build_select(state, datasets.DECIMAL, _AUTOMATIC | _DECIMAL_LABELS),
        toolbar.build_select(state, datasets.STRICT, {"1": mark_message("On"), "0": mark_message("Off")}),
    ]
    return [upload, Menu("reading", gettext("File options"), reading)]


def _build_layer_select(state: AppState, environment: Environment) -> Select:
    backbone = sources.get_backbone(state, environment)
    shared = {"backbone": state[settings.BACKBONE], "audit_backbone": ""}
    options = [
        Option(name, name, shared | {"layer": name}) for name in dict.fromkeys((*backbone.layer_names, backbone.layer))
    ]
    return Select("layer", gettext("Layer"), backbone.layer, options)


def _build_size_field(state: AppState) -> Field:
    label, value = gettext("Image size (height x width)"), state.format_value(datasets.DATASET_SIZE)
    return Field("dataset_size", label, value, placeholder="480x640")


def _build_columns_field(state: AppState) -> Field:
    return Field(
        "columns:text", gettext("CSV columns"), state[datasets.COLUMNS], width=24, placeholder="label,x1,y1,x2,y2"
    )
