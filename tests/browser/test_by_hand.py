import re

from playwright.sync_api import expect

from roi_viz.teaching.exercises.catalog import generate_exercise


def test_dragging_pasting_and_editing(open_app):
    app = open_app("page=hand&bin=1")
    maximum = app.page.get_by_test_id("roi-maximum")
    app.click_control("more").click_control("compare-blocks").click_control("compare-blocks")
    app.close_menu().get_control("bin").fill("2")
    expect(maximum).to_contain_text(re.compile(r"max\(37, 36, 35, 34, .* = 37"))
    app.drag_pointer((7.9, 4.9), (2.9, 1.9), (5, 8), test_id="roi-matrix")
    assert app.link_parameters["region"] == "0,0,2,1"

    app.click_control("matrix-menu").get_control("matrix:paste").fill("1 2\n3")
    app.click_button("Use this matrix")
    expect(app.notices).to_contain_text("Row 2 has 1")
    expect(app.notices).to_be_in_viewport(ratio=1)
    app.get_control("matrix:paste").fill("[[1 2 3]\n [4 5 6]]")
    app.click_button("Use this matrix").get_control("matrix:0,1").select_text()
    app.page.keyboard.type("10.25\n")
    expect(maximum).to_have_text("max(10.25) = 10.25")
    app.wait_until_idle().go_back()
    expect(maximum).to_have_text("max(2) = 2")


def test_editing_the_gradient_with_two_regions(open_app):
    app = open_app("page=hand&tab=backward&bin=6").click_control("add-region")
    app.click_control("gradient-menu").fill_field("gradient:1,2", "9").reload_page()
    app.page.mouse.click(*app.get_panel_position("roi-input-gradient", 0.9, 0.9))
    expect(app.page.get_by_test_id("roi-gradient")).to_contain_text("9 (bin 6) + 9 (bin 6 of region 2) = 18")


def test_practice_keeps_the_score_and_offers_worksheets(open_app):
    app = open_app("page=hand&tab=practice&seed=5")
    app.fill_field("answer:1", "0,0,0,0")
    expect(app.page.get_by_test_id("roi-hint")).to_be_visible()
    expect(app.get_block("working")).to_have_count(0)
    for number in range(1, 4):
        app.fill_field(f"answer:{number}", generate_exercise(5, number).format_answer())
        expect(app.page.get_by_test_id("roi-verdict")).to_contain_text("Right.")
        app.click_control("next-problem")
    expect(app.reload_page().page.get_by_test_id("roi-score")).to_contain_text("2 of 3")

    app.click_control("worksheets").fill_field("students", "2")
    app.page.set_content(app.download_file("worksheet").decode())
    assert len(re.findall(rb"/Type /Page\b", app.page.pdf(format="Letter"))) == 4
