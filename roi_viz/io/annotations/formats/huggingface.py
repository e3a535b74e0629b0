"""Hugging Face's `metadata.jsonl`: one record an image, whose `objects` hold COCO's `bbox` lists."""

from collections.abc import Sequence
from itertools import zip_longest

from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, BoxBatch, ReadContext
from roi_viz.io.annotations.declarations import ORDER_KEYS, choose_list_order, find_image_size
from roi_viz.io.annotations.documents import JsonObject, get_first_value, iterate_json_records, select_objects
from roi_viz.io.annotations.geometry import convert_to_corners

BOX_KEYS = ("bbox", "bboxes", "boxes")
LABEL_KEYS = ("category_name", "label", "labels", "category", "categories", "category_id", "class", "name")
ORDER_NOTE = mark_message("The bbox lists are read as x, y, width, height.")


def read_huggingface(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    batches = []
    for file_index in file_indices:
        builder, declared = BatchBuilder(context), None
        for file in builder.iterate_files([file_index]):
            for position, record in enumerate(iterate_json_records(file, context), start=1):
                for item in _list_objects(record):
                    declared = get_first_value(record | item, *ORDER_KEYS) if declared is None else declared
                    box = get_first_value(item, *BOX_KEYS)
                    box = "crowd" if item.get("iscrowd") == 1 else box if isinstance(box, list) else ()
                    builder.add_box(box, get_first_value(item, *LABEL_KEYS), item.get("id"), position)
                builder.finish_image(
                    get_first_value(record, "file_name", "image", "image_id"), *find_image_size(record)
                )
        for batch in builder.build_batches():
            order, batch.is_normalized = choose_list_order(batch.xyxy, declared, file, "huggingface")
            batch.xyxy = convert_to_corners(batch.xyxy, order)
            batches.append(batch)
            if order == "xywh":
                context.add_note(ORDER_NOTE)
    return batches


def _list_objects(record: JsonObject) -> list[JsonObject]:
    """Return one dict an object. A record holds a list of them or a dict of parallel lists, or is itself one."""
    objects = get_first_value(record, "objects", "annotations")
    objects = record if objects is None else objects
    if not (boxes := get_first_value(objects, *BOX_KEYS)):
        return select_objects(objects)
    if not isinstance(boxes, list) or not any(isinstance(box, list) for box in boxes):
        return [objects]
    columns = {key: values[: len(boxes)] for key, values in objects.items() if isinstance(values, list)}
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
