import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import roi_viz as rv
from tests.ops import reference_ops
from tests.ops.cases import ALL_VARIANTS, generate_case

MAPS = np.arange(2 * 3 * 6 * 7, dtype=np.float32).reshape(2, 3, 6, 7)
ROIS = [[0, 1, 1, 5, 4], [1, 0, 2, 3, 5]]
PYRAMID = {"method": "multiscale_roi_align", "input": [MAPS], "image_sizes": [(24, 28)]}


@pytest.mark.parametrize("operator", [rv.roi_pool, rv.roi_align])
def test_takes_what_torchvision_takes(operator):
    expected = operator(MAPS, np.array(ROIS), (2, 2))
    as_list = [np.array([ROIS[0][1:]]), [ROIS[1][1:]]]
    for maps in (
        MAPS.tolist(),
        MAPS.astype(np.uint8),
        MAPS.astype(">f4"),
        np.asfortranarray(MAPS),
        MAPS.repeat(2, 3)[..., ::2],
    ):
        np.testing.assert_allclose(operator(maps, as_list, np.int64(2)), expected, rtol=1e-6)
    np.testing.assert_array_equal(operator(MAPS, [[], [ROIS[1][1:]]], [2, 2]), expected[1:])
    assert [operator(MAPS.astype(dtype), ROIS, 2).dtype for dtype in ("f4", "f8")] == [np.float32, np.float64]


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_no_boxes_and_no_channels(kernel, method, options):
    for no_boxes in ([], np.zeros((0, 5)), [np.zeros((0, 4))] * 2):
        pooled = rv.pool(MAPS, no_boxes, (2, 3), method=method, **options)
        assert pooled.values.shape == (0, 3, 2, 3)
        np.testing.assert_array_equal(pooled.backward(pooled.values), np.zeros_like(MAPS))
    pooled = rv.pool(MAPS[:, :0], ROIS, 2, method=method, **options)
    assert pooled.values.shape == (2, 0, 2, 2)
    assert pooled.backward(pooled.values).shape == (2, 0, 6, 7)


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_inputs_are_not_changed_or_kept(method, options):
    maps, rois, grid, scale = generate_case(3, np.float64)
    maps.flags.writeable = rois.flags.writeable = False
    grad = np.ones((len(rois), 3, *grid))
    expected = rv.pool(maps, rois, grid, scale, method, **options).backward(grad)
    maps, rois = maps.copy(), rois.copy()
    pooled = rv.pool(maps, rois, grid, scale, method, **options)
    maps *= -1
    rois += 1
    np.testing.assert_array_equal(pooled.backward(grad), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boxes": [[0, np.nan, 0, 1, 1]]}, "boxes .* row 0.*finite"),
        ({"boxes": [np.array([[0, 0, np.inf, 1]])]}, r"boxes\[0\].*finite"),
        ({"boxes": [[0, 0, 0, 1e30, 1]]}, "boxes .*clip"),
        ({"boxes": [[2, 0, 0, 1, 1]]}, "batch index 2"),
        ({"boxes": [[-1, 0, 0, 1, 1]]}, "batch index -1"),
        ({"boxes": [[0.5, 0, 0, 1, 1]]}, "batch index 0.5"),
        ({"boxes": [[0, 0, 1, 1]]}, "boxes must be K×5"),
        ({"boxes": [[0, 0, 1, 1, 1], [0]]}, "boxes must be a regular array"),
        ({"boxes": [np.zeros((1, 4))] * 3}, "3 images"),
        ({"boxes": None}, "boxes must hold real numbers"),
        ({"input": MAPS[0]}, r"input\[None\]"),
        ({"input": MAPS.astype(complex)}, "input must hold real"),
        ({"input": MAPS[:, :, :0]}, "no cells"),
        ({"output_size": 0}, "output_size"),
        ({"output_size": 2.5}, "output_size"),
        ({"output_size": (1, 2, 3)}, "output_size"),
        ({"output_size": 4096, "boxes": ROIS * 100}, "limit is"),
        ({"spatial_scale": 0}, "spatial_scale"),
        ({"spatial_scale": np.nan}, "spatial_scale"),
        ({"method": "roipool"}, "Choose one of: roi_pool"),
        ({"aligned": True}, "takes no options"),
        ({"method": "roi_align", "sampling_ratio": 1.5}, "sampling_ratio"),
        ({"method": "roi_align", "aligned": "no"}, "aligned"),
        ({"method": "roi_align", "mode": "min"}, "mode 'min'.*avg, max, onnx_max"),
        ({"method": "roi_align", "ratio": 2}, "option 'ratio'.*sampling_ratio"),
        ({"method": "ps_roi_pool"}, "3 channels.*multiple of 4"),
        ({"method": "ps_roi_align", "aligned": True}, "option 'aligned'"),
        ({"method": "spatial_pyramid_pool"}, "levels must be a sequence"),
        ({"method": "spatial_pyramid_pool", "output_size": ()}, "levels must be a sequence"),
        ({"method": "spatial_pyramid_pool", "output_size": (1, 0)}, "levels must be an integer"),
        ({"method": "spatial_pyramid_pool", "output_size": (1.5, 2)}, "levels must be an integer"),
        ({"method": "spatial_pyramid_pool", "output_size": (4096,) * 99}, "limit is"),
        ({"method": "multiscale_roi_align"}, "features must be a list"),
        (PYRAMID | {"image_sizes": []}, "image_sizes"),
        (PYRAMID | {"image_sizes": [(np.nan, 3)]}, "image_sizes"),
        (PYRAMID | {"input": [MAPS, MAPS[:, :2]]}, "same batch size and channel count"),
        (PYRAMID | {"input": [MAPS, MAPS[0]]}, r"features\[1\] must be N×C×H×W"),
        (PYRAMID | {"input": [MAPS[:, :, :3], MAPS]}, "strides 8, 4.*finest first"),
        (PYRAMID | {"canonical_scale": 0}, "canonical_scale"),
        (PYRAMID | {"canonical_level": 2.5}, "canonical_level"),
        (PYRAMID | {"spatial_scale": 0.25}, "no spatial_scale"),
        (PYRAMID | {"aligned": True}, "option 'aligned'"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(rv.InputError, match=message):
        rv.pool(**{"input": MAPS, "boxes": ROIS, "output_size": 2} | changes)


def test_gradient_of_another_shape():
    with pytest.raises(rv.InputError, match=r"grad must have .*\(2, 3, 2, 2\)"):
        rv.pool(MAPS, ROIS, 2).backward(np.ones((2, 2)))


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_a_huge_box_costs_only_what_the_map_warrants(method, options):
    tracemalloc.start()
    values = rv.pool(MAPS, [[0, -4e8, -4e8, 9e8, 9e8]], 7, method=method, **options).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(values).all()
    assert peak < 2**20


@pytest.mark.parametrize("box", [(-90.3, -70.1, 120.2, 95.7), (120.2, 95.7, -90.3, -70.1)])
@pytest.mark.parametrize(("ratio", "mode"), [(-1, "avg"), (200, "avg"), (70, "max")])
def test_samples_far_off_the_map_are_skipped_without_changing_the_result(box, ratio, mode):
    options = {"sampling_ratio": ratio, "aligned": True, "mode": mode}
    values = rv.roi_align(MAPS.astype(float), [[0, *box]], (2, 3), **options)
    np.testing.assert_allclose(
        values[0, 0],
        reference_ops.pool_plane("roi_align", MAPS[0, 0].astype(float), box, (2, 3), 1, **options),
        atol=1e-12,
    )


def test_the_public_names_load_neither_streamlit_nor_onnx_runtime():
    code = "import sys; from roi_viz import *; print([m for m in ('streamlit', 'onnxruntime') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("operator", [rv.roi_pool, rv.roi_align])
@pytest.mark.parametrize(
    ("shape", "box_count"), [pytest.param((3, 600, 800), 3000, marks=pytest.mark.slow), ((256, 38, 50), 300)]
)
def test_memory_stays_within_three_times_input_and_output(operator, shape, box_count):
    rng = np.random.default_rng(0)
    maps = rng.standard_normal((1, *shape), np.float32)
    corners = np.sort(rng.uniform(0, shape[:0:-1], (box_count, 2, 2)), axis=1).reshape(-1, 4)
    tracemalloc.start()
    out = operator(maps, [corners], 7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * (maps.nbytes + out.nbytes)
