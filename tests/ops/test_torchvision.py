"""The operators against torchvision and PyTorch themselves."""

import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from tests.ops.cases import drop_reversed_boxes, generate_case, generate_pyramid_case, seeds

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
pytestmark = pytest.mark.torch


def assert_equals_torchvision(name, maps, rois, grid, scale, tolerance, checks_gradient=True, **options):
    leaf, boxes = torch.from_numpy(maps).requires_grad_(), torch.from_numpy(rois)
    expected = getattr(torchvision.ops, name)(leaf, boxes, grid, scale, **options)
    pooled = rv.pool(leaf, boxes, grid, scale, name, **options)
    np.testing.assert_allclose(pooled.values, expected.detach(), rtol=0, atol=tolerance)
    if checks_gradient:
        grad = torch.arange(expected.numel(), dtype=expected.dtype).reshape(expected.shape) % 5
        expected.backward(grad)
        np.testing.assert_allclose(pooled.backward(grad), leaf.grad, rtol=tolerance, atol=tolerance)


@settings(max_examples=200)
@given(seed=seeds)
def test_roi_pool_and_roi_align(kernel, seed):
    maps, rois, grid, scale = generate_case(seed, np.float32 if seed % 2 else np.float64, box_count=20)
    assert_equals_torchvision("roi_pool", maps, rois, grid, scale, 0)
    aligned, ratio = seed % 3 == 0, seed % 5 - 1
    if aligned and ratio <= 0:
        rois = drop_reversed_boxes(rois)  # torchvision fails on a negative number of samples
    assert_equals_torchvision("roi_align", maps, rois, grid, scale, 1e-4, aligned=aligned, sampling_ratio=ratio)


@settings(max_examples=100)
@given(seed=seeds)
def test_position_sensitive_operators(kernel, seed):
    dtype, ratio = np.float32 if seed % 2 else np.float64, seed % 5 - 1
    maps, rois, grid, scale = generate_case(seed, dtype, box_count=20, is_position_sensitive=True)
    assert_equals_torchvision("ps_roi_pool", maps, rois, grid, scale, 1e-4, checks_gradient=False)
    # torchvision's backward pass reads the last row and column, which its forward pass leaves out.
    padded = np.pad(maps, [(0, 0), (0, 0), (0, 45), (0, 45)])
    assert_equals_torchvision("ps_roi_pool", padded, rois, grid, scale, 1e-4)
    if ratio <= 0:
        rois = rois[(rois[:, 3:] > rois[:, 1:3]).all(axis=1)]  # torchvision divides by zero samples
    assert_equals_torchvision("ps_roi_align", maps, rois, grid, scale, 1e-4, sampling_ratio=ratio)


@settings(max_examples=50)
@given(seed=seeds)
def test_max_mode_is_the_maximum_of_torchvisions_samples(kernel, seed):
    maps, rois, (height, width), scale = generate_case(seed, np.float64, box_count=20)
    rois, ratio = rois[1:], seed % 3 + 1  # the first box may have a sample exactly on the map's boundary
    tensors = torch.from_numpy(maps), torch.from_numpy(rois)
    samples = torchvision.ops.roi_align(*tensors, (height * ratio, width * ratio), scale, 1, aligned=True)
    values = rv.roi_align(maps, rois, (height, width), scale, ratio, aligned=True, mode="max")
    np.testing.assert_allclose(values, torch.max_pool2d(samples, ratio), atol=1e-9)


@pytest.mark.parametrize("level_count", [1, 3, 4])
@settings(max_examples=15)
@given(seed=seeds)
def test_multiscale_roi_align(level_count, seed):
    features, boxes, image_sizes = generate_pyramid_case(seed)
    leaves = {str(index): torch.from_numpy(features[index]).requires_grad_() for index in range(level_count)}
    boxes = [torch.from_numpy(image_boxes) for image_boxes in boxes]
    options = {"sampling_ratio": seed % 3, "canonical_scale": (224, 100)[seed % 2], "canonical_level": 3 + seed % 5 % 2}
    expected = torchvision.ops.MultiScaleRoIAlign(list(leaves), (5, 3), **options)(leaves, boxes, image_sizes)
    values = rv.multiscale_roi_align(leaves, boxes, image_sizes, (5, 3), **options)
    np.testing.assert_allclose(values, expected.detach(), atol=1e-4)
    pooled = rv.pool(leaves, boxes, (5, 3), method="multiscale_roi_align", image_sizes=image_sizes, **options)
    expected.backward(expected.detach())
    for level_grad, leaf in zip(pooled.backward(expected), leaves.values(), strict=True):
        np.testing.assert_allclose(level_grad, leaf.grad, atol=1e-4)


def test_spatial_pyramid_equals_adaptive_max_pooling_of_a_crop():
    leaf = torch.randn(1, 3, 38, 50, generator=torch.Generator().manual_seed(0), requires_grad=True)
    crop = leaf[:, :, 3:25, 2:13]
    expected = torch.cat([torch.nn.functional.adaptive_max_pool2d(crop, side).flatten(1) for side in (1, 2, 4)], 1)
    np.testing.assert_array_equal(
        rv.spatial_pyramid_pool(leaf, [[0, 30, 40, 200, 400]], spatial_scale=1 / 16), expected.detach()
    )
    expected.sum().backward()
    pooled = rv.pool(leaf, [[0, 30, 40, 200, 400]], (1, 2, 4), 1 / 16, "spatial_pyramid_pool")
    np.testing.assert_array_equal(pooled.backward(np.ones((1, 63))), leaf.grad)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_width_with_nan_and_infinity(kernel, dtype):
    special_values = np.random.default_rng(0).choice([np.nan, -np.inf, np.inf, 1], 300)
    maps = np.stack([np.arange(300), special_values]).astype(dtype)[None, :, None]
    rois = np.array([[0, 0, 0, last, 0] for last in range(290)], dtype)
    for bin_count in range(1, 33):
        expected = torchvision.ops.roi_pool(torch.from_numpy(maps), torch.from_numpy(rois), (1, bin_count))
        assert np.ascontiguousarray(rv.roi_pool(maps, rois, (1, bin_count))).tobytes() == expected.numpy().tobytes()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int32])
def test_tensors_of_other_dtypes(dtype):
    maps = torch.arange(16).reshape(1, 1, 4, 4).to(dtype)
    assert rv.roi_pool(maps, [torch.tensor([[0.0, 0, 3, 3]], requires_grad=True)], 2).ravel().tolist() == [5, 7, 13, 15]


@pytest.mark.parametrize("name", ["roi_pool", "roi_align", "ps_roi_pool", "ps_roi_align"])
def test_check_implementation_accepts_torchvision(name):
    def pool_tensors(input, boxes, *arguments):
        return getattr(torchvision.ops, name)(torch.from_numpy(input), torch.from_numpy(boxes), *arguments)

    assert rv.check_implementation(pool_tensors, name)
