"""The numbers that a lesson's text may name. Each is computed from a state, so a card follows the user's edits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import parse_qsl

import numpy as np

from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.arrays import Array, Cell
from roi_viz.errors import InputError
from roi_viz.explanation import Explanation
from roi_viz.io.source_image import SourceImage
from roi_viz.models.features import FeatureMap
from roi_viz.models.fields import ReceptiveField
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.pages import settings, sources
from roi_viz.pages.by_hand import matrix_state
from roi_viz.pages.inputs import Environment
from roi_viz.pages.links import apply_changes
from roi_viz.pages.panels import Selection, clamp_cell
from roi_viz.pages.receptive_field.selection import get_target
from roi_viz.pages.state import AppState
from roi_viz.scene.formatting import (
    format_coordinate,
    format_range,
    format_signed,
    format_size,
    format_tuple,
    format_value,
)

UNAVAILABLE = "…"


@dataclass(frozen=True)
class LessonContext:
    """What the variables read. On an image it holds only geometry, so a card never waits for a backbone."""

    state: AppState
    environment: Environment

    @cached_property
    def explanation(self) -> Explanation:
        state, environment = self.state, self.environment
        image = sources.get_image_request(state, environment)
        resizing = compute_resizing(image.size, state[settings.RESIZE] or DEFAULT_RESIZE_RULE)
        backbone = sources.get_backbone(state, environment)
        zeros = np.broadcast_to(np.float32(0), (1, *backbone.output_size(*resizing.padded_size)))
        return Explanation(
            SourceImage(np.zeros((1, 1, 3), np.uint8), image.size, image.key),
            resizing,
            backbone,
            FeatureMap(zeros, ""),
            sources.get_box(state, environment),
            settings.get_state_method(state),
            state[settings.GRID],
        )

    @cached_property
    def roi(self) -> PooledRoI:
        is_matrix = self.state[settings.PAGE] == "hand"
        return matrix_state.get_pooling_inputs(self.state)[2] if is_matrix else self.explanation.roi

    @property
    def bin_index(self) -> int:
        return Selection.from_state(self.state, self.roi).bin_index

    @property
    def bin_box(self) -> list[float]:
        return [*self.roi.bin_boxes[self.roi.unravel_bin(self.bin_index)].tolist()]

    @property
    def cell(self) -> Cell:
        return clamp_cell(self.state[settings.CELL] or self.argmax_cell, self.roi.map_size)

    @property
    def argmax_cell(self) -> Cell:
        if (cell := self.roi.get_argmax_cell(self.bin_index)) is None:
            raise InputError("This bin has no maximum.")
        return cell

    @property
    def input_gradient(self) -> Array:
        boxes = filter(None, (self.roi.box, self.state[matrix_state.SECOND_REGION]))
        output_gradient = matrix_state.get_output_gradient(self.state)
        return np.asarray(sum(replace(self.roi, box=box).backward(output_gradient) for box in boxes))

    @property
    def roi_rounded_to_even(self) -> PooledRoI:
        x1, y1, x2, y2 = np.round(self.roi.scaled_box).tolist()
        return replace(self.roi, box=(x1, y1, x2, y2), stride=1)

    @property
    def field(self) -> ReceptiveField:
        cells = get_target(self.state, self.environment).select_cells(self.explanation)
        return ReceptiveField(self.explanation.backbone, cells)


@dataclass(frozen=True)
class LessonVariable:
    """A value for `str.format`, whose format specification is a query string of changes to the state."""

    context: LessonContext
    compute: Callable[[LessonContext], object]

    def __format__(self, query: str) -> str:
        context = self.context
        if query:
            state, _ = apply_changes(context.state, dict(parse_qsl(query, keep_blank_values=True)))
            context = LessonContext(state, context.environment)
        try:
            return str(self.compute(context))
        except InputError:
            return UNAVAILABLE


def build_lesson_variables(state: AppState, environment: Environment) -> dict[str, LessonVariable]:
    context = LessonContext(state, environment)
    return {name: LessonVariable(context, compute) for name, compute in _VARIABLES.items()}


def _format_rows(values: Array) -> str:
    return " / ".join(" ".join(map(format_value, row)) for row in values.tolist())


_VARIABLES: dict[str, Callable[[LessonContext], object]] = {
    "image_size": lambda context: format_size(context.explanation.image.size),
    "input_size": lambda context: format_size(context.explanation.resizing.size),
    "map_size": lambda context: format_size(context.roi.map_size),
    "size_ratio": lambda context: f"{context.roi.map_size[0]}/{context.explanation.resizing.size[0]}",
    "stride": lambda context: format_coordinate(context.roi.stride),
    "grid": lambda context: format_size(context.roi.grid),
    "input_box": lambda context: format_tuple(context.roi.box),
    "scaled_box": lambda context: format_tuple(context.roi.scaled_box),
    "cells": lambda context: format_tuple(context.roi.cells),
    "columns": lambda context: context.roi.cells[2] - context.roi.cells[0] + 1,
    "rows": lambda context: context.roi.cells[3] - context.roi.cells[1] + 1,
    "cells_rounded_to_even": lambda context: format_tuple(context.roi_rounded_to_even.box),
    "output_rounded_to_even": lambda context: _format_rows(context.roi_rounded_to_even.values),
    "column_ranges": lambda context: " ".join(f"[{x1:g}, {x2:g})" for x1, _, x2, _ in context.roi.bin_boxes[0]),
    "bin_number": lambda context: context.bin_index + 1,
    "bin_rows": lambda context: format_range(*context.bin_box[1::2]),
    "bin_columns": lambda context: format_range(*context.bin_box[::2]),
    "bin_value": lambda context: format_value(float(context.roi.values.flat[context.bin_index])),
    "argmax_row": lambda context: context.argmax_cell[0],
    "argmax_column": lambda context: context.argmax_cell[1],
    "output": lambda context: _format_rows(context.roi.values),
    "first_row": lambda context: _format_rows(context.roi.values[:1]),
    "empty_bin_count": lambda context: context.roi.empty_bin_count,
    "repeated_bin_count": lambda context: context.roi.repeated_bin_count,
    "cell_row": lambda context: context.cell[0],
    "cell_column": lambda context: context.cell[1],
    "cell_gradient": lambda context: format_value(float(context.input_gradient[context.cell])),
    "gradient_cell_count": lambda context: np.count_nonzero(context.input_gradient),
    "iou": lambda context: f"{measure_roi_error(context.roi).iou[0]:.2f}",
    "center_shift": lambda context: "({}, {})".format(
        *map(format_signed, measure_roi_error(context.roi).centre_shift[0])
    ),
    "pyramid_level": lambda context: assign_boxes_to_levels(np.array([context.roi.box]))[0],
    "field_width": lambda context: context.field.size[1],
    "field_widths": lambda context: " → ".join(map(str, context.field.widths)),
}
