"""A class of 60 on one server. The load stays on loopback, shares the server's cores, and ends by itself."""

import asyncio
import io
import time
from collections.abc import Sequence

import numpy as np
import psutil
from PIL import Image

from benchmarks.load_client import DragTimings, LoadClient
from benchmarks.measure import print_header, print_row
from benchmarks.streamlit_session import SERVER_ARGUMENTS
from roi_viz.io.samples import load_sample
from roi_viz.limits import MB
from roi_viz.models.checkpoints import download_with_progress_bar
from scripts import harness

GROUP_SIZE = 30
DRAG_COUNT, DRAG_SECONDS = 7, 3
SMALL_SIZE, PHONE_SIZE = (960, 1280), (3000, 4000)
TIMEOUT_SECONDS = 600


def encode_images(size: tuple[int, int]) -> list[bytes]:
    """Return `GROUP_SIZE` JPEG files of a sample with sensor noise. A trailing byte makes each a different upload."""
    pixels = np.asarray(Image.fromarray(load_sample("coffee").pixels).resize(size[::-1]))
    noise = np.random.default_rng(0).integers(-6, 7, (*size, 1), np.int16)
    file = io.BytesIO()
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(file, "jpeg", quality=90)
    return [file.getvalue() + bytes([index]) for index in range(GROUP_SIZE)]


async def measure_uploads(clients: Sequence[LoadClient], size: tuple[int, int]) -> float:
    """Return the seconds until every client has its own image, map and prediction on the landing view's ResNet-18."""
    images = encode_images(size)
    await asyncio.gather(*(client.open_tab() for client in clients))
    await asyncio.gather(*(client.wait_until_idle() for client in clients))
    start_time = time.perf_counter()
    await asyncio.gather(*(client.upload_image(image, size) for client, image in zip(clients, images, strict=True)))
    return time.perf_counter() - start_time


async def measure_drags(clients: Sequence[LoadClient]) -> DragTimings:
    timings = DragTimings()

    async def repeat_drags(index: int, client: LoadClient) -> None:
        await asyncio.sleep(index / len(clients) * DRAG_SECONDS)
        for _ in range(DRAG_COUNT):
            await client.drag_box(DRAG_SECONDS, timings)

    await asyncio.gather(*(repeat_drags(index, client) for index, client in enumerate(clients)))
    return timings


async def run_class(port: int, server_process: psutil.Process) -> None:
    memory_samples = []

    async def sample_memory() -> None:
        while True:
            memory_samples.append(server_process.memory_info().rss / MB)
            await asyncio.sleep(0.05)

    async def run_vgg16(client: LoadClient) -> None:
        await client.commit_action(changes={"backbone": "vgg16", "features": "trained"})
        await client.wait_until_idle()

    sampler = asyncio.create_task(sample_memory())
    draggers, others = ([LoadClient(port) for _ in range(GROUP_SIZE)] for _ in range(2))
    print_header("Class of 60", "Measured")
    print_row("30 uploads of 1.2 megapixels on ResNet-18, all served (s)", await measure_uploads(draggers, SMALL_SIZE))
    print_row("30 uploads of 12 megapixels on ResNet-18, all served (s)", await measure_uploads(others, PHONE_SIZE))

    inference_tasks = [asyncio.create_task(run_vgg16(client)) for client in others]
    timings = await measure_drags(draggers)
    for name, latencies in {
        "Latest pointer event to its frame": timings.frame_latencies,
        "Any pointer event to a frame at least as new": timings.event_latencies,
        "Release to its frame": timings.release_latencies,
    }.items():
        print_row(f"{name}, median (ms)", 1000 * float(np.median(latencies)))
        print_row(f"{name}, 95th percentile (ms)", 1000 * float(np.percentile(latencies, 95)))
    print_row("Frames a second, for each of 30 draggers", len(timings.frame_latencies) / timings.duration)
    finished_count = sum(task.done() for task in inference_tasks)
    print_row(f"Trained VGG16 maps finished during the {(DRAG_COUNT + 1) * DRAG_SECONDS} s of drags", finished_count)
    print_row(
        "Frames with an error, a lost map or another's image", sum(len(each.errors) for each in draggers + others)
    )
    print_row("Peak memory of the server (MB)", max(memory_samples))
    sampler.cancel()
    await asyncio.gather(*(client.close_tab() for client in draggers + others))


if __name__ == "__main__":
    for checkpoint in ("resnet18", "vgg16"):
        download_with_progress_bar(checkpoint)
    with harness.start_app(SERVER_ARGUMENTS) as server:
        asyncio.run(asyncio.wait_for(run_class(server.port, psutil.Process(server.process.pid)), TIMEOUT_SECONDS))
        assert "Traceback" not in server.read_log(), server.read_log()
