"""The classes that the rest of the trained network gives for the pooled values."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz.i18n import gettext, mark_message
from roi_viz.models.catalog import ARCHITECTURES
from roi_viz.models.checkpoint_catalog import get_head_checkpoint
from roi_viz.models.predictions import ClassScore, find_prediction_obstacle
from roi_viz.pages import settings, sources
from roi_viz.pages.inputs import Environment, InputRequest, Inputs, PredictionRequest
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_weights_control
from roi_viz.scene.blocks import Bar, Bars, Block, Group
from roi_viz.scene.controls import Button

DEFAULT_CLASSIFIER = "resnet18"
DISPLAYED_CLASS_COUNT = 3
CLASSIFIER_NOTE = mark_message("ImageNet classes, from a classifier that was not fine-tuned on regions.")


def get_prediction_request(state: AppState, environment: Environment) -> PredictionRequest | None:
    """Return the request for the state's box, or None if these settings allow no prediction."""
    if _find_obstacle(state, environment):
        return None
    features = sources.get_features_request(state, environment)
    box, method = sources.get_box(state, environment), settings.get_state_method(state)
    return PredictionRequest(features, box, method, state[settings.GRID])


def build_prediction(state: AppState, inputs: Inputs, title: str) -> Block:
    """Return the most probable classes as bars, or the reason why there are none and a button that removes it."""
    environment = inputs.environment
    request = get_prediction_request(state, environment)
    if request is None:
        reason, remedy = _find_obstacle(state, environment) or ("", None)
        note = Bars("prediction", title, [], note=reason, min_rows=0)
        return Group("column", [note, remedy] if remedy else [note], "prediction-group")
    channel_count = inputs[request.features].feature_map.channel_count
    subtitle = gettext("from all {count:,} channels").format(count=channel_count)
    bars = build_class_bars("prediction", title, subtitle, request, inputs)
    return Group("column", [replace(bars, note=bars.note or gettext(CLASSIFIER_NOTE))], "prediction-group")


def build_class_bars(
    block_id: str, title: str, subtitle: str, request: InputRequest[Sequence[ClassScore]], inputs: Inputs
) -> Bars:
    """Return the most probable classes of an optional input, or no bars while it is pending or has failed."""
    scores = (inputs.get(request) or ())[:DISPLAYED_CLASS_COUNT]
    bars = [Bar(score.label.partition(",")[0], score.probability, f"{score.probability:.0%}") for score in scores]
    note = str(inputs.errors.get(request, ""))
    return Bars(block_id, title, bars, subtitle, note, is_pending=request in inputs.progress)


def _find_obstacle(state: AppState, environment: Environment) -> tuple[str, Block | None] | None:
    """Return why there is no prediction, and a control that makes one possible; or None if there is one."""
    if not environment.has_server:
        return gettext("Predictions need the full app: install roi-viz and run make run."), None
    name = state[settings.BACKBONE]
    if name == "model":
        return gettext("This view does not run the rest of your model."), None
    if sources.get_feature_source(state, environment) != "trained":
        if state[settings.FEATURES] != "trained" or not get_head_checkpoint(name):
            name = name if name in environment.weights else DEFAULT_CLASSIFIER
        changes = {"backbone": name, "features": "trained"}
        reason = gettext("A prediction needs a network that was trained on ImageNet.")
        if name not in environment.weights:
            return reason, build_weights_control(
                name, environment, changes if name != state[settings.BACKBONE] else {"features": "trained"}
            )
        label = gettext("Use trained {backbone}").format(backbone=ARCHITECTURES[name].title)
        return reason, Button("use-trained", label, changes)
    if obstacle := find_prediction_obstacle(sources.get_backbone(state, environment), state[settings.GRID]):
        return obstacle, None
    if (head := get_head_checkpoint(name)) and head not in environment.weights:
        reason = gettext("This network's classifier is a separate download.")
        return reason, build_weights_control(head, environment, {})
    return None
