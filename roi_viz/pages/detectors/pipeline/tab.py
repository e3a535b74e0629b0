"""The frame around every stage: the strip of stages, the opening sentence, the sliders and the toolbar."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.pages import panels, settings
from roi_viz.pages.detectors import detector_choice
from roi_viz.pages.detectors.parameters import DETECTOR, HEAD, PROPOSAL_COUNT, STAGE
from roi_viz.pages.detectors.pipeline import first_stage, second_stage, suppression
from roi_viz.pages.detectors.pipeline.comparison import COMPARISON_STAGE
from roi_viz.pages.detectors.pipeline.evaluation import EVALUATION_STAGE
from roi_viz.pages.detectors.pipeline.overview import OVERVIEW_STAGE
from roi_viz.pages.detectors.pipeline.training import TRAINING_STAGE
from roi_viz.pages.detectors.pipeline.view import PipelineView
from roi_viz.pages.detectors.requests import USER_MODEL
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.state import AppState, Parameter
from roi_viz.pages.toolbar import build_standard_toolbar
from roi_viz.scene.blocks import (
    Block,
    Group,
    Panel,
    Paragraph,
    Pipeline,
    PipelineNode,
    Scene,
    Text,
    create_column,
    create_toolbar,
)
from roi_viz.scene.controls import Button, Field, Option, Select, Slider
from roi_viz.scene.formatting import format_size
from roi_viz.scene.text import Changes

STAGES = {
    "overview": OVERVIEW_STAGE,
    "anchors": first_stage.ANCHORS_STAGE,
    "proposals": first_stage.REGRESSION_STAGE,
    "proposal_nms": suppression.PROPOSAL_NMS_STAGE,
    "pooling": second_stage.POOLING_STAGE,
    "classes": second_stage.CLASSES_STAGE,
    "refinement": second_stage.REFINEMENT_STAGE,
    "nms": suppression.NMS_STAGE,
    "masks": second_stage.MASKS_STAGE,
    "training": TRAINING_STAGE,
    "evaluation": EVALUATION_STAGE,
    "comparison": COMPARISON_STAGE,
}
# The views that are not steps of the strip.
_STUDY_TITLES = {
    "training": mark_message("Training"),
    "evaluation": mark_message("Evaluation"),
    "comparison": mark_message("RoIAlign or RoIPool?"),
}
_HEAD_LABELS = {
    "box": mark_message("Box head, {grid}"),
    "mask": mark_message("Mask head, {grid}"),
    "keypoint": mark_message("Keypoint head, {grid}"),
}
CONTROLS_WEIGHT, STUDIES_WEIGHT = 0.5, 0.48
_FIGURE_SPACE = "\u2007"  # as wide as a digit, so that a slider stays under the pointer while its label changes


def create_view(state: AppState, inputs: Inputs) -> PipelineView:
    """Return the view of the state's stage, which may need another image and detector than the state's."""
    if STAGES[state[STAGE]].needs_labels:
        values: dict[Any, Any] = {settings.IMAGE: settings.GENERATED_IMAGE, DETECTOR: state[DETECTOR] or "builtin"}
        if state[settings.IMAGE] != settings.GENERATED_IMAGE:
            values |= {each: each.default for each in (settings.BOX, *settings.FOLLOWING)}
        state = state.replace_values(values)
    return PipelineView(state, inputs)


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    view = create_view(state, Inputs(environment))
    requests = [*detector_choice.declare_pipeline(view.state, environment), *STAGES[state[STAGE]].declare_inputs(view)]
    return list(dict.fromkeys(filter(None, requests)))


def normalize_state(state: AppState, inputs: Inputs) -> AppState:
    """Drop the values that this detector does not have."""
    view = create_view(state, inputs)
    limits: dict[Parameter[Any], int] = {
        settings.FOLLOWED: len(inputs[view.request].anchors.logits) - 1,
        settings.FOLLOWED_CLASS: len(view.config.class_names) - 1,
        PROPOSAL_COUNT: detector_choice.get_proposal_limit(view.config),
    }
    invalid = [each for each, limit in limits.items() if isinstance(view.state[each], int) and state[each] > limit]
    if state[HEAD] not in view.config.poolers:
        invalid.append(HEAD)
    return state.replace_values({each: each.default for each in invalid})


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    view = create_view(normalize_state(state, inputs), inputs)
    return {**_get_scene_changes(state, view), **STAGES[state[STAGE]].resolve_point(view, point)}


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    view, stage = create_view(state, inputs), STAGES[state[STAGE]]
    content = stage.build_content(view)
    sliders = [_build_threshold_slider(view, parameter) for parameter in stage.sliders]
    controls = create_toolbar(*content.controls, *sliders, *_build_scene_controls(view), id="sliders")
    domain = detector_choice.describe_training_domain(view.state, inputs.environment)
    is_presenting = state[settings.PRESENT]
    if is_presenting and domain and domain.role == "note":
        domain = None  # a projector has room only for the warning
    opening = Text("opening", [Paragraph(gettext(stage.opening), "heading"), *filter(None, [domain])])
    studies = [
        Button(f"stage-{name}", gettext(title), _get_stage_changes(state, name), is_pressed=state[STAGE] == name)
        for name, title in _STUDY_TITLES.items()
    ]
    # Two figures leave room for the controls beside them, and then grow taller.
    is_beside = len(content.figures) <= 2 and not state[settings.LESSON]
    beside = [create_column(controls, weight=CONTROLS_WEIGHT * (1.3 if is_presenting else 1))] if is_beside else []
    zoom = None if stage is COMPARISON_STAGE else state[settings.IMAGE_ZOOM]
    blocks = [
        panels.zoom_image_panel(block, zoom) if isinstance(block, Panel) and block.id == "image" else block
        for block in content.figures
    ]
    body = create_column(
        Pipeline("pipeline", _list_nodes(view)),
        Group("row", [opening, replace(create_toolbar(*studies, id="studies"), weight=STUDIES_WEIGHT)]),
        Group("row", [*blocks, *beside], "figures"),
        Text("conclusion", content.conclusion, min_lines=2.2),
        None if is_beside else controls,
    )
    return Scene(body, detector_choice.list_image_notices(view.state, inputs.environment))


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    view, environment = create_view(state, inputs), inputs.environment
    if state[STAGE] == "comparison":
        return []
    needs_labels = STAGES[state[STAGE]].needs_labels
    selects: list[Block] = [
        detector_choice.build_detector_select(view.state, environment, not needs_labels),
        detector_choice.build_replacement_select(view.state, environment),
    ]
    if needs_labels:
        return selects
    heads = [
        Option(head, gettext(_HEAD_LABELS[head]).format(grid=format_size(pooler.grid)))
        for head, pooler in view.config.poolers.items()
    ]
    folded: list[Block] = [
        Select(HEAD.name, gettext(HEAD.label), state[HEAD], heads),
        Field("channel", gettext("Channel, or max"), state.format_value(settings.CHANNEL), width=6),
    ]
    if view.request.model == USER_MODEL and environment.model:
        note = gettext("Preprocessing: {name}").format(name=environment.model.preprocess)
        folded.append(Text("preprocess", [Paragraph(note, "note")]))
    *image_controls, more = build_standard_toolbar(state, inputs, ["image"], folded)
    return [*image_controls, *selects, more]


def _get_scene_changes(state: AppState, view: PipelineView) -> Changes:
    """Return the changes that make the image on screen the state's."""
    image = view.state[settings.IMAGE]
    return {} if state[settings.IMAGE] == image else get_image_changes(state, image)


def _get_stage_changes(state: AppState, name: str) -> Changes:
    needs_scene = STAGES[name].needs_labels and state[settings.IMAGE] != settings.GENERATED_IMAGE
    changes = {STAGE.name: name, **(get_image_changes(state, settings.GENERATED_IMAGE) if needs_scene else {})}
    return changes | ({settings.BOX.name: ""} if name == "comparison" else {})  # there the box is a zoom


def _list_nodes(view: PipelineView) -> list[PipelineNode]:
    result = view.result
    pooled, detection_count = result.box_predictions.pooled, len(result.scores)

    def format_boxes(count: int) -> str:
        return ngettext("{count:,} box", "{count:,} boxes", count).format(count=count)

    proposals = ngettext("{count:,} proposal", "{count:,} proposals", len(result.proposals))
    detections = ngettext("{count:,} detection", "{count:,} detections", detection_count)
    nodes = {
        "overview": (gettext("Image"), format_size(view.image.size)),
        "anchors": (gettext("Anchors"), format_boxes(len(result.anchors.logits))),
        "proposals": (gettext("Regression"), format_boxes(len(result.proposal_stage.anchor_indices))),
        "proposal_nms": ("NMS", proposals.format(count=len(result.proposals))),
        "pooling": (pooled.method.label, format_size(pooled.values.shape)),
        "classes": (gettext("Class scores"), format_boxes(int(np.count_nonzero(result.selection.passes_score)))),
        "refinement": (gettext("Refined"), format_boxes(len(result.selection.ranking))),
        "nms": ("NMS", detections.format(count=detection_count)),
    }
    if "mask" in view.config.poolers:
        masks = ngettext("{count:,} mask", "{count:,} masks", detection_count).format(count=detection_count)
        nodes["masks"] = gettext("Masks"), masks
    return [PipelineNode(*texts, view.state[STAGE] == name, {STAGE.name: name}) for name, texts in nodes.items()]


def _build_threshold_slider(view: PipelineView, parameter: Parameter[Any]) -> Slider:
    value, label = getattr(view.result.settings, parameter.name), gettext(parameter.label)
    if parameter is PROPOSAL_COUNT:
        limit = detector_choice.get_proposal_limit(view.config)
        return Slider(parameter.name, f"{label} {value:{_FIGURE_SPACE}<{len(str(limit))}}", value, (1, limit))
    return Slider(parameter.name, f"{label} {value:.2f}", value, (0, 1), 0.01)


def _build_scene_controls(view: PipelineView) -> list[Block]:
    if view.state[settings.IMAGE] != settings.GENERATED_IMAGE:
        return []
    seed, size = view.state[settings.SCENE_SEED], view.state[settings.SCENE_OBJECT_SIZE]
    name, (low, high) = settings.SCENE_OBJECT_SIZE.name, settings.SCENE_SIZE_RANGE
    label = f"{gettext(settings.SCENE_OBJECT_SIZE.label)} {size or '':{_FIGURE_SPACE}<3}"
    return [
        Slider(name, label, size or (low + high) // 2, (low, high), 4),
        Button("mixed-sizes", gettext("Mixed"), {name: ""}, is_pressed=size is None),
        Button("new-scene", gettext("New scene"), {settings.SCENE_SEED.name: str((seed + 1) % settings.SCENE_COUNT)}),
    ]


PIPELINE_TAB = Tab(
    "pipeline",
    mark_message("Pipeline"),
    mark_message("A trained detector, from anchors to masks."),
    mark_message("Click a stage to open it."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    normalize_state,
    needs_server=True,
)
