"""The editable table of the backbone "Your layers"."""

from itertools import count

from roi_viz import limits
from roi_viz.errors import InputError, get_choice
from roi_viz.i18n import gettext, mark_message
from roi_viz.models import custom
from roi_viz.models.catalog import ARCHITECTURES, get_architecture_backbone
from roi_viz.pages.codecs import Codec, create_integer_codec
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import Block, Group, Paragraph, Table, TableRow, Text, create_toolbar
from roi_viz.scene.controls import Button, Control, Field, Option, Select
from roi_viz.scene.text import Changes

type _Row = dict[str, int | str]

DEFAULT_ARCHITECTURE = "vgg16"
_COLUMN_LABELS = {
    "name": mark_message("Name"),
    "kind": mark_message("Kind"),
    "kernel": mark_message("Kernel"),
    "stride": mark_message("Stride"),
    "padding": mark_message("Padding"),
    "dilation": mark_message("Dilation"),
    "rounding": mark_message("Rounding"),
}


def get_layer_table(state: AppState) -> str:
    """Return the state's layers as written in a link, or the default architecture's if it has none."""
    return state[LAYERS] or custom.format_layer_table(get_architecture_backbone(DEFAULT_ARCHITECTURE))


def edit_layer_table(state: AppState, key: str, text: str) -> Changes:
    """Return the changes for one action in the editor, or raise `InputError` if the table would be invalid.

    Args:
        key: `start` with an architecture's name as `text`, `add`, `remove` with a row's index as `text`, or
            `{row index},{column}` with the cell's new value as `text`.
    """
    if key == "start":
        get_choice(ARCHITECTURES, text, "backbone")
        return {LAYERS.name: custom.format_layer_table(get_architecture_backbone(text)), "layer": ""}
    rows = _list_rows(state)
    parse_index = create_integer_codec(0, len(rows) - 1).parse
    if key == "add":
        rows.append({"name": _choose_unused_name(rows), "kernel": 3, "padding": 1})
    elif key == "remove":
        del rows[parse_index(text)]
    else:
        index, _, column = key.partition(",")
        if column == "name" and not text.strip():
            raise InputError("A layer needs a name.")
        rows[parse_index(index)][column] = text
    return {LAYERS.name: custom.format_layer_table(custom.build_custom_backbone(rows))}


def build_layer_editor(state: AppState) -> Block:
    """Return the buttons that reset the table, the table, and the button that extends it."""
    rows = _list_rows(state)
    start_buttons = [
        Button(f"start-{name}", gettext(architecture.title), {f"{LAYERS.name}:start": name})
        for name, architecture in ARCHITECTURES.items()
    ]
    header = create_toolbar(Text("start-label", [Paragraph(gettext("Start from"), "note")]), *start_buttons)
    table = Table(
        "layer-editor",
        [*(gettext(_COLUMN_LABELS[column]) for column in custom.COLUMNS), ""],
        [_build_table_row(index, row, is_only_row=len(rows) == 1) for index, row in enumerate(rows)],
    )
    is_full = len(rows) >= limits.MAX_CUSTOM_LAYERS
    add_button = Button("add-layer", gettext("Add row"), {f"{LAYERS.name}:add": ""}, is_disabled=is_full)
    note = gettext("A number may be a pair, height x width, such as 1x7. Padding may be “same”.")
    footer = create_toolbar(add_button, Text("layer-note", [Paragraph(note, "note")]))
    backbone = custom.build_custom_backbone(rows)
    totals = gettext("Total stride {stride}, receptive field {field} px")
    summary = Paragraph(totals.format(stride=backbone.stride, field=backbone.receptive_field), "heading")
    return Group("column", [header, Text("layer-totals", [summary]), table, footer], "layer-table")


def _normalize_layer_table(text: str) -> str:
    return text and custom.format_layer_table(custom.parse_layer_table(text))


def _list_rows(state: AppState) -> list[_Row]:
    return custom.list_layer_rows(custom.parse_layer_table(get_layer_table(state)))


def _choose_unused_name(rows: list[_Row]) -> str:
    # "conv5" also names the group of "conv5.1", so prefixes count as used.
    used_names = {str(row["name"]).partition(".")[0] for row in rows}
    return next(name for number in count(len(rows) + 1) if (name := f"conv{number}") not in used_names)


def _build_table_row(index: int, row: _Row, is_only_row: bool) -> TableRow:
    controls: list[Control] = []
    for column, value in row.items():
        control_id = f"{LAYERS.name}:{index},{column}"
        label = gettext("{column} of layer {number}").format(column=gettext(_COLUMN_LABELS[column]), number=index + 1)
        if column in custom.CHOICES:
            options = [Option(choice, choice) for choice in custom.CHOICES[column]]
            controls.append(Select(control_id, label, str(value), options, is_label_hidden=True))
        else:
            width = 14 if column == "name" else 5
            controls.append(Field(control_id, label, str(value), width=width, is_label_hidden=True))
    removal = {f"{LAYERS.name}:remove": str(index)}
    tooltip = gettext("Remove {layer}").format(layer=row["name"])
    return TableRow(
        [*controls, Button(f"remove-layer-{index}", "×", removal, is_disabled=is_only_row, tooltip=tooltip)]
    )


LAYERS = Parameter("layers", mark_message("Your layers"), "", Codec(_normalize_layer_table), edit=edit_layer_table)
