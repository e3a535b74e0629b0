"""The adapter for a `torch.nn.Module`."""

import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, is_dataclass
from functools import partial
from threading import Lock, get_ident
from typing import Any, override

import numpy as np
import torch

from roi_viz.arrays import Array, Size
from roi_viz.models.adapters.declarations import Declaration, read_module_declaration
from roi_viz.models.adapters.layout import Layout
from roi_viz.models.adapters.model_adapter import PROBE_SIZE, ModelAdapter, ModelRunError
from roi_viz.models.adapters.model_trace import ModelTrace
from roi_viz.models.adapters.preprocess import Preprocess
from roi_viz.models.adapters.torch_operators import TracingMode
from roi_viz.models.adapters.tracer import GeometryTracer, TracedTensor, make_unique_name
from roi_viz.progress import JobCancelledError


class _TargetsReached(BaseException):  # not an `Exception`, which the user's `forward` might catch
    """Ends a forward pass once every requested layer has run."""


class TorchAdapter(ModelAdapter):
    """Runs the user's module in evaluation mode, on its own device, and leaves it as it was."""

    output_name = "output"  # the layer name of what the module returns

    def __init__(self, module: torch.nn.Module, preprocess: Preprocess | None, layer_prefix: str = "") -> None:
        self.module = module
        self.layer_prefix = layer_prefix  # that the wrappers around `module` add to the names of its layers
        self.config: Mapping[str, Any] = getattr(module, "pretrained_cfg", None) or {}  # timm's
        self._lock = Lock()
        self._run_count = 0
        self._training_modules: list[torch.nn.Module] = []
        super().__init__(str(self.config.get("architecture", type(module).__name__)), uuid.uuid4().hex, preprocess)

    @override
    def list_probe_sizes(self) -> Sequence[Size]:
        # timm keeps the size in `patch_embed.img_size`; torchvision and Transformers keep it in `image_size`.
        owners = (*self.module.modules(), getattr(self.module, "config", None))
        declared = [getattr(owner, name, None) for owner in owners for name in ("img_size", "image_size")]
        declared.append(self.config.get("input_size", ())[1:])
        pairs = ((size, size) if isinstance(size, int) else size for size in declared)
        return [
            PROBE_SIZE,
            *((pair[0], pair[1]) for pair in pairs if isinstance(pair, list | tuple) and len(pair) == 2),
        ]

    @override
    def list_channel_counts(self) -> Sequence[int]:
        # RGB comes first, because a model may convert it before its first convolution.
        counts = (module.in_channels for module in self.module.modules() if isinstance(module, torch.nn.Conv2d))
        weights = (parameter.shape[1] for parameter in self.module.parameters() if parameter.ndim == 4)
        first_count = next(counts, None) or next(weights, None)  # a functional convolution has no module
        return [3, first_count] if first_count in (1, 4) else [3]

    @override
    def read_declaration(self) -> Declaration:
        return read_module_declaration(self.module)

    @override
    def resolve_layer_name(self, layer: str | None) -> str:
        """Also accept the name that the wrapper's `named_modules()` gives."""
        if layer and layer not in self.probe.targets:
            layer = layer.removeprefix(self.layer_prefix)
        return super().resolve_layer_name(layer)

    def list_named_modules(self) -> Iterator[tuple[str, torch.nn.Module]]:
        """Yield the modules that are layers. The first is the one that is called."""
        return ((name or self.output_name, module) for name, module in self.module.named_modules())

    @override
    def run_traced(self, network_input: Array, targets: Collection[str]) -> ModelTrace:
        size, named_modules = (network_input.shape[1], network_input.shape[2]), list(self.list_named_modules())
        recorder = _OutputRecorder(targets, dict(named_modules))
        (root_name, root), output_names = named_modules[0], []
        with self.use_evaluation_mode(), ExitStack() as hooks:
            for name, module in named_modules[1:]:
                if not isinstance(module, torch.jit.ScriptModule):  # TorchScript takes no hooks
                    hooks.enter_context(module.register_forward_pre_hook(partial(recorder.enter_module, name)))
                    hooks.enter_context(module.register_forward_hook(partial(recorder.exit_module, name)))
            recorder.mode.tracer.scope = self.title
            batch = self.convert_array(network_input[None])
            recorder.mode.traced[batch] = TracedTensor(tuple(batch.shape), Layout(2, 3, size), is_input=True)
            try:
                with recorder.mode:
                    output = root(batch)
                output_names = recorder.record_output(root_name, output)
            except _TargetsReached:
                pass
            except JobCancelledError:
                raise
            except Exception as error:  # the user's code can raise anything
                raise ModelRunError(
                    "{model} cannot run on a 1×{channel_count}×{height}×{width} tensor: {error}",
                    model=self.title,
                    channel_count=len(network_input),
                    height=size[0],
                    width=size[1],
                    error=str(error) or type(error).__name__,
                ) from error
        values = {name: convert_tensor(tensor) for name, tensor in recorder.captured.items()}
        return ModelTrace(size, recorder.mode.tracer, recorder.tensors, values, output_names, len(network_input))

    @contextmanager
    def use_evaluation_mode(self) -> Iterator[None]:
        """Disable gradients, and training mode until the last of the threads that run the module has finished."""
        with self._lock:
            self._run_count += 1
            self._training_modules += [module for module in self.module.modules() if module.training]
            for module in self._training_modules:
                module.training = False  # `eval()` can be overridden to do more, which could not be undone
        try:
            # Inference mode would pass composite operators to the tracer without decomposing them.
            with torch.inference_mode(False), torch.no_grad():
                yield
        finally:
            with self._lock:
                self._run_count -= 1
                while self._training_modules and not self._run_count:
                    self._training_modules.pop().training = True

    def convert_array(self, values: Array) -> torch.Tensor:
        """Return a copy of `values` on the module's device, with its floating-point type."""
        parameter = next((item for item in self.module.parameters() if item.is_floating_point()), torch.empty(0))
        return torch.tensor(values, dtype=parameter.dtype, device=parameter.device)


class _OutputRecorder:
    """The forward hooks of one run. They ignore other threads that use the module meanwhile."""

    def __init__(self, targets: Collection[str], module_names: Collection[str]) -> None:
        self.targets = set(targets)
        self.module_names = module_names
        self.mode = TracingMode(GeometryTracer())
        self.tensors: dict[str, TracedTensor] = {}
        self.captured: dict[str, torch.Tensor] = {}
        self._outer_scopes: list[str] = []
        self._thread_id = get_ident()

    def enter_module(self, name: str, _module: torch.nn.Module, _inputs: object) -> None:
        if get_ident() == self._thread_id:
            self._outer_scopes.append(self.mode.tracer.scope)
            self.mode.tracer.scope = name

    def exit_module(self, name: str, _module: torch.nn.Module, _inputs: object, output: object) -> None:
        if get_ident() == self._thread_id:
            self.mode.tracer.scope = self._outer_scopes.pop()
            self.record_output(name, output)

    def record_output(self, name: str, output: object) -> list[str]:
        """Record each tensor of a module's output, and return their layer names. `name` itself gets the first."""
        outputs = {key: tensor for key, tensor in _flatten_output(name, output) if tensor in self.mode.traced}
        parts = outputs if len(outputs) > 1 else {}
        names = [self._record_tensor(key, tensor, self.module_names) for key, tensor in parts.items()]
        first_names = [self._record_tensor(name, tensor, ()) for tensor in list(outputs.values())[:1]]
        if self.targets and self.targets == self.captured.keys():
            raise _TargetsReached
        return names or first_names

    def _record_tensor(self, name: str, tensor: torch.Tensor, reserved_names: Collection[str]) -> str:
        name = make_unique_name(name, self.tensors.keys() | reserved_names if reserved_names else self.tensors)
        self.tensors[name] = self.mode.traced[tensor]
        if name in self.targets:
            self.captured[name] = tensor.clone()  # a later in-place activation would overwrite it
        return name


def convert_tensor(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.detach().to("cpu", torch.float32).numpy())


def _flatten_output(name: str, output: object) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield each tensor in a module's output, with its keys and indices appended to `name`."""
    if isinstance(output, torch.Tensor):
        yield name, output
    elif isinstance(output, Mapping):
        for key, item in output.items():
            yield from _flatten_output(f"{name}.{key}", item)
    elif isinstance(output, list | tuple):
        yield from _flatten_output(name, dict(enumerate(output)))
    elif is_dataclass(output):
        yield from _flatten_output(name, {item.name: getattr(output, item.name) for item in fields(output)})
