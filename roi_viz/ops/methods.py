"""The registry of pooling methods. A method is a geometry rule, a reduction and a channel mapping."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops import interpolated_bins, quantized_bins
from roi_viz.ops.channel_mappings import AllChannels, PositionSensitiveChannels
from roi_viz.ops.plan import AxisInput, AxisPlan, FloatType, Plan
from roi_viz.ops.quantized_bins import QuantizationRule, round_corners
from roi_viz.ops.reductions import CellMaximum, Reduction, SampleMaximum, WeightedSum

ALIGN_MODES: dict[str, Reduction] = {
    "avg": WeightedSum(),
    "max": SampleMaximum(),
    "onnx_max": SampleMaximum(separates_taps=True),
}

_ROUNDED_CORNERS = mark_message("Each corner rounds to the nearest cell, halves away from zero, and both ends count.")
_EXACT_CORNERS = mark_message(
    "Nothing is rounded. The value of cell j is at coordinate j, which is drawn at the center of the cell."
)
_OVERLAPPING_BINS = "{low} + [⌊{index} × {size}/{count}⌋, ⌈{next} × {size}/{count}⌉)"


@dataclass(frozen=True)
class Method:
    """A pooling method with its options. `title` and `used_by` are untranslated messages."""

    name: str
    title: str
    used_by: str
    geometry: Callable[..., AxisPlan]  # receives an `AxisInput` and every option but `mode`
    reduction: Reduction
    corner_rule_message: str = _EXACT_CORNERS
    bin_formula: str = ""  # the cells of bin `index` of `count`, in a span of `size` cells from `low`
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    channel_mapping: type[AllChannels] = AllChannels

    @property
    def label(self) -> str:
        """The translated title, with the options that distinguish a variant."""
        label = gettext(self.title)
        if self.options.get("aligned"):
            label = gettext("{method}, aligned").format(method=label)
        mode = self.options.get("mode", "avg")
        return label if mode == "avg" else f"{label} ({mode})"

    @property
    def corner_rule_text(self) -> str:
        """One translated sentence on how the corners of a box become a span of the map."""
        return gettext(self.corner_rule_message)

    def build_plan(
        self,
        boxes: Array,
        scale: float | Array,
        grid: Size,
        map_size: tuple[int | Array, int | Array],
        dtype: FloatType = np.float32,
    ) -> Plan:
        """Return the geometry of `boxes`.

        Args:
            boxes: K×4 (x1, y1, x2, y2) in network-input pixels.
            scale: 1 / stride, for all boxes or for each.
            grid: the number of bins, as (height, width).
            map_size: (height, width) in cells, for all boxes or for each.
            dtype: the precision of the bin arithmetic.
        """
        x1, y1, x2, y2 = boxes.T
        options = {name: value for name, value in self.options.items() if name != "mode"}
        return Plan(
            self.geometry(AxisInput(y1, y2, scale, grid[0], map_size[0], dtype), **options),
            self.geometry(AxisInput(x1, x2, scale, grid[1], map_size[1], dtype), **options),
        )


METHODS = {
    method.name: method
    for method in (
        Method(
            "roi_pool",
            "RoIPool",
            "Caffe, torchvision, ONNX",
            QuantizationRule(round_corners, quantized_bins.split_like_caffe),
            CellMaximum(skips_nan=True),
            _ROUNDED_CORNERS,
            _OVERLAPPING_BINS,
        ),
        Method(
            "roi_align",
            "RoIAlign",
            "torchvision, detectron2",
            interpolated_bins.plan_roi_align,
            WeightedSum(),
            options={"aligned": False, "sampling_ratio": -1, "mode": "avg"},
        ),
        Method(
            "adaptive",
            mark_message("Adaptive"),
            "AdaptiveMaxPool2d",
            QuantizationRule(round_corners, quantized_bins.split_adaptively),
            CellMaximum(),
            _ROUNDED_CORNERS,
            _OVERLAPPING_BINS,
        ),
        Method(
            "sppnet",
            "SPP-net",
            "He et al. 2014",
            QuantizationRule(quantized_bins.round_corners_inward, quantized_bins.split_adaptively),
            CellMaximum(),
            mark_message("The corners move inward, to ⌊x1⌋ + 1 and ⌈x2⌉ − 1."),
            _OVERLAPPING_BINS,
        ),
        Method(
            "blocks",
            mark_message("Blocks"),
            mark_message("NumPy tutorials"),
            QuantizationRule(round_corners, quantized_bins.split_into_blocks),
            CellMaximum(),
            _ROUNDED_CORNERS,
            "{low} + ([{index} × ⌈{size}/{count}⌉, {next} × ⌈{size}/{count}⌉) ∩ [0, {size}))",
        ),
        Method(
            "truncated",
            mark_message("Truncated"),
            mark_message("blog posts"),
            QuantizationRule(quantized_bins.floor_corner_and_size, quantized_bins.split_and_truncate),
            CellMaximum(),
            mark_message("The corner and the size both round down."),
            "g = max(⌊{size}/{count}⌋, 1), {low} + ([{index} × g, {next} × g) ∩ [0, {size}))",
        ),
        Method(
            "mmcv_roi_pool",
            "mmcv RoIPool",
            "mmcv, MMDetection",
            quantized_bins.plan_mmcv_bins,
            CellMaximum(skips_nan=True),
            mark_message("The corners are not rounded, and one pixel is added to x2 and y2."),
            "[⌊{low} + {index} × {size}/{count}⌋, ⌈{low} + {next} × {size}/{count}⌉)",
        ),
        Method(
            "crop_and_resize",
            mark_message("Crop and resize"),
            "TensorFlow",
            interpolated_bins.plan_crop_and_resize,
            WeightedSum(),
        ),
        Method("precise", "PrRoIPool", "IoU-Net", interpolated_bins.plan_precise_pooling, WeightedSum()),
    )
}

# These need one group of channels for each bin, so they cannot pool a single plane.
POSITION_SENSITIVE_METHODS = {
    method.name: method
    for method in (
        Method(
            "ps_roi_pool",
            "PS RoIPool",
            "R-FCN, torchvision",
            quantized_bins.plan_ps_roi_pool,
            WeightedSum(),
            mark_message("Each corner rounds to the nearest cell, and the last row and column do not count."),
            _OVERLAPPING_BINS,
            channel_mapping=PositionSensitiveChannels,
        ),
        Method(
            "ps_roi_align",
            "PS RoIAlign",
            "Light-Head R-CNN, torchvision",
            partial(interpolated_bins.plan_roi_align, aligned=True),
            WeightedSum(),
            options={"sampling_ratio": -1},
            channel_mapping=PositionSensitiveChannels,
        ),
    )
}


def get_method(name: str, **options: Any) -> Method:
    """Return the method `name`, a key of `METHODS`, with `options` set."""
    return set_options(get_choice(METHODS, name, "method"), options)


def set_options(method: Method, options: Mapping[str, Any]) -> Method:
    """Return a copy of `method` with the validated `options`."""
    for option, value in options.items():
        _validate_option(method, option, value)
    if not options:
        return method
    reduction = get_choice(ALIGN_MODES, options["mode"], "mode") if "mode" in options else method.reduction
    return replace(method, options={**method.options, **options}, reduction=reduction)


def _validate_option(method: Method, option: str, value: object) -> None:
    if not method.options:
        raise InputError(
            "Unknown option {option}: method {method} takes no options.",
            option=quote_value(option),
            method=quote_value(method.name),
        )
    get_choice(method.options, option, "option")
    if option == "aligned" and not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise InputError("aligned must be True or False, not {value}.", value=quote_value(value))
    if option == "sampling_ratio" and not (isinstance(value, Integral) and int(value) <= limits.MAX_SAMPLING_RATIO):
        raise InputError(
            "sampling_ratio must be an integer up to {limit}, not {value}. Use -1 for about one sample in each cell.",
            limit=limits.MAX_SAMPLING_RATIO,
            value=quote_value(value),
        )
