"""Explore's drag and controls, beside a stock Streamlit page with the same three panels, in one Chromium."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.browser_timing import (
    SCENE_SELECTOR,
    SETTLED_SELECTOR,
    get_option_button,
    measure_drag_latency,
    measure_drag_rate,
    measure_latency,
    open_page,
)
from benchmarks.measure import print_header, print_row
from roi_viz.commands import download
from scripts import harness

STANDARD_QUERY = "image=scene&backbone=vgg16"
STOCK_SELECTOR = '.heatmaplayer *, [data-testid="stHtml"], [data-testid="stHtml"] *'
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


def measure_controls(page: Page, selector: str) -> dict[str, float]:
    """Return the median milliseconds of each frequent control, until the last change that matches `selector`."""

    def measure_actions(actions: Sequence[Callable[[], object]]) -> float:
        return statistics.median([measure_latency(page, action, "pointerup", selector) for action in [*actions] * 4])

    def select_option(control_id: str, label: str) -> None:
        page.locator(f'[class*="st-key-control-{control_id}--"] input').click()
        time.sleep(0.3)  # the list's animation
        page.get_by_role("option", name=label, exact=True).click()

    def measure_options(control_id: str, *labels: str) -> float:
        return measure_actions([partial(select_option, control_id, label) for label in labels])

    def measure_clicks(*control_ids: str) -> float:
        return measure_actions([page.locator(f'[data-control="{each}"]').click for each in control_ids])

    open_query(page, STANDARD_QUERY)
    latencies = {
        "Grid (Streamlit's widget)": measure_options("grid", "6 × 6", "7 × 7"),
        "Method (Streamlit's widget)": measure_options("method", "RoIAlign", "RoIPool"),
    }
    page.click('[data-control="details-channels"]')
    latencies["Channel"] = measure_clicks("channel-1", "channel-2")
    page.click('[data-control="details-overlays"]')
    latencies["Overlay"] = measure_clicks("overlay-overlap", "overlay-overlap")
    open_query(page, f"{STANDARD_QUERY}&page=quantization")
    tabs = [get_option_button(page, "tab", label).click for label in ("Resolution", "Alignment")]
    latencies["Tab (Streamlit's widget)"] = measure_actions(tabs)
    open_query(page, "lesson=mapping&step=3")
    return latencies | {"Lesson step": measure_clicks("lesson-next", "lesson-back")}


def open_query(page: Page, query: str) -> None:
    page.goto(f"{page.url.partition('?')[0]}?{query}")
    harness.wait_until_idle(page)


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
            prediction_rate = measure_drag_rate(page, position, ".bar-rows, .bar-rows *", step_pixels=12)
            open_query(page, STANDARD_QUERY)
            position = harness.get_screen_position(page, 115, 220)
            drag_latency, drag_rate = measure_drag_latency(page, position), measure_drag_rate(page, position)
            control_latencies, settling_times = (
                measure_controls(page, each) for each in (SCENE_SELECTOR, SETTLED_SELECTOR)
            )
            page.route("**/roi-viz/live", lambda route: route.abort())
            open_query(page, STANDARD_QUERY)
            session_latency, session_rate = measure_drag_latency(page, position), measure_drag_rate(page, position)
            page.unroute_all()
            open_query(page, STANDARD_QUERY)
            delayed_rate = measure_delayed_drag_rate(page, position)
    print_header(
        "Action", "roi-viz (ms)", "Stock Streamlit (ms)", "× sooner", "Until Plotly and the widgets are redrawn (ms)"
    )
    print_row("Drag", drag_latency, stock_drag, stock_drag / drag_latency, "")
    print_row("Drag, over the session alone", session_latency, stock_drag, stock_drag / session_latency, "")
    for name, latency in control_latencies.items():
        print_row(name, latency, stock_control, stock_control / latency, settling_times[name])
    print_header("Explore", "Measured")
    print_row("Updates a second in a drag", drag_rate)
    print_row("The same over the session alone", session_rate)
    print_row("The same on the first screen, with its prediction", landing_rate)
    print_row("Changes of the prediction a second in that drag", prediction_rate)
    print_row(f"Updates a second at a {ROUND_TRIP_MS} ms round trip", delayed_rate)


if __name__ == "__main__":
    main()
