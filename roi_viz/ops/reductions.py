"""The reduction of an operator: how the cells or samples of a bin become one value, and its backward pass.

Each reduction has a direct kernel, which reads the input box by box, and a batch kernel, whose setup pays off only for
many boxes. Values, argmax indices and the gradient of the output are K×C×h×w, stored channels last.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, override

import numpy as np
from numpy.typing import DTypeLike

from roi_viz.arrays import Array, Size
from roi_viz.ops import batch_max, batch_sum, direct_max, direct_sum
from roi_viz.ops.direct_sum import GradientSource
from roi_viz.ops.plan import Plan

type Shape = tuple[int, ...]

ALWAYS_DIRECT_BOX_COUNT = 4
ALWAYS_DIRECT_CHANNEL_COUNT = 4  # for sums: with so few channels, building a sparse matrix would be most of the work
DIRECT_SETUP_VALUES = 100_000  # setting up one box takes as long as reading this many values
# Sums of up to this many boxes and this many channels never import SciPy, which the browser does not have.
NUMPY_ONLY_COUNT = 64


class Reduction(ABC):
    """The base class of the reductions. `batch` is N×C×H×W, and `batch_indices` holds the image of each box."""

    takes_maximum: ClassVar[bool] = True

    @abstractmethod
    def forward(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        """Return the pooled values."""

    def find_argmax(self, batch: Array, plan: Plan, batch_indices: Array) -> Array | None:
        """Return the indices that `backward` needs, or None if the reduction is linear."""
        return None

    def select_taps(self, plan: Plan, argmax: Array | None) -> tuple[Plan, Array | int, Array | int]:
        """Return a plan whose taps add up to the values, and which of its bin's y and x tap rows each value uses."""
        return plan, 0, 0

    @abstractmethod
    def backward(self, grad: Array, argmax: Array | None, plan: Plan, batch_indices: Array, shape: Shape) -> Array:
        """Return the gradient of an input of `shape`, from that of the values and the result of `find_argmax`."""


@dataclass(frozen=True)
class CellMaximum(Reduction):
    """The maximum over a bin's cells. An argmax index is the cell `row * W + column`, or -1 if there is none."""

    skips_nan: bool = False

    @override
    def forward(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        compute = direct_max.compute_maxima if _is_direct_faster(batch.shape, plan) else batch_max.compute_maxima
        return _to_channels_first(compute(batch, plan, batch_indices, self.skips_nan))

    @override
    def find_argmax(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        find = direct_max.find_argmax if _is_direct_faster(batch.shape, plan) else batch_max.find_argmax
        return _to_channels_first(find(batch, plan, batch_indices, self.skips_nan))

    @override
    def backward(self, grad: Array, argmax: Array | None, plan: Plan, batch_indices: Array, shape: Shape) -> Array:
        assert argmax is not None
        return batch_max.scatter_gradient(grad, argmax, batch_indices, shape)


@dataclass(frozen=True)
class WeightedSum(Reduction):
    """The sum of a bin's taps: the mean of its cells, of its samples or of the bilinear surface."""

    takes_maximum = False

    @override
    def forward(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        return _reduce_sums(batch, plan, batch_indices, lambda sums: sums, batch.dtype)

    @override
    def backward(self, grad: Array, argmax: Array | None, plan: Plan, batch_indices: Array, shape: Shape) -> Array:
        def get_gradient(boxes: Array | slice, channels: slice, _size: Size) -> Array:
            return grad[boxes, channels].transpose(0, 2, 3, 1)

        return _backpropagate_sums(get_gradient, grad, plan, batch_indices, shape)


@dataclass(frozen=True)
class SampleMaximum(Reduction):
    """The maximum over a bin's bilinear samples. An argmax index is `y << 32 | x`, counted in the bin's samples.

    Args:
        separates_taps: take the maximum over the four weighted terms of each sample, not their sum, as ONNX does.
    """

    separates_taps: bool = False

    @override
    def forward(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        def take_maximum(samples: Array) -> Array:
            row_maxima = batch_max.fold_maximum(np.moveaxis(_group_by_bin(samples, plan.grid), 2, 0))
            return np.asarray(row_maxima.max(axis=3))

        return _reduce_sums(batch, self._separate_samples(plan), batch_indices, take_maximum, batch.dtype)

    @override
    def find_argmax(self, batch: Array, plan: Plan, batch_indices: Array) -> Array:
        def take_argmax(samples: Array) -> Array:
            by_bin = _group_by_bin(samples, plan.grid).transpose(0, 1, 3, 5, 2, 4)
            y, x = np.divmod(by_bin.reshape(*by_bin.shape[:4], -1).argmax(axis=4), by_bin.shape[5], dtype=np.int64)
            return np.asarray(y << 32 | x)

        return _reduce_sums(batch, self._separate_samples(plan), batch_indices, take_argmax, np.int64)

    @override
    def select_taps(self, plan: Plan, argmax: Array | None) -> tuple[Plan, Array, Array]:
        assert argmax is not None
        return self._separate_samples(plan), argmax >> 32, argmax & 0xFFFFFFFF

    @override
    def backward(self, grad: Array, argmax: Array | None, plan: Plan, batch_indices: Array, shape: Shape) -> Array:
        sample_plan, best_y, best_x = self.select_taps(plan, argmax)

        def get_gradient(boxes: Array | slice, channels: slice, size: Size) -> Array:
            bin_grad, y, x = (array[boxes, channels] for array in (grad, best_y, best_x))
            sample_grad = np.zeros((len(bin_grad), *size, bin_grad.shape[1]), grad.dtype)
            box, channel, row, column = np.ix_(*map(np.arange, bin_grad.shape))
            _group_by_bin(sample_grad, plan.grid)[box, row, y, column, x, channel] = bin_grad
            return sample_grad

        return _backpropagate_sums(get_gradient, grad, sample_plan, batch_indices, shape)

    def _separate_samples(self, plan: Plan) -> Plan:
        return Plan(plan.rows.separate_samples(self.separates_taps), plan.columns.separate_samples(self.separates_taps))


def _is_direct_faster(shape: Shape, plan: Plan) -> bool:
    """Return whether the boxes are few, or so far apart that a batch kernel would mostly copy unused cells."""
    batch_size, channel_count, height, width = shape
    if len(plan) <= ALWAYS_DIRECT_BOX_COUNT:
        return True
    setup_cells = (len(plan) - ALWAYS_DIRECT_BOX_COUNT) * DIRECT_SETUP_VALUES / max(channel_count, 1)
    if setup_cells > 2 * batch_size * height * width:
        return False
    (top, bottom), (left, right) = plan.rows.get_cell_range(), plan.columns.get_cell_range()
    tile_cells = int(bottom.max() - top.min()) * int(right.max() - left.min()) * min(batch_size, len(plan))
    return bool((bottom - top).astype(float) @ (right - left) + setup_cells < 2 * tile_cells)


def _should_sum_directly(shape: Shape, plan: Plan) -> bool:
    return max(len(plan), shape[1]) <= NUMPY_ONLY_COUNT or _is_direct_faster(shape, plan)


def _reduce_sums(
    batch: Array, plan: Plan, batch_indices: Array, reduce: Callable[[Array], Array], dtype: DTypeLike
) -> Array:
    """Return `reduce(sums)` for the weighted sums of `plan`."""
    allocate = np.zeros if plan.rows.is_quantized else np.empty  # the batch kernel skips quantized boxes off the map
    output = allocate((len(plan), *plan.grid, batch.shape[1]), dtype)

    def store_sums(boxes: Array | slice, channels: slice, sums: Array) -> None:
        output[boxes, :, :, channels] = reduce(sums)

    is_direct = batch.shape[1] <= ALWAYS_DIRECT_CHANNEL_COUNT or _should_sum_directly(batch.shape, plan)
    if output.size and not (is_direct and direct_sum.compute_sums(batch, plan, batch_indices, store_sums)):
        batch_sum.compute_sums(batch, plan, batch_indices, store_sums)
    return _to_channels_first(output)


def _backpropagate_sums(
    get_gradient: GradientSource, grad: Array, plan: Plan, batch_indices: Array, shape: Shape
) -> Array:
    batch_size, channel_count, height, width = shape
    input_grad = _to_channels_first(np.zeros((batch_size, height, width, channel_count), grad.dtype))
    is_direct = _should_sum_directly(shape, plan) and np.isfinite(grad).all()
    backpropagate = direct_sum.backpropagate_sums if is_direct else batch_sum.backpropagate_sums
    backpropagate(input_grad, plan, batch_indices, get_gradient)
    return input_grad


def _group_by_bin(samples: Array, grid: Size) -> Array:
    """Return a K×(h·S)×(w·T)×C array of samples as a K×h×S×w×T×C view."""
    box_count, height, width, channel_count = samples.shape
    return samples.reshape(box_count, grid[0], height // grid[0], grid[1], width // grid[1], channel_count)


def _to_channels_first(array: Array) -> Array:
    return array.transpose(0, 3, 1, 2)
