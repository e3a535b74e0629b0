"""The card that shows a lesson's step above the page."""

from roi_viz.i18n import gettext
from roi_viz.pages import settings
from roi_viz.pages.detectors.parameters import STAGE
from roi_viz.pages.inputs import Environment
from roi_viz.pages.lesson_variables import build_lesson_variables
from roi_viz.pages.links import get_step_state
from roi_viz.pages.registry import get_tab
from roi_viz.pages.sentences import TAGS
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Group, Menu, Paragraph, Text, create_toolbar
from roi_viz.scene.controls import Button
from roi_viz.scene.text import format_text
from roi_viz.teaching.lesson_text import LESSON_TEXTS
from roi_viz.teaching.lessons import LESSONS, LessonStep


def get_active_step(state: AppState) -> LessonStep | None:
    """Return the lesson's step, unless there is no lesson or the state shows another view than the step's."""
    name, number = state[settings.LESSON], state[settings.STEP]
    if not name:
        return None
    step_state = get_step_state(name, number)
    is_same_view = get_tab(state) is get_tab(step_state) and state[STAGE] == step_state[STAGE]
    return LESSONS[name][number - 1] if is_same_view else None


def build_lesson_menu() -> Menu:
    buttons = [
        Button(f"lesson-{name}", gettext(LESSON_TEXTS[name].title), {"lesson": name, "step": "1"}, appearance="link")
        for name in LESSONS
    ]
    return Menu("lessons", gettext("Lessons"), buttons)


def build_lesson_card(state: AppState, environment: Environment) -> Group | None:
    name, number = state[settings.LESSON], state[settings.STEP]
    if not name:
        return None
    steps, lesson_text = LESSONS[name], LESSON_TEXTS[name]
    title, template = lesson_text.steps[steps[number - 1].name]
    variables = build_lesson_variables(state if get_active_step(state) else get_step_state(name, number), environment)
    is_last = number == len(steps)
    paragraphs = [
        Paragraph(f"{number}/{len(steps)} · {gettext(title)}", "heading"),
        Paragraph(format_text(gettext(template), **variables | TAGS), test_id="roi-lesson"),
    ]
    if is_last and lesson_text.sources and not state[settings.PRESENT]:
        paragraphs.append(Paragraph(gettext("Sources: {sources}").format(sources=lesson_text.sources), "note"))
    next_changes = {"lesson": ""} if is_last else {"step": str(number + 1)}
    buttons = create_toolbar(
        Button("lesson-back", gettext("Back"), {"step": str(number - 1)}, is_disabled=number == 1),
        Button("lesson-next", gettext("Finish") if is_last else gettext("Next"), next_changes, appearance="primary"),
        Button("lesson-close", "×", {"lesson": ""}, tooltip=gettext("Close the lesson")),
        id="lesson-buttons",
    )
    return Group("toolbar", [Text("lesson-text", paragraphs), buttons], "lesson")
