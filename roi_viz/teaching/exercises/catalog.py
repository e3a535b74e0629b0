"""The kinds of problem and their order. A seed, a topic and a number give the same problem on every machine."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from roi_viz.i18n import mark_message
from roi_viz.teaching.exercises import boxes, detections, networks, pooling
from roi_viz.teaching.exercises.exercise import Exercise

MAX_SEED = 10**9


@dataclass(frozen=True)
class ExerciseKind:
    title: str  # marked for translation
    generate: Callable[[Random], Exercise]


@dataclass(frozen=True)
class Topic:
    title: str  # marked for translation
    kinds: tuple[str, ...]  # they take turns


KINDS = {
    "box": ExerciseKind(mark_message("Map a box to cells"), pooling.generate_box_exercise),
    "cells": ExerciseKind(mark_message("Find a bin's cells"), pooling.generate_cells_exercise),
    "value": ExerciseKind(mark_message("Find a bin's value"), pooling.generate_value_exercise),
    "gradient": ExerciseKind(mark_message("Find a gradient"), pooling.generate_gradient_exercise),
    "field": ExerciseKind(mark_message("Find a receptive field"), networks.generate_field_exercise),
    "bilinear": ExerciseKind(mark_message("Take a bilinear sample"), pooling.generate_bilinear_exercise),
    "spp": ExerciseKind(mark_message("Find the SPP vector's length"), networks.generate_spp_exercise),
    "fpn": ExerciseKind(mark_message("Choose the FPN level"), networks.generate_fpn_exercise),
    "iou": ExerciseKind(mark_message("Find an IoU"), boxes.generate_iou_exercise),
    "deltas": ExerciseKind(mark_message("Find the box deltas"), boxes.generate_deltas_exercise),
    "decode": ExerciseKind(mark_message("Apply box deltas"), boxes.generate_decoding_exercise),
    "nms": ExerciseKind(mark_message("Run NMS"), detections.generate_nms_exercise),
    "ap": ExerciseKind(mark_message("Find the AP"), detections.generate_ap_exercise),
}
# Links and worksheets name a topic and a number, so a topic's kinds must never change: a new kind needs a new topic.
TOPICS = {
    "all": Topic(
        mark_message("All on pooling"), ("box", "cells", "value", "gradient", "field", "bilinear", "spp", "fpn")
    ),
    "detection": Topic(mark_message("All on detection"), ("iou", "deltas", "decode", "nms", "ap")),
    "mixed": Topic(
        mark_message("Pooling and detection"),
        (
            "box",
            "iou",
            "cells",
            "deltas",
            "value",
            "nms",
            "gradient",
            "ap",
            "field",
            "decode",
            "bilinear",
            "spp",
            "fpn",
        ),
    ),
    "basics": Topic(mark_message("RoIPool and receptive fields"), ("box", "cells", "value", "gradient", "field")),
    **{name: Topic(kind.title, (name,)) for name, kind in KINDS.items()},
}


def get_exercise_kind(topic: str, number: int) -> str:
    """Return the key in `KINDS` of problem `number`, counted from 1, of a key in `TOPICS`."""
    kinds = TOPICS[topic].kinds
    return kinds[(number - 1) % len(kinds)]


def generate_exercise(seed: int, number: int, topic: str = "all") -> Exercise:
    """Return problem `number` of `topic`, counted from 1, in the current language."""
    return KINDS[get_exercise_kind(topic, number)].generate(Random(f"{seed}:{number}"))
