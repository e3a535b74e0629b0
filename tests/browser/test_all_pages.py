"""What must hold on every tab of every page."""

import random

import pytest
from playwright.sync_api import expect

from roi_viz.pages.registry import PAGES
from tests.browser.test_lessons import MEASURE_PAGE

SMALL_QUERY = "image=cat&resize=none&backbone=resnet18"


def iterate_tabs(app):
    for page in PAGES.values():
        app.click_control(f"page-{page.name}")
        for tab in page.tabs:
            if app.get_control(f"tab-{tab.name}").count():
                yield page.name, tab.name, app.click_control(f"tab-{tab.name}")


@pytest.mark.parametrize("size", [(1366, 768), pytest.param((390, 800), marks=pytest.mark.slow)], ids=str)
def test_every_tab_is_legible_drawn_by_plotly_and_fits_the_window(open_app, size):
    failures, tab_count = [], 0
    for page_name, tab_name, app in iterate_tabs(open_app(SMALL_QUERY, viewport={"width": size[0], "height": size[1]})):
        tab_count += 1
        expect(app.page.get_by_test_id("roi-error")).to_have_count(0)
        expect(app.page.locator(".panel:not(.is-at-rest), figure:not(:has(.main-svg))")).to_have_count(0)
        x_overflow, y_overflow = app.measure_overflow()
        if x_overflow or (y_overflow and size[0] > 760) or app.page.evaluate(MEASURE_PAGE)["minFontSize"] < 12:
            failures.append((page_name, tab_name))
    assert (failures, tab_count) == ([], sum(len(page.tabs) for page in PAGES.values()))


def test_a_proposal_is_chosen_and_audited(open_app):
    app = open_app(f"{SMALL_QUERY}&tab=proposals")
    app.page.get_by_test_id("roi-proposal-3").click()
    expect(app.page.get_by_test_id("roi-best-proposal")).to_contain_text("The box is proposal 3 of")
    assert app.click_control("audit-proposals").link_parameters["dataset"] == "proposals"
    expect(app.page.get_by_test_id("roi-error")).to_have_count(0)
    expect(app.go_back().page.get_by_test_id("roi-best-proposal")).to_contain_text("The box is proposal 3 of")


def test_a_detector_follows_a_drag(open_app):
    app = open_app("page=detectors&tab=fpn&box=0,0,500,500")
    expect(app.page.get_by_test_id("roi-conclusion")).to_contain_text("P4")
    app.drag_pointer((500, 500), (60, 60), release=False)
    expect(app.page.get_by_test_id("roi-conclusion")).to_contain_text("P2")


@pytest.mark.slow
@pytest.mark.parametrize("page_name", PAGES)
def test_random_clicks_give_no_error(open_app, page_name):
    app, rng = open_app(f"{SMALL_QUERY}&page={page_name}"), random.Random(page_name)
    # Downloads and experiments have tests of their own.
    excluded = '[data-control="weights"], [data-block="run"] *, .figure-downloads *, .modebar *, .play, :disabled'
    targets = app.page.locator(
        f":is(.roi-viewer main :is(button, .area), [class*=st-key-control-tab-] button):not({excluded}):visible"
    )
    for _ in range(30):
        app.click_element(targets.nth(rng.randrange(targets.count()))).page.keyboard.press("Escape")
        expect(app.page.get_by_test_id("roi-error")).to_have_count(0)
        expect(app.page.locator(".notice.is-warning")).to_have_count(0)
