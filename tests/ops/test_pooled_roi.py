import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings

from roi_viz.ops.methods import METHODS, get_method
from roi_viz.ops.pooled_roi import PooledRoI
from tests.ops import reference_ops
from tests.ops.cases import ALL_VARIANTS, LINEAR_VARIANTS, create_ramp, generate_case, seeds


def generate_roi(seed, method, options):
    maps, rois, grid, scale = generate_case(seed, np.float64)
    return PooledRoI(maps[0, 0], tuple(rois[1, 1:].tolist()), 1 / scale, grid, get_method(method, **options))


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
@settings(max_examples=8)
@given(seed=seeds)
def test_values_terms_weights_and_gradient_agree(method, options, seed):
    roi = generate_roi(seed, method, options)
    expected = reference_ops.pool_plane(method, roi.plane, roi.box, roi.grid, 1 / roi.stride, **options)
    np.testing.assert_allclose(roi.values, expected, atol=1e-9)
    np.testing.assert_allclose(roi.pool_features(np.stack([-roi.plane, roi.plane]))[1], expected, atol=1e-9)
    weights = np.zeros((expected.size, *roi.map_size))
    for index in range(expected.size):
        rows, columns, weights[index, rows, columns] = roi.get_bin_terms(index)
    np.testing.assert_allclose(np.tensordot(weights, roi.plane), expected.ravel(), atol=1e-9)
    grad = create_ramp(*roi.grid) + 1
    np.testing.assert_allclose(roi.backward(grad), np.tensordot(grad.ravel(), weights, 1), atol=1e-9)
    cell = np.unravel_index(weights.sum(axis=0).argmax(), roi.map_size)
    np.testing.assert_allclose(roi.get_cell_weights(cell).ravel(), weights[:, *cell], atol=1e-9)


@pytest.mark.parametrize(("method", "options"), [("roi_pool", {}), *LINEAR_VARIANTS])
@settings(max_examples=20)
@given(seed=seeds)
def test_closed_form_counts_equal_the_weights(method, options, seed):
    roi = generate_roi(seed, method, options)
    for axis in (roi.plan.rows, roi.plan.columns):
        is_read = axis.build_weight_matrices()[0] > 1e-12
        cells = np.flatnonzero(is_read.any(axis=0))
        assert axis.count_cells_read()[0] == (np.ptp(cells) + 1 if len(cells) else 0)
        assert axis.find_nonempty_bins()[0].tolist() == is_read.any(axis=1).tolist()


@pytest.mark.parametrize(("mode", "reduce"), [("avg", np.mean), ("max", np.max)])
@settings(max_examples=15)
@given(seed=seeds)
def test_a_bin_is_the_reduction_of_its_samples(mode, reduce, seed):
    roi = generate_roi(seed, "roi_align", {"mode": mode, "sampling_ratio": 3, "aligned": True})
    assert roi.get_sample_count() == (3, 3)
    points = []
    for index, value in enumerate(roi.values.flat):
        samples = roi.get_bin_samples(index)
        assert reduce([sample.value for sample in samples]) == pytest.approx(value, abs=1e-9)
        for sample in samples:
            terms = [weight * roi.plane[cell] for weight, cell in zip(sample.weights, sample.cells, strict=True)]
            assert terms == pytest.approx(reference_ops.list_sample_terms(roi.plane, sample.y, sample.x))
        points += [[sample.x + 0.5, sample.y + 0.5] for sample in samples if sample.is_on_map]
    assert sorted(points) == sorted(roi.sample_points.tolist())


def test_the_geometry_of_the_worked_example():
    roi = PooledRoI(create_ramp(38, 50), (30, 40, 200, 400), 16, (7, 7), METHODS["roi_pool"])
    assert (roi.scaled_box, roi.cells) == ((1.875, 2.5, 12.5, 25), (2, 3, 13, 25))
    assert roi.footprint.tolist() == [2, 3, 14, 26]
    assert roi.bin_boxes[0, 1].tolist() == [3, 3, 6, 7]
    assert [3, 3, 3, 26] in roi.bin_edge_lines.tolist()
    assert (roi.get_argmax_cell(1), roi.unravel_bin(9)) == ((6, 5), (1, 2))
    assert (roi.find_bins_at(3.5, 4), roi.find_nearest_bin(3.9, 4), roi.find_nearest_bin(0, 0)) == ([0, 1], 1, None)
    assert (roi.get_bin_samples(0), len(roi.sample_points), roi.get_sample_count()) == ([], 0, (0, 0))


def test_empty_and_repeated_bins_are_counted():
    roi = PooledRoI(create_ramp(4, 4), (3, 0, 4, 0), 1, (3, 4), METHODS["roi_pool"])
    assert (roi.empty_bin_count, roi.repeated_bin_count, roi.get_argmax_cell(3)) == (6, 5, None)


@pytest.mark.parametrize(
    ("method", "options", "x1", "expected"),
    [
        ("roi_pool", {}, 1, "1 + [⌊0 × 5/2⌋, ⌈1 × 5/2⌉) = [1, 4)"),
        ("blocks", {}, 1, "1 + ([0 × ⌈5/2⌉, 1 × ⌈5/2⌉) ∩ [0, 5)) = [1, 4)"),
        ("mmcv_roi_pool", {}, 1.5, "[⌊1.5 + 0 × 4.5/2⌋, ⌈1.5 + 1 × 4.5/2⌉) = [1, 4)"),
        ("precise", {}, 1, "exact mean from 1.00 to 3.00"),
        ("crop_and_resize", {}, 1, "1 sample at 1.00"),
        ("crop_and_resize", {}, -3, "1 sample, off the map, which counts as 0"),
        ("roi_align", {}, -3, "4 samples at -0.50, 0.50 (off the map, counted as 0: 2)"),
        ("roi_align", {"sampling_ratio": 5}, 1, "5 samples at 1.20, 1.60, 2.00, 2.40, …"),
        ("roi_align", {"aligned": True}, 5, "no samples"),
    ],
)
def test_the_axis_rule_has_the_numbers_filled_in(method, options, x1, expected):
    roi = PooledRoI(create_ramp(8, 8), (x1, 0, 5, 7), 1, (1, 2), get_method(method, **options))
    assert roi.describe_axis_rule(roi.plan.columns, 0) == expected


def test_methods_are_hashable_and_differ_by_their_options():
    methods = {get_method("roi_align"), get_method("roi_align", mode="avg"), get_method("roi_align", aligned=True)}
    assert sorted(method.label for method in methods) == ["RoIAlign", "RoIAlign, aligned"]


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_a_small_box_does_not_copy_a_large_map(method, options):
    plane = np.zeros((2048, 2048), np.float32)
    roi = PooledRoI(plane, (900, 900, 940, 930), 1, (32, 32), get_method(method, **options))
    tracemalloc.start()
    values = roi.pool_plan(plane[None], roi.build_plan(np.arange(8.0)[:, None] + roi.box))
    np.testing.assert_array_equal(values[0, 0], roi.values)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < plane.nbytes / 3


def test_up_to_64_boxes_need_no_scipy():
    code = """
import sys
import numpy as np
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.ops.pooled_roi import PooledRoI

features = np.ones((512, 9, 9), np.float32)
for method in [*METHODS.values(), get_method("roi_align", mode="max")]:
    roi = PooledRoI(features[0], (1, 1, 6, 7), 1, (2, 2), method)
    roi.backward(roi.values), roi.pool_features(features)
    roi.pool_plan(features[:64], roi.build_plan(np.tile(roi.box, (64, 1))))
print("scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
