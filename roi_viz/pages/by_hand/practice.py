"""Practice: one problem at a time, with a hint first, the working on request, and a score."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.pages.by_hand import practice_figures, practice_state
from roi_viz.pages.by_hand.practice_state import (
    ANSWER,
    HINT,
    MAX_PROBLEM_NUMBER,
    PROBLEM,
    PROBLEM_COUNT,
    RESULTS,
    SEED,
    STUDENT_COUNT,
    TOPIC,
)
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import (
    Block,
    Group,
    Menu,
    Paragraph,
    Pipeline,
    PipelineNode,
    Scene,
    Text,
    create_column,
    create_row,
    create_toolbar,
)
from roi_viz.scene.controls import Button, Download, Field, Option, Select
from roi_viz.scene.text import format_text
from roi_viz.teaching.exercises.catalog import KINDS, MAX_SEED, TOPICS
from roi_viz.teaching.exercises.exercise import Exercise, Grade
from roi_viz.teaching.exercises.scoring import Outcome, Results, count_outcomes


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    options = [
        Option(name, gettext(topic.title), practice_state.build_problem_changes(name, 1))
        for name, topic in TOPICS.items()
    ]
    seed_tooltip = gettext("The same seed gives everyone the same problems. A new seed starts a new score.")
    controls: list[Block] = [
        Select(TOPIC.name, gettext("Topic"), practice_state.get_topic(state), options),
        replace(_build_number_field(state, SEED, (0, MAX_SEED)), width=11, tooltip=seed_tooltip),
        replace(_build_number_field(state, PROBLEM, (1, MAX_PROBLEM_NUMBER)), id=f"{PROBLEM.name}:number"),
    ]
    return [*controls, _build_worksheet_menu(state)] if inputs.environment.has_server else controls


def build_scene(state: AppState, _inputs: Inputs) -> Scene:
    exercise = practice_state.generate_current_exercise(state)
    kind, number = key = practice_state.get_problem_key(state)
    outcome = state[RESULTS].get(key)
    grade, feedback = _grade_answer(exercise, state[ANSWER], outcome)
    shows_working = outcome not in (None, Outcome.WRONG) or bool(grade and grade.is_correct)
    shows_hint = not shows_working and bool(state[HINT] or grade or outcome)
    if shows_hint:
        hint = format_text(gettext("<b>Hint:</b> {hint}"), hint=exercise.hint)
        feedback.append(Paragraph(hint, test_id="roi-hint"))
    question = [
        Paragraph(f"{number}. {gettext(KINDS[kind].title)}", "heading"),
        Paragraph(exercise.question, "lead", "roi-question"),
    ]
    nodes = [PipelineNode(*node) for node in exercise.diagram]
    text_column = create_column(
        Text("question", question),
        Pipeline("diagram", nodes) if nodes else None,
        _build_answer_controls(state, exercise, shows_hint, shows_working),
        Text("feedback", feedback) if feedback else None,
        _build_working(exercise) if shows_working else None,
        _build_navigation(state, shows_working),
        Text("score", [_describe_score(state[RESULTS])]),
    )
    figure_column = practice_figures.build_figures(exercise, shows_working)
    return Scene(create_column(create_row(text_column, figure_column)) if figure_column else text_column)


def _build_number_field(state: AppState, parameter: Parameter[int], bounds: tuple[int, int]) -> Field:
    return Field(parameter.name, gettext(parameter.label), str(state[parameter]), "number", 6, bounds)


def _build_worksheet_menu(state: AppState) -> Menu:
    note = gettext(
        "Each student gets a printable sheet on this topic, with its own numbers. Anyone who knows the seed can "
        "download the key, so set a seed that the class has not seen."
    )
    children: list[Block] = [
        Text("worksheet-note", [Paragraph(note, "note")]),
        _build_number_field(state, STUDENT_COUNT, (1, limits.MAX_WORKSHEET_STUDENTS)),
        _build_number_field(state, PROBLEM_COUNT, (1, limits.MAX_WORKSHEET_PROBLEMS)),
        Download("worksheet", gettext("Download the worksheets")),
        Download("answer_key", gettext("Download the answer key")),
    ]
    return Menu("worksheets", gettext("Worksheets"), children)


def _grade_answer(exercise: Exercise, text: str, outcome: Outcome | None) -> tuple[Grade | None, list[Paragraph]]:
    """Return the grade of the link's answer, or None if it has no gradable one, and the feedback to display."""
    if not text:
        return None, []
    try:
        grade = exercise.grade_answer(text)
    except InputError as error:
        return None, [Paragraph(str(error), "warning", "roi-verdict")]
    if not grade.is_correct:
        verdict = Paragraph(gettext("✗ Not quite."), "warning", "roi-verdict")
        return grade, [verdict, *(Paragraph(text, test_id="roi-misconception") for text in grade.explanations[:1])]
    messages = {
        Outcome.CORRECT: gettext("✓ Right. That is one point."),
        Outcome.CORRECTED: gettext("✓ Right. Only a first attempt earns a point."),
        Outcome.REVEALED: gettext("✓ Right. It earns no point, because the working was shown."),
    }
    message = messages[outcome] if outcome in messages else gettext("✓ Right.")
    return grade, [Paragraph(message, "success", "roi-verdict")]


def _build_answer_controls(state: AppState, exercise: Exercise, shows_hint: bool, shows_working: bool) -> Block:
    has_parts = len(exercise.answer_names) > 1
    field = Field(
        f"{ANSWER.name}:{state[PROBLEM]}",  # a new id discards text that was typed for another problem
        gettext("Your answer"),
        state[ANSWER],
        width=28 if has_parts else 12,
        placeholder=exercise.format_blank_answer() if has_parts else "",
        submit_label=gettext("Check"),
    )
    reveal = practice_state.build_outcome_changes(state, Outcome.REVEALED)
    help_buttons = create_toolbar(
        Button("hint", gettext("Hint"), {HINT.name: "1"}, is_disabled=shows_hint or shows_working),
        Button(
            "show-working",
            gettext("Show the working"),
            reveal,
            is_disabled=shows_working,
            tooltip=gettext("The problem then earns no point."),
        ),
    )
    return Group("column", [create_toolbar(field), help_buttons], "answer-controls")


def _build_working(exercise: Exercise) -> Text:
    answer = format_text(gettext("The answer is <b>{answer}</b>."), answer=exercise.format_answer())
    return Text("working", [*map(Paragraph, exercise.working), Paragraph(answer, test_id="roi-answer")])


def _build_navigation(state: AppState, is_finished: bool) -> Block:
    topic, number = practice_state.get_topic(state), state[PROBLEM]
    previous_changes, next_changes = (practice_state.build_problem_changes(topic, number + step) for step in (-1, 1))
    return create_toolbar(
        Button("previous-problem", gettext("Previous problem"), previous_changes, is_disabled=number == 1),
        Button(
            "next-problem",
            gettext("Next problem"),
            next_changes,
            appearance="primary" if is_finished else "default",
            is_disabled=number == MAX_PROBLEM_NUMBER,
        ),
        id="problem-navigation",
    )


def _describe_score(results: Results) -> Paragraph:
    corrected_count = count_outcomes(results, Outcome.CORRECTED)
    if not results:
        template = gettext("Score: <b>0 of 0</b>. A correct first attempt earns a point, with or without the hint.")
    elif corrected_count:
        template = ngettext(
            "Score: <b>{points} of {total}</b> at the first attempt, and {count} more problem solved later.",
            "Score: <b>{points} of {total}</b> at the first attempt, and {count} more problems solved later.",
            corrected_count,
        )
    else:
        template = gettext("Score: <b>{points} of {total}</b> at the first attempt.")
    points = count_outcomes(results, Outcome.CORRECT)
    return Paragraph(
        format_text(template, points=points, total=len(results), count=corrected_count), test_id="roi-score"
    )


PRACTICE_TAB = Tab(
    "practice",
    mark_message("Practice"),
    mark_message("Can you compute it yourself?"),
    mark_message("Work on paper, then check your answer."),
    build_scene,
    build_toolbar,
)
