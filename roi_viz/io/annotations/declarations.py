"""What a JSON file declares beside its boxes: the image's size, and the order of the numbers in a `bbox` list."""

import re

import numpy as np

from roi_viz.arrays import Array
from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.batches import convert_number
from roi_viz.io.annotations.documents import get_first_value
from roi_viz.io.annotations.options import LAYOUT_TITLES
from roi_viz.io.annotations.sources import SourceFile

MAX_NORMALIZED_COORDINATE = 1.5
MAX_INVERTED_FRACTION = 0.3
HEIGHT_KEYS = ("image_height", "imageHeight", "img_height", "imgHeight", "height")
WIDTH_KEYS = tuple(key.replace("height", "width").replace("Height", "Width") for key in HEIGHT_KEYS)
PARENT_KEYS = (
    "image",
    "images",
    "size",
    "image_size",
    "imageSize",
    "image_info",
    "info",
    "metadata",
    "file_attributes",
)
ORDER_KEYS = ("bbox_format", "box_format", "bbox_mode")
# The numbers are those of detectron2's `BoxMode`. "rel" marks normalized coordinates.
_ORDER_SYNONYMS = {
    **{"0": "xyxy", "1": "xywh", "2": "xyxyrel", "3": "xywhrel", "coco": "xywh", "yolo": "cxcywhrel"},
    **dict.fromkeys(("x1y1x2y2", "xminyminxmaxymax", "ltrb", "pascalvoc", "voc"), "xyxy"),
    **dict.fromkeys(("xywidthheight", "xminyminwidthheight", "ltwh", "tlwh"), "xywh"),
}


def find_image_size(*records: object) -> tuple[float, float]:
    """Return the first height and width in `records` or in their `PARENT_KEYS`, or NaN."""
    for record in records:
        for parent in (record, *map(record.get, PARENT_KEYS)) if isinstance(record, dict) else ():
            if parent and (height := get_first_value(parent, *HEIGHT_KEYS)):
                return convert_number(height), convert_number(get_first_value(parent, *WIDTH_KEYS))
    return np.nan, np.nan


def choose_list_order(boxes: Array, declared: object, file: SourceFile, reader_name: str) -> tuple[str, bool]:
    """Return the order of the K×4 `boxes` for `convert_to_corners`, and whether they are normalized.

    The file's own `format` comes first, then the `declared` value of one of `ORDER_KEYS`, then a shared `format` that
    the numbers allow, and last COCO's x, y, width, height.
    """
    order = (file.options.get_layout(reader_name) or "_").partition("_")[2]
    if "format" not in file.options.forced and (declared is not None or _is_ruled_out(order, boxes)):
        order = ""
    if order or declared is None or (file.options.format == reader_name and not _parse_order(declared)):
        return ("xywh", True) if order == "normalized" else (order or "xywh", False)
    if match := _parse_order(declared):
        return match[1], bool(match[2])
    cause = InputError("{name} declares the unknown box format {value}.", name=file.name, value=quote_value(declared))
    raise file.create_question(cause, "format", list_layouts(reader_name))


def list_layouts(reader_name: str) -> list[str]:
    """Return the values of `format` for a reader whose default order has no layout of its own."""
    return [reader_name, *(name for name in LAYOUT_TITLES if name.startswith(reader_name))]


def _parse_order(declared: object) -> re.Match[str] | None:
    text = re.sub(r"boxmode|abs(olute)?|pixels?|[\W_]", "", str(declared).lower())
    return re.fullmatch("(xyxy|xywh|cxcywh)(rel.*|n|norm.*)?", _ORDER_SYNONYMS.get(text, text))


def _is_ruled_out(order: str, boxes: Array) -> bool:
    if order == "xyxy":
        return bool((boxes[:, 2:] < boxes[:, :2]).any(axis=1).mean() > MAX_INVERTED_FRACTION)
    return order == "normalized" and bool((boxes > MAX_NORMALIZED_COORDINATE).any(axis=1).mean() > 0.5)
