"""Translates the ATen operators that a PyTorch module runs into `GeometryTracer` primitives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, override

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakTensorKeyDictionary

from roi_viz.models.adapters.layout import Shape
from roi_viz.models.adapters.tracer import GeometryTracer, TracedTensor
from roi_viz.models.adapters.upsampling import Interpolation, UpsamplingWindow
from roi_viz.models.layers import Window
from roi_viz.progress import raise_if_cancelled

# Operator names, without leading and trailing underscores.
COPIES = {"to_copy", "clone", "detach", "alias", "lift_fresh"}
ARITHMETIC = {"add", "sub", "rsub", "mul", "div", "addcmul"}
UNTAGGED_ELEMENTWISE = {
    *("expand", "hardswish", "hardsigmoid", "hardtanh", "leaky_relu", "prelu_kernel", "elu", "celu", "gelu"),
    *("mish", "softplus", "threshold", "masked_fill", "log_sigmoid_forward"),
}
RESHAPES = {"view", "unsafe_view", "reshape_alias", "squeeze", "unsqueeze"}
REDUCTIONS = {
    *("mean", "sum", "amax", "amin", "max", "min", "var", "std", "var_mean", "std_mean", "linalg_vector_norm"),
    *("logsumexp", "softmax", "safe_softmax", "log_softmax"),
}
INTERPOLATIONS: Mapping[str, Interpolation | None] = {
    "upsample_nearest2d": "nearest",
    "upsample_nearest_exact2d": "nearest_half_pixel",
    "upsample_bilinear2d": "linear",
    "upsample_bicubic2d": "cubic",
    "adaptive_avg_pool2d": None,
    "adaptive_max_pool2d": None,
}


class TracingMode(TorchDispatchMode):  # type: ignore[misc]
    """Runs every operator unchanged, and records a `TracedTensor` for each result that depends on the image."""

    def __init__(self, tracer: GeometryTracer) -> None:
        super().__init__()
        self.tracer = tracer
        self.traced: Any = WeakTensorKeyDictionary()

    @classmethod
    @override
    def _should_skip_dynamo(cls) -> bool:
        return False  # True imports the compiler, which takes seconds

    @override
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        raise_if_cancelled()
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.strip("_")
        sources = [self.traced[tensor] for tensor in _list_tensors([args, kwargs]) if tensor in self.traced]
        outputs = _list_tensors(result)
        if not sources or not outputs or name.startswith("new_") or name.endswith("_like"):
            return result
        parameters = func._schema.arguments
        arguments = {parameter.name: parameter.default_value for parameter in parameters}
        arguments |= dict(zip(arguments, args, strict=False)) | dict(kwargs or {})
        shapes = [tuple(output.shape) for output in outputs]
        is_elementwise = torch.Tag.pointwise in func.tags or name in UNTAGGED_ELEMENTWISE
        known = self._trace_operator(name, is_elementwise, arguments, sources, shapes)
        if func._schema.is_mutable:
            self._invalidate_aliases(outputs[0], sources, is_elementwise)
        for index, output in enumerate(outputs):
            self.traced[output] = (
                known[index] if index < len(known) else self.tracer.trace_unknown(sources, shapes[index])
            )
        return result

    def _invalidate_aliases(self, target: torch.Tensor, sources: Sequence[TracedTensor], is_elementwise: bool) -> None:
        """Account for a write into `target` in the other tensors that share its memory."""
        if is_elementwise and sources == [self.traced.get(target)]:
            return  # an in-place activation keeps every dependency
        address = target.untyped_storage().data_ptr()
        for alias in [*self.traced, target._base]:
            if alias is not None and alias is not target and alias.untyped_storage().data_ptr() == address:
                previous = [self.traced[alias]] if alias in self.traced else []
                self.traced[alias] = self.tracer.trace_unknown([*sources, *previous], tuple(alias.shape))

    def _trace_operator(
        self,
        name: str,
        is_elementwise: bool,
        arguments: Mapping[str, Any],
        sources: list[TracedTensor],
        shapes: list[Shape],
    ) -> list[TracedTensor]:
        """Return the first outputs of an operator, as far as they are known."""
        tracer, shape = self.tracer, shapes[0]
        if name in COPIES:
            return sources
        if name in ARITHMETIC:
            return [tracer.trace_arithmetic(sources, shape)]
        if is_elementwise:
            return [tracer.trace_elementwise(sources, shape)]
        if name in ("mm", "bmm", "addmm", "baddbmm"):
            *biases, left, right = (self.traced.get(tensor) for tensor in _list_tensors(arguments))
            terms = [*biases, (left or right) and tracer.trace_matmul(left, right, shape)]
            return [tracer.trace_elementwise([term for term in terms if term], shape)]
        if name in ("cat", "stack"):
            return [self._trace_concatenation(arguments["tensors"], arguments["dim"], shape)]
        if "attention" in name or name == "transformer_encoder_layer_fwd":
            query = self.traced.get(next(iter(arguments.values())))
            is_masked = arguments.get("is_causal") or any(map(_hides_tokens, _list_masks(arguments)))
            return [tracer.trace_attention(query, sources, shape)] if query and not is_masked else []
        first = next(iter(arguments.values()))
        if len(sources) > 1 or not isinstance(first, torch.Tensor) or first not in self.traced:
            return []
        return _trace_unary_operator(tracer, name, arguments, sources[0], shapes)

    def _trace_concatenation(self, tensors: Sequence[torch.Tensor], axis: int, shape: Shape) -> TracedTensor:
        axis %= len(shape)
        parts: list[TracedTensor | Shape] = []
        for tensor in tensors:
            is_stacked = tensor.ndim < len(shape)
            part_shape = (*shape[:axis], 1, *shape[axis + 1 :]) if is_stacked else tuple(tensor.shape)
            parts.append(
                self.tracer.trace_reshape(self.traced[tensor], part_shape) if tensor in self.traced else part_shape
            )
        return self.tracer.trace_concatenation(parts, axis, shape)


def _trace_unary_operator(
    tracer: GeometryTracer, name: str, arguments: Mapping[str, Any], source: TracedTensor, shapes: list[Shape]
) -> list[TracedTensor]:
    shape, rank, axis = shapes[0], len(source.shape), arguments.get("dim")
    if name in RESHAPES:
        return [tracer.trace_reshape(source, shape)] if "dtype" not in arguments else []
    if name in ("permute", "transpose", "t") and rank >= 2:
        order = list(arguments.get("dims", range(rank)))
        if name != "permute":
            first, second = arguments.get("dim0", 0), arguments.get("dim1", 1)
            order[first], order[second] = order[second], order[first]
        return [tracer.trace_permutation(source, order)]
    if name in ("slice", "select", "split", "split_with_sizes", "unbind"):
        parts = (
            tracer.trace_slice(source, arguments["dim"], indices)
            for indices in _list_slices(name, arguments, source.shape, shapes)
        )
        return [tracer.trace_reshape(part, part_shape) for part, part_shape in zip(parts, shapes, strict=True)]
    if name in REDUCTIONS:
        axes = [axis] if isinstance(axis, int) else axis or range(rank)
        return [tracer.trace_reduction(source, axes, shape)] * len(shapes)
    if "batch_norm" in name and not arguments.get("training"):
        return [tracer.trace_arithmetic([source], shape)]
    if "batch_norm" in name or name == "native_group_norm":
        return [tracer.trace_normalization(source, range(rank))]
    if name in ("native_layer_norm", "fused_rms_norm"):
        return [tracer.trace_normalization(source, range(rank - len(arguments["normalized_shape"]), rank))]
    if name in INTERPOLATIONS:
        is_regular = not arguments.get("align_corners") and all(
            (arguments.get(key) or 1) % 1 == 0 for key in ("scales_h", "scales_w")
        )
        return [tracer.trace_resize(source, shape, INTERPOLATIONS[name] if is_regular else None)]
    if windows := _read_windows(name, arguments, rank):
        return [
            tracer.trace_windows(
                source, windows, shape, "conv" if name == "convolution" else "pool" if "pool" in name else "other"
            )
        ]
    if name == "channel_shuffle":
        return [replace(tracer.trace_reduction(source, [1], shape), is_input=source.is_input)]
    return []


def _list_slices(name: str, arguments: Mapping[str, Any], shape: Shape, output_shapes: list[Shape]) -> list[range]:
    """Return the indices along `dim` of each output."""
    indices = range(shape[arguments["dim"]])
    if name == "slice":
        return [indices[arguments["start"] : arguments["end"] : arguments["step"]]]
    if name == "select":
        return [indices[arguments["index"] :][:1]]
    lengths = [1 if name == "unbind" else output_shape[arguments["dim"]] for output_shape in output_shapes]
    return [range(stop - length, stop) for length, stop in zip(lengths, accumulate(lengths), strict=True)]


def _read_windows(name: str, arguments: Mapping[str, Any], rank: int) -> dict[int, Window]:
    """Return the window of each axis along which the operator slides, or no windows for another operator."""
    if name in ("constant_pad_nd", "reflection_pad2d", "replication_pad2d"):
        pads = arguments.get("pad") or arguments.get("padding") or ()
        return {rank - 1 - index: Window(1, 1, *pads[2 * index : 2 * index + 2]) for index in range(len(pads) // 2)}
    if name == "pixel_shuffle":
        return dict.fromkeys(
            (rank - 2, rank - 1), UpsamplingWindow(arguments["upscale_factor"], factor=arguments["upscale_factor"])
        )
    if name == "pixel_unshuffle":
        return dict.fromkeys((rank - 2, rank - 1), Window(arguments["downscale_factor"], arguments["downscale_factor"]))
    if name not in ("convolution", "max_pool2d", "max_pool2d_with_indices", "avg_pool2d"):
        return {}
    kernels = arguments["weight"].shape[2:] if name == "convolution" else arguments["kernel_size"]
    if name == "convolution" and len(kernels) != 2:
        return {}
    settings = (
        kernels,
        arguments["stride"] or kernels,
        arguments["padding"],
        arguments.get("dilation", [1]),
        arguments.get("output_padding", [0]),
    )
    windows: dict[int, Window] = {}
    for axis, index in ((rank - 2, 0), (rank - 1, -1)):  # a list of one value applies to both axes
        kernel, stride, padding, dilation, extra = (values[index] for values in settings)
        if arguments.get("transposed"):
            if dilation > 1 or kernel < stride:
                return {}
            windows[axis] = UpsamplingWindow(kernel, 1, padding, padding - extra, factor=stride)
        else:
            windows[axis] = Window(kernel, stride, padding, padding, dilation, bool(arguments.get("ceil_mode")))
    return windows


def _list_masks(arguments: Mapping[str, Any]) -> list[torch.Tensor]:
    return _list_tensors([arguments.get(key) for key in ("attn_mask", "attn_bias", "mask")])


def _hides_tokens(mask: torch.Tensor) -> bool:
    """Return whether an attention mask excludes tokens, unlike a position bias."""
    return mask.dtype == torch.bool or bool(mask.min() <= -100)


def _list_tensors(value: object) -> list[torch.Tensor]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _list_tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []
