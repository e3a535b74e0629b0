"""CSV, as people and programs save it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BoxBatch, ReadContext, check_box_count
from roi_viz.io.annotations.box_set import join_names, repeat_text
from roi_viz.io.annotations.declarations import MAX_NORMALIZED_COORDINATE, choose_list_order
from roi_viz.io.annotations.formats.csv_cells import SIZE_MEANINGS, CsvColumns, read_columns
from roi_viz.io.annotations.formats.csv_headers import Header
from roi_viz.io.annotations.geometry import convert_to_corners, find_boxes_outside
from roi_viz.io.annotations.sources import SourceFile

LIST_LAYOUTS = ("csv_xywh", "csv_xyxy", "csv_cxcywh")
_TOTAL_LABEL = re.compile(
    r"\W*((grand |sub)?total(s|e|es)?|sum(me|a)?|gesamt\w*|итого|合计|总计|合計|總計)(\W.*)?", re.IGNORECASE
)
_CORNER_NOTE = mark_message("x and y are read as the top left corner. Name them cx and cy if they are the center.")
_LIST_NOTES = {
    "xywh": mark_message("The bbox lists are read as x, y, width, height."),
    "xyxy": mark_message("The bbox lists are read as x1, y1, x2, y2."),
}


def read_csv(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    batches, row_count = [], 0
    for file_index, file in context.iterate_files(file_indices):
        header = context.headers[file]
        check_box_count(row_count + file.estimate_row_count() - header.skipped_line_count)
        if columns := read_columns(file, header, context):
            batches.append(_build_batch(columns, header, file_index, context))
            row_count += len(batches[-1])
    return batches


def _build_batch(columns: CsvColumns, header: Header, file_index: int, context: ReadContext) -> BoxBatch:
    def get_sizes(height_meaning: str, width_meaning: str) -> Array | None:
        indices = [header.columns.get(meaning, -1) for meaning in (height_meaning, width_meaning)]
        is_spare = all(index in columns.numbers and index not in header.box_columns for index in indices)
        return _fill_blank_sizes([columns.numbers[index] for index in indices], columns) if is_spare else None

    file, row_count = context.files[file_index], len(columns.line_numbers)
    sizes, spare_sizes = get_sizes("image_height", "image_width"), get_sizes("height", "width")
    boxes = np.column_stack([columns.numbers.pop(column) for column in header.box_columns])
    boxes[np.isinf(boxes)] = np.nan
    _blank_total_row(boxes, columns, file, context)
    is_normalized = bool((boxes > 0).any()) and not (np.abs(boxes) > MAX_NORMALIZED_COORDINATE).any()
    if is_normalized:
        context.add_note(mark_message("No coordinate is past 1.5, so they are read as normalized coordinates."))
    sizes = _parse_title_size(header.title, row_count) if sizes is None else sizes
    order = header.order
    if not order:
        bounds = np.full((1, 2), 1000.0) if is_normalized else sizes if sizes is not None else spare_sizes
        order = _infer_list_order(boxes * 1000 if is_normalized else boxes, bounds, file, context)
    elif order == "xywh" and len(header.box_columns) == 4:
        context.add_note(_CORNER_NOTE)
    xyxy = convert_to_corners(boxes, order)
    if sizes is None and spare_sizes is not None and _are_image_sizes(spare_sizes, xyxy, is_normalized):
        sizes = spare_sizes
        context.add_note(mark_message("width and height are read as the image's size, since they are not the box's."))
    size_meanings = () if sizes is None else ("height", "width") if sizes is spare_sizes else SIZE_MEANINGS[2:]
    used_columns = {*header.box_columns, *map(header.columns.get, ("label", "image", "id", "score", *size_meanings))}
    if unused := [
        name.strip()[:40] for index, name in enumerate(header.names) if index not in used_columns and name.strip()
    ]:
        template, names = mark_message("Columns of {name} that were not used: {columns}."), join_names(unused, 30)
        context.add_note(template, names, name=file.name, columns=names)
    # Text files without an image column are named after their image, as YOLO's are.
    default_image_name = file.stem if file.suffix == ".txt" else ""
    return BoxBatch(
        xyxy=xyxy,
        labels=columns.texts["label"] if "label" in columns.texts else repeat_text("", row_count),
        ids=columns.ids,
        image_names=columns.texts["image"] if "image" in columns.texts else repeat_text(default_image_name, row_count),
        image_sizes=np.full((row_count, 2), np.nan) if sizes is None else sizes,
        file_indices=np.full(row_count, file_index, np.int32),
        positions=columns.line_numbers,
        is_normalized=is_normalized,
        scores=columns.scores,
    )


def _fill_blank_sizes(sides: list[Array], columns: CsvColumns) -> Array:
    """Copy a size that is written once to the other rows of its image, or to all rows if they name no image."""
    sizes, is_blank = np.column_stack(sides), np.isnan(sides[0])
    if not is_blank.any() or is_blank.all():
        return sizes
    if "image" not in columns.texts or (columns.texts["image"][is_blank] == "").all():
        return sizes[~is_blank].repeat(len(sizes), axis=0) if (~is_blank).sum() == 1 else sizes
    first_sizes = pd.DataFrame(sizes).groupby(columns.texts["image"], sort=False).transform("first")
    return np.where(is_blank[:, None], first_sizes, sizes)


def _parse_title_size(title: str, row_count: int) -> Array | None:
    """Return K×2 from a title such as `# image_width=640, image_height=480`, if it has both."""
    sides = [re.findall(rf"{name}\W{{1,4}}(\d{{1,7}})\b", title, re.IGNORECASE) for name in ("height", "width")]
    return np.tile(np.array(sides, float).T, (row_count, 1)) if all(len(side) == 1 for side in sides) else None


def _blank_total_row(boxes: Array, columns: CsvColumns, file: SourceFile, context: ReadContext) -> None:
    """Replace the last row by NaN if it is the sum of the others and is labelled as a total."""
    if len(boxes) < 2 or not np.allclose(boxes[-1], np.nansum(boxes[:-1], axis=0), rtol=1e-9):
        return
    values = {"name": file.name, "line": int(columns.line_numbers[-1])}
    if any(_TOTAL_LABEL.fullmatch(cell) for cell in columns.last_row):
        boxes[-1] = np.nan
        context.add_note(mark_message("{name}, line {line} is a total, and is skipped."), **values)
    elif len(boxes) > 2:
        template = mark_message("{name}, line {line} is the sum of the rows above it. Remove it if it is not a box.")
        context.add_note(template, **values)


def _infer_list_order(boxes: Array, image_sizes: Array | None, file: SourceFile, context: ReadContext) -> str:
    """Return the order of the numbers in a `bbox` column: COCO's, unless the rows read as corners too."""
    has_answer = file.options.get_layout("csv") is not None
    order, _ = choose_list_order(boxes, None, file, "csv")
    if has_answer and ("format" in file.options.forced or not file.is_separate):
        return order
    is_finite = np.isfinite(boxes).all(axis=1)
    if (boxes[:, 2:] >= boxes[:, :2]).all(axis=1).sum() > 0.95 * is_finite.sum():
        sizes = np.array([context.options.picture_size or (np.nan, np.nan)]) if image_sizes is None else image_sizes
        outside_counts = [find_boxes_outside(convert_to_corners(boxes, name), sizes).sum() for name in _LIST_NOTES]
        if outside_counts[0] - outside_counts[1] > 0.3 * is_finite.sum():
            order = "xyxy"
        elif not has_answer:
            cause = InputError("{name}: the bbox lists may be x, y, width, height or x1, y1, x2, y2.", name=file.name)
            raise file.create_question(cause, "format", LIST_LAYOUTS)
    if order in _LIST_NOTES:
        context.add_note(_LIST_NOTES[order])
    return order


def _are_image_sizes(sizes: Array, xyxy: Array, is_normalized: bool) -> bool:
    """Beside a whole box, `width` and `height` are the image's in TensorFlow's tables, and the box's in others.

    If they are neither, they count as the image's, so that the plausibility check reports the boxes.
    """
    is_known = np.isfinite(sizes).all(axis=1) & np.isfinite(xyxy).all(axis=1)
    tolerance = 0.01 if is_normalized else 1
    is_box_size = (np.abs(xyxy[:, 2:] - xyxy[:, :2] - sizes[:, ::-1]) <= tolerance).all(axis=1)
    return bool(is_known.any() and is_box_size.sum() <= 0.9 * is_known.sum())
