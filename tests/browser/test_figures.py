"""Plotly's hover and zoom on the panels and charts, beside the drag of the box."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import roi_viz as rv
from roi_viz.io.samples import load_sample
from tests.browser.test_explore import STANDARD_BOX, fill_setting
from tests.pages.frame_builder import STANDARD_QUERY


def read_view(app, test_id):
    """Return x1, y1, x2, y2 of Plotly's axes."""
    script = "({ layout }) => [layout.xaxis.range, layout.yaxis.range]"
    (x1, x2), (y2, y1) = app.page.get_by_test_id(test_id).locator(".graph").evaluate(script)
    return x1, y1, x2, y2


def click_tool(app, test_id, title):
    app.page.get_by_test_id(test_id).hover()
    app.page.get_by_test_id(test_id).locator(f'[data-title="{title}"]').click()
    return app.wait_until_idle()


def get_reset_buttons(app):
    return app.page.get_by_role("button", name="Reset zoom")


def test_hovering_a_cell_gives_its_row_column_and_value(open_app):
    app = open_app(f"{STANDARD_QUERY}&channel=2")
    result = rv.explain(load_sample("scene"), STANDARD_BOX)
    for test_id, values, (row, column) in (("roi-map", result.features, (9, 7)), ("roi-output", result.values, (5, 2))):
        x1, y1, x2, y2 = read_view(app, test_id)
        app.page.mouse.move(*app.get_panel_position(test_id, (column - x1) / (x2 - x1), (row - y1) / (y2 - y1)))
        label = app.page.get_by_test_id(test_id).locator(".hovertext")
        expect(label).to_have_text(f"row {row}, column {column}: {values[2, row, column]:.4g}")


def test_a_zoom_of_the_map_is_marked_and_ends_with_its_box(open_app):
    app = open_app(STANDARD_QUERY)
    app.drag_pointer((0.5, 0.5), (0.51, 0.51), (1, 1), test_id="roi-map")  # a click that slips
    assert "zoom" not in app.link_parameters and "cell" in app.link_parameters
    for end_zoom in (get_reset_buttons(app).click, lambda: app.drag_pointer((400, 100), (500, 300))):
        app.drag_pointer((0.3, 0.3), (0.6, 0.6), (1, 1), test_id="roi-map")
        expect(app.get_block("map").locator("figcaption")).to_contain_text("Zoomed to")
        expect(get_reset_buttons(app)).to_have_count(1)
        end_zoom()
        assert "zoom" not in app.wait_until_idle().link_parameters
        expect(get_reset_buttons(app)).to_have_count(0)


def test_a_small_object_on_a_large_image_is_zoomed_to_and_boxed(open_app):
    pixels = np.zeros((3000, 4000, 3), np.uint8)
    pixels[1490:1500, 1990:2000] = 255
    Image.fromarray(pixels).save(file := io.BytesIO(), "png", compress_level=1)
    app = open_app(STANDARD_QUERY).upload_file("large.png", file.getvalue())
    for _ in range(2):
        click_tool(app, "roi-image", "Zoom").drag_pointer((0.45, 0.45), (0.55, 0.55), (1, 1))
    x1, y1, x2, _ = view = read_view(app, "roi-image")
    assert x2 - x1 < 50 and "box" not in app.link_parameters

    app.page.mouse.move(0, 0)
    screenshot = np.array(Image.open(io.BytesIO(app.page.get_by_test_id("roi-image").screenshot())).convert("L"))
    rows, columns = np.nonzero(screenshot[4:-4, 4:-4] > 250)
    corners = np.array([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)]) + 4
    scale = (x2 - x1) / screenshot.shape[1]
    assert corners * scale + (x1, y1) == pytest.approx(np.array([(1990, 1490), (2000, 1500)]), abs=0.3)

    app.drag_pointer(*corners, screenshot.shape)
    assert app.displayed_box == (1990, 1490, 2000, 1500)
    assert read_view(app, "roi-image") == pytest.approx(view, abs=0.1)
    click_tool(app, "roi-image", "Pan").drag_pointer((0.5, 0.5), (0.25, 0.5), (1, 1))
    assert read_view(app, "roi-image")[0] == pytest.approx(x1 + (x2 - x1) / 4, abs=0.5)
    assert app.displayed_box == (1990, 1490, 2000, 1500)
    assert read_view(fill_setting(app, "box", "10, 10, 500, 500"), "roi-image") == pytest.approx(
        (0, 0, 4000, 3000), abs=5
    )


def test_a_pinch_zooms_the_image_and_leaves_the_box(open_app):
    app = open_app(STANDARD_QUERY, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    output_top, toolbar_top = (each.bounding_box()["y"] for each in (app.get_block("output"), app.get_block("grid")))
    assert output_top < toolbar_top
    session = app.page.context.new_cdp_session(app.page)
    for event_type, spread in (("touchStart", 0.1), ("touchMove", 0.15), ("touchMove", 0.2), ("touchEnd", 0)):
        positions = [app.get_panel_position("roi-image", 0.5 + side * spread, 0.5) for side in (-1, 1) if spread]
        points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(positions)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    expect(get_reset_buttons(app)).to_be_visible()
    assert read_view(app.wait_until_idle(), "roi-image") == pytest.approx((200, 150, 600, 450), abs=12)
    assert app.displayed_box == STANDARD_BOX
    get_reset_buttons(app).tap()
    assert read_view(app.wait_until_idle(), "roi-image") == pytest.approx((0, 0, 800, 600), abs=1)


def test_a_chart_zooms_and_resets(open_app):
    app = open_app("page=field&tab=backbones")
    test_id = app.page.locator(".chart .area").first.get_attribute("data-testid")
    whole_view = read_view(app, test_id)
    app.drag_pointer((0.4, 0.4), (0.7, 0.7), (1, 1), test_id=test_id)
    assert read_view(app, test_id) != whole_view
    get_reset_buttons(app).click()
    assert read_view(app.wait_until_idle(), test_id) == whole_view


def test_a_link_leads_to_the_settings_on_a_phone(open_app):
    app = open_app(STANDARD_QUERY, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    app.click_button("Upload and settings")
    expect(app.get_control("upload-image", "button")).to_be_in_viewport()


def test_a_wheel_zoom_loads_the_full_resolution_while_the_pointer_hovers(open_app):
    Image.new("RGB", (4000, 3000), "teal").save(file := io.BytesIO(), "png", compress_level=1)
    app = open_app(STANDARD_QUERY).upload_file("large.png", file.getvalue())
    panel = app.page.get_by_test_id("roi-image")
    panel.hover()
    for _ in range(30):
        app.page.mouse.wheel(0, -300)
    expect(panel.locator(".layers img")).to_have_count(2)
