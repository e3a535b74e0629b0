"""The built-in detector against torchvision on the same weights, its AP, and the speed of AP against pycocotools."""

import sys
import time
from functools import partial

import numpy as np
import torch

import roi_viz as rv
from benchmarks.measure import measure_interleaved, print_header, print_row
from roi_viz.arrays import Array
from roi_viz.models.detectors.builtin import BUILTIN_MODELS
from scripts.detector_export import load_model
from tests.detection.coco_reference import create_random_dataset, evaluate_with_pycocotools, prepare_evaluator

TIMED_SCENE_COUNT = 10
HELD_OUT_SEEDS = range(300)


def report_detection_time() -> None:
    """Both sides go from uint8 pixels to boxes and pasted boolean masks, with their default thread counts."""
    print_header("Image", "Model", "rv.detect (ms)", "torchvision (ms)", "Ratio")
    for model_name in BUILTIN_MODELS:
        model = load_model(model_name)

        def run_torchvision(images: list[Array], model: torch.nn.Module = model) -> None:
            with torch.inference_mode():
                for image in images:
                    model([torch.from_numpy(image).permute(2, 0, 1) / 255])[0]["masks"].gt(0.5)

        def run_detect(images: list[Array], model_name: str = model_name) -> None:
            for image in images:
                assert rv.detect(image, model_name).masks is not None

        for size in ((192, 256), (384, 512), (600, 800)):
            images = [rv.generate_scene(seed, image_size=size).image for seed in range(TIMED_SCENE_COUNT)]
            calls = {"own": partial(run_detect, images), "torchvision": partial(run_torchvision, images)}
            own, reference = (total / len(images) for total in measure_interleaved(calls, 9).values())
            print_row("{}×{}".format(*size), model_name, own, reference, own / reference)


def report_accuracy() -> None:
    scenes = [rv.generate_scene(seed) for seed in HELD_OUT_SEEDS]
    print(f"\n{len(scenes)} held-out scenes with {sum(len(scene.boxes) for scene in scenes):,} objects")
    print_header("Trained with", "Run with", "Box AP", "AP50", "AP75", "Small", "Medium", "Large", "Mask AP")
    for model_name, trained_method in BUILTIN_MODELS.items():
        for method in BUILTIN_MODELS.values():
            results = [rv.detect(scene.image, model_name, method.name) for scene in scenes]
            boxes, masks = (rv.evaluate_detections(scenes, results, iou_type) for iou_type in ("bbox", "segm"))
            values = (boxes.ap, boxes.ap50, boxes.ap75, *boxes.by_size.values(), masks.ap)
            print_row(trained_method.title, method.title, *(f"{value:.3f}" for value in values))


def report_evaluation_time() -> None:
    """The time of pycocotools leaves out building its indices."""
    scenes, results = create_random_dataset(np.random.default_rng(0), 1000, 100, class_count=20)
    evaluator = prepare_evaluator(scenes, results, "bbox")
    print_header("100,000 predictions", "Time (ms)", "AP")
    for name, compute_ap in (
        ("rv.evaluate_detections", lambda: rv.evaluate_detections(scenes, results).ap),
        ("pycocotools", lambda: evaluate_with_pycocotools(evaluator)[0]),
    ):
        start = time.perf_counter()
        ap = compute_ap()
        print_row(name, (time.perf_counter() - start) * 1000, f"{ap:.9f}")


REPORTS = {"time": report_detection_time, "evaluation": report_evaluation_time, "accuracy": report_accuracy}

if __name__ == "__main__":
    for report_name in sys.argv[1:] or REPORTS:
        REPORTS[report_name]()
