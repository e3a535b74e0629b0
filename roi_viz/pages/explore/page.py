"""The tabs of Explore."""

from dataclasses import replace

from roi_viz.i18n import mark_message
from roi_viz.pages.explore.pooling import POOLING_TAB
from roi_viz.pages.page import Page
from roi_viz.pages.proposals import PROPOSAL_PAGE, PROPOSALS_TAB
from roi_viz.pages.user_detector.tab import MODEL_TAB, PARAMETERS

_DETECTOR_TAB = replace(
    MODEL_TAB, is_listed=lambda environment: bool(environment.model and environment.model.is_detector)
)

PAGE = Page(
    "explore", mark_message("Explore"), (POOLING_TAB, PROPOSALS_TAB, _DETECTOR_TAB), (PROPOSAL_PAGE, *PARAMETERS)
)
