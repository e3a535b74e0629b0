import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from roi_viz.analysis.quantization import decompose_offsets, measure_roi_error, rescale_field_offset
from roi_viz.ops.methods import METHODS
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.pyramid import assign_boxes_to_levels
from tests.ops.cases import ALL_VARIANTS, LINEAR_VARIANTS, generate_case, seeds
from tests.ops.reference_ops import QUANTIZED_METHODS, list_bin_ranges

BOX = (30, 40, 200, 400)


def generate_integer_case(method, seed):
    """Return a box, stride, grid and map size, and the reference's row and column ranges."""
    rng = np.random.default_rng(seed)
    stride, grid, size = int(rng.choice([4, 8, 16])), rng.integers(1, 9, 2).tolist(), rng.integers(3, 30, 2).tolist()
    x1, y1 = rng.integers(0, 150, 2).tolist()
    x2, y2 = x1 + int(rng.integers(1, 150)), y1 + int(rng.integers(1, 150))
    rows = list_bin_ranges(method, y1, y2, 1 / stride, grid[0], size[0])
    columns = list_bin_ranges(method, x1, x2, 1 / stride, grid[1], size[1])
    return (x1, y1, x2, y2), stride, grid, size, rows, columns


def test_worked_example():
    error = rv.quantization([BOX], stride=16)
    assert error.iou[0] == pytest.approx(0.8132, abs=5e-5)
    assert error.footprint.tolist() == [[32, 48, 224, 416]]
    assert error.centre_shift.tolist() == [[13, 12]]
    assert error.edge_shift.tolist() == [[2, 8, 24, 16]]
    assert error.size_in_cells.tolist() == [[10.625, 22.5]]


@pytest.mark.parametrize("method", QUANTIZED_METHODS)
@settings(max_examples=30)
@given(seed=seeds)
def test_measures_equal_pixel_counts(method, seed):
    (x1, y1, x2, y2), stride, grid, size, rows, columns = generate_integer_case(method, seed)
    in_box, read_counts, memberships = np.zeros((400, 400), bool), np.zeros((400, 400), int), []
    in_box[y1:y2, x1:x2] = True
    for top, bottom in rows:
        for left, right in columns:
            read_counts[top * stride : bottom * stride, left * stride : right * stride] += 1
            memberships.append(np.zeros(size))
            memberships[-1][top:bottom, left:right] = 1
    is_read, nonempty = read_counts > 0, [cells.tobytes() for cells in memberships if cells.any()]

    error = rv.quantization([[x1, y1, x2, y2]], stride, grid, method, map_size=size)
    assert error.iou[0] == pytest.approx((in_box & is_read).sum() / (in_box | is_read).sum())
    assert error.lost[0] == (in_box & ~is_read).sum()
    assert error.gained[0] == (is_read & ~in_box).sum()
    assert error.counted_twice[0] == (read_counts > 1).sum()
    expected_shift = np.argwhere(is_read).mean(axis=0) - np.argwhere(in_box).mean(axis=0)
    assert error.centre_shift[0, ::-1] == pytest.approx(expected_shift)
    assert error.empty_bins[0] == len(memberships) - len(nonempty)
    assert error.repeated_bins[0] == len(nonempty) - len(set(nonempty))
    assert error.independent_values[0] == np.linalg.matrix_rank(np.reshape(memberships, (len(memberships), -1)))


@pytest.mark.parametrize(("method", "options"), LINEAR_VARIANTS)
@settings(max_examples=20)
@given(seed=seeds)
def test_empty_bins_are_those_that_read_no_cell(method, options, seed):
    maps, rois, grid, scale = generate_case(seed)
    rois = rois[1:]  # the first lies exactly on the limits
    values = rv.pool(np.ones_like(maps), rois, grid, scale, method, **options).values[:, 0]
    error = rv.quantization(rois[:, 1:], 1 / scale, grid, method, maps.shape[2:], **options)
    assert error.empty_bins.tolist() == (values == 0).sum(axis=(1, 2)).tolist()


@pytest.mark.parametrize(("method", "options"), LINEAR_VARIANTS)
def test_independent_values_equal_the_rank_of_the_operator(method, options):
    rng = np.random.default_rng(0)
    corners = rng.uniform(-2, 8, (60, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.1, 7, (60, 2))])
    one_hot_maps = np.eye(72).reshape(1, 72, 8, 9)
    jacobians = rv.pool(one_hot_maps, [boxes], (4, 5), 1, method, **options).values.reshape(60, 72, 20)
    error = rv.quantization(boxes, 1, (4, 5), method, (8, 9), **options)
    assert error.independent_values.tolist() == np.linalg.matrix_rank(jacobians, tol=1e-13).tolist()


@pytest.mark.parametrize(("stride", "is_resolved"), [(4, True), (8, False), (32, False), (256, False)])
def test_perfect_iou_does_not_imply_resolution(stride, is_resolved):
    error = rv.quantization([[301, 200, 315, 208]], stride, method="roi_align", aligned=True)
    assert error.iou[0] == pytest.approx(1, abs=1e-4)
    assert error.size_in_cells.tolist() == [[14 / stride, 8 / stride]]
    assert error.is_resolved.tolist() == [is_resolved]
    assert error.independent_values[0] < 49


@pytest.mark.parametrize("changes", [{"grid": (1, 7)}, {"map_size": (2, 2)}])
def test_large_box_is_unresolved_with_one_row_of_bins_or_off_the_map(changes):
    assert rv.quantization([BOX]).is_resolved[0]
    assert not rv.quantization([BOX], **changes).is_resolved[0]


@pytest.mark.parametrize(("method", "options"), LINEAR_VARIANTS)
@pytest.mark.parametrize("field_offset", [0, -7.5])
def test_offsets_equal_those_of_a_pooled_ramp(method, options, field_offset):
    # Each cell holds the x and y of the center of its receptive field.
    ramps = ((np.indices((38, 50))[::-1] + 0.5) * 16 + field_offset)[None]
    seen = rv.pool(ramps, [[0, 70, 60, 233, 400]], 7, 1 / 16, method, **options).values[0]
    ideal = (np.indices((7, 7))[::-1].T + 0.5) / 7 * (163, 340) + (70, 60)
    offsets = seen.T - ideal
    error = rv.quantization([[70, 60, 233, 400]], method=method, field_offset=field_offset, **options)
    # The mean of a ramp's samples is the value at their center, whatever the method.
    assert error.centre_shift[0] == pytest.approx(offsets.mean(axis=(0, 1)) - field_offset, abs=1e-3)
    assert error.mean_offset[0] == pytest.approx(offsets.mean(axis=(0, 1)), abs=1e-3)
    assert error.misalignment[0] == pytest.approx(np.sqrt((offsets**2).sum(axis=2).mean()), abs=1e-3)


@pytest.mark.parametrize(("name", "expected"), [("resnet50", (0.5, -7.5)), ("vgg16", (8, 0))])
def test_better_aligned_variant_depends_on_the_backbone(name, expected):
    field_offset = rv.backbone(name).field_offset
    for aligned, offset in zip((False, True), expected, strict=True):
        error = rv.quantization([BOX], method="roi_align", aligned=aligned, field_offset=field_offset)
        assert error.misalignment[0] == pytest.approx(abs(offset) * 2**0.5, abs=1e-4)


@pytest.mark.parametrize("name", ["vgg16", "resnet18", "vgg_cnn_m"])
def test_decomposition_adds_up_to_the_center_of_each_receptive_field(name):
    backbone, roi = rv.backbone(name), PooledRoI(np.zeros((38, 50), np.float32), BOX, 16, (7, 7), METHODS["roi_pool"])
    parts, _ = decompose_offsets(roi.plan, np.array([BOX], float), 16, backbone.field_offset)
    for index, (left, right) in enumerate(list_bin_ranges("roi_pool", 30, 200, 1 / 16, 7, 50)):
        x1, _, x2, _ = rv.receptive_field(backbone, (0, left), (1, right - left)).box
        assert parts.total[index, 0] == pytest.approx((x1 + x2) / 2 - (30 + (index + 0.5) * 170 / 7))
    assert parts.corners.mean() == pytest.approx(13)
    assert parts.backbone == {"vgg16": 0, "resnet18": -7.5, "vgg_cnn_m": 9.5}[name]
    assert measure_roi_error(roi, backbone.field_offset).rms_offset[0, 0] == pytest.approx(
        np.mean(parts.total**2) ** 0.5
    )


@pytest.mark.parametrize("layer", ["layer1", "layer2", "layer4"])
def test_rescaled_field_offset_equals_that_of_the_other_layer(layer):
    default, other = rv.backbone("resnet50"), rv.backbone("resnet50", layer)
    assert rescale_field_offset(default.field_offset, default.stride, other.stride) == other.field_offset


def test_pyramid_levels():
    boxes = np.array([1, 111, 112, 223, 224, 447, 448, 5000])[:, None] * np.array([0, 0, 1, 1])
    assert assign_boxes_to_levels(boxes).tolist() == [2, 2, 3, 3, 4, 4, 5, 5]
    assert rv.quantization(boxes, "fpn").stride.tolist() == [4, 4, 8, 8, 16, 16, 32, 32]
    assert rv.quantization(boxes, "fpn", canonical_scale=112).stride.tolist() == [4, 8, 16, 16, 32, 32, 32, 32]
    assert rv.quantization(boxes, "fpn", canonical_level=3).stride.tolist() == [4, 4, 4, 4, 8, 8, 16, 32]


@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_results_do_not_depend_on_the_chunk(method, options):
    boxes = np.random.default_rng(0).uniform(0, 500, (20_000, 4))
    together, alone = (rv.quantization(part, method=method, **options) for part in (boxes, boxes[-3:]))
    for name, values in vars(alone).items():
        np.testing.assert_allclose(getattr(together, name)[-3:], values, atol=1e-9, err_msg=name)
    assert rv.quantization([], method=method, **options).footprint.shape == (0, 4)


@pytest.mark.parametrize(
    "changes",
    [
        {"stride": 0},
        {"stride": "all"},
        {"stride": [4, 8]},
        {"grid": 0},
        {"boxes": [1, 2, 3, 4]},
        {"map_size": (0, 1)},
        {"field_offset": float("nan")},
        {"canonical_scale": 0, "stride": "fpn"},
        {"canonical_level": "four", "stride": "fpn"},
    ],
)
def test_error_names_the_invalid_argument(changes):
    with pytest.raises(rv.InputError, match=next(iter(changes))):
        rv.quantization(**{"boxes": [BOX]} | changes)
