"""Pascal VOC XML: one file an image. The VOC devkit's corners are 1-based and inclusive, and CVAT's are 0-based."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, BoxBatch, ReadContext, convert_number
from roi_viz.io.annotations.box_set import join_names
from roi_viz.io.annotations.documents import collect_child_texts, get_local_tag, iterate_xml_children
from roi_viz.io.annotations.sources import SourceFile

CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
ONE_BASED_NOTE = mark_message(
    "VOC corners are read as 1-based and inclusive in {name}, so 1 is subtracted from xmin and ymin. "
    "The format voc_zero_based overrides this."
)
ZERO_BASED_NOTE = mark_message(
    "VOC corners are read as 0-based in {name}, so they are used as written. The format voc_one_based overrides this."
)


class OriginEvidence(NamedTuple):
    writer: tuple[str, ...]  # the top-level tags and the `source` texts, which tell two tools' files apart
    layout: str | None  # that the writer's tags declare
    has_zero_based_corner: bool


def read_voc(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    builder = BatchBuilder(context)
    layouts, groups, zero_based_groups = [], [], set()
    for file in builder.iterate_files(file_indices):
        evidence = _add_objects(file, builder)
        layouts.append(file.options.get_layout("voc") or evidence.layout)
        # One zero or fractional corner shows the origin of all files that the same tool wrote in that directory.
        is_alone = file.is_separate and not file.container
        groups.append(file if is_alone else hash((file.source, file.directory, evidence.writer)))
        if evidence.has_zero_based_corner:
            zero_based_groups.add(groups[-1])
    is_one_based = np.zeros(len(context.files), bool)
    names: dict[str, list[str]] = {}
    for index, layout, group in zip(file_indices, layouts, groups, strict=True):
        is_one_based[index] = layout == "voc_one_based" if layout else group not in zero_based_groups
        names.setdefault(ONE_BASED_NOTE if is_one_based[index] else ZERO_BASED_NOTE, []).append(
            context.files[index].name
        )
    for template, file_names in names.items():
        context.add_note(template, name=join_names(file_names, 3))
    batches = builder.build_batches()
    for batch in batches:
        rows = is_one_based[batch.file_indices]
        batch.xyxy[rows, :2] = np.maximum(batch.xyxy[rows, :2] - 1, 0)
    return batches


def _add_objects(file: SourceFile, builder: BatchBuilder) -> OriginEvidence:
    """Add the file's boxes as they are written."""
    size: dict[str, str] = {}
    image_name, source, tags = "", {}, []
    has_attributes = has_zero_based_corner = False
    for element in iterate_xml_children(file, builder.context):
        tag = get_local_tag(element)
        if tag == "object":
            fields = collect_child_texts(element)
            # Only the object's own bndbox: those of its parts, such as hands, are nested deeper.
            texts = next((collect_child_texts(child) for child in element if get_local_tag(child) == "bndbox"), {})
            box = [convert_number(texts.get(name)) for name in CORNER_TAGS]
            has_zero_based_corner |= box[0] < 1 or box[1] < 1 or any(value % 1 > 0 for value in box)
            has_attributes |= "attributes" in fields and "occluded" in fields
            is_difficult = fields.get("difficult", "").lower() in ("1", "1.0", "true")
            object_id = fields.get("trackid") or fields.get("id")
            builder.add_box("difficult" if is_difficult else box, fields.get("name"), object_id)
            continue
        tags.append(tag)
        if tag == "filename":
            image_name = (element.text or "").strip()
        elif tag == "size":
            size |= collect_child_texts(element)
        elif tag in ("height", "width"):
            size.setdefault(tag, element.text or "")
        elif tag == "source":
            source = collect_child_texts(element)
    builder.finish_image(image_name or file.stem, size.get("height"), size.get("width"))
    writer, layout = f"{source.get('database')} {source.get('annotation')}", None
    # Datumaro, which writes CVAT's exports, leaves `depth` empty and fills `source` with "Unknown".
    if has_attributes or size.get("depth") == "" or re.search("(?i)cvat|datumaro|^unknown unknown$", writer):
        layout = "voc_zero_based"
    elif re.search(r"VOC ?20\d\d", writer) and "flickr" in source.get("image", "").lower():
        layout = "voc_one_based"  # the challenge's own files, a few of which have fractional corners
    return OriginEvidence((*tags, writer), layout, has_zero_based_corner)
