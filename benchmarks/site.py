"""The static site's start-up time, transfer and drag rate: `python -m benchmarks.site [EXPORTED_DIRECTORY]`."""

import gzip
import re
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.measure import print_header, print_row
from roi_viz.export.site.builder import export_site
from scripts import harness
from scripts.static_server import serve_directory

VISIT_COUNT = 3
DRAG_DURATION_MS = 2000

# Records, in milliseconds since navigation, when the first scene was painted and when the worker first answered.
RECORD_START_UP = """
window.times = {};
const checkProgress = () => {
  const image = document.querySelector('[data-testid="roi-image"] img');
  const isDrawn = image?.naturalWidth && image.style.width;
  if (isDrawn) times.firstScene ??= performance.now();
  if (isDrawn && !document.getElementById("start-status")) times.ready = performance.now();
  else requestAnimationFrame(checkProgress);
};
requestAnimationFrame(checkProgress);
"""
# Moves the pressed pointer on every animation frame, and returns in how many a second the readout changed.
MEASURE_DRAG = """
async ([x, y, durationMs]) => {
  const readText = () => document.querySelector('[data-testid="roi-readout"]').textContent;
  const start = performance.now();
  let [updateCount, text] = [0, readText()];
  for (let step = 0; performance.now() - start < durationMs; step++) {
    const clientX = x + 2 * Math.abs((step % 100) - 50) - 50;
    dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, isPrimary: true, clientX, clientY: y }));
    await new Promise(requestAnimationFrame);
    updateCount += text !== (text = readText());
  }
  return (1000 * updateCount) / (performance.now() - start);
}
"""


def measure_drag_rate(page: Page) -> float:
    x, y = harness.get_screen_position(page, 0.48, 0.35, (1, 1))
    page.mouse.move(x, y)
    page.mouse.down()
    rate = float(page.evaluate(MEASURE_DRAG, [x, y, DRAG_DURATION_MS]))
    page.mouse.up()
    harness.wait_until_idle(page)
    return rate


def measure_visit(browser: Browser, url: str) -> tuple[float, float, float, float]:
    """Return the seconds to the first scene and to the first answer, and the drag rates of two methods."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:  # its cache is empty
        page = context.new_page()
        page.add_init_script(RECORD_START_UP)
        page.goto(url)
        times = page.wait_for_function("times.ready && times", polling=250, timeout=120_000).json_value()
        harness.wait_until_idle(page)
        pool_rate = measure_drag_rate(page)
        page.locator('select[data-control="method"], [data-control="method"] select').select_option("roi_align")
        harness.wait_until_idle(page)
        return times["firstScene"] / 1000, times["ready"] / 1000, pool_rate, measure_drag_rate(page)


def run_benchmark(directory: Path) -> None:
    with serve_directory(directory) as server, harness.launch_chromium() as browser:
        visits = [measure_visit(browser, server.url) for _ in range(VISIT_COUNT)]
        names = {name or "index.html" for name in re.findall(r'"GET /([^\s?]*)\S* HTTP/1.1" 200', server.read_log())}
    first_scene, ready, pool_rate, align_rate = map(statistics.median, zip(*visits, strict=True))
    transfer = sum(len(gzip.compress((directory / name).read_bytes(), 6)) for name in names)
    total = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    print_header(f"Static site, median of {VISIT_COUNT} first visits", "Measured", "Goal")
    print_row("First scene", f"{first_scene:.2f} s", "1 s")
    print_row("Dragging works", f"{ready:.2f} s", "5 s")
    print_row("Updates a second, RoIPool", f"{pool_rate:.0f}", "30")
    print_row("Updates a second, RoIAlign", f"{align_rate:.0f}", "30")
    print_row("Transfer until then, with gzip", f"{transfer / 1e6:.1f} MB", "15 MB")
    print_row("Size of all files", f"{total / 1e6:.0f} MB", "")


def main() -> None:
    if len(sys.argv) > 1:
        run_benchmark(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as directory_name:
        export_site(Path(directory_name), trained_backbones=["resnet18"])
        run_benchmark(Path(directory_name))


if __name__ == "__main__":
    main()
