"""Operates the app in a Playwright page. Each action waits until the viewer is idle, and returns the driver."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from roi_viz.scene.blocks import create_column, iterate_blocks
from scripts import harness

LOCAL_URL_PREFIXES = (
    "http://127.0.0.1:",
    "http://localhost:",
    f"http://{harness.PUBLIC_HOST}:",
    "blob:",
    "data:",
    "file:",
)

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

    @contextmanager
    def expect_action(self):
        """Wait for the action that the block causes. One from a widget reaches the viewer by way of the server."""
        viewer = self.page.locator(".roi-viewer")
        action_count = viewer.get_attribute("data-action-count")
        yield
        expect(viewer).not_to_have_attribute("data-action-count", action_count, timeout=60_000)
        self.wait_until_idle()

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
        """Return the viewer's element for a block, or the container of its Streamlit widget."""
        return self.page.locator(f'[data-block="{block_id}"]').or_(self._get_widget(block_id)).first

    def get_control(self, control_id, tags="input, select, textarea, button"):
        """Return the element that takes input. The ids `page-{name}` and `tab-{name}` are the navigation's."""
        own_control = self.page.locator(f'[data-control="{control_id}"]:is({tags})')
        group, _, value = control_id.partition("-")
        if group in ("page", "tab"):
            label = self._find_option_label(group, value)
            return own_control.or_(self.get_block(group).get_by_role("radio", name=label, exact=True))
        if group == "upload":
            return own_control.or_(self.page.locator(f".st-key-{control_id}").locator(tags)).first
        widget = self._get_widget(control_id).locator(f":is({tags}):not(label *)").filter(visible=True)
        return own_control.or_(widget).first

    def click_button(self, label):
        """Click the first visible button or menu whose text starts with `label`."""
        buttons = self.page.locator("button, summary", has_text=re.compile(rf"^\W*{re.escape(label)}"))
        return self.click_element(buttons.filter(visible=True).first)

    def click_control(self, control_id):
        return self.click_element(self.get_control(control_id, "button, summary"))

    def close_menu(self):
        self.page.keyboard.press("Escape")
        expect(self.page.get_by_test_id("stPopoverBody")).to_have_count(0)
        return self

    def fill_field(self, control_id, text):
        field = self.get_control(control_id, "input, textarea")
        if field.input_value() != text:
            with self.expect_action():
                field.fill(text)
                field.press("Enter")
        return self

    def select_option(self, control_id, value):
        select = self.get_control(control_id, "select, input")
        if select.evaluate("element => element.tagName") == "SELECT":
            select.select_option(value)
        elif select.input_value() != (label := self._find_option_label(control_id, value)):
            with self.expect_action():
                select.click()
                self.page.get_by_role("option", name=label, exact=True).click()
        return self.wait_until_idle()

    def expect_option(self, control_id, value):
        expect(self.get_control(control_id, "input")).to_have_value(self._find_option_label(control_id, value))

    def upload_file(self, name, content, kind="image"):
        """Choose a file in the uploader of `kind`: image, features or annotations."""
        expect(self.get_control(f"upload-{kind}", "input[type=file]")).to_be_enabled()
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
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
        return self.page.locator(".stMain:has(.is-embedded), .roi-viewer:not(.is-embedded)").evaluate(
            "root => [root.scrollWidth - root.clientWidth, root.scrollHeight - root.clientHeight]"
        )

    def click_element(self, element):
        """A Streamlit button causes an action, unless it opens something or is already selected."""
        is_passive = ".roi-viewer *, .roi-editor *, summary, [aria-haspopup], [aria-checked=true], [aria-label^=Help]"
        if element.evaluate("(element, selector) => element.matches(selector)", is_passive):
            element.click()
        else:
            with self.expect_action():
                element.click()
        return self.wait_until_idle()

    def _get_widget(self, control_id):
        key = "st-key-control-" + re.sub(r"\W", "-", control_id)
        return self.page.locator(f'.{key}, [class*="{key}--"]')

    def _find_option_label(self, control_id, value):
        from tests.pages.frame_builder import request_chrome

        chrome = request_chrome(urlsplit(self.page.url).query, self.page.locator("html").get_attribute("lang"))
        blocks = iterate_blocks(create_column(chrome.navigation, chrome.tabs, chrome.toolbar))
        options = [option for block in blocks if block.id == control_id for option in getattr(block, "options", ())]
        return next((option.label for option in options if option.value == value), value)

    def _record_external_request(self, request):
        if not request.url.startswith(LOCAL_URL_PREFIXES):
            self.errors.append(request.url)
