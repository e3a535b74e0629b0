"""Explore's drag and controls, beside a stock Streamlit page with the same three panels, in one Chromium."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.browser_timing import measure_drag_latency, measure_drag_rate, measure_latency, open_page
from benchmarks.measure import print_header, print_row
from roi_viz.commands import download
from scripts import harness

STANDARD_QUERY = "image=scene&backbone=vgg16"
STOCK_SELECTOR = '.heatmaplayer, [data-testid="stHtml"]'
ROUND_TRIP_MS = 150


def measure_stock_latencies(browser: Browser) -> tuple[float, float]:
    """Return stock Streamlit's median milliseconds to repaint after a drag's release, and after a control's click."""
    command = [*harness.STREAMLIT_COMMAND, str(Path(__file__).with_name("stock_page.py"))]
    options = ["--server.address", "127.0.0.1", "--server.headless", "true", "--browser.gatherUsageStats", "false"]
    # In another directory, so that it runs with Streamlit's own settings.
    with (
        tempfile.TemporaryDirectory() as directory,
        harness.start_app(options, cwd=Path(directory), command=command) as server,
    ):
        page = open_page(browser)
        page.goto(server.url)
        area, drag_latencies = page.locator(".nsewdrag").first, []
        area.wait_for()
        time.sleep(2)
        for step in range(12):
            corner = area.bounding_box()
            assert corner is not None
            # Left and right in turn, so that each drag starts outside the last selection.
            x, y = corner["x"] + 15 + 170 * (step % 2) + step, corner["y"] + 45 + step
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 80, y + 140, steps=4)
            time.sleep(0.2)
            drag_latencies.append(measure_latency(page, page.mouse.up, "pointerup", STOCK_SELECTOR, 900))
        buttons = [page.get_by_test_id("stButtonGroup").locator("button").nth(step % 2) for step in range(10)]
        control_latencies = [measure_latency(page, each.click, "pointerup", STOCK_SELECTOR, 900) for each in buttons]
        page.close()
    return statistics.median(drag_latencies[1:]), statistics.median(control_latencies[1:])


def measure_controls(page: Page) -> dict[str, float]:
    """Return the median milliseconds of each frequent control."""

    def measure_actions(actions: Sequence[Callable[[], object]], event: str) -> float:
        return statistics.median([measure_latency(page, action, event) for action in [*actions] * 5])

    def measure_options(control_id: str, *values: str) -> float:
        select = page.locator(f'[data-control="{control_id}"]')
        return measure_actions([partial(select.select_option, value) for value in values], "change")

    def measure_clicks(*control_ids: str) -> float:
        return measure_actions([page.locator(f'[data-control="{each}"]').click for each in control_ids], "pointerup")

    latencies = {
        "Grid": measure_options("grid", "6x6", "7x7"),
        "Method": measure_options("method", "roi_align", "roi_pool"),
    }
    page.click('[data-control="details-channels"]')
    latencies["Channel"] = measure_clicks("channel-1", "channel-2")
    page.click('[data-control="details-overlays"]')
    latencies["Overlay"] = measure_clicks("overlay-overlap", "overlay-overlap")
    page.click('[data-control="page-quantization"]')
    latencies["Tab"] = measure_clicks("tab-strides", "tab-error")
    page.goto(f"{page.url.partition('?')[0]}?lesson=mapping&step=3")
    harness.wait_until_idle(page)
    return latencies | {"Lesson step": measure_clicks("lesson-next", "lesson-back")}


def measure_delayed_drag_rate(page: Page, position: tuple[float, float]) -> float:
    session = page.context.new_cdp_session(page)
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", {"latency": ROUND_TRIP_MS, **conditions})
    page.reload()
    harness.wait_until_idle(page)
    return measure_drag_rate(page, position)


def main() -> None:
    download.run_command(["resnet18"])
    with harness.launch_chromium() as browser:
        stock_drag, stock_control = measure_stock_latencies(browser)
        page = open_page(browser)
        with harness.start_app() as server:
            page.goto(server.url)
            harness.wait_until_idle(page)
            position = harness.get_screen_position(page, 290, 110, (400, 600))
            landing_rate = measure_drag_rate(page, position)
            prediction_rate = measure_drag_rate(page, position, ".bar-rows", step_pixels=12)
            page.goto(f"{server.url}/?{STANDARD_QUERY}")
            harness.wait_until_idle(page)
            position = harness.get_screen_position(page, 115, 220)
            drag_latency, drag_rate = measure_drag_latency(page, position), measure_drag_rate(page, position)
            control_latencies = measure_controls(page)
            page.goto(f"{server.url}/?{STANDARD_QUERY}")
            delayed_rate = measure_delayed_drag_rate(page, position)
    print_header("Action", "roi-viz (ms)", "Stock Streamlit (ms)", "× sooner")
    print_row("Drag", drag_latency, stock_drag, stock_drag / drag_latency)
    for name, latency in control_latencies.items():
        print_row(name, latency, stock_control, stock_control / latency)
    print_header("Explore", "Measured")
    print_row("Updates a second in a drag", drag_rate)
    print_row("The same on the first screen, with its prediction", landing_rate)
    print_row("Changes of the prediction a second in that drag", prediction_rate)
    print_row(f"Updates a second at a {ROUND_TRIP_MS} ms round trip", delayed_rate)


if __name__ == "__main__":
    main()
