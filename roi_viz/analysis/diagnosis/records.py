"""The results of a diagnosis, as small records for display. Needs only NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from roi_viz.arrays import Box, Size
from roi_viz.models.detectors.config import DetectorSettings


class Stage(StrEnum):
    """An object is found, or else lost at one of the other stages, which are in the pipeline's order."""

    FOUND = auto()
    OBJECTNESS = auto()
    PROPOSAL_NMS = auto()
    PROPOSAL_LIMIT = auto()
    CLASS = auto()
    SCORE_THRESHOLD = auto()
    LOCALIZATION = auto()
    NMS = auto()
    DETECTION_LIMIT = auto()


class ObjectTrace(NamedTuple):
    """One labelled object, and the box on it that gets furthest."""

    outcome: Stage
    anchor_index: int  # of that box
    class_index: int | None  # of that box; None if it does not reach the box head
    score: float  # of that class, or NaN
    anchor_iou: float  # the object's highest with any anchor
    level: int  # the `k` of the level Pₖ that the object's size assigns it to
    width_in_cells: float
    height_in_cells: float


@dataclass(frozen=True)
class ImageReference:
    """How a link names an image: a generated scene, or a file of a dataset."""

    name: str
    size: Size
    image_id: str = ""  # of a file
    scene_seed: int | None = None
    scene_object_size: int | None = None


@dataclass(frozen=True)
class DiagnosedObject:
    image: ImageReference
    box: Box
    label: str
    trace: ObjectTrace


@dataclass(frozen=True)
class GroupRecall:
    name: str
    object_count: int
    recall: float
    largest_cause: Stage | None


@dataclass(frozen=True, eq=False)
class DiagnosisOverview:
    """`undersized`, `uncovered` and `unknown` are fractions of the objects that the largest cause loses."""

    settings: DetectorSettings
    iou_threshold: float
    image_count: int
    counts: Mapping[Stage, int]  # of every stage, in order
    by_size: Sequence[GroupRecall]  # "all" comes first
    by_label: Sequence[GroupRecall]  # the lowest recall first
    examples: Sequence[DiagnosedObject]  # of each cause in turn, the largest first
    undersized: float  # under two cells wide or high
    uncovered: float  # without an anchor of `MIN_ANCHOR_IOU`
    unknown: float  # of a class that the model lacks
    skipped_count: int  # the objects whose image is missing or unreadable
    first_problem: object  # with the first such image; `str` translates it

    @property
    def total(self) -> GroupRecall:
        return self.by_size[0]
