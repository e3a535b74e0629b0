"""The detector that an audit assumes, and where it puts each box. Needs only NumPy."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from roi_viz.analysis.audit.anchors import DEFAULT_ANCHORS, AnchorLevel, replace_anchor_sizes
from roi_viz.analysis.quantization import UNBOUNDED_MAP_LENGTH, rescale_field_offset
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import gettext
from roi_viz.models.adapters.detections import Pooler
from roi_viz.models.catalog import ARCHITECTURES, find_architecture_level, get_stride_backbone
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import RESIZE_RULES, compute_input_sizes, get_resize_rule
from roi_viz.ops.methods import Method
from roi_viz.ops.pyramid import assign_boxes_to_levels

type Levels = int | Literal["fpn"]  # one stride for all boxes, or the stride of each box's pyramid level
type InputSize = str | tuple[int, int]  # a resize rule, or the short side and the maximum long side

MAX_AUDIT_STRIDE = 4096
MAX_AUDIT_SIDE = 100_000
LONG_SIDE_RATIO = 5 / 3


@dataclass(frozen=True)
class Detector:
    """What all compared settings have in common.

    Attributes:
        backbone: gives the map sizes and the receptive field's offset. None for maps of ⌈size / stride⌉ cells.
        canonical_scale: the side of the box that an FPN assigns to `canonical_level`.
        pyramid: a user's detector at each of its own levels.
        anchor_sizes: replace the sizes in `anchors`, unless empty.
        pooler: a user's detector's own box pooler, with its strides.
        resize: a user's detector's own input size.
    """

    backbone: Backbone | None = field(default=None, compare=False)
    canonical_scale: float = 224
    canonical_level: int = 4
    pyramid: tuple[Backbone, ...] = field(default=(), compare=False)
    anchors: tuple[AnchorLevel, ...] = DEFAULT_ANCHORS
    anchor_sizes: tuple[float, ...] = ()
    max_detections: int = 100
    pooler: Pooler | None = None
    resize: InputSize | None = None
    backbone_key: str = field(init=False)  # compared in place of `backbone`, which has no equality

    def __post_init__(self) -> None:
        object.__setattr__(self, "backbone_key", self.backbone.key if self.backbone else "")

    @property
    def pyramid_strides(self) -> tuple[float, ...]:
        """The strides of its own pyramid; empty if it has none."""
        return self.pooler.strides if self.pooler and len(self.pooler.strides) > 1 else ()

    def get_anchors(self, levels: Levels) -> tuple[AnchorLevel, ...]:
        """Return the anchors of a pyramid, or for one stride all of them on that level."""
        anchors = DEFAULT_ANCHORS if levels == "fpn" and len(self.anchors) == 1 else self.anchors
        anchors = replace_anchor_sizes(anchors, self.anchor_sizes) if self.anchor_sizes else anchors
        return anchors if levels == "fpn" else tuple(dict.fromkeys(replace(level, stride=levels) for level in anchors))

    def get_level_backbone(self, stride: int) -> Backbone | None:
        """Return the backbone at its level of this stride, if it has one."""
        if self.backbone is None or self.backbone.stride == stride:
            return self.backbone
        if self.backbone.name in ARCHITECTURES:
            return find_architecture_level(self.backbone.name, stride)
        return next((level for level in self.pyramid if level.stride == stride), None)


@dataclass(frozen=True)
class AuditSettings:
    detector: Detector
    resize: InputSize
    levels: Levels
    method: Method
    grid: Size


@dataclass(frozen=True, eq=False)
class Placement:
    """K boxes on their feature maps."""

    boxes: Array  # K×4, in network-input pixels
    factors: Array  # K×2: network-input pixels per image pixel, along x and y
    input_sizes: Array  # K×2: height and width after padding; 0 if unknown
    strides: Array
    map_sizes: Array  # K×2: height and width in cells
    field_offsets: Array


def resize_boxes(xyxy: Array, image_sizes: Array, resize: InputSize) -> tuple[Array, Array, Array]:
    """Apply a resize rule to K×4 boxes. A box whose row of the K×2 `image_sizes` is NaN stays as it is.

    Returns:
        The boxes in network-input pixels, the K×2 factors along x and y, and the K×2 padded input sizes (0 if unknown).
    """
    is_known = ~np.isnan(image_sizes[:, :1])
    input_sizes, factors = compute_input_sizes(np.where(is_known, image_sizes, 1), resize)
    factors = np.where(is_known, factors, 1)[:, ::-1]
    return xyxy * np.tile(factors, 2), factors, input_sizes * is_known


def assign_strides(boxes: Array, levels: Levels, detector: Detector) -> Array:
    """Return the stride of each of K×4 `boxes`, which are in network-input pixels."""
    if levels == "fpn":
        strides = detector.pyramid_strides or (4, 32)
        first, last = round(math.log2(strides[0])), round(math.log2(strides[-1]))
        scale, level = detector.canonical_scale, detector.canonical_level
        return np.asarray(2 ** assign_boxes_to_levels(boxes, scale, level, first, last))
    return np.full(len(boxes), levels)


def measure_sides(xyxy: Array, rotated_sides: Array | None, rows: slice | Array) -> Array:
    """Return the K×2 widths and heights of some boxes. Those of a rotated box are its own."""
    sides = xyxy[rows, 2:] - xyxy[rows, :2]
    return sides if rotated_sides is None else np.where(np.isnan(rotated_sides[rows]), sides, rotated_sides[rows])


def find_boxes_under(cells: Array, cell_count: int) -> Array:
    """Return which sides are shorter than `cell_count` cells. Rounding must not fail one of exactly that length."""
    return cells + 1e-9 < cell_count


def locate_boxes(xyxy: Array, image_sizes: Array, resize: InputSize, levels: Levels, detector: Detector) -> Placement:
    """Resize K×4 boxes and find their feature maps, with the functions that `explain` uses for one image."""
    boxes, factors, input_sizes = resize_boxes(xyxy, image_sizes, resize)
    strides = assign_strides(boxes, levels, detector)
    map_sizes, field_offsets = np.empty_like(input_sizes), np.zeros(len(boxes))
    for stride in np.unique(strides).tolist():
        at_level, backbone = strides == stride, detector.get_level_backbone(stride)
        map_sizes[at_level] = (backbone or get_stride_backbone(stride)).compute_map_sizes(input_sizes[at_level])
        if reference := backbone or detector.backbone:
            field_offsets[at_level] = rescale_field_offset(reference.field_offset, reference.stride, stride)
    map_sizes = np.where(input_sizes > 0, np.maximum(map_sizes, 1), UNBOUNDED_MAP_LENGTH)
    return Placement(boxes, factors, input_sizes, strides, map_sizes, field_offsets)


def validate_levels(value: object) -> Levels:
    """Return a stride or "fpn", given as such or as text."""
    text = str(value).lower().removesuffix(".0")
    if text == "fpn":
        return "fpn"
    if not re.fullmatch("[0-9]{1,4}", text) or not 1 <= int(text) <= MAX_AUDIT_STRIDE:
        raise InputError(
            "stride must be 'fpn' or a whole number from 1 to {limit:,}, not {value}.",
            limit=MAX_AUDIT_STRIDE,
            value=quote_value(value),
        )
    return int(text)


def validate_input_size(value: object) -> InputSize:
    """Return a resize rule's name, or (short side, maximum long side) from a pair, a number or text such as "640x640".

    One number allows a long side of 5/3 of it, as both named rules do.
    """
    if isinstance(value, str) and value in RESIZE_RULES:
        return value
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if match := re.fullmatch(r"\s*([0-9]{1,6})\s*(?:[xX×,]\s*([0-9]{1,6})\s*)?", text):
        short_side, long_side = sorted((int(match[1]), int(match[2] or round(int(match[1]) * LONG_SIDE_RATIO))))
        if short_side >= 1 and long_side <= MAX_AUDIT_SIDE:
            return short_side, long_side
    raise InputError(
        "The input size must be one of {rules}, a short side such as 640, or a short side and a maximum long side "
        "such as 640x1024, not {value}.",
        rules=", ".join(RESIZE_RULES),
        value=quote_value(value),
    )


def format_input_size(resize: InputSize) -> str:
    """Return `resize` as `validate_input_size` reads it."""
    return resize if isinstance(resize, str) else f"{resize[0]}x{resize[1]}"


def describe_input_size(resize: InputSize, is_brief: bool = True) -> str:
    """Return the short side and the maximum long side. The brief form omits the usual maximum of 5/3."""
    rule = get_resize_rule(resize)
    if rule.short_side is None:
        return gettext("original size")
    if is_brief and rule.max_long_side == round(rule.short_side * LONG_SIDE_RATIO):
        return gettext("{short} px").format(short=rule.short_side)
    return gettext("{short} px (at most {long})").format(short=rule.short_side, long=rule.max_long_side)


def describe_levels(levels: Levels) -> str:
    return "FPN" if levels == "fpn" else gettext("stride {stride}").format(stride=levels)
