"""Reading an ONNX file: its image input, the layer names of its nodes, and the subgraph that a tensor needs."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, TensorProto, helper, inliner

from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.models.adapters.tracer import make_unique_name

INPUT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)
CHANNEL_COUNTS = (3, 1, 4)  # in order of preference, where both ends of a shape could hold the channels
SHAPE_OPERATORS = ("Shape", "Size")  # their outputs depend on the image's size, but not on its values


@dataclass(frozen=True)
class ImageInput:
    """The model's input: N×C×H×W or N×H×W×C, with or without N."""

    name: str
    element_type: int
    rank: int
    row_axis: int
    channel_count: int
    size: Size | None  # None if the graph leaves it open

    @property
    def is_channel_last(self) -> bool:
        return self.row_axis == self.rank - 3


def load_onnx_model(path: Path) -> ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
        return inliner.inline_local_functions(model) if model.functions else model
    except OSError as error:
        raise InputError(
            "Cannot open the model {name}: {reason}. Check the path.", name=path.name, reason=error.strerror or error
        ) from error
    except (DecodeError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise InputError(
            "{name} is not a readable ONNX model ({error}). Export it again.", name=path.name, error=error
        ) from error


def find_image_input(model: ModelProto, title: str) -> ImageInput:
    constant_names = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constant_names]
    shapes = [[max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim] for value in inputs]
    if len(inputs) == 1 and len(shape := shapes[0]) in (3, 4):
        element_type = inputs[0].type.tensor_type.elem_type
        channel_axis = next((axis for count in CHANNEL_COUNTS for axis in (-3, -1) if shape[axis] == count), -3)
        if element_type not in INPUT_TYPES:
            raise InputError(
                "The input of {name} must be float32, float16, float64 or uint8. Export it with one of these types.",
                name=title,
            )
        if (channel_count := shape[channel_axis] or 3) in CHANNEL_COUNTS:
            row_axis = len(shape) - (3 if channel_axis == -1 else 2)
            size = shape[row_axis], shape[row_axis + 1]
            return ImageInput(
                inputs[0].name, element_type, len(shape), row_axis, channel_count, size if all(size) else None
            )
    raise InputError(
        "{name} must take one N×C×H×W or N×H×W×C image of 1, 3 or 4 channels, but its inputs have the shapes {shapes}.",
        name=title,
        shapes=[[length or "?" for length in shape] for shape in shapes],
    )


def list_node_inputs(node: NodeProto) -> Iterator[str]:
    """Yield the tensors that a node reads, also inside the branches of an `If` or the body of a `Loop`."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner_node in attribute.g.node:
            yield from list_node_inputs(inner_node)


def name_feature_nodes(nodes: Collection[NodeProto], input_name: str) -> dict[str, NodeProto]:
    """Return the nodes that depend on the image's values, by layer name, in the order of execution."""
    named_nodes: dict[str, NodeProto] = {}
    feature_names = {input_name}
    for node in nodes:
        if node.output and node.op_type not in SHAPE_OPERATORS and not feature_names.isdisjoint(list_node_inputs(node)):
            feature_names.update(filter(None, node.output))
            named_nodes[make_unique_name(_derive_layer_name(node), named_nodes)] = node
    return named_nodes


def select_required_nodes(nodes: Collection[NodeProto], tensor_names: Collection[str]) -> list[NodeProto]:
    required_names, selected = set(tensor_names), []
    for node in reversed(list(nodes)):
        if required_names.intersection(node.output):
            required_names.update(list_node_inputs(node))
            selected.append(node)
    return selected[::-1]


def build_submodel(model: ModelProto, image_input: ImageInput, nodes: list[NodeProto], outputs: list[str]) -> bytes:
    """Return a serialized model of `nodes` that declares no shapes, so that it takes an input of any size."""
    required_names = {name for node in nodes for name in list_node_inputs(node)}
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info(image_input.name, image_input.element_type, [None] * image_input.rank)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [tensor for tensor in model.graph.initializer if tensor.name in required_names],
    )
    submodel = helper.make_model(graph, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4))
    return bytes(submodel.SerializeToString())


def _derive_layer_name(node: NodeProto) -> str:
    """Return the PyTorch module that made the node and then its operator, as in `layer3.1.conv2.conv`, or its name."""
    name = str(node.name or node.output[0])
    scopes = next((entry.value for entry in node.metadata_props if entry.key == "pkg.torch.onnx.name_scopes"), "")
    with suppress(ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
        return ".".join(filter(None, [ast.literal_eval(scopes)[-2:][0], node.op_type.lower()]))
    if not name.startswith("/"):
        return name
    # The TorchScript exporter writes "/layer3/layer3.1/conv2/Conv": a container's child repeats the container's name.
    parts = [*name.split("/")[1:-1], node.op_type.lower()]
    return ".".join(
        part for part, child in zip(parts, [*parts[1:], ""], strict=True) if not child.startswith(f"{part}.")
    )
