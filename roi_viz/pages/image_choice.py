"""Switching between images. The link remembers the box of each, so that returning to an image restores its box."""

from roi_viz.arrays import Size
from roi_viz.pages import settings
from roi_viz.pages.state import AppState
from roi_viz.scene.text import Changes

MAX_REMEMBERED_BOXES = 8
_UPLOAD_KEY_LENGTH = 8


def get_image_changes(state: AppState, image: str, image_id: str = "", size: Size | None = None) -> Changes:
    """Return the changes that show a sample, or with `image="upload"` the upload `image_id` of `size`."""
    boxes = dict(entry.partition(":")[::2] for entry in state[settings.OTHER_BOXES].split("~") if entry)
    if state[settings.BOX] and state[settings.IMAGE] not in ("dataset", "stand-in"):
        boxes[_get_box_key(state[settings.IMAGE], state[settings.IMAGE_ID])] = state.format_value(settings.BOX)
    box = boxes.pop(_get_box_key(image, image_id), "")
    return {
        settings.IMAGE.name: image,
        settings.IMAGE_ID.name: image_id,
        settings.IMAGE_SIZE.name: settings.IMAGE_SIZE.codec.format(size),
        settings.BOX.name: box,
        settings.OTHER_BOXES.name: "~".join(map(":".join, list(boxes.items())[-MAX_REMEMBERED_BOXES:])),
    }


def _get_box_key(image: str, image_id: str) -> str:
    return image_id[:_UPLOAD_KEY_LENGTH] or image
