"""From a description's layers and their weights to an ONNX model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from roi_viz.models.layers import INPUT_NAME, Activation, Layer
from roi_viz.models.trained_weights import LayerWeights


class GraphBuilder:
    """Collects ONNX nodes and constants. Each method returns the name of the tensor that it adds."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add_constant(self, value: Any, dtype: type = np.float32) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"constant {len(self._constants)}"))
        return str(self._constants[-1].name)

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [f"value {len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def add_activation(self, source: str, activation: Activation) -> str:
        if activation == "relu6":
            return self.add_node("Clip", source, self.add_constant(0), self.add_constant(6))
        return self.add_node("Relu", source) if activation else source

    def serialize_model(self, channel_count: int, output: str) -> bytes:
        """Return the model from the N×`channel_count`×H×W input `INPUT_NAME` to the tensor `output`."""
        graph = helper.make_graph(
            self._nodes,
            "layers",
            [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, ["N", channel_count, "H", "W"])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def count_channels(layers: Sequence[Layer], weights: Mapping[str, LayerWeights], input_count: int) -> dict[str, int]:
    """Return the number of channels of the input and of each layer, by name."""
    counts = {INPUT_NAME: input_count}
    for layer in layers:
        counts[layer.name] = len(weights[layer.name][0]) if layer.kind == "conv" else counts[layer.inputs[0]]
    return counts


def build_onnx_model(
    layers: Sequence[Layer], weights: Mapping[str, LayerWeights], channel_count: int, is_trained: bool
) -> bytes:
    """Return the serialized model of `layers`, for an N×`channel_count`×H×W input of any size.

    Untrained filters pad with the edge's values instead of zeros, and average branches instead of adding them. So no
    false edge frames the map, and the values keep their range.
    """
    builder, channel_counts = GraphBuilder(), count_channels(layers, weights, channel_count)

    def add_windowed_layer(layer: Layer, source: str) -> str:
        rows, columns = layer.windows
        pads = [rows.padding_before, columns.padding_before, rows.end_padding, columns.end_padding]
        if any(pads) and not is_trained:
            amounts = builder.add_constant([0, 0, *pads[:2], 0, 0, *pads[2:]], np.int64)
            source = builder.add_node("Pad", source, amounts, mode="edge")
        window = {
            "kernel_shape": [rows.kernel, columns.kernel],
            "strides": [rows.stride, columns.stride],
            "dilations": [rows.dilation, columns.dilation],
            "pads": pads if is_trained else [0] * 4,
        }
        if layer.kind == "pool":
            return builder.add_node("MaxPool", source, **window)
        kernels, biases = weights[layer.name]
        group_count = channel_counts[layer.inputs[0]] // kernels.shape[1]
        constants = builder.add_constant(kernels), builder.add_constant(biases)
        return builder.add_node("Conv", source, *constants, group=group_count, **window)

    tensors = {INPUT_NAME: INPUT_NAME}
    for layer in layers:
        sources = [tensors[name] for name in layer.inputs]
        if layer.kind == "merge":
            tensor = builder.add_node("Add" if is_trained else "Mean", *sources)
        else:
            tensor = add_windowed_layer(layer, sources[0])
        tensors[layer.name] = builder.add_activation(tensor, layer.activation)
    return builder.serialize_model(channel_count, tensors[layers[-1].name])
