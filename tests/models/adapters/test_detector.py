"""`explain_detector`, against the detector's own forward pass."""

import copy

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.samples import load_sample

pytestmark = pytest.mark.torch
torch, torchvision = map(pytest.importorskip, ("torch", "torchvision"))
detectors = pytest.importorskip("tests.models.adapters.detectors")

IMAGE = load_sample("cat").pixels
BOXES = [(10.5, 20, 50, 61), (100, 30, 190, 120.25), (50, 50, 230, 200), (0, 0, 451, 300)]


def convert_image(pixels=IMAGE):
    return torch.tensor(pixels).permute(2, 0, 1) / 255


@torch.no_grad()
def run_own_pooler(model, head, boxes, pixels=IMAGE):
    model = copy.deepcopy(model).eval()
    images, (target,) = model.transform([convert_image(pixels)], [{"boxes": torch.tensor(boxes, dtype=torch.float32)}])
    features = model.backbone(images.tensors)
    features = features if isinstance(features, dict) else {"0": features}
    return getattr(model.roi_heads, f"{head}_roi_pool")(features, [target["boxes"]], images.image_sizes).numpy()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


@pytest.fixture(scope="module")
def mask_rcnn():
    return detectors.create_mask_rcnn()


@pytest.mark.parametrize("head", ["box", "mask"])
def test_values_equal_the_models_own_pooler(mask_rcnn, head):
    for level, box, expected in zip((2, 3, 4, 5), BOXES, run_own_pooler(mask_rcnn, head, BOXES), strict=True):
        result = rv.explain_detector(mask_rcnn, IMAGE, box, head)
        assert (result.level, result.backbone.stride, result.backbone.layer) == (
            level,
            2**level,
            f"backbone.{level - 2}",
        )
        assert_close(result.values, expected)
    assert mask_rcnn.training
    assert mask_rcnn.roi_heads.box_roi_pool.scales is None


def test_mobilenet_detector_whose_levels_have_one_stride():
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None)
    result = rv.explain_detector(model, IMAGE, BOXES[2])
    assert (result.level, result.backbone.layer) == (5, "backbone.0")
    assert_close(result.values, run_own_pooler(model, "box", BOXES)[2])


def test_detector_with_one_feature_map():
    model = detectors.create_single_level_rcnn()
    result = rv.explain_detector(model, IMAGE, BOXES[1])
    assert (result.level, result.backbone.stride, result.backbone.receptive_field) == (None, 8, 11)
    assert_close(result.values, run_own_pooler(model, "box", BOXES)[1])
    assert {score.index: score.label for score in result.predict_classes(91)}[17] == "cat"
    with pytest.raises(rv.InputError, match=r"Unknown head 'mask'. Choose one of: box"):
        rv.explain_detector(model, IMAGE, BOXES[1], "mask")


@pytest.mark.parametrize("name", ["create_mask_rcnn", "create_keypoint_rcnn"])
def test_proposals_and_detections_equal_the_forward_pass(name):
    model, outputs = getattr(detectors, name)().eval(), {}
    model.rpn.register_forward_hook(lambda _module, _, output: outputs.update(proposals=output[0][0]))
    model.roi_heads.register_forward_hook(lambda _module, _, output: outputs.update(masks=output[0][0].get("masks")))
    with torch.no_grad():
        (expected,) = model([convert_image()])
    expected_proposals, result = outputs["proposals"].numpy(), rv.explain_detector(model, IMAGE, BOXES[0])
    proposals = result.compute_proposals()
    np.testing.assert_allclose(proposals * result.resizing.factors, expected_proposals, atol=0.01)

    detections = [rv.explain_detector(model, IMAGE, proposal).detect_object() for proposal in proposals]
    best = max(detections, key=lambda detection: detection.object_class.probability)
    assert best.object_class.index == expected["labels"][0]
    assert best.object_class.probability == pytest.approx(expected["scores"][0].item(), abs=1e-4)
    np.testing.assert_allclose(best.refined_box, expected["boxes"][0], atol=0.02)
    if name == "create_mask_rcnn":
        np.testing.assert_allclose(best.mask, outputs["masks"][0, 0], atol=2e-3)
    else:
        np.testing.assert_allclose(best.keypoints, expected["keypoints"][0, :, :2], atol=0.05)


def test_another_method_replaces_the_poolers(mask_rcnn):
    own, replaced = (rv.explain_detector(mask_rcnn, IMAGE, BOXES[1], method=method) for method in (None, "roi_pool"))
    rois = torch.tensor([[0, *own.resizing.scale_box(BOXES[1])]])
    assert_close(replaced.values, torchvision.ops.roi_pool(torch.tensor(own.features)[None], rois, 7, 1 / 8)[0].numpy())
    assert replaced.predict_classes() == replaced.detect_object().scores != own.predict_classes()
    with pytest.raises(rv.InputError, match="takes a 7×7 grid"):
        rv.explain_detector(mask_rcnn, IMAGE, BOXES[1], grid=5).predict_classes()


def test_explain_uses_the_transform_of_a_detector_without_poolers():
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None).eval()
    result = rv.explain(IMAGE, BOXES[0], model)
    with torch.no_grad():
        assert_close(result.features, model.backbone(model.transform([convert_image()])[0].tensors)["0"][0].numpy())
    with pytest.raises(rv.InputError, match=r"R-CNN.*not of type SSD"):
        rv.explain_detector(model, IMAGE, BOXES[0])


def test_feature_levels_as_tensors(mask_rcnn):
    model = copy.deepcopy(mask_rcnn).eval()
    features = model.backbone(model.transform([convert_image()])[0].tensors)
    levels = list(zip(features.values(), (4, 8, 16, 32), strict=False))
    options = {"resize": (160, 256), "canonical_scale": 64, "aligned": False, "sampling_ratio": 2}
    for box, expected in zip(BOXES, run_own_pooler(model, "box", BOXES), strict=True):
        assert_close(rv.explain_detector(levels, IMAGE, box, **options).values, expected)


@pytest.mark.parametrize("size", [(40, 1333), (5, 256), (20, 256), (33, 256), (45, 256), (46, 256), (256, 40)])
@pytest.mark.parametrize("head", ["box", "mask"])
def test_scales_are_inferred_as_in_the_models_pooler(mask_rcnn, size, head):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    boxes = [(1, 1, 20, 4.5), (0, 0, size[1], size[0])]
    for box, expected in zip(boxes, run_own_pooler(mask_rcnn, head, boxes, pixels), strict=True):
        assert_close(rv.explain_detector(mask_rcnn, pixels, box, head).values, expected)


def test_patch_size_that_is_no_power_of_two():
    model = detectors.create_patch_rcnn().eval()
    result = rv.explain_detector(model, IMAGE, BOXES[1])
    expected = run_own_pooler(model, "box", BOXES)[1]
    assert (result.backbone.stride, result.pooling_stride) == (14, 16)
    assert_close(result.values, expected)
    logits, _ = model.roi_heads.box_predictor(model.roi_heads.box_head(torch.tensor(expected[None])))
    assert result.detect_object().object_class.probability == pytest.approx(logits.softmax(1)[0, 1].item(), abs=1e-5)


def test_pooler_that_has_run_keeps_its_scales(mask_rcnn):
    model, strip, box = copy.deepcopy(mask_rcnn).eval(), IMAGE[:60], (10, 10, 60, 50)
    assert rv.explain_detector(model, strip, box).backbone.stride == 8
    with torch.no_grad():
        model([convert_image()])
    result = rv.explain_detector(model, strip, box)
    assert result.backbone.stride == 4
    assert_close(result.values, run_own_pooler(model, "box", [box], strip)[0])


def test_box_of_a_level_that_the_pooler_skips():
    model = detectors.create_mask_rcnn()
    model.roi_heads.box_roi_pool.featmap_names = ["0", "3"]
    expected = run_own_pooler(model, "box", BOXES)
    assert_close(rv.explain_detector(model, IMAGE, BOXES[1]).values, expected[1])
    assert not expected[2].any()
    with pytest.raises(rv.InputError, match="P4 and pools only zeros"):
        rv.explain_detector(model, IMAGE, BOXES[2])


@pytest.fixture(scope="module")
def resnet50_fpn():
    return torchvision.models.detection.fasterrcnn_resnet50_fpn(weights_backbone=None).eval()


@pytest.mark.parametrize(("index", "expected"), [(0, -1.5), (1, -3.5), (2, -7.5), (3, -15.5)])
def test_field_offset_of_an_fpn_level_equals_that_of_the_gradient(resnet50_fpn, index, expected):
    backbone = rv.backbone(resnet50_fpn, f"backbone.{index}")
    assert backbone.field_offset == expected

    # With equal weights and no nonlinearity, the gradient counts paths. A strip keeps the run short.
    module = copy.deepcopy(resnet50_fpn.backbone).requires_grad_(False)
    module.body.maxpool = torch.nn.AvgPool2d(3, 2, 1)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight.fill_(1 / layer.weight[0].numel())
            if layer.bias is not None:
                layer.bias.zero_()
    # Only the lateral path tells the cells of one top-down block apart.
    for block in module.fpn.inner_blocks[index + 1 :]:
        block.register_forward_hook(lambda _module, _, output: output.detach())
    batch, column = torch.ones(1, 3, 32, 640, requires_grad=True), 320 // backbone.stride + 1
    module(batch)[str(index)][0, :, 0, column].sum().backward()
    center = np.average(np.arange(640) + 0.5, weights=batch.grad.sum((0, 1, 2)))
    assert center - (column + 0.5) * backbone.stride == pytest.approx(expected, abs=0.01)


def test_audit_of_an_fpn_recommends_the_models_own_method(resnet50_fpn):
    boxes = [(10.3, 20.9, 50.2, 61.4), (100, 30, 190, 120.25), (50, 50, 230, 200), (7, 9, 451, 400)]
    options = {"backbone": resnet50_fpn, "picture_size": (800, 800)}
    audit = rv.audit_boxes(boxes, "fpn", method="roi_align", resize="torchvision", **options)
    # RoIAlign's half cell cancels the backbone's offset, except for half a pixel along each axis.
    np.testing.assert_allclose(audit.per_box["misalignment"], np.hypot(0.5, 0.5), atol=1e-3)
    for strides in (["fpn"], [4], [16]):
        table = rv.compare_settings(boxes, strides, ["torchvision"], **options)
        assert table[table.recommended].method.tolist() == ["roi_align"]
