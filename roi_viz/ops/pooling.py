"""The public operators on one feature level, and `pool`, which runs any operator and its backward pass."""

from typing import Any

from numpy.typing import ArrayLike

from roi_viz.arrays import Array, Size
from roi_viz.errors import get_choice
from roi_viz.ops.execution import PoolingResult, prepare_call
from roi_viz.ops.methods import METHODS, POSITION_SENSITIVE_METHODS, get_method, set_options
from roi_viz.ops.pyramid import PYRAMID_OPERATORS


def pool(
    input: Any, boxes: Any, output_size: Any, spatial_scale: float = 1.0, method: str = "roi_pool", **options: Any
) -> PoolingResult:
    """Pool with any operator, and keep what its backward pass needs.

    Args:
        input: N×C×H×W feature maps; for "multiscale_roi_align", its `features`.
        boxes: as in `roi_pool`.
        output_size: as in `roi_pool`; for "spatial_pyramid_pool", its `levels`.
        spatial_scale: as in `roi_pool`.
        method: one of the nine single-plane methods, "ps_roi_pool", "ps_roi_align", "multiscale_roi_align" or
            "spatial_pyramid_pool".
        options: the operator's other arguments, such as `aligned`, `sampling_ratio` and `mode` for "roi_align".

    Returns:
        A record with the operator's `values` and the method `backward(grad)`.
    """
    methods = METHODS | POSITION_SENSITIVE_METHODS
    get_choice(methods | PYRAMID_OPERATORS, method, "method")
    if method in PYRAMID_OPERATORS:
        pyramid = PYRAMID_OPERATORS[method](input, boxes, output_size, spatial_scale, options)
        return PoolingResult(pyramid.forward(), pyramid.prepare_backward())
    call = prepare_call(set_options(methods[method], options), input, boxes, output_size, spatial_scale)
    return PoolingResult(call.forward(), call.prepare_backward(), call.plan)


def roi_pool(input: ArrayLike, boxes: Any, output_size: int | Size, spatial_scale: float = 1.0) -> Array:
    """Compute RoI max pooling as Caffe and torchvision do.

    Args:
        input: N×C×H×W feature maps.
        boxes: K×5 (batch index, x1, y1, x2, y2), or a list of one K×4 array for each image.
        output_size: the grid, as an int or (h, w).
        spatial_scale: the factor from the boxes' pixels to cells: 1 / stride.

    Returns:
        K×C×h×w values, stored channels last.
    """
    return prepare_call(METHODS["roi_pool"], input, boxes, output_size, spatial_scale).forward()


def roi_align(
    input: ArrayLike,
    boxes: Any,
    output_size: int | Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    mode: str = "avg",
) -> Array:
    """Compute RoIAlign as torchvision does.

    Args:
        input, boxes, output_size, spatial_scale: as in `roi_pool`.
        sampling_ratio: the number of samples in a bin on each axis; if not positive, about one in each cell.
        aligned: move the box back by half a cell, so that the samples fall where the box was drawn.
        mode: "avg" for the mean of a bin's samples, "max" for their maximum, or "onnx_max" for ONNX's maximum over
            the four weighted terms of each sample.

    Returns:
        K×C×h×w values, stored channels last.
    """
    method = get_method("roi_align", sampling_ratio=sampling_ratio, aligned=aligned, mode=mode)
    return prepare_call(method, input, boxes, output_size, spatial_scale).forward()


def ps_roi_pool(input: ArrayLike, boxes: Any, output_size: int | Size, spatial_scale: float = 1.0) -> Array:
    """Compute R-FCN's position-sensitive average pooling as torchvision does on the CPU.

    Args:
        input: N×(C·h·w)×H×W score maps. Output channel c of bin (i, j) reads input channel (c·h + i)·w + j.
        boxes, output_size, spatial_scale: as in `roi_pool`.

    Returns:
        K×C×h×w values, stored channels last.
    """
    return prepare_call(POSITION_SENSITIVE_METHODS["ps_roi_pool"], input, boxes, output_size, spatial_scale).forward()


def ps_roi_align(
    input: ArrayLike, boxes: Any, output_size: int | Size, spatial_scale: float = 1.0, sampling_ratio: int = -1
) -> Array:
    """Compute position-sensitive RoIAlign as torchvision does. It is always aligned.

    Args:
        input: N×(C·h·w)×H×W score maps, as in `ps_roi_pool`.
        boxes, output_size, spatial_scale, sampling_ratio: as in `roi_align`.

    Returns:
        K×C×h×w values, stored channels last.
    """
    method = set_options(POSITION_SENSITIVE_METHODS["ps_roi_align"], {"sampling_ratio": sampling_ratio})
    return prepare_call(method, input, boxes, output_size, spatial_scale).forward()
