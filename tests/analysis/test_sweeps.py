import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis import sweeps
from roi_viz.analysis.reconstruction import average_cell_colors, reconstruct_region
from roi_viz.analysis.variants import VARIANTS, get_variant
from roi_viz.ops.pooled_roi import PooledRoI

BOX = (30, 40, 200, 400)


def test_sliding_gives_a_staircase_and_a_line():
    ramp = np.tile(np.arange(50, dtype=np.float32), (38, 1))
    staircase, line = (
        sweeps.compute_slide_curves(PooledRoI(ramp, BOX, 16, (1, 1), VARIANTS[name]), 0).values[:, 0]
        for name in ("roi_pool", "roi_align")
    )
    assert sorted(set(staircase)) == [13, 14, 15]
    np.testing.assert_allclose(np.diff(line), 0.25 / 16, atol=1e-5)


@pytest.mark.parametrize("name", VARIANTS)
def test_slide_curves_equal_pooling_each_position(name, monkeypatch):
    monkeypatch.setattr(sweeps, "_VALUES_PER_CHUNK", 2000)
    plane, method = np.random.default_rng(0).random((38, 50), np.float32), VARIANTS[name]
    curves = sweeps.compute_slide_curves(PooledRoI(plane, BOX, 16, (3, 4), method), axis=1)
    boxes = np.array([(30, 40 + distance, 200, 400 + distance) for distance in np.arange(129) / 4])
    expected = rv.pool(plane[None, None], [boxes], (3, 4), 1 / 16, method.name, **method.options).values
    np.testing.assert_allclose(curves.values, expected.reshape(129, 12), atol=1e-5)


def test_step_score_prefers_several_jumps_to_one():
    assert sweeps.score_steps(np.array([[5, 5, 5, 5], [0, 0, 3, 3], [0, 1, 0, 1]]).T).argmax() == 2


def test_error_falls_with_size_and_stride():
    coarse, fine = (sweeps.sweep_box_sizes(VARIANTS["roi_pool"], stride, (7, 7)) for stride in (32, 4))
    assert (fine.iou[2] > coarse.iou[2]).all()
    assert coarse.iou[2, -1] > 0.8 > 0.1 > coarse.iou[2, 0]
    assert (coarse.resolved_fraction[sweeps.BOX_SIDES < 64] == 0).all()
    assert (coarse.resolved_fraction[sweeps.BOX_SIDES > 64 * 2**0.5] == 1).all()


def test_sampling_ratio_applies_only_to_roi_align():
    assert get_variant("roi_align_max", 2).options == {"aligned": True, "sampling_ratio": 2, "mode": "max"}
    assert get_variant("roi_pool", 2) == VARIANTS["roi_pool"]


def test_cell_colors_are_area_means():
    pixels = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    # Half pixels make cells of 2.5 × 1.5 pixels whole. The last cells reach past the image.
    enlarged = np.pad(pixels.repeat(2, axis=0).repeat(2, axis=1), ((0, 1), (0, 3), (0, 0)), "edge")
    expected = enlarged.reshape(3, 5, 7, 3, 3).mean(axis=(1, 3)).transpose(2, 0, 1)
    np.testing.assert_allclose(average_cell_colors(pixels, (2.5, 1.5), (3, 7)), expected, atol=1e-3)


@pytest.mark.parametrize(("stride", "expected_contrast"), [(4, 255), (8, 0)])
def test_stripes_survive_only_at_a_stride_that_resolves_them(stride, expected_contrast):
    stripes = np.broadcast_to((np.arange(64) // 4 % 2 * 255).astype(np.uint8)[:, None], (64, 64, 3))
    colors = average_cell_colors(stripes, (stride, stride), (64 // stride, 64 // stride))
    roi = PooledRoI(colors[0], (16, 16, 48, 48), stride, (8, 8), VARIANTS["roi_align_aligned"])
    assert np.ptp(reconstruct_region(roi, colors)) == expected_contrast
