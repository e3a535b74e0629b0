"""Models as people hold them: wrapped, with declarations of their input, and with other channels than RGB."""

import json
from collections import OrderedDict

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

import roi_viz as rv
from roi_viz.resolvers.user_model import load_user_model
from tests.io.test_intensity import REPORTS, encode_tiff
from tests.models.adapters.onnx_models import save_model

BOX = (4, 4, 20, 14)
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 64, 4), np.uint8)
IMAGE = PIXELS[..., :3]
PLANES = np.moveaxis(PIXELS, 2, 0) / 255
GRAY = np.asarray(Image.fromarray(IMAGE).convert("F"))[None] / 255


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def save_identity_model(path, shape, metadata=None, input_name="x"):
    """Save a model whose feature map is its input."""
    is_channel_last = shape[-1] in (1, 3, 4)
    channel_count = shape[-1 if is_channel_last else 1]
    nodes = [
        make_node("Transpose", [input_name], ["a"], perm=[0, 3, 1, 2] if is_channel_last else [0, 1, 2, 3]),
        make_node("Conv", ["a", "eye"], ["y"], "copy"),
    ]
    model = onnx.load(save_model(path, nodes, shape, eye=np.eye(channel_count, dtype=np.float32)[..., None, None]))
    model.graph.input[0].name = input_name
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def test_reported_export_gets_unit_rgb_at_its_own_size():
    onnxruntime, path = pytest.importorskip("onnxruntime"), REPORTS / "ultralytics_export.onnx"
    result = rv.explain(np.tile(IMAGE, (2, 1, 1)), BOX, path)
    batch = np.tile(PLANES[None, :3], (1, 1, 2, 1)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"images": batch})
    np.testing.assert_allclose(result.features, expected[0], atol=1e-5)
    assert rv.explain(np.zeros((300, 400, 3), np.uint8), BOX, path).resizing.padded_size == (64, 64)
    description = load_user_model(path).description
    assert (description.preprocess, description.resize_limits) == ("unit", (64, 64))


@pytest.mark.parametrize(
    ("shape", "metadata", "padded_size"),
    [
        ((1, 3, 64, 64), {"author": "Ultralytics", "imgsz": "[64, 64]"}, (64, 64)),
        ((1, 3, 96, 64), {"stride": "32", "names": "{0: 'cat'}"}, (96, 64)),
        ((1, 3, "h", "w"), {"author": "Ultralytics", "imgsz": "[64, 64]", "stride": "64"}, (64, 64)),
        ((1, 3, "h", "w"), {"author": "Ultralytics", "imgsz": "[64, 64]", "stride": "8"}, (32, 64)),
    ],
)
def test_ultralytics_input_is_letterboxed(tmp_path, shape, metadata, padded_size):
    path = save_identity_model(tmp_path / "model.onnx", shape, metadata)
    expected = np.full((3, *padded_size), 114 / 255)
    expected[:, :32] = PLANES[:3]
    np.testing.assert_allclose(rv.explain(IMAGE, BOX, path).features, expected, atol=1e-6)
    overridden = rv.explain(IMAGE, BOX, path, resize="none", preprocess="raw")
    np.testing.assert_allclose(overridden.features, PLANES[:3] * 255, atol=1e-3)


@pytest.mark.parametrize("metadata", [{"task": "classify"}, {"head": "RTDETRDecoder"}])
def test_ultralytics_classifier_and_rt_detr_are_not_padded(tmp_path, metadata):
    path = save_identity_model(tmp_path / "model.onnx", (1, 3, 48, 48), {"author": "Ultralytics", **metadata})
    assert rv.explain(IMAGE, BOX, path).resizing.size == (48, 48)


@pytest.mark.parametrize("size", ["big", "[0, 0]", "[]", "[9000, 9000]"])
def test_unusable_declared_size_is_named(tmp_path, size):
    path = save_identity_model(tmp_path / "model.onnx", (1, 3, "h", "w"), {"author": "Ultralytics", "imgsz": size})
    with pytest.raises(rv.InputError, match="imgsz"):
        rv.explain(IMAGE, BOX, path)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}, 2 * PLANES[:3] - 1),
        ({"do_normalize": False}, PLANES[:3]),
        ({"do_normalize": False, "do_rescale": False}, 255 * PLANES[:3]),
    ],
)
def test_preprocessor_beside_an_onnx_file(tmp_path, config, expected):
    size = {"size": {"shortest_edge": 32, "longest_edge": 100}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config | size))
    path = save_identity_model(tmp_path / "model.onnx", (1, 3, "h", "w"), input_name="pixel_values")
    np.testing.assert_allclose(rv.explain(IMAGE, BOX, path).features, expected, atol=1e-4)


CHANNEL_CASES = [
    (IMAGE, "unit", GRAY),
    (IMAGE, None, (GRAY - 0.449) / 0.226),
    (IMAGE, (0.2, 0.5), (GRAY - 0.2) / 0.5),
    (IMAGE, "unit", np.concatenate([PLANES[:3], np.ones_like(GRAY)])),
    (PIXELS, "unit", PLANES),
    (PIXELS, "raw_bgr", 255 * PLANES[[2, 1, 0, 3]]),
    (PIXELS, ([0, 0, 0, 0.5], 2), (PLANES - np.reshape([0, 0, 0, 0.5], (4, 1, 1))) / 2),
    (encode_tiff(np.dstack([PIXELS, PIXELS]), photometric="minisblack", planarconfig="contig"), "unit", PLANES),
]


@pytest.mark.parametrize("is_channel_last", [False, True])
@pytest.mark.parametrize(("image", "preprocess", "expected"), CHANNEL_CASES, ids=range(len(CHANNEL_CASES)))
def test_onnx_model_of_one_or_four_channels(tmp_path, is_channel_last, image, preprocess, expected):
    shape = (1, 24, 24, len(expected)) if is_channel_last else (1, len(expected), 24, 24)
    path = save_identity_model(tmp_path / "model.onnx", shape)
    result = rv.explain(image, BOX, path, resize="none", preprocess=preprocess)
    np.testing.assert_allclose(result.features, expected, atol=1e-4)


@pytest.mark.torch
@pytest.mark.parametrize(("image", "preprocess", "expected"), CHANNEL_CASES, ids=range(len(CHANNEL_CASES)))
def test_module_of_one_or_four_channels(torch, image, preprocess, expected):
    module = torch.nn.Conv2d(len(expected), 2, 3, 2).requires_grad_(False)
    result = rv.explain(image, BOX, module, resize="none", preprocess=preprocess)
    np.testing.assert_allclose(result.features, module(torch.tensor(expected, dtype=torch.float32)), atol=1e-3)


def create_stages(torch):
    return torch.nn.Sequential(*(torch.nn.Conv2d(3, 3, 3, stride, 1) for stride in (8, 2, 1, 2)))


@pytest.mark.torch
@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "module._orig_mod."])
def test_wrapped_module_gives_the_features_of_the_module(torch, prefix):
    wrapped = module = create_stages(torch)
    wrapped = torch.compile(wrapped) if "_orig_mod" in prefix else wrapped
    wrapped = torch.nn.DataParallel(wrapped) if "module" in prefix else wrapped
    expected = rv.explain(IMAGE, BOX, module, "1").values
    for layer in ("1", f"{prefix}1"):
        np.testing.assert_array_equal(rv.explain(IMAGE, BOX, wrapped, layer).values, expected)


@pytest.mark.torch
def test_wrapped_detector(torch):
    model = pytest.importorskip("tests.models.adapters.detectors").create_single_level_rcnn()
    expected = rv.explain_detector(model, IMAGE, BOX).values
    np.testing.assert_array_equal(rv.explain_detector(torch.nn.DataParallel(model), IMAGE, BOX).values, expected)


@pytest.mark.torch
def test_ultralytics_wrapper(torch):
    """The stand-ins have the attributes of `ultralytics.YOLO` and `DetectionModel` in version 8.4."""
    network, yolo = torch.nn.Sequential(OrderedDict(model=create_stages(torch))), torch.nn.Module()
    network.yaml, network.stride, network.args = {}, torch.tensor([8.0, 32.0]), {"imgsz": 64}
    yolo.model, yolo.overrides, yolo.predictor = network, {}, None
    result = rv.explain(IMAGE, BOX, yolo)
    assert result.backbone.layer == "model.2"
    expected = network.model[:3](torch.tensor(PLANES[:3], dtype=torch.float32))
    np.testing.assert_allclose(result.features, expected.detach(), atol=1e-5)


@pytest.mark.torch
def test_detr_gives_its_encoders_map_and_follows_its_preprocessor(torch, tmp_path):
    transformers = pytest.importorskip("transformers")
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    config = transformers.DetrConfig(backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1)
    model = transformers.DetrForObjectDetection(config).eval()
    size = {"shortest_edge": 64, "longest_edge": 128}
    processor = transformers.DetrImageProcessor(size=size, image_mean=[0.2] * 3, image_std=[0.4] * 3)
    processor.save_pretrained(tmp_path)
    model.name_or_path, image = str(tmp_path), np.tile(IMAGE, (2, 2, 1))
    result = rv.explain(image, BOX, model)
    tokens = model(**processor(image, return_tensors="pt")).encoder_last_hidden_state.detach()
    np.testing.assert_allclose(result.features, tokens[0].T.reshape(32, 2, 4), atol=1e-3)
    assert "output.logits" not in result.backbone.layer_names
    with pytest.raises(rv.InputError, match="1×100×32, which is not a feature map"):
        rv.backbone(model, "model.decoder")


@pytest.mark.torch
@pytest.mark.parametrize("use_model", [rv.backbone, lambda model: rv.explain_detector(model, IMAGE, BOX)])
def test_weights_without_a_model_are_named(torch, use_model):
    module = create_stages(torch)
    for source, message in [
        (module.state_dict(), "state dict"),
        ({"epoch": 3, "state_dict": module.state_dict()}, "checkpoint with one"),
        ({"epoch": 3, "ema": module}, r"checkpoint\['ema'\]"),
        ("runs/best.pt", "best.pt is named like a file of weights"),
        (REPORTS / "model.safetensors", "file of weights"),
        ("model.keras", r"\.keras files are not supported"),
    ]:
        with pytest.raises(rv.InputError, match=message):
            use_model(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [(save_model, "save_model is a class or a function"), (onnx.ModelProto(), "not of type .*ModelProto")],
)
def test_other_objects_are_named(source, message):
    with pytest.raises(rv.InputError, match=message):
        rv.backbone(source)
