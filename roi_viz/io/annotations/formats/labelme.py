"""LabelMe: the JSON of the desktop tool, and the XML of the web tool. One file an image."""

import base64
import math
from contextlib import suppress
from typing import Any

import msgspec

from roi_viz.arrays import Box
from roi_viz.io.annotations.batches import BatchBuilder, format_identifier
from roi_viz.io.annotations.documents import (
    collect_child_texts,
    decode_json,
    decode_records,
    iterate_xml_children,
    read_json_bytes,
)
from roi_viz.io.annotations.geometry import INVALID_BOX, enclose_ellipse, enclose_points
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.io.decoding import read_image_header

SHAPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class Shape(msgspec.Struct):
    label: Any = None
    points: Any = None
    group_id: Any = None
    shape_type: Any = None


class Document(msgspec.Struct, rename="camel"):
    shapes: list[msgspec.Raw]
    image_path: Any = None
    image_height: Any = None
    image_width: Any = None
    image_data: msgspec.Raw = msgspec.Raw()


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    add_shapes = _add_xml_objects if file.read_head().lstrip().startswith("<") else _add_json_shapes
    name, height, width = add_shapes(file, builder)
    builder.finish_image(name or file.stem, height, width)


def _add_json_shapes(file: SourceFile, builder: BatchBuilder) -> tuple[str, Any, Any]:
    """Add the file's boxes, and return its image's name, height and width."""
    document = decode_json(read_json_bytes(file), Document, file)
    groups: dict[tuple[str, str], tuple[int, list[Box]]] = {}
    for position, shape in enumerate(decode_records(document.shapes, Shape, file, builder.context), start=1):
        if shape.shape_type in ("polygon", None) and shape.group_id is not None:
            key = format_identifier(shape.label), format_identifier(shape.group_id)
            groups.setdefault(key, (position, []))[1].append(enclose_points(shape.points))
        else:
            has_area = shape.shape_type not in SHAPES_WITHOUT_AREA
            builder.add_box(_enclose_shape(shape) if has_area else "other_shape", shape.label, shape.group_id, position)
    # Polygons with one label and one group id are the visible parts of one object.
    for (label, group_id), (position, parts) in groups.items():
        corners = (corner for part in parts for corner in (part[:2], part[2:]))
        builder.add_box(parts[0] if len(parts) == 1 else enclose_points(corners)[:4], label, group_id, position)
    height, width = document.image_height, document.image_width
    if not height:  # old versions store only the image itself
        with suppress(ValueError):
            height, width = read_image_header(base64.b64decode(bytes(document.image_data)), file.name).size
    return format_identifier(document.image_path), height, width


def _enclose_shape(shape: Shape) -> Box:
    x1, y1, x2, y2 = box = enclose_points(shape.points)
    if shape.shape_type == "mask":  # its points are the first and the last pixel
        return x1, y1, x2 + 1, y2 + 1
    if shape.shape_type == "circle" and box is not INVALID_BOX:  # the center, and a point on the circle
        radius = math.hypot(x2 - x1, y2 - y1)
        x, y, _, _ = enclose_points(list(shape.points)[:1])
        return enclose_ellipse(x, y, radius, radius)
    return box


def _add_xml_objects(file: SourceFile, builder: BatchBuilder) -> tuple[str, Any, Any]:
    name, size = "", {}
    for element in iterate_xml_children(file, builder.context):
        if element.tag == "filename":
            name = (element.text or "").strip()
        elif element.tag == "imagesize":
            size = collect_child_texts(element)
        elif element.tag == "object":
            fields = collect_child_texts(element)
            points = [(point.findtext("x"), point.findtext("y")) for point in element.iterfind("polygon/pt")]
            for box in element.iterfind("segm/box"):
                points += [(box.findtext(f"x{end}"), box.findtext(f"y{end}")) for end in ("min", "max")]
            is_deleted = fields.get("deleted") == "1"
            builder.add_box("cancelled" if is_deleted else enclose_points(points), fields.get("name"), fields.get("id"))
    return name, size.get("nrows"), size.get("ncols")
