"""How the app is hosted: its entry points, the fallback transport, restarts and shutdown."""

import signal
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from scripts import harness
from tests.app.conftest import encode_png
from tests.conftest import PROJECT_ROOT

QUERY = "image=scene&backbone=vgg16"


def get_status(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def test_the_viewer_starts_without_streamlit_s_bundle(open_app):
    urls = []
    app = open_app(QUERY, prepare=lambda page: page.on("request", lambda request: urls.append(request.url)))
    expect(app.readout).to_contain_text("(2, 3, 13, 25)")
    assert [url for url in urls[1:] if "/roi-viz/" not in url] == []


def test_the_default_server_answers_only_to_loopback_names(server):
    assert f"URL: {server.url}\n" in server.read_log()
    for path in ("/", "/roi-viz/heartbeat?token=tab", "/_stcore/health"):
        assert get_status(server.url + path, Host=f"localhost:{server.port}") < 300
        assert get_status(server.url + path, Host=f"roi.example:{server.port}") == 403
        assert get_status(server.url + path, Origin="http://roi.example") == 403


def test_without_the_live_route_a_drag_updates_on_release(open_app):
    app = open_app(QUERY, prepare=lambda page: page.route("**/roi-viz/live", lambda route: route.fulfill(status=405)))
    first_box = app.displayed_box
    assert app.drag_pointer((400, 100), (500, 300)).displayed_box == (400, 100, 500, 300)
    assert app.link_parameters["box"] == "400,100,500,300"
    assert app.go_back().displayed_box == first_box


@pytest.mark.slow
def test_streamlit_s_own_page_mounts_the_viewer_and_leaves_the_history_alone(open_app, server):
    def serve_streamlit_page(page):
        page.route(
            lambda url: url.startswith(f"{server.url}/?"),
            lambda route: route.continue_(url=f"{server.url}/index.html"),
        )

    app = open_app(QUERY, prepare=serve_streamlit_page)
    expect(app.page.get_by_test_id("stApp")).to_be_attached()
    expect(app.page.get_by_test_id("stApp")).to_be_hidden()
    app.drag_pointer((400, 100), (500, 300)).drag_pointer((600, 400), (700, 500))
    assert (app.go_back().displayed_box, app.link_parameters["box"]) == ((400, 100, 500, 300), "400,100,500,300")
    assert (app.go_forward().displayed_box, app.link_parameters["box"]) == ((600, 400, 700, 500), "600,400,700,500")
    expect(app.page.locator(".roi-viewer")).to_have_count(1)


@pytest.mark.slow
def test_a_restart_in_the_middle_of_a_drag_keeps_the_upload_and_the_box(open_app):
    size = (300, 400)
    with harness.start_app() as first_server:
        app = open_app(f"{QUERY}&grid=2x2", first_server.url).upload_file("image.png", encode_png(0, size))
        app.drag_pointer((20, 20), (60, 50), size, release=False)
        expect(app.readout).to_contain_text("(20, 20, 60, 50)")
    app.page.mouse.move(*harness.get_screen_position(app.page, 80, 60, size))
    app.page.mouse.up()
    with harness.start_app(port=first_server.port):
        assert app.wait_until_idle().displayed_box == (20, 20, 80, 60)
        assert (app.link_parameters["grid"], app.link_parameters["image"]) == ("2x2", "upload")
        expect(app.notices).to_have_count(0)


@pytest.mark.slow
def test_streamlit_run_has_the_same_defaults_from_any_directory(open_app, tmp_path):
    command = [*harness.STREAMLIT_COMMAND, str(PROJECT_ROOT / "app.py")]
    with harness.start_app(["--server.allowedHosts", "roi.example"], cwd=tmp_path, command=command) as server:
        expect(open_app(QUERY, server.url).readout).to_contain_text("(2, 3, 13, 25)")
        assert [get_status(server.url, Host=host) for host in ("roi.example", "other.example")] == [200, 403]
        assert server.read_log().split("URL: ")[1:] == [f"{server.url}\n"]


@pytest.mark.weights
def test_ctrl_c_during_a_job_stops_the_server_without_a_traceback(browser):
    from roi_viz.commands import download

    download.run_command(["vgg16"])
    query = "image=stand-in&size=2048x2048&resize=none&backbone=vgg16&features=trained"
    with harness.start_app() as server, browser.new_page() as page:
        page.goto(f"{server.url}/?{query}")
        expect(page.get_by_text("Running the backbone")).to_be_visible()
        server.process.send_signal(signal.SIGINT)
        server.process.wait(15)
        assert server.process.returncode in (0, 130)
        assert "Traceback" not in server.read_log()
