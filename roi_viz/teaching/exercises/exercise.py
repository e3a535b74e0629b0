"""One practice problem, and the grading of an answer to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal, override

from roi_viz.detection.average_precision import PrecisionRecallCurve
from roi_viz.errors import InputError
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.teaching.exercises.answers import LETTERS, Answer, parse_integer_answer
from roi_viz.teaching.exercises.box_figure import BoxFigure

TOLERANCE = 0.00501  # an answer may be rounded to two decimals


@dataclass(frozen=True)
class Misconception:
    """The wrong answer that a known mistake or another convention gives."""

    answer: Answer
    explanation: str


@dataclass(frozen=True)
class Grade:
    is_correct: bool
    explanations: Sequence[str] = ()  # of the misconceptions that give this answer


@dataclass(frozen=True, eq=False)
class Exercise:
    """A problem with its solution. Its texts are in the language that was current when it was generated.

    Attributes:
        hint: the rule to apply. It does not contain the answer.
        working: the solution, one step a sentence.
        answer_template: the answer's notation, with a placeholder for each of `answer_names`.
        decimal_count: the decimals to which the displayed answer is rounded.
        figure: what the figure shows: `roi`'s box on an empty map, on its values, the same with a gradient, or
            `roi`'s single sample. Empty if the problem has no `roi`.
        diagram: for a problem without `roi`, the (title, size) of each processing step.
        table: values that the question refers to. The first row holds the headings.
        curve: drawn with the working, in place of `box_figure`.
    """

    question: str
    answer: Answer
    hint: str
    working: Sequence[str]
    misconceptions: Sequence[Misconception]
    parse_answer: Callable[[str], Answer] = parse_integer_answer
    answer_names: Sequence[str] = ("value",)
    answer_template: str = "{value}"
    decimal_count: int = 6
    figure: Literal["", "box", "values", "gradient", "sample"] = ""
    roi: PooledRoI | None = None
    bin_index: int = 0
    diagram: Sequence[tuple[str, str]] = ()
    box_figure: BoxFigure | None = None
    table: Sequence[Sequence[str]] = ()
    curve: PrecisionRecallCurve | None = None

    def format_answer(self) -> str:
        """Return the correct answer in the question's notation."""
        return self._fill_template([f"{round(number, self.decimal_count):g}" for number in self.answer])

    def format_blank_answer(self, gap: str = "…") -> str:
        """Return the answer's notation with `gap` for each number."""
        return self._fill_template([gap] * len(self.answer_names))

    def grade_answer(self, text: str) -> Grade:
        """Grade a typed answer, or raise `InputError` if it does not hold as many numbers as the question asks for."""
        numbers = self.parse_answer(text)
        if len(numbers) != len(self.answer):
            if len(self.answer) == 1:
                raise InputError("The answer is one number. This attempt was not counted.")
            raise InputError(
                "The answer is {count} numbers, as in “{notation}”. This attempt was not counted.",
                count=len(self.answer),
                notation=self.format_blank_answer(),
            )
        if _is_close(numbers, self.answer):
            return Grade(True)
        return Grade(False, [known.explanation for known in self.misconceptions if _is_close(numbers, known.answer)])

    def _fill_template(self, texts: Sequence[str]) -> str:
        return self.answer_template.format_map(dict(zip(self.answer_names, texts, strict=True)))


class SelectionExercise(Exercise):
    """A problem whose answer is a set of `LETTERS`, held as 1 or 0 for each. Its notation hides how many there are."""

    @override
    def format_answer(self) -> str:
        return ", ".join(compress(LETTERS, self.answer))

    @override
    def grade_answer(self, text: str) -> Grade:
        if not self.parse_answer(text):
            raise InputError("The answer is a list of letters from A to E, as in “A, B”. This attempt was not counted.")
        return super().grade_answer(text)


def are_distinguishable(first: float, second: float) -> bool:
    """Return whether no typed number is accepted as both `first` and `second`."""
    return abs(first - second) > 2 * TOLERANCE


def _is_close(actual: Answer, expected: Answer) -> bool:
    return all(abs(first - second) <= TOLERANCE for first, second in zip(actual, expected, strict=True))
