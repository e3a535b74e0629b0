"""Trained backbones beside timm's in PyTorch, predictions, the first screen's features, and a class's uploads."""

import io
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from PIL import Image

import roi_viz as rv
from benchmarks.measure import measure_interleaved, measure_milliseconds, print_header, print_row
from roi_viz.io.images import encode_display_jpeg, load_source_image
from roi_viz.io.samples import load_sample
from roi_viz.models.checkpoint_catalog import TRAINED_BACKBONES
from roi_viz.models.checkpoints import download_with_progress_bar
from roi_viz.models.preprocessing import compute_resizing
from roi_viz.models.runtime import ModelRuntime
from roi_viz.ops.parallel import CPU_COUNT
from scripts.timm_reference import run_backbone

UPLOAD_COUNT = 30
FIRST_SCREEN_CODE = """
import roi_viz as rv
from roi_viz.io.samples import load_sample
rv.explain(load_sample("coffee"), (177, 15, 398, 207), "resnet18", features="trained")
"""


def benchmark_backbones() -> None:
    torch.set_num_threads(CPU_COUNT)
    image = load_sample("scene")
    resizing, ratios = compute_resizing(image.size, "none"), []
    print_header("600×800, ms", "Trained", "PyTorch", "×", "Built-in filters", "Prediction from 7×7, one thread")
    for name in TRAINED_BACKBONES:
        backbone, runtime = rv.backbone(name), ModelRuntime(get_checkpoint=download_with_progress_bar)
        compute_features = partial(runtime.compute_features, image, resizing, backbone)
        calls: dict[str, Callable[[], object]] = {
            "trained": partial(compute_features, True),
            "torch": partial(run_backbone, name, backbone.layer, image.pixels),
            "filters": partial(compute_features, False),
            "prediction": partial(runtime.predict_classes, backbone, compute_features(True).values[:, :7, :7]),
        }
        times = measure_interleaved(calls)
        ratios.append(times["torch"] / times["trained"])
        title = f"{backbone.title}, {backbone.layer}"
        print_row(title, times["trained"], times["torch"], ratios[-1], times["filters"], times["prediction"])
    print_row("Geometric mean", "", "", statistics.geometric_mean(ratios), "", "")


def create_photo(size: tuple[int, int]) -> bytes:
    """Return a JPEG file with a camera's noise, which sets its length and its decoding time."""
    pixels = np.asarray(Image.fromarray(load_sample("coffee").pixels).resize(size[::-1]))
    noisy = pixels + np.random.default_rng(0).integers(-6, 7, (*size, 1), np.int16)
    file = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
    return file.getvalue()


def serve_uploads(photo: bytes) -> None:
    runtime, backbone = ModelRuntime(thread_count=1), rv.backbone("resnet18")

    def serve_upload(data: bytes) -> None:
        image = load_source_image(data)
        encode_display_jpeg(image)
        runtime.compute_features(image, compute_resizing(image.size, "faster_rcnn"), backbone, is_trained=True)

    with ThreadPoolExecutor(CPU_COUNT) as executor:
        list(executor.map(serve_upload, [photo] * UPLOAD_COUNT))


def main() -> None:
    benchmark_backbones()
    print_header("Trained ResNet-18, without the server", "ms")
    run_process = partial(subprocess.run, [sys.executable, "-c", FIRST_SCREEN_CODE], check=True)
    print_row("The first screen's features, in a new process", measure_interleaved({"": run_process}, 3)[""])
    for size in ((1200, 1600), (3000, 4000)):
        photo = create_photo(size)
        title = f"{UPLOAD_COUNT} uploads of {size[0]}×{size[1]} pixels, {len(photo) / 2**20:.1f} MB each"
        print_row(title, measure_milliseconds(partial(serve_uploads, photo)))


if __name__ == "__main__":
    main()
