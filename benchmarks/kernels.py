"""The operators beside torchvision and ONNX Runtime, on the same input and cores.

`python -m benchmarks.kernels [TABLE ...]` prints the named tables, or all of them.
"""

import statistics
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

import roi_viz as rv
from benchmarks.measure import measure_interleaved, print_header, print_row
from roi_viz.arrays import Array
from roi_viz.ops.methods import METHODS
from roi_viz.ops.parallel import CPU_COUNT
from tests.ops import onnx_ops

type Call = Callable[[], Any]


@dataclass(frozen=True)
class Workload:
    box_count: int
    shape: tuple[int, int, int]
    stride: int
    grid: int = 7
    side_range: tuple[int, int] = (32, 600)  # pixels; each side of a box is uniform in this range
    is_detector_size: bool = True

    def __str__(self) -> str:
        (low, high), shape = self.side_range, "×".join(map(str, self.shape))
        return f"{self.box_count:,} of {low}–{high} px on {shape}, {self.grid}×{self.grid}"

    @property
    def arguments(self) -> dict[str, Any]:
        return {"output_size": (self.grid, self.grid), "spatial_scale": 1 / self.stride}

    def generate_arrays(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(0)
        image_size = np.array(self.shape[:0:-1]) * self.stride - 1
        size = np.minimum(rng.uniform(*self.side_range, (self.box_count, 2)), image_size)
        corner = rng.uniform(0, image_size - size)
        rois = np.column_stack([np.zeros(self.box_count), corner, corner + size]).astype(np.float32)
        return rng.standard_normal((1, *self.shape), dtype=np.float32), rois


WORKLOADS = [
    Workload(300, (512, 38, 50), 16),
    Workload(2000, (512, 38, 50), 16),
    Workload(1000, (256, 200, 304), 4),
    Workload(512, (1024, 50, 68), 16, grid=14),
    Workload(1000, (512, 38, 50), 16, side_range=(4, 32)),
    Workload(300, (512, 38, 50), 16, side_range=(560, 800)),
    Workload(1, (512, 38, 50), 16, side_range=(170, 360), is_detector_size=False),
    Workload(1, (512, 38, 50), 16, side_range=(800, 800), is_detector_size=False),
    Workload(4, (256, 200, 304), 4, side_range=(32, 112), is_detector_size=False),
    Workload(300, (3, 600, 800), 1, is_detector_size=False),
]
# R-FCN's score maps for Pascal VOC and COCO, and Light-Head R-CNN's.
POSITION_SENSITIVE_WORKLOADS = [
    Workload(300, (21 * 49, 38, 50), 16),
    Workload(300, (81 * 49, 38, 50), 16),
    Workload(1000, (10 * 49, 50, 68), 16),
]
OPERATORS: dict[str, tuple[str, dict[str, Any]]] = {
    "RoIPool": ("roi_pool", {}),
    "RoIAlign, ratio 2": ("roi_align", {"sampling_ratio": 2}),
    "RoIAlign, adaptive": ("roi_align", {"sampling_ratio": -1}),
}


def bind_operator(
    name: str, workload: Workload, options: dict[str, Any], maps: Array, rois: Array
) -> tuple[Call, Call]:
    """Return the call of roi-viz's operator `name`, and that of torchvision's."""
    settings, tensors = workload.arguments | options, map(torch.from_numpy, (maps, rois))
    return partial(getattr(rv, name), maps, rois, **settings), partial(
        getattr(torchvision.ops, name), *tensors, **settings
    )


def print_forward_table(title: str) -> None:
    name, options = OPERATORS[title]
    print_header(f"{title}, ms", "roi-viz", "torchvision", "ONNX Runtime", "× the faster", "Time ÷ torchvision's")
    speedups = []
    for workload in WORKLOADS:
        maps, rois = workload.generate_arrays()
        call, torchvision_call = bind_operator(name, workload, options, maps, rois)
        onnx_call = getattr(onnx_ops, f"prepare_{name}")(maps, rois, **workload.arguments, **options)
        np.testing.assert_allclose(call(), torchvision_call().numpy(), rtol=0, atol=0 if name == "roi_pool" else 1e-4)
        times = measure_interleaved({"roi-viz": call, "torchvision": torchvision_call, "onnx": onnx_call})
        speedup = min(times["torchvision"], times["onnx"]) / times["roi-viz"]
        if workload.is_detector_size:
            speedups.append(speedup)
            print_row(workload, *times.values(), speedup, "")
        else:
            print_row(f"{workload} †", *times.values(), speedup, times["roi-viz"] / times["torchvision"])
    print_row("**Geometric mean**, without †", "", "", "", statistics.geometric_mean(speedups), "")


def iterate_other_operators() -> Iterator[tuple[str, str, Call, Call]]:
    """Yield a title, the peer's name, roi-viz's call and the peer's call."""
    for name, options in (("ps_roi_pool", {}), ("ps_roi_align", {"sampling_ratio": 2})):
        for workload in POSITION_SENSITIVE_WORKLOADS:
            calls = bind_operator(name, workload, options, *workload.generate_arrays())
            yield f"`{name}`: {workload}", "torchvision", *calls

    workload = WORKLOADS[2]
    maps, rois = workload.generate_arrays()
    features = {str(step): maps[:, :, ::step, ::step].copy() for step in (1, 2, 4, 8)}
    tensors, image_sizes = {key: torch.from_numpy(level) for key, level in features.items()}, [(800, 1216)]
    pooler = torchvision.ops.MultiScaleRoIAlign(list(features), 7, 2)
    yield (
        f"`multiscale_roi_align`: {workload}, four levels",
        "torchvision",
        partial(rv.multiscale_roi_align, features, rois, image_sizes, 7, 2),
        partial(pooler, tensors, [torch.from_numpy(rois[:, 1:].copy())], image_sizes),
    )

    workload = WORKLOADS[0]
    maps, rois = workload.generate_arrays()
    yield (
        f"`spatial_pyramid_pool`: {replace(workload, grid=4)} + 2×2 + 1×1",
        "PyTorch, a crop for each box",
        partial(rv.spatial_pyramid_pool, maps, rois, spatial_scale=1 / workload.stride),
        partial(pool_pyramid_with_pytorch, maps, rois, workload),
    )
    settings: dict[str, Any] = workload.arguments | {"sampling_ratio": 2}
    yield (
        f'`mode="onnx_max"`, ratio 2: {workload}',
        "ONNX Runtime",
        partial(rv.roi_align, maps, rois, mode="onnx_max", **settings),
        onnx_ops.prepare_roi_align(maps, rois, mode="onnx_max", **settings),
    )
    yield (
        f'`mode="max"`, ratio 2: {workload}',
        "torchvision, then a 2×2 maximum",
        partial(rv.roi_align, maps, rois, mode="max", **settings),
        lambda: torch.max_pool2d(torchvision.ops.roi_align(*map(torch.from_numpy, (maps, rois)), 14, 1 / 16, 1), 2),
    )


def pool_pyramid_with_pytorch(maps: Array, rois: Array, workload: Workload) -> Any:
    plan = METHODS["sppnet"].build_plan(rois[:, 1:], 1 / workload.stride, (1, 1), workload.shape[1:])
    vectors = []
    for top, bottom, left, right in zip(*plan.rows.get_cell_range(), *plan.columns.get_cell_range(), strict=True):
        crop = torch.from_numpy(maps[0, :, top:bottom, left:right])
        vectors.append(torch.cat([torch.nn.functional.adaptive_max_pool2d(crop, side).ravel() for side in (1, 2, 4)]))
    return torch.stack(vectors)


def print_other_operators_table() -> None:
    print_header("Other operators, ms", "roi-viz", "Peer", "×", "The peer is")
    for title, peer_name, call, peer_call in iterate_other_operators():
        np.testing.assert_allclose(call(), np.asarray(peer_call()), rtol=0, atol=1e-4)
        times = measure_interleaved({"roi-viz": call, "peer": peer_call})
        print_row(title, *times.values(), times["peer"] / times["roi-viz"], peer_name)


def print_backward_table(title: str) -> None:
    name, options = OPERATORS[title]
    print_header(f"{title}, ms", "Backward", "torchvision", "×", "`pool` and backward", "torchvision", "×")
    for workload in WORKLOADS[:4]:
        maps, rois = workload.generate_arrays()
        leaf, settings = torch.from_numpy(maps).requires_grad_(), workload.arguments | options
        forward = partial(rv.pool, maps, rois, method=name, **settings)
        peer_forward = partial(getattr(torchvision.ops, name), leaf, torch.from_numpy(rois), **settings)
        pooled = forward()
        grad = np.random.default_rng(1).standard_normal(pooled.values.shape, np.float32)
        backward = partial(pooled.backward, grad)
        peer_backward = partial(torch.autograd.grad, peer_forward(), leaf, torch.from_numpy(grad), retain_graph=True)
        np.testing.assert_allclose(backward(), peer_backward()[0].numpy(), atol=2e-3)
        calls: dict[str, Call] = {
            "backward": backward,
            "peer backward": peer_backward,
            "forward": forward,
            "peer forward": peer_forward,
        }
        time, peer_time, forward_time, peer_forward_time = measure_interleaved(calls, round_count=3).values()
        total, peer_total = time + forward_time, peer_time + peer_forward_time
        print_row(workload, time, peer_time, peer_time / time, total, peer_total, peer_total / total)


def print_memory_table() -> None:
    print_header("Peak memory ÷ (input + output)", *OPERATORS)
    for base in (WORKLOADS[0], WORKLOADS[2], WORKLOADS[-1]):
        for workload in (base, replace(base, box_count=10 * base.box_count)):
            maps, rois = workload.generate_arrays()
            ratios = []
            for name, options in OPERATORS.values():
                tracemalloc.start()
                output = getattr(rv, name)(maps, rois, **workload.arguments, **options)
                ratios.append(tracemalloc.get_traced_memory()[1] / (maps.nbytes + output.nbytes))
                tracemalloc.stop()
            print_row(workload, *ratios)


TABLES: dict[str, Call] = {
    "roi_pool": partial(print_forward_table, "RoIPool"),
    "roi_align": partial(print_forward_table, "RoIAlign, ratio 2"),
    "roi_align_adaptive": partial(print_forward_table, "RoIAlign, adaptive"),
    "other_operators": print_other_operators_table,
    "roi_pool_backward": partial(print_backward_table, "RoIPool"),
    "roi_align_backward": partial(print_backward_table, "RoIAlign, ratio 2"),
    "memory": print_memory_table,
}

if __name__ == "__main__":
    torch.set_num_threads(CPU_COUNT)
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
