"""The time to build one frame of each one-box tab of the Quantization page, for a usual and for the costliest box."""

import statistics
import time
from dataclasses import dataclass, field
from functools import partial
from timeit import Timer
from typing import Any, cast

from benchmarks.measure import print_header, print_row
from roi_viz.export.snapshot import BlockingSource
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.models.runtime import ModelRuntime
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import Environment, InputRequest, SampleInfo
from roi_viz.pages.protocol import FrameRequest
from roi_viz.resolvers.base import ResolverContext, compute_input
from roi_viz.resolvers.registry import register_resolvers

_LARGE = "image=stand-in&size=2048x2048&resize=none&layer=conv1_1&grid=32x32&method=roi_align"
CASES = {
    "Coffee, ResNet-18": "image=coffee&backbone=resnet18",
    "2048² at conv1_1, 32×32 RoIAlign, whole image": f"{_LARGE}&box=10,10,2030,2030",
    "The same with RoIPool": f"{_LARGE}&box=10,10,2030,2030&method=roi_pool",
    "The same with a 100 px box, ONNX maximum": f"{_LARGE}&box=10,10,110,110&mode=onnx_max",
    "The same with a 150 px box, RoIPool": f"{_LARGE}&box=10,10,160,160&method=roi_pool",
    "The same with a 70 px box, 7×7 ONNX maximum": f"{_LARGE}&box=10,10,80,80&mode=onnx_max&grid=7x7",
    "Coffee, all 12 methods": "image=coffee&compare=roi_pool,roi_align,adaptive,sppnet,blocks,truncated,mmcv_roi_pool,"
    "crop_and_resize,precise,roi_align_aligned,roi_align_max,roi_align_onnx_max",
}
TABS = ("error", "strides", "methods", "slide")


@dataclass
class CachingContext:
    runtime: ModelRuntime = field(default_factory=ModelRuntime)
    values: dict[InputRequest[Any], Any] = field(default_factory=dict)

    def resolve_input(self, request: InputRequest[Any]) -> Any:
        if request not in self.values:
            self.values[request] = compute_input(request, cast("ResolverContext", self))
        return self.values[request]

    def report_progress(self, fraction: float) -> None:
        pass


def main() -> None:
    register_resolvers()
    context: Any = CachingContext()
    environment = Environment({name: SampleInfo(each.title, each.size, each.box) for name, each in SAMPLES.items()})
    source = BlockingSource(context, environment)  # without the optional inputs, as during a drag
    print_header("A frame of a drag (CPU-ms)", *TABS)
    for title, query in CASES.items():
        requests = [FrameRequest(f"page=quantization&tab={tab}&{query}", is_preview=True) for tab in TABS]
        timers = (Timer(partial(build_frame, request, source), timer=time.thread_time) for request in requests)
        print_row(title, *(1000 * statistics.median(timer.repeat(15, 1)) for timer in timers))


if __name__ == "__main__":
    main()
