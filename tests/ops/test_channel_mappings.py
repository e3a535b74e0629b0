import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from tests.ops import reference_ops
from tests.ops.cases import generate_case, seeds

VARIANTS = [("ps_roi_pool", {}), ("ps_roi_align", {"sampling_ratio": -1}), ("ps_roi_align", {"sampling_ratio": 2})]


@pytest.mark.parametrize(("method", "options"), VARIANTS)
@settings(max_examples=8)
@given(seed=seeds)
def test_values_equal_the_loop_and_backward_is_their_transpose(kernel, method, options, seed):
    maps, rois, grid, scale = generate_case(seed, np.float64, is_position_sensitive=True)
    values = getattr(rv, method)(maps, rois, grid, scale, **options)
    for (image, *box), pooled in zip(rois.tolist(), values, strict=True):
        planes = np.split(maps[int(image)], 3)[1]
        expected = reference_ops.pool_position_sensitive(method, planes, box, grid, scale, **options)
        np.testing.assert_allclose(pooled[1], expected, atol=1e-9)
    grad = np.random.default_rng(seed).normal(size=values.shape)
    input_grad = rv.pool(maps, rois, grid, scale, method, **options).backward(grad)
    assert (input_grad * maps).sum() == pytest.approx((grad * values).sum(), abs=1e-9)


@pytest.mark.parametrize("operator", [rv.ps_roi_pool, rv.ps_roi_align])
def test_each_bin_reads_its_own_channel(operator):
    maps = np.broadcast_to(np.arange(12.0)[:, None, None], (1, 12, 9, 9))
    np.testing.assert_allclose(operator(maps, [[0, 1, 1, 7, 7]], (2, 3)), np.arange(12).reshape(1, 2, 2, 3))


@pytest.mark.parametrize(("method", "options"), VARIANTS)
def test_no_boxes(method, options):
    pooled = rv.pool(np.ones((1, 12, 4, 5)), [], (2, 3), method=method, **options)
    assert pooled.values.shape == (0, 2, 2, 3)
    np.testing.assert_array_equal(pooled.backward(pooled.values), np.zeros((1, 12, 4, 5)))
