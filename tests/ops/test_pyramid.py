import math

import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from roi_viz.ops.pyramid import assign_boxes_to_levels
from tests.ops import reference_ops
from tests.ops.cases import generate_case, generate_pyramid_case, seeds


def test_levels_change_where_the_side_doubles():
    boxes = np.array([[0, 0, side, side] for side in (0, 111, 112, 223, 224, 447, 448, 5000)], float)
    assert assign_boxes_to_levels(boxes).tolist() == [2, 2, 3, 3, 4, 4, 5, 5]
    assert assign_boxes_to_levels(boxes, 112, 3, min_level=3, max_level=7).tolist() == [3, 3, 3, 3, 4, 4, 5, 7]


@pytest.mark.parametrize(("canonical_scale", "canonical_level"), [(224, 4), (56, 3)])
@settings(max_examples=4)
@given(seed=seeds)
def test_multiscale_roi_align_equals_the_loop(canonical_scale, canonical_level, seed):
    features, boxes, image_sizes = generate_pyramid_case(seed)
    values = rv.multiscale_roi_align(features, boxes, image_sizes, (2, 3), 2, canonical_scale, canonical_level)
    indexed_boxes = [(image, box) for image in range(2) for box in boxes[image].tolist()]
    for (image, box), pooled in zip(indexed_boxes, values, strict=True):
        side = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))
        level = min(max(math.floor(canonical_level + math.log2(side / canonical_scale)), 2), 5)
        plane = features[level - 2][image, 1]
        expected = reference_ops.pool_plane("roi_align", plane, box, (2, 3), 2**-level, sampling_ratio=2)
        np.testing.assert_allclose(pooled[1], expected, atol=1e-4)


def test_multiscale_backward_gives_each_level_its_gradient():
    features, boxes, image_sizes = generate_pyramid_case(0)
    options = {"method": "multiscale_roi_align", "image_sizes": image_sizes, "sampling_ratio": 2}
    pooled = rv.pool(dict(zip("abcd", features, strict=True)), boxes, 3, **options)
    grad = np.random.default_rng(0).normal(size=pooled.values.shape)
    for index, level_grad in enumerate(pooled.backward(grad)):
        one_level = [level * (other == index) for other, level in enumerate(features)]
        expected = (rv.pool(one_level, boxes, 3, **options).values * grad).sum()
        assert expected != 0
        assert (level_grad * features[index]).sum() == pytest.approx(expected, abs=1e-4)


@settings(max_examples=20)
@given(seed=seeds)
def test_spatial_pyramid_equals_the_loop_forward_and_backward(seed):
    maps, rois, _, scale = generate_case(seed, box_count=3, channel_count=2)
    levels = (3, 1, 2)
    values = rv.spatial_pyramid_pool(maps, rois, levels, scale)
    assert values.shape == (3, 2 * 14)
    grad = np.random.default_rng(seed).integers(9, size=values.shape)
    expected_values, expected_grad, grads = [], np.zeros_like(maps), iter(grad.flat)
    for image, *box in rois.tolist():
        for side in levels:
            for plane, plane_grad in zip(maps[int(image)], expected_grad[int(image)], strict=True):
                maxima, argmax_cells = reference_ops.pool_maxima("sppnet", plane, box, (side, side), scale)
                expected_values += maxima.ravel().tolist()
                for bin_index in np.ndindex(side, side):
                    plane_grad[argmax_cells[bin_index]] += next(grads)
    assert values.ravel().tolist() == expected_values
    pooled = rv.pool(maps, rois, levels, scale, "spatial_pyramid_pool")
    np.testing.assert_array_equal(pooled.backward(grad), expected_grad)


def test_no_boxes():
    features, _, image_sizes = generate_pyramid_case(0)
    assert rv.multiscale_roi_align(features, [[], []], image_sizes, 7, 2).shape == (0, 2, 7, 7)
    assert rv.spatial_pyramid_pool(features[0], []).shape == (0, 2 * 21)
