"""The pages, in the order of the navigation bar. A new page is one package and one line here."""

from typing import Any

from roi_viz.pages import settings
from roi_viz.pages.by_hand import page as by_hand
from roi_viz.pages.detectors import page as detectors
from roi_viz.pages.explore import page as explore
from roi_viz.pages.page import Page, Tab
from roi_viz.pages.quantization import page as quantization
from roi_viz.pages.receptive_field import page as receptive_field
from roi_viz.pages.state import AppState, Parameter

PAGES: dict[str, Page] = {
    page.name: page
    for page in (
        explore.PAGE,
        detectors.PAGE,
        quantization.PAGE,
        receptive_field.PAGE,
        by_hand.PAGE,
    )
}
PARAMETERS: dict[str, Parameter[Any]] = {
    parameter.name: parameter
    for parameter in (*settings.SHARED_PARAMETERS, *(each for page in PAGES.values() for each in page.parameters))
}


def get_tab(state: AppState) -> Tab:
    """Return the state's tab, by default the first of its page."""
    tabs = PAGES[state[settings.PAGE]].tabs
    return next((tab for tab in tabs if tab.name == state[settings.TAB]), tabs[0])
