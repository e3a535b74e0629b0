from .analysis.ablation import run_ablation as run_ablation
from .analysis.audit.dataset import audit_boxes as audit_boxes
from .analysis.audit.recommendation import compare_settings as compare_settings
from .analysis.diagnosis.report import diagnose_detector as diagnose_detector
from .analysis.quantization import quantization as quantization
from .api import detect as detect
from .api import explain as explain
from .api import explain_detector as explain_detector
from .detection.evaluation import evaluate_detections as evaluate_detections
from .detection.iou import box_iou as box_iou
from .detection.nms import batched_nms as batched_nms
from .detection.nms import nms as nms
from .errors import InputError as InputError
from .io.annotations.loading import load_boxes as load_boxes
from .io.generated_scene import generate_scene as generate_scene
from .io.images import load_image as load_image
from .models.fields import receptive_field as receptive_field
from .models.lookup import backbone as backbone
from .ops.pooling import pool as pool
from .ops.pooling import ps_roi_align as ps_roi_align
from .ops.pooling import ps_roi_pool as ps_roi_pool
from .ops.pooling import roi_align as roi_align
from .ops.pooling import roi_pool as roi_pool
from .ops.pyramid import multiscale_roi_align as multiscale_roi_align
from .ops.pyramid import spatial_pyramid_pool as spatial_pyramid_pool
from .teaching.grading.checker import check_implementation as check_implementation

__version__: str
