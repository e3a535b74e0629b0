"""timm's networks as the reference for ours. As a script, it writes tests/reference/timm.json. Needs PyTorch."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from roi_viz.arrays import Array
from roi_viz.models.checkpoint_catalog import CHECKPOINTS
from roi_viz.models.checkpoints import download_with_progress_bar

# For each of our layer names, how many of the modules in `_list_modules` lead up to it.
LAYER_DEPTHS = {
    "vgg16": {"conv2_2": 9, "conv5_3": 30},
    "resnet18": {"maxpool": 4, "layer3": 7, "layer4": 8},
    "resnet50": {"layer1": 5, "layer3": 7, "layer4": 8},
    "mobilenet_v2": {"features.6": 5, "features.13": 7, "features.18": 11},
}


def generate_test_image(height: int = 101, width: int = 139) -> Array:
    """Return H×W×3 pixels. The default sides are odd, so that ceil mode matters."""
    y, x = np.indices((height, width))
    return np.dstack([(x * 3 + y * y // 7) % 256, (x // 9 + y // 6) % 2 * 200 + 20, x * y % 251]).astype(np.uint8)


@lru_cache(maxsize=1)
def create_timm_model(name: str) -> Any:
    """Return timm's model of the backbone `name`, with the weights that roi-viz has downloaded."""
    import timm
    import torch
    from safetensors.torch import load_file

    with torch.device("meta"):  # skips the random initialization
        model = timm.create_model(Path(CHECKPOINTS[name].repository).name).eval()
    model.load_state_dict(load_file(download_with_progress_bar("vgg16_head" if name == "vgg16" else name)), assign=True)
    return model


def run_backbone(name: str, layer: str, pixels: Array) -> Array:
    """Return the C×H×W map of `layer` for H×W×3 uint8 `pixels`."""
    import torch

    mean, std = (torch.tensor(create_timm_model(name).pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    batch = ((torch.tensor(pixels).permute(2, 0, 1).contiguous() / 255 - mean) / std)[None]
    with torch.inference_mode():
        return np.asarray(torch.nn.Sequential(*_list_modules(name)[: LAYER_DEPTHS[name][layer]])(batch)[0])


def run_head(name: str, layer: str, pooled: Array) -> Array:
    """Return the 1,000 class probabilities for the C×h×w pooled features of `layer`."""
    import torch

    with torch.inference_mode():
        features = torch.nn.Sequential(*_list_modules(name)[LAYER_DEPTHS[name][layer] :])(torch.tensor(pooled)[None])
        return np.asarray(create_timm_model(name).forward_head(features).softmax(1)[0])


def _list_modules(name: str) -> list[Any]:
    """Return the modules before the classifier, in order."""
    model = create_timm_model(name)
    if name == "vgg16":
        for module in model.features:
            module.ceil_mode = True  # as in Caffe
        return list(model.features)[:-1]  # RoI pooling replaces the last pool
    if name == "mobilenet_v2":
        return [model.conv_stem, model.bn1, *model.blocks, model.conv_head, model.bn2]
    return list(model.children())[:-2]


def main() -> None:
    lines = []
    for name, layers in LAYER_DEPTHS.items():
        for layer in layers:
            values = run_backbone(name, layer, generate_test_image())
            indices = np.random.default_rng(0).choice(np.flatnonzero(values), 24)
            case = {
                "backbone": name,
                "layer": layer,
                "shape": values.shape,
                "maximum": float(values.max()),
                "indices": indices.tolist(),
                "values": values.flat[indices].astype(float).round(5).tolist(),
            }
            lines.append(json.dumps(case))
    (Path(__file__).parent.parent / "tests/reference/timm.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
