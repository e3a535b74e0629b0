from playwright.sync_api import expect


def test_pointing_at_layers_and_cells(open_app):
    app = open_app("page=field&backbone=zf").click_control("example-vgg16")
    expect(app.page.get_by_test_id("roi-widths")).to_contain_text("3 → 9 → 24 → 54 → 112 → 228")
    app.page.mouse.move(*app.get_panel_position("roi-cone", 0.01, 0.5))
    expect(app.page.get_by_test_id("roi-step")).to_contain_text("conv1_1")
    app.page.mouse.click(*app.get_panel_position("roi-map", 0.03, 0.03))
    expect(app.page.get_by_test_id("roi-coverage")).to_contain_text("in the padding")
    expect(app.click_control("example-zf").page.get_by_test_id("roi-field")).to_contain_text("171 × 171")
    expect(app.click_button("Paths").page.get_by_test_id("roi-core")).to_contain_text("95% of the paths")


def test_editing_the_layers(open_app):
    app = open_app("image=cat&resize=none&backbone=zf").select_option("backbone", "custom").click_control("layer-menu")
    expect(app.fill_field("layers:0,stride", "4").readout).to_contain_text("× 1/32")
    expect(app.fill_field("layers:0,stride", "0").notices).to_contain_text("conv1: stride")
    expect(app.click_control("start-zf").get_control("layers:0,stride")).to_have_value("2")
    expect(app.fill_field("layers:0,stride", "1").reload_page().readout).to_contain_text("× 1/8")
