"""The numbers on By hand: typed values keep every digit, and computed values are rounded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from roi_viz.arrays import Array
from roi_viz.io.matrices import format_cell_value
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import CHARACTER_WIDTH, MIN_FONT_SIZE, Labels, fit_font_size

FONT_SIZE = 26
_LABEL_WIDTH, _LABEL_HEIGHT = 0.9, 0.45  # as fractions of a cell
_MAX_PANEL_HEIGHT = 400  # in CSS pixels, in a 1366×768 window


@dataclass(frozen=True)
class NumberFormat:
    typed_values: dict[float, type[np.floating]]  # with the dtype that determines each one's digits

    @classmethod
    def from_arrays(cls, *arrays: Array) -> Self:
        """Return the format that leaves the values of `arrays` unrounded."""
        return cls({value: array.dtype.type for array in arrays for value in array.ravel().tolist()})

    def format_number(self, value: float, max_decimals: int = 4) -> str:
        if dtype := self.typed_values.get(value):
            return str(int(value)) if value.is_integer() else format_cell_value(dtype(value))
        exponent = math.floor(math.log10(abs(value))) if value else 0
        # float32 holds seven digits, and a small value keeps its two leading ones.
        return format_cell_value(round(value, max(min(max_decimals, 6 - exponent), 1 - exponent, 0)))

    def format_label(self, value: float, max_length: int) -> str:
        """Return at most `max_length` characters: with fewer decimals if computed, and else ending in an ellipsis."""
        for max_decimals in (2, 1):
            if len(text := self.format_number(value, max_decimals)) - text.count(".") / 2 <= max_length:
                return text
        return text if len(text) <= max_length + 1 else f"{text[: max_length - 1]}…"

    def create_label_formatter(self, shape: Sequence[int], panel_width: float) -> Callable[[float], str]:
        """Return `format_label` for the cells of an H×W panel, about `panel_width` pixels wide at 1366×768."""
        cell_size = min(panel_width / shape[1], _MAX_PANEL_HEIGHT / shape[0])
        max_length = max(int(cell_size * _LABEL_WIDTH / CHARACTER_WIDTH / MIN_FONT_SIZE), 3)
        return partial(self.format_label, max_length=max_length)

    def build_labels(self, heatmap: Heatmap, panel_width: float, size: float = FONT_SIZE) -> list[Labels]:
        """Return the heatmap's values at a font size of at most `size`. See `create_label_formatter`."""
        format_label = self.create_label_formatter(heatmap.values.shape, panel_width)
        return group_labels_by_length(heatmap.build_labels(None, size, format_label))


def build_input_labels(plane: Array, panel_width: float, size: float = FONT_SIZE) -> Sequence[Labels]:
    """Return the labels of an H×W plane of typed values. They are cached, because a drag does not change them."""
    return _build_input_labels(plane.tobytes(), plane.dtype.str, plane.shape, panel_width, size)


def group_labels_by_length(labels: Labels) -> list[Labels]:
    """Return one shape for each text length, so that a long number does not shrink the others."""
    indices_by_length: dict[int, list[int]] = {}
    for index, text in enumerate(labels.texts):
        indices_by_length.setdefault(max(len(text), 2), []).append(index)
    return [_select_labels(labels, indices) for indices in indices_by_length.values()]


@lru_cache(maxsize=64)
def _build_input_labels(
    data: bytes, dtype: str, shape: tuple[int, ...], panel_width: float, size: float
) -> Sequence[Labels]:
    plane = np.frombuffer(data, dtype).reshape(shape)
    return tuple(NumberFormat.from_arrays(plane).build_labels(Heatmap.from_plane(plane), panel_width, size))


def _select_labels(labels: Labels, indices: list[int]) -> Labels:
    texts = [labels.texts[index] for index in indices]
    return replace(
        labels,
        points=labels.points[indices],
        texts=texts,
        colors=[labels.colors[index] for index in indices],
        halo_colors=[labels.halo_colors[index] for index in indices],
        max_size=fit_font_size([*set(texts)], _LABEL_WIDTH, _LABEL_HEIGHT),
    )
