"""Argument validation. Each function returns the normalized value or raises an `InputError`."""

import operator
from numbers import Integral
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import mark_message
from roi_viz.ops.plan import FloatType


def to_numeric_array(value: Any, name: str) -> Array:
    """Return `value` as an array of real numbers. A PyTorch tensor is detached from its graph first."""
    try:
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            if value.is_floating_point() and value.itemsize < 4:
                value = value.float()  # NumPy has no bfloat16
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError("{name} must be a regular array of numbers: {reason}", name=name, reason=error) from error
    if array.dtype.kind not in "biuf":
        raise InputError(
            "{name} must hold real numbers, not {dtype}. Convert it to float32.", name=name, dtype=array.dtype
        )
    return array


def to_float_array(array: Array) -> Array:
    """Return `array` in the dtype of its pooled values, without a copy if it has that dtype."""
    return array.astype(get_value_dtype(array), copy=False)


def get_value_dtype(array: Array) -> FloatType:
    """Return the smaller of float32 and float64 that holds the values of `array` exactly."""
    return np.float32 if np.can_cast(array.dtype, np.float32) else np.float64


def get_geometry_dtype(array: Array) -> FloatType:
    """Return the dtype of the bin arithmetic: as in torchvision, float64 only if `array` is float64."""
    return np.float64 if array.dtype.type is np.float64 else np.float32


def validate_batch(value: Any, name: str = "input") -> Array:
    """Return `value` as N×C×H×W feature maps."""
    batch = to_numeric_array(value, name)
    if batch.ndim != 4:
        raise InputError(
            "{name} must be N×C×H×W, not of shape {shape}. For one C×H×W map, pass {name}[None].",
            name=name,
            shape=batch.shape,
        )
    if 0 in batch.shape[2:]:
        raise InputError(
            "{name} of shape {shape} has no cells. Pass a map of at least 1×1.", name=name, shape=batch.shape
        )
    return batch


def validate_grid(value: Any, name: str) -> Size:
    """Return an integer or a pair as (height, width)."""
    try:
        height, width = map(operator.index, (value, value) if np.ndim(value) == 0 else value)
    except TypeError, ValueError:
        raise InputError(
            "{name} must be an integer or a pair (height, width), not {value}.", name=name, value=quote_value(value)
        ) from None
    if not (1 <= height <= limits.MAX_GRID and 1 <= width <= limits.MAX_GRID):
        raise InputError(
            "{name} must be from 1 to {limit} on each side, not {value}.",
            name=name,
            limit=limits.MAX_GRID,
            value=quote_value(value),
        )
    return height, width


def validate_positive(value: Any, name: str) -> float:
    """Return `value` as one positive, finite float."""
    number = to_numeric_array(value, name)
    if number.ndim or not 1e-9 <= float(number) <= 1e9:
        raise InputError(
            "{name} must be one positive, finite number, not {value}.", name=name, value=quote_value(value)
        )
    return float(number)


def validate_boxes(value: Any, name: str, scale: float = 1.0, column_count: int = 4) -> Array:
    """Return K×`column_count` float64 boxes that are finite and, times `scale`, fit a 32-bit index."""
    boxes = _convert_to_corners(value, name)
    if boxes.shape == (0,):
        return boxes.reshape(0, column_count)
    if boxes.ndim != 2 or boxes.shape[1] != column_count:
        if column_count == 4:
            raise InputError("{name} must be K×4 (x1, y1, x2, y2), not of shape {shape}.", name=name, shape=boxes.shape)
        raise InputError(
            "{name} must be K×5 (batch index, x1, y1, x2, y2) or a list of K×4 arrays, not of shape {shape}.",
            name=name,
            shape=boxes.shape,
        )
    is_valid = np.abs(boxes) <= limits.MAX_CELL_COORDINATE / scale
    if not is_valid.all():
        row = int(np.argmin(is_valid.all(axis=1)))
        raise InputError(
            "{name} has {box} in row {row}. Coordinates must be finite and within {limit} cells of the origin: "
            "drop or clip that box.",
            name=name,
            box=boxes[row].tolist(),
            row=row,
            limit=f"{limits.MAX_CELL_COORDINATE:,.0f}",
        )
    return boxes


def validate_box(value: Any, name: str, scale: float = 1.0) -> Box:
    """Return one box, given as four numbers or as 1×4, under the conditions of `validate_boxes`."""
    corners = _convert_to_corners(value, name)
    if corners.shape not in ((4,), (1, 4)):
        raise InputError(
            "{name} must be one box (x1, y1, x2, y2), not of shape {shape}.", name=name, shape=corners.shape
        )
    x1, y1, x2, y2 = validate_boxes(corners.reshape(1, 4), name, scale)[0].tolist()
    return x1, y1, x2, y2


def _convert_to_corners(value: Any, name: str) -> Array:
    """Return float64 boxes, as corners if `value` declares a format, as torchvision's `BoundingBoxes` does."""
    if isinstance(value, list | tuple) and value and all(hasattr(item, "canvas_size") for item in value):
        return np.concatenate([validate_boxes(item, name) for item in value])
    boxes = to_numeric_array(value, name).astype(np.float64, copy=False)
    box_format = getattr(getattr(value, "format", None), "name", "XYXY")
    if box_format == "XYXY":
        return boxes
    if box_format not in ("XYWH", "CXCYWH"):
        raise InputError(
            "{name} has the format {format}, but RoI pooling takes upright boxes. Pass XYXY, XYWH or CXCYWH.",
            name=name,
            format=box_format,
        )
    sides = boxes[..., 2:]
    starts = boxes[..., :2] - sides / 2 if box_format == "CXCYWH" else boxes[..., :2]
    return np.concatenate([starts, starts + sides], axis=-1)


def validate_rois(value: Any, batch_size: int, scale: float) -> tuple[Array, Array]:
    """Return K batch indices and K×4 boxes, from a K×5 array or a list of one K×4 array an image."""
    if isinstance(value, list | tuple) and value and _is_box_array(value[0]):
        if len(value) > batch_size:
            raise InputError(
                "boxes lists {count} images but input has {batch_size}. Pass one K×4 array for each image.",
                count=len(value),
                batch_size=batch_size,
            )
        groups = [validate_boxes(group, f"boxes[{index}]", scale) for index, group in enumerate(value)]
        return np.repeat(np.arange(len(groups)), [len(group) for group in groups]), np.concatenate(groups)
    rois = validate_boxes(value, "boxes", scale, column_count=5)
    batch_indices = rois[:, 0]
    is_invalid = (batch_indices < 0) | (batch_indices >= batch_size) | (batch_indices != np.floor(batch_indices))
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            "boxes has the batch index {index} in row {row}, but the batch size of input is {batch_size}. "
            "The first column must be the index of the image, counted from 0.",
            index=f"{batch_indices[row]:g}",
            row=row,
            batch_size=batch_size,
        )
    return batch_indices.astype(np.intp), rois[:, 1:]


def check_output_size(bin_count: int, batch: Array, channel_count: int | None = None) -> None:
    """Raise an `InputError` if `bin_count` bins of `channel_count` channels (default: `batch`'s) are too large."""
    limits.check_byte_count(
        bin_count * (batch.shape[1] if channel_count is None else channel_count) * get_value_dtype(batch)().itemsize,
        limits.MAX_OUTPUT_BYTES,
        mark_message("The output would take {size} MB, and the limit is {limit} MB. Pass fewer boxes or fewer bins."),
    )


def _is_box_array(item: Any) -> bool:
    array = to_numeric_array(item, "boxes[0]")
    return array.ndim == 2 or array.size == 0


def validate_integer(value: object, parameter: str, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(
            "{parameter} must be an integer from {low} to {high:,}, not {value}.",
            parameter=parameter,
            low=low,
            high=high,
            value=quote_value(value),
        )
    return int(value)
