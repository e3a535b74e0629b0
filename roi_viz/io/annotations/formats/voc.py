"""Pascal VOC XML: one file an image."""

from collections.abc import Sequence

from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, BoxBatch, ReadContext, convert_number
from roi_viz.io.annotations.documents import collect_child_texts, get_local_tag, iterate_xml_children

CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
CORNER_NOTE = mark_message("VOC corners are 1-based and inclusive, so 1 is subtracted from xmin and ymin.")


def read_voc(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    builder = BatchBuilder()
    for file_index, file in context.iterate_files(file_indices):
        image_name, size, position = "", {}, 0
        for element in iterate_xml_children(file, context):
            match get_local_tag(element):
                case "filename":
                    image_name = (element.text or "").strip()
                case "size":
                    size = collect_child_texts(element)
                case "object":
                    position += 1
                    fields = collect_child_texts(element)
                    if fields.get("difficult", "").lower() in ("1", "1.0", "true"):
                        context.excluded["difficult"] += 1
                        continue
                    # Only the object's own bndbox: those of its parts, such as hands, are nested deeper.
                    corners = next((child for child in element if get_local_tag(child) == "bndbox"), None)
                    box = () if corners is None else _convert_corners(collect_child_texts(corners))
                    builder.add_box(box, fields.get("name"), fields.get("trackid") or fields.get("id"), position)
        image_name = image_name or file.stem
        builder.finish_image(image_name, size.get("height"), size.get("width"), file_index)
    context.add_note(CORNER_NOTE)
    return builder.build_batches()


def _convert_corners(texts: dict[str, str]) -> tuple[float, ...]:
    xmin, ymin, xmax, ymax = (convert_number(texts.get(tag)) for tag in CORNER_TAGS)
    return max(xmin - 1, 0), max(ymin - 1, 0), xmax, ymax  # NaN comes first, so that `max` keeps it
