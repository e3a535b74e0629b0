"""VGG Image Annotator 1 and 2: the JSON export, the project file, and the CSV export, whose cells hold JSON."""

import math
from array import array
from contextlib import suppress
from typing import Any

import msgspec

from roi_viz.arrays import Box
from roi_viz.io.annotations.batches import BatchBuilder, convert_number
from roi_viz.io.annotations.declarations import find_image_size
from roi_viz.io.annotations.documents import (
    decode_json,
    decode_records,
    get_first_value,
    read_json_bytes,
    select_objects,
)
from roi_viz.io.annotations.formats.csv_cells import iterate_row_batches
from roi_viz.io.annotations.formats.csv_headers import Header, convert_to_key
from roi_viz.io.annotations.geometry import INVALID_BOX, convert_rectangle, enclose_ellipse, enclose_points
from roi_viz.io.annotations.sources import SourceFile

LABEL_KEYS = ("label", "class", "category", "type", "name")


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    if header := builder.context.headers.get(file):
        _add_rows(file, header, builder)
        return
    images = decode_json(read_json_bytes(file), dict[str, msgspec.Raw] | list[msgspec.Raw], file)
    if isinstance(images, dict) and "_via_img_metadata" in images:
        images = decode_json(images["_via_img_metadata"], dict[str, msgspec.Raw], file)
    for image in decode_records([*images.values()] if isinstance(images, dict) else images, Any, file, builder.context):
        regions = get_first_value(image, "regions")
        for region in select_objects([*regions.values()] if isinstance(regions, dict) else regions):
            builder.add_box(_enclose_shape(region.get("shape_attributes")), _get_label(region.get("region_attributes")))
        builder.finish_image(get_first_value(image, "filename"), *find_image_size(image))


def _add_rows(file: SourceFile, header: Header, builder: BatchBuilder) -> None:
    keys = list(map(convert_to_key, header.names))
    line_numbers = array("i")
    for rows in iterate_row_batches(file, header, line_numbers, builder.context):
        for cells, line_number in zip(rows, line_numbers[-len(rows) :], strict=True):
            row: dict[str, Any] = dict(zip(keys, cells, strict=True))
            for key in row.keys() & {"file_attributes", "region_shape_attributes", "region_attributes"}:
                with suppress(msgspec.DecodeError, RecursionError):
                    row[key] = msgspec.json.decode(row[key])
            if (shape := row["region_shape_attributes"]) != {}:  # an image without regions has one empty row
                label = _get_label(row.get("region_attributes"))
                builder.add_box(_enclose_shape(shape), label, row.get("region_id"), line_number)
                builder.finish_image(row.get("filename"), *find_image_size(row))


def _enclose_shape(shape: Any) -> Box | str:
    match shape:
        case {"name": "rect"}:
            return convert_rectangle(shape)
        case {"name": "polygon", "all_points_x": list(xs), "all_points_y": list(ys)}:
            return enclose_points(zip(xs, ys, strict=True))
        case {"name": "circle" | "ellipse"}:
            x, y, x_radius, y_radius = (
                convert_number(shape.get(key, shape.get("r"))) for key in ("cx", "cy", "rx", "ry")
            )
            return enclose_ellipse(x, y, x_radius, y_radius, math.degrees(convert_number(shape.get("theta", 0))))
        case {"name": "point" | "polyline"}:
            return "other_shape"
    return INVALID_BOX


def _get_label(attributes: object) -> object:
    """Return the attribute that is named like a class, or else the first that is set. Users name the attributes."""
    values = (
        {key.lower(): value for key, value in attributes.items() if value != ""} if isinstance(attributes, dict) else {}
    )
    label = get_first_value(values, *LABEL_KEYS, *values)
    return ", ".join(key for key, is_checked in label.items() if is_checked) if isinstance(label, dict) else label
