"""The window of an upsampling layer: a transposed convolution, an interpolation or a pixel shuffle."""

from dataclasses import dataclass, replace
from typing import Literal, override

import numpy as np

from roi_viz.arrays import Array
from roi_viz.models.layers import AxisReceptiveField, Window

type Interpolation = Literal["nearest", "nearest_half_pixel", "linear", "cubic"]

_TAP_COUNTS = {"nearest": 1, "nearest_half_pixel": 1, "linear": 2, "cubic": 4}


@dataclass(frozen=True)
class UpsamplingWindow(Window):
    """Input cell `j` contributes to the `kernel` output cells from `j·factor - padding_before` on."""

    factor: int = 1

    @override
    def compute_output_length[Length: (int, Array)](self, length: Length) -> Length:
        output_length: Length = (length - 1) * self.factor + self.kernel - self.padding_before - self.padding_after
        return output_length

    @override
    def get_input_range(self, cells: range) -> range:
        start = -((self.kernel - 1 - cells.start - self.padding_before) // self.factor)
        return range(start, (cells.stop - 1 + self.padding_before) // self.factor + 1)

    @override
    def extend_field(self, field: AxisReceptiveField) -> AxisReceptiveField:
        """Return a bound that holds for all cells; their fields repeat with a period of `factor`."""
        stride = field.stride // self.factor
        start = field.start + (self.padding_before - self.kernel + 1) * stride
        return replace(field, stride=stride, start=start, size=field.size + (self.kernel - 1) * stride)

    @override
    def backpropagate_counts(self, counts: Array, length: int) -> Array:
        padded = np.pad(counts, ((self.padding_before, length * self.factor + self.kernel), (0, 0)))
        return np.asarray(sum(padded[tap :: self.factor][:length] for tap in range(self.kernel)))


def create_interpolation_window(interpolation: Interpolation | None, old_length: int, new_length: int) -> Window | None:
    """Return the window of a resize along one axis, or None if it is not an upsampling by a whole factor."""
    if new_length == old_length:
        return Window()
    factor = -(-new_length // old_length)
    cropped_count = factor * old_length - new_length
    # A feature pyramid upsamples n cells to 2n - 1, which with `nearest` equals doubling them and dropping the last.
    is_regular = cropped_count == 0 or (interpolation, factor, cropped_count) == ("nearest", 2, 1)
    if interpolation is None or not is_regular or factor == 1 or (interpolation == "cubic" and factor % 2):
        return None
    tap_count = _TAP_COUNTS[interpolation]
    kernel = tap_count * factor - (factor % 2 if tap_count > 1 else 0)
    padding = (kernel - factor) // 2
    return UpsamplingWindow(kernel, 1, padding, padding + cropped_count, factor=factor)
