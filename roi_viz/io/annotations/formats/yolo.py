"""YOLO text: one file an image, and one row an object, in normalized coordinates."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BoxBatch, ReadContext
from roi_viz.io.annotations.formats.yolo_classes import DatasetConfig, group_by_config
from roi_viz.io.annotations.formats.yolo_layouts import (
    Rows,
    find_possible_layouts,
    read_layout,
    read_scores,
    read_vertices,
)
from roi_viz.io.annotations.options import MAX_PREVIEW_LINES, AmbiguousInputError
from roi_viz.io.annotations.text_lines import NUMBER_PATTERN, LineBatch, iterate_line_batches, parse_tokens

# The class is a whole number or a name. KITTI's calibration rows, such as `P0: …`, are not meant.
ROW_PATTERN = rf"^(?:-?\d+(?:\.0*(?:e\+0+)?)?|\d\.\d+e\+\d+|[^-+.\d\s:][^\s:]*)(?:\s+{NUMBER_PATTERN}){{4}}(?:\s|$)"
MAX_NORMALIZED_VALUE = 2
_LAYOUT_NOTES = {
    "yolo_box": mark_message("The numbers after each YOLO box are read as a score and a track id."),
    "yolo_pose": mark_message("The numbers after each YOLO box are read as keypoints."),
    "yolo_polygon": mark_message("YOLO polygons are read as their enclosing rectangles."),
}


def read_yolo(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    batches = []
    for config, dataset_indices in group_by_config(file_indices, context):
        file = context.files[dataset_indices[0]]
        is_alone = file.is_separate and not file.container and "format" not in file.options.forced
        layout = None if is_alone else file.options.get_layout("yolo")
        for lines in iterate_line_batches(dataset_indices, context):
            tokens = pc.utf8_split_whitespace(lines.lines)
            offsets = tokens.offsets.to_numpy()
            values = np.append(parse_tokens(pc.list_slice(tokens, 1).flatten()), np.nan)
            rows = Rows(values, offsets[:-1] - np.arange(len(tokens)), np.diff(offsets) - 1)
            is_in_pixels = _find_pixel_rows(rows, lines, context)
            layout = layout or _infer_layout(rows, lines, config, context)
            xyxy, has_id = read_layout(rows, layout or "yolo_box", config.keypoint_value_count)
            xyxy[is_in_pixels] = np.nan
            ids = pc.if_else(has_id, tokens.values.take(offsets[1:] - 1), "")
            batch = lines.build_boxes(xyxy, _get_labels(tokens.values.take(offsets[:-1]), config), ids, context)
            batch.is_normalized = True
            batch.scores = read_scores(rows, layout or "yolo_box", config.keypoint_value_count, has_id)
            batch.vertices = read_vertices(rows, layout or "yolo_box", has_id)
            batches.append(batch)
    return batches


def _find_pixel_rows(rows: Rows, lines: LineBatch, context: ReadContext) -> Array:
    """Return which rows are not normalized, or raise if more than half are not."""
    is_in_pixels = (rows.get_box_values() > MAX_NORMALIZED_VALUE).any(axis=1)
    if is_in_pixels.sum() > len(is_in_pixels) / 2:
        index = int(is_in_pixels.argmax())
        file = context.files[lines.file_indices[index]]
        cause = InputError(
            "{name}, line {line} has values past 1, but YOLO's coordinates are normalized. Rows in pixels are read as "
            "a table.",
            name=file.name,
            line=int(lines.line_numbers[index]),
        )
        preview = lines.lines.slice(index, MAX_PREVIEW_LINES).to_pylist()
        raise AmbiguousInputError(cause, "columns", (), preview, [file.source if file.container else file.scope])
    return np.asarray(is_in_pixels)


def _infer_layout(rows: Rows, lines: LineBatch, config: DatasetConfig, context: ReadContext) -> str | None:
    """Return the one layout that explains the rows, or None while all of them are plain boxes."""
    layouts = find_possible_layouts(rows, config.keypoint_value_count)
    if len(layouts) > 1:
        indices = np.flatnonzero(rows.lengths > 4)[:MAX_PREVIEW_LINES]
        file = context.files[lines.file_indices[indices[0]]]
        if file.options.format in layouts:
            return str(file.options.format)
        cause = InputError(
            "{name}, line {line} has {count} numbers after the class, and such YOLO rows can be read in more than one "
            "way.",
            name=file.name,
            line=int(lines.line_numbers[indices[0]]),
            count=int(rows.lengths[indices[0]]),
        )
        scopes = [file.source if file.container else file.scope]
        raise AmbiguousInputError(cause, "format", layouts, lines.lines.take(indices).to_pylist(), scopes)
    if layouts and layouts[0] in _LAYOUT_NOTES:
        context.add_note(_LAYOUT_NOTES[layouts[0]])
    return next(iter(layouts), None)


def _get_labels(classes: pa.Array, config: DatasetConfig) -> Array:
    """Return each row's class name, or else its class as written. `np.savetxt` writes 1 as 1.000e+00."""
    encoded = classes.dictionary_encode()
    texts, numbers = encoded.dictionary.to_pylist(), parse_tokens(encoded.dictionary).tolist()
    keys = [f"{number:.0f}" if number.is_integer() else text for text, number in zip(texts, numbers, strict=True)]
    return np.asarray(np.array([config.class_names.get(key, key) for key in keys], object)[encoded.indices.to_numpy()])
