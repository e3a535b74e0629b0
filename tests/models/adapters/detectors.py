"""Small R-CNNs with random weights. Each function is also a value for `--model`."""

import torch
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

OPTIONS = {"min_size": 160, "max_size": 256, "rpn_post_nms_top_n_test": 3, "box_score_thresh": 0}


def create_detector(detector_class, class_count, **options):
    torch.manual_seed(0)
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d)
    model = detector_class(backbone, class_count, **OPTIONS | options)
    # A smaller canonical scale spreads the boxes of a small image over all levels.
    for module in model.roi_heads.children():
        if hasattr(module, "canonical_scale"):
            module.canonical_scale = 64
    return model


def create_mask_rcnn():
    model = create_detector(detection.MaskRCNN, 3)
    model.class_names = ["background", "<b>cup</b>", "saucer"]
    return model


def create_keypoint_rcnn():
    return create_detector(detection.KeypointRCNN, 2, num_keypoints=3, box_detections_per_img=2)


def create_single_level_rcnn():
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 7, 4, 3), torch.nn.ReLU(), torch.nn.MaxPool2d(2))
    backbone.out_channels = 8
    anchors = AnchorGenerator(((32, 64),), ((1.0,),))
    return detection.FasterRCNN(backbone, 91, rpn_anchor_generator=anchors, image_mean=[0.5] * 3, **OPTIONS)


def create_patch_rcnn():
    """Return a detector of stride 14, which its pooler takes for 16."""
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 14, 14))
    backbone.out_channels = 8
    return detection.FasterRCNN(backbone, 2, rpn_anchor_generator=AnchorGenerator(((32,),), ((1.0,),)), **OPTIONS)
