import io

import numpy as np
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz.io.images import load_source_image
from roi_viz.models.preprocessing import (
    IMAGENET_NORMALIZATION,
    Normalization,
    build_network_input,
    compute_input_sizes,
    compute_resizing,
)

SIZES = [(375, 501), (97, 640), (1400, 1013), (1700, 2301)]


def generate_noise(size):
    """Any antialiasing or shift of the samples changes noise by tens of gray levels."""
    return np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)


def list_sources(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "BMP")
    return [load_source_image(pixels), load_source_image(file)]


@pytest.mark.parametrize(
    ("rule", "size", "expected", "factors"),
    [
        ("faster_rcnn", (375, 500), (600, 800), (1.6, 1.6)),
        ("faster_rcnn", (300, 900), (333, 1000), (1000 / 900, 1000 / 900)),
        ("faster_rcnn", (1, 5000), (1, 1000), (0.2, 0.2)),
        ("torchvision", (480, 640), (800, 1066), (800 / 480, 1066 / 640)),
        ("torchvision", (900, 300), (1333, 444), (1333 / 900, 444 / 300)),
        ("none", (7, 2048), (7, 2048), (1, 1)),
    ],
)
def test_resize_rules(rule, size, expected, factors):
    resized = compute_resizing(size, rule)
    assert (resized.size, (resized.y_factor, resized.x_factor)) == (expected, pytest.approx(factors))
    padded_sizes, all_factors = compute_input_sizes(np.array([size, (50, 50)]), rule)
    assert (tuple(padded_sizes[0]), tuple(all_factors[0])) == (resized.padded_size, pytest.approx(factors))


def test_a_pair_is_torchvisions_rule_with_other_sides():
    resizing = compute_resizing((480, 640), (300, 500))
    assert (resizing.size, resizing.padded_size) == ((300, 400), (320, 416))


def test_torchvision_pads_to_a_multiple_of_32():
    result = rv.explain(generate_noise((480, 640)), (600, 100, 640, 200), resize="torchvision")
    assert (result.resizing.size, result.resizing.padded_size) == ((800, 1066), (800, 1088))
    assert (result.features.shape[1:], result.roi.empty_bin_count) == ((50, 68), 0)


def test_the_padding_is_zero_after_normalization():
    image = load_source_image(np.zeros((480, 640), np.uint8))
    values = build_network_input(image, compute_resizing(image.size, "torchvision"), IMAGENET_NORMALIZATION)
    assert not values[:, :, 1066:].any()
    np.testing.assert_allclose(values[0, :, :1066], -0.485 / 0.229, rtol=1e-6)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("rule", ["faster_rcnn", "torchvision"])
def test_the_network_input_equals_opencv(rule, size):
    cv2 = pytest.importorskip("cv2")
    pixels, resizing = generate_noise(size), compute_resizing(size, rule)
    if rule == "faster_rcnn":  # py-faster-rcnn passes the factor, not the size
        expected = cv2.resize(pixels.astype(np.float32), None, fx=resizing.x_factor, fy=resizing.y_factor)
    else:
        expected = cv2.resize(pixels.astype(np.float32), resizing.size[::-1])
    for image in list_sources(pixels):
        values = build_network_input(image, resizing, Normalization())[:, : resizing.size[0], : resizing.size[1]]
        assert np.abs(255 * values.transpose(1, 2, 0) - expected).max() < 0.1


@pytest.mark.torch
@pytest.mark.parametrize("size", [*SIZES, (3000, 4000)])
def test_the_network_input_equals_torchvisions_transform(size):
    import torch
    from torchvision.models.detection.transform import GeneralizedRCNNTransform

    pixels = generate_noise(size)
    transform = GeneralizedRCNNTransform(800, 1333, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]).eval()
    expected = transform([torch.from_numpy(pixels).permute(2, 0, 1) / 255])[0].tensors[0]
    for image in list_sources(pixels):
        values = build_network_input(image, compute_resizing(size, "torchvision"), IMAGENET_NORMALIZATION)
        np.testing.assert_allclose(values, expected, atol=0.003)  # PyTorch locates the samples in float32
