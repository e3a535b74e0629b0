"""Random actions against a model of the browser's history. After each, address, controls and figures must agree."""

import io
import random
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import roi_viz as rv
from scripts import harness
from tests.browser.test_explore import approximate_values, fill_setting, read_output

IMAGE_SIZES = {"first.png": (120, 160), "second.png": (150, 130)}
LAYER_KERNELS = ("3", "5", "7")


def encode_image(name):
    file, size = io.BytesIO(), IMAGE_SIZES[name]
    Image.fromarray(np.random.default_rng(size).integers(256, size=(*size, 3), dtype=np.uint8)).save(file, "png")
    return file.getvalue()


@dataclass(frozen=True)
class ExpectedState:
    image: str = "first.png"
    boxes: dict = field(default_factory=dict)  # by image
    method: str = "roi_pool"
    grid_height: int = 7
    kernel: str = "3"
    page: str = "explore"

    @property
    def box(self):
        height, width = IMAGE_SIZES[self.image]
        return self.boxes.get(self.image, (width // 4, height // 4, width - width // 4, height - height // 4))


class Session:
    def __init__(self, open_app, exit_stack, rng):
        self.exit_stack, self.rng, self.port = exit_stack, rng, harness.find_free_port()
        self.server = exit_stack.enter_context(harness.start_app(port=self.port))
        self.app = open_app("backbone=custom&layers=a:conv:3:4:1&resize=none&channel=2", self.server.url)
        self.app.upload_file("first.png", encode_image("first.png"))
        self.history, self.position = [ExpectedState()], 0

    @property
    def state(self):
        return self.history[self.position]

    def record_change(self, **changes):
        if (state := replace(self.state, **changes)) != self.state:
            self.history[self.position + 1 :] = [state]
            self.position += 1

    def draw_box(self):
        box = (self.rng.randint(2, 9), self.rng.randint(2, 9), self.rng.randint(60, 110), self.rng.randint(60, 110))
        if self.rng.random() < 0.5 and min(self.state.box[:2]) > 20:
            self.app.drag_pointer(box[:2], box[2:], IMAGE_SIZES[self.state.image])
        else:
            box = tuple(value + 20 * (index < 2) for index, value in enumerate(box))
            fill_setting(self.app, "box", ", ".join(map(str, box)))
        self.record_change(boxes=self.state.boxes | {self.state.image: box})

    def upload_image(self):
        name = self.rng.choice(list(IMAGE_SIZES))
        self.app.upload_file(name, encode_image(name))
        self.record_change(image=name)

    def select_method(self):
        method = self.rng.choice(["roi_pool", "roi_align"])
        self.app.select_option("method", method)
        self.record_change(method=method)

    def type_grid_height(self):
        grid_height = self.rng.randint(2, 7)
        fill_setting(self.app, "grid:height", str(grid_height))
        self.record_change(grid_height=grid_height)

    def edit_layer(self):
        kernel = self.rng.choice(LAYER_KERNELS)
        self.app.click_control("layer-menu").fill_field("layers:0,kernel", kernel).close_menu()
        self.record_change(kernel=kernel)

    def switch_page(self):
        page = "hand" if self.state.page == "explore" else "explore"
        self.app.click_control(f"page-{page}")
        self.record_change(page=page)

    def go_back(self):
        if self.position:
            self.position -= 1
            self.app.go_back()

    def go_forward(self):
        if self.position + 1 < len(self.history):
            self.position += 1
            self.app.go_forward()

    def reload_page(self):
        self.app.reload_page()

    def restart_server(self):
        assert "Traceback" not in self.server.read_log()
        self.exit_stack.close()
        self.server = self.exit_stack.enter_context(harness.start_app(port=self.port))

    def choose_action(self):
        actions = [self.switch_page, self.go_back, self.go_back, self.go_forward, self.reload_page]
        if self.state.page == "explore":
            actions += [self.draw_box, self.upload_image, self.select_method, self.type_grid_height, self.edit_layer]
        return self.rng.choice(actions)

    def check_agreement(self):
        app, state = self.app, self.state
        app.page.mouse.move(0, 0)
        parameters = app.wait_until_idle().link_parameters
        assert parameters.get("page", "explore") == state.page
        assert (parameters["method"], parameters["grid"]) == (state.method, f"{state.grid_height}x7")
        assert parameters["layers"].startswith(f"a:conv:{state.kernel}:4")
        assert parameters.get("box") == (",".join(map(str, state.box)) if state.image in state.boxes else None)
        expect(app.get_control(f"page-{state.page}")).to_have_attribute("aria-checked", "true")
        expect(app.notices).to_have_count(0)
        if state.page != "explore":
            return
        app.expect_option("method", state.method)
        app.expect_option("grid", f"{state.grid_height}x7")
        expect(app.get_control("image", "input")).to_have_value(state.image)
        image = app.page.get_by_test_id("roi-image").locator("img").first
        assert tuple(image.evaluate("image => [image.naturalHeight, image.naturalWidth]")) == IMAGE_SIZES[state.image]
        layers = [{"kernel": int(state.kernel), "stride": 4, "padding": 1}]
        settings = {"resize": "none", "method": state.method, "grid": (state.grid_height, 7)}
        assert app.displayed_box == state.box
        expected = rv.explain(encode_image(state.image), state.box, layers, **settings).values[2]
        assert read_output(app) == approximate_values(expected)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_random_actions_keep_url_and_scene_consistent(open_app, seed):
    with ExitStack() as exit_stack:
        session, action_names = Session(open_app, exit_stack, random.Random(seed)), []
        for step in range(45):
            if step % 15 == 10:
                session.restart_server()
                action_names.append("restart_server")
            action = session.choose_action()
            action_names.append(action.__name__)
            try:
                action()
                session.check_agreement()
            except Exception as error:
                error.add_note(f"After {', '.join(action_names)}")
                raise
