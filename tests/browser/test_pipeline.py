import pytest
from playwright.sync_api import expect

import roi_viz as rv
from scripts import harness

SCENE_SIZE = (384, 512)


def get_stages(app):
    return app.get_block("pipeline").get_by_role("button")


def open_stage(app, title):
    return app.click_element(get_stages(app).filter(has_text=title).first)


def hold_slider(app, control_id, fraction):
    """Drag a slider to `fraction` of its range, and keep the button down."""
    area = app.get_control(control_id, "input").bounding_box()
    y = area["y"] + area["height"] / 2
    app.page.mouse.move(area["x"] + area["width"] / 2, y)
    app.page.mouse.down()
    app.page.mouse.move(area["x"] + fraction * area["width"], y, steps=5)


def test_every_stage_opens_on_a_click_and_fits_the_window(open_app):
    app = open_app("page=detectors", viewport={"width": 1366, "height": 768})
    buttons = [*get_stages(app).all(), *(app.get_control(f"stage-{name}") for name in ("training", "evaluation"))]
    overflows = {}
    for button in [*buttons, app.get_control("stage-comparison")]:
        app.click_element(button)
        expect(app.page.get_by_test_id("roi-conclusion")).to_be_visible()
        overflows[app.link_parameters.get("stage")] = app.measure_overflow()
    assert list(overflows.values()) == [[0, 0]] * 12
    assert app.go_back().link_parameters["stage"] == "evaluation"


def test_a_followed_box_survives_a_reload_and_opens_on_explore(open_app):
    app, result = open_app("page=detectors"), rv.detect(rv.generate_scene(0).image)
    x1, y1, x2, _ = result.boxes[0].tolist()
    app.page.mouse.click(*harness.get_screen_position(app.page, (x1 + x2) / 2, y1, SCENE_SIZE))
    open_stage(app.wait_until_idle(), "Masks").reload_page()
    expect(app.page.get_by_test_id("roi-outcome")).to_contain_text(f"kept as {result.class_names[result.labels[0]]}")
    app.click_element(app.page.get_by_text("Open it on Explore"))
    assert ("page" not in app.link_parameters, app.link_parameters["image"]) == (True, "generated")
    assert rv.box_iou([app.displayed_box], result.boxes)[0, 0] > 0.5


@pytest.mark.parametrize("control_id", ["nms_threshold", "score_threshold", "proposal_count", "scene_object_size"])
def test_a_slider_changes_the_counts_before_it_is_released(open_app, control_id):
    app = open_app("page=detectors")
    counts = app.get_block("pipeline").text_content()
    hold_slider(app, control_id, 0.99)
    expect(app.get_block("pipeline")).not_to_have_text(counts)
    assert control_id not in app.link_parameters
    app.page.mouse.up()
    assert control_id in app.wait_until_idle().link_parameters


def test_a_drawn_box_goes_through_the_heads_while_it_is_dragged(open_app):
    app, scene = open_app("page=detectors&image=generated&stage=classes&box=480,5,500,25"), rv.generate_scene(0)
    for box, label in zip(scene.boxes.tolist()[-2:], scene.labels[-2:], strict=True):
        app.drag_pointer(box[:2], box[2:], SCENE_SIZE, release=False)
        expect(app.page.get_by_test_id("roi-detection")).to_contain_text(f"is {scene.class_names[label]}")
        app.page.keyboard.press("Escape")
        app.page.mouse.up()


def test_a_photo_offers_a_drawn_scene_and_quantization_leads_to_the_comparison(open_app):
    app = open_app("image=cat&backbone=zf&resize=none").click_control("page-detectors")
    expect(app.page.get_by_test_id("roi-domain")).to_contain_text("--model coco")
    assert app.click_element(app.page.get_by_text("Open a drawn scene")).link_parameters["image"] == "generated"
    assert app.click_control("new-scene").link_parameters["scene_seed"] == "1"
    app.click_control("page-quantization").click_control("comparison").click_button("RoIPool, retrained")
    expect(app.get_block("roi-pool")).to_contain_text("RoIPool, retrained")
    expect(app.page.get_by_test_id("roi-conclusion")).to_contain_text("At 0.75")


@pytest.fixture(scope="module")
def detector_server():
    with harness.start_app(["--model", "tests.models.adapters.detectors:create_mask_rcnn"]) as app:
        yield app
        assert "Traceback" not in app.read_log()


@pytest.mark.torch
def test_a_drawn_box_goes_through_the_users_detector(open_app, detector_server):
    app = open_app(url=detector_server.url)
    assert app.link_parameters["tab"] == "pipeline"
    app.open_query("tab=model&image=scene").drag_pointer((700, 500), (760, 560))
    expect(app.get_block("map")).to_contain_text("level P2")
    app.drag_pointer((20, 20), (780, 580)).select_option("model_method", "roi_pool")
    expect(app.get_block("map")).to_contain_text("level P5")
    expect(app.page.get_by_test_id("roi-comparison")).to_contain_text("RoIPool changes the pooled values")
    assert app.measure_overflow() == [0, 0]
    expect(app.go_back().page.get_by_test_id("roi-comparison")).to_have_count(0)
    expect(open_stage(app.reload_page(), "Class scores").get_block("prediction")).to_contain_text("<b>cup</b>")
