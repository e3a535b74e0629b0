"""From a state to its detector: the built-in one, or the one given with `--model`."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from roi_viz.i18n import gettext
from roi_viz.models.detectors.builtin import BUILTIN_MODELS, create_builtin_config
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.ops.methods import Method, set_options
from roi_viz.pages import settings, sources, uploads
from roi_viz.pages.detectors.parameters import DETECTOR, REPLACEMENT, REPLACEMENT_METHODS
from roi_viz.pages.detectors.requests import MIN_PROPOSAL_LIMIT, USER_MODEL, PipelineRequest
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment, FeaturesRequest, ImageRequest, InputRequest, UserModel
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Paragraph
from roi_viz.scene.controls import Option, Select
from roi_viz.scene.text import Changes, Span, format_text
from roi_viz.teaching.lessons import LANDING_IMAGE

DRAWN_IMAGES = ("scene", settings.GENERATED_IMAGE)


@dataclass(frozen=True)
class UserDetector(UserModel):
    config: DetectorConfig = field(kw_only=True)

    @property
    def landing_link(self) -> str:
        """The detector's pipeline. The other pages start with its own method, grid and levels."""
        pooler = self.config.poolers["box"]
        texts = settings.get_pooling_changes(pooler.method, pooler.grid) | {"page": "detectors", "tab": "pipeline"}
        if len(pooler.layers) > 1:
            canonical = {
                "canonical_scale": f"{pooler.canonical_scale:.0f}",
                "canonical_level": str(pooler.canonical_level),
            }
            texts |= {"levels": "fpn", **canonical}
        return f"{super().landing_link}&{urlencode(texts)}"


def get_model_name(state: AppState, environment: Environment) -> str:
    return state[DETECTOR] or (USER_MODEL if isinstance(environment.model, UserDetector) else "builtin")


def get_config(state: AppState, environment: Environment) -> DetectorConfig:
    if isinstance(environment.model, UserDetector) and not state[DETECTOR]:
        return environment.model.config
    return create_builtin_config(get_model_name(state, environment))


def get_proposal_limit(config: DetectorConfig) -> int:
    return max(config.settings.proposal_count, MIN_PROPOSAL_LIMIT)


def get_replacement(state: AppState, environment: Environment) -> Method | None:
    """Return the method that replaces the model's own, if any does."""
    name, own = state[REPLACEMENT], get_config(state, environment).poolers["box"].method
    if name in ("", own.name):
        return None
    method = REPLACEMENT_METHODS[name]
    # Only the alignment changes: the number of samples stays the model's.
    return set_options(own, {"aligned": True}) if method.name == own.name else method


def get_pipeline_request(state: AppState, environment: Environment) -> PipelineRequest:
    image = sources.get_image_request(state, environment)
    return PipelineRequest(image, get_model_name(state, environment), get_replacement(state, environment))


def get_pyramid_request(image: ImageRequest, config: DetectorConfig) -> FeaturesRequest:
    """Return the request for the finest level of the user's detector, which gives its whole pyramid."""
    return FeaturesRequest(image, USER_MODEL, config.poolers["box"].layers[0])


def declare_pipeline(state: AppState, environment: Environment) -> list[InputRequest[Any]]:
    """The user's backbone is declared too, so that it queues with the other slow networks."""
    request = get_pipeline_request(state, environment)
    if request.model == USER_MODEL:
        return [get_pyramid_request(request.image, get_config(state, environment)), request]
    return [request]


def get_entry_changes(state: AppState, environment: Environment) -> Changes:
    """Replace the first screen's photo, which the user has not chosen and the built-in detector does not know."""
    is_builtin = environment.has_server and get_model_name(state, environment) != USER_MODEL
    is_replaced = is_builtin and state[settings.IMAGE] == LANDING_IMAGE
    return get_image_changes(state, settings.GENERATED_IMAGE) if is_replaced else {}


def list_image_notices(state: AppState, environment: Environment) -> list[str]:
    """Say that the link's image is missing. For a view with a `FeaturesRequest`, the frame does."""
    if get_model_name(state, environment) == USER_MODEL:
        return []
    return uploads.list_substitutions(state.replace_values({settings.FEATURES: "filters"}), environment)


def build_detector_select(state: AppState, environment: Environment, offers_user_model: bool = True) -> Select:
    template = gettext("Built-in ({method})")
    options = [Option(name, template.format(method=method.title)) for name, method in BUILTIN_MODELS.items()]
    if offers_user_model and isinstance(environment.model, UserDetector):
        options.insert(0, Option(USER_MODEL, gettext("Your detector"), {DETECTOR.name: ""}))
    return Select(DETECTOR.name, gettext(DETECTOR.label), get_model_name(state, environment), options)


def build_replacement_select(state: AppState, environment: Environment) -> Select:
    own = get_config(state, environment).poolers["box"].method
    options = [
        Option("", gettext("{method} (its own)").format(method=own.label)),
        *(Option(name, method.label) for name, method in REPLACEMENT_METHODS.items() if name != own.name),
    ]
    value = "" if state[REPLACEMENT] == own.name else state[REPLACEMENT]
    return Select(REPLACEMENT.name, gettext(REPLACEMENT.label), value, options)


def describe_training_domain(state: AppState, environment: Environment) -> Paragraph | None:
    """Say what the built-in detector knows, and on any other image what to do."""
    if get_model_name(state, environment) == USER_MODEL:
        return None
    if state[settings.IMAGE] in DRAWN_IMAGES:
        return Paragraph(gettext("The built-in detector knows only drawn lighthouses, houses, trees and cars."), "note")
    template = gettext(
        "The built-in detector knows only drawn scenes. <link>Open a drawn scene</link>, or for photos start the app "
        "with <b>--model coco</b>."
    )
    link = Span("", is_bold=True, changes=get_image_changes(state, settings.GENERATED_IMAGE))
    return Paragraph(format_text(template, link=link), "warning", "roi-domain")
