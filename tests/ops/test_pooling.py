import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from tests.conftest import load_reference
from tests.ops import onnx_ops, reference_ops
from tests.ops.cases import ALL_VARIANTS, LINEAR_VARIANTS, create_ramp, drop_reversed_boxes, generate_case, seeds

FRAMEWORK_CASES = load_reference("pooling") + load_reference("crop_and_resize")


def pool_box(plane, box, grid, scale=1.0, method="roi_pool", **options):
    return rv.pool(plane[None, None], [[0, *box]], grid, scale, method, **options).values[0, 0]


@pytest.mark.parametrize("case", FRAMEWORK_CASES, ids=lambda case: f"{case['method']}: {case['name']}")
def test_values_and_gradients_equal_the_frameworks(case):
    features = np.array(case["features"], np.float32)[None, None]
    pooled = rv.pool(
        features, [[0, *case["box"]]], case["output_size"], case["spatial_scale"], case["method"], **case["options"]
    )
    tolerance = 0 if case["method"] in reference_ops.QUANTIZED_METHODS else 1e-4
    np.testing.assert_allclose(pooled.values[0, 0], case["expected"], rtol=0, atol=tolerance)
    gradient = pooled.backward(create_ramp(*pooled.values.shape) + 1)
    np.testing.assert_allclose(gradient[0, 0], case["gradient"], rtol=0, atol=tolerance)


def test_pooling_by_hand():
    values = rv.pool(create_ramp(1, 2, 5, 8), [[0, 0, 0, 7, 4]], (2, 3), method="blocks").values[0]
    assert values.tolist() == [[[18, 21, 23], [34, 37, 39]], [[58, 61, 63], [74, 77, 79]]]
    descending = 39 - create_ramp(5, 8)
    assert pool_box(descending, (0, 0, 7, 4), (2, 3), method="blocks").tolist() == [[39, 36, 33], [15, 12, 9]]
    assert pool_box(descending, (0, 0, 7, 4), (2, 3), method="adaptive").tolist() == [[39, 37, 34], [23, 21, 18]]


def test_reported_confusions():
    assert pool_box(create_ramp(8, 8), (1, 1, 5, 5), 2, 0.5).tolist() == [[18, 19], [26, 27]]
    assert pool_box(create_ramp(8, 8), (0, 0, 7, 7), 7)[0].tolist() == list(range(9, 16))
    columns = rv.pool(create_ramp(1, 1, 8, 8), [[0, 0, 0, 7, 7]], 3).plan.columns
    assert (columns.start.tolist(), columns.stop.tolist()) == ([[0, 2, 5]], [[3, 6, 8]])
    assert pool_box(create_ramp(4, 4), (11, 19, 40, 31), 3, 1 / 16, "mmcv_roi_pool")[0].tolist() == [5, 5, 6]
    assert pool_box(create_ramp(4, 4), (11, 19, 40, 31), 3, 1 / 16)[0].tolist() == [5, 6, 7]
    for aligned, expected in ((False, [[9, 10], [14, 15]]), (True, [[6, 7], [11, 12]])):
        assert (
            pool_box(create_ramp(5, 5), (1, 1, 3, 3), 2, 1, "roi_align", sampling_ratio=2, aligned=aligned).tolist()
            == expected
        )
    assert not pool_box(create_ramp(8, 8) + 1, (32, 48, 96, 112), 2).any()


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
@settings(max_examples=8)
@given(seed=seeds)
def test_every_method_equals_its_loop(kernel, method, options, seed):
    maps, rois, grid, scale = generate_case(
        seed, np.float32 if method in reference_ops.QUANTIZED_METHODS and seed % 2 else np.float64
    )
    values = rv.pool(maps, rois, grid, scale, method, **options).values
    for (image, *box), pooled in zip(rois.tolist(), values, strict=True):
        np.testing.assert_allclose(
            pooled[1], reference_ops.pool_plane(method, maps[int(image), 1], box, grid, scale, **options), atol=1e-9
        )


@pytest.mark.parametrize("method", reference_ops.QUANTIZED_METHODS)
@settings(max_examples=20)
@given(seed=seeds)
def test_the_first_argmax_takes_the_gradient(kernel, method, seed):
    maps, rois, grid, scale = generate_case(seed, np.float32 if seed % 2 else np.float64)
    pooled = rv.pool(maps, rois, grid, scale, method)
    grad, expected = create_ramp(*pooled.values.shape), np.zeros_like(maps)
    for k, (image, *box) in enumerate(rois.tolist()):
        for bin_index, cell in reference_ops.pool_maxima(method, maps[int(image), 2], box, grid, scale)[1].items():
            expected[int(image), 2][cell] += grad[k, 2][bin_index]
    np.testing.assert_array_equal(pooled.backward(grad)[:, 2], expected[:, 2])


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
@settings(max_examples=5)
@given(seed=seeds)
def test_backward_by_finite_differences(kernel, method, options, seed):
    maps, rois, grid, scale = generate_case(seed, np.float64)
    rng = np.random.default_rng(seed)
    maps, perturbation = rng.permutation(maps.size).reshape(maps.shape) * 1.0, rng.uniform(-1e-6, 1e-6, maps.shape)
    pooled = rv.pool(maps, rois, grid, scale, method, **options)
    grad = rng.normal(size=pooled.values.shape)
    change = rv.pool(maps + perturbation, rois, grid, scale, method, **options).values - pooled.values
    assert (pooled.backward(grad) * perturbation).sum() == pytest.approx((change * grad).sum(), abs=1e-10)


@pytest.mark.parametrize(("method", "options"), LINEAR_VARIANTS)
def test_backward_is_the_transpose(kernel, method, options):
    rois, basis = [[0, -1.2, 0.4, 3.3, 4.9], [0, 2.5, 1, 0.5, 3]], np.eye(20).reshape(1, 20, 4, 5)
    matrix = rv.pool(basis, rois, (2, 3), 1, method, **options).values.transpose(0, 2, 3, 1).reshape(12, 20)
    grad = create_ramp(2, 1, 2, 3)
    gradient = rv.pool(basis[:, :1], rois, (2, 3), 1, method, **options).backward(grad)
    np.testing.assert_allclose(gradient.ravel(), matrix.T @ grad.ravel(), atol=1e-12)


def test_the_two_maximum_modes_differ_on_a_constant_map():
    arguments = np.ones((1, 1, 2, 2)), [[0, 0, 0, 1, 1]], 1
    values = [rv.roi_align(*arguments, sampling_ratio=1, mode=mode).item() for mode in ("avg", "max", "onnx_max")]
    assert values == [1, 1, 0.25]


def assert_equals_onnx_runtime(maps, rois, grid, scale, **options):
    expected = onnx_ops.prepare_roi_pool(maps, rois, grid, scale)()
    np.testing.assert_array_equal(rv.roi_pool(maps, rois, grid, scale), expected)
    rois = drop_reversed_boxes(rois) if options.get("aligned") else rois  # ONNX Runtime does not take them
    expected = onnx_ops.prepare_roi_align(maps, rois, grid, scale, **options)()
    np.testing.assert_allclose(rv.roi_align(maps, rois, grid, scale, **options), expected, atol=2e-4)


@pytest.mark.parametrize("mode", ["avg", "onnx_max"])
@settings(max_examples=25)
@given(seed=seeds)
def test_equals_onnx_runtime(kernel, mode, seed):
    options = {"sampling_ratio": seed % 3, "aligned": seed % 2 == 0, "mode": mode}
    assert_equals_onnx_runtime(*generate_case(seed, box_count=12), **options)


@pytest.mark.parametrize(
    ("shape", "box_count", "max_side"),
    [
        ((1, 70, 30, 40), 200, 16),
        ((1, 200, 50, 60), 3, 9),
        ((1, 70, 200, 300), 9, 9),
        ((1, 2, 300, 400), 100, 150),
        pytest.param((2, 70, 90, 130), 3000, 60, marks=pytest.mark.slow),
        pytest.param((1, 2, 300, 400), 400, 250, marks=pytest.mark.slow),
        pytest.param((1, 160, 170, 190), 200, 150, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("ratio", "mode"), [(0, "avg"), (2, "avg"), (2, "onnx_max")])
def test_sizes_at_which_the_work_is_split(shape, box_count, max_side, ratio, mode):
    rng = np.random.default_rng(0)
    maps, corner = rng.standard_normal(shape, np.float32), rng.uniform(-10, shape[:1:-1], (box_count, 2))
    rois = np.column_stack(
        [rng.integers(shape[0], size=box_count), corner, corner + rng.uniform(0, max_side, (box_count, 2))]
    ).astype(np.float32)
    assert_equals_onnx_runtime(maps, rois, (7, 8), 1.0, sampling_ratio=ratio, mode=mode)
    # Every reduction is linear in the map once the argmax indices are fixed.
    options = {"method": "roi_align", "mode": mode, "sampling_ratio": -1 if mode == "avg" else 2} if ratio else {}
    pooled = rv.pool(maps, rois, (7, 8), **options)
    grad = rng.uniform(size=pooled.values.shape) * np.sign(pooled.values)
    assert (pooled.backward(grad) * maps).sum(dtype=float) == pytest.approx((grad * pooled.values).sum(), rel=1e-4)


@pytest.mark.parametrize(("grid", "mode"), [((70, 3), "avg"), ((2, 3), "onnx_max")])
def test_many_sums_in_one_box(grid, mode):
    maps = np.random.default_rng(0).standard_normal((2, 6, 90, 80), np.float32)
    rois = np.array([[1, 3.3, -4.2, 77.1, 85.4], [0, 20.5, 9.1, 31.2, 70.6]], np.float32)
    assert_equals_onnx_runtime(maps, rois, grid, 1.0, mode=mode)


def test_nan_is_skipped_by_roi_pool_and_propagated_by_adaptive(kernel):
    plane = np.array([[np.nan, -2, np.nan, np.nan]], np.float32)
    pooled = rv.pool(plane[None, None], [[0, 0, 0, 3, 0]], (1, 2))
    assert pooled.values.ravel().tolist() == [-2, np.finfo(np.float32).min]
    assert pooled.backward(np.ones((1, 1, 1, 2))).ravel().tolist() == [0, 1, 0, 0]
    assert np.isnan(pool_box(plane, (0, 0, 3, 0), (1, 2), method="adaptive")).all()


@pytest.mark.parametrize("mode", ["avg", "max", "onnx_max"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_cell_reaches_only_the_bins_that_read_it(kernel, mode, value):
    plane = np.ones((200, 200), np.float32)
    plane[10, 10] = value
    values = pool_box(plane, (0, 0, 199, 199), 2, method="roi_align", mode=mode)
    assert np.isfinite(values).tolist() == [[False, True], [True, True]]


def test_a_nan_gradient_reaches_only_the_cells_of_its_bin(kernel):
    pooled = rv.pool(np.ones((1, 1, 1, 8)), [[0, 0, 0, 6, 0]], (1, 2), method="crop_and_resize")
    np.testing.assert_array_equal(pooled.backward([[[[np.nan, 1]]]]).ravel(), [np.nan, 0, 0, 0, 0, 0, 1, 0])
