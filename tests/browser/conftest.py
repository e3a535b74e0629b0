import pytest

from scripts import harness
from tests.browser.app_driver import AppDriver


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The app with no weights and no network."""
    env = {"HF_ASSETS_CACHE": str(tmp_path_factory.mktemp("empty_cache")), "HF_HUB_OFFLINE": "1"}
    with harness.start_app(env=env) as app:
        yield app
        assert "Traceback" not in app.read_log()


@pytest.fixture(scope="session")
def trained_server():
    """The app with ResNet-18's weights, for tests that are marked `weights`."""
    from roi_viz.commands import download

    download.run_command(["resnet18"])
    with harness.start_app() as app:
        yield app
        assert "Traceback" not in app.read_log()


@pytest.fixture
def open_app(browser, request):
    """Return a function that opens the app in a new browser context and returns its `AppDriver`.

    `prepare(page)` runs before the page loads, and `options` go to `Browser.new_context`. Afterwards, the test fails
    if a script raised an error or a request left this machine.
    """
    drivers = []

    def open_page(query="", url=None, prepare=None, **options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options)
        drivers.append(AppDriver(context.new_page(), url or request.getfixturevalue("server").url))
        if prepare:
            prepare(drivers[-1].page)
        return drivers[-1].open_query(query)

    yield open_page
    for driver in drivers:
        driver.page.context.close()
    assert [error for driver in drivers for error in driver.errors] == []
