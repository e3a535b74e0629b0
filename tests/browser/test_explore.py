import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import roi_viz as rv
from roi_viz.io.samples import load_sample
from scripts.harness import get_screen_position
from tests.app.conftest import encode_png
from tests.conftest import PROJECT_ROOT
from tests.pages.frame_builder import STANDARD_QUERY

PHOTO_PATH = PROJECT_ROOT / "roi_viz" / "io" / "photos" / "coffee.jpg"
STANDARD_BOX = (30, 40, 200, 400)


def read_output(app):
    return [float(text) for text in app.page.get_by_test_id("roi-output").locator("canvas").text_content().split()]


def approximate_values(values):
    return pytest.approx(np.ravel(values), abs=0.0051)


def fill_setting(app, control_id, text):
    if not app.get_control(control_id).is_visible():
        app.click_control("more")
    return app.fill_field(control_id, text).close_menu()


@pytest.mark.parametrize("query", ["", STANDARD_QUERY, "image=coffee&method=roi_align"])
def test_the_whole_page_fits_a_projector(open_app, query):
    app = open_app(query)
    assert app.page.get_by_test_id("roi-image").bounding_box()["width"] >= 500
    for test_id in ("roi-image", "roi-map", "roi-overview", "roi-output", "roi-prediction", "roi-readout"):
        expect(app.page.get_by_test_id(test_id)).to_be_in_viewport(ratio=1)
    assert app.measure_overflow() == [0, 0]


def test_upload_and_drag_agree_with_the_library(open_app):
    app = open_app(STANDARD_QUERY)
    app.get_control("upload-image", "button").focus()
    app.upload_file("photo.jpg", PHOTO_PATH.read_bytes())
    expect(app.get_control("upload-image", "button")).to_be_focused()
    pixels_before = app.page.get_by_test_id("roi-output").screenshot()
    app.drag_pointer((40, 30), (300, 250), (400, 600), release=False)
    explanation = rv.explain(PHOTO_PATH, (40, 30, 300, 250))
    expect(app.readout).to_contain_text("(40, 30, 300, 250)")
    expect(app.readout).to_contain_text(f"cells {explanation.cells}")
    assert app.page.get_by_test_id("roi-output").screenshot() != pixels_before
    assert "box" not in app.link_parameters
    app.page.mouse.up()
    assert app.wait_until_idle().link_parameters["box"] == "40,30,300,250"
    assert read_output(app) == approximate_values(explanation.values[0])


def test_move_resize_nudge_type_and_cancel(open_app):
    app = open_app("box=200,200,400,400")
    assert app.drag_pointer((300, 300), (350, 280)).displayed_box == (250, 180, 450, 380)
    fill_setting(app, "box", "200, 200, 400, 400")
    for handle in [(200, 200), (300, 200), (400, 200), (400, 300), (400, 400), (300, 400), (200, 400), (200, 300)]:
        target = np.add(handle, np.subtract(handle, 300) / 2)
        expected = (min(target[0], 200), min(target[1], 200), max(target[0], 400), max(target[1], 400))
        assert app.drag_pointer(handle, target).displayed_box == expected
        app.drag_pointer(target, handle)
    for key in ("ArrowRight", "Shift+ArrowDown", "Alt+ArrowLeft"):
        app.page.keyboard.press(key)
    assert app.wait_until_idle().link_parameters["box"] == "201,210,400,410"
    app.drag_pointer((700, 500), (600, 450), release=False).page.keyboard.press("Escape")
    app.page.mouse.up()
    assert app.wait_until_idle().displayed_box == (201, 210, 400, 410)
    assert app.drag_pointer((700, 500), (600, 450)).displayed_box == (600, 450, 700, 500)
    expect(app.click_control("more").get_control("box")).to_have_value("600, 450, 700, 500")


def test_a_reversed_box_is_explained_and_can_be_sorted(open_app):
    app = open_app("box=200,200,400,400").drag_pointer((400, 300), (100, 300))
    expect(app.page.get_by_test_id("roi-remark")).to_contain_text("reversed")
    expect(app.readout).to_contain_text("cells (13, 13, 13, 25)")
    assert app.click_button("Sort the corners").displayed_box == (100, 200, 200, 400)


def test_touch_on_a_phone(open_app):
    app = open_app(STANDARD_QUERY, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    session = app.page.context.new_cdp_session(app.page)
    events = (("touchStart", [(400, 100)]), ("touchMove", [(500, 200)]), ("touchMove", [(700, 400)]), ("touchEnd", []))
    for event_type, points in events:
        positions = [dict(zip("xy", get_screen_position(app.page, *point), strict=True)) for point in points]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": positions})
    app.page.wait_for_url("**box=*")
    assert app.wait_until_idle().displayed_box == pytest.approx((400, 100, 700, 400), abs=2)
    assert app.measure_overflow()[0] == 0


def test_the_panels_select_together(open_app):
    app = open_app(STANDARD_QUERY)
    sentence = app.page.get_by_test_id("roi-bin")
    app.page.mouse.move(*app.get_panel_position("roi-output", 0.95, 0.95))
    expect(sentence).to_contain_text("Bin 49 ")
    app.page.mouse.move(*get_screen_position(app.page, 36, 52))
    expect(sentence).to_contain_text("Bin 1 ")
    app.page.mouse.move(700, 760)
    expect(sentence).to_contain_text("Bin 10 ")
    app.page.mouse.click(*get_screen_position(app.page, 13.5 * 16, 3.5 * 16))
    assert (app.wait_until_idle().link_parameters["bin"], app.link_parameters["cell"]) == ("7", "3,13")
    app.page.get_by_test_id("roi-output").press("ArrowDown")
    assert app.wait_until_idle().link_parameters["bin"] == "14"


def test_zooming_shows_the_cells_values_and_a_double_click_zooms_out(open_app):
    app = open_app(f"{STANDARD_QUERY}&channel=2")
    panel = app.page.get_by_test_id("roi-map")
    assert panel.locator("canvas").text_content() == ""
    app.drag_pointer((0.4, 0.4), (0.6, 0.6), (1, 1), test_id="roi-map")
    x1, y1, _, _ = (int(float(text)) for text in app.link_parameters["zoom"].split(","))
    features = rv.explain(load_sample("scene"), STANDARD_BOX).features
    assert f"{features[2, y1 + 1, x1 + 1]:.2f}" in panel.locator(".textpoint").all_text_contents()
    for expected_zoom in (None, "map"):
        panel.dblclick()
        assert app.wait_until_idle().link_parameters.get("zoom") == expected_zoom


def test_controls_change_the_numbers_and_the_link_restores_them(open_app):
    app = open_app(STANDARD_QUERY).select_option("backbone", "resnet18").select_option("method", "roi_align")
    app.click_control("more").select_option("resize", "torchvision")
    fill_setting(app, "grid:height", "3").click_control("details-channels").click_control("channel-2")
    settings = {"resize": "torchvision", "method": "roi_align", "grid": (3, 7)}
    expected = rv.explain(load_sample("scene"), STANDARD_BOX, "resnet18", **settings).values
    assert read_output(app) == approximate_values(expected[2])
    assert read_output(open_app(app.page.url.partition("?")[2])) == read_output(app)
    assert read_output(app.go_back()) == approximate_values(expected[0])


def test_bad_input_loses_nothing_stays_text_and_moves_no_figure(open_app):
    markup = "<img src=x onerror=alert(1)>**b**"
    app = open_app(f"grid={markup}&method=blocks")
    expect(app.notices).to_contain_text(f"Grid: '{markup}' was not used")
    fill_setting(app.upload_file(f"{markup}.jpg", PHOTO_PATH.read_bytes()), "box", "10 20 300 200")
    output, area = read_output(app), app.page.get_by_test_id("roi-image").bounding_box()
    bad_files = (
        (f"{markup}.png", b"hello", f"{markup}.png is not an image"),
        ("cut.jpg", PHOTO_PATH.read_bytes()[:9000], "truncated"),
    )
    for name, content, cause in bad_files:
        expect(app.upload_file(name, content).notices).to_contain_text(cause)
    expect(fill_setting(app, "box", "1, 2, three").notices).to_contain_text("four numbers")
    assert (app.displayed_box, read_output(app), app.link_parameters["method"]) == (
        (10, 20, 300, 200),
        output,
        "blocks",
    )
    assert app.page.get_by_test_id("roi-image").bounding_box() == area
    expect(app.page.locator("img[src=x]")).to_have_count(0)


def test_an_upload_belongs_to_its_tab_until_it_is_removed(open_app):
    owner = fill_setting(
        open_app(STANDARD_QUERY).upload_file("photo.jpg", PHOTO_PATH.read_bytes()), "box", "10 20 300 200"
    )
    other = open_app(owner.page.url.partition("?")[2])
    expect(other.notices).to_contain_text("uploaded image")
    assert other.readout.inner_text() == owner.readout.inner_text()
    assert read_output(other) != read_output(owner)
    assert read_output(other.upload_file("photo.jpg", PHOTO_PATH.read_bytes())) == read_output(owner)
    assert owner.click_control("remove-image-0").link_parameters["image"] == "coffee"
    expect(owner.go_back().reload_page().notices).to_contain_text("uploaded image")
    expect(owner.page.get_by_text("photo.jpg")).to_have_count(0)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2)])
def test_tiny_and_thin_images(open_app, size):
    file = io.BytesIO()
    Image.new("L", size, 255).save(file, "png")
    app = open_app(STANDARD_QUERY).upload_file("thin.png", file.getvalue())
    assert max(read_output(app)) == 5
    assert app.measure_overflow()[0] == 0


def test_own_features_survive_a_reload(open_app):
    file, features = io.BytesIO(), np.random.default_rng(0).uniform(1, 9, (40, 75, 100)).astype(np.float32)
    np.save(file, features)
    app = (
        open_app("features=own&details=channels")
        .click_control("more")
        .upload_file("map.npy", file.getvalue(), "features")
    )
    expect(app.page.get_by_test_id("roi-error")).to_contain_text("75×100")
    fill_setting(app, "stride", "8").fill_field("channel", "33")
    expected = rv.roi_pool(features[None], [[0, *STANDARD_BOX]], 7, 1 / 8)[0, 33]
    assert read_output(app) == approximate_values(expected)
    assert read_output(app.reload_page()) == approximate_values(expected)


@pytest.mark.weights
def test_the_prediction_is_the_librarys_and_follows_a_drag(open_app, trained_server):
    app = open_app(url=trained_server.url)
    prediction = app.page.get_by_test_id("roi-prediction")
    expect(prediction).to_contain_text("espresso")
    expect(prediction).to_contain_text("not fine-tuned on regions")
    app.drag_pointer((420, 330), (310, 220), (400, 600), release=False)
    for _ in ("during the drag", "after the release"):
        (best,) = rv.explain(PHOTO_PATH, (310, 220, 420, 330), "resnet18", features="trained").predict_classes(1)
        expect(prediction).to_contain_text(f"{best.label.partition(',')[0]}{best.probability:.0%}")
        app.page.mouse.up()


@pytest.mark.weights
def test_a_prediction_that_cannot_be_updated_disappears(open_app, trained_server):
    app = open_app(url=trained_server.url)
    app.page.route(
        "**/live", lambda route: None if "should_wait" in (route.request.post_data or "") else route.continue_()
    )
    app.drag_pointer((420, 330), (300, 200), (400, 600), release=False)
    expect(app.readout).to_contain_text("(300, 200, 420, 330)")
    expect(app.page.get_by_test_id("roi-prediction")).not_to_contain_text("%", timeout=4000)


def test_two_uploads_with_one_name_can_both_be_chosen(open_app):
    app = open_app(STANDARD_QUERY)
    first_id, second_id = (app.upload_file("a.png", encode_png(seed)).link_parameters["image_id"] for seed in (0, 1))
    assert app.select_option("image", "a.png").link_parameters["image_id"] == first_id != second_id
    assert app.select_option("image", f"a.png ({second_id[:6]})").link_parameters["image_id"] == second_id
