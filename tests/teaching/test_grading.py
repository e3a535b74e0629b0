"""`check_implementation` on functions written as students write them, with loops of their own."""

import math
import re
from functools import partial

import numpy as np
import pytest

import roi_viz as rv
from tests.ops import reference_ops
from tests.ops.cases import ALL_VARIANTS


def pool_by_hand(
    plane, box, output_size, spatial_scale, round_corner=reference_ops.round_like_c, last=1, round_end=math.ceil,
    reduce=np.max, empty_value=0,
):  # fmt: skip
    x1, y1, x2, y2 = (round_corner(float(coordinate) * spatial_scale) for coordinate in box)
    height, width = max(y2 - y1 + last, 1), max(x2 - x1 + last, 1)
    values = np.zeros(output_size)
    for i, j in np.ndindex(output_size):
        top, bottom = y1 + i * height // output_size[0], y1 + round_end((i + 1) * height / output_size[0])
        left, right = x1 + j * width // output_size[1], x1 + round_end((j + 1) * width / output_size[1])
        cells = plane[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
        values[i, j] = reduce(cells) if cells.size or empty_value is None else empty_value
    return values


def check_plane_function(function, method="roi_pool", **options):
    return rv.check_implementation(function, method, signature="plane", **options)


def test_a_correct_function_passes():
    report = check_plane_function(pool_by_hand)
    assert report
    assert (report.failure_count, report.smallest_failure, report.mistakes) == (0, None, ())
    assert str(report) == "The function matches RoIPool on all 200 cases."


@pytest.mark.slow
@pytest.mark.parametrize(("method", "options"), ALL_VARIANTS)
def test_float64_loops_pass_for_every_method(method, options):
    def pool_with_loops(plane, box, *arguments):
        return reference_ops.pool_plane(method, plane.astype(float), box.tolist(), *arguments, **options)

    assert check_plane_function(pool_with_loops, method, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (partial(pool_by_hand, round_corner=round), ("half_to_even",)),
        (partial(pool_by_hand, round_corner=lambda value: math.floor(value + 0.5)), ("half_up",)),
        (partial(pool_by_hand, round_corner=int), ("truncated_corners",)),
        (partial(pool_by_hand, round_corner=math.floor), ("floored_corners",)),
        (partial(pool_by_hand, last=0), ("exclusive_corners",)),
        (partial(pool_by_hand, round_corner=round, last=0), ("half_to_even", "exclusive_corners")),
        (partial(pool_by_hand, round_end=math.floor), ("floored_bin_ends",)),
        (partial(pool_by_hand, reduce=np.mean), ("mean_not_maximum",)),
        (partial(pool_by_hand, reduce=partial(np.max, initial=0)), ("maximum_from_zero",)),
        (lambda plane, box, *rest: pool_by_hand(plane, box[[1, 0, 3, 2]], *rest), ("swapped_axes",)),
        (lambda plane, box, size, scale: pool_by_hand(plane, box, size[::-1], scale), ("swapped_output_size",)),
        (lambda *arguments: pool_by_hand(*arguments).T, ("transposed_output",)),
        (lambda plane, box, *rest: pool_by_hand(plane, [*box[:2], *box[:2] + box[2:]], *rest), ("width_height_boxes",)),
        (lambda plane, box, size, scale: pool_by_hand(plane, box, size, 1), ("ignored_scale",)),
        (lambda plane, box, size, scale: pool_by_hand(plane, box, size, 1 / scale), ("inverted_scale",)),
        (lambda plane, box, *rest: reference_ops.pool_plane("blocks", plane, box.tolist(), *rest), ("blocks",)),
        (lambda plane, box, *rest: reference_ops.pool_plane("sppnet", plane, box.tolist(), *rest), ("sppnet",)),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, tuple) else "",
)
def test_mistakes_are_named(function, expected):
    report = check_plane_function(function)
    assert not report
    assert report.mistakes == expected
    failure = report.smallest_failure
    np.testing.assert_array_equal(function(*failure.arguments.values()), failure.actual)
    np.testing.assert_array_equal(pool_by_hand(*failure.arguments.values()), failure.expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [({"aligned": True}, "aligned=True"), ({"sampling_ratio": 2}, "sampling_ratio=2"), ({"mode": "max"}, "mode='max'")],
)
def test_other_options_are_named(options, expected):
    report = rv.check_implementation(partial(rv.roi_align, **options), "roi_align")
    assert report.mistakes == tuple(options)
    assert f"It computes {expected}" in str(report)


def test_an_ignored_batch_index_is_named_although_the_function_mutates_the_boxes():
    def pool_first_image(input, boxes, *arguments):
        boxes[:, 0] = 0
        return rv.roi_pool(input, boxes, *arguments)

    assert rv.check_implementation(pool_first_image).mistakes == ("ignored_batch_index",)


def test_the_smallest_failure_can_be_followed_by_hand_and_depends_only_on_the_seed():
    function = partial(pool_by_hand, last=0)
    first, second, other = (check_plane_function(function, seed=seed) for seed in (0, 0, 1))
    assert first.smallest_failure.arguments["plane"].size <= 6
    assert str(first) == str(second) != str(other)


def test_a_mistake_is_named_beside_wrong_edge_cases():
    report = check_plane_function(partial(pool_by_hand, last=0, empty_value=-99))
    assert report.mistakes == ("exclusive_corners",)
    assert "empty bins" in report.diagnosis


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (partial(pool_by_hand, empty_value=None), "correct for boxes inside the map.*error = ValueError"),
        (partial(pool_by_hand, empty_value=np.nan), "correct for boxes inside the map.*nan"),
        (lambda plane, box: plane, r"called as function\(plane, box, output_size, spatial_scale\).*TypeError"),
        (lambda *arguments: None, "returned None"),
        (lambda *arguments: "text", "output must hold real numbers"),
        (lambda *arguments: pool_by_hand(*arguments)[None], r"shape \(1, \d, \d\), where \(\d, \d\)"),
        (lambda *arguments: pool_by_hand(*arguments) + 1, "no known convention"),
    ],
)
def test_failures_without_a_known_mistake_are_described(function, expected):
    report = check_plane_function(function)
    assert not report.passed and not report.mistakes
    assert re.search(expected, str(report), re.DOTALL)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"function": 3}, "callable"),
        ({"method": "roipool"}, "Choose one of: roi_pool"),
        ({"signature": "numpy"}, "torchvision, plane"),
        ({"seed": -1}, "seed"),
        ({"aligned": True}, "takes no options"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(rv.InputError, match=message):
        rv.check_implementation(**{"function": rv.roi_pool} | changes)
