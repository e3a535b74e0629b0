"""From the measures of all boxes to the overview that the app and the reports show."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from roi_viz.analysis.audit.anchors import compute_coverage
from roi_viz.analysis.audit.measures import Measures, measure_rows
from roi_viz.analysis.audit.records import SIZE_CLASSES, AuditOverview, GroupSummary, Histogram, WorstBox
from roi_viz.analysis.audit.settings import AuditSettings, find_boxes_under
from roi_viz.arrays import Array
from roi_viz.detection.evaluation import evaluate_detections
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.box_set import BoxSet, Message
from roi_viz.progress import raise_if_cancelled

MAX_LISTED_LABELS = 100
WORST_BOX_COUNT = 10
CELL_EDGES = 2 ** np.arange(-2, 6.01, 0.25)
HISTOGRAM_BIN_COUNT = 40
_UNSIZED_NOTE = mark_message("Boxes that were not resized, because the size of their image is unknown: {count:,}.")
_PREDICTIONS_SUMMARY = mark_message(
    "Predictions: {count:,}, with AP {ap:.3f} and AP50 {ap50:.3f}. At IoU 0.5, labels found: {found:,}, missed: "
    "{missed:,}; false positives: {false:,}."
)


def summarize_measures(boxes: BoxSet, measures: Measures, settings: AuditSettings) -> AuditOverview:
    measures = measures | {"cells": np.minimum(measures["width_in_cells"], measures["height_in_cells"])}
    size_masks = {name: measures["size"] == code for code, name in enumerate(SIZE_CLASSES)}
    size_masks = {name: mask for name, mask in size_masks.items() if mask.any()}
    total = _summarize_group("all", measures, slice(None))
    label_codes, labels = pd.factorize(boxes.labels)
    frequent_codes = np.argsort(-np.bincount(label_codes), kind="stable")[:MAX_LISTED_LABELS]
    unsized_count = int(np.isnan(boxes.image_sizes[:, 0]).sum()) if settings.resize != "none" else 0
    max_misalignment = max(float(np.quantile(measures["misalignment"], 0.995)), 1)
    edges = {
        "cells": CELL_EDGES,
        "misalignment": np.linspace(0, 1.05 * max_misalignment, HISTOGRAM_BIN_COUNT + 1),
        "iou": np.linspace(0, 1, HISTOGRAM_BIN_COUNT + 1),
    }
    resize_warning = Message(_UNSIZED_NOTE, {"count": unsized_count}) if unsized_count else None
    return AuditOverview(
        settings,
        by_size=[total, *(_summarize_group(name, measures, mask) for name, mask in size_masks.items())],
        by_label=[
            _summarize_group(labels[code], measures, np.flatnonzero(label_codes == code))
            if len(labels) > 1
            else replace(total, name=labels[code])
            for code in frequent_codes
        ],
        worst_boxes=_describe_boxes(boxes, _find_worst_indices(measures), measures, settings),
        histograms={name: _count_by_size(measures[name], edges[name], size_masks) for name in edges},
        skipped_count=boxes.skipped,
        problems=boxes.problem_messages,
        notes=[*boxes.note_messages, *([resize_warning] if resize_warning else [])],
        resize_warning=resize_warning,
        prediction_summary=_summarize_predictions(boxes),
    )


def _summarize_predictions(boxes: BoxSet) -> Message | None:
    if boxes.predictions is None:
        return None
    try:
        evaluation = evaluate_detections(boxes, boxes.predictions)
    except InputError as error:
        return Message(mark_message("The predictions cannot be scored: {reason}"), {"reason": error})
    matches = evaluation.get_matches()
    found_count = int((matches.prediction_indices[: len(boxes)] >= 0).sum())
    values = {
        "count": len(boxes.predictions),
        "ap": evaluation.ap,
        "ap50": evaluation.ap50,
        "found": found_count,
        "missed": len(boxes) - found_count,
        "false": int(matches.is_counted.sum()) - found_count,
    }
    return Message(_PREDICTIONS_SUMMARY, values)


def _summarize_group(name: str, measures: Measures, rows: slice | Array) -> GroupSummary:
    def compute_quantile(column: str, fraction: float = 0.5) -> float:
        raise_if_cancelled()
        return float(np.quantile(measures[column][rows], fraction))

    cells = measures["cells"][rows]
    return GroupSummary(
        name=name,
        box_count=len(cells),
        resolved=float(measures["resolved"][rows].mean()),
        anchor_coverage=compute_coverage(measures["anchor_iou"][rows]),
        under_one_cell=float(find_boxes_under(cells, 1).mean()),
        under_two_cells=float(find_boxes_under(cells, 2).mean()),
        median_cells=compute_quantile("cells"),
        median_independent_values=compute_quantile("independent_values"),
        median_misalignment=compute_quantile("misalignment"),
        median_iou=compute_quantile("iou"),
        worst_iou=compute_quantile("iou", 0.05),
        median_shift=compute_quantile("shift"),
        with_empty_bins=float((measures["empty_bins"][rows] > 0).mean()),
        with_repeated_bins=float((measures["repeated_bins"][rows] > 0).mean()),
    )


def _find_worst_indices(measures: Measures) -> Array:
    """Return the unresolved boxes with the fewest cells, followed by the resolved ones with the lowest IoU."""
    cells = measures["cells"]
    # Both terms are below 1 and rise with the number of cells, which decides between boxes of equal IoU.
    ranks = cells / (cells + 1)
    ranks = np.where(measures["resolved"], 1 + measures["iou"].round(6) + 1e-7 * ranks, ranks)
    return pd.Series(ranks).nsmallest(WORST_BOX_COUNT).index.to_numpy()


def _describe_boxes(boxes: BoxSet, indices: Array, measures: Measures, settings: AuditSettings) -> list[WorstBox]:
    placement, error = measure_rows(boxes, indices, settings)
    footprints = error.footprint / np.tile(placement.factors, 2)
    records = []
    for row, index in enumerate(indices.tolist()):
        height, width = boxes.image_sizes[index].tolist()
        record = WorstBox(
            index=index,
            box=tuple(boxes.xyxy[index].tolist()),
            label=boxes.labels[index],
            box_id=boxes.ids[index],
            image_name=boxes.image_names[index],
            image_size=None if math.isnan(height) else (round(height), round(width)),
            location=boxes.get_file(index).get_location(boxes.positions[index]),
            stride=int(placement.strides[row]),
            factors=tuple(placement.factors[row].tolist()),
            footprint=tuple(footprints[row].tolist()),
            size_in_cells=tuple(error.size_in_cells[row].tolist()),
            is_resolved=bool(error.is_resolved[row]),
            misalignment=float(measures["misalignment"][index]),
            iou=float(error.iou[row]),
        )
        records.append(record)
    return records


def _count_by_size(values: Array, edges: Array, size_masks: dict[str, Array]) -> Histogram:
    counts = {}
    for name, mask in size_masks.items():
        raise_if_cancelled()
        counts[name] = np.histogram((values[mask] + 1e-9).clip(edges[0], edges[-1]), edges)[0]
    return Histogram(edges, counts)
