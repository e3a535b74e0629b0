"""Telling files of predictions from files of labels."""

from dataclasses import replace

import numpy as np

from roi_viz.i18n import mark_message
from roi_viz.io.annotations.box_set import BoxSet, Message, join_names

_NOTE = mark_message("Boxes with scores that are read as predictions, not as labels: {count:,}, in {names}.")


def separate_predictions(boxes: BoxSet) -> BoxSet:
    """Move the files whose boxes have scores to `predictions`, unless no other file is left.

    Args:
        boxes: its `scores` are NaN where a box has none.
    """
    if boxes.scores is None:
        return boxes
    has_score = np.isfinite(boxes.scores)
    box_counts, scored_counts, uncertain_counts = (
        np.bincount(boxes.file_indices, weights, len(boxes.files))
        for weights in (None, has_score, has_score & (boxes.scores != 1))
    )
    # Labelling tools write a confidence of 1 for all. So may a detector, in the text file of a single image.
    is_text_file = np.array([file.name.lower().endswith(".txt") for file in boxes.files])
    is_prediction_file = (2 * scored_counts > box_counts) & ((uncertain_counts > 0) | is_text_file)
    is_prediction = is_prediction_file[boxes.file_indices]
    if is_prediction.all() or not is_prediction.any():
        return boxes if has_score.all() else replace(boxes, scores=None)
    # A prediction whose score is missing ranks last.
    scores = np.where(has_score, boxes.scores, min(boxes.scores[has_score].min(), 0))
    predictions = replace(boxes, scores=scores, crowds=None).select_rows(is_prediction)
    names = join_names([boxes.files[index].name for index in np.flatnonzero(is_prediction_file).tolist()], 3)
    notes = (*boxes.note_messages, Message(_NOTE, {"count": len(predictions), "names": names}))
    return replace(boxes.select_rows(~is_prediction), scores=None, predictions=predictions, note_messages=notes)
