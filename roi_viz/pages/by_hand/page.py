from roi_viz.i18n import mark_message
from roi_viz.pages.by_hand import matrix_state, practice_state
from roi_viz.pages.by_hand.backward import BACKWARD_TAB
from roi_viz.pages.by_hand.forward import FORWARD_TAB
from roi_viz.pages.by_hand.practice import PRACTICE_TAB
from roi_viz.pages.page import Page

PAGE = Page(
    "hand",
    mark_message("By hand"),
    (FORWARD_TAB, BACKWARD_TAB, PRACTICE_TAB),
    (*matrix_state.PARAMETERS, *practice_state.PARAMETERS),
)
