"""BDD100K and Scalabel JSON: a list of frames, an object with `frames` and `config`, or one file an image."""

from typing import Any

import msgspec

from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, convert_number
from roi_viz.io.annotations.declarations import find_image_size
from roi_viz.io.annotations.documents import decode_records, get_first_value, iterate_json_records, select_objects
from roi_viz.io.annotations.sources import SourceFile

CORNER_NOTE = mark_message("BDD100K corners are inclusive, so 1 is added to x2 and y2.")


class Frame(msgspec.Struct):
    name: Any = None
    size: Any = None
    config: Any = None
    labels: Any = None
    objects: Any = None  # the labels of a file that holds one image
    frames: list[msgspec.Raw] | None = None


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    for record in iterate_json_records(file, builder.context, Frame):
        for frame in decode_records(record.frames, Frame, file, builder.context) if record.frames else [record]:
            for label in select_objects(frame.labels or frame.objects):
                corners = label.get("box2d")
                x1, y1, x2, y2 = (convert_number(get_first_value(corners, key)) for key in ("x1", "y1", "x2", "y2"))
                if not corners:
                    builder.add_box("other_shape")
                elif any(get_first_value(label.get("attributes"), key) for key in ("crowd", "ignored")):
                    builder.add_box("crowd")
                else:
                    builder.add_box((x1, y1, x2 + 1, y2 + 1), label.get("category"), label.get("id"))
            builder.finish_image(frame.name or record.name, *find_image_size(frame.size, record.config))
    builder.context.add_note(CORNER_NOTE)
