"""ONNX Runtime's RoI operators, as independent references and as benchmark peers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from roi_viz.arrays import Array, Size
from roi_viz.ops.parallel import CPU_COUNT

onnxruntime.set_default_logger_severity(3)  # it warns that its "max" mode is not the paper's


def prepare_roi_pool(maps: Array, rois: Array, output_size: Size, spatial_scale: float) -> Callable[[], Array]:
    return _prepare_node("MaxRoiPool", {"x": maps, "rois": rois}, pooled_shape=output_size, spatial_scale=spatial_scale)


def prepare_roi_align(
    maps: Array,
    rois: Array,
    output_size: Size,
    spatial_scale: float,
    sampling_ratio: int = -1,
    aligned: bool = False,
    mode: str = "avg",
) -> Callable[[], Array]:
    return _prepare_node(
        "RoiAlign",
        {"x": maps, "rois": rois[:, 1:].copy(), "batch_indices": rois[:, 0].astype(np.int64)},
        output_height=output_size[0],
        output_width=output_size[1],
        spatial_scale=spatial_scale,
        sampling_ratio=max(sampling_ratio, 0),
        mode="avg" if mode == "avg" else "max",
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


def _prepare_node(operator: str, inputs: dict[str, Array], **attributes: Any) -> Callable[[], Array]:
    """Return a function that runs a model of one node on `inputs`."""
    input_types = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    ]
    node = helper.make_node(operator, list(inputs), ["y"], **attributes)
    output_type = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph([node], operator, input_types, [output_type])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CPU_COUNT
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, inputs)[0]
