"""One practice problem, and the grading of an answer to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from roi_viz.errors import InputError
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.teaching.exercises.answers import Answer, parse_integer_answer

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
        figure: what the figure shows: `roi`'s box on an empty map, on its values, the same with a gradient, or
            `roi`'s single sample. Empty if the problem has no `roi`.
        diagram: for a problem without `roi`, the (title, size) of each processing step.
    """

    question: str
    answer: Answer
    hint: str
    working: Sequence[str]
    misconceptions: Sequence[Misconception]
    parse_answer: Callable[[str], Answer] = parse_integer_answer
    answer_names: Sequence[str] = ("value",)
    answer_template: str = "{value}"
    figure: Literal["", "box", "values", "gradient", "sample"] = ""
    roi: PooledRoI | None = None
    bin_index: int = 0
    diagram: Sequence[tuple[str, str]] = ()

    def format_answer(self) -> str:
        """Return the correct answer in the question's notation."""
        return self._fill_template([f"{number:g}" for number in self.answer])

    def format_blank_answer(self, gap: str = "…") -> str:
        """Return the answer's notation with `gap` for each number."""
        return self._fill_template([gap] * len(self.answer))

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


def _is_close(actual: Answer, expected: Answer) -> bool:
    return all(abs(first - second) <= TOLERANCE for first, second in zip(actual, expected, strict=True))
