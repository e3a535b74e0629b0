"""One call of a student's function, and the report on all calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import gettext
from roi_viz.ops.arguments import to_numeric_array

CASE_COUNT = 200
MIN_DIAGNOSED_OUTPUTS = 20  # fewer outputs would fit a wrong explanation too

type StudentFunction = Callable[..., object]
type Diagnosis = tuple[tuple[str, ...], list[str]]  # the names of the recognized mistakes, and the sentences


@dataclass(frozen=True, eq=False)
class CaseResult:
    """One call of the function. `arguments` and `expected` are in the function's own signature."""

    arguments: Mapping[str, object]
    expected: Array
    actual: Array | None  # None if there is an `error`
    error: Exception | None
    passed: bool

    def __str__(self) -> str:
        outcome = {"actual": self.actual} if self.error is None else {"error": self.error}
        return "\n".join(map(_format_assignment, {**self.arguments, "expected": self.expected, **outcome}.items()))


@dataclass(frozen=True, eq=False, repr=False)
class ImplementationReport:
    """The result of `check_implementation`. It is true if all cases passed, and prints as a readable report."""

    reference_label: str
    case_count: int
    failure_count: int
    smallest_failure: CaseResult | None
    mistakes: tuple[str, ...]  # the identifiers of the recognized mistakes, such as "half_to_even"
    diagnosis: str  # the same in words, or what the failures have in common; empty if all cases passed

    @property
    def passed(self) -> bool:
        return not self.failure_count

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        counts = {"method": self.reference_label, "count": self.case_count, "failure_count": self.failure_count}
        if self.smallest_failure is None:
            return gettext("The function matches {method} on all {count} cases.").format(**counts)
        summary = gettext("The function differs from {method} on {failure_count} of {count} cases.").format(**counts)
        return "\n".join([summary, self.diagnosis, gettext("The smallest failing case:"), str(self.smallest_failure)])


def run_case(
    function: StudentFunction, arguments: Mapping[str, object], expected: Array, tolerance: float
) -> CaseResult:
    """Call `function` with the values of `arguments`, by position. An exception makes a failed case."""
    try:
        # Copies, because changing the boxes in place is a common and harmless habit.
        output = function(*(value.copy() if isinstance(value, np.ndarray) else value for value in arguments.values()))
        if output is None:
            raise InputError("The function returned None. It must return its result.")
        actual = to_numeric_array(output, "output")
    except Exception as error:
        return CaseResult(arguments, expected, None, error, False)
    if expected.dtype.kind == "f":
        actual = actual.astype(np.float64)
    return CaseResult(arguments, expected, actual, None, are_arrays_close(actual, expected, tolerance))


def are_arrays_close(actual: Array, expected: Array, tolerance: float) -> bool:
    return actual.shape == expected.shape and bool((np.abs(actual - expected) <= tolerance).all())


def build_report(
    reference_label: str, results: Sequence[CaseResult], diagnose_values: Callable[[], Diagnosis]
) -> ImplementationReport:
    """Return the report on `results`, which are simplest first.

    Args:
        diagnose_values: called if a case failed and the function's outputs can be compared with the reference's.
    """
    failures = [result for result in results if not result.passed]
    if not failures:
        return ImplementationReport(reference_label, len(results), 0, None, (), "")
    shapes = [(result.actual.shape, result.expected.shape) for result in results if result.actual is not None]
    mistakes: tuple[str, ...] = ()
    if not shapes:
        call = f"function({', '.join(results[0].arguments)})"
        sentences = [gettext("It gives no values for any case. It is called as {call}.").format(call=call)]
    elif all(len(actual) != len(expected) for actual, expected in shapes):
        sentence = gettext("Its output has the shape {actual}, where {expected} is expected.")
        sentences = [sentence.format(actual=shapes[0][0], expected=shapes[0][1])]
    else:
        mistakes, sentences = diagnose_values()
    if not sentences and all(result.actual is None for result in failures):
        sentences = [gettext("The values that it returns are correct, but it raises an exception on other cases.")]
    diagnosis = "\n".join(sentences) or gettext("Its values match no known convention or mistake.")
    return ImplementationReport(reference_label, len(results), len(failures), failures[0], mistakes, diagnosis)


def _format_assignment(item: tuple[str, object]) -> str:
    name, value = item
    if isinstance(value, Exception):
        return f"{name} = {type(value).__name__}({str(value)!r})"
    if not isinstance(value, np.ndarray):
        return f"{name} = {value!r}"
    prefix = f"{name} = "
    return prefix + np.array2string(value, separator=", ", prefix=prefix, precision=4, suppress_small=True)
