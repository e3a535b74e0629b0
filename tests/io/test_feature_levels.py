import numpy as np
import pytest

import roi_viz as rv

IMAGE = np.zeros((480, 640, 3), np.uint8)
RNG = np.random.default_rng(0)
LEVELS = {stride: RNG.normal(size=(1, 2, 800 // stride, 1088 // stride)) for stride in (32, 16, 8, 4)}


@pytest.mark.parametrize(("side", "level"), [(1, 2), (67, 2), (68, 3), (135, 4), (268, 4), (270, 5)])
def test_a_box_is_pooled_from_its_level_with_aligned_roi_align(side, level):
    box = np.array([100, 50, 100 + side, 50 + side])
    result = rv.explain_detector(LEVELS, IMAGE, box, "mask")
    input_box = box * np.tile([1067 / 640, 800 / 480], 2)
    expected = rv.roi_align(LEVELS[2**level], [[0, *input_box]], 14, 2.0**-level, aligned=True)[0]
    assert (result.level, result.backbone.stride) == (level, 2**level)
    np.testing.assert_allclose(result.values, expected)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ([], {}, "pair"),
        (list(LEVELS.values()), {}, "pair"),
        ([(LEVELS[4], 4), (LEVELS[16], 16)], {}, r"consecutive powers of two.*\[4, 16\]"),
        ([(4, LEVELS[4])], {}, "consecutive powers of two"),
        ({"p2": LEVELS[4]}, {}, "consecutive powers of two"),
        ({4: LEVELS[4], 8: LEVELS[16]}, {}, "50×68 cells, but at stride 8"),
        (LEVELS, {"canonical_scale": 0}, "canonical_scale"),
        (LEVELS, {"canonical_level": "4"}, "canonical_level"),
        (LEVELS, {"head": "text"}, "Unknown head"),
        (LEVELS, {"method": "roi_pool", "aligned": True}, "takes no options"),
        ("resnet18", {}, "R-CNN"),
    ],
)
def test_invalid_arguments(model, options, message):
    with pytest.raises(rv.InputError, match=message):
        rv.explain_detector(model, IMAGE, (0, 0, 50, 50), **options)


def test_feature_levels_have_no_heads():
    with pytest.raises(rv.InputError, match="no heads"):
        rv.explain_detector(LEVELS, IMAGE, (0, 0, 50, 50)).detect_object()


def create_levels(height, width):
    """Return the levels of a resized image of this size, which the frameworks pad to a multiple of 32."""
    height, width = -(-height // 32) * 32, -(-width // 32) * 32
    return {stride: RNG.normal(size=(1, 2, height // stride, width // stride)) for stride in (4, 8, 16, 32)}


@pytest.mark.parametrize("resize", [None, (800, 1333), "detectron2"])
@pytest.mark.parametrize(
    ("image_size", "expected"),
    [((615, 640), (800, 833)), ((640, 615), (833, 800)), ((480, 640), (800, 1067)), ((289, 1000), (385, 1333))],
)
def test_sizes_are_rounded_to_nearest_as_in_detectron2(image_size, expected, resize):
    image = np.zeros((*image_size, 3), np.uint8)
    result = rv.explain_detector(create_levels(*expected), image, (0, 0, 50, 50), resize=resize)
    assert result.resizing.size == expected
    assert (result.resizing.y_factor, result.resizing.x_factor) == tuple(np.divide(expected, image_size))


@pytest.mark.parametrize("resize", [None, (800, 1333)])
def test_sizes_are_rounded_down_for_torchvisions_levels(resize):
    image, box = np.zeros((615, 640, 3), np.uint8), (0, 0, 50, 50)
    assert rv.explain_detector(create_levels(800, 832), image, box, resize=resize).resizing.size == (800, 832)
    assert rv.explain_detector(LEVELS, IMAGE, box, resize=resize, aligned=False).resizing.size == (800, 1066)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_levels_from_a_file(tmp_path, save):
    path, box = tmp_path / "levels.npz", (20, 20, 140, 260)
    save(path, **{str(stride): level for stride, level in LEVELS.items()})
    expected = rv.explain_detector(LEVELS, IMAGE, box).values
    with np.load(path) as arrays:
        for source in (path, str(path), arrays):
            np.testing.assert_array_equal(rv.explain_detector(source, IMAGE, box).values, expected)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(rv.InputError, match=r"levels.npz is not a whole .npz file"):
        rv.explain_detector(path, IMAGE, box)
