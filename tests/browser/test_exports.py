import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scripts import harness
from tests.export.exporting import CAT_QUERY, export_file


def open_html_file(driver, content, directory):
    """Open an exported file with the network off."""
    (directory / "view.html").write_bytes(content)
    driver.page.context.set_offline(True)
    driver.page.goto((directory / "view.html").as_uri())
    return driver.wait_until_idle().page


def test_share_menu_downloads_the_files_of_the_current_view(open_app):
    driver = open_app("page=hand").fill_field("region", "refused").click_control("share")
    assert Image.open(io.BytesIO(driver.download_file("gif"))).n_frames == 6
    values = np.load(io.BytesIO(driver.download_file("npz")))["values"]
    assert values[0].tolist() == [[18, 21, 23], [34, 37, 39]]
    expect(driver.click_control("numpy").get_block("numpy")).to_contain_text("rows = [(0, 3), (3, 5)]")


@pytest.mark.parametrize(
    ("query", "expected_texts"),
    [
        ("page=hand", {"39"}),
        ("page=field&tab=backbones", {"VGG16"}),
    ],
)
def test_a_figure_is_saved_with_its_title(open_app, query, expected_texts):
    page = open_app(query).page
    figure, paths = page.locator("figure").first, []
    for label in ("SVG", "PNG"):
        with page.expect_download() as download:
            figure.get_by_role("button", name=label).click()
        paths.append(download.value.path())
    root = ElementTree.parse(paths[0]).getroot()
    assert {figure.locator("h2").inner_text(), *expected_texts} <= set(root.itertext())
    assert Image.open(paths[1]).width == pytest.approx(2 * float(root.get("width")), abs=2)


def test_html_file_shows_the_view_offline_and_names_its_settings(open_app, tmp_path):
    driver = open_app(f"{CAT_QUERY}&layer=conv2&method=roi_align&aligned=1")
    summary = driver.get_block("summary").inner_text()
    page = open_html_file(driver, driver.click_control("share").download_file("html"), tmp_path)
    assert driver.get_block("summary").inner_text() == summary
    assert page.get_by_test_id("roi-image").locator("img").first.evaluate("image => image.naturalWidth") == 451
    for text in ("Backbone: ZF", "Layer: conv2", "Method: RoIAlign, aligned"):
        expect(page.get_by_test_id("roi-settings")).to_contain_text(text)


@pytest.mark.slow
def test_html_file_draws_charts_offline_in_the_states_language(open_app, tmp_path):
    content = export_file("html", "page=quantization&tab=sizes&lang=zh")
    page = open_html_file(open_app("page=hand"), content, tmp_path)
    expect(page.locator(".js-plotly-plot .scatterlayer path").first).to_be_attached()
    expect(page.locator("html")).to_have_attribute("lang", "zh")


@pytest.mark.slow
def test_a_refused_download_gives_its_reason(open_app):
    with harness.start_app() as server:  # its own, since Streamlit logs the failure with a traceback
        app = open_app("page=quantization&tab=audit&dataset=upload", server.url)
        app.click_control("share").get_control("audit_csv").click()
        expect(app.notices).to_contain_text("Upload annotation files to audit them")
