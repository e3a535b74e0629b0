"""Train the built-in detector on generated scenes, and write its ONNX files into the package."""

import argparse
import time

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models.detection import MaskRCNN
from torchvision.ops import Conv2dNormActivation

from roi_viz.io.generated_scene import generate_scene
from roi_viz.models.detectors.builtin import BUILTIN_MODELS, INPUT_SIZE
from scripts.detector_export import export_model
from scripts.detector_model import build_model

FIRST_TRAINING_SEED = 1_000_000  # scenes with lower seeds are held out
STEP_COUNT = 4000
BATCH_SIZE = 2
MAX_LEARNING_RATE = 0.004
FROZEN_NORM_FRACTION = 0.3  # the last steps use the running statistics, as inference does


def load_batch(step: int) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
    """Return the images and targets of a step. No scene is used twice."""
    first_seed = FIRST_TRAINING_SEED + step * BATCH_SIZE
    scenes = [generate_scene(first_seed + index, image_size=INPUT_SIZE) for index in range(BATCH_SIZE)]
    images = [torch.from_numpy(scene.image).permute(2, 0, 1) / 255 for scene in scenes]
    targets = [
        {
            "boxes": torch.from_numpy(scene.boxes).float(),
            "labels": torch.from_numpy(scene.labels),
            "masks": torch.from_numpy(scene.masks).byte(),
        }
        for scene in scenes
    ]
    return images, targets


def train_model(model_name: str, step_count: int, seed: int) -> MaskRCNN:
    """Return the trained model in evaluation mode, with batch normalization folded into its convolutions."""
    torch.manual_seed(seed)
    model = build_model(model_name, has_batch_norm=True).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, MAX_LEARNING_RATE, step_count, pct_start=0.15)
    for step in range(step_count):
        model.backbone.train(step < (1 - FROZEN_NORM_FRACTION) * step_count)
        losses = model(*load_batch(step))
        optimizer.zero_grad()
        torch.autograd.backward(sum(losses.values()))
        nn.utils.clip_grad_norm_(model.parameters(), 2, foreach=True)
        optimizer.step()
        schedule.step()
        if step % 200 == 0:
            summary = ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            print(f"step {step}, {time.process_time():.0f} CPU-s: {summary}", flush=True)
    for block in list(model.eval().backbone.body.modules()):
        if isinstance(block, Conv2dNormActivation):
            block[0] = fuse_conv_bn_eval(block[0], block.pop(1))
    return model.to(memory_format=torch.contiguous_format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=BUILTIN_MODELS)
    parser.add_argument("--steps", type=int, default=STEP_COUNT)
    parser.add_argument("--seed", type=int, default=0, help="of the initial weights and the sampling of boxes")
    options = parser.parse_args()
    torch.set_num_threads(1)  # the order of a sum, and so the result, depends on the thread count
    export_model(train_model(options.model, options.steps, options.seed), options.model)


if __name__ == "__main__":
    main()
