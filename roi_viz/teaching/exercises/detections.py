"""Problems on a list of scored boxes: non-maximum suppression (NMS) and average precision (AP).

Links hold only a seed, so the number and order of the calls to `rng` must never change.
"""

from collections.abc import Iterable
from itertools import groupby
from random import Random

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.average_precision import (
    RECALL_THRESHOLDS,
    UNMATCHED,
    PrecisionRecallCurve,
    build_curve,
    match_predictions,
)
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.nms import NOT_SUPPRESSED, find_suppressors, sort_by_score
from roi_viz.detection.overlaps import Overlaps
from roi_viz.i18n import gettext
from roi_viz.teaching.box_mistakes import simulate_nms
from roi_viz.teaching.exercises.answers import LETTERS, Answer, parse_letters, parse_ratio_answer
from roi_viz.teaching.exercises.box_figure import BoxFigure, LabelledBox
from roi_viz.teaching.exercises.exercise import Exercise, Misconception, SelectionExercise, are_distinguishable

NMS_FIGURE_SIZE = (14, 24)
OBJECT_SIZE = (12, 7)  # width, height
OBJECT_CORNERS = ((4, 3), (24, 3), (4, 15), (24, 15), (14, 27))
# A prediction's offsets in x and y from its object, for an IoU of at least 0.55 and of at most 0.45.
MATCH, MISS = ((1, 1), (2, 1)), ((3, 2), (4, 1))
PREDICTION_OFFSETS = {  # by the number of objects: those of each object's predictions
    4: ([MISS], [MATCH, MATCH], [MATCH, MISS], [MATCH, MISS]),
    5: ([MISS], [MATCH, MATCH], [MATCH, MISS], [MATCH], [MATCH]),
}


def generate_nms_exercise(rng: Random) -> Exercise:
    while True:
        boxes, scores = _generate_clusters(rng), _generate_scores(rng, len(LETTERS))
        threshold, ious = rng.choice((0.3, 0.4, 0.5)), compute_box_iou(boxes[:, None], boxes)
        order = sort_by_score(scores)
        suppressors = find_suppressors(boxes[order], np.zeros(len(boxes), int), threshold)
        kept = order[suppressors == NOT_SUPPRESSED]
        # One kept box must overlap a better box that was dropped, since that is the step that students get wrong.
        has_chain = len(kept) > len(simulate_nms(boxes, scores, threshold, ["dropped_boxes_suppress"]))
        if has_chain and (abs(ious - threshold) > 0.015).all():
            break
    explanations = {
        "dropped_boxes_suppress": gettext("That is the result when a dropped box still suppresses others."),
        "ignored_scores": gettext("That is the result of taking the boxes by letter, not by score."),
        "ascending_scores": gettext("That is the result of starting from the lowest score."),
        "best_box_only": gettext("That is the result when only the best box suppresses others."),
    }
    answer = _convert_to_flags(kept)
    return SelectionExercise(
        question=gettext(
            "A detector gives five boxes of one class. The table has their scores and the IoU of each pair. Which "
            "boxes does non-maximum suppression (NMS) keep at the IoU threshold {threshold}? Give their letters."
        ).format(threshold=threshold),
        answer=answer,
        hint=gettext(
            "Go from the highest score down. Drop a box if its IoU with a box that you have kept is above the "
            "threshold. A dropped box suppresses nothing."
        ),
        working=_explain_nms(order, suppressors, ious, threshold),
        misconceptions=[
            *(
                Misconception(_convert_to_flags(simulate_nms(boxes, scores, threshold, [name])), text)
                for name, text in explanations.items()
            ),
            Misconception(tuple(1 - flag for flag in answer), gettext("Those are the boxes that NMS drops.")),
        ],
        parse_answer=parse_letters,
        box_figure=BoxFigure(
            gettext("Each letter is at its box's top left corner"),
            [LabelledBox(letter, boxes[index], is_dropped=index not in kept) for index, letter in enumerate(LETTERS)],
            NMS_FIGURE_SIZE,
        ),
        table=[
            [gettext("Box"), gettext("Score"), *LETTERS],
            *(
                [
                    letter,
                    f"{scores[row]:.2f}",
                    *("–" if row == column else f"{iou:.2f}" for column, iou in enumerate(ious[row])),
                ]
                for row, letter in enumerate(LETTERS)
            ),
        ],
    )


def generate_ap_exercise(rng: Random) -> Exercise:
    object_count = rng.choice((4, 5, 5))
    corners = np.array(OBJECT_CORNERS[:object_count], np.float64)
    objects = np.hstack([corners, corners + OBJECT_SIZE])
    while True:
        targets, predictions = _generate_predictions(rng, objects)
        ranks = np.arange(len(targets))
        scores, ious = (
            np.sort(_generate_scores(rng, len(targets)))[::-1],
            compute_box_iou(predictions, objects[targets]),
        )
        no_objects = np.zeros(object_count, bool)
        is_correct = match_predictions(Overlaps(ranks, targets, ious), ranks, no_objects, no_objects)[:, 0] != UNMATCHED
        curve = build_curve(scores, is_correct, object_count)
        # Without interpolation each recall takes the precision of the first prediction that reaches it.
        raw_ap = float(np.append(curve.precision, 0)[np.searchsorted(curve.recall, RECALL_THRESHOLDS)].mean())
        duplicate_ap = build_curve(scores, ious >= 0.5, object_count).ap
        if all(are_distinguishable(curve.ap, other) for other in (raw_ap, duplicate_ap)):
            break
    envelope = np.maximum.accumulate(curve.precision[::-1])[::-1]
    wrong_aps = [
        (duplicate_ap, gettext("That counts a second prediction of one object as a true positive.")),
        (
            raw_ap,
            gettext("That is the result without interpolation: a higher precision at a higher recall counts too."),
        ),
        (
            envelope[is_correct].sum() / object_count,
            gettext("That is the exact area under the curve, as in Pascal VOC. COCO averages 101 samples of it."),
        ),
        (
            build_curve(scores, is_correct, int(is_correct.sum())).ap,
            gettext("That leaves out the object that was missed. Recall divides by all objects."),
        ),
        (curve.precision[-1], gettext("That is the precision of all the predictions together.")),
        (curve.recall[-1], gettext("That is the recall of all the predictions together.")),
    ]
    return Exercise(
        question=gettext(
            "An image has {count} objects of one class. The table has 7 predictions, each with the only object "
            "that it overlaps. What is the average precision (AP) at IoU 0.5? As in COCO, average the interpolated "
            "precision over the 101 recalls 0, 0.01, … 1. Round only the result, to two decimals."
        ).format(count=object_count),
        answer=(curve.ap,),
        hint=gettext(
            "From the best score down, a prediction is a true positive if its IoU is at least 0.5 and its object is "
            "not yet matched. Note the precision and the recall after each. The interpolated precision at a recall is "
            "the highest precision at that recall or above, or 0 if it is never reached."
        ),
        working=_explain_ap(curve, is_correct, targets, ious),
        misconceptions=[Misconception((float(ap),), text) for ap, text in wrong_aps],
        parse_answer=parse_ratio_answer,
        decimal_count=3,
        box_figure=BoxFigure(
            gettext("The objects are dashed. Each number is at its prediction's top left corner"),
            [
                *(LabelledBox(LETTERS[index], box, is_reference=True) for index, box in enumerate(objects)),
                *(LabelledBox(str(number), box) for number, box in enumerate(predictions, 1)),
            ],
            (int(objects[-1, 3]) // 2 * 2 + 4, 40),
            step=2,
        ),
        table=[
            [gettext("Prediction"), *map(str, ranks + 1)],
            [gettext("Score"), *(f"{score:.2f}" for score in scores)],
            [gettext("Object"), *(LETTERS[target] for target in targets)],
            ["IoU", *(f"{iou:.2f}" for iou in ious)],
        ],
        curve=curve,
    )


def _generate_clusters(rng: Random) -> Array:
    """Return 5×4 boxes in random order: three that step to the right and down, and two more to their right."""
    boxes = []
    for count, x, y, width in ((3, 1, rng.randint(1, 2), rng.randint(7, 9)), (2, 15, rng.randint(1, 4), 6)):
        height = rng.randint(7, 9) if count == 3 else rng.randint(6, 8)
        for _ in range(count):
            boxes.append((x, y, x + width, y + height))
            x, y = x + rng.randint(1, 2), y + 1
    return np.array(rng.sample(boxes, len(boxes)), np.float64)


def _generate_predictions(rng: Random, objects: Array) -> tuple[Array, Array]:
    """Return the object and the box of seven predictions, among them one duplicate. One object is missed."""
    targets, offsets = [], []
    for target, distances in zip(
        rng.sample(range(len(objects)), len(objects)), PREDICTION_OFFSETS[len(objects)], strict=True
    ):
        direction = np.array([rng.choice((-1, 1)), rng.choice((-1, 1))])
        # Two predictions of one object move in opposite directions, which keeps their labels apart.
        for sign, choices in zip((1, -1), distances, strict=False):
            targets.append(target)
            offsets.append(np.tile(sign * direction * rng.choice(choices), 2))
    order = rng.sample(range(len(targets)), len(targets))
    return np.array(targets)[order], (objects[targets] + offsets)[order]


def _generate_scores(rng: Random, count: int) -> Array:
    return np.array(rng.sample(range(6, 20), count)) / 20


def _convert_to_flags(indices: Array) -> Answer:
    return tuple(float(index in indices) for index in range(len(LETTERS)))


def _explain_nms(order: Array, suppressors: Array, ious: Array, threshold: float) -> list[str]:
    steps = []
    for rank, (index, suppressor) in enumerate(zip(order, suppressors, strict=True)):
        if rank == 0:
            template, iou = gettext("{box} has the highest score: keep it."), 0
        elif suppressor == NOT_SUPPRESSED:
            template = gettext("{box} is next. Its highest IoU with a kept box is {iou:.2f} ≤ {threshold}: keep it.")
            iou = ious[index, order[:rank][suppressors[:rank] == NOT_SUPPRESSED]].max()
        else:
            template = gettext("{box} is next. Its IoU with {other} is {iou:.2f} > {threshold}: drop it.")
            iou = ious[index, order[suppressor]]
        steps.append(
            template.format(box=LETTERS[index], other=LETTERS[order[suppressor]], iou=iou, threshold=threshold)
        )
    return steps


def _explain_ap(curve: PrecisionRecallCurve, is_correct: Array, targets: Array, ious: Array) -> list[str]:
    (duplicate,) = np.flatnonzero(~is_correct & (ious >= 0.5))
    fractions = [f"{count}/{rank + 1}" for rank, count in enumerate(is_correct.cumsum())]
    fraction_by_precision = {0.0: "0"} | dict(zip(curve.precision[::-1].tolist(), fractions[::-1], strict=True))
    runs = [
        (fraction_by_precision[value], len([*run])) for value, run in groupby(curve.interpolated_precision.tolist())
    ]
    ends = np.cumsum([length for _, length in runs]) - 1
    return [
        gettext(
            "Predictions {correct} are true positives. Predictions {far} have an IoU under 0.5, and prediction "
            "{duplicate} finds {name} already matched."
        ).format(
            correct=_join_values(np.flatnonzero(is_correct) + 1),
            far=_join_values(np.flatnonzero(ious < 0.5) + 1),
            duplicate=duplicate + 1,
            name=LETTERS[targets[duplicate]],
        ),
        gettext("After each prediction the precision is {precisions}, and the recall is {recalls}.").format(
            precisions=_join_values(fractions), recalls=_join_values(f"{recall:g}" for recall in curve.recall)
        ),
        gettext("The interpolated precision is {steps}.").format(
            steps=_join_values(
                gettext("{precision} up to recall {recall:g}").format(precision=fraction, recall=end / 100)
                for (fraction, _), end in zip(runs, ends, strict=True)
            )
        ),
        f"AP = ({' + '.join(f'{length} × {fraction}' for fraction, length in runs)}) / 101 = {round(curve.ap, 3):g}",
    ]


def _join_values(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
