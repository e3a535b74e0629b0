"""From a request of the viewer to the frame that it draws. The server and the static site both call this."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from roi_viz.errors import InputError, get_choice
from roi_viz.i18n import LANGUAGES, gettext, use_language
from roi_viz.pages import settings, sources, uploads
from roi_viz.pages.chrome import build_chrome
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs, InputSource
from roi_viz.pages.lesson_card import build_lesson_card, get_active_step
from roi_viz.pages.links import RejectedValue, apply_changes, format_query, parse_query
from roi_viz.pages.panels import build_box_panel
from roi_viz.pages.protocol import Chrome, Frame, FrameRequest, FrameResult
from roi_viz.pages.registry import PARAMETERS, get_tab
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import (
    Block,
    Group,
    Panel,
    Paragraph,
    ProgressBar,
    Scene,
    Text,
    create_column,
    filter_blocks,
    iterate_blocks,
)
from roi_viz.scene.figures import Figure, convert_panel
from roi_viz.scene.rasters import ImageLayer
from roi_viz.scene.text import Changes

MAX_NOTICE_COUNT = 8
_SUBJECT_PARAMETERS = ("page", "tab", "step", "image", "image_id", "box", "matrix", "region")


def build_frame(request: FrameRequest, source: InputSource) -> FrameResult:
    """Apply the request's action to its state, and build the resulting frame from the inputs that are ready."""
    environment = source.environment
    previous, errors = read_state(request.query, environment)
    changes = {**request.changes, **uploads.get_attachment_changes(previous, environment, request.attached_upload)}
    state, rejections = _change_state(previous, changes, environment)
    with use_language(get_state_language(state, request.browser_language)):
        if request.point:
            _, inputs = _resolve_inputs(state, source, request.is_preview)
            if _is_ready(inputs):
                state, _ = _change_state(state, get_tab(state).resolve_point(state, inputs, request.point), environment)
        requests, inputs = _resolve_inputs(state, source, request.is_preview)
        normalized, scene = _build_scene(state, requests, inputs)
        if request.is_link:
            errors += _list_adjustments(state, normalized)
        notices = [*map(str, errors + rejections), *uploads.list_carry_over_notices(previous, state, environment)]
        shows_image = any(isinstance(each, FeaturesRequest) for each in requests)
        substitutions = uploads.list_substitutions(state, environment) if shows_image else []
        frame = Frame(
            query=format_query(normalized),
            body=scene.body,
            chrome=None if request.is_preview else build_chrome(normalized, inputs),
            lesson_card=build_lesson_card(normalized, environment),
            figures={} if request.is_preview else _convert_panels(scene.body),
            subject=" ".join(normalized.format_value(PARAMETERS[name]) for name in _SUBJECT_PARAMETERS),
            notices=notices[:MAX_NOTICE_COUNT],
            status=[*substitutions, *sources.list_image_notes(inputs), *scene.notices],
            is_rejected=bool(rejections),
            is_pending=bool(inputs.progress or environment.downloads),
            is_placeholder=any(not each.is_optional for each in inputs.progress),
            missing_uploads=[each for each in request.held_uploads if each not in environment.uploads],
        )
    return FrameResult(frame, requests)


def build_query_chrome(query: str, source: InputSource, browser_language: str) -> Chrome:
    """Return the chrome of the frame for `query`, without the cost of its scene."""
    state, _ = read_state(query, source.environment)
    with use_language(get_state_language(state, browser_language)):
        _, inputs = _resolve_inputs(state, source, is_preview=False)
        with suppress(InputError):  # the frame reports it
            state = get_tab(state).normalize_state(state, inputs) if _is_ready(inputs) else state
        return build_chrome(state, inputs)


def read_state(query: str, environment: Environment) -> tuple[AppState, list[InputError]]:
    """Return the state of a query, without the values that this host cannot offer, and an error for each of those."""
    state, errors = parse_query(query, environment.model.landing_link if environment.model else "")
    state, unavailable = _drop_unavailable_values(state, environment)
    return state, [*errors, *unavailable]


def get_state_language(state: AppState, browser_language: str) -> str:
    """Return the link's language, or else the browser's (a tag such as `zh-CN`), or else English."""
    language = state[settings.LANGUAGE] or browser_language.partition("-")[0].lower()
    return language if language in LANGUAGES else "en"


def _change_state(state: AppState, changes: Changes, environment: Environment) -> tuple[AppState, list[InputError]]:
    if not changes:
        return state, []
    changed, errors = apply_changes(state, changes)
    is_same_range = isinstance(state[settings.ZOOM], tuple) and state[settings.ZOOM] == changed[settings.ZOOM]
    if is_same_range and state[settings.BOX] != changed[settings.BOX]:  # a zoom ends with the box that it was made for
        changed = changed.replace_values({settings.ZOOM: ""})
    state, unavailable = _drop_unavailable_values(changed, environment)
    # A layer that an edit of the layer table has removed is a dependent setting, which adjusts silently.
    return state, errors + [error for error in unavailable if error.name in changes]


def _drop_unavailable_values(state: AppState, environment: Environment) -> tuple[AppState, list[RejectedValue]]:
    def check_image() -> None:
        choices = dict.fromkeys((*environment.samples, "upload", "stand-in", "dataset", settings.GENERATED_IMAGE))
        get_choice(choices, state[settings.IMAGE], settings.IMAGE.name)

    def check_backbone() -> None:
        if state[settings.BACKBONE] == "model" and not environment.model:
            raise InputError("The app was not started with a model.")

    def check_layer() -> None:
        if state[settings.LAYER]:
            sources.get_backbone(state, environment)

    errors = []
    checks = {settings.IMAGE: check_image, settings.BACKBONE: check_backbone, settings.LAYER: check_layer}
    for parameter, check_value in checks.items():
        try:
            check_value()
        except InputError as error:
            errors.append(RejectedValue(parameter.name, state[parameter], error))
            state = state.replace_values({parameter: parameter.default})
    return state, errors


def _resolve_inputs(
    state: AppState, source: InputSource, is_preview: bool
) -> tuple[Sequence[InputRequest[Any]], Inputs]:
    tab = get_tab(state)
    is_available = source.environment.has_server or not tab.needs_server
    requests = tab.declare_inputs(state, source.environment) if is_available else ()
    return requests, replace(source.get_inputs(requests), is_preview=is_preview)


def _is_ready(inputs: Inputs) -> bool:
    return all(request.is_optional for request in (*inputs.progress, *inputs.errors))


def _build_scene(state: AppState, requests: Sequence[InputRequest[Any]], inputs: Inputs) -> tuple[AppState, Scene]:
    """Return the normalized state and its scene, or a placeholder that says why there is none."""
    tab = get_tab(state)
    errors = [str(error) for request, error in inputs.errors.items() if not request.is_optional]
    if tab.needs_server and not inputs.environment.has_server:
        errors = [gettext("This view needs the full app: install roi-viz and run make run.")]
    elif _is_ready(inputs):
        try:
            normalized = tab.normalize_state(state, inputs)
            scene = tab.build_scene(normalized, inputs)
        except InputError as error:
            errors = [str(error)]
        else:
            if (step := get_active_step(state)) and (body := filter_blocks(scene.body, step.block_ids)).children:
                scene = replace(scene, body=body)
            return normalized, scene
    return state, Scene(_build_placeholder(state, requests, inputs, errors))


def _build_placeholder(
    state: AppState, requests: Sequence[InputRequest[Any]], inputs: Inputs, errors: Sequence[str]
) -> Group:
    """Return the errors or the progress, beside the image if the view has one, so that the box stays editable."""
    paragraphs = [Paragraph(error, "warning", "roi-error") for error in dict.fromkeys(errors)]
    blocks: list[Block] = [Text("errors", paragraphs)] if errors else []
    pending = [(request, fraction) for request, fraction in inputs.progress.items() if not request.is_optional]
    blocks += [
        ProgressBar(f"progress-{index}", gettext(request.label), fraction)
        for index, (request, fraction) in enumerate(pending)
    ]
    if not any(isinstance(request, FeaturesRequest) for request in requests):
        return create_column(*blocks)
    image, box = sources.get_image_request(state, inputs.environment), sources.get_box(state, inputs.environment)
    panel = build_box_panel(ImageLayer(image.key, image.size), box, [], gettext("1. A box on the image"))
    return create_column(Group("flow", [create_column(panel), create_column(*blocks, weight=1.37)]))


def _convert_panels(body: Group) -> dict[str, Figure]:
    return {block.id: convert_panel(block) for block in iterate_blocks(body) if isinstance(block, Panel)}


def _list_adjustments(state: AppState, normalized: AppState) -> list[InputError]:
    reason = InputError("It is out of range for these settings.")
    return [
        RejectedValue(name, state.format_value(parameter), reason)
        for name, parameter in PARAMETERS.items()
        if parameter in state.overrides and state[parameter] != normalized[parameter]
    ]
