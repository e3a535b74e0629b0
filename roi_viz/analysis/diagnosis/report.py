"""`diagnose_detector()`: run a detector over labelled images, and count the objects that each stage loses."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, repeat, zip_longest
from typing import cast

import numpy as np
import pandas as pd

from roi_viz.analysis.audit.anchors import MIN_ANCHOR_IOU
from roi_viz.analysis.audit.measures import classify_sizes
from roi_viz.analysis.audit.records import SIZE_CLASSES
from roi_viz.analysis.audit.settings import find_boxes_under
from roi_viz.analysis.diagnosis.causes import ANY_CLASS, UNKNOWN_CLASS, trace_objects
from roi_viz.analysis.diagnosis.images import LabelledImages, list_dataset_images, list_example_images
from roi_viz.analysis.diagnosis.records import DiagnosedObject, DiagnosisOverview, GroupRecall, Stage
from roi_viz.analysis.diagnosis.sentences import describe_cause, list_warnings
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS
from roi_viz.arrays import Array
from roi_viz.detection.pipeline import run_pipeline
from roi_viz.detection.settings import SettingValue, update_settings
from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.box_set import BoxSet, join_names
from roi_viz.io.annotations.image_index import list_image_directory
from roi_viz.io.annotations.loading import load_boxes
from roi_viz.io.annotations.sources import open_sources
from roi_viz.io.files import Source
from roi_viz.models.detectors.config import DetectorSettings
from roi_viz.models.detectors.loading import DetectorLike, load_detector
from roi_viz.models.detectors.networks import DetectorNetworks
from roi_viz.progress import Progress, ignore_progress, raise_if_cancelled

EXAMPLE_COUNT = 24
MAX_LISTED_LABELS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    per_object: pd.DataFrame  # one row a label, in their order
    overview: DiagnosisOverview

    def __repr__(self) -> str:
        return f"Diagnosis({len(self.per_object):,} objects, {self.overview.total.recall:.1%} found)"

    @property
    def summary(self) -> pd.DataFrame:
        """The recall, and the number of objects of each outcome, for all objects and for each size class."""
        table = self._count_outcomes("size")
        return pd.concat([self._count_outcomes(np.full(len(self.per_object), "all")), table]).rename_axis("size")

    @property
    def by_label(self) -> pd.DataFrame:
        """The columns of `summary`, for each label."""
        return self._count_outcomes("label")

    @property
    def conclusion(self) -> str:
        """One sentence on the largest cause, and what to change."""
        return describe_cause(self.overview)

    def _count_outcomes(self, groups: str | Array) -> pd.DataFrame:
        counts = (
            pd.get_dummies(self.per_object["outcome"])
            .groupby(self.per_object[groups] if isinstance(groups, str) else groups)
            .sum()
        )
        totals = counts.sum(axis=1)
        return pd.DataFrame({"object_count": totals, "recall": counts[Stage.FOUND.value] / totals}).join(counts)


def diagnose_detector(
    model: DetectorLike = None,
    boxes: BoxSet | Source | Sequence[Source] | None = None,
    images: str | os.PathLike[str] | None = None,
    *,
    iou_threshold: float = 0.5,
    class_names: Sequence[str] | None = None,
    progress: Progress = ignore_progress,
    **settings: SettingValue,
) -> Diagnosis:
    """Run a detector over labelled images, and assign each missed object to the stage that lost it.

    Args:
        model: as for `detect`. None is the built-in detector.
        boxes: the result of `load_boxes`, or anything that it reads. None is 60 generated scenes.
        images: the directory of the images, unless they are among the files of `boxes`.
        iou_threshold: of a match; one of 0.5, 0.55, … 0.95.
        class_names: the label of each of the model's classes, the background first, if its own names differ.
        progress: receives the completed fraction before each image. An exception that it raises ends the run.
        settings: replace the model's, as in `detect`.

    Returns:
        A `Diagnosis` with the DataFrames `.per_object`, `.summary` and `.by_label`, and the sentence `.conclusion`.
    """
    networks = load_detector(model)
    validated = update_settings(networks.config, networks.config.settings, settings)
    with ExitStack() as stack:
        if boxes is None:
            if images is not None:
                raise InputError("images needs labels. Pass boxes too.")
            labelled = list_example_images()
        else:
            files = list_image_directory(images) if images else []
            if not isinstance(boxes, BoxSet):
                sources = cast("Sequence[Source]", boxes if isinstance(boxes, list | tuple) else [boxes])
                boxes = load_boxes(sources, images=images)
                files += stack.enter_context(open_sources(sources))
            labelled = list_dataset_images(boxes, files, {})
        diagnosis = run_diagnosis(networks, validated, labelled, iou_threshold, class_names, progress)
    for warning in list_warnings(diagnosis.overview):
        warnings.warn(warning, stacklevel=2)
    return diagnosis


def run_diagnosis(
    networks: DetectorNetworks,
    settings: DetectorSettings,
    images: LabelledImages,
    iou_threshold: float = 0.5,
    class_names: Sequence[str] | None = None,
    progress: Progress = ignore_progress,
) -> Diagnosis:
    """Hold one image at a time, and keep only one row for each object."""
    class_indices = _index_labels(images.label_names, class_names, networks.config.class_names)
    objects: list[DiagnosedObject] = []
    rows: list[int] = []
    image_count = skipped_count = 0
    first_problem = None
    for index, loader in enumerate(images.loaders):
        raise_if_cancelled()
        progress(index / len(images.loaders))
        try:
            labelled = loader.load_image()
        except InputError as error:
            skipped_count, first_problem = (
                skipped_count + loader.object_count,
                first_problem or error.with_traceback(None),
            )
            continue
        result = run_pipeline(networks, networks.compute_pyramid(labelled.image), settings)
        labels = np.array([class_indices[label] for label in labelled.labels], int)
        traces = trace_objects(result, labelled.boxes, labels, iou_threshold)
        objects += map(
            DiagnosedObject, repeat(labelled.reference), map(tuple, labelled.boxes.tolist()), labelled.labels, traces
        )
        rows += range(len(rows), len(objects)) if labelled.rows is None else labelled.rows.tolist()
        image_count += 1
    if not objects:
        raise InputError(
            "None of the labelled images can be read. {problem} Put the images in the .zip, or give their directory "
            "with images= or --images.",
            problem=first_problem,
        )
    table = _build_table(objects, networks.config.class_names).set_axis(rows).sort_index()
    total = _measure_recall("all", table["outcome"])
    lost = table[table["outcome"] == total.largest_cause]
    by_label = [_measure_recall(str(name), outcomes) for name, outcomes in table.groupby("label")["outcome"]]
    overview = DiagnosisOverview(
        settings,
        iou_threshold,
        image_count,
        counts={stage: int((table["outcome"] == stage).sum()) for stage in Stage},
        by_size=[total, *(_measure_recall(str(name), outcomes) for name, outcomes in table.groupby("size")["outcome"])],
        by_label=sorted(by_label, key=lambda group: group.recall)[:MAX_LISTED_LABELS],
        examples=_select_examples(objects),
        undersized=find_boxes_under(
            lost[["width_in_cells", "height_in_cells"]].min(axis=1).to_numpy(), MIN_RESOLVED_CELLS
        ).sum()
        / max(len(lost), 1),
        uncovered=(lost["anchor_iou"] < MIN_ANCHOR_IOU).sum() / max(len(lost), 1),
        unknown=(lost["label"].map(class_indices) == UNKNOWN_CLASS).sum() / max(len(lost), 1),
        skipped_count=skipped_count,
        first_problem=first_problem,
    )
    return Diagnosis(table, overview)


def _index_labels(
    label_names: Sequence[str], class_names: Sequence[str] | None, own_names: Sequence[str]
) -> dict[str, int]:
    """Return the model's class for each label. Letter case is ignored, and a number from 1 is a class index."""
    if class_names is not None and (isinstance(class_names, str) or len(class_names) != len(own_names)):
        raise InputError(
            "class_names has {actual} names, but the model has {expected} classes, the background first.",
            actual=1 if isinstance(class_names, str) else len(class_names),
            expected=len(own_names),
        )
    if not any(label_names):
        return {"": ANY_CLASS}
    names = list(map(str, own_names if class_names is None else class_names))
    # Numbers that include 0 are not the model's, whose class 0 is the background.
    indices = {} if "0" in label_names else {str(index): index for index in range(1, len(names))}
    indices |= {name.casefold(): index for index, name in enumerate(names) if index}
    class_indices = {label: indices.get(label.casefold(), UNKNOWN_CLASS) for label in label_names}
    if set(class_indices.values()) == {UNKNOWN_CLASS}:
        raise InputError(
            "No label ({labels}) is a class of the model ({classes}). Choose another model, or name its classes with "
            "class_names.",
            labels=join_names(list(map(quote_value, label_names)), 3),
            classes=join_names(names[1:], 4),
        )
    return class_indices


def _build_table(objects: Sequence[DiagnosedObject], class_names: Sequence[str]) -> pd.DataFrame:
    boxes, traces = np.array([item.box for item in objects]), pd.DataFrame([item.trace for item in objects])
    columns = {
        "image": [item.image.name for item in objects],
        "label": [item.label for item in objects],
        **dict(zip(("x1", "y1", "x2", "y2"), boxes.T, strict=True)),
        "size": pd.Categorical.from_codes(classify_sizes(boxes), pd.Index(list(SIZE_CLASSES))),
        "outcome": pd.Categorical(traces["outcome"].map(str), list(map(str, Stage))),
        "predicted_label": traces["class_index"].map(dict(enumerate(class_names))),
    }
    return pd.DataFrame(columns).join(traces.drop(columns=["outcome", "class_index"]))


def _measure_recall(name: str, outcomes: pd.Series[str]) -> GroupRecall:
    counts = outcomes.value_counts(sort=False).drop(Stage.FOUND.value)
    cause = Stage(str(counts.idxmax())) if counts.any() else None
    return GroupRecall(name, len(outcomes), 1 - int(counts.sum()) / len(outcomes), cause)


def _select_examples(objects: Sequence[DiagnosedObject]) -> list[DiagnosedObject]:
    by_cause = defaultdict(list)
    for item in objects:
        if item.trace.outcome != Stage.FOUND:
            by_cause[item.trace.outcome].append(item)
    in_turn = chain.from_iterable(zip_longest(*sorted(by_cause.values(), key=len, reverse=True)))
    return list(islice(filter(None, in_turn), EXAMPLE_COUNT))
