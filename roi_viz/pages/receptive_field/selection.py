"""Which cells of the feature map the page follows back, and the link parameters that choose them."""

import math
from dataclasses import dataclass
from typing import Self

from roi_viz.arrays import Box, Cell, Size
from roi_viz.explanation import ImageFeatures
from roi_viz.i18n import mark_message
from roi_viz.models.fields import CellRanges
from roi_viz.ops.methods import Method
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import codecs, settings, sources
from roi_viz.pages.inputs import Environment
from roi_viz.pages.panels import clamp_cell
from roi_viz.pages.state import AppState, Parameter

MAX_WINDOW_SIDE = 32
TARGET_LABELS = {
    "cell": mark_message("One cell"),
    "window": mark_message("A window"),
    "bin": mark_message("One bin"),
    "roi": mark_message("The whole box"),
}

TARGET = Parameter("target", mark_message("Field of"), "cell", codecs.create_choice_codec(TARGET_LABELS))
WINDOW = Parameter("window", mark_message("Window side"), 3, codecs.create_integer_codec(1, MAX_WINDOW_SIDE))
HIGHLIGHTED_LAYER = Parameter("lit", mark_message("Highlighted layer"), "", codecs.create_text_codec(200))
PARAMETERS = (TARGET, WINDOW, HIGHLIGHTED_LAYER)


@dataclass(frozen=True)
class WindowTarget:
    """A square of cells around `center`, by default the map's center."""

    center: Cell | None
    side: int

    def select_cells(self, features: ImageFeatures) -> CellRanges:
        height, width = map_size = features.feature_map.values.shape[1:]
        center = self.center if self.center and self.center == clamp_cell(self.center, map_size) else None
        top, left = (index - (self.side - 1) // 2 for index in center or (height // 2, width // 2))
        return range(top, top + self.side), range(left, left + self.side)


@dataclass(frozen=True)
class BoxTarget:
    """The cells under one bin of a box, or under all its bins if `bin_index` is None."""

    box: Box  # in image pixels
    method: Method
    grid: Size
    bin_index: int | None

    @classmethod
    def from_state(cls, state: AppState, environment: Environment) -> Self:
        bin_index = state[settings.BIN] - 1 if state[settings.BIN] <= math.prod(state[settings.GRID]) else 0
        box, method = sources.get_box(state, environment), settings.get_state_method(state)
        return cls(box, method, state[settings.GRID], bin_index if state[TARGET] == "bin" else None)

    def select_cells(self, features: ImageFeatures) -> CellRanges:
        box, stride = features.resizing.scale_box(self.box), features.backbone.stride
        roi = PooledRoI(features.feature_map.values[0], box, stride, self.grid, self.method)
        area = roi.footprint if self.bin_index is None else roi.bin_boxes[roi.unravel_bin(self.bin_index)]
        (x1, x2), (y1, y2) = sorted(area[::2].tolist()), sorted(area[1::2].tolist())
        first = clamp_cell((math.floor(y1), math.floor(x1)), roi.map_size)
        last = clamp_cell((max(math.ceil(y2) - 1, first[0]), max(math.ceil(x2) - 1, first[1])), roi.map_size)
        return range(first[0], last[0] + 1), range(first[1], last[1] + 1)


type Target = WindowTarget | BoxTarget


def has_box_target(state: AppState) -> bool:
    return state[TARGET] in ("bin", "roi")


def get_target(state: AppState, environment: Environment) -> Target:
    if has_box_target(state):
        return BoxTarget.from_state(state, environment)
    return WindowTarget(state[settings.CELL], state[WINDOW] if state[TARGET] == "window" else 1)


def get_cells_box(cells: CellRanges) -> Box:
    rows, columns = cells
    return columns.start, rows.start, columns.stop, rows.stop
