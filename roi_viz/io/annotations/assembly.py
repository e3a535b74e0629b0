"""From the readers' batches to a `BoxSet`: image sizes, pixel coordinates, and the rows to skip."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import PurePath
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BoxBatch, ReadContext
from roi_viz.io.annotations.box_set import BoxSet, FileInfo, Message, join_names
from roi_viz.io.annotations.geometry import measure_quadrilaterals
from roi_viz.io.annotations.image_index import ImageIndex, read_image_size
from roi_viz.io.annotations.plausibility import PlausibilityCheck
from roi_viz.io.annotations.predictions import separate_predictions
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.progress import Progress

MAX_LISTED_PROBLEMS = 1000
_ARRAY_FIELDS = ("xyxy", "labels", "image_names", "image_sizes", "file_indices", "positions")
PROBLEM_TEMPLATES = (
    mark_message("{location}: no image file gives the size that its normalized coordinates need"),
    mark_message("{location}: a coordinate is missing or not a number, or the row does not fit the file's layout"),
    mark_message("{location}: a coordinate is past ±1,000,000"),
    mark_message("{location}: the width or height is zero or negative"),
)
EXCLUSION_NOTES = {
    "crowd": mark_message("Crowd regions that were left out: {count:,}."),
    "difficult": mark_message("Objects marked difficult that were left out: {count:,}."),
    "dont_care": mark_message("DontCare regions that were left out: {count:,}."),
    "duplicate": mark_message("Annotations that an earlier file holds too, and that were counted once: {count:,}."),
    "cancelled": mark_message("Cancelled or deleted annotations that were left out: {count:,}."),
    "outside": mark_message("Track positions marked outside that were left out: {count:,}."),
    "other_shape": mark_message("Points, lines and other shapes without a box that were left out: {count:,}."),
}


def fill_image_sizes(batches: Sequence[BoxBatch], images: ImageIndex, context: ReadContext, progress: Progress) -> None:
    """Take each size that the annotations lack from the image file, or else from `picture_size`."""
    sizes_by_name: dict[tuple[int, str], tuple[str, tuple[float, float]]] = {}
    for batch_index, batch in enumerate(batches):
        sizes = batch.image_sizes
        is_unknown = ~((sizes >= 1) & (sizes <= limits.MAX_PIXEL_COORDINATE)).all(axis=1)
        sizes[is_unknown] = context.options.picture_size or np.nan
        if not images:
            continue
        rows = np.flatnonzero(is_unknown & (batch.image_names != ""))
        names, file_indices = batch.image_names[rows], batch.file_indices[rows]
        # The boxes of an image are usually adjacent, so each run of them takes one look-up.
        run_starts = np.flatnonzero((names[1:] != names[:-1]) | (file_indices[1:] != file_indices[:-1])) + 1
        for start, stop in zip([0, *run_starts.tolist()], [*run_starts.tolist(), len(rows)], strict=True):
            progress((batch_index + start / max(len(rows), 1)) / len(batches))
            if start == stop:
                continue
            key = int(file_indices[start]), names[start]
            if key not in sizes_by_name:
                file = context.files[key[0]]
                image = images.find_image(key[1], file.name, file.origin)
                size = read_image_size(image) if image else None
                sizes_by_name[key] = (image.base_name, size) if image and size else ("", (np.nan, np.nan))
            image_name, image_size = sizes_by_name[key]
            if image_name:
                sizes[rows[start:stop]] = image_size
                if key[1] == context.files[key[0]].stem:  # the file gave no name of its own
                    batch.image_names[rows[start:stop]] = image_name


def assemble_box_set(
    batches: list[BoxBatch], files: Sequence[FileInfo], check: PlausibilityCheck, context: ReadContext
) -> BoxSet:
    """Join the usable rows of `batches`, which is emptied to free their memory."""
    _check_normalized_sizes(batches, context)
    kept_batches: list[BoxBatch] = []
    problems: list[Message] = []
    skipped_count = 0
    batches.reverse()
    while batches:
        batch = batches.pop()
        context.report_file_progress(1)
        lacks_size = np.isnan(batch.image_sizes[:, 0]) & batch.is_normalized
        _convert_to_pixels(batch)
        batch.labels = _normalize_labels(batch.labels)
        check.add_batch(batch)
        faults = np.array([lacks_size, *_find_faults(batch.xyxy)])
        is_faulty = faults.any(axis=0)
        for index in np.flatnonzero(is_faulty)[: MAX_LISTED_PROBLEMS - len(problems)]:
            location = files[batch.file_indices[index]].get_location(batch.positions[index])
            problems.append(Message(PROBLEM_TEMPLATES[faults[:, index].argmax()], {"location": location}))
        skipped_count += int(is_faulty.sum())
        kept_batches.append(batch.select_rows(~is_faulty) if is_faulty.any() else batch)
    check.check_datasets(context)
    excluded = {reason: count for reason, count in context.excluded.items() if count}
    exclusion_notes = [Message(EXCLUSION_NOTES[reason], {"count": count}) for reason, count in excluded.items()]
    if not any(map(len, kept_batches)):
        raise _create_empty_error(problems, exclusion_notes)
    other_files = [file for file in context.side_files if file not in context.auxiliary_files]
    ignored_names = sorted(file.name for file in (*other_files, *context.unrecognized_files))
    empty_sources, empty_warning = _find_empty_sources(kept_batches, other_files, context)
    if ignored_names:
        template = mark_message("Ignored files ({count:,}): {names}")
        context.add_note(template, count=len(ignored_names), names=join_names(ignored_names))
    boxes = replace(
        _join_batches(kept_batches, files),
        crowds=_join_crowds(context.crowd_batches, files),
        skipped=skipped_count,
        excluded=excluded,
        ignored_files=tuple(ignored_names),
        empty_sources=empty_sources,
        empty_warning=empty_warning,
        problem_messages=tuple(problems),
        note_messages=(*filter(None, [empty_warning]), *exclusion_notes, *context.notes.values()),
    )
    return separate_predictions(boxes)


def _convert_to_pixels(batch: BoxBatch) -> None:
    """Scale normalized coordinates, and replace `vertices` by `rotated_sides`."""
    scale = batch.image_sizes[:, ::-1] if batch.is_normalized else np.ones((1, 2))
    with np.errstate(all="ignore"):
        if batch.is_normalized:
            batch.xyxy = batch.xyxy * np.tile(scale, 2)
        if batch.vertices is not None:
            batch.rotated_sides, batch.vertices = measure_quadrilaterals(batch.vertices * scale[:, None]), None


def _join_batches(batches: Sequence[BoxBatch], files: Sequence[FileInfo]) -> BoxSet:
    return BoxSet(
        rotated_sides=_join_optional_arrays(batches, "rotated_sides", 2),
        scores=_join_optional_arrays(batches, "scores"),
        **{name: _join_arrays(batches, name) for name in _ARRAY_FIELDS},
        ids=pd.array(pa.chunked_array([batch.ids for batch in batches], pa.string()), "str"),
        files=files,
    )


def _join_crowds(batches: Sequence[BoxBatch], files: Sequence[FileInfo]) -> BoxSet | None:
    if not any(map(len, batches)):
        return None
    for batch in batches:
        _convert_to_pixels(batch)
        batch.labels = _normalize_labels(batch.labels)
    crowds = _join_batches(batches, files)
    return crowds.select_rows(~np.any(_find_faults(crowds.xyxy), axis=0))


def _join_optional_arrays(batches: Sequence[BoxBatch], name: str, *row_shape: int) -> Array | None:
    """Concatenate a field that is None in some batches, with NaN for those. Return None if it holds only NaN."""
    arrays = [getattr(batch, name) for batch in batches]
    if all(values is None or np.isnan(values).all() for values in arrays):
        return None
    pairs = zip(batches, arrays, strict=True)
    return np.concatenate(
        [np.full((len(batch), *row_shape), np.nan) if values is None else values for batch, values in pairs]
    )


def _find_empty_sources(
    batches: Sequence[BoxBatch], other_files: Sequence[SourceFile], context: ReadContext
) -> tuple[frozenset[str], Message | None]:
    """Return `BoxSet.empty_sources` and `BoxSet.empty_warning`."""
    has_boxes = np.zeros(len(context.files), bool)
    for batch in batches:
        has_boxes[batch.file_indices] = True
    used = {*compress(context.files, has_boxes), *context.auxiliary_files}
    used_sources, used_containers = {file.source for file in used}, {file.container for file in used} - {""}
    # An export has an empty file for each image without objects.
    empty = [
        file
        for file in (*context.files, *other_files)
        if file.container not in used_containers
        and file not in used
        and (file.is_separate or file.source not in used_sources)
    ]
    names = list(dict.fromkeys(PurePath(file.container).name or file.name for file in empty))
    warning = Message(mark_message("No box was read from {names}."), {"names": join_names(names)}) if names else None
    return frozenset(file.source for file in empty) - used_sources, warning


def _join_arrays(batches: Sequence[BoxBatch], name: str) -> Any:
    """Concatenate one field, and release it from the batches."""
    arrays = [vars(batch).pop(name) for batch in batches]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _normalize_labels(labels: Array) -> Array:
    """Return trimmed labels with composed accents, so that one class does not appear as two."""
    codes, distinct = pd.factorize(labels)
    return np.asarray(np.array([normalize("NFC", label.strip()) for label in distinct], object)[codes])


def _find_faults(xyxy: Array) -> tuple[Array, Array, Array]:
    """Return a mask for each of `PROBLEM_TEMPLATES` but the first."""
    x1, y1, x2, y2 = xyxy.T
    is_too_large = ((xyxy > limits.MAX_PIXEL_COORDINATE) | (xyxy < -limits.MAX_PIXEL_COORDINATE)).any(axis=1)
    return ~np.isfinite(xyxy).all(axis=1), is_too_large, (x2 <= x1) | (y2 <= y1)


def _check_normalized_sizes(batches: Sequence[BoxBatch], context: ReadContext) -> None:
    """Ask for the image size if most normalized boxes lack one. A few that lack it are skipped."""
    normalized = [batch for batch in batches if batch.is_normalized]
    unknown_files = [batch.file_indices[np.isnan(batch.image_sizes[:, 0])] for batch in normalized]
    if 2 * sum(map(len, unknown_files)) > sum(map(len, normalized)):
        file = context.files[next(indices[0] for indices in unknown_files if len(indices))]
        cause = InputError("{name} has normalized coordinates, and the size of its image is unknown.", name=file.name)
        raise file.create_question(cause, "picture_size")


def _create_empty_error(problems: Sequence[Message], exclusion_notes: Sequence[Message]) -> InputError:
    if problems:
        return InputError("There is no usable box. {problem}.", problem=problems[0])
    if exclusion_notes:
        return InputError("There is no usable box. {note}", note=exclusion_notes[0])
    return InputError("There is no usable box. Check that these are the right files.")
