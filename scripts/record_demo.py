"""Record the pictures of the README and the docs from the running app: `python -m scripts.record_demo`."""

import io

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import Page

from roi_viz.commands import download
from scripts import harness

type Point = tuple[float, float]

ASSETS_DIRECTORY = harness.PROJECT_ROOT / "assets"
SAMPLE_SIZE = (600, 800)
ANIMATION_AREA = (16, 124, 1340, 714)  # of the window
FRAME_MS, PAUSE_MS = 90, 1200
TRAINED_QUERY = "backbone=resnet18&features=trained"
SCREENSHOT_QUERIES = {
    "explore": "",
    "pipeline": "page=detectors",
    "detectors": "page=detectors&tab=fast_rcnn",
    "quantization": f"page=quantization&tab=strides&image=objects&box=436,404,582,538&{TRAINED_QUERY}",
    "audit": "page=quantization&tab=audit",
    "receptive_field": "page=field&target=window",
    "by_hand": "page=hand&matrix=mixed&region=0,0,6,4&hand_method=roi_pool&bin=2",
}
ANIMATION_QUERY = f"image=objects&box=436,404,582,538&channel=186&{TRAINED_QUERY}"
# The pointer's start and end in image pixels, and the number of frames: a move, a resize, and a new box.
DRAGS = (((509, 471), (573, 147), 14), ((646, 214), (750, 262), 8), ((70, 322), (330, 561), 12))


def capture_window(page: Page) -> Image.Image:
    harness.wait_until_idle(page)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def record_drag(page: Page, start: Point, end: Point, frame_count: int) -> list[Image.Image]:
    frames = []
    for index, point in enumerate(np.linspace(start, end, frame_count).tolist()):
        x, y = harness.get_screen_position(page, point[0], point[1], SAMPLE_SIZE)
        page.mouse.move(x, y)
        if index == 0:
            page.mouse.down()
        frame = capture_window(page)
        # A screenshot does not include the pointer.
        ImageDraw.Draw(frame).polygon([(x, y), (x, y + 17), (x + 5, y + 13), (x + 12, y + 12)], "white", "black")
        frames.append(frame.crop(ANIMATION_AREA))
    page.mouse.up()
    return frames


def save_animation(drags: list[list[Image.Image]]) -> None:
    frames = [frame for drag in drags for frame in drag]
    durations = [duration for drag in drags for duration in [FRAME_MS] * (len(drag) - 1) + [PAUSE_MS]]
    palette = frames[len(frames) // 2].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(ASSETS_DIRECTORY / "demo.gif", save_all=True, append_images=others, duration=durations, loop=0)


def main() -> None:
    download.run_command(["resnet18"])
    with harness.launch_chromium() as browser, harness.start_app() as server:
        page = browser.new_page(viewport={"width": harness.PROJECTOR_SIZE[0], "height": harness.PROJECTOR_SIZE[1]})
        for name, query in SCREENSHOT_QUERIES.items():
            page.goto(f"{server.url}/?{query}")
            capture_window(page).save(ASSETS_DIRECTORY / f"{name}.webp", quality=90)
        page.goto(f"{server.url}/?{ANIMATION_QUERY}")
        harness.wait_until_idle(page)
        save_animation([record_drag(page, *drag) for drag in DRAGS])


if __name__ == "__main__":
    main()
