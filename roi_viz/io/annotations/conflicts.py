"""Two formats in one directory or .zip, or under one file stem, which may hold the same boxes."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BoxBatch
from roi_viz.io.annotations.detection import Detection
from roi_viz.io.annotations.options import AmbiguousInputError

CORNER_TOLERANCE = 2  # in pixels; converters round, and disagree on the origin
SAMPLE_SIZE = 100
_SAME_BOXES = mark_message("{first} and {second} are in different formats, and hold mostly the same boxes.")
_UNKNOWN_SIZE = mark_message(
    "{first} and {second} are in different formats, and without the image size their boxes cannot be compared."
)


def select_formats(detections: Sequence[Detection], accepts_layouts: bool = False) -> list[Detection]:
    """Return `detections` without the rivals of a format that a shared `format` chooses.

    Args:
        accepts_layouts: a layout such as "yolo_pose" chooses its format too.
    """
    dropped = set()
    for formats in _list_groups(detections):
        options = {detections[index].file.options for indices in formats.values() for index in indices}
        chosen = {
            item.reader_name if accepts_layouts else item.format for item in options if "format" not in item.forced
        }
        if chosen & formats.keys():
            dropped |= {index for name in formats.keys() - chosen for index in formats[name]}
    return [detection for index, detection in enumerate(detections) if index not in dropped]


def find_conflict(detections: Sequence[Detection], batches: Sequence[BoxBatch]) -> AmbiguousInputError | None:
    """Return the request for `format` if reading two formats would count boxes twice."""
    for formats in _list_groups(detections):
        corners = {name: _collect_corners(batches, indices) for name, indices in formats.items()}
        has_scores = {name: _has_scores(batches, indices) for name, indices in formats.items()}
        for pair in combinations(formats, 2):
            if has_scores[pair[0]] != has_scores[pair[1]]:  # good predictions are close to their labels
                continue
            smaller, larger = sorted((corners[name] for name in pair), key=len)
            is_unsized = any(len(xyxy) and np.isinf(xyxy).all() for xyxy in (smaller, larger))
            if len(smaller) and (is_unsized or _compute_overlap(smaller, larger) >= 0.5):
                first, second = (detections[formats[name][0]].file.name for name in pair)
                cause = InputError(_UNKNOWN_SIZE if is_unsized else _SAME_BOXES, first=first, second=second)
                files = [detections[indices[0]].file for indices in formats.values()]
                names, scopes = [file.name for file in files], [file.source for file in files]
                return AmbiguousInputError(cause, "format", list(formats), names, scopes)
    return None


def _list_groups(detections: Sequence[Detection]) -> list[dict[str, list[int]]]:
    """Return the indices of the files by their format, for each container or stem that has several formats."""
    groups: dict[str, dict[str, list[int]]] = {}
    for index, detection in enumerate(detections):
        key = detection.file.container or f"\0{detection.file.stem}"
        groups.setdefault(key, {}).setdefault(detection.reader_name, []).append(index)
    return [formats for formats in groups.values() if len(formats) > 1]


def _has_scores(batches: Sequence[BoxBatch], file_indices: Sequence[int]) -> bool:
    scores = (batch.scores[np.isin(batch.file_indices, file_indices)] for batch in batches if batch.scores is not None)
    return any((np.isfinite(values) & (values != 1)).any() for values in scores)


def _collect_corners(batches: Sequence[BoxBatch], file_indices: Sequence[int]) -> Array:
    """Return the K×4 corners of some files in pixels, with infinity where the image size is needed and unknown."""
    parts = [np.empty((0, 4))]
    for batch in batches:
        rows = np.isin(batch.file_indices, file_indices) & np.isfinite(batch.xyxy).all(axis=1)
        scale = np.tile(batch.image_sizes[rows, ::-1], 2) if batch.is_normalized else 1
        with np.errstate(over="ignore"):
            parts.append(np.nan_to_num(batch.xyxy[rows] * scale, nan=np.inf, posinf=np.inf))
    return np.concatenate(parts)


def _compute_overlap(smaller: Array, larger: Array) -> float:
    """Return the fraction of a sample of the boxes `smaller` that `larger` holds too."""
    sample = smaller[np.isfinite(smaller[:, 0])]
    with np.errstate(all="ignore"):
        matches = [
            (np.abs(larger[np.abs(larger[:, 0] - box[0]) <= CORNER_TOLERANCE] - box) <= CORNER_TOLERANCE)
            .all(axis=1)
            .any()
            for box in sample[:: len(sample) // SAMPLE_SIZE + 1]
        ]
    return sum(matches) / max(len(matches), 1)
