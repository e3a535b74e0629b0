"""`detect`, against torchvision's forward pass on the same weights."""

import socket

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.detection.matching import TrainingLabel
from roi_viz.io.samples import load_sample
from roi_viz.models.detectors import builtin, loading
from roi_viz.resolvers.user_model import load_user_model

pytestmark = pytest.mark.torch
torch, detection = map(pytest.importorskip, ("torch", "torchvision.models.detection"))
detectors, export, training = map(
    pytest.importorskip, ("tests.models.adapters.detectors", "scripts.detector_export", "scripts.train_detector")
)


@torch.no_grad()
def assert_equals_forward_pass(result, model, image):
    (expected,) = model.eval()([torch.tensor(image).permute(2, 0, 1) / 255])
    assert len(result.boxes) == len(expected["boxes"]) > 0
    # Scores that differ by a rounding error may be in either order.
    distances = np.abs(result.boxes - expected["boxes"].numpy()[:, None]).max(axis=2)
    order = (distances + (result.labels != expected["labels"].numpy()[:, None])).argmin(axis=1)
    np.testing.assert_array_equal(result.labels[order], expected["labels"])
    np.testing.assert_allclose(result.boxes[order], expected["boxes"], atol=0.01)
    for scores in (result.scores, result.scores[order]):
        np.testing.assert_allclose(scores, expected["scores"], atol=0.001)
    if "masks" in expected:
        probabilities = expected["masks"][:, 0].numpy()
        assert ((result.masks[order] == (probabilities > 0.5)) | (np.abs(probabilities - 0.5) < 0.001)).all()
    else:
        assert result.masks is None


@pytest.mark.parametrize("method", [None, "roi_align", "roi_pool"])
@pytest.mark.parametrize("name", builtin.BUILTIN_MODELS)
def test_the_builtin_models(name, method):
    model, sizes = export.load_model(name, method), [(384, 512), (333, 517), (500, 300), (192, 256)]
    images = [rv.generate_scene(seed, image_size=size).image for seed, size in enumerate(sizes)]
    for image in (load_sample("scene").pixels, *images):
        assert_equals_forward_pass(rv.detect(image, name, method), model, image)


def test_a_trained_model_in_pytorch_with_other_settings():
    model, image = export.load_model(), rv.generate_scene(4).image
    result = rv.detect(image, model, nms_threshold=0.9, proposal_count=20, proposal_score_threshold=0.3)
    model.roi_heads.nms_thresh, model.rpn._post_nms_top_n["testing"], model.rpn.score_thresh = 0.9, 20, 0.3
    assert_equals_forward_pass(result, model, image)
    assert rv.detect(image, model).settings == result.settings


@pytest.mark.parametrize("name", ["create_mask_rcnn", "create_keypoint_rcnn", "create_single_level_rcnn"])
def test_users_models(name):
    model, image = getattr(detectors, name)(), load_sample("cat").pixels
    model.rpn._post_nms_top_n["testing"], model.roi_heads.detections_per_img = 30, 10
    result = rv.detect(image, model)
    assert model.training
    assert_equals_forward_pass(result, model, image)


@pytest.mark.parametrize("seed", range(4))
def test_training_targets(seed):
    model, scene = export.load_model(), rv.generate_scene(seed)
    result = rv.detect(scene.image)
    images, (target,) = model.transform([torch.zeros(3, 384, 512)], [{"boxes": torch.tensor(scene.boxes).float()}])
    anchors = model.rpn.anchor_generator(images, list(model.backbone(images.tensors).values()))
    np.testing.assert_array_equal(result.anchors.boxes, anchors[0])
    (labels,), boxes = model.rpn.assign_targets_to_anchors(anchors, [target])
    targets = result.assign_anchor_targets(scene.boxes)
    np.testing.assert_array_equal(targets.labels, labels)
    expected = model.rpn.box_coder.encode(boxes, anchors)[0]
    np.testing.assert_allclose(targets.deltas[labels == 1], expected[labels == 1], atol=1e-5)
    assert all(targets.count_labels().values()) and targets.ious[targets.is_promoted].max() < 0.7

    proposals, heads = [torch.tensor(result.proposal_stage.boxes)], model.roi_heads
    (indices,), (labels,) = heads.assign_targets_to_proposals(
        proposals, [target["boxes"]], [torch.tensor(scene.labels)]
    )
    targets = result.assign_proposal_targets(scene.boxes)
    is_positive = targets.labels == TrainingLabel.POSITIVE
    np.testing.assert_array_equal(np.where(is_positive, scene.labels[targets.object_indices], 0), labels)
    expected = heads.box_coder.encode([target["boxes"][indices]], proposals)[0]
    np.testing.assert_allclose(targets.deltas[is_positive], expected[is_positive], atol=1e-4)


@pytest.mark.slow
def test_training_is_seeded_and_its_export_keeps_every_weight(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "get_network_path", lambda _model, network: tmp_path / f"{network}.onnx")
    export.export_model(training.train_model("builtin_roi_pool", 8, seed=0), "builtin_roi_pool")
    expected = training.train_model("builtin_roi_pool", 8, seed=0).state_dict()
    torch.testing.assert_close(export.load_model("builtin_roi_pool").state_dict(), expected)


@pytest.fixture
def coco_weights_path(tmp_path, monkeypatch):
    """The file in an empty torchvision cache. The network is unavailable."""

    def refuse_connection(*_arguments, **_options):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(socket, "create_connection", refuse_connection)
    (tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    yield tmp_path / "hub" / "checkpoints" / detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1.url.rpartition("/")[2]
    loading._load_named_detector.cache_clear()


@pytest.mark.slow
def test_coco_loads_from_torchvisions_cache(coco_weights_path):
    torch.manual_seed(0)
    model = detection.maskrcnn_resnet50_fpn(weights_backbone=None)
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):
            parameter.detach().fill_(0.1)  # keeps the activations of the untrained residual blocks small
    torch.save(model.state_dict(), coco_weights_path)
    image = load_sample("cat").pixels[:60]
    result = rv.detect(image, "coco", proposal_count=10, score_threshold=0, max_detections=3)
    assert (result.class_names[0], result.class_names[17], len(result.class_names)) == ("background", "cat", 91)
    model.rpn._post_nms_top_n["testing"], model.roi_heads.score_thresh, model.roi_heads.detections_per_img = 10, 0, 3
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-30  # COCO's weights come with 0
    assert_equals_forward_pass(result, model, image)
    assert load_user_model("coco").networks.config.class_names == result.class_names


def test_coco_without_its_weights_says_where_to_put_them(coco_weights_path):
    with pytest.raises(rv.InputError, match=r"no network.*maskrcnn_resnet50_fpn_coco.*checkpoints"):
        rv.detect(np.zeros((8, 8, 3), np.uint8), "coco")
    coco_weights_path.write_bytes(b"damaged")
    with pytest.raises(rv.InputError, match="cannot be loaded"):
        load_user_model("coco")
