"""torchvision's Mask R-CNN, trained on COCO."""

from typing import TYPE_CHECKING

from roi_viz.errors import InputError

if TYPE_CHECKING:
    from torch.nn import Module

COCO_MODEL_NAME = "coco"


def load_coco_model() -> Module:
    """Return `maskrcnn_resnet50_fpn`. torchvision downloads its weights once, into its own cache."""
    try:
        from torch.hub import get_dir
        from torchvision.models.detection import MaskRCNN_ResNet50_FPN_Weights, maskrcnn_resnet50_fpn
    except ModuleNotFoundError as error:
        raise InputError('The model coco needs PyTorch. Install it with: pip install ".[torch]"') from error
    weights = MaskRCNN_ResNet50_FPN_Weights.COCO_V1
    try:
        return maskrcnn_resnet50_fpn(weights=weights).eval()
    except Exception as error:  # a failed download and a damaged file raise unrelated types
        raise InputError(
            "The weights of the model coco cannot be loaded ({reason}). Download {url} into {directory}.",
            reason=str(error).partition("\n")[0] or type(error).__name__,
            url=weights.url,
            directory=f"{get_dir()}/checkpoints",
        ) from error
