"""Where the rows and columns of a feature map lie in a tensor: on two axes, or as tokens along one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from roi_viz.arrays import Array, Size

type Shape = tuple[int, ...]

MAX_STRIDE = 128
MAX_EXTRA_TOKENS = 8  # class, distillation and register tokens
TOKEN_STRIDES = (4, 7, 8, 12, 14, 16, 28, 32, 64)


@dataclass(frozen=True)
class Layout:
    """The position of a grid of `size` cells in a tensor. Tokens are in row-major order, from `first_token` on."""

    row_axis: int
    column_axis: int
    size: Size
    first_token: int = 0

    @property
    def has_tokens(self) -> bool:
        return self.row_axis == self.column_axis

    @property
    def axes(self) -> set[int]:
        return {self.row_axis, self.column_axis}

    @property
    def token_range(self) -> range:
        return range(self.first_token, self.first_token + math.prod(self.size))

    def move_axes(self, get_new_axis: Callable[[int], int]) -> Layout:
        return replace(self, row_axis=get_new_axis(self.row_axis), column_axis=get_new_axis(self.column_axis))

    def apply_reshape(self, old_shape: Shape, new_shape: Shape) -> Layout | None:
        """Return the layout after a row-major reshape, or None if it splits an axis of the grid."""
        height, width = self.size
        # An axis is identified by its length and by the number of elements between its neighboring indices.
        new_axes = {(length, math.prod(new_shape[axis + 1 :])): axis for axis, length in enumerate(new_shape)}
        column_step = math.prod(old_shape[self.column_axis + 1 :])
        row_step = column_step * width if self.has_tokens else math.prod(old_shape[self.row_axis + 1 :])
        token_count = old_shape[self.row_axis] if self.has_tokens else height * width
        row_axis, column_axis = new_axes.get((height, row_step)), new_axes.get((width, column_step))
        if token_count == height * width and row_axis is not None and column_axis not in (None, row_axis):
            return Layout(row_axis, new_axes[width, column_step], self.size)
        if row_step == column_step * width and (token_axis := new_axes.get((token_count, column_step))) is not None:
            return Layout(token_axis, token_axis, self.size, self.first_token)
        return None

    def count_channels(self, shape: Shape) -> int | None:
        """Return the channel count, or None if more than one other axis, such as attention heads, is longer than 1."""
        lengths = [length for axis, length in enumerate(shape) if axis not in self.axes and length != 1]
        return math.prod(lengths) if len(lengths) <= 1 else None

    def extract_map(self, values: Array) -> Array:
        """Return the grid's cells as a new C×H×W float32 array."""
        if self.has_tokens:
            cells = np.moveaxis(values, self.row_axis, -1)[..., self.first_token : self.token_range.stop]
        else:
            cells = np.moveaxis(values, (self.row_axis, self.column_axis), (-2, -1))
        return np.array(cells, np.float32, order="C").reshape(-1, *self.size)


def infer_layout(shape: Shape, input_size: Size, stride: int | None = None) -> tuple[Layout, int] | None:
    """Return the layout and the stride of a tensor from its shape alone, or None if it is not a feature map.

    Args:
        shape: 1×C×H×W, 1×H×W×C, 1×N×C or N×1×C. Extra tokens are assumed to come first.
        stride: the stride, if it is known from another input size.
    """
    if len(shape) == 4 and shape[0] == 1:
        for axis in (2, 1):
            size = shape[axis], shape[axis + 1]
            candidate = stride or round(input_size[1] / max(size[1], 1))
            is_pooled = size == (1, 1) and not stride
            if not is_pooled and 1 <= candidate <= MAX_STRIDE and size in _list_map_sizes(input_size, candidate):
                return Layout(axis, axis + 1, size), candidate
    elif len(shape) == 3 and 1 in shape[:2]:
        axis = 1 if shape[0] == 1 else 0
        exact_strides = [step for step in TOKEN_STRIDES if input_size[0] % step == input_size[1] % step == 0]
        for candidate in [stride] if stride else exact_strides:
            for size in _list_map_sizes(input_size, candidate):
                if 0 <= (extra_count := shape[axis] - math.prod(size)) <= MAX_EXTRA_TOKENS:
                    return Layout(axis, axis, size, extra_count), candidate
    return None


def _list_map_sizes(input_size: Size, stride: int) -> list[Size]:
    """Return the map sizes that rounding up or down gives, the largest first."""
    heights, widths = ((math.ceil(length / stride), length // stride) for length in input_size)
    return [size for size in product(heights, widths) if min(size) > 0]
