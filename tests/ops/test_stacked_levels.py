import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roi_viz as rv
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.ops.stacked_levels import StackedLevels

VARIANTS = [(name, {}) for name in METHODS] + [("roi_align", {"aligned": True, "sampling_ratio": 2})]


@pytest.mark.parametrize(("name", "options"), VARIANTS)
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(1, 60))
def test_it_equals_pooling_level_by_level(name, options, seed, box_count):
    rng, strides = np.random.default_rng(seed), (4, 8, 16)
    maps = [rng.standard_normal((24, 96 // stride, 160 // stride), np.float32) for stride in strides]
    corners, levels = rng.uniform(-60, 200, (box_count, 2)), rng.integers(3, size=box_count)
    sizes = np.exp(rng.uniform(-1, 6, (box_count, 2))) * (rng.random((box_count, 2)) > 0.05)
    boxes = np.hstack([corners, corners + sizes]).astype(np.float32)
    pooled = StackedLevels(maps).pool_boxes(
        boxes, levels, np.array(strides)[levels], get_method(name, **options), (3, 7)
    )
    for level, (values, stride) in enumerate(zip(maps, strides, strict=True)):
        expected = rv.pool(values[None], [boxes[levels == level]], (3, 7), 1 / stride, name, **options).values
        np.testing.assert_allclose(pooled[levels == level], expected, atol=1e-5)
