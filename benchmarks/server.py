"""How soon the server starts, how little one visitor delays another, and how soon it stops abandoned work."""

import asyncio
import signal
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from benchmarks.boxes import COCO_TRAIN_BOX_COUNT, write_coco
from benchmarks.load_client import DragTimings, LoadClient
from benchmarks.measure import print_header, print_row
from benchmarks.streamlit_session import SERVER_ARGUMENTS
from roi_viz.models.checkpoints import download_with_progress_bar
from scripts import harness

START_COUNT = 3
DRAG_SECONDS = 4
LARGE_IMAGE = "image=stand-in&size=2048x2048&resize=none&backbone=vgg16"
LONG_JOB_QUERY = f"{LARGE_IMAGE}&features=trained"
COSTLY_QUERIES = {
    "runs trained VGG16 on 2048×2048": LONG_JOB_QUERY,
    "drags on Slide at conv1_1, 32×32 RoIAlign": (
        f"{LARGE_IMAGE}&layer=conv1_1&method=roi_align&grid=32x32&page=quantization&tab=slide"
    ),
}
IDLE_CPU_PERCENT = 20


def measure_first_image() -> tuple[float, float]:
    """Return the seconds from the command until the image is displayed, and until the whole view is."""
    with harness.launch_chromium() as browser:
        page = browser.new_page()
        start_time = time.perf_counter()
        with harness.start_app() as server:
            page.goto(server.url, wait_until="commit")
            page.wait_for_function("document.querySelector('[data-testid=roi-image] img')")
            page.evaluate("new Promise(requestAnimationFrame)")
            image_seconds = time.perf_counter() - start_time
            harness.wait_until_idle(page)
            return image_seconds, time.perf_counter() - start_time


async def measure_interference(port: int, costly_query: str) -> float:
    """Return the 95th percentile of one dragger's latency in milliseconds, while another drags on `costly_query`."""
    dragger, other = await LoadClient(port).open_tab("image=scene"), await LoadClient(port).open_tab(costly_query)
    await dragger.wait_until_idle()
    if costly_query != LONG_JOB_QUERY:
        await other.wait_until_idle()
    timings = DragTimings()
    await asyncio.gather(dragger.drag_box(DRAG_SECONDS, timings), other.drag_box(DRAG_SECONDS, DragTimings()))
    await asyncio.gather(dragger.close_tab(), other.close_tab())
    assert not dragger.errors
    return 1000 * float(np.percentile(timings.frame_latencies, 95))


def audit_file(port: int, path: Path) -> None:
    async def upload_and_wait() -> None:
        client = await LoadClient(port).open_tab("page=quantization&tab=audit")
        await client.upload_file("annotations", path.name, path.read_bytes())
        await client.wait_until_idle()
        await client.close_tab()
        assert not client.errors

    asyncio.run(upload_and_wait())


async def measure_audit_interference(port: int) -> list[float]:
    """Return the 95th percentile and the maximum of one dragger's latency in milliseconds, during a large audit."""
    timings = DragTimings()
    # Copying the file in this process would delay the dragger's event loop.
    with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1) as executor:
        write_coco(path := Path(directory) / "coco.json", COCO_TRAIN_BOX_COUNT)
        dragger = await LoadClient(port).open_tab("image=scene")
        await dragger.wait_until_idle()
        audit = executor.submit(audit_file, port, path)
        while not audit.done():
            await dragger.drag_box(1, timings)
        audit.result()
    await dragger.close_tab()
    assert not dragger.errors
    return [1000 * float(np.percentile(timings.frame_latencies, rank)) for rank in (95, 100)]


async def measure_cancellation(server: harness.ServerProcess) -> float:
    """Return the seconds from closing a tab during a long job until the server is idle."""
    process, client = psutil.Process(server.process.pid), await LoadClient(server.port).open_tab(LONG_JOB_QUERY)
    await asyncio.sleep(2)
    start_time = time.perf_counter()
    await client.close_tab()
    harness.wait_until(lambda: process.cpu_percent(0.1) < IDLE_CPU_PERCENT)
    return time.perf_counter() - start_time


async def measure_interruption(server: harness.ServerProcess) -> float:
    """Return the seconds from Ctrl-C during a long job until the process has ended."""
    client = await LoadClient(server.port).open_tab(LONG_JOB_QUERY)
    await asyncio.sleep(2)
    start_time = time.perf_counter()
    server.process.send_signal(signal.SIGINT)
    await asyncio.gather(asyncio.to_thread(server.process.wait, 60), client.wait_until_idle(), return_exceptions=True)
    duration = time.perf_counter() - start_time
    await client.close_tab()
    return duration


if __name__ == "__main__":
    for checkpoint in ("resnet18", "vgg16"):
        download_with_progress_bar(checkpoint)
    print_header("Server", "Measured")
    image_times, view_times = zip(*(measure_first_image() for _ in range(START_COUNT)), strict=True)
    print_row("From the command to the first image in a new browser, median (s)", statistics.median(image_times))
    print_row("From the command to the whole view with its prediction, median (s)", statistics.median(view_times))
    with harness.start_app(SERVER_ARGUMENTS) as app:
        for activity, query in COSTLY_QUERIES.items():
            latency = asyncio.run(measure_interference(app.port, query))
            print_row(f"A drag's frames while another visitor {activity}, 95th percentile (ms)", latency)
        latency, max_latency = asyncio.run(measure_audit_interference(app.port))
        activity = f"uploads and audits {COCO_TRAIN_BOX_COUNT:,} COCO boxes"
        print_row(f"A drag's frames while another visitor {activity}, 95th percentile (ms)", latency)
        print_row("The slowest of those frames (ms)", max_latency)
        print_row("From closing a tab until its job has stopped (s)", asyncio.run(measure_cancellation(app)))
        print_row("From Ctrl-C during a job until the process has ended (s)", asyncio.run(measure_interruption(app)))
