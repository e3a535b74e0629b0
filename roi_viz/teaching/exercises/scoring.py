"""The record of a student's results, compact enough for a link."""

import re
from collections.abc import Mapping
from enum import StrEnum

from roi_viz.errors import InputError
from roi_viz.teaching.exercises.catalog import KINDS

MAX_RESULT_COUNT = 300

type ProblemKey = tuple[str, int]  # kind and number, which identify a problem of one seed in every topic
type Results = Mapping[ProblemKey, Outcome]


class Outcome(StrEnum):
    """The state of a problem. Only `CORRECT` earns a point, so neither guessing nor the working does."""

    CORRECT = "c"  # at the first attempt
    WRONG = "w"
    CORRECTED = "l"  # at a later attempt
    REVEALED = "r"


def record_outcome(results: Results, key: ProblemKey, outcome: Outcome) -> Results:
    """Return the latest `MAX_RESULT_COUNT` results, with this one. A solved or revealed problem keeps its outcome."""
    previous = results.get(key)
    if previous not in (None, Outcome.WRONG):
        return results
    if previous and outcome is Outcome.CORRECT:
        outcome = Outcome.CORRECTED
    return dict(list({**results, key: outcome}.items())[-MAX_RESULT_COUNT:])


def count_outcomes(results: Results, outcome: Outcome) -> int:
    return list(results.values()).count(outcome)


def format_results(results: Results) -> str:
    """Return text such as `box1c,cells2w`: each problem's kind, number and outcome."""
    return ",".join(f"{kind}{number}{outcome}" for (kind, number), outcome in results.items())


def parse_results(text: str) -> Results:
    """Read the text that `format_results` writes."""
    results = {}
    for entry in filter(None, text.split(",")[-MAX_RESULT_COUNT:]):
        match = re.fullmatch(f"({'|'.join(KINDS)})([0-9]{{1,5}})([{''.join(Outcome)}])", entry)
        if not match:
            raise InputError("The score in this link is damaged, so it starts again from 0.")
        results[match[1], int(match[2])] = Outcome(match[3])
    return results
