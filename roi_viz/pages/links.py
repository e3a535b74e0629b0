"""The URL codec of `AppState`, and the application of a control's changes."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

from roi_viz import limits
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.i18n import gettext
from roi_viz.pages import settings
from roi_viz.pages.codecs import create_integer_codec, create_text_codec
from roi_viz.pages.detectors.pipeline.tab import PIPELINE_TAB
from roi_viz.pages.registry import PAGES, PARAMETERS, get_tab
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.text import Changes
from roi_viz.teaching.lessons import LANDING_LINK, LESSONS, PIPELINE_LINK

# A link that holds one of these never opens the landing view, whose settings differ from the defaults.
_ALWAYS_WRITTEN = (settings.IMAGE, settings.BACKBONE, settings.METHOD, settings.GRID)
_FOREIGN_PREFIXES = ("utm_", "fbclid", "gclid", "embed")
_PIPELINE_NAMES = {each.name for each in PAGES["detectors"].parameters} - {"head", "model_method"}


class RejectedValue(InputError):
    """A link parameter, or a control's value, that was not applied."""

    def __init__(self, name: str, text: str, reason: InputError) -> None:
        parameter = PARAMETERS.get(name.partition(":")[0])
        super().__init__("{control}: {value} was not used. {reason}", value=quote_value(text), reason=reason)
        self.name = name
        self.label = parameter.label if parameter else name[:40]

    def __str__(self) -> str:
        return gettext("{control}: {value} was not used. {reason}").format(control=gettext(self.label), **self.values)


@lru_cache(maxsize=256)  # every frame of a drag sends the same query
def parse_query(query: str, model_link: str = "") -> tuple[AppState, tuple[InputError, ...]]:
    """Return the state that a query string describes, and an error for each parameter that was not used.

    The bare address gives the landing view. A lesson's step sets the state first, and the other parameters change it.

    Args:
        model_link: the landing view of an app that was started with a model, which is then the default backbone.
    """
    pairs = parse_qsl(query.removeprefix("?"), keep_blank_values=True)
    texts = {name: text for name, text in pairs if not name.startswith(_FOREIGN_PREFIXES)}
    texts = _migrate_link(texts)
    is_detectors_link = texts.get("page") == "detectors" and texts.keys() <= {"lang", "page", "tab", "present"}
    is_bare = texts.keys() <= {"lang"} or is_detectors_link
    is_pipeline_link = is_detectors_link and texts.get("tab", "") in ("", PIPELINE_TAB.name)
    if model_link and "lesson" not in texts:
        is_landing = is_bare and ("page" not in texts or is_pipeline_link)
        texts = dict(parse_qsl(model_link if is_landing else "backbone=model")) | texts
    elif is_bare:
        texts = dict(parse_qsl(PIPELINE_LINK if is_pipeline_link else LANDING_LINK)) | texts
    lesson_texts: dict[str, str] = {name: texts.pop(name) for name in ("lesson", "step") if name in texts}
    state, lesson_errors = _set_values(AppState(), lesson_texts)
    state, errors = _set_values(_get_base_state(state), texts)
    return state, (*lesson_errors, *errors)


def format_query(state: AppState) -> str:
    """Return the canonical query string: what differs from the defaults, or from the lesson's step."""
    base = _get_base_state(state)
    if get_tab(state) is PIPELINE_TAB:  # see `_migrate_link`
        state = state.replace_values({settings.TAB: PIPELINE_TAB.name})
    required = (settings.LESSON, settings.STEP) if state[settings.LESSON] else _ALWAYS_WRITTEN
    candidates = {*required, *state.overrides, *base.overrides}
    texts = {
        name: state.format_value(parameter)
        for name, parameter in PARAMETERS.items()
        if parameter in candidates and (parameter in required or state[parameter] != base[parameter])
    }
    return urlencode(texts, safe=",:")


def apply_changes(state: AppState, changes: Changes) -> tuple[AppState, list[InputError]]:
    """Return the state after a control's changes, with their dependent parameters reset, and the rejected changes."""
    texts: dict[str, str] = {}
    errors: list[InputError] = []
    for name, text in changes.items():
        parameter_name, _, key = name.partition(":")
        parameter = PARAMETERS.get(parameter_name)
        try:
            texts |= parameter.edit(state, key, text) if key and parameter and parameter.edit else {name: text}
        except InputError as error:
            errors.append(RejectedValue(name, text, error))
    if state[settings.LESSON] and texts.get("lesson") == "":
        state = _leave_lesson(state)
    changed, value_errors = _set_values(state, texts)
    if changed[settings.LESSON] and texts.keys() & {"lesson", "step"}:
        return_query = state[settings.RETURN_QUERY] if state[settings.LESSON] else format_query(state)
        kept_values = _get_preferences(changed) | {settings.RETURN_QUERY: return_query}
        return _get_base_state(changed).replace_values(kept_values), errors + value_errors
    resets = {
        dependent: dependent.default
        for name in texts.keys() & PARAMETERS.keys()
        if changed[PARAMETERS[name]] != state[PARAMETERS[name]]
        for dependent in PARAMETERS[name].resets
        if dependent.name not in texts
    }
    return changed.replace_values(resets), errors + value_errors


@cache
def get_step_state(lesson: str, step: int) -> AppState:
    """Return the state that a lesson's step sets."""
    state = AppState({settings.LESSON: lesson}).replace_values({settings.STEP: step})
    state, errors = _set_values(state, dict(parse_qsl(LESSONS[lesson][step - 1].link, keep_blank_values=True)))
    if errors:
        raise errors[0]
    return state


def _migrate_link(texts: dict[str, str]) -> dict[str, str]:
    """Return the parameters of a link of version 2 as they are written now."""
    page, tab = texts.get("page", "explore"), texts.get("tab", "")
    if (page, tab) == ("explore", "model"):
        stage = "proposals" if texts.get("details") == "proposals" else "pooling"
        return texts | {"page": "detectors", "tab": PIPELINE_TAB.name, "stage": stage, "follow": "box", "details": ""}
    # R-CNN was the first tab, which a link did not name. Its parameters tell such a link from one to the pipeline.
    has_settings = bool(texts.keys() - {"lang", "page", "tab", "present"})
    is_pipeline_link = texts.keys() & _PIPELINE_NAMES or texts.get("image") == settings.GENERATED_IMAGE
    if (page, tab) == ("detectors", "") and has_settings and not is_pipeline_link:
        return texts | {"tab": "rcnn"}
    return texts


def _leave_lesson(state: AppState) -> AppState:
    """Return the view that the lesson interrupted, or else the step's own view with everything shown again."""
    if state[settings.RETURN_QUERY]:
        return parse_query(state[settings.RETURN_QUERY])[0].replace_values(_get_preferences(state))
    return state.replace_values({each: each.default for each in (settings.OVERLAYS, settings.ZOOM, settings.DETAILS)})


def _get_preferences(state: AppState) -> dict[Parameter[Any], Any]:
    """Return the settings of the visitor rather than of the view, which a lesson leaves alone."""
    return {settings.PRESENT: state[settings.PRESENT], settings.LANGUAGE: state[settings.LANGUAGE]}


def _get_base_state(state: AppState) -> AppState:
    return get_step_state(state[settings.LESSON], state[settings.STEP]) if state[settings.LESSON] else AppState()


def _set_values(state: AppState, texts: Mapping[str, str]) -> tuple[AppState, list[InputError]]:
    """Return the state with every valid parameter of `texts`, and an error for each invalid one."""
    page = PAGES.get(texts.get("page", ""), PAGES[state[settings.PAGE]])
    lesson = LESSONS.get(texts.get("lesson", state[settings.LESSON]))
    values: dict[Parameter[Any], Any] = {}
    errors: list[InputError] = []
    for name, text in texts.items():
        try:
            if name not in PARAMETERS:
                raise InputError("There is no such parameter.")
            value = PARAMETERS[name].codec.parse(create_text_codec(limits.MAX_LINK_VALUE_LENGTH).parse(text))
            if name == "page":
                get_choice(PAGES, value, name)
            elif name == "tab" and value:
                get_choice({tab.name: tab for tab in page.tabs}, value, name)
            elif name == "lesson" and value:
                get_choice(LESSONS, value, name)
            elif name == "step" and lesson:
                create_integer_codec(1, len(lesson)).parse(text)
            values[PARAMETERS[name]] = value
        except InputError as error:
            errors.append(RejectedValue(name, text, error))
    if not lesson or ("lesson" in texts and settings.STEP not in values):
        values[settings.STEP] = 1
    return state.replace_values(values), errors
