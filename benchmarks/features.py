"""Every page's actions and the public functions, on a small input and on two large ones."""

import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
from PIL import Image
from playwright.sync_api import Page

import roi_viz as rv
from benchmarks.browser_timing import get_option_button, measure_drag_rate, measure_latency, open_page
from benchmarks.measure import measure_milliseconds, print_header, print_row
from roi_viz.arrays import Size
from roi_viz.commands import download
from roi_viz.io.samples import load_sample
from roi_viz.pages.registry import PAGES
from scripts import harness


@dataclass(frozen=True)
class Case:
    image_size: Size
    settings: dict[str, Any]  # keywords of `explain`, which are link parameters too
    matrix_query: str = ""


CASES = {
    "Small": Case((400, 600), {"backbone": "resnet18", "features": "trained"}),
    "48 MP, stride 4, 32×32": Case(
        (6000, 8000),
        {"backbone": "resnet50", "layer": "layer1", "features": "trained", "grid": 32},
        "matrix=large&region=1,1,14,14&hand_grid=32x32",
    ),
    "2,048 channels": Case(
        (1200, 1600),
        {"backbone": "resnet50", "layer": "layer4", "features": "trained"},
        "matrix=large&region=1,1,14,14",
    ),
}


def encode_photo(size: Size) -> bytes:
    file = io.BytesIO()
    Image.fromarray(load_sample("coffee").pixels).resize(size[::-1]).save(file, "jpeg", quality=92)
    return file.getvalue()


def measure_page_actions(page: Page, photo: bytes) -> Iterator[tuple[str, str]]:
    """Yield the milliseconds to open each tab, followed by the updates a second of a drag on it if it has a box."""
    upload = page.locator(".st-key-upload-image input").set_input_files
    action = partial(upload, {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo})
    yield "Upload the image", f"{measure_latency(page, action, 'change'):,.0f}"
    for each in reversed(PAGES.values()):
        for index, tab in enumerate(each.tabs):
            button = get_option_button(page, "tab" if index else "page", tab.title if index else each.title)
            if not button.count():
                continue
            result = f"{measure_latency(page, button.click, 'pointerup'):,.0f}"
            if (area := page.locator(".is-draggable").first).count() and (box := area.bounding_box()):
                position = box["x"] + 0.45 * box["width"], box["y"] + 0.45 * box["height"]
                result += f"; {measure_drag_rate(page, position, step_pixels=24 if each.name == 'hand' else 3):.0f}/s"
            yield f"{each.title}: {tab.title}", result


def measure_functions(case: Case, image_path: Path) -> Iterator[tuple[str, float]]:
    box, grid = np.tile(case.image_size[::-1], 2) * (0.2, 0.3, 0.7, 0.8), case.settings.get("grid", 7)
    rv.explain(load_sample("cat"), (0, 0, 99, 99), **case.settings).figure()  # loads the libraries and the weights
    explain = partial(rv.explain, image_path, box, **case.settings)
    yield "`explain`", measure_milliseconds(explain)
    result = explain()
    boxes = result.roi.box + np.random.default_rng(0).uniform(-90, 90, (100, 4))
    operands = result.features[None], [boxes], grid, 1 / result.backbone.stride
    pooled = rv.pool(*operands)
    calls: dict[str, Callable[[], object]] = {
        "`explain`, map cached": explain,
        "`load_image`": partial(rv.load_image, image_path),
        "`result.values`": lambda: result.values,
        "`result.figure()`": result.figure,
        "`roi_pool`, 100 boxes": partial(rv.roi_pool, *operands),
        "`roi_align`": partial(rv.roi_align, *operands),
        "`pool`": partial(rv.pool, *operands),
        "`backward`": partial(pooled.backward, pooled.values.copy()),
        "`quantization`": partial(rv.quantization, boxes, result.backbone.stride, grid),
        "`receptive_field(…).paths`": lambda: rv.receptive_field(result.backbone, (9, 9), 3).paths(600, 800),
    }
    for name, call in calls.items():
        yield name, measure_milliseconds(call)


def print_table(title: str, columns: list[dict[str, Any]]) -> None:
    print_header(title, *CASES)
    for name in columns[0]:
        print_row(name, *(column.get(name, "") for column in columns))


def main() -> None:
    download.run_command(["resnet18", "resnet50"])
    page_columns, python_columns = [], []
    for case in CASES.values():
        photo = encode_photo(case.image_size)
        query = urlencode(case.settings | {"grid": "{0}x{0}".format(case.settings.get("grid", 7))})
        with harness.launch_chromium() as browser, harness.start_app() as server:
            page = open_page(browser)
            page.goto(f"{server.url}/?{query}&{case.matrix_query}")
            harness.wait_until_idle(page)
            page_columns.append(dict(measure_page_actions(page, photo)))
        with tempfile.TemporaryDirectory() as directory:
            (image_path := Path(directory) / "photo.jpg").write_bytes(photo)
            python_columns.append(dict(measure_functions(case, image_path)))
    print_table("In the page: ms; updates a second of a drag", page_columns)
    print_table("In Python: ms", python_columns)


if __name__ == "__main__":
    main()
