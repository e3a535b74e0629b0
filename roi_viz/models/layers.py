"""The description of a network: its layers in topological order, each naming its inputs."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from roi_viz.arrays import Array

INPUT_NAME = "<input>"  # the network input, among the names in `Layer.inputs`

type Activation = Literal["relu", "relu6", ""]


@dataclass(frozen=True)
class AxisReceptiveField:
    """Along one axis, cell `j` of a layer depends on the pixels `[start + j·stride, start + j·stride + size)`.

    The *lateral* paths are those that are downsampled least. They carry a cell's position, whereas the top-down path
    of a feature pyramid gives the same value to a whole block of cells.

    Attributes:
        lateral_stride: the largest stride on the lateral paths.
        margin_before, margin_after: the pixels at each end of the field that no lateral path reaches.
    """

    stride: int = 1
    start: int = 0
    size: int = 1
    lateral_stride: int = 1
    margin_before: int = 0
    margin_after: int = 0

    @property
    def center(self) -> float:
        """The center of cell 0's receptive field along the lateral paths, as a pixel index."""
        return self.start + (self.margin_before + self.size - self.margin_after - 1) / 2

    def get_pixel_range(self, cells: range) -> tuple[int, int]:
        """Return the half-open range of pixels that `cells` depend on, padding included."""
        return self.start + cells.start * self.stride, self.start + (cells.stop - 1) * self.stride + self.size

    def get_tile_range(self, cells: range) -> tuple[float, float]:
        """Return the range of pixels that `cells` tile: one stride each, centered on their receptive fields."""
        start = self.center + 0.5 + (cells.start - 0.5) * self.stride
        return start, start + (cells.stop - cells.start) * self.stride


@dataclass(frozen=True)
class Window:
    """The sliding window of a layer along one axis."""

    kernel: int = 1
    stride: int = 1
    padding_before: int = 0
    padding_after: int = 0
    dilation: int = 1
    ceil_mode: bool = False
    is_same: bool = False  # TensorFlow's SAME: `fit_to_length` sets the padding, which depends on the input length

    @property
    def span(self) -> int:
        """The dilated kernel size."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def end_padding(self) -> int:
        """`padding_after` plus the padding that `ceil_mode` implies, in which no window may start."""
        if not self.ceil_mode:
            return self.padding_after
        return max(min(self.padding_after + self.stride - 1, self.span - 1), self.padding_after)

    def compute_output_length[Length: (int, Array)](self, length: Length) -> Length:
        """Return the number of output cells for one input length, or for an integer array of them."""
        margin = -1 if self.is_same else self.padding_before + self.end_padding - self.span
        output_length: Length = (length + margin) // self.stride + 1
        return output_length

    def fit_to_length(self, length: int) -> Self:
        """Return this window with the `same` padding for an input of `length` cells. Other windows are unchanged."""
        if not self.is_same:
            return self
        total = max(self.span - (length % self.stride or self.stride), 0)
        return replace(self, padding_before=total // 2, padding_after=total - total // 2)

    def get_input_range(self, cells: range) -> range:
        """Return the input cells that the output `cells` read, padding included."""
        start = cells.start * self.stride - self.padding_before
        return range(start, start + (cells.stop - cells.start - 1) * self.stride + self.span)

    def extend_field(self, field: AxisReceptiveField) -> AxisReceptiveField:
        """Return the receptive field of this window's output, given that of its input."""
        return replace(
            field,
            stride=field.stride * self.stride,
            start=field.start - self.padding_before * field.stride,
            size=field.size + (self.span - 1) * field.stride,
            lateral_stride=max(field.lateral_stride, field.stride * self.stride),
        )

    def backpropagate_counts(self, counts: Array, length: int) -> Array:
        """Along the first axis, give each of `length` input cells the `counts` of the output cells that read it."""
        if self == Window():
            return counts
        extent = (len(counts) - 1) * self.stride + 1
        padded = np.zeros((max(extent + self.span, self.padding_before + length), counts.shape[1]))
        for tap in range(0, self.span, self.dilation):
            padded[tap : tap + extent : self.stride] += counts
        return padded[self.padding_before : self.padding_before + length]


@dataclass(frozen=True)
class Layer:
    name: str
    kind: Literal["conv", "pool", "merge", "other"]
    inputs: tuple[str, ...]
    rows: Window = Window()
    columns: Window = Window()
    activation: Activation = ""
    weight_prefix: str = ""  # of the convolution's tensors in the checkpoint
    norm_prefix: str = ""  # of its batch normalization's tensors

    @property
    def windows(self) -> tuple[Window, Window]:
        return self.rows, self.columns
