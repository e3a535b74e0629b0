"""The tabs of Explore."""

from roi_viz.i18n import mark_message
from roi_viz.pages.explore.pooling import POOLING_TAB
from roi_viz.pages.page import Page
from roi_viz.pages.proposals import PROPOSAL_PAGE, PROPOSALS_TAB

PAGE = Page("explore", mark_message("Explore"), (POOLING_TAB, PROPOSALS_TAB), (PROPOSAL_PAGE,))
