from roi_viz.i18n import mark_message
from roi_viz.pages.page import Page
from roi_viz.pages.quantization.ablation import ABLATION_TAB
from roi_viz.pages.quantization.alignment import ALIGNMENT_TAB
from roi_viz.pages.quantization.audit import AUDIT_TAB
from roi_viz.pages.quantization.box_sizes import BOX_SIZES_TAB
from roi_viz.pages.quantization.datasets import AUDIT_PARAMETERS
from roi_viz.pages.quantization.methods import METHODS_TAB
from roi_viz.pages.quantization.parameters import QUANTIZATION_PARAMETERS
from roi_viz.pages.quantization.resolution import RESOLUTION_TAB
from roi_viz.pages.quantization.slide import SLIDE_TAB

PAGE = Page(
    "quantization",
    mark_message("Quantization"),
    (ALIGNMENT_TAB, RESOLUTION_TAB, METHODS_TAB, SLIDE_TAB, BOX_SIZES_TAB, ABLATION_TAB, AUDIT_TAB),
    (*QUANTIZATION_PARAMETERS, *AUDIT_PARAMETERS),
)
