"""The check of a pooling function."""

from collections.abc import Mapping, Sequence

import numpy as np

from roi_viz.arrays import Array
from roi_viz.errors import get_choice
from roi_viz.i18n import gettext
from roi_viz.ops.methods import METHODS, POSITION_SENSITIVE_METHODS, Method, set_options
from roi_viz.teaching.grading.pooling_cases import TOLERANCE, Case, generate_cases
from roi_viz.teaching.grading.pooling_mistakes import find_mistakes
from roi_viz.teaching.grading.report import (
    MIN_DIAGNOSED_OUTPUTS,
    CaseResult,
    Diagnosis,
    ImplementationReport,
    StudentFunction,
    build_report,
    run_case,
)


def check_pooling_function(
    function: StudentFunction, method: str, signature: str, seed: int, options: Mapping[str, object]
) -> ImplementationReport:
    has_one_plane = get_choice({"torchvision": False, "plane": True}, signature, "signature")
    methods = METHODS if has_one_plane else METHODS | POSITION_SENSITIVE_METHODS
    reference = set_options(get_choice(methods, method, "method"), options)
    results = {
        case: _run_pooling_case(function, case, expected, has_one_plane)
        for case, expected in generate_cases(reference, seed, has_one_plane)
    }
    return build_report(reference.label, [*results.values()], lambda: _diagnose_values(reference, results))


def _run_pooling_case(function: StudentFunction, case: Case, expected: Array, has_one_plane: bool) -> CaseResult:
    if has_one_plane:
        arrays, expected = {"plane": case.input[0, 0], "box": case.boxes[0, 1:]}, expected[0, 0]
    else:
        arrays = {"input": case.input, "boxes": case.boxes}
    arguments = {**arrays, "output_size": case.output_size, "spatial_scale": case.spatial_scale}
    return run_case(function, arguments, expected, TOLERANCE)


def _diagnose_values(method: Method, results: Mapping[Case, CaseResult]) -> Diagnosis:
    returned = [case for case, result in results.items() if result.actual is not None]
    ordinary = [case for case in returned if case.is_ordinary]
    edge_cases = gettext("Check the boxes that leave the map or are smaller than a cell, and the empty bins (value 0).")
    for subset in (returned, ordinary):
        can_diagnose = len(subset) >= MIN_DIAGNOSED_OUTPUTS and not all(results[case].passed for case in subset)
        if can_diagnose and (mistakes := find_mistakes(method, _list_outputs(subset, results))):
            sentences = [mistake.description for mistake in mistakes]
            explains_all = len(subset) == len(results)
            return tuple(mistake.name for mistake in mistakes), sentences + ([] if explains_all else [edge_cases])
    if all(result.passed for case, result in results.items() if case.is_ordinary):
        return (), [gettext("It is correct for boxes inside the map."), edge_cases]
    return (), []


def _list_outputs(cases: Sequence[Case], results: Mapping[Case, CaseResult]) -> list[tuple[Case, Array]]:
    """Return each case with its K×C×h×w output. Failures come first: they rule out a wrong explanation soonest."""
    ordered = sorted(cases, key=lambda case: results[case].passed)
    return [(case, np.array(results[case].actual, ndmin=4)) for case in ordered]
