"""The link parameters of Forward and Backward, and the arrays that they describe."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.matrices import format_matrix, narrow_dtype, parse_cell_value, parse_matrix, widen_dtype
from roi_viz.ops.methods import METHODS
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import codecs, settings
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.panels import clamp_cell
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.text import Changes
from roi_viz.teaching.exercises.pooling import create_counting_gradient
from roi_viz.teaching.presets import PRESETS


def get_matrix(state: AppState) -> Array:
    """Return the state's C×H×W input."""
    return _load_matrix(state[MATRIX])


def get_pooling_inputs(state: AppState) -> tuple[Array, int, PooledRoI]:
    """Return the C×H×W input, the selected channel, and the region pooled on that channel."""
    matrix = get_matrix(state)
    channel = min(state[CHANNEL], len(matrix) - 1)
    method = settings.get_state_method(state, state[METHOD])
    return matrix, channel, PooledRoI(matrix[channel], state[REGION], state[STRIDE], state[GRID], method)


def get_output_gradient(state: AppState) -> Array:
    """Return the h×w gradient of the output: the typed numbers, and 1, 2, 3, … in the bins that they do not cover."""
    gradient = create_counting_gradient(state[GRID])
    if state[GRADIENT]:
        typed = _parse_matrix_cached(state[GRADIENT], limits.MAX_APP_GRID)[0, : len(gradient), : gradient.shape[1]]
        gradient = gradient.astype(typed.dtype)
        gradient[: typed.shape[0], : typed.shape[1]] = typed
    return gradient


def build_matrix_changes(text: str) -> Changes:
    """Return the changes that load a preset or a pasted matrix, with one region that covers all of it."""
    _, height, width = _load_matrix(text).shape
    return {
        MATRIX.name: text,
        REGION.name: codecs.format_box((0, 0, width - 1, height - 1)),
        SECOND_REGION.name: "",
        STRIDE.name: "1",
        settings.CELL.name: "",
    }


def normalize_selection(state: AppState, _inputs: Inputs) -> AppState:
    """Keep the channel, the bin and the cell within the matrix and the grid."""
    _, channel, roi = get_pooling_inputs(state)
    values: dict[Parameter[Any], Any] = {CHANNEL: channel}
    if settings.BIN in state.overrides and state[settings.BIN] > roi.grid[0] * roi.grid[1]:
        values[settings.BIN] = 1
    if (cell := state[settings.CELL]) and cell != clamp_cell(cell, roi.map_size):
        values[settings.CELL] = None
    return state.replace_values(values)


@lru_cache(maxsize=128)  # every frame of a drag reads the same text
def _parse_matrix_cached(text: str, max_side: int) -> Array:
    matrix = parse_matrix(text, max_side)
    matrix.flags.writeable = False
    return matrix


def _load_matrix(text: str) -> Array:
    return PRESETS[text].matrix if text in PRESETS else _parse_matrix_cached(text, limits.MAX_MATRIX_SIDE)


def _normalize_matrix(text: str) -> str:
    return text if text in PRESETS else format_matrix(_load_matrix(text))


def _normalize_gradient(text: str) -> str:
    return text and format_matrix(_parse_matrix_cached(text, limits.MAX_APP_GRID)[:1])


def _edit_matrix(state: AppState, key: str, text: str) -> Changes:
    """Handle the key `paste`, or `{row},{column}` for one cell of the selected channel."""
    if key == "paste":
        return build_matrix_changes(text)
    matrix, channel, _ = get_pooling_inputs(state)
    return {MATRIX.name: _replace_cell(matrix, channel, key, text)}


def _edit_gradient(state: AppState, key: str, text: str) -> Changes:
    return {GRADIENT.name: _replace_cell(get_output_gradient(state)[None], 0, key, text)}


def _replace_cell(matrix: Array, channel: int, key: str, text: str) -> str:
    """Return the link text of the C×H×W `matrix` with `text` in the cell `key`, which is `{row},{column}`."""
    match = re.fullmatch("([0-9]{1,2}),([0-9]{1,2})", key)
    if not match or not np.less(cell := (int(match[1]), int(match[2])), matrix.shape[1:]).all():
        raise InputError("There is no such cell.")
    edited = widen_dtype(matrix)
    edited[channel, *cell] = parse_cell_value(text)
    return format_matrix(narrow_dtype(edited))


MATRIX = Parameter("matrix", mark_message("Matrix"), "rising", codecs.Codec(_normalize_matrix), edit=_edit_matrix)
REGION: Parameter[Box] = Parameter("region", mark_message("Region"), (0, 0, 7, 4), codecs.BOX_CODEC)
SECOND_REGION: Parameter[Box | None] = Parameter(
    "region2", mark_message("Second region"), None, codecs.create_optional_codec(codecs.BOX_CODEC)
)
METHOD = Parameter("hand_method", mark_message("Method"), "blocks", codecs.create_choice_codec(METHODS))
GRID: Parameter[Size] = Parameter(
    "hand_grid", mark_message("Grid"), (2, 3), codecs.GRID_CODEC, edit=settings.create_grid_editor(lambda: GRID)
)
STRIDE = Parameter("hand_stride", mark_message("Stride"), 1, codecs.create_integer_codec(1, 64))
CHANNEL = Parameter(
    "hand_channel", mark_message("Channel"), 0, codecs.create_integer_codec(0, limits.MAX_MATRIX_CHANNELS - 1)
)
GRADIENT = Parameter(
    "gradient", mark_message("Output gradient"), "", codecs.Codec(_normalize_gradient), edit=_edit_gradient
)
PARAMETERS = (MATRIX, REGION, SECOND_REGION, METHOD, GRID, STRIDE, CHANNEL, GRADIENT)
