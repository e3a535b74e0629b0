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
    input_box = box * np.tile([1066 / 640, 800 / 480], 2)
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
