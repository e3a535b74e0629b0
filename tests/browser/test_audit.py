from playwright.sync_api import expect

import roi_viz as rv

AUDIT_QUERY = "page=quantization&tab=audit"


def test_audit_a_file_and_open_its_worst_box(open_app):
    content = "label;x1;y1;x2;y2;image_width;image_height\n"
    content += "<b>x</b>;10;10;14,5;15;400;300\nbig;10;10;300;200;400;300\nbad;1;2\n"
    app = open_app(f"{AUDIT_QUERY}&levels=fpn").upload_file("boxes.csv", content.encode(), "annotations")
    expect(app.page.get_by_text("1 row skipped, at boxes.csv, line 4")).to_be_visible()
    assert app.click_button("Share").download_file("audit_csv").count(b"\n") == 3
    row = app.reload_page().click_button("Worst boxes").page.get_by_role("row", name="line 2")
    expect(row).to_contain_text("<b>x</b>")
    expect(row).to_contain_text(f"{rv.quantization([[20, 20, 29, 30]], 4).iou[0]:.3f}")
    expect(app.click_button("Open").readout).to_contain_text("(10, 10, 14.5, 15) × 2")
    expect(app.readout).to_contain_text("× 1/4")
    expect(app.go_back().page.get_by_test_id("roi-audit-result")).to_contain_text("of 2 boxes")


def test_an_ambiguous_file_asks_with_its_first_rows(open_app):
    row = "1 .5 .5 .2 .4 .45 .4 .55 .6"
    app = open_app(AUDIT_QUERY).upload_file("pose.txt", row.encode(), "annotations")
    expect(app.page.get_by_test_id("roi-preview")).to_have_text(row)
    expect(app.select_option("answer", "yolo_pose").page.get_by_test_id("roi-question")).to_contain_text("size")
    app.fill_field("dataset_size:answer", "100x100").click_button("Worst boxes")
    expect(app.get_block("worst")).to_contain_text("40, 30, 60, 70")
    expect(app.click_control("remove-annotations-0").page.get_by_test_id("roi-audit-result")).to_contain_text(
        "of 3,000 boxes"
    )


def test_a_missed_object_opens_in_the_pipeline(open_app):
    app = open_app(AUDIT_QUERY).click_control("diagnose")
    expect(app.page.get_by_test_id("roi-diagnosis")).to_contain_text("The largest cause", timeout=60_000)
    app.click_element(app.get_block("missed").get_by_role("row", name="Objectness").first)
    assert (app.link_parameters["tab"], app.link_parameters["stage"]) == ("pipeline", "anchors")
    expect(app.go_back().page.get_by_test_id("roi-diagnosis")).to_be_visible()
