"""The labelled or the predicted objects of many images as one table, from any of the forms that callers have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.detection.nms import convert_column
from roi_viz.errors import InputError, quote_value
from roi_viz.ops.arguments import validate_boxes


@runtime_checkable
class LoadedBoxes(Protocol):
    """The fields that are read from a result of `load_boxes`."""

    @property
    def xyxy(self) -> Array: ...

    @property
    def labels(self) -> Array: ...

    @property
    def image_names(self) -> Array: ...

    @property
    def scores(self) -> Array | None: ...

    @property
    def crowds(self) -> LoadedBoxes | None: ...


# A record describes one image: a scene, a result of `detect`, or a dict as torchvision's targets and outputs are.
type Records = Iterable[object] | Mapping[str, object] | LoadedBoxes


@dataclass(frozen=True, eq=False)
class ObjectTable:
    """K objects, in the order in which they were given."""

    image_count: int
    image_names: list[str] | None  # None if the images are identified by their position
    image_indices: Array
    boxes: Array  # K×4
    labels: Array  # class indices, or class names as text
    class_names: Sequence[str] | None  # of the class indices
    columns: dict[str, Array]  # those of "scores", "area" and "iscrowd" that every image has
    records: Sequence[object] = ()  # their masks are read one image at a time


def build_object_table(source: Records, name: str, scores: ArrayLike | None = None) -> ObjectTable:
    """Return the objects of `source`, the parameter `name`. `scores` replaces the scores that it has."""
    table = (
        _convert_loaded_boxes(source, name == "scenes")
        if isinstance(source, LoadedBoxes)
        else _convert_records(source, name)
    )
    if scores is not None:
        table.columns["scores"] = convert_column(scores, "scores", len(table.boxes))
    return table


def get_field(record: object, name: str) -> Any:
    """Return the item of a dict or the attribute of any other record, or None."""
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def pair_images(objects: ObjectTable, predictions: ObjectTable) -> Array:
    """Return for each image of `predictions` its index in `objects`, or a higher index if it has no labels."""
    if objects.image_names is None or predictions.image_names is None:
        is_ordered = all(table.records or not table.image_count for table in (objects, predictions))
        if not is_ordered:
            raise InputError("Boxes from load_boxes are paired by image name. Pass the other side as a dict by name.")
        if objects.image_count != predictions.image_count:
            raise InputError(
                "scenes has {scene_count} images but results has {result_count}. Pass one result for each scene.",
                scene_count=objects.image_count,
                result_count=predictions.image_count,
            )
        return np.arange(objects.image_count)
    names, other_names = objects.image_names, predictions.image_names
    # Some formats give an image's directory and extension, and others do not. Stems count only if they are unique.
    stems, other_stems = ([_get_stem(name) for name in side] for side in (names, other_names))
    if len(set(stems)) == len(names) and len(set(other_stems)) == len(other_names):
        names, other_names = stems, other_stems
    if names and other_names and not {*names} & {*other_names}:
        raise InputError(
            "scenes and results have no image name in common: they start with {first} and {second}.",
            first=quote_value(objects.image_names[0]),
            second=quote_value(predictions.image_names[0]),
        )
    indices = {name: index for index, name in enumerate(names)}
    return np.array([indices.setdefault(name, len(indices)) for name in other_names], np.intp)


def index_classes(objects: ObjectTable, predictions: ObjectTable) -> tuple[list[str], Array, Array]:
    """Return the names of the classes that occur, and each object's and each prediction's index into them."""
    indices: dict[str, int] = {}
    columns = []
    for table, other in ((objects, predictions), (predictions, objects)):
        labels, inverse = np.unique(table.labels, return_inverse=True)
        known_names = dict(enumerate(table.class_names or other.class_names or ()))
        names = [str(known_names.get(label, label)) for label in labels.tolist()]
        columns.append(np.array([indices.setdefault(name, len(indices)) for name in names], np.intp)[inverse])
    class_names = list(indices)
    is_mixed = len({table.labels.dtype.kind in "UT" for table in (objects, predictions)}) > 1
    lacks_names = is_mixed and not (objects.class_names or predictions.class_names)
    if lacks_names and all(map(len, columns)) and not np.isin(columns[0], columns[1]).any():
        raise InputError(
            "scenes and results have no class in common: they start with {first} and {second}. "
            "Give class_names beside labels that are numbers.",
            first=quote_value(class_names[columns[0][0]]),
            second=quote_value(class_names[columns[1][0]]),
        )
    return class_names, columns[0], columns[1]


def _get_stem(image_name: str) -> str:
    path = PureWindowsPath(image_name)  # splits at both kinds of slash
    return path.stem if path.suffix[1:2].isalpha() and len(path.suffix) <= 5 else path.name


def _convert_loaded_boxes(boxes: LoadedBoxes, has_crowds: bool) -> ObjectTable:
    parts = [boxes, boxes.crowds] if has_crowds and boxes.crowds is not None else [boxes]
    indices: dict[str, int] = {}
    image_indices = [indices.setdefault(name, len(indices)) for part in parts for name in part.image_names]
    labels = np.concatenate([part.labels for part in parts]).astype(np.dtypes.StringDType())
    xyxy = np.concatenate([part.xyxy for part in parts], dtype=np.float64)
    columns = {"iscrowd": np.arange(len(xyxy)) >= len(boxes.xyxy)}
    columns |= {} if boxes.scores is None or len(parts) > 1 else {"scores": boxes.scores}
    return ObjectTable(len(indices), list(indices), np.array(image_indices, np.intp), xyxy, labels, None, columns)


def _convert_records(source: Iterable[object] | Mapping[str, object], name: str) -> ObjectTable:
    image_names = None
    records: list[object]
    if isinstance(source, str | bytes) or not isinstance(source, Iterable) or get_field(source, "boxes") is not None:
        records = [source]
    elif isinstance(source, Mapping):
        image_names, records = list(map(str, source)), list(source.values())
    else:
        records = list(source)
    boxes, labels = [np.empty((0, 4))], []
    columns: dict[str, list[Array]] = {"scores": [], "area": [], "iscrowd": []}
    for index, record in enumerate(records):
        record_name = f"{name}[{image_names[index]!r}]" if image_names else f"{name}[{index}]"
        if get_field(record, "boxes") is None or get_field(record, "labels") is None:
            raise InputError(
                "{name} must have boxes and labels, but it is {value}. Read a file with load_boxes first.",
                name=record_name,
                value=quote_value(record),
            )
        boxes.append(validate_boxes(get_field(record, "boxes"), f"{record_name}.boxes"))
        if box_count := len(boxes[-1]):
            labels.append(_convert_labels(get_field(record, "labels"), f"{record_name}.labels", box_count))
            for column, parts in columns.items():
                if (values := get_field(record, column)) is not None:
                    parts.append(convert_column(values, f"{record_name}.{column}", box_count))
    class_names = get_field(records[0], "class_names") if records else None
    return ObjectTable(
        len(records),
        image_names,
        np.repeat(np.arange(len(records)), np.array([len(rows) for rows in boxes[1:]], np.intp)),
        np.concatenate(boxes),
        np.concatenate(labels or [np.empty(0, int)]),
        None if class_names is None else list(class_names),
        {key: np.concatenate([np.empty(0), *parts]) for key, parts in columns.items() if len(parts) == len(labels)},
        records,
    )


def _convert_labels(value: Any, name: str, box_count: int) -> Array:
    if isinstance(value, list | tuple | np.ndarray) and all(isinstance(label, str) for label in np.ravel(value)):
        convert_column(np.zeros(np.shape(value)), name, box_count)
        return np.array(value, str)
    return convert_column(value, name, box_count).astype(np.int64)
