import pytest
from playwright.sync_api import expect

from roi_viz.teaching.lessons import LESSONS

# Returns the smallest visible font size, on the page and in the figures, and the elements that leave the window.
MEASURE_PAGE = """() => {
  const elements = [...document.querySelectorAll(".roi-viewer *, .stMain *")].filter((element) =>
    element.checkVisibility({ visibilityProperty: true }) && element.getBoundingClientRect().width > 1);
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = elements.filter((element) => hasText(element) && element.tagName !== "CANVAS")
    .filter((element) => getComputedStyle(element).fontSize !== "0px");  // the uploader's replaced label
  const isOutside = (element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return left < -1 || top < -1 || right > innerWidth + 1 || bottom > innerHeight + 1;
  };
  const figures = elements.filter((element) => element.matches(".area, .graph, input, select"));
  const numberPanels = elements.filter((element) => element.matches(
    ':is([data-testid="roi-output"], [data-testid="roi-matrix"], [data-testid$="-gradient"])'));
  return {
    minFontSize: Math.min(...texts.map((text) => parseFloat(getComputedStyle(text).fontSize))),
    outside: [...texts, ...figures].filter(isOutside).map((element) => element.outerHTML.slice(0, 80)),
    unlabelledCount: numberPanels.filter((panel) => !panel.querySelector(".textpoint text")).length,
  };
}"""
WINDOW_SIZES = [(1280, 720), (1920, 1080)]


def create_viewport(size):
    return {"width": size[0], "height": size[1]}


@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.slow)])
@pytest.mark.parametrize("size", WINDOW_SIZES, ids=str)
def test_every_card_is_whole_and_legible_when_presented(open_app, size, language):
    app, failures = open_app(f"present=1&lang={language}", viewport=create_viewport(size)), []
    for name, steps in LESSONS.items():
        app.click_control("lessons").click_control(f"lesson-{name}")
        for number, step in enumerate(steps, 1):
            app.page.mouse.move(0, 0)
            assert (app.wait_until_idle().link_parameters["lesson"], app.link_parameters["step"]) == (name, str(number))
            for block_id in (*step.block_ids, *step.control_ids):
                expect(app.get_block(block_id)).to_be_visible()
            measured = app.page.evaluate(MEASURE_PAGE)
            if measured["outside"] or measured["unlabelledCount"] or measured["minFontSize"] < 0.025 * size[1]:
                failures.append((name, number, measured))
            app.click_control("lesson-next")
        assert "lesson" not in app.link_parameters
    assert failures == []


@pytest.mark.parametrize("size", WINDOW_SIZES, ids=str)
@pytest.mark.parametrize("server_name", ["server", pytest.param("trained_server", marks=pytest.mark.weights)])
def test_present_enlarges_the_figures(open_app, request, server_name, size):
    app = open_app(url=request.getfixturevalue(server_name).url, viewport=create_viewport(size))
    figures = [app.page.get_by_test_id(test_id) for test_id in ("roi-image", "roi-map", "roi-output")]
    normal_widths = [figure.bounding_box()["width"] for figure in figures]
    assert app.page.evaluate(MEASURE_PAGE)["minFontSize"] >= 12
    app.click_control("present")
    assert all(figure.bounding_box()["width"] > width for figure, width in zip(figures, normal_widths, strict=True))
    measured = app.page.evaluate(MEASURE_PAGE)
    assert (measured["outside"], measured["unlabelledCount"]) == ([], 0)
    assert measured["minFontSize"] >= 0.025 * size[1]
    app.page.keyboard.press("Escape")
    assert "present" not in app.wait_until_idle().link_parameters
    expect(app.get_control("present")).to_be_visible()


def test_the_arrow_keys_work_at_once_on_the_card_that_names_them(open_app):
    app = open_app("lesson=mapping&step=3").click_control("lesson-next")
    app.page.keyboard.press("Shift+ArrowRight")
    assert app.wait_until_idle().link_parameters["box"] == "40,40,210,400"
    expect(app.page.get_by_test_id("roi-lesson")).to_contain_text("(3, 3, 13, 24)")


def test_playback_ends_with_its_card(open_app):
    app = open_app("lesson=bins&step=1", prepare=lambda page: page.clock.install())
    app.click_button("Play").click_control("lesson-next").click_control("lesson-back")
    app.page.clock.run_for(5000)
    assert app.wait_until_idle().link_parameters == {"lesson": "bins", "step": "1"}
