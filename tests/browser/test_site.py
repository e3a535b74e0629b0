"""The exported site, served under a sub-path. The export needs npm, pip and ResNet-18's weights."""

import gzip
import re
from urllib.parse import parse_qsl

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from roi_viz.commands import export_site
from roi_viz.ops.methods import METHODS
from roi_viz.pages.registry import PAGES
from roi_viz.teaching.lessons import LANDING_LINK, LESSONS
from scripts.static_server import serve_directory
from tests.browser.app_driver import AppDriver

pytestmark = [pytest.mark.slow, pytest.mark.weights]

LANDING = dict(parse_qsl(LANDING_LINK))
SUB_PATH = "course/demo"
MAX_START_UP_BYTES = 15_000_000
METHOD_QUERIES = [
    *(f"method={name}" for name in METHODS),
    *(f"method=roi_align&aligned=1&mode={mode}" for mode in ("avg", "max", "onnx_max")),
]


@pytest.fixture(scope="module")
def root_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("host")
    Image.linear_gradient("L").resize((320, 240)).save(directory / "Our class.png")
    export_site.run_command([str(directory / SUB_PATH), "--image", str(directory / "Our class.png")])
    (directory / "index.html").write_text(f'<iframe src="{SUB_PATH}/" width="1300" height="700"></iframe>')
    return directory


@pytest.fixture(scope="module")
def host(root_directory):
    with serve_directory(root_directory) as server:
        yield server


@pytest.fixture(scope="module")
def site(browser, host):
    """One tab for most tests, since Python takes seconds to start."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        driver = AppDriver(context.new_page(), f"{host.url}/{SUB_PATH}")
        driver.page.on("console", lambda message: message.type == "error" and driver.errors.append(message.text))
        context.on("request", lambda each: each.url.startswith((driver.url, "blob:")) or driver.errors.append(each.url))
        yield driver.open_query("")


@pytest.fixture(autouse=True)
def check_errors(site):
    yield
    errors, site.errors[:] = site.errors[:], []
    assert errors == []


def navigate_to(driver, query):
    """Change the address as Back and Forward do, without a reload."""
    script = "query => { history.pushState(null, '', `?${query}`); dispatchEvent(new PopStateEvent('popstate')); }"
    driver.page.evaluate(script, query)
    return driver.wait_until_idle()


def test_first_visit_stays_within_the_transfer_budget(open_app, root_directory):
    with serve_directory(root_directory) as server:
        open_app(url=f"{server.url}/{SUB_PATH}")
        names = set(re.findall(r'"GET /([^\s?]*\.\w+)[ ?]', server.read_log())) | {f"{SUB_PATH}/index.html"}
    assert any(name.endswith(".wasm") for name in names)
    assert sum(len(gzip.compress((root_directory / name).read_bytes(), 1)) for name in names) < MAX_START_UP_BYTES


def test_readouts_equal_the_apps_for_every_method(site, open_app, trained_server):
    app, rng = open_app(url=trained_server.url), np.random.default_rng(17)
    for method_query in METHOD_QUERIES:
        for features, channel in (("trained", LANDING["channel"]), ("filters", 3), ("trained", "max")):
            source = f"features={features}&channel={channel}"
            corner = rng.uniform(-20, (450, 300))
            box = ",".join(f"{value:.1f}" for value in (*corner, *corner + rng.uniform(4, 300, 2)))
            query = f"image=coffee&backbone=resnet18&{source}&{method_query}&box={box}&bin={rng.integers(1, 50)}"
            texts = [
                [driver.get_block(name).inner_text() for name in ("mapping", "summary", "arithmetic")]
                for driver in (navigate_to(each, f"{query}&details=arithmetic") for each in (site, app))
            ]
            assert texts[0] == texts[1], query
            assert site.displayed_box == tuple(map(float, box.split(",")))
            assert site.link_parameters == app.link_parameters


def test_drag_updates_the_readout_and_back_restores_it(site):
    navigate_to(site, LANDING_LINK)
    first_box = site.displayed_box
    site.drag_pointer((30, 250), (130, 370), (400, 600), release=False).wait_until_idle()
    assert site.displayed_box == pytest.approx((30, 250, 130, 370), abs=2)
    site.page.mouse.up()
    assert site.wait_until_idle().link_parameters["box"] == ",".join(f"{value:g}" for value in site.displayed_box)
    assert site.go_back().displayed_box == first_box


def test_every_view_and_lesson_step_works_or_points_to_the_app(site):
    for page in PAGES.values():
        for tab in page.tabs:
            navigate_to(site, f"{LANDING_LINK}&page={page.name}&tab={tab.name}")
            messages = site.page.get_by_test_id("roi-error").all_inner_texts()
            assert ["full app" in message for message in messages] == [True] * tab.needs_server, tab.name
            assert site.notices.all_inner_texts() == [], tab.name
    for name, steps in LESSONS.items():
        for number in range(1, len(steps) + 1):
            navigate_to(site, f"lesson={name}&step={number}")
            assert site.get_block("lesson-text").is_visible()
            assert all("full app" in text for text in site.page.get_by_test_id("roi-error").all_inner_texts())
            assert site.notices.all_inner_texts() == [], (name, number)


def test_teachers_image_is_offered_with_its_own_maps(site):
    navigate_to(site, LANDING_LINK).get_control("image", "select").select_option(label="Our class")
    assert site.wait_until_idle().displayed_box == (80, 60, 240, 180)
    assert site.page.get_by_test_id("roi-image").locator("img").first.evaluate("image => image.naturalWidth") == 320
    assert site.link_parameters["features"] == "trained"
    assert site.notices.all_inner_texts() == []


def test_language_switch_gives_the_apps_chinese(site, open_app, trained_server):
    english = navigate_to(site, LANDING_LINK).get_block("summary").inner_text()
    chinese = site.click_control("lang").get_block("summary").inner_text()
    assert chinese != english
    assert chinese == open_app("lang=zh", trained_server.url).get_block("summary").inner_text()


def test_first_scene_shows_without_python_and_a_failed_start_is_announced(browser, host):
    with browser.new_context() as context:
        context.route("**/worker.js", lambda route: route.abort())
        (page := context.new_page()).goto(f"{host.url}/{SUB_PATH}/")
        expect(page.get_by_test_id("roi-readout")).to_contain_text(LANDING["box"].replace(",", ", "))
        expect(page.locator("#start-status")).to_contain_text("could not start")


def test_site_works_in_an_iframe(browser, host):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        (page := context.new_page()).goto(host.url)
        frame = page.frame_locator("iframe")
        frame.get_by_test_id("roi-output").click(position={"x": 5, "y": 5})
        expect(frame.get_by_test_id("roi-bin")).to_contain_text("Bin 1 ", timeout=120_000)
