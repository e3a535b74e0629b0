"""Translates ONNX operators into `GeometryTracer` primitives."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from onnx import NodeProto, helper

from roi_viz.arrays import Array
from roi_viz.models.adapters.layout import Shape
from roi_viz.models.adapters.tracer import GeometryTracer, TracedTensor
from roi_viz.models.adapters.upsampling import Interpolation, UpsamplingWindow
from roi_viz.models.layers import Window

COPIES = {"Identity", "Cast", "CastLike", "Dropout", "QuantizeLinear", "DequantizeLinear"}
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Sum", "Mean", "BatchNormalization"}
ELEMENTWISE = {
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "HardSwish", "Softplus"),
    *("Sigmoid", "HardSigmoid", "Tanh", "Erf", "Clip", "Abs", "Neg", "Exp", "Log", "Sqrt", "Pow", "Reciprocal"),
    *("Softsign", "Max", "Min", "Where", "Greater", "Less", "Equal", "Expand", "LRN"),
}
RESHAPES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
POOLS = {"MaxPool", "AveragePool", "LpPool"}
GLOBAL_POOLS = {"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"}
REDUCTIONS = {f"Reduce{kind}" for kind in ("Mean", "Sum", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")}
# The values of their inputs after the first decide their geometry.
PARAMETERIZED = {"Pad", "Slice", "Gather", "Resize", "Upsample", *REDUCTIONS}


@dataclass(frozen=True)
class ExecutedNode:
    """A node, with the shapes and the parameter values that a run of the model gave, by tensor name."""

    node: NodeProto
    shapes: Mapping[str, Shape]
    values: Mapping[str, Array]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {attribute.name: helper.get_attribute_value(attribute) for attribute in self.node.attribute}

    @property
    def output_shapes(self) -> list[Shape]:
        return [self.shapes.get(name, ()) for name in self.node.output]

    def get_parameter(self, index: int, name: str) -> Any:
        """Return input `index`, or the attribute `name` that older operator sets have in its stead, or None."""
        tensor_name = self.node.input[index] if index < len(self.node.input) else ""
        return self.values[tensor_name].tolist() if tensor_name in self.values else self.attributes.get(name)


def trace_node(
    tracer: GeometryTracer, executed: ExecutedNode, traced: Mapping[str, TracedTensor]
) -> list[TracedTensor]:
    """Return the first outputs of a node, as far as they are known."""
    node, shape = executed.node, executed.output_shapes[0]
    operator = node.op_type if node.domain in ("", "ai.onnx") else ""
    operands = [traced.get(name) for name in node.input]
    sources = [operand for operand in operands if operand]
    if not sources:
        return []
    if operator in ARITHMETIC:
        return [tracer.trace_arithmetic(sources, shape)]
    if operator in ELEMENTWISE:
        return [tracer.trace_elementwise(sources, shape)]
    if operator == "MatMul":
        return [tracer.trace_matmul(operands[0], operands[1], shape)]
    if operator == "Concat":
        parts = [traced.get(name) or executed.shapes[name] for name in node.input]
        return [tracer.trace_concatenation(parts, executed.attributes["axis"], shape)]
    if not (source := operands[0]):
        return []
    if operator in COPIES:
        return [source]
    if operator == "Attention" and not any(node.input[3:]) and not executed.attributes.get("is_causal"):
        return [tracer.trace_attention(source, sources, shape)]
    return _trace_unary_node(tracer, operator, executed, source) if len(sources) == 1 else []


def _trace_unary_node(
    tracer: GeometryTracer, operator: str, executed: ExecutedNode, source: TracedTensor
) -> list[TracedTensor]:
    attributes, shape, rank = executed.attributes, executed.output_shapes[0], len(source.shape)
    if not rank:
        return []
    if operator in RESHAPES:
        return [tracer.trace_reshape(source, shape)]
    if operator == "Transpose":
        return [tracer.trace_permutation(source, attributes.get("perm", range(rank)[::-1]))]
    if operator == "Gemm" and not attributes.get("transA"):
        return [tracer.trace_matmul(source, None, shape)]
    if operator in ("Slice", "Gather", "Split"):
        return _trace_slices(tracer, operator, executed, source)
    if operator in REDUCTIONS:
        return [tracer.trace_reduction(source, executed.get_parameter(1, "axes") or range(rank), shape)]
    if operator in GLOBAL_POOLS:
        return [tracer.trace_reduction(source, range(2, rank), shape)]
    if operator in ("Softmax", "LogSoftmax", "LpNormalization"):
        return [tracer.trace_reduction(source, [attributes.get("axis", -1)], shape)]
    if operator in ("LayerNormalization", "RMSNormalization"):
        return [tracer.trace_normalization(source, range(attributes.get("axis", -1) % rank, rank))]
    if operator in ("InstanceNormalization", "GroupNormalization"):
        return [tracer.trace_normalization(source, range(1, rank))]
    if operator in ("Resize", "Upsample"):
        return [tracer.trace_resize(source, shape, _read_interpolation(executed))]
    if windows := _read_windows(operator, executed, source.shape):
        kind: Any = "conv" if operator.startswith("Conv") else "pool" if operator in POOLS else "other"
        return [tracer.trace_windows(source, windows, shape, kind)]
    return []


def _trace_slices(
    tracer: GeometryTracer, operator: str, executed: ExecutedNode, source: TracedTensor
) -> list[TracedTensor]:
    axis, shapes = executed.attributes.get("axis", 0), executed.output_shapes
    if operator == "Split":
        stops = list(accumulate(shape[axis] for shape in shapes))
        return [tracer.trace_slice(source, axis, range(*pair)) for pair in zip([0, *stops], stops, strict=False)]
    if operator == "Gather":
        if isinstance(index := executed.get_parameter(1, "indices"), int):
            selected = tracer.trace_slice(source, axis, range(source.shape[axis])[index:][:1])
            return [tracer.trace_reshape(selected, shapes[0])]
        return []
    starts, stops = executed.get_parameter(1, "starts"), executed.get_parameter(2, "ends")
    axes = executed.get_parameter(3, "axes") or range(len(starts))
    steps = executed.get_parameter(4, "steps") or [1] * len(starts)
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        source = tracer.trace_slice(source, axis, range(source.shape[axis])[start:stop:step])
    return [source]


def _read_interpolation(executed: ExecutedNode) -> Interpolation | None:
    """Return the interpolation of a resize, or None if its samples are not spaced as in PyTorch's defaults."""
    attributes, inputs = executed.attributes, executed.node.input
    is_legacy = len(inputs) <= 2  # before operator set 11, the only other input is `scales`
    mode = attributes.get("mode", b"nearest")
    coordinates = attributes.get("coordinate_transformation_mode", b"asymmetric" if is_legacy else b"half_pixel")
    rounding = attributes.get("nearest_mode", b"floor" if is_legacy else b"round_prefer_floor")
    if any(scale % 1 for scale in executed.get_parameter(1 if is_legacy else 2, "scales") or ()):
        return None
    if (mode, coordinates, rounding) == (b"nearest", b"asymmetric", b"floor"):
        return "nearest"
    if coordinates not in (b"half_pixel", b"pytorch_half_pixel"):
        return None
    if mode == b"nearest":
        return "nearest_half_pixel" if rounding.startswith(b"round") else None
    return "linear" if mode == b"linear" else "cubic"


def _read_windows(operator: str, executed: ExecutedNode, input_shape: Shape) -> dict[int, Window]:
    """Return the window of each axis along which the operator slides, or no windows for another operator."""
    attributes, rank = executed.attributes, len(input_shape)
    if operator == "Pad" and attributes.get("mode") != b"wrap":
        pads, axes = executed.get_parameter(1, "pads"), executed.get_parameter(3, "axes") or range(rank)
        return {axis % rank: Window(1, 1, *pads[index :: len(axes)]) for index, axis in enumerate(axes)}
    if operator in ("DepthToSpace", "SpaceToDepth"):
        size = attributes["blocksize"]
        return dict.fromkeys(
            (2, 3), Window(size, size) if operator == "SpaceToDepth" else UpsamplingWindow(size, factor=size)
        )
    if operator not in ("Conv", "ConvTranspose", *POOLS) or rank != 4:
        return {}
    kernels = attributes.get("kernel_shape") or executed.shapes[executed.node.input[1]][2:]
    auto_pad = attributes.get("auto_pad", b"")
    windows: dict[int, Window] = {}
    for index, kernel in enumerate(kernels):
        stride, dilation = (attributes.get(name, (1, 1))[index] for name in ("strides", "dilations"))
        before, after = attributes.get("pads", (0, 0, 0, 0))[index::2]
        if operator == "ConvTranspose":
            if dilation > 1 or kernel < stride or auto_pad.startswith(b"SAME") or "output_shape" in attributes:
                return {}
            extra = attributes.get("output_padding", (0, 0))[index]
            windows[index + 2] = UpsamplingWindow(kernel, 1, before, after - extra, factor=stride)
        elif auto_pad.startswith(b"SAME"):
            window = Window(kernel, stride, dilation=dilation, is_same=True).fit_to_length(input_shape[index + 2])
            lower_window = Window(kernel, stride, window.padding_after, window.padding_before, dilation)
            windows[index + 2] = window if auto_pad == b"SAME_UPPER" else lower_window
        else:
            windows[index + 2] = Window(kernel, stride, before, after, dilation, bool(attributes.get("ceil_mode")))
    return windows
