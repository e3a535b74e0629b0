"""What an upload does to the state, and what the page says while an upload is missing."""

from roi_viz.i18n import gettext
from roi_viz.pages import settings
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment
from roi_viz.pages.quantization.datasets import DATASET_IDS, get_file_changes
from roi_viz.pages.sources import STAND_IN_SAMPLE, get_feature_source, get_image_request
from roi_viz.pages.state import AppState
from roi_viz.scene.text import Changes


def get_attachment_changes(state: AppState, environment: Environment, upload_id: str) -> Changes:
    """Return the changes that put a finished upload to use."""
    upload = environment.uploads.get(upload_id)
    if upload is None:
        return {}
    if upload.kind == "features":
        return {settings.FEATURES.name: "own", settings.FEATURES_ID.name: upload_id}
    if upload.kind == "annotations":
        earlier_ids = [each for each in state[DATASET_IDS] if each in environment.uploads]
        return get_file_changes(state, environment, [*earlier_ids, upload_id])
    changes = get_image_changes(state, "upload", upload_id, upload.image_size)
    is_awaited = _is_stand_in(state, environment) and state[settings.IMAGE_SIZE] in (None, upload.image_size)
    if is_awaited:
        return {**changes, "box": state.format_value(settings.BOX), "other_boxes": state[settings.OTHER_BOXES]}
    return changes


def list_substitutions(state: AppState, environment: Environment) -> list[str]:
    """Return a sentence for each thing that the link names but that the page cannot show."""
    sentences = []
    if _is_stand_in(state, environment):
        sentences.append(
            gettext(
                "This link was made on an uploaded image, which it does not hold: upload it. Until then a sample is "
                "stretched to its size, so the box's arithmetic is the same but the values are not."
            )
            if state[settings.IMAGE] == "upload"
            else gettext(
                "The image of this box is not available. A sample is stretched to its size, so the box's arithmetic "
                "is the same but the values are not."
            )
        )
    if state[settings.FEATURES] == "own" and get_feature_source(state, environment) != "own":
        sentences.append(
            gettext("Upload your features under More settings. Until then the built-in filters are shown.")
        )
    return sentences


def list_carry_over_notices(previous: AppState, state: AppState, environment: Environment) -> list[str]:
    """Warn that uploaded features do not follow a change of the image."""
    is_same_image = get_image_request(previous, environment) == get_image_request(state, environment)
    if is_same_image or get_feature_source(state, environment) != "own":
        return []
    message = gettext("The feature map still comes from {name}, not from this image. Replace it under More settings.")
    return [message.format(name=environment.uploads[state[settings.FEATURES_ID]].name)]


def _is_stand_in(state: AppState, environment: Environment) -> bool:
    return state[settings.IMAGE] != STAND_IN_SAMPLE == get_image_request(state, environment).key
