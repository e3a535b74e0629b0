"""The link parameters of Practice, and the changes that answering a problem makes to them."""

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.pages import codecs
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.text import Changes
from roi_viz.teaching.exercises.catalog import MAX_SEED, TOPICS, generate_exercise, get_exercise_kind
from roi_viz.teaching.exercises.exercise import Exercise
from roi_viz.teaching.exercises.scoring import (
    Outcome,
    ProblemKey,
    Results,
    format_results,
    parse_results,
    record_outcome,
)

MAX_PROBLEM_NUMBER = 10**4


def get_topic(state: AppState) -> str:
    """Return the state's key in `TOPICS`.

    A link without a topic numbers its problems as `basics` does. The first five of `all` are the same problems, so
    a student who starts there goes on to the other kinds.
    """
    return state[TOPIC] or ("all" if state[PROBLEM] <= len(TOPICS["basics"].kinds) else "basics")


def get_problem_key(state: AppState) -> ProblemKey:
    return get_exercise_kind(get_topic(state), state[PROBLEM]), state[PROBLEM]


def generate_current_exercise(state: AppState) -> Exercise:
    return generate_exercise(state[SEED], state[PROBLEM], get_topic(state))


def build_outcome_changes(state: AppState, outcome: Outcome) -> Changes:
    """Return the changes that record `outcome` for the current problem."""
    return {RESULTS.name: format_results(record_outcome(state[RESULTS], get_problem_key(state), outcome))}


def build_problem_changes(topic: str, number: int) -> Changes:
    """Return the changes that open a problem."""
    return {TOPIC.name: topic, PROBLEM.name: str(number), ANSWER.name: "", HINT.name: "0"}


def _open_problem(state: AppState, _key: str, text: str) -> Changes:
    return build_problem_changes(get_topic(state), PROBLEM.codec.parse(text))


def _submit_answer(state: AppState, _key: str, text: str) -> Changes:
    exercise, text = generate_current_exercise(state), ANSWER.codec.parse(text)
    try:
        grade = exercise.grade_answer(text)
    except InputError:
        return {ANSWER.name: text}  # the page explains why it is not counted
    return {ANSWER.name: text, **build_outcome_changes(state, Outcome.CORRECT if grade.is_correct else Outcome.WRONG)}


ANSWER = Parameter("answer", mark_message("Your answer"), "", codecs.create_text_codec(200), edit=_submit_answer)
HINT = Parameter("hint", mark_message("Hint"), False, codecs.FLAG_CODEC)
RESULTS: Parameter[Results] = Parameter(
    "results", mark_message("Score"), {}, codecs.Codec(parse_results, format_results)
)
PROBLEM = Parameter(
    "problem",
    mark_message("Problem"),
    1,
    codecs.create_integer_codec(1, MAX_PROBLEM_NUMBER),
    resets=(ANSWER, HINT),
    edit=_open_problem,
)
TOPIC = Parameter("topic", mark_message("Topic"), "", codecs.create_choice_codec(("", *TOPICS)))
SEED = Parameter(
    "seed", mark_message("Seed"), 1, codecs.create_integer_codec(0, MAX_SEED), resets=(PROBLEM, ANSWER, HINT, RESULTS)
)
STUDENT_COUNT = Parameter(
    "students", mark_message("Students"), 30, codecs.create_integer_codec(1, limits.MAX_WORKSHEET_STUDENTS)
)
PROBLEM_COUNT = Parameter(
    "problems",
    mark_message("Problems on a sheet"),
    len(TOPICS["all"].kinds),
    codecs.create_integer_codec(1, limits.MAX_WORKSHEET_PROBLEMS),
)
PARAMETERS = (SEED, TOPIC, PROBLEM, ANSWER, HINT, RESULTS, STUDENT_COUNT, PROBLEM_COUNT)
