"""Pooling at several scales: a feature pyramid (FPN) and a spatial pyramid (SPP-net)."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.ops import arguments
from roi_viz.ops.execution import PoolingCall
from roi_viz.ops.methods import get_method

type Backward = Callable[[Array], Array]


def multiscale_roi_align(
    features: Sequence[ArrayLike] | Mapping[str, ArrayLike],
    boxes: Any,
    image_sizes: ArrayLike,
    output_size: int | Size,
    sampling_ratio: int,
    canonical_scale: float = 224,
    canonical_level: int = 4,
) -> Array:
    """Compute RoIAlign on the pyramid level that suits each box's size, as torchvision's `MultiScaleRoIAlign` does.

    Args:
        features: one N×C×H×W array for each level, finest first, in a list or a dict.
        boxes: a list of one K×4 array (x1, y1, x2, y2) for each image, or K×5 with the batch index first.
        image_sizes: the (height, width) of each image, before padding. A level's stride is the power of two that is
            nearest to the largest height divided by the level's.
        output_size, sampling_ratio: as in `roi_align`.
        canonical_scale, canonical_level: a square box of `canonical_scale` pixels goes to level `canonical_level`.

    Returns:
        K×C×h×w values in the order of `boxes`, stored channels last.
    """
    options = {"sampling_ratio": sampling_ratio, "canonical_scale": canonical_scale, "canonical_level": canonical_level}
    return _prepare_feature_pyramid(features, boxes, output_size, 1, {"image_sizes": image_sizes, **options}).forward()


def spatial_pyramid_pool(
    input: ArrayLike, boxes: Any, levels: Sequence[int] = (1, 2, 4), spatial_scale: float = 1.0
) -> Array:
    """Pool each box with SPP-net's rule at several grid sizes, into one vector (He et al. 2014).

    Args:
        input, boxes, spatial_scale: as in `roi_pool`.
        levels: the side of each grid.

    Returns:
        K × (C · Σ level²) values: the flattened C×level×level results, in the order of `levels`.
    """
    return _prepare_spatial_pyramid(input, boxes, levels, spatial_scale, {}).forward()


def assign_boxes_to_levels(
    boxes: Array, canonical_scale: float = 224, canonical_level: int = 4, min_level: int = 2, max_level: int = 5
) -> Array:
    """Return the FPN level of each of the K×4 `boxes` (Lin et al. 2017, equation 1), as torchvision rounds it."""
    areas = np.abs((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))
    levels = np.floor(canonical_level + np.log2(np.sqrt(np.maximum(areas, 1e-30)) / canonical_scale) + 1e-6)
    return np.asarray(levels.clip(min_level, max_level), np.int64)


def infer_level(image_height: float, map_height: int) -> int:
    """Return the `k` for which torchvision pools a map with the scale 2⁻ᵏ. `image_height` is before padding."""
    return round(math.log2(image_height / map_height))


@dataclass(frozen=True)
class FeaturePyramidCall:
    """One call for each feature level, on the boxes that are assigned to it."""

    calls: list[PoolingCall]
    box_indices: list[Array]

    def forward(self) -> Array:
        first = self.calls[0]
        shape = sum(map(len, self.box_indices)), *first.plan.grid, first.batch.shape[1]
        output = np.empty(shape, first.batch.dtype).transpose(0, 3, 1, 2)
        for call, boxes in zip(self.calls, self.box_indices, strict=True):
            output[boxes] = call.forward()
        return output

    def prepare_backward(self) -> Callable[[Array], list[Array]]:
        return partial(self._backpropagate_levels, [call.prepare_backward() for call in self.calls], self.box_indices)

    @staticmethod
    def _backpropagate_levels(backwards: list[Backward], box_indices: list[Array], grad: Array) -> list[Array]:
        return [backward(grad[boxes]) for backward, boxes in zip(backwards, box_indices, strict=True)]


@dataclass(frozen=True)
class SpatialPyramidCall:
    """One call for each grid, on all boxes."""

    calls: list[PoolingCall]

    def forward(self) -> Array:
        outputs = [call.forward() for call in self.calls]
        return np.concatenate([output.reshape(len(output), math.prod(output.shape[1:])) for output in outputs], axis=1)

    def prepare_backward(self) -> Backward:
        shapes = [(call.batch.shape[1], *call.plan.grid) for call in self.calls]
        return partial(self._backpropagate_levels, [call.prepare_backward() for call in self.calls], shapes)

    @staticmethod
    def _backpropagate_levels(backwards: list[Backward], shapes: Sequence[tuple[int, ...]], grad: Array) -> Array:
        level_grads = np.split(grad, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
        levels = zip(backwards, level_grads, shapes, strict=True)
        return np.asarray(sum(backward(part.reshape(len(grad), *shape)) for backward, part, shape in levels))


def _prepare_feature_pyramid(
    features: Any, boxes: Any, output_size: Any, spatial_scale: Any, options: Mapping[str, Any]
) -> FeaturePyramidCall:
    settings: dict[str, Any] = {"image_sizes": [], "sampling_ratio": -1, "canonical_scale": 224, "canonical_level": 4}
    for option, value in options.items():
        get_choice(settings, option, "option")
        settings[option] = value
    if arguments.validate_positive(spatial_scale, "spatial_scale") != 1:
        raise InputError("multiscale_roi_align takes no spatial_scale: it infers each level's from image_sizes.")
    method = get_method("roi_align", sampling_ratio=settings["sampling_ratio"])
    canonical_scale = arguments.validate_positive(settings["canonical_scale"], "canonical_scale")
    canonical_level = arguments.validate_integer(settings["canonical_level"], "canonical_level", 0, 30)
    batches = _validate_features(features)
    levels = _infer_levels(batches, settings["image_sizes"])
    grid = arguments.validate_grid(output_size, "output_size")
    batch_indices, corners = arguments.validate_rois(boxes, len(batches[0]), 2.0 ** -min(levels))
    arguments.check_output_size(len(corners) * math.prod(grid), batches[0])
    assigned = assign_boxes_to_levels(corners, canonical_scale, canonical_level, levels[0], levels[-1]) - levels[0]
    box_indices = [np.flatnonzero(assigned == index) for index in range(len(batches))]
    calls = [
        PoolingCall(method, batch, batch_indices[indices], corners[indices], grid, 2.0**-level)
        for batch, level, indices in zip(batches, levels, box_indices, strict=True)
    ]
    return FeaturePyramidCall(calls, box_indices)


def _prepare_spatial_pyramid(
    input: Any, boxes: Any, levels: Any, spatial_scale: Any, options: Mapping[str, Any]
) -> SpatialPyramidCall:
    method = get_method("sppnet", **options)
    sides = arguments.to_numeric_array(levels, "levels")
    if sides.ndim != 1 or not sides.size:
        raise InputError("levels must be a sequence such as (1, 2, 4), not {value}.", value=quote_value(levels))
    grids = [(side, arguments.validate_integer(side, "levels", 1, limits.MAX_GRID)) for side in sides.tolist()]
    batch = arguments.validate_batch(input)
    scale = arguments.validate_positive(spatial_scale, "spatial_scale")
    batch_indices, corners = arguments.validate_rois(boxes, len(batch), scale)
    arguments.check_output_size(len(corners) * sum(map(math.prod, grids)), batch)
    return SpatialPyramidCall([PoolingCall(method, batch, batch_indices, corners, grid, scale) for grid in grids])


PYRAMID_OPERATORS: dict[str, Callable[..., FeaturePyramidCall | SpatialPyramidCall]] = {
    "multiscale_roi_align": _prepare_feature_pyramid,
    "spatial_pyramid_pool": _prepare_spatial_pyramid,
}


def _validate_features(features: Any) -> list[Array]:
    levels = list(features.values()) if isinstance(features, Mapping) else features
    if not (isinstance(levels, list | tuple) and levels):
        raise InputError("features must be a list or a dict with one N×C×H×W array for each level, finest first.")
    batches = [arguments.validate_batch(level, f"features[{index}]") for index, level in enumerate(levels)]
    if len({batch.shape[:2] for batch in batches}) > 1:
        raise InputError(
            "All features must have the same batch size and channel count, but their shapes are {shapes}.",
            shapes=quote_value([batch.shape for batch in batches], 200),
        )
    return batches


def _infer_levels(batches: list[Array], image_sizes: Any) -> list[int]:
    """Return log2 of each feature level's stride."""
    sizes = np.atleast_2d(arguments.to_numeric_array(image_sizes, "image_sizes"))
    if sizes.shape[1:] != (2,) or not (sizes.size and ((sizes >= 1) & (sizes <= 2**30)).all()):
        raise InputError(
            "image_sizes must hold the (height, width) of each image in pixels, not {value}.",
            value=quote_value(image_sizes),
        )
    levels = [infer_level(sizes[:, 0].max(), batch.shape[2]) for batch in batches]
    if levels != sorted(levels) or levels[-1] - levels[0] >= len(levels):
        raise InputError(
            "features and image_sizes give the strides {strides}. List the levels finest first, each with twice the "
            "stride of the one before.",
            strides=", ".join(f"{2.0**level:g}" for level in levels),
        )
    return levels
