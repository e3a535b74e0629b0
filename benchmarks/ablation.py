"""The duration and the scores of the default ablation, and the speed of `rv.quantization` on a million boxes."""

import time
from functools import partial

import numpy as np

import roi_viz as rv
from benchmarks.measure import measure_milliseconds, print_header, print_row
from roi_viz.models.checkpoints import list_cached_checkpoints


def report_ablation(features: str) -> None:
    start, cpu_start = time.perf_counter(), time.process_time()
    table = rv.run_ablation(features=features)
    print(f"\nfeatures={features!r}: {time.perf_counter() - start:.1f} s, {time.process_time() - cpu_start:.1f} CPU-s")
    print_header("Method", "Stride", "Box IoU", "Mask IoU", "Box IoU, resolved", "Box IoU, unresolved")
    for row in table.to_dict("records"):
        scores = (f"{row[name]:.3f} ± {row[f'{name}_std']:.3f}" for name in ("box_iou", "mask_iou"))
        groups = (f"{row[f'box_iou_{name}']:.3f}".replace("nan", "–") for name in ("resolved", "unresolved"))
        print_row(row["method"], row["stride"], *scores, *groups)
    print(f"\nWithout features: box IoU {table.proposal_iou[0]:.3f}, mask IoU {table.mean_mask_iou[0]:.3f}")


def report_quantization() -> None:
    boxes = np.random.default_rng(0).uniform(0, 500, (1_000_000, 4))
    boxes[:, 2:] += boxes[:, :2]
    print_header("rv.quantization, a million boxes", "Time (ms)")
    for method in ("roi_pool", "roi_align"):
        print_row(method, f"{measure_milliseconds(partial(rv.quantization, boxes, method=method)):.0f}")


if __name__ == "__main__":
    report_ablation("filters")
    if "resnet18" in list_cached_checkpoints():
        report_ablation("trained")
    report_quantization()
