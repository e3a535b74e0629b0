"""ONNX files from PyTorch's two exporters, against the modules that they came from."""

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.samples import load_sample

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore")]
torch, timm, torchvision = map(pytest.importorskip, ("torch", "timm", "torchvision"))

BOX = (0, 0, 9, 9)


def export_model(module, directory, uses_dynamo, side=299):
    path = directory / "net.onnx"
    torch.onnx.export(module.eval(), (torch.zeros(1, 3, side, side),), path, dynamo=uses_dynamo, verbose=False)
    return path


@pytest.mark.parametrize(
    ("name", "layer", "stride", "uses_dynamo"),
    [
        ("resnet18", "layer3", 16, False),
        ("resnet18", "layer3", 16, True),
        ("mobilenet_v2", "features.13", 16, False),
        ("mobilenet_v3_small", "features.8", 16, True),
        ("squeezenet1_1", "features.12", 16, False),
        ("densenet121", "features.denseblock1", 4, False),
        ("inception_v3", "Mixed_6b", 16, False),
    ],
)
def test_torchvision_models(name, layer, stride, uses_dynamo, tmp_path):
    from torchvision.models.feature_extraction import create_feature_extractor

    options = {"init_weights": False, "aux_logits": False} if name == "inception_v3" else {}
    module, pixels = torchvision.models.get_model(name, **options), load_sample("cat").pixels
    backbone = rv.backbone(export_model(module, tmp_path, uses_dynamo), layer)
    normalized = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    batch = torch.from_numpy(normalized).permute(2, 0, 1)[None].float()
    expected = create_feature_extractor(module, [layer])(batch)[layer][0].detach().numpy()
    features = rv.explain(pixels, BOX, backbone, resize="none").features
    np.testing.assert_allclose(features, expected, atol=1e-3 * np.abs(expected).max())
    assert (backbone.stride, backbone.output_size(*pixels.shape[:2])) == (stride, expected.shape[1:])
    assert (
        backbone.axis_fields == rv.backbone(name if name in ("resnet18", "mobilenet_v2") else module, layer).axis_fields
    )
    assert ("squeeze-and-excitation" in backbone.receptive_field_note) == (name == "mobilenet_v3_small")
    if name == "resnet18":
        assert rv.backbone(tmp_path / "net.onnx", "layer2.0.conv1").receptive_field == 51


@pytest.mark.parametrize(
    ("name", "options", "layer"),
    [("vit_tiny_patch16_224", {"depth": 1}, "blocks.0"), ("convnext_atto", {"depths": (1, 1, 1, 1)}, "stages.2")],
)
def test_timm_models_give_the_same_results_as_onnx(name, options, layer, tmp_path):
    module, image = timm.create_model(name, **options), load_sample("cat")
    path = export_model(module, tmp_path, uses_dynamo=True, side=224)
    exported, original = (rv.explain(image, BOX, model, layer, preprocess="unit") for model in (path, module))
    np.testing.assert_allclose(exported.features, original.features, atol=1e-3 * np.abs(original.features).max())
    assert exported.backbone.stride == original.backbone.stride == 16
    assert exported.backbone.receptive_field == original.backbone.receptive_field
