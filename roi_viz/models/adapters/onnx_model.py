"""The adapter for an ONNX file."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import override

import numpy as np
from onnx import NodeProto, TensorProto, helper

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.models.adapters import onnx_graph
from roi_viz.models.adapters.declarations import Declaration, read_onnx_declaration
from roi_viz.models.adapters.layout import Layout
from roi_viz.models.adapters.model_adapter import PROBE_SIZE, ModelAdapter, ModelRunError, create_probe_input
from roi_viz.models.adapters.model_trace import ModelTrace
from roi_viz.models.adapters.onnx_operators import PARAMETERIZED, ExecutedNode, trace_node
from roi_viz.models.adapters.preprocess import Preprocess
from roi_viz.models.adapters.tracer import GeometryTracer, TracedTensor
from roi_viz.models.features import FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import ResizableImage, ResizeRuleLike, Resizing
from roi_viz.models.sessions import Session

NON_TENSOR_OPERATORS = ("SplitToSequence", "SequenceConstruct", "SequenceInsert", "SequenceEmpty", "Optional", "Loop")


@dataclass(frozen=True)
class InstrumentedGraph:
    """A subgraph that also outputs the shapes and the parameters that the tracer needs."""

    session: Session
    nodes: dict[str, NodeProto]  # by layer name
    shape_names: list[str]  # the tensors whose shapes are its first outputs
    value_names: list[str]  # the tensors whose values follow


class OnnxAdapter(ModelAdapter):
    """Runs the part of the graph that a layer needs. It keeps the last session and the last features."""

    def __init__(self, path: Path, preprocess: Preprocess | None) -> None:
        self.path = path
        self.model = onnx_graph.load_onnx_model(path)
        super().__init__(path.name, f"{path.resolve()} {path.stat().st_mtime_ns}", preprocess)
        self.image_input = onnx_graph.find_image_input(self.model, self.title)
        self.nodes = onnx_graph.name_feature_nodes(self.model.graph.node, self.image_input.name)
        self._runnable_count = len(self.nodes)
        self._failure: InputError | None = None  # of the first node that does not run
        self._get_graph = lru_cache(maxsize=1)(self._instrument_graph)
        self._last_result: dict[object, tuple[Resizing, Backbone, FeatureMap]] = {}

    @override
    def run_backbone(
        self, image: ResizableImage, backbone: Backbone, resize: ResizeRuleLike | None
    ) -> tuple[Resizing, Backbone, FeatureMap]:
        key = image.key, image.size, backbone.layer, repr(resize)
        result = self._last_result.get(key) or super().run_backbone(image, backbone, resize)
        self._last_result = {key: result}
        return result

    @override
    def list_probe_sizes(self) -> Sequence[Size]:
        size = self.image_input.size
        return [size, PROBE_SIZE] if size and max(size) <= limits.MAX_INPUT_SIDE else [PROBE_SIZE]

    @override
    def list_channel_counts(self) -> Sequence[int]:
        return [self.image_input.channel_count]

    @override
    def read_declaration(self) -> Declaration:
        metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        declaration = read_onnx_declaration(self.path, metadata, self.image_input.name, self.image_input.size)
        # A graph that takes integers has had its preprocessing added after the export.
        return (
            replace(declaration, preprocess=None) if self.image_input.element_type == TensorProto.UINT8 else declaration
        )

    @override
    def get_default_preprocess(self) -> Preprocess | None:
        return None if self.image_input.element_type == TensorProto.UINT8 else super().get_default_preprocess()

    @override
    def run_probe(self) -> ModelTrace:
        """If the whole graph does not run, find by bisection the most nodes that do: they may include every map."""
        if not self.nodes:
            raise InputError("No layer of {model} gives a feature map.", model=self.title)
        self._runnable_count = len(self.nodes)
        try:
            return super().run_probe()
        except InputError as error:
            self._failure = error
        trace, low, high = None, 0, len(self.nodes)
        probe_input = create_probe_input(self.list_probe_sizes()[0], self.image_input.channel_count)
        while high - low > 1:
            self._runnable_count = (low + high) // 2
            try:
                trace, low = self.run_traced(probe_input, ()), self._runnable_count
            except InputError as error:
                self._failure, high = error, self._runnable_count
        self._runnable_count = low
        if not trace or not trace.maps:
            raise self._describe_failure(None)
        return trace

    @override
    def resolve_layer_name(self, layer: str | None) -> str:
        """Also accept the name of a node or a tensor, and of a convolution that was fused with its normalization."""
        if layer:
            names = [name for name in self.nodes if f"{name}.".startswith(f"{layer}.")]
            aliases = [name for name, node in self.nodes.items() if layer in _list_aliases(node)]
            layer = layer if names or not aliases else aliases[0]
            is_runnable = all(name in self.probe.tensors for name in names or aliases[:1])
        else:
            is_runnable = not self._has_unreachable_maps()
        if not is_runnable:
            raise self._describe_failure(next(reversed(self.probe.maps)))
        return super().resolve_layer_name(layer)

    @override
    def run_traced(self, network_input: Array, targets: Collection[str]) -> ModelTrace:
        graph = self._get_graph(tuple(targets or list(self.nodes)[: self._runnable_count]), bool(targets))
        batch, size = self._convert_input(network_input), (network_input.shape[1], network_input.shape[2])
        try:
            outputs = graph.session.run_all(batch)
        except InputError as error:
            raise ModelRunError("{error}", error=error) from error
        shapes = {name: tuple(shape.tolist()) for name, shape in zip(graph.shape_names, outputs, strict=False)}
        values = dict(zip(graph.value_names, outputs[len(shapes) :], strict=True))

        tracer, row_axis = GeometryTracer(), self.image_input.row_axis
        traced = {self.image_input.name: TracedTensor(batch.shape, Layout(row_axis, row_axis + 1, size), is_input=True)}
        for tracer.scope, node in graph.nodes.items():
            executed = ExecutedNode(node, shapes, values)
            known = trace_node(tracer, executed, traced)
            sources = [traced[name] for name in onnx_graph.list_node_inputs(node) if name in traced]
            unknown = [tracer.trace_unknown(sources, shape) for shape in executed.output_shapes[len(known) :]]
            traced |= {name: tensor for name, tensor in zip(node.output, known + unknown, strict=True) if name}
        tensors = {name: traced[node.output[0]] for name, node in graph.nodes.items()}
        target_values = {name: values[self.nodes[name].output[0]] for name in targets}
        graph_outputs = {output.name for output in self.model.graph.output}
        output_names = [name for name, node in graph.nodes.items() if node.output[0] in graph_outputs]
        return ModelTrace(size, tracer, tensors, target_values, output_names, len(network_input))

    def _has_unreachable_maps(self) -> bool:
        """Return whether a node that does not run is a convolution or reads a feature map."""
        map_names = {self.nodes[self.probe.targets[name]].output[0] for name in self.probe.maps}
        unreachable = (node for name, node in self.nodes.items() if name not in self.probe.tensors)
        return any(node.op_type == "Conv" or map_names.intersection(node.input) for node in unreachable)

    def _describe_failure(self, last_layer: str | None) -> InputError:
        name, node = list(self.nodes.items())[self._runnable_count]
        values = {"model": self.title, "operator": node.op_type, "node": name, "error": self._failure}
        if last_layer:
            return InputError(
                "The operator {operator} at {node} in {model} does not run. Choose {layer} or an earlier layer. "
                "{error}",
                layer=last_layer,
                **values,
            )
        return InputError("The operator {operator} at {node} in {model} does not run. {error}", **values)

    def _instrument_graph(self, layers: tuple[str, ...], outputs_values: bool) -> InstrumentedGraph:
        tensor_names = [self.nodes[name].output[0] for name in layers]
        required_nodes = onnx_graph.select_required_nodes(self.model.graph.node, tensor_names)
        computed_names = {name for node in required_nodes for name in node.output}
        nodes = {name: node for name, node in self.nodes.items() if node.output[0] in computed_names}

        non_tensors = {name for node in required_nodes if node.op_type in NON_TENSOR_OPERATORS for name in node.output}
        used_names = (name for node in nodes.values() for name in (*node.input, *node.output))
        shape_names = list(dict.fromkeys(name for name in used_names if name and name not in non_tensors))
        parameters = (name for node in nodes.values() if node.op_type in PARAMETERIZED for name in node.input[1:])
        value_names = list(dict.fromkeys([*filter(None, parameters), *(tensor_names if outputs_values else ())]))
        probes = [
            helper.make_node(operator, [name], [uuid.uuid4().hex])
            for operator, names in (("Shape", shape_names), ("Identity", value_names))
            for name in names
        ]
        outputs = [node.output[0] for node in probes]
        submodel = onnx_graph.build_submodel(self.model, self.image_input, required_nodes + probes, outputs)
        return InstrumentedGraph(Session(submodel, self.title), nodes, shape_names, value_names)

    def _convert_input(self, network_input: Array) -> Array:
        values = network_input.transpose(1, 2, 0) if self.image_input.is_channel_last else network_input
        dtype = helper.tensor_dtype_to_np_dtype(self.image_input.element_type)
        values = np.ascontiguousarray(values.round().clip(0, 255) if dtype == np.uint8 else values, dtype)
        return values[None] if self.image_input.rank == 4 else values


def _list_aliases(node: NodeProto) -> list[str]:
    return [node.name, node.output[0], *(name.removesuffix(".weight") for name in node.input[1:2] if ".weight" in name)]


def load_onnx_adapter(path: Path, preprocess: Preprocess | None) -> OnnxAdapter:
    """Return the adapter of a file, which is read again only if it has changed or another was loaded since."""
    status = path.stat() if path.is_file() else None
    return _create_adapter(path.absolute(), status and (status.st_mtime_ns, status.st_size), preprocess)


@lru_cache(maxsize=1)
def _create_adapter(path: Path, _version: object, preprocess: Preprocess | None) -> OnnxAdapter:
    return OnnxAdapter(path, preprocess)
