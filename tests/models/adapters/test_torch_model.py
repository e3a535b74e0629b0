"""PyTorch modules, against their own forward pass and against autograd."""

import copy
import threading

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.progress import CancellationToken, JobCancelledError, use_token

pytestmark = pytest.mark.torch
torch, timm, torchvision = map(pytest.importorskip, ("torch", "timm", "torchvision"))
nn, functional = torch.nn, torch.nn.functional

BOX = (10, 10, 60, 50)


def create_image(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def convert_image(image):
    return torch.from_numpy(image).permute(2, 0, 1)[None] / 255


def explain_module(module, image, layer=None):
    return rv.explain(image, BOX, module, layer, resize="none", preprocess="unit")


def run_to_layer(module, layer, batch):
    outputs = []
    with module.get_submodule(layer).register_forward_hook(lambda _module, _, output: outputs.append(output.clone())):
        module.eval()(batch)
    return outputs[0]


def measure_field(compute_map, size, cell):
    """Return the box of the pixels with a nonzero gradient. `compute_map` gives C×H×W."""
    batch = torch.rand(1, 3, *size, dtype=torch.float64, requires_grad=True)
    values = compute_map(batch)[:, *cell]
    (values * torch.rand_like(values)).sum().backward()
    rows, columns = batch.grad[0].abs().sum(0).nonzero().T.tolist()
    return min(columns), min(rows), max(columns) + 1, max(rows) + 1


def clip_box(box, size):
    return max(box[0], 0), max(box[1], 0), min(box[2], size[1]), min(box[3], size[0])


def prepare_for_autograd(module):
    """Return a copy in which no gradient vanishes locally, and none passes through whole-image statistics."""
    module = copy.deepcopy(module).double().eval()
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.ReLU | nn.ReLU6 | nn.Hardswish):
                setattr(parent, name, nn.Softplus())
            elif isinstance(child, nn.MaxPool2d):
                setattr(parent, name, nn.AvgPool2d(child.kernel_size, child.stride, child.padding, child.ceil_mode))
            elif name in ("se", "grn"):
                setattr(parent, name, nn.Identity())
            elif isinstance(child, nn.BatchNorm2d):
                nn.init.ones_(child.weight)  # a residual branch may start at zero
    return module


class Block(nn.Module):
    """A strided convolution, then `function(features, self)`."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.stem = nn.Conv2d(3, 8, 3, 2, 1)
        self.down = nn.Conv2d(8, 8, (3, 5), 2, (1, 2))
        self.up = nn.ConvTranspose2d(8, 8, 3, 2, 1, 1)
        self.same = nn.Conv2d(8, 8, 3, padding="same", dilation=2)
        self.linear = nn.Linear(8, 8)

    def forward(self, batch):
        return self.function(self.stem(batch), self)


def add_inplace_to_view(features, block):
    result = features.clone()
    result[:, :4] += block.same(features)[:, :4]
    return result


LOCAL_FUNCTIONS = {
    "same": lambda x, block: block.same(x),
    "transposed": lambda x, block: block.up(block.down(x)),
    "nearest to size": lambda x, block: x + functional.interpolate(block.down(x), size=x.shape[2:]),
    "bilinear": lambda x, block: functional.interpolate(block.down(x), scale_factor=2, mode="bilinear"),
    "bicubic": lambda x, block: functional.interpolate(block.down(x), scale_factor=4, mode="bicubic"),
    "pixel shuffle": lambda x, block: functional.pixel_shuffle(block.down(x), 2),
    "channel last": lambda x, block: block.same(block.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)),
    "tokens": lambda x, block: block.same(block.linear(x.flatten(2).mT).mT.reshape(x.shape)),
    "space to depth": lambda x, _: torch.cat([x[..., :-1:2, :-1:2], x[..., 1::2, 1::2]], 1),
    "split": lambda x, block: torch.stack(block.same(x).chunk(2, 1)).sum(0),
    "crop": lambda x, block: functional.pad(block.down(x), (-1, 2, 3, -1)),
    "in place": lambda x, block: block.same(x).add_(x),
}
UNKNOWN_FUNCTIONS = {
    "roll": lambda x, _: x.roll(3, 2),
    "circular": lambda x, _: functional.pad(x, (1, 1, 1, 1), "circular")[..., 2:, 2:],
    "row mean": lambda x, _: x * x.mean(3, keepdim=True),
    "aligned corners": lambda x, _: functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True),
    "write into a view": add_inplace_to_view,
}


@pytest.mark.parametrize("name", LOCAL_FUNCTIONS)
@pytest.mark.parametrize("size", [(64, 72), (61, 69)])
def test_local_fields_equal_autograd(name, size):
    module, image = Block(LOCAL_FUNCTIONS[name]), create_image(*size)
    result = explain_module(module, image)
    np.testing.assert_allclose(result.features, module(convert_image(image))[0].detach(), atol=1e-6)
    assert rv.backbone(module).output_size(*size) == result.features.shape[1:]
    module.double()
    for index in range(24 // result.backbone.stride, 32 // result.backbone.stride):
        cell = index, index + 1
        assert rv.receptive_field(result.backbone, cell).box == measure_field(lambda x: module(x)[0], size, cell)


@pytest.mark.parametrize("name", UNKNOWN_FUNCTIONS)
def test_other_operators_give_features_and_an_unknown_field(name):
    module, image = Block(UNKNOWN_FUNCTIONS[name]), create_image(64, 72)
    result = explain_module(module, image, "output")
    np.testing.assert_allclose(result.features, module(convert_image(image))[0].detach(), atol=1e-6)
    assert result.backbone.stride == 64 // result.features.shape[1]
    assert result.backbone.receptive_field is None
    assert "unknown" in result.backbone.receptive_field_note


@pytest.mark.parametrize(
    ("name", "layer", "stride", "has_statistics"),
    [
        ("resnet10t", "layer3", 16, False),
        ("tf_efficientnet_b0", "blocks.3", 16, True),
        ("mobilenetv3_small_050", "blocks.2", 16, True),
        ("convnext_atto", "stages.1", 8, False),
        ("convnextv2_atto", "stages.1", 8, True),
        ("regnety_002", "s3", 16, True),
        ("ghostnet_050", "blocks.3", 8, True),
        ("rexnet_100", "features.5", 16, True),
    ],
)
def test_timm_convolutional_families(name, layer, stride, has_statistics):
    module, size = timm.create_model(name), (223, 250)
    result = explain_module(module, create_image(*size), layer)
    expected = run_to_layer(module, layer, convert_image(create_image(*size)))[0].detach()
    np.testing.assert_allclose(result.features, expected, atol=1e-5 * expected.abs().max())
    assert (result.backbone.stride, bool(result.backbone.receptive_field_note)) == (stride, has_statistics)
    reference, cell = prepare_for_autograd(module), (112 // stride, 128 // stride)
    measured = measure_field(lambda batch: run_to_layer(reference, layer, batch)[0], size, cell)
    assert clip_box(rv.receptive_field(result.backbone, cell).box, size) == measured


@pytest.mark.parametrize(
    ("name", "options", "layer", "stride", "extra_token_count", "extent"),
    [
        ("vit_tiny_patch16_224", {"depth": 2}, "norm", 16, 1, "global"),
        ("deit_tiny_distilled_patch16_224", {"depth": 2}, "blocks.1", 16, 2, "global"),
        ("eva02_tiny_patch14_224", {"depth": 2}, "blocks.1", 14, 1, "global"),
        ("resmlp_12_224", {}, "norm", 16, 0, "global"),
        ("xcit_nano_12_p16_224", {"depth": 2}, "norm", 16, 1, "global"),
        ("pvt_v2_b0", {}, "stages.1.blocks.0", 8, 0, "global"),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 24}, "layers.2", 16, 0, "unknown"),
    ],
)
def test_timm_transformer_families(name, options, layer, stride, extra_token_count, extent):
    module, image = timm.create_model(name, **options), create_image(224, 224)
    result = explain_module(module, image, layer)
    tokens = run_to_layer(module, layer, convert_image(image))[0].detach().flatten(0, -2)[extra_token_count:]
    np.testing.assert_allclose(result.features, tokens.T.unflatten(1, (224 // stride, -1)), atol=1e-4)
    assert (result.backbone.stride, result.backbone.receptive_field) == (stride, None)
    assert extent in result.backbone.receptive_field_note


def test_a_fixed_size_transformer_gets_a_stretched_image_and_its_own_preprocessing():
    module = timm.create_model("vit_tiny_patch16_224", depth=1)
    result = rv.explain(create_image(100, 448), (64, 50, 128, 100), module)
    assert (result.backbone.layer, result.features.shape, result.cells) == ("norm", (192, 14, 14), (2, 7, 4, 14))
    batch = functional.interpolate(convert_image(create_image(100, 448)), (224, 224), mode="bilinear") * 2 - 1
    expected = run_to_layer(module, "norm", batch)[0, 1:].detach().T.reshape(192, 14, 14)
    np.testing.assert_allclose(result.features, expected, atol=1e-3)
    assert rv.backbone(module, "patch_embed").receptive_field == 16


def test_an_input_is_padded_to_a_size_that_the_model_accepts():
    module = timm.create_model("vit_tiny_patch16_224", depth=1, dynamic_img_size=True)
    result = explain_module(module, create_image(70, 100))
    assert (result.resizing.padded_size, result.features.shape[1:]) == ((80, 112), (5, 7))


def test_reordered_tokens_are_refused():
    module = timm.create_model("hiera_tiny_224", embed_dim=16)
    with pytest.raises(rv.InputError, match="not in row-major order"):
        rv.backbone(module, "blocks.0")
    assert rv.backbone(module).stride == 32


def test_each_level_of_a_feature_pyramid():
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    module = resnet_fpn_backbone(backbone_name="resnet18", weights=None, norm_layer=nn.BatchNorm2d).eval()
    assert rv.backbone(module).layer == "output.2"
    result = explain_module(module, create_image(32, 720), "fpn.0")
    np.testing.assert_allclose(
        result.features, module(convert_image(create_image(32, 720)))["0"][0].detach(), atol=1e-4
    )
    reference = prepare_for_autograd(module)
    for cell in [(4, 88), (4, 93)]:
        measured = measure_field(lambda batch: reference(batch)["0"][0], (32, 720), cell)
        assert clip_box(rv.receptive_field(result.backbone, cell).box, (32, 720)) == measured


def test_the_module_is_left_unchanged():
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout()).double()
    module[2].eval()
    original = copy.deepcopy(module)
    result = explain_module(module, create_image(20, 30), "1")
    with pytest.raises(rv.InputError, match="cannot run"):
        rv.backbone(nn.Sequential(module, nn.Conv2d(5, 4, 3)))
    assert [child.training for child in module.modules()] == [True, True, True, False, True]
    assert not any(child._forward_hooks or child._forward_pre_hooks for child in module.modules())
    torch.testing.assert_close(module.state_dict(), original.state_dict(), rtol=0, atol=0)
    assert result.features.min() < 0  # captured before the in-place ReLU


def test_new_weights_give_new_features():
    backbone = rv.backbone(module := nn.Conv2d(3, 4, 3, bias=False))
    before = rv.explain(create_image(20, 30), BOX, backbone, resize="none").features
    module.weight.data *= 2
    np.testing.assert_allclose(rv.explain(create_image(20, 30), BOX, backbone, resize="none").features, 2 * before)


def test_two_threads_share_one_module():
    barrier, results = threading.Barrier(1), {}

    def wait_for_other_thread(features, block):
        barrier.wait(10)
        return block.down(functional.dropout(features, training=block.training))

    def compute_features(height):
        results[height] = rv.explain(create_image(height, 40), BOX, backbone, resize="none").features

    backbone = rv.backbone(module := Block(wait_for_other_thread))
    compute_features(32)
    expected, barrier = results.pop(32), threading.Barrier(2)
    threads = [threading.Thread(target=compute_features, args=[height]) for height in (32, 64)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results[32], expected)
    assert results[64].shape == (8, 16, 10)
    assert module.training


def test_cancellation_stops_the_forward_pass():
    backbone, token = rv.backbone(Block(LOCAL_FUNCTIONS["same"])), CancellationToken()
    token.cancel()
    with use_token(token), pytest.raises(JobCancelledError):
        rv.explain(create_image(20, 30), BOX, backbone)


def test_a_module_that_normalizes_its_input_needs_preprocess():
    module = nn.Sequential(torchvision.transforms.Normalize([0.5] * 3, [0.2] * 3), nn.Conv2d(3, 4, 3))
    with pytest.raises(rv.InputError, match="preprocess"):
        rv.explain(create_image(20, 30), BOX, module)
    assert explain_module(module, create_image(20, 30)).backbone.receptive_field == 3


@pytest.mark.parametrize(
    ("module", "message"),
    [(nn.Conv2d, "is a class"), (nn.Conv2d(6, 4, 3), "cannot run.*6 channels"), (nn.Flatten(), "No layer")],
)
def test_unusable_modules(module, message):
    with pytest.raises(rv.InputError, match=message):
        rv.backbone(module)
