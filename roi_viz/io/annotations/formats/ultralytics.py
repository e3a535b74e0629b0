"""Ultralytics NDJSON: a dataset record with the class names, then one record an image with its YOLO rows."""

import math
from typing import Any

from roi_viz.arrays import Box
from roi_viz.io.annotations.batches import BatchBuilder, format_identifier
from roi_viz.io.annotations.declarations import find_image_size
from roi_viz.io.annotations.documents import get_first_value, iterate_json_records
from roi_viz.io.annotations.geometry import INVALID_BOX, convert_rectangle, enclose_points
from roi_viz.io.annotations.sources import SourceFile

BOX_KEYS = ("boxes", "bboxes", "pose")
POLYGON_KEYS = ("segments", "obb")


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    dataset: object = None
    class_names: object = None
    for position, record in enumerate(iterate_json_records(file, builder.context), start=1):
        if record.get("type") == "dataset":
            dataset, names = record, record.get("class_names")
            class_names = {str(index): name for index, name in enumerate(names)} if isinstance(names, list) else names
            continue
        annotations = record.get("annotations")
        # Several keys describe the same objects, so only one is read.
        key = next((key for key in BOX_KEYS + POLYGON_KEYS if get_first_value(annotations, key)), "")
        for row in annotations[key] if key and isinstance(annotations[key], list) else ():
            class_id, *values = row if row and isinstance(row, list) else [None]
            label = get_first_value(class_names, format_identifier(class_id)) or class_id
            builder.add_box(_enclose_row(values, key in POLYGON_KEYS), label, position=position)
        name, (height, width) = record.get("file"), find_image_size(record, dataset)
        if math.isnan(height) and record.get("split"):  # the split tells the image file from its namesakes
            name = f"{record['split']}/{name}"
        builder.finish_image(name, height, width)


def _enclose_row(values: list[Any], is_polygon: bool) -> Box:
    if is_polygon and len(values) != 4:
        return enclose_points(zip(values[::2], values[1::2], strict=True)) if len(values) >= 6 else INVALID_BOX
    return convert_rectangle(dict(zip(("x", "y", "width", "height"), values, strict=False)), is_centered=True)
