"""The measures of every box of a dataset, in the pixels of its own image."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from roi_viz.analysis.audit.anchors import compute_anchor_ious
from roi_viz.analysis.audit.records import SIZE_CLASSES
from roi_viz.analysis.audit.settings import AuditSettings, Placement, find_boxes_under, locate_boxes, measure_sides
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, QuantizationMeasures, quantization
from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_areas
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.ops.parallel import split_into_slices
from roi_viz.progress import Progress, raise_if_cancelled

type Measures = dict[str, Array]  # by the name of a column of `Audit.per_box`

SIZE_CLASS_AREAS = (32**2, 96**2)  # COCO's limits, here of the box's area before resizing
BOXES_PER_CHUNK = 50_000


def classify_sizes(xyxy: Array) -> Array:
    """Return each box's index into `SIZE_CLASSES`."""
    return np.searchsorted(SIZE_CLASS_AREAS, compute_areas(xyxy), side="right").astype(np.int8)


def measure_rows(boxes: BoxSet, rows: slice | Array, settings: AuditSettings) -> tuple[Placement, QuantizationMeasures]:
    """Return the placement of some boxes, and their measures in network-input pixels."""
    placement = locate_boxes(
        boxes.xyxy[rows], boxes.image_sizes[rows], settings.resize, settings.levels, settings.detector
    )
    method = settings.method
    error = quantization(
        placement.boxes,
        placement.strides,
        settings.grid,
        method.name,
        placement.map_sizes,
        field_offset=placement.field_offsets,
        **method.options,
    )
    if boxes.rotated_sides is None:
        return placement, error
    # The enclosing rectangle is pooled, but the map must resolve the object inside it.
    cells = measure_sides(boxes.xyxy, boxes.rotated_sides, rows) * placement.factors / placement.strides[:, None]
    is_small = find_boxes_under(cells.min(axis=1), MIN_RESOLVED_CELLS)
    return placement, replace(error, size_in_cells=cells, is_resolved=error.is_resolved & ~is_small)


def iterate_measures(boxes: BoxSet, settings: AuditSettings, progress: Progress) -> Iterator[tuple[slice, Measures]]:
    """Yield consecutive slices of the boxes with their measures."""
    anchors = settings.detector.get_anchors(settings.levels)
    for rows in split_into_slices(len(boxes), BOXES_PER_CHUNK):
        raise_if_cancelled()
        progress(rows.start / len(boxes))
        placement, error = measure_rows(boxes, rows, settings)
        shift_x, shift_y = (error.centre_shift / placement.factors).T
        measures = {
            "size": classify_sizes(boxes.xyxy[rows]),
            "stride": placement.strides.astype(np.int32),
            "width_in_cells": error.size_in_cells[:, 0],
            "height_in_cells": error.size_in_cells[:, 1],
            "independent_values": error.independent_values.astype(np.int32),
            "resolved": error.is_resolved,
            "anchor_iou": compute_anchor_ious(placement.boxes, placement.input_sizes, anchors),
            "misalignment": np.hypot(*(error.rms_offset / placement.factors).T),
            "iou": error.iou,
            "shift_x": shift_x,
            "shift_y": shift_y,
            "shift": np.hypot(shift_x, shift_y),
            "empty_bins": error.empty_bins.astype(np.int32),
            "repeated_bins": error.repeated_bins.astype(np.int32),
        }
        yield rows, measures


def measure_boxes(boxes: BoxSet, settings: AuditSettings, progress: Progress) -> Measures:
    columns: Measures = {}
    for rows, measures in iterate_measures(boxes, settings, progress):
        columns = columns or {name: np.empty(len(boxes), values.dtype) for name, values in measures.items()}
        for name, values in measures.items():
            columns[name][rows] = values
    return columns


def build_per_box_table(boxes: BoxSet, rows: slice, measures: Measures) -> pd.DataFrame:
    """Return one row for each box in `rows`, whose `measures` are given."""
    units = {file.position_unit for file in boxes.files}
    file_indices, inverse = np.unique(boxes.file_indices[rows], return_inverse=True)
    file_names = np.array([boxes.files[index].name for index in file_indices.tolist()], object)
    columns = {
        "file": _convert_to_categorical(file_names[inverse]),
        units.pop() if len(units) == 1 else "position": boxes.positions[rows],
        "image": _convert_to_categorical(boxes.image_names[rows]),
        "id": boxes.ids[rows],
        "label": _convert_to_categorical(boxes.labels[rows]),
        **dict(zip(("x1", "y1", "x2", "y2"), boxes.xyxy[rows].T, strict=True)),
        **measures,
        "size": pd.Categorical.from_codes(measures["size"], pd.Index(list(SIZE_CLASSES))),
    }
    return pd.DataFrame(columns)


def _convert_to_categorical(texts: Array) -> pd.Categorical:
    codes, categories = pd.factorize(texts)
    return pd.Categorical.from_codes(codes, pd.Index(categories))
