from roi_viz.i18n import mark_message
from roi_viz.pages.page import Page
from roi_viz.pages.receptive_field.backbones import BACKBONES_TAB
from roi_viz.pages.receptive_field.layers import LAYERS_TAB
from roi_viz.pages.receptive_field.paths import PATHS_TAB
from roi_viz.pages.receptive_field.selection import PARAMETERS

PAGE = Page("field", mark_message("Receptive field"), (LAYERS_TAB, PATHS_TAB, BACKBONES_TAB), PARAMETERS)
