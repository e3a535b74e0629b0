"""`check_implementation` on IoU, NMS and decoding functions written as students write them, with loops of their own."""

import math
import re
from functools import partial

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.teaching.grading.boxes import BOX_CHECKS


def compute_iou(
    first, second, extra=0, area_extra=0, inner=max, outer=min, multiply=lambda w, h: max(w, 0) * max(h, 0),
    get_divisor=lambda area1, area2, shared: area1 + area2 - shared,
):  # fmt: skip
    first, second = [*map(float, first)], [*map(float, second)]
    shared = multiply(*(outer(first[i + 2], second[i + 2]) - inner(first[i], second[i]) + extra for i in (0, 1)))
    areas = [(x2 - x1 + area_extra) * (y2 - y1 + area_extra) for x1, y1, x2, y2 in (first, second)]
    return shared / (get_divisor(*areas, shared) or 1e-9)


def compute_iou_matrix(boxes1, boxes2, compute_pair=compute_iou):
    return np.array([[compute_pair(first, second) for second in boxes2] for first in boxes1])


def divide_by_enclosing_box(first, second):
    area = math.prod(max(first[i + 2], second[i + 2]) - min(first[i], second[i]) for i in (0, 1))
    return compute_iou(first, second, get_divisor=lambda *areas: area)


def convert_from_xywh(box):
    return [*box[:2], *box[:2] + box[2:]]


def convert_from_center(box):
    return [*box[:2] - box[2:] / 2, *box[:2] + box[2:] / 2]


def suppress_boxes(boxes, scores, threshold, iou=compute_iou, is_kept=lambda iou, threshold: iou <= threshold):
    remaining, kept = list(np.argsort(scores)[::-1]), []
    while remaining:
        kept.append(best := remaining.pop(0))
        remaining = [index for index in remaining if is_kept(iou(boxes[best], boxes[index]), threshold)]
    return kept


def suppress_in_one_pass(boxes, scores, threshold, list_suppressors):
    order, kept = list(np.argsort(-scores)), []
    for rank, index in enumerate(order):
        if all(compute_iou(boxes[other], boxes[index]) <= threshold for other in list_suppressors(order[:rank], kept)):
            kept.append(index)
    return kept


def decode_box(
    deltas, anchor, extra=0, get_size=lambda size, delta: size * math.exp(delta),
    get_center=lambda start, size, new_size, delta: start + size / 2 + delta * size,
    get_pair=lambda center, size: (center - size / 2, center + size / 2),
):  # fmt: skip
    pairs = []
    for axis in (0, 1):
        size = anchor[axis + 2] - anchor[axis] + extra
        new_size = get_size(size, deltas[axis + 2])
        pairs.append(get_pair(get_center(anchor[axis], size, new_size, deltas[axis]), new_size))
    return np.transpose(pairs).ravel()


WEIGHTS = np.array([10, 10, 5, 5])
IOU_FUNCTIONS = {
    "inclusive_corners": partial(compute_iou, extra=1, area_extra=1),
    "inclusive_intersection": partial(compute_iou, extra=1),
    "width_height_boxes": lambda *boxes: compute_iou(*map(convert_from_xywh, boxes)),
    "center_size_boxes": lambda *boxes: compute_iou(*map(convert_from_center, boxes)),
    "unclamped_intersection": partial(compute_iou, multiply=lambda w, h: w * h),
    "clamped_product": partial(compute_iou, multiply=lambda w, h: max(w * h, 0)),
    "absolute_intersection": partial(compute_iou, multiply=lambda w, h: abs(w * h)),
    "swapped_min_max": partial(compute_iou, inner=min, outer=max),
    "summed_areas": partial(compute_iou, get_divisor=lambda area1, area2, _: area1 + area2),
    "enclosing_box": divide_by_enclosing_box,
    "first_area": partial(compute_iou, get_divisor=lambda area1, area2, _: area1),
    "second_area": partial(compute_iou, get_divisor=lambda area1, area2, _: area2),
    "smaller_area": partial(compute_iou, get_divisor=lambda area1, area2, _: min(area1, area2)),
    "dice": partial(compute_iou, get_divisor=lambda area1, area2, _: (area1 + area2) / 2),
    "inclusive_corners+summed_areas": partial(
        compute_iou, extra=1, area_extra=1, get_divisor=lambda area1, area2, _: area1 + area2
    ),
}
NMS_FUNCTIONS = {
    "inclusive_threshold": partial(suppress_boxes, is_kept=lambda iou, threshold: iou < threshold),
    "inverted_threshold": partial(suppress_boxes, is_kept=lambda iou, threshold: iou > threshold),
    "dropped_boxes_suppress": partial(suppress_in_one_pass, list_suppressors=lambda better, kept: better),
    "best_box_only": partial(suppress_in_one_pass, list_suppressors=lambda better, kept: kept[:1]),
    "last_box_only": partial(suppress_in_one_pass, list_suppressors=lambda better, kept: kept[-1:]),
    "ignored_scores": lambda boxes, scores, threshold: suppress_boxes(boxes, -np.arange(len(boxes)), threshold),
    "ascending_scores": lambda boxes, scores, threshold: suppress_boxes(boxes, -scores, threshold),
    "sorted_positions": lambda boxes, scores, threshold: suppress_boxes(
        boxes[np.argsort(-scores)], -np.sort(-scores), threshold
    ),
    "index_order": lambda *arguments: sorted(suppress_boxes(*arguments)),
    "inclusive_threshold+inclusive_corners": partial(
        suppress_boxes, iou=IOU_FUNCTIONS["inclusive_corners"], is_kept=lambda iou, threshold: iou < threshold
    ),
    **{
        name: partial(suppress_boxes, iou=IOU_FUNCTIONS[name])
        for name in ("inclusive_corners", "unclamped_intersection", "summed_areas", "second_area")
    },
}
DECODING_FUNCTIONS = {
    "box_head_weights": lambda deltas, anchor: decode_box(deltas / WEIGHTS, anchor),
    "unscaled_shift": partial(decode_box, get_center=lambda start, size, _, delta: start + size / 2 + delta),
    "shift_by_new_size": partial(decode_box, get_center=lambda start, size, new, delta: start + size / 2 + delta * new),
    "shifted_corner": partial(decode_box, get_center=lambda start, size, new, delta: start + delta * size + new / 2),
    "corner_as_center": partial(decode_box, get_center=lambda start, size, _, delta: start + delta * size),
    "missing_exp": partial(decode_box, get_size=lambda size, delta: size * delta),
    "linear_scale": partial(decode_box, get_size=lambda size, delta: size + size * delta),
    "unscaled_size": partial(decode_box, get_size=lambda size, delta: math.exp(delta)),
    "unhalved_size": partial(decode_box, get_pair=lambda center, size: (center - size, center + size)),
    "center_size_output": partial(decode_box, get_pair=lambda center, size: (center, size)),
    "width_height_output": partial(decode_box, get_pair=lambda center, size: (center - size / 2, size)),
    "swapped_axes": lambda deltas, anchor: decode_box(deltas[[1, 0, 3, 2]], anchor),
    "inclusive_anchors": partial(decode_box, extra=1),
    "inclusive_corners": lambda deltas, anchor: decode_box(deltas, anchor, extra=1) - (0, 0, 1, 1),
    "width_height_boxes": lambda deltas, anchor: decode_box(deltas, convert_from_xywh(anchor)),
    "center_size_boxes": lambda deltas, anchor: decode_box(deltas, convert_from_center(anchor)),
}


@pytest.mark.parametrize(
    ("function", "method", "options"),
    [
        (compute_iou, "box_iou", {"signature": "single"}),
        (partial(compute_iou, get_divisor=lambda a, b, c: a + b - c + 1e-6), "box_iou", {"signature": "single"}),
        (compute_iou_matrix, "box_iou", {}),
        (suppress_boxes, "nms", {}),
        (decode_box, "decode_boxes", {"signature": "single"}),
        (
            lambda deltas, anchors: [*map(decode_box, deltas / WEIGHTS, anchors, strict=True)],
            "decode_boxes",
            {"weights": WEIGHTS},
        ),
    ],
)
def test_a_correct_function_passes(function, method, options):
    for seed in range(2):
        report = rv.check_implementation(function, method, seed=seed, **options)
        assert report and str(report) == f"The function matches {method} on all 200 cases."


@pytest.mark.torch
def test_torchvision_passes():
    import torch
    from torchvision import ops
    from torchvision.models.detection._utils import BoxCoder

    def check_tensor_function(function, method, **options):
        return rv.check_implementation(lambda *values: function(*map(torch.tensor, values)), method, **options)

    assert check_tensor_function(ops.box_iou, "box_iou")
    assert check_tensor_function(ops.nms, "nms")
    for weights in ((1, 1, 1, 1), (10, 10, 5, 5)):
        assert check_tensor_function(BoxCoder(weights).decode_single, "decode_boxes", weights=weights)


@pytest.mark.parametrize(
    ("method", "signature", "names", "function", "reference"),
    [
        pytest.param(method, signature, names, function, reference, id=f"{method}-{names}")
        for method, signature, functions, reference in [
            ("box_iou", "single", IOU_FUNCTIONS, compute_iou),
            ("nms", "torchvision", NMS_FUNCTIONS, suppress_boxes),
            ("decode_boxes", "single", DECODING_FUNCTIONS, decode_box),
        ]
        for names, function in functions.items()
    ],
)
def test_mistakes_are_named(method, signature, names, function, reference):
    report = rv.check_implementation(function, method, signature=signature)
    assert not report and "+".join(report.mistakes) == names
    assert all(BOX_CHECKS[method].mistakes[name] in str(report) for name in report.mistakes)
    failure = report.smallest_failure
    np.testing.assert_allclose(function(*failure.arguments.values()), failure.actual)
    np.testing.assert_allclose(reference(*failure.arguments.values()), failure.expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(1, 5))
def test_nms_cases_expose_boxes_that_lie_apart_on_both_axes(seed):
    report = rv.check_implementation(NMS_FUNCTIONS["unclamped_intersection"], "nms", seed=seed)
    assert report.failure_count >= 10


def test_mistakes_of_a_matrix_function_are_named():
    assert rv.check_implementation(lambda *boxes: compute_iou_matrix(*boxes).T, "box_iou").mistakes == (
        "transposed_output",
    )
    function = partial(compute_iou_matrix, compute_pair=IOU_FUNCTIONS["clamped_product"])
    assert rv.check_implementation(function, "box_iou").mistakes == ("clamped_product",)


@pytest.mark.parametrize(("factors", "expected"), [(1, "ignored_weights"), (WEIGHTS, "multiplied_weights")])
def test_misapplied_weights_are_named(factors, expected):
    report = rv.check_implementation(
        lambda deltas, anchor: decode_box(deltas * factors, anchor), "decode_boxes", signature="single", weights=WEIGHTS
    )
    assert report.mistakes == (expected,)


@pytest.mark.parametrize(
    ("function", "method", "expected"),
    [
        (lambda boxes, *rest: np.isin(range(len(boxes)), suppress_boxes(boxes, *rest)), "nms", "returns booleans"),
        (lambda boxes, *rest: boxes[suppress_boxes(boxes, *rest)], "nms", r"shape \(0, 4\), where \(0,\)"),
        (lambda boxes, scores, *rest: scores.max() and suppress_boxes(boxes, scores, *rest), "nms", "raises an exc"),
        (lambda boxes, scores: [], "nms", r"called as function\(boxes, scores, iou_threshold\)"),
        (compute_iou, "box_iou", 'signature="single"'),
        (decode_box, "decode_boxes", 'signature="single"'),
        (lambda *boxes: compute_iou_matrix(*boxes) ** 2, "box_iou", "no known convention"),
        (lambda deltas, anchors: anchors * np.nan, "decode_boxes", "no known convention"),
    ],
)
def test_failures_without_a_known_mistake_are_described(function, method, expected):
    report = rv.check_implementation(function, method)
    assert not report and not report.mistakes
    assert re.search(expected, report.diagnosis)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("iou", {}, "box_iou, nms, decode_boxes"),
        ("box_iou", {"signature": "plane"}, "torchvision, single"),
        ("nms", {"signature": "single"}, "Choose one of: torchvision"),
        ("nms", {"weights": WEIGHTS}, "takes no options"),
        ("decode_boxes", {"aligned": True}, "Choose one of: weights"),
        ("decode_boxes", {"weights": (1, 1, 0, 1)}, "four numbers"),
        ("decode_boxes", {"weights": 10}, "four numbers"),
        ("decode_boxes", {"weights": "ten"}, "real numbers"),
    ],
)
def test_bad_arguments_are_named(method, options, message):
    with pytest.raises(rv.InputError, match=message):
        rv.check_implementation(suppress_boxes, method, **options)
