"""The entry point, which validates its arguments and selects the check."""

from numbers import Integral

from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.ops.methods import METHODS, POSITION_SENSITIVE_METHODS
from roi_viz.teaching.grading.boxes import BOX_CHECKS, check_box_function
from roi_viz.teaching.grading.pooling import check_pooling_function
from roi_viz.teaching.grading.report import ImplementationReport, StudentFunction

CHECKERS = {
    **dict.fromkeys(METHODS | POSITION_SENSITIVE_METHODS, check_pooling_function),
    **dict.fromkeys(BOX_CHECKS, check_box_function),
}


def check_implementation(
    function: StudentFunction,
    method: str = "roi_pool",
    *,
    signature: str = "torchvision",
    seed: int = 0,
    **options: object,
) -> ImplementationReport:
    """Run a pooling, IoU, NMS or box decoding function on seeded cases, and diagnose how it differs from `method`.

    Args:
        function: receives positional arguments; its arrays are float32 NumPy arrays.
        method: the reference: one of the nine single-plane methods, "ps_roi_pool", "ps_roi_align", "box_iou", "nms"
            or "decode_boxes".
        signature: with "torchvision", `function` takes `(input, boxes, output_size, spatial_scale)` for pooling,
            `(boxes1, boxes2)` for "box_iou", `(boxes, scores, iou_threshold)` for "nms" and `(deltas, anchors)` for
            "decode_boxes". With "plane", a pooling function takes one H×W plane and one box, and returns h×w. With
            "single", an IoU function takes two boxes, and a decoding function four deltas and one anchor.
        seed: selects the cases.
        options: the options of the reference, such as `aligned` or `weights`. They are not passed to `function`.

    Returns:
        A report with `passed`, `smallest_failure`, `mistakes` and `diagnosis`.
    """
    if not callable(function):
        raise InputError("function must be callable, not {value}.", value=quote_value(function))
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError("seed must be a non-negative integer, not {value}.", value=quote_value(seed))
    return get_choice(CHECKERS, method, "method")(function, method, signature, seed, options)
