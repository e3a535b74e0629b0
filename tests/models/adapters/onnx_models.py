"""Small ONNX models for the tests. Their weights are positive, so that every pixel in a field changes its cell."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

WEIGHT_SHAPES = {"w1": (4, 3, 3, 3), "w2": (2, 4, 1, 7), "w3": (3, 4, 3, 3), "w4": (4, 4, 3, 3), "w5": (4, 4, 4, 4)}


def save_model(path, nodes, input_shape=(1, 3, 32, 32), input_type=TensorProto.FLOAT, dtype=np.float32, **constants):
    """Save a model from the tensor `x` to the last node's output. It can use the weights of `WEIGHT_SHAPES`."""
    rng = np.random.default_rng(0)
    weights = {name: rng.uniform(0.1, 1, shape).astype(dtype) for name, shape in WEIGHT_SHAPES.items()}
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", input_type, input_shape)],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (weights | constants).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("vendor", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def make_stem(source="x"):
    return make_node("Conv", [source, "w1"], ["a"], "stem", strides=[2, 2], pads=[1] * 4)


def save_branching_model(path, middle="Relu", **attributes):
    """Save a stem, a 1×7 branch beside a dilated one, their concatenation, a padding, a pool and a global pool."""
    nodes = [
        make_stem(),
        make_node(middle, ["a"], ["b"], "middle", **attributes),
        make_node("Conv", ["b", "w2"], ["c"], "wide", pads=[0, 3, 0, 3]),
        make_node("Conv", ["b", "w3"], ["d"], "dilated", dilations=[2, 2], auto_pad="NOTSET", pads=[2] * 4),
        make_node("Concat", ["c", "d"], ["e"], "joined", axis=1),
        make_node("Constant", [], ["pads"], value=numpy_helper.from_array(np.array([0, 0, 1, 0, 0, 0, 0, 1]))),
        make_node("Pad", ["e", "pads"], ["f"], "padded"),
        make_node("AveragePool", ["f"], ["g"], "pool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        make_node("GlobalAveragePool", ["g"], ["y"], "head"),
    ]
    return save_model(path, nodes)
