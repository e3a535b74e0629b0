"""Timing in the browser, from a user's event to the end of the frame that shows its result."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from playwright.sync_api import Browser, Locator, Page

from scripts import harness

# Records the events, and a time for each painted frame in which an element that matches `selector` changed.
START_RECORDING = """(selector) => {
  window.recording?.observer.disconnect();
  const recording = (window.recording = { events: [], paints: [] });
  for (const name of ["pointermove", "pointerup", "keydown", "change"])
    addEventListener(name, (event) => recording.events.push([name, event.timeStamp]), true);
  let isWaiting = false;
  recording.observer = new MutationObserver((mutations) => {
    const isInside = ({ target }) => (target.closest ? target : target.parentElement)?.matches(selector);
    if (isWaiting || !mutations.some(isInside)) return;
    isWaiting = true;
    requestAnimationFrame(() => {
      isWaiting = false;
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => recording.paints.push(performance.now());
      port2.postMessage(0);
    });
  });
  const attributeFilter = ["d", "href"];
  recording.observer.observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter });
}"""
# A frame's result is on screen once the canvas and the text show it. Plotly takes over later, with the same drawing.
SCENE_SELECTOR = "main *:not(.graph, .graph *)"
SETTLED_SELECTOR = ".stApp *"


def open_page(browser: Browser) -> Page:
    width, height = harness.PROJECTOR_SIZE
    return browser.new_context(viewport={"width": width, "height": height}).new_page()


def get_option_button(page: Page, control_id: str, label: str) -> Locator:
    """Return an option of the navigation (`page`) or of the tabs (`tab`)."""
    return page.locator(f'[class*="st-key-control-{control_id}--"]').get_by_role("radio", name=label, exact=True)


def measure_latency(
    page: Page, action: Callable[[], object], event: str, selector: str = SCENE_SELECTOR, quiet_ms: int = 300
) -> float:
    """Return the milliseconds from the action's last `event` to the last repaint under `selector` after it."""
    page.evaluate(START_RECORDING, selector)
    action()
    start = f"recording.events.findLast(([name]) => name === '{event}')[1]"
    time.sleep(quiet_ms / 1000)  # outside the page, so that polling does not disturb what is timed
    if selector in (SCENE_SELECTOR, SETTLED_SELECTOR):
        harness.wait_until_idle(page)
    is_quiet = f"recording.paints.at(-1) > {start} && performance.now() - recording.paints.at(-1) > {quiet_ms / 2}"
    page.wait_for_function(is_quiet, polling=100)
    return float(page.evaluate(f"recording.paints.at(-1) - {start}"))


def measure_drag_latency(page: Page, position: tuple[float, float], move_count: int = 40) -> float:
    """Return the median milliseconds from a single pointer move to its frame, dragging from a screen position."""
    x, y = position
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 5, y)
    moves = [partial(page.mouse.move, x + 8 + 3 * (step % 2), y) for step in range(move_count)]
    latencies = [measure_latency(page, move, "pointermove", quiet_ms=100) for move in moves]
    _release_pointer(page, position)
    return statistics.median(latencies)


def measure_drag_rate(
    page: Page, position: tuple[float, float], selector: str = SCENE_SELECTOR, step_pixels: float = 3
) -> float:
    """Return the updates a second under `selector` during a steady drag from a screen position."""
    x, y = position
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate(START_RECORDING, selector)
    for step in range(150):
        page.mouse.move(x + 5 + step_pixels * abs(step % 6 - 3), y + step % 20)
    paints = page.evaluate("recording.paints")
    _release_pointer(page, position)
    return float(1000 * (len(paints) - 1) / (paints[-1] - paints[0]))


def _release_pointer(page: Page, position: tuple[float, float]) -> None:
    page.mouse.move(*position)
    page.mouse.up()
    harness.wait_until_idle(page)
