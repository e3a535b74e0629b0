"""Running a method on a batch: geometry, then channel mapping, then reduction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.ops import arguments
from roi_viz.ops.channel_mappings import AllChannels
from roi_viz.ops.methods import Method
from roi_viz.ops.plan import Plan
from roi_viz.ops.reductions import Reduction


@dataclass(frozen=True, eq=False)
class PoolingResult:
    """The result of `pool`. It keeps no reference to the input."""

    values: Array
    backpropagate: Callable[[Array], Any]  # `backward` without the validation
    plan: Plan | None = None  # None for a pyramid, which has one plan for each level

    def backward(self, grad: ArrayLike) -> Any:
        """Compute the gradient of the input, summed over all bins and boxes.

        Args:
            grad: the gradient of `values`, with their shape.

        Returns:
            An N×C×H×W array; for `multiscale_roi_align`, a list of one for each feature level.
        """
        output_grad = arguments.to_numeric_array(grad, "grad").astype(self.values.dtype, copy=False)
        if output_grad.shape != self.values.shape:
            raise InputError(
                "grad must have the shape of the pooled values, {expected_shape}, not {shape}.",
                expected_shape=self.values.shape,
                shape=output_grad.shape,
            )
        return self.backpropagate(output_grad)


class PoolingCall:
    """One method applied to validated arguments: an N×C×H×W `batch`, K `batch_indices` and K×4 `boxes`."""

    def __init__(
        self, method: Method, batch: Array, batch_indices: Array, boxes: Array, grid: Size, scale: float
    ) -> None:
        map_size, dtype = (batch.shape[2], batch.shape[3]), arguments.get_geometry_dtype(batch)
        self.reduction, self.batch_indices = method.reduction, batch_indices
        group_count = method.channel_mapping.count_channel_groups(grid)
        channel_count, remainder = divmod(batch.shape[1], group_count)
        if remainder:
            raise InputError(
                "input has {channel_count} channels, but {method} needs a multiple of {group_count}: "
                "one group of channels for each bin of output_size.",
                channel_count=batch.shape[1],
                method=method.name,
                group_count=group_count,
            )
        arguments.check_output_size(len(boxes) * grid[0] * grid[1], batch, channel_count)
        self.plan = method.build_plan(boxes, scale, grid, map_size, dtype)
        self.mapping = method.channel_mapping(batch.shape, self.plan)
        self.batch = self.mapping.forward(arguments.to_float_array(batch))

    def forward(self) -> Array:
        """Return the K×C×h×w values."""
        return self.reduction.forward(self.batch, self.mapping.plan, self.batch_indices)

    def prepare_backward(self) -> Callable[[Array], Array]:
        """Return the function from the gradient of the values to that of the input. It does not keep the input."""
        argmax = self.reduction.find_argmax(self.batch, self.mapping.plan, self.batch_indices)
        return partial(_backpropagate_call, self.reduction, self.mapping, argmax, self.batch_indices)


def prepare_call(method: Method, input: ArrayLike, boxes: Any, output_size: Any, spatial_scale: Any) -> PoolingCall:
    """Validate the arguments that the public operators have in common."""
    batch = arguments.validate_batch(input)
    grid = arguments.validate_grid(output_size, "output_size")
    scale = arguments.validate_positive(spatial_scale, "spatial_scale")
    return PoolingCall(method, batch, *arguments.validate_rois(boxes, len(batch), scale), grid, scale)


def _backpropagate_call(
    reduction: Reduction, mapping: AllChannels, argmax: Array | None, batch_indices: Array, grad: Array
) -> Array:
    return mapping.backward(reduction.backward(grad, argmax, mapping.plan, batch_indices, mapping.shape))
