"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the image's width and height."""

from collections.abc import Iterator
from itertools import batched, starmap

from roi_viz.arrays import Box
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BatchBuilder, ReadContext, convert_number, format_identifier
from roi_viz.io.annotations.documents import JsonObject, iterate_json_records, select_objects
from roi_viz.io.annotations.geometry import enclose_ellipse, enclose_points, enclose_rotated_box
from roi_viz.io.annotations.sources import SourceFile

SIZE_KEYS = ("original_width", "original_height")
SEVERAL_ANNOTATIONS_NOTE = mark_message("Some Label Studio tasks were annotated several times. All versions are read.")


def add_objects(file: SourceFile, builder: BatchBuilder) -> None:
    for task in iterate_json_records(file, builder.context):
        for region in _iterate_regions(task, builder.context):
            builder.add_box(_enclose_region(region) or "other_shape", _get_label(region), region.get("id"))
            name = _get_image_name(task, region.get("item_index"))
            builder.finish_image(name, region["original_height"], region["original_width"])


def _iterate_regions(task: JsonObject, context: ReadContext) -> Iterator[JsonObject]:
    """Yield the task's regions in the flat form of JSON-MIN."""
    key = next((key for key in ("annotations", "completions", "predictions") if key in task), None)
    if key is None and "result" not in task:
        yield from (region for value in task.values() for region in select_objects(value) if _is_region(region))
        return
    versions = []
    for annotation in select_objects(task[key]) if key else [task]:
        regions = _merge_results(select_objects(annotation.get("result")))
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
    # Imported predictions may give the image's size in only one result.
    size = next(({key: result[key] for key in SIZE_KEYS} for result in results if _is_region(result)), {})
    for index, result in enumerate(results):
        value = result.get("value")
        if isinstance(value, dict) and (_is_region(result) or (size and value.keys() & {"x", "points"})):
            regions.setdefault(format_identifier(result.get("id")) or index, dict(size)).update(result | value)
    return list(regions.values())


def _is_region(value: JsonObject) -> bool:
    return all(key in value for key in SIZE_KEYS)


def _enclose_region(region: JsonObject) -> Box | None:
    """Return the box around a region in pixels, or None for a keypoint or a brush mask."""
    width, height = convert_number(region["original_width"]), convert_number(region["original_height"])

    def scale_pair(x: object, y: object) -> tuple[float, float]:
        return convert_number(x) * width / 100, convert_number(y) * height / 100

    if "points" in region:
        box = enclose_points(region["points"])
        return enclose_points(starmap(scale_pair, batched(getattr(box, "vertices", box), 2, strict=True)))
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
