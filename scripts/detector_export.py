"""The built-in detector's weights: from torchvision's model to one ONNX file for each network, and back."""

from collections.abc import Callable, Sequence
from typing import override

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN

from roi_viz.models.detectors.builtin import INPUT_SIZE, LEVEL_STRIDES, NETWORK_NAMES, get_network_path
from scripts.detector_model import PYRAMID_CHANNELS, build_model

OPSET_VERSION = 18


class Network(nn.Module):  # type: ignore[misc]
    """One part of `model`. The exporter names each weight `model.` plus its key in the model's `state_dict`."""

    def __init__(self, model: MaskRCNN, run: Callable[[Tensor], Sequence[Tensor]]) -> None:
        super().__init__()
        self.model, self.run = model, run

    @override
    def forward(self, batch: Tensor) -> Sequence[Tensor]:
        return self.run(batch)


def export_model(model: MaskRCNN, model_name: str) -> None:
    """Replace the files of `model_name` in the package."""
    heads, dynamic = model.roi_heads, torch.export.Dim.DYNAMIC
    any_size, any_count = {2: dynamic, 3: dynamic}, {0: dynamic}

    def export_network(
        name: str,
        run: Callable[[Tensor], Sequence[Tensor]],
        shape: Sequence[int],
        dynamic_axes: dict[int, object],
        output_names: list[str],
    ) -> None:
        program = torch.onnx.export(
            Network(model, run).eval(),
            (torch.zeros(shape),),
            input_names=["input"],
            output_names=output_names,
            dynamic_shapes=(dynamic_axes,),
            opset_version=OPSET_VERSION,
            verbose=False,
        )
        ClearMetadataAndDocStringPass()(program.model)  # the stack traces hold local paths
        path = get_network_path(model_name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        program.save(path, external_data=False)

    export_network(
        "backbone", lambda x: list(model.backbone(x).values()), (1, 3, *INPUT_SIZE), any_size, list(LEVEL_STRIDES)
    )
    export_network(
        "proposal_head",
        lambda x: [batches[0] for batches in model.rpn.head([x])],
        (1, PYRAMID_CHANNELS, 12, 16),
        any_size,
        ["logits", "deltas"],
    )
    export_network(
        "box_head",
        lambda x: heads.box_predictor(heads.box_head(x)),
        (2, PYRAMID_CHANNELS, *heads.box_roi_pool.output_size),
        any_count,
        ["logits", "deltas"],
    )
    export_network(
        "mask_head",
        lambda x: [heads.mask_predictor(heads.mask_head(x))],
        (2, PYRAMID_CHANNELS, *heads.mask_roi_pool.output_size),
        any_count,
        ["logits"],
    )


def load_model(model_name: str = "builtin", method: str | None = None) -> MaskRCNN:
    """Return torchvision's model with the weights in the package. `method` replaces the pooling of its training."""
    weights = {
        tensor.name.removeprefix("model."): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for name in NETWORK_NAMES
        for tensor in onnx.load(get_network_path(model_name, name)).graph.initializer
        if tensor.name.startswith("model.")
    }
    model = build_model(model_name, method)
    model.load_state_dict(weights)
    return model.eval()
