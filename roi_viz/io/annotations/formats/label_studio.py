"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the image's width and height."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from roi_viz.arrays import Box
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, BoxBatch, ReadContext, convert_number, format_identifier
from roi_viz.io.annotations.documents import decode_json, read_json_bytes
from roi_viz.io.annotations.geometry import enclose_ellipse, enclose_points, enclose_rotated_box
from roi_viz.io.annotations.options import READER_TITLES

type JsonObject = dict[str, Any]

SEVERAL_ANNOTATIONS_NOTE = mark_message("Some Label Studio tasks were annotated several times. All versions are read.")


def read_label_studio(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    builder, title = BatchBuilder(), READER_TITLES["label_studio"]
    for file_index, file in context.iterate_files(file_indices):
        data = read_json_bytes(file)
        # Cloud storage holds one file a task.
        tasks = [data] if data[:256].lstrip().startswith(b"{") else decode_json(data, list[msgspec.Raw], file, title)
        position = 0
        for task_index, task_data in enumerate(tasks):
            context.report_file_progress(task_index / len(tasks))
            task = decode_json(task_data, dict[str, Any], file, title)
            for region in _iterate_regions(task, context):
                position += 1
                if (box := _enclose_region(region)) is None:
                    context.excluded["other_shape"] += 1
                    continue
                builder.add_box(box, _get_label(region), region.get("id"), position)
                name = _get_image_name(task, region.get("item_index"))
                builder.finish_image(name, region["original_height"], region["original_width"], file_index)
    return builder.build_batches()


def _iterate_regions(task: JsonObject, context: ReadContext) -> Iterator[JsonObject]:
    """Yield the task's regions in the flat form of JSON-MIN."""
    key = next((key for key in ("annotations", "completions", "predictions") if key in task), None)
    if key is None and "result" not in task:
        yield from (region for value in task.values() for region in _select_objects(value) if _is_region(region))
        return
    versions = []
    for annotation in _select_objects(task[key]) if key else [task]:
        regions = _merge_results(_select_objects(annotation.get("result")))
        if annotation.get("was_cancelled"):
            context.excluded["cancelled"] += len(regions)
        elif regions:
            versions.append(regions)
    if len(versions) > 1:
        context.add_note(SEVERAL_ANNOTATIONS_NOTE)
    yield from (region for regions in versions for region in regions)


def _merge_results(results: list[JsonObject]) -> list[JsonObject]:
    """Return one object a region. Its shape, its labels and its transcription are separate results with one id."""
    regions: dict[object, JsonObject] = {}
    for index, result in enumerate(results):
        if isinstance(result.get("value"), dict) and _is_region(result):
            regions.setdefault(format_identifier(result.get("id")) or index, {}).update(result | result["value"])
    return list(regions.values())


def _select_objects(value: object) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_region(value: JsonObject) -> bool:
    return "original_width" in value and "original_height" in value


def _enclose_region(region: JsonObject) -> Box | None:
    """Return the box around a region in pixels, or None for a keypoint or a brush mask."""
    width, height = convert_number(region["original_width"]), convert_number(region["original_height"])

    def scale_pair(x: object, y: object) -> tuple[float, float]:
        return convert_number(x) * width / 100, convert_number(y) * height / 100

    if "points" in region:
        x1, y1, x2, y2 = enclose_points(region["points"])
        return *scale_pair(x1, y1), *scale_pair(x2, y2)
    x, y = scale_pair(region.get("x"), region.get("y"))
    rotation = convert_number(region.get("rotation") or 0)
    if "radiusX" in region:
        return enclose_ellipse(x, y, *scale_pair(region["radiusX"], region.get("radiusY")), rotation)
    if "height" in region:
        box_width, box_height = scale_pair(region.get("width"), region["height"])
        return enclose_rotated_box((x, y, x + box_width, y + box_height), rotation, (x, y))
    return None


def _get_label(region: JsonObject) -> object:
    """Return the first of `rectanglelabels`, `polygonlabels`, `ellipselabels` or `labels`."""
    lists = (value for key, value in region.items() if key.endswith("labels") and isinstance(value, list) and value)
    return next(lists, [""])[0]


def _get_image_name(task: JsonObject, item_index: object) -> str:
    task = task["task"] if isinstance(task.get("task"), dict) else task
    data = task["data"] if isinstance(task.get("data"), dict) else task
    for value in (data.get("image"), data.get("images"), *data.values()):
        if isinstance(value, list) and isinstance(item_index, int) and 0 <= item_index < len(value):
            return format_identifier(value[item_index])
        if isinstance(value, str):
            return value
    return ""
