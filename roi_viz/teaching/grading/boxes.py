"""The check of an IoU, NMS or box decoding function."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.box_coding import decode_boxes
from roi_viz.detection.iou import box_iou
from roi_viz.detection.nms import nms
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.i18n import gettext
from roi_viz.models.detectors.config import UNIT_WEIGHTS, DeltaWeights
from roi_viz.ops.arguments import to_numeric_array
from roi_viz.teaching.box_mistakes import simulate_decoding, simulate_iou, simulate_nms
from roi_viz.teaching.grading import box_cases, box_descriptions
from roi_viz.teaching.grading.report import (
    CASE_COUNT,
    MIN_DIAGNOSED_OUTPUTS,
    CaseResult,
    Diagnosis,
    ImplementationReport,
    StudentFunction,
    build_report,
    run_case,
)

TOLERANCE = 0.001  # absorbs float32 rounding, and an epsilon in a divisor
MAX_COMPARED_VALUE = 1e6


@dataclass(frozen=True, eq=False)
class BoxCase:
    """The arguments of one call, its correct result, and the result that given mistakes would have."""

    arguments: Mapping[str, object]
    expected: Array
    simulate_mistakes: Callable[[Collection[str]], Array]


@dataclass(frozen=True)
class BoxCheck:
    create_case: Callable[[np.random.Generator, float, bool, DeltaWeights], BoxCase]
    mistakes: Mapping[str, str]  # their descriptions by name
    signatures: Sequence[str] = ("torchvision", "single")
    has_weights: bool = False


def check_box_function(
    function: StudentFunction, method: str, signature: str, seed: int, options: Mapping[str, object]
) -> ImplementationReport:
    check, rng = BOX_CHECKS[method], np.random.default_rng(seed)
    is_single = get_choice({name: name == "single" for name in check.signatures}, signature, "signature")
    weights = _read_weights(method, options)
    cases = [check.create_case(rng, index / CASE_COUNT, is_single, weights) for index in range(CASE_COUNT)]
    cases.sort(key=lambda case: sum(np.asarray(value).size for value in case.arguments.values()))
    results = {case: run_case(function, case.arguments, case.expected, TOLERANCE) for case in cases}
    report = build_report(method, [*results.values()], partial(_diagnose_values, check, results))
    if "single" in check.signatures and not is_single and not any(result.passed for result in results.values()):
        advice = gettext('Its arguments have one row for each box. If it takes single boxes, pass signature="single".')
        return report if report.mistakes else replace(report, diagnosis=f"{report.diagnosis}\n{advice}")
    return report


def _read_weights(method: str, options: Mapping[str, object]) -> DeltaWeights:
    for option in options:
        if not BOX_CHECKS[method].has_weights:
            raise InputError(
                "Unknown option {option}: method {method} takes no options.",
                option=quote_value(option),
                method=quote_value(method),
            )
        get_choice({"weights": None}, option, "option")
    value = options.get("weights", UNIT_WEIGHTS)
    weights = to_numeric_array(value, "weights")
    if weights.shape != (4,) or not ((weights >= 0.01) & (weights <= 100)).all():
        raise InputError("weights must be four numbers from 0.01 to 100, not {value}.", value=quote_value(value))
    x_weight, y_weight, width_weight, height_weight = map(float, weights)
    return x_weight, y_weight, width_weight, height_weight


def _diagnose_values(check: BoxCheck, results: Mapping[BoxCase, CaseResult]) -> Diagnosis:
    # Failures come first: they rule out a wrong explanation soonest.
    ordered = sorted(results.items(), key=lambda item: item[1].passed)
    outputs = [(case, result.actual) for case, result in ordered if result.actual is not None]
    if len(outputs) < MIN_DIAGNOSED_OUTPUTS or results[outputs[0][0]].passed:
        return (), []
    if outputs[0][1].dtype == bool:
        return (), [gettext("It returns booleans. Return the indices of the kept boxes, the highest score first.")]
    if outputs[0][1].ndim != outputs[0][0].expected.ndim:
        sentence = gettext("Its output has the shape {actual}, where {expected} is expected.")
        return (), [sentence.format(actual=outputs[0][1].shape, expected=outputs[0][0].expected.shape)]
    for names in chain(combinations(check.mistakes, 1), combinations(check.mistakes, 2)):
        if all(_matches_simulation(actual, case.simulate_mistakes(names)) for case, actual in outputs):
            return names, [gettext(check.mistakes[name]) for name in names]
    return (), []


def _matches_simulation(actual: Array, simulated: Array) -> bool:
    """Compare the values below `MAX_COMPARED_VALUE`: functions differ in how they handle a zero divisor or overflow."""
    if actual.shape != simulated.shape:
        return False
    return bool((np.isclose(actual, simulated, 1e-4, TOLERANCE) | ~(abs(simulated) < MAX_COMPARED_VALUE)).all())


def _create_iou_case(rng: np.random.Generator, difficulty: float, is_single: bool, _weights: DeltaWeights) -> BoxCase:
    first, second = box_cases.generate_iou_case(rng, difficulty, is_single)
    case = BoxCase({"boxes1": first, "boxes2": second}, box_iou(first, second), partial(simulate_iou, first, second))
    return _remove_batch_axes(case, {"box1": first[0], "box2": second[0]}) if is_single else case


def _create_nms_case(rng: np.random.Generator, difficulty: float, _is_single: bool, _weights: DeltaWeights) -> BoxCase:
    boxes, scores, threshold = box_cases.generate_nms_case(rng, difficulty)
    arguments = {"boxes": boxes, "scores": scores, "iou_threshold": threshold}
    return BoxCase(arguments, nms(boxes, scores, threshold), partial(simulate_nms, boxes, scores, threshold))


def _create_decoding_case(
    rng: np.random.Generator, difficulty: float, is_single: bool, weights: DeltaWeights
) -> BoxCase:
    deltas, anchors = box_cases.generate_decoding_case(rng, difficulty, is_single)
    deltas *= np.array(weights, np.float32)
    case = BoxCase(
        {"deltas": deltas, "anchors": anchors},
        decode_boxes(deltas, anchors, weights),
        partial(simulate_decoding, deltas, anchors, weights=weights),
    )
    return _remove_batch_axes(case, {"deltas": deltas[0], "anchor": anchors[0]}) if is_single else case


def _remove_batch_axes(case: BoxCase, arguments: Mapping[str, object]) -> BoxCase:
    return BoxCase(arguments, case.expected.squeeze(), lambda mistakes: case.simulate_mistakes(mistakes).squeeze())


BOX_CHECKS = {
    "box_iou": BoxCheck(_create_iou_case, box_descriptions.IOU_MISTAKES),
    "nms": BoxCheck(_create_nms_case, box_descriptions.NMS_MISTAKES, signatures=("torchvision",)),
    "decode_boxes": BoxCheck(_create_decoding_case, box_descriptions.DECODING_MISTAKES, has_weights=True),
}
