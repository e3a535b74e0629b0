"""The controls, and the responses to the pointer, that Forward and Backward share."""

from collections.abc import Sequence

from roi_viz import limits
from roi_viz.arrays import Array, Box
from roi_viz.i18n import gettext
from roi_viz.io.matrices import format_cell_value
from roi_viz.ops.methods import METHODS
from roi_viz.pages import panels, settings, toolbar
from roi_viz.pages.by_hand import matrix_state
from roi_viz.pages.by_hand.matrix_state import CHANNEL, GRID, MATRIX, METHOD, REGION, STRIDE
from roi_viz.pages.codecs import format_number
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import Block, Menu, Table, TableRow
from roi_viz.scene.controls import Button, Field, Option, Select, Slider
from roi_viz.scene.formatting import format_size
from roi_viz.scene.text import Changes
from roi_viz.teaching.presets import PRESETS

COMMON_GRIDS = ((1, 1), (1, 2), (1, 3), (2, 2), (2, 3), (3, 3), (4, 4), (7, 7))
PLAY_INTERVAL_MS = 1200


def build_toolbar(state: AppState, _inputs: Inputs, extra_controls: Sequence[Block] = ()) -> Sequence[Block]:
    stride_tooltip = gettext("The region is divided by this, as a box is on its way to the feature map.")
    more_settings: list[Block] = [
        toolbar.build_grid_fields(state, GRID),
        Field(STRIDE.name, gettext("Stride"), str(state[STRIDE]), "number", 4, (1, 64), tooltip=stride_tooltip),
        _build_comparison_button(state),
    ]
    grid_options = [Option(GRID.codec.format(grid), format_size(grid)) for grid in sorted({*COMMON_GRIDS, state[GRID]})]
    return [
        _build_matrix_select(state),
        _build_matrix_editor(state),
        _build_method_select(state),
        Select(GRID.name, gettext("Grid"), state.format_value(GRID), grid_options),
        build_region_field(REGION.name, REGION.label, state[REGION]),
        *extra_controls,
        Menu("more", gettext("More settings"), more_settings),
    ]


def build_region_field(parameter_name: str, label: str, box: Box) -> Field:
    tooltip = gettext("x1, y1, x2, y2. At stride 1, x is a column and y is a row.")
    text = ", ".join(map(format_number, box))
    return Field(parameter_name, gettext(label), text, width=11 if len(text) <= 14 else 17, tooltip=tooltip)


def build_cell_editor(parameter: Parameter[str], plane: Array, title: str) -> Table:
    """Return a table with one field for each cell of the H×W `plane`, edited through `parameter.edit`."""
    template = gettext("{table}, row {row}, column {column}")
    texts = [[format_cell_value(value) for value in values] for values in plane]
    widths = [max(*map(len, column), 4) + 1 for column in zip(*texts, strict=True)]

    def build_field(row: int, column: int) -> Field:
        label = template.format(table=gettext(parameter.label), row=row, column=column)
        field_id = f"{parameter.name}:{row},{column}"
        return Field(field_id, label, texts[row][column], width=widths[column], is_label_hidden=True)

    columns = range(len(widths))
    rows = [TableRow([str(row), *(build_field(row, column) for column in columns)]) for row in range(len(plane))]
    return Table(f"{parameter.name}-editor", ["", *map(str, columns)], rows, title)


def build_figure_controls(state: AppState, bin_index: int) -> list[Block]:
    """Return the slider that plays through the bins, the method's options, and the choice of channel."""
    matrix, channel, roi = matrix_state.get_pooling_inputs(state)
    bounds = (1, roi.grid[0] * roi.grid[1])
    slider = Slider(settings.BIN.name, gettext("Bin"), bin_index + 1, bounds, play_interval_ms=PLAY_INTERVAL_MS)
    options = [Option(str(index), str(index)) for index in range(len(matrix))]
    channels = [Select(CHANNEL.name, gettext("Channel"), str(channel), options, "segments")] if len(matrix) > 1 else []
    return [slider, *channels, *toolbar.build_method_options(state, METHOD)]


def resolve_point(state: AppState, _inputs: Inputs, point: Point) -> Changes:
    _, _, roi = matrix_state.get_pooling_inputs(state)
    if point.panel in ("matrix", "input-gradient"):
        return panels.select_map_point(roi, point.x, point.y)
    return panels.select_output_point(roi.grid, point.x, point.y)


def _build_matrix_select(state: AppState) -> Select:
    options = [
        Option(name, gettext(preset.title), matrix_state.build_matrix_changes(name)) for name, preset in PRESETS.items()
    ]
    if state[MATRIX] in PRESETS:
        return Select("preset", gettext("Matrix"), state[MATRIX], options)
    own = Option("own", gettext("Your own"), {MATRIX.name: state[MATRIX]})
    return Select("preset", gettext("Matrix"), own.value, [*options, own])


def _build_matrix_editor(state: AppState) -> Menu:
    matrix, channel, _ = matrix_state.get_pooling_inputs(state)
    title = gettext("Channel {number}").format(number=channel) if len(matrix) > 1 else ""
    paste_field = Field(
        f"{MATRIX.name}:paste",
        gettext("Paste from a spreadsheet, or NumPy's printout"),
        "",
        "multiline",
        48,
        placeholder=gettext("Up to {side}×{side} numbers. An empty line starts a new channel.").format(
            side=limits.MAX_MATRIX_SIDE
        ),
        submit_label=gettext("Use this matrix"),
    )
    return Menu(
        "matrix-menu", gettext("Edit or paste"), [build_cell_editor(MATRIX, matrix[channel], title), paste_field]
    )


def _build_method_select(state: AppState) -> Select:
    """Return all methods in one list: comparing conventions is the purpose of this page."""
    common = toolbar.build_method_select(state, METHOD)
    options = [option for option in common.options if option.value.startswith(("roi_pool", "roi_align"))]
    listed = {option.value for option in options}
    options += [Option(name, gettext(method.title)) for name, method in METHODS.items() if name not in listed]
    tooltip = gettext("Used by: {users}").format(users=gettext(METHODS[state[METHOD]].used_by))
    return Select(METHOD.name, common.label, common.value, options, tooltip=tooltip)


def _build_comparison_button(state: AppState) -> Button:
    is_shown = (state[MATRIX], state[METHOD]) == ("falling", "blocks")
    changes = {
        **matrix_state.build_matrix_changes("falling"),
        GRID.name: "2x3",
        METHOD.name: "adaptive" if is_shown else "blocks",
        settings.BIN.name: "1",
    }
    label = gettext("Now show Adaptive on it") if is_shown else gettext("Where Blocks and Adaptive differ")
    tooltip = gettext("A rising input hides that their bins differ; a falling one shows it.")
    return Button("compare-blocks", label, changes, tooltip=tooltip)
