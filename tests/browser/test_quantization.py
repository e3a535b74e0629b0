import pytest
from playwright.sync_api import expect

QUERY = "page=quantization&image=scene&backbone=vgg16&box=30,40,200,400"


def test_shrinking_the_box_gives_a_warning_and_back_removes_it(open_app):
    app = open_app(f"{QUERY}&tab=strides")
    resolution = app.page.get_by_test_id("roi-resolution")
    expect(resolution).to_contain_text("resolves it")
    app.drag_pointer((500, 200), (520, 220))
    expect(resolution).to_contain_text("Not resolved")
    app.click_control("tab-slide")
    expect(resolution).to_contain_text("Not resolved")
    app.go_back()
    app.go_back()
    expect(resolution).to_contain_text("resolves it")


@pytest.mark.slow
def test_ablation_can_be_cancelled_and_then_run_to_its_end(open_app):
    app = open_app(f"{QUERY}&tab=ablation&compare=roi_pool,roi_align_aligned")
    app.get_control("run-filters").click()
    expect(app.get_block("ablation-progress")).to_be_visible()
    app.click_control("cancel-ablation")
    assert "ablation" not in app.link_parameters
    app.get_control("run-filters").click()
    expect(app.page.get_by_test_id("roi-ablation")).to_contain_text("The method matters.", timeout=240_000)
    app.reload_page()
    expect(app.get_block("example-roi_pool")).to_be_visible()
