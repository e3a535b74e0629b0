"""The tabs of Detectors: the whole pipeline, then the detectors in the order of publication."""

from roi_viz.i18n import mark_message
from roi_viz.pages.detectors.detector_choice import get_entry_changes
from roi_viz.pages.detectors.faster_rcnn import FASTER_RCNN_TAB
from roi_viz.pages.detectors.fpn import FPN_TAB
from roi_viz.pages.detectors.mask_rcnn import MASK_RCNN_TAB
from roi_viz.pages.detectors.parameters import DETECTOR_PARAMETERS
from roi_viz.pages.detectors.pipeline.tab import PIPELINE_TAB
from roi_viz.pages.detectors.rcnn import FAST_RCNN_TAB, RCNN_TAB
from roi_viz.pages.detectors.rfcn import RFCN_TAB
from roi_viz.pages.detectors.sppnet import SPPNET_TAB
from roi_viz.pages.page import Page

PAGE = Page(
    "detectors",
    mark_message("Detectors"),
    (PIPELINE_TAB, RCNN_TAB, SPPNET_TAB, FAST_RCNN_TAB, FASTER_RCNN_TAB, RFCN_TAB, FPN_TAB, MASK_RCNN_TAB),
    DETECTOR_PARAMETERS,
    get_entry_changes,
)
