"""Operates the app in a Playwright page. Each action waits until the viewer is idle, and returns the driver."""

import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from scripts import harness

LOCAL_URL_PREFIXES = ("http://127.0.0.1:", "http://localhost:", "blob:", "data:", "file:")

expect.set_options(timeout=20_000)


class AppDriver:
    def __init__(self, page, url):
        self.page, self.url, self.errors = page, url, []
        self.readout = page.get_by_test_id("roi-readout")
        self.notices = page.get_by_test_id("roi-notice")
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", self._record_external_request)

    @property
    def link_parameters(self):
        return dict(parse_qsl(urlsplit(self.page.url).query, keep_blank_values=True))

    @property
    def displayed_box(self):
        """The first tuple of numbers in the readout."""
        return tuple(map(float, re.search(r"\(([-\d., ]+)\)", self.readout.inner_text())[1].split(",")))

    def open_query(self, query):
        self.page.goto(f"{self.url}/?{query}")
        return self.wait_until_idle()

    def reload_page(self):
        self.page.reload()
        return self.wait_until_idle()

    def go_back(self):
        self.page.go_back()
        return self.wait_until_idle()

    def go_forward(self):
        self.page.go_forward()
        return self.wait_until_idle()

    def wait_until_idle(self):
        harness.wait_until_idle(self.page)
        return self

    def get_block(self, block_id):
        return self.page.locator(f'[data-block="{block_id}"]')

    def get_control(self, control_id, tags="input, select, textarea, button"):
        """Return the element that takes input: the one with this `data-control`, or the first inside it."""
        selector = f'[data-control="{control_id}"]'
        return self.page.locator(f"{selector}:is({tags}), {selector} :is({tags})").first

    def click_button(self, label):
        """Click the first visible button or menu whose text starts with `label`."""
        buttons = self.page.locator("button, summary", has_text=re.compile(rf"^\W*{re.escape(label)}"))
        buttons.filter(visible=True).first.click()
        return self.wait_until_idle()

    def click_control(self, control_id):
        self.get_control(control_id, "button, summary").click()
        return self.wait_until_idle()

    def fill_field(self, control_id, text):
        field = self.get_control(control_id, "input, textarea")
        field.fill(text)
        field.press("Enter")
        return self.wait_until_idle()

    def select_option(self, control_id, value):
        self.get_control(control_id, "select").select_option(value)
        return self.wait_until_idle()

    def upload_file(self, name, content, kind="image"):
        """Choose a file in the uploader of `kind`: image, features or annotations."""
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        with self.page.expect_response(re.compile("/roi-viz/upload/"), timeout=60_000):
            self.get_control(f"upload-{kind}", "input[type=file]").set_input_files(file)
        return self.wait_until_idle()

    def drag_pointer(self, start, end, size=(600, 800), release=True, test_id="roi-image"):
        """Drag between two (x, y) points of a panel that spans `size` (height, width) units."""
        self.page.mouse.move(*harness.get_screen_position(self.page, *start, size, test_id))
        self.page.mouse.down()
        self.page.mouse.move(*harness.get_screen_position(self.page, *end, size, test_id), steps=5)
        if release:
            self.page.mouse.up()
            self.wait_until_idle()
        return self

    def get_panel_position(self, test_id, x_fraction, y_fraction):
        return harness.get_screen_position(self.page, x_fraction, y_fraction, (1, 1), test_id)

    def download_file(self, control_id):
        """Click a download button, and return the file's bytes."""
        with self.page.expect_download(timeout=60_000) as download:
            self.get_control(control_id, "button").click()
        return download.value.path().read_bytes()

    def measure_overflow(self):
        """Return how many pixels the page scrolls in x and in y."""
        return self.page.locator(".roi-viewer").evaluate(
            "root => [root.scrollWidth - root.clientWidth, root.scrollHeight - root.clientHeight]"
        )

    def _record_external_request(self, request):
        if not request.url.startswith(LOCAL_URL_PREFIXES):
            self.errors.append(request.url)
