"""How the app is hosted: its entry points, the fallback transport, restarts and shutdown."""

import shutil
import signal
import subprocess
import sys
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


def test_the_page_is_streamlit_s_and_plotly_draws_its_figures(open_app):
    app = open_app(QUERY)
    expect(app.readout).to_contain_text("(2, 3, 13, 25)")
    for test_id, count in (("stSelectbox", 4), ("stFileUploader", 1), ("stButtonGroup", 2)):
        expect(app.page.get_by_test_id(test_id).filter(visible=True)).to_have_count(count)
    expect(app.page.locator(".stMain .is-at-rest .js-plotly-plot")).to_have_count(4)


def test_the_default_server_answers_only_to_loopback_names(server):
    assert f"URL: {server.url}\n" in server.read_log()
    for path in ("/", "/_stcore/host-config"):
        assert get_status(server.url + path, Host=f"localhost:{server.port}") < 300
        assert get_status(server.url + path, Host=f"roi.example:{server.port}") == 403
        assert get_status(server.url + path, Origin="http://roi.example") == 403
    assert get_status(f"{server.url}/_stcore/health", Host="roi.example") == 200


def test_the_session_alone_carries_an_upload_and_a_live_drag(open_app):
    app = open_app(QUERY, prepare=lambda page: page.route("**/roi-viz/**", lambda route: route.fulfill(status=405)))
    first_box = app.upload_file("image.png", encode_png(0, (300, 400))).displayed_box
    app.drag_pointer((20, 20), (60, 50), (300, 400), release=False)
    expect(app.readout).to_contain_text("(20, 20, 60, 50)")
    app.page.mouse.up()
    assert app.wait_until_idle().link_parameters["box"] == "20,20,60,50"
    assert app.select_option("grid", "2x2").link_parameters["grid"] == "2x2"
    assert app.go_back().go_back().displayed_box == first_box


def test_the_route_carries_a_drag_where_it_is_reachable(open_app):
    app = open_app(QUERY)
    with app.page.expect_response(lambda response: response.url.endswith("/live") and response.status == 200):
        app.drag_pointer((400, 100), (500, 300))


def test_quick_actions_on_two_widgets_both_apply(open_app):
    app = open_app(QUERY)
    for label in ("By hand", "Receptive field", "Quantization"):
        app.page.get_by_role("radio", name=label).click()
    app.get_control("lang").click()
    app.page.wait_for_url("**lang=zh*")
    assert app.wait_until_idle().link_parameters["page"] == "quantization"
    expect(app.get_control("page-quantization")).to_be_checked()


def test_a_widget_keeps_the_keyboard_focus_after_its_action(open_app):
    app = open_app(QUERY)
    with app.expect_action():
        app.get_control("grid").focus()
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            app.page.keyboard.press(key)
    assert app.link_parameters["grid"] != "7x7"
    expect(app.get_control("grid")).to_be_focused()


def test_streamlit_s_copy_of_an_upload_is_deleted(open_app):
    app = open_app(QUERY)
    with app.page.expect_response(lambda response: response.request.method == "DELETE") as deletion:
        app.upload_file("image.png", encode_png(0))
    assert deletion.value.ok and "/_stcore/upload_file/" in deletion.value.url


@pytest.mark.slow
def test_an_upload_past_a_limit_is_refused_with_its_size(open_app, tmp_path):
    with harness.start_app(["--memory-budget", "128MB"]) as server:
        app = open_app("features=own&image=cat&resize=none", server.url)
        for kind, megabytes, expected in (("image", 51, "the limit is 50 MB"), ("features", 70, "budget is 128 MB")):
            (path := tmp_path / kind).write_bytes(bytes(megabytes * 2**20))
            if kind == "features":
                app.click_control("more")
            app.get_control(f"upload-{kind}", "input").set_input_files(path)
            expect(app.notices.filter(has_text=expected)).to_be_visible()
        assert app.link_parameters["image"] == "cat"


@pytest.mark.slow
def test_a_page_and_a_widget_can_be_added_to_the_script(open_app, tmp_path):
    script = (PROJECT_ROOT / "app.py").read_text().replace("    # st.button(", "    st.button(")
    (tmp_path / "app.py").write_text(
        script.replace('"roi-viz")]  # add your own: st.Page("notes.py")', '"roi-viz"), st.Page("notes.py")]')
    )
    (tmp_path / "notes.py").write_text("import streamlit as st\nst.write('My notes')")
    shutil.copytree(PROJECT_ROOT / ".streamlit", tmp_path / ".streamlit")
    command = [*harness.STREAMLIT_COMMAND, str(tmp_path / "app.py")]
    with harness.start_app(command=command) as server:
        app = open_app(QUERY, server.url).click_button("Pool to 2")
        app.expect_option("grid", "2x2")
        app.page.get_by_role("link", name="notes").click()
        expect(app.page.get_by_text("My notes")).to_be_visible()
        app.page.go_back()
        expect(app.readout).to_contain_text("(2, 3, 13, 25)")
        app.wait_until_idle().expect_option("grid", "2x2")


@pytest.mark.slow
def test_open_app_shows_each_result_under_its_own_secret_path(open_app):
    script = """if True:
        import sys, numpy as np, roi_viz as rv
        for side in (100, 200):
            print(rv.explain(np.zeros((side, side)), (1, 2, 30, side)).open_app(open_browser=False), flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for side in (100, 200):
            url, query = process.stdout.readline().decode().strip().split("/?")
            app = open_app(query, url)
            assert (app.displayed_box, app.notices.count()) == ((1, 2, 30, side), 0)
        assert get_status(url.rpartition("/")[0]) == 404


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


def test_an_upload_is_repeated_if_streamlit_drops_its_url(open_app):
    dropped_messages = []

    def connect_session(client):
        def forward_message(message):
            if not dropped_messages and b"_stcore/upload_file" in message:
                dropped_messages.append(message)
            else:
                client.send(message)

        client.connect_to_server().on_message(forward_message)

    app = open_app(QUERY, prepare=lambda page: page.route_web_socket("**/_stcore/stream", connect_session))
    app.upload_file("image.png", encode_png(0))
    assert dropped_messages and app.link_parameters["image"] == "upload"
