"""The view of the user's detector: the level that a box goes to, and what the model's heads make of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from roi_viz.errors import InputError
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.adapters.detections import Pooler
from roi_viz.models.features import ALL_CHANNELS
from roi_viz.ops.methods import Method, set_options
from roi_viz.pages import panels, sentences, settings, sources
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links, build_standard_toolbar
from roi_viz.pages.user_detector import figures, summary
from roi_viz.pages.user_detector.requests import (
    HEAD,
    REPLACEMENT,
    REPLACEMENT_METHODS,
    DetectionRequest,
    ProposalsRequest,
    UserDetector,
)
from roi_viz.scene.blocks import Block, Group, Paragraph, Scene, Text, create_column
from roi_viz.scene.controls import Button, Field, Option, Select
from roi_viz.scene.formatting import format_size
from roi_viz.scene.text import Changes

PARAMETERS = (HEAD, REPLACEMENT)
_HEAD_LABELS = {
    "box": mark_message("Box head, {grid}"),
    "mask": mark_message("Mask head, {grid}"),
    "keypoint": mark_message("Keypoint head, {grid}"),
}


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    if not _get_poolers(environment):
        return []
    features = _get_features_request(state, environment)
    proposals = [ProposalsRequest(features)] if state[settings.DETAILS] == "proposals" else []
    return [features, *dict.fromkeys(_get_detection_requests(state, environment)), *proposals]


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    poolers, model = _get_poolers(inputs.environment), inputs.environment.model
    if not poolers or not model:
        return []
    heads = [Option(head, gettext(_HEAD_LABELS[head]).format(grid=format_size(poolers[head].grid))) for head in poolers]
    methods = [
        Option("", gettext("{method} (its own)").format(method=poolers["box"].method.label)),
        *(Option(name, method.label) for name, method in REPLACEMENT_METHODS.items()),
    ]
    channel = Field("channel", gettext("Channel, or max"), state.format_value(settings.CHANNEL), width=6)
    preprocess = Paragraph(gettext("Preprocessing: {name}").format(name=model.preprocess), "note")
    *image_controls, more = build_standard_toolbar(
        state, inputs, ["image"], [channel, Text("preprocess", [preprocess])]
    )
    return [
        *image_controls,
        *([Select(HEAD.name, gettext(HEAD.label), state[HEAD], heads)] if len(heads) > 1 else []),
        Select(REPLACEMENT.name, gettext(REPLACEMENT.label), state[REPLACEMENT], methods),
        more,
    ]


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    environment = inputs.environment
    explanation, pooler = _build_explanation(state, inputs), _get_pooler(state, environment)
    selection = panels.Selection.from_state(state, explanation.roi)
    request, own_request = _get_detection_requests(state, environment)
    detection, own_detection = inputs.get(request), inputs.get(own_request) if request.method else None
    proposals_request = ProposalsRequest(request.features)
    shows_proposals = state[settings.DETAILS] == "proposals"
    proposals = inputs.get(proposals_request) if shows_proposals else None

    paragraphs = [summary.describe_level(explanation, pooler)]
    if detection:
        paragraphs.append(summary.describe_detection(explanation, detection))
    remarks = [*sentences.list_remarks(explanation.roi, settings.BOX.name, explanation.box)]
    if detection and own_detection:
        remarks.insert(0, summary.describe_replacement(explanation, pooler, detection, own_detection))
    elif not request.method:
        remarks.insert(0, Paragraph(gettext("Choose another Method to see what it changes."), "note"))
    if explanation.roi.stride != explanation.backbone.stride:
        remarks.insert(0, summary.describe_scale_mismatch(explanation))
    image = figures.build_image_panel(explanation, detection, own_detection, proposals)
    close_up, output = figures.build_pooling_panels(explanation, selection)
    scores = figures.build_score_bars(detection, inputs.errors.get(request), request in inputs.progress)
    columns = [
        create_column(image, Text("summary", paragraphs, min_lines=4.2), weight=image.weight),
        create_column(close_up, figures.build_level_strip(explanation, pooler), weight=close_up.weight),
        create_column(output, scores, weight=output.weight),
    ]
    level_link = Button("level-link", gettext("Explore this level"), _get_level_changes(explanation), appearance="link")
    links = build_details_links(state, {"proposals": gettext("The model's proposals")}, level_link)
    below = None
    if shows_proposals:
        details = summary.build_proposal_details(explanation, pooler, proposals, inputs.errors.get(proposals_request))
        below = Group("column", [details], is_below_fold=True)
    return Scene(create_column(Group("flow", columns), Text("remarks", remarks, min_lines=2.6), links, below))


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    explanation = _build_explanation(state, inputs)
    if point.panel == "output":
        return panels.select_output_point(explanation.grid, point.x, point.y)
    if point.panel == "map":
        return panels.select_map_point(explanation.roi, point.x, point.y)
    proposals = inputs.get(ProposalsRequest(_get_features_request(state, inputs.environment)))
    if point.panel != "image" or proposals is None or not len(proposals):
        return {}
    index = panels.find_nearest_outline(proposals[: figures.DRAWN_PROPOSAL_COUNT], point.x, point.y)
    return summary.get_box_changes(proposals[index])


def normalize_state(state: AppState, inputs: Inputs) -> AppState:
    explanation = _build_explanation(state, inputs)
    head = state[HEAD] if state[HEAD] in _get_poolers(inputs.environment) else HEAD.default
    bin_number = state[settings.BIN] if state[settings.BIN] <= math.prod(explanation.grid) else 1
    return state.replace_values({HEAD: head, settings.CHANNEL: explanation.channel, settings.BIN: bin_number})


def _get_poolers(environment: Environment) -> Mapping[str, Pooler]:
    return environment.model.poolers if isinstance(environment.model, UserDetector) else {}


def _get_pooler(state: AppState, environment: Environment) -> Pooler:
    if not (poolers := _get_poolers(environment)):
        raise InputError("This view shows a torchvision R-CNN. Start the app with --model package.module:function.")
    return poolers.get(state[HEAD], poolers["box"])


def _get_features_request(state: AppState, environment: Environment) -> FeaturesRequest:
    """Return the request for the finest level, which gives the whole pyramid."""
    layer = _get_poolers(environment)["box"].layers[0]
    return FeaturesRequest(sources.get_image_request(state, environment), "model", layer)


def _get_replacement(state: AppState, pooler: Pooler) -> Method | None:
    method = REPLACEMENT_METHODS.get(state[REPLACEMENT])
    # Only the alignment changes: the number of samples stays the model's.
    return set_options(pooler.method, {"aligned": True}) if method and method.name == pooler.method.name else method


def _get_detection_requests(state: AppState, environment: Environment) -> tuple[DetectionRequest, DetectionRequest]:
    """Return the requests with the state's method and with the model's own."""
    method = _get_replacement(state, _get_pooler(state, environment))
    request = DetectionRequest(_get_features_request(state, environment), sources.get_box(state, environment), method)
    return request, replace(request, method=None)


def _build_explanation(state: AppState, inputs: Inputs) -> Explanation:
    pooler, box = _get_pooler(state, inputs.environment), sources.get_box(state, inputs.environment)
    features = inputs[_get_features_request(state, inputs.environment)]
    level = pooler.select_level(features.levels, features.resizing, features.resizing.scale_box(box))
    channel = state[settings.CHANNEL]
    return Explanation(
        features.image,
        features.resizing,
        level.backbone,
        level.feature_map,
        box,
        _get_replacement(state, pooler) or pooler.method,
        pooler.grid,
        channel if channel == ALL_CHANNELS or channel in level.feature_map.channel_indices else 0,
        level.number if len(pooler.layers) > 1 else None,
        pyramid=features.pyramid,
        pooling_stride=level.pooling_stride,
    )


def _get_level_changes(explanation: Explanation) -> Changes:
    """Return the changes that open the main view of Explore with the same level, method and grid."""
    return settings.get_pooling_changes(explanation.method, explanation.grid) | {
        "tab": "pool",
        "backbone": "model",
        "layer": explanation.backbone.layer,
        "features": "filters",
        "resize": "",
    }


MODEL_TAB = Tab(
    "model",
    mark_message("Your detector"),
    mark_message("Your detector pools a box, then classifies and refines it."),
    mark_message("Drag the box, or draw a new one."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    normalize_state,
    needs_server=True,
)
