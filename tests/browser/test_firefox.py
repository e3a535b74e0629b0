"""The main path in Firefox, through its built-in WebDriver BiDi endpoint."""

import itertools
import json
import shutil
from contextlib import suppress

import pytest
from websockets.sync.client import connect

import roi_viz as rv
from scripts import harness
from tests.browser.test_explore import PHOTO_PATH, approximate_values

pytestmark = pytest.mark.slow


class FirefoxDriver:
    def __init__(self, connection):
        self.connection, self.command_ids = connection, itertools.count()
        self.send_command("session.new", capabilities={})
        self.context = self.send_command("browsingContext.create", type="tab")["context"]
        self.send_command("browsingContext.setViewport", context=self.context, viewport={"width": 1366, "height": 768})

    def send_command(self, method, **parameters):
        self.connection.send(json.dumps({"id": next(self.command_ids), "method": method, "params": parameters}))
        reply = json.loads(self.connection.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate_script(self, expression):
        target = {"context": self.context}
        reply = self.send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"]

    def read_value(self, expression):
        return json.loads(self.evaluate_script(f"JSON.stringify(({expression}) ?? null)")["value"])

    def read_text(self, test_id, child=""):
        return self.read_value(f"document.querySelector('[data-testid={test_id}] {child}')?.textContent") or ""

    def wait_for(self, expression="true"):
        harness.wait_until(lambda: self.read_value(f"document.querySelector('[data-idle=true]') && ({expression})"))

    def open_url(self, url):
        self.send_command("browsingContext.navigate", context=self.context, url=url, wait="complete")
        self.wait_for()

    def move_pointer(self, selector, *fractions):
        """Press at the first (x, y) fraction of an element, and release at the last."""
        area = self.read_value(f"document.querySelector('{selector}').getBoundingClientRect()")
        first, *others = (
            {
                "type": "pointerMove",
                "x": round(area["x"] + x * area["width"]),
                "y": round(area["y"] + y * area["height"]),
            }
            for x, y in fractions
        )
        actions = [first, {"type": "pointerDown", "button": 0}, *others, {"type": "pointerUp", "button": 0}]
        self.send_command(
            "input.performActions",
            context=self.context,
            actions=[{"type": "pointer", "id": "mouse", "actions": actions}],
        )

    def click_control(self, control_id):
        self.move_pointer(f"[data-control={control_id}], .st-key-control-{control_id} button", (0.5, 0.5))


@pytest.fixture
def firefox(tmp_path):
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    assert executable, "This test needs Firefox on PATH."
    port = harness.find_free_port()
    command = [executable, "--headless", "--profile", str(tmp_path), "--remote-debugging-port", str(port)]

    def open_connection():
        with suppress(Exception):  # the port opens before the endpoint exists
            return connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None)

    with harness.start_process(command, port), harness.wait_until(open_connection) as connection:
        yield FirefoxDriver(connection)


def test_upload_drag_reload_back_lesson_and_chart(firefox, server):
    firefox.open_url(f"{server.url}/?image=scene")
    assert "cells (2, 3, 13, 25)" in firefox.read_text("roi-readout")
    file_input = firefox.evaluate_script("document.querySelector('.st-key-upload-image input')")
    firefox.send_command("input.setFiles", context=firefox.context, element=file_input, files=[str(PHOTO_PATH)])
    firefox.wait_for("location.search.includes('image=upload')")
    firefox.move_pointer("[data-testid=roi-image]", (0.1, 0.1), (0.3, 0.3), (0.5, 0.6))
    firefox.wait_for("location.search.includes('&box=')")
    box = tuple(map(float, firefox.read_value("new URLSearchParams(location.search).get('box')").split(",")))
    assert box == pytest.approx((60, 40, 300, 240), abs=2)
    expected = approximate_values(rv.explain(PHOTO_PATH, box).values[0])
    assert list(map(float, firefox.read_text("roi-output", "canvas").split())) == expected

    firefox.send_command("browsingContext.reload", context=firefox.context, wait="complete")
    firefox.wait_for()
    assert list(map(float, firefox.read_text("roi-output", "canvas").split())) == expected
    firefox.send_command("browsingContext.traverseHistory", context=firefox.context, delta=-1)
    firefox.wait_for(
        "document.querySelector('[data-testid=roi-readout]').textContent.startsWith('(150, 100, 450, 300)')"
    )
    assert firefox.read_value("document.querySelector('[data-testid=roi-image] img').naturalWidth") == 600

    firefox.click_control("tour")
    firefox.wait_for("location.search.includes('step=1')")
    firefox.click_control("lesson-next")
    firefox.wait_for("location.search.includes('step=2')")
    assert "38 × 57" in firefox.read_text("roi-lesson")
    firefox.open_url(f"{server.url}/?page=quantization&tab=sizes")
    assert firefox.read_value("document.querySelectorAll('.graph .scatterlayer path').length") > 0
