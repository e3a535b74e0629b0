"""Follows the cells of a feature map through a model's operators, for ONNX and PyTorch alike.

`onnx_operators` and `torch_operators` translate each operator into the few primitives of `GeometryTracer`. An
operator that neither of them knows makes the receptive field unknown, so a derived field is never a guess.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from typing import Literal

from roi_viz.models.adapters.layout import Layout, Shape
from roi_viz.models.adapters.upsampling import Interpolation, UpsamplingWindow, create_interpolation_window
from roi_viz.models.layers import INPUT_NAME, Layer, Window


class Extent(IntEnum):
    """The part of the input on which a cell depends. Where branches meet, the largest member applies."""

    LOCAL = 0
    GLOBAL = 1
    UNKNOWN = 2


@dataclass(frozen=True)
class TracedTensor:
    """What is known about a tensor that depends on the image.

    Attributes:
        layout: None if the tensor has no grid, or if the tracer has lost it.
        strides: input pixels a cell, in y and x. Valid with a `layout`.
        layer: the last `Layer` that changed its geometry. Valid if `extent` is `LOCAL`.
        cause: the layer that made the extent global or unknown, or that first added whole-image statistics.
        is_input: it holds the input's values, at most moved, padded or resized.
    """

    shape: Shape
    layout: Layout | None
    extent: Extent = Extent.LOCAL
    strides: tuple[Fraction, Fraction] = (Fraction(1), Fraction(1))
    layer: str = INPUT_NAME
    cause: str = ""
    is_input: bool = False


def make_unique_name(name: str, used_names: Collection[str]) -> str:
    """Return `name`, or `name_1`, `name_2`, … if it is in use."""
    candidates = (f"{name}_{index}" if index else name for index in range(len(used_names) + 1))
    return next(candidate for candidate in candidates if candidate not in used_names)


class GeometryTracer:
    """Builds a graph of `Layer`s. Each method takes an operator's traced inputs and its output shape.

    Attributes:
        scope: the name of the module or node that is running.
        has_input_arithmetic: the model adds to, scales or normalizes its input before its first layer.
    """

    def __init__(self) -> None:
        self.layers: dict[str, Layer] = {}
        self.scope = ""
        self.has_input_arithmetic = False

    def trace_unknown(self, sources: Sequence[TracedTensor], shape: Shape) -> TracedTensor:
        """Trace an operator that may move values anywhere."""
        widest = max(sources, key=lambda source: source.extent)
        is_global = all(source.extent is Extent.GLOBAL for source in sources)
        result = self._widen_extent(widest, Extent.GLOBAL if is_global else Extent.UNKNOWN)
        return replace(result, shape=shape, layout=None, is_input=all(source.is_input for source in sources))

    def trace_elementwise(self, sources: Sequence[TracedTensor], shape: Shape) -> TracedTensor:
        """Trace an operator that combines the elements at equal indices, with broadcasting."""
        sources = [self.trace_reshape(item, (1,) * (len(shape) - len(item.shape)) + item.shape) for item in sources]
        maps = [source for source in sources if source.layout]
        layout = maps[0].layout if maps else None
        if not layout or any(
            item.layout != layout or item.shape[axis] != shape[axis] for item in maps for axis in layout.axes
        ):
            return replace(self.trace_unknown(sources, shape), is_input=False)
        result = self._merge_branches(maps)
        for source in sources:
            if (
                source.extent is Extent.GLOBAL
                and not source.layout
                and all(source.shape[axis] == 1 for axis in layout.axes)
            ):
                result = replace(result, cause=result.cause or self.scope)  # a squeeze-and-excitation gate
            elif source.extent > result.extent:
                result = replace(result, extent=source.extent, cause=source.cause)
        return replace(result, shape=shape, is_input=False)

    def trace_arithmetic(self, sources: Sequence[TracedTensor], shape: Shape) -> TracedTensor:
        """Trace an elementwise operator with which a model could normalize its own input."""
        if any(item.is_input for item in sources) and all(item.is_input or not item.layout for item in sources):
            self.has_input_arithmetic = True
        return self.trace_elementwise(sources, shape)

    def trace_windows(
        self, source: TracedTensor, windows: dict[int, Window], shape: Shape, kind: Literal["conv", "pool", "other"]
    ) -> TracedTensor:
        """Trace a convolution, pool, padding or crop. `windows` holds the window of each axis along which it slides."""
        layout = source.layout
        if not layout or layout.has_tokens or (kind == "conv" and layout.axes != windows.keys()):
            result = self.trace_unknown([source], shape)
        else:
            rows, columns = (windows.get(axis, Window()) for axis in (layout.row_axis, layout.column_axis))
            result = replace(
                self._add_layer([source], kind, rows, columns)
                if kind != "other" or not rows == columns == Window()
                else source,
                shape=shape,
                layout=replace(layout, size=(shape[layout.row_axis], shape[layout.column_axis])),
                strides=(source.strides[0] * _get_scale(rows), source.strides[1] * _get_scale(columns)),
            )
        if result.extent is Extent.LOCAL and any(stride.denominator > 1 for stride in result.strides):
            result = self._widen_extent(result, Extent.UNKNOWN)  # upsampled beyond the input's resolution
        return replace(result, is_input=source.is_input and kind != "conv")

    def trace_resize(self, source: TracedTensor, shape: Shape, interpolation: Interpolation | None) -> TracedTensor:
        """Trace a resize or an adaptive pool. `interpolation` is None if its windows differ from cell to cell."""
        layout = source.layout
        if shape == source.shape:
            return source
        if not layout or layout.has_tokens or 0 in shape:
            return self.trace_unknown([source], shape)
        size = shape[layout.row_axis], shape[layout.column_axis]
        if size == (1, 1):
            return self.trace_reduction(source, layout.axes, shape)
        rows, columns = (
            create_interpolation_window(interpolation, *pair) for pair in zip(layout.size, size, strict=True)
        )
        if rows and columns:
            return self.trace_windows(source, {layout.row_axis: rows, layout.column_axis: columns}, shape, "other")
        y_stride, x_stride = (
            source.strides[axis] * _compute_resize_scale(layout.size[axis], size[axis]) for axis in (0, 1)
        )
        result = self._widen_extent(source, Extent.GLOBAL if source.extent is Extent.GLOBAL else Extent.UNKNOWN)
        return replace(result, shape=shape, layout=replace(layout, size=size), strides=(y_stride, x_stride))

    def trace_reshape(self, source: TracedTensor, shape: Shape) -> TracedTensor:
        if shape == source.shape:
            return source
        layout = source.layout and source.layout.apply_reshape(source.shape, shape)
        return replace(source, shape=shape, layout=layout) if layout else self.trace_unknown([source], shape)

    def trace_permutation(self, source: TracedTensor, axes: Sequence[int]) -> TracedTensor:
        order = [axis % len(source.shape) for axis in axes]
        layout = source.layout and source.layout.move_axes(order.index)
        return replace(source, shape=tuple(source.shape[axis] for axis in order), layout=layout)

    def trace_slice(self, source: TracedTensor, axis: int, indices: range) -> TracedTensor:
        """Trace the selection of `indices` along `axis`, which keeps the rank."""
        axis %= len(source.shape)
        layout, shape = source.layout, (*source.shape[:axis], len(indices), *source.shape[axis + 1 :])
        if not layout or axis not in layout.axes:
            return replace(source, shape=shape)
        if not layout.has_tokens and indices.step > 0 and indices:
            window = Window(1, indices.step, -indices.start, indices.stop - source.shape[axis])
            return self.trace_windows(source, {axis: window}, shape, "other")
        if (
            layout.has_tokens
            and indices.step == 1
            and layout.token_range[0] in indices
            and layout.token_range[-1] in indices
        ):
            return replace(source, shape=shape, layout=replace(layout, first_token=layout.first_token - indices.start))
        return self.trace_unknown([source], shape)

    def trace_concatenation(self, parts: Sequence[TracedTensor | Shape], axis: int, shape: Shape) -> TracedTensor:
        """Trace a concatenation. A part that does not depend on the image is given by its shape."""
        axis %= len(shape)
        sources = [part for part in parts if isinstance(part, TracedTensor)]
        joined = [(source, source.layout) for source in sources if source.layout and axis in source.layout.axes]
        if not joined:
            result = self.trace_elementwise(sources, shape)
            return replace(result, is_input=all(source.is_input for source in sources))
        source, layout = joined[0]
        if len(joined) > 1 or not layout.has_tokens:
            return self.trace_unknown(sources, shape)
        offset = sum(
            (part.shape if isinstance(part, TracedTensor) else part)[axis] for part in parts[: parts.index(source)]
        )
        return replace(source, shape=shape, layout=replace(layout, first_token=layout.first_token + offset))

    def trace_reduction(self, source: TracedTensor, axes: Collection[int], shape: Shape) -> TracedTensor:
        """Trace an operator, such as a mean or a softmax, whose outputs each depend on all indices along `axes`."""
        axes = {axis % max(len(source.shape), 1) for axis in axes}
        source = replace(source, is_input=False)
        if source.layout and source.layout.axes & axes:
            result = self._widen_extent(source, Extent.GLOBAL if source.layout.axes <= axes else Extent.UNKNOWN)
            return replace(result, shape=shape, layout=source.layout if shape == source.shape else None)
        if shape == source.shape:
            return source
        kept_shape = tuple(1 if axis in axes else length for axis, length in enumerate(source.shape))
        return self.trace_reshape(replace(source, shape=kept_shape), shape)

    def trace_normalization(self, source: TracedTensor, axes: Collection[int]) -> TracedTensor:
        """Trace a normalization by the statistics along `axes`."""
        if source.layout and source.layout.axes & {axis % len(source.shape) for axis in axes}:
            self.has_input_arithmetic |= source.is_input
            source = replace(source, cause=source.cause or self.scope)
        return replace(source, is_input=False)

    def trace_matmul(self, left: TracedTensor | None, right: TracedTensor | None, shape: Shape) -> TracedTensor:
        """Trace a product of matrices. An operand that does not depend on the image is None."""
        operands = [(operand, axis) for operand, axis in ((left, -1), (right, -2)) if operand]
        if len(shape) < 2 or any(len(operand.shape) < 2 for operand, _ in operands):
            return replace(self.trace_unknown([operand for operand, _ in operands], shape), is_input=False)
        if left and right and _has_tokens_on_axis(left, -2) and _has_tokens_on_axis(right, -1):
            return self.trace_attention(left, [self.trace_reduction(right, [-1], right.shape)], shape)
        reduced = []
        for operand, axis in operands:
            kept_shape = list(operand.shape)
            kept_shape[axis] = 1
            reduced.append(self.trace_reduction(operand, [axis], tuple(kept_shape)))
        # A product with a global operand is linear or channel attention, not a gate.
        return self._widen_extent(self.trace_elementwise(reduced, shape), max(item.extent for item in reduced))

    def trace_attention(self, query: TracedTensor, context: Sequence[TracedTensor], shape: Shape) -> TracedTensor:
        """Trace attention of each token of `query` to all tokens of `context`, which are on the second last axis."""
        extents = (self.trace_reduction(item, [-2], item.shape).extent for item in context)
        is_global = all(extent is Extent.GLOBAL for extent in extents)
        result = self._widen_extent(query, Extent.GLOBAL if is_global else Extent.UNKNOWN)
        has_layout = _has_tokens_on_axis(query, -2) and shape[:-1] == query.shape[:-1]
        return replace(result, shape=shape, layout=query.layout if has_layout else None, is_input=False)

    def _widen_extent(self, source: TracedTensor, extent: Extent) -> TracedTensor:
        return replace(source, extent=extent, cause=self.scope) if extent > source.extent else source

    def _merge_branches(self, maps: Sequence[TracedTensor]) -> TracedTensor:
        widest = max(maps, key=lambda source: (source.extent, bool(source.cause)))
        if any(source.strides != widest.strides for source in maps):
            return replace(self._widen_extent(widest, Extent.UNKNOWN), strides=min(item.strides for item in maps))
        if widest.extent is not Extent.LOCAL or all(source.layer == widest.layer for source in maps):
            return widest
        return self._add_layer([widest, *maps], "merge", Window(), Window())

    def _add_layer(
        self,
        sources: Sequence[TracedTensor],
        kind: Literal["conv", "pool", "merge", "other"],
        rows: Window,
        columns: Window,
    ) -> TracedTensor:
        if sources[0].extent is not Extent.LOCAL:
            return sources[0]
        name = make_unique_name(self.scope if self.scope != INPUT_NAME else kind, self.layers)
        self.layers[name] = Layer(name, kind, tuple(dict.fromkeys(item.layer for item in sources)), rows, columns)
        return replace(sources[0], layer=name)


def _get_scale(window: Window) -> Fraction:
    return Fraction(1, window.factor) if isinstance(window, UpsamplingWindow) else Fraction(window.stride)


def _compute_resize_scale(old_length: int, new_length: int) -> Fraction:
    """Return the factor on the stride. Upsampling to the size of a finer map undoes that map's rounding up."""
    factor = math.ceil(new_length / old_length)
    return Fraction(1, factor) if math.ceil(new_length / factor) == old_length else Fraction(old_length, new_length)


def _has_tokens_on_axis(source: TracedTensor, axis: int) -> bool:
    return source.layout is not None and source.layout.axes == {axis % len(source.shape)}
