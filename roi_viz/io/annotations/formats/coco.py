"""COCO JSON: a dataset's annotations, or a list of detection results."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import (
    BATCH_SIZE,
    MAX_ID_LENGTH,
    BoxBatch,
    ReadContext,
    check_box_count,
    convert_number,
    format_identifier,
)
from roi_viz.io.annotations.declarations import (
    HEIGHT_KEYS,
    ORDER_KEYS,
    PARENT_KEYS,
    WIDTH_KEYS,
    choose_list_order,
    find_image_size,
)
from roi_viz.io.annotations.documents import count_occurrences, decode_json, get_first_value, read_json_bytes
from roi_viz.io.annotations.geometry import convert_to_corners
from roi_viz.io.annotations.image_index import are_different_splits
from roi_viz.io.annotations.numbers import convert_rows
from roi_viz.io.annotations.sources import SourceFile, describe_file

type Identifier = int | float | str | None

MAX_SIBLING_FILES = 20
NAME_KEYS = ("file_name", "filename", "image_name", "image_path", "image")
RESULTS_NOTE = mark_message("The results in {results} take their image sizes and class names from {instances}.")


class Annotation(msgspec.Struct, gc=False):
    bbox: Any = None
    id: Identifier = None
    image_id: Identifier = None
    category_id: Identifier = None
    category_name: Any = None
    label: Any = None
    iscrowd: Any = None
    score: Any = None
    bbox_mode: Identifier = None


class Image(msgspec.Struct, gc=False):
    id: Identifier = None
    image_id: Identifier = None
    file_name: Identifier = None
    height: Any = None
    width: Any = None


class Category(msgspec.Struct):
    id: Identifier = None
    name: Identifier = None


# What a file may declare once for all its annotations, as SA-1B's files do with `image`.
_DECLARED_KEYS = dict.fromkeys((*HEIGHT_KEYS, *WIDTH_KEYS, *PARENT_KEYS, *ORDER_KEYS, *NAME_KEYS))
Declarations: Any = msgspec.defstruct("Declarations", [(key, Any, None) for key in _DECLARED_KEYS])


class Dataset(Declarations):  # type: ignore[misc]
    annotations: list[msgspec.Raw] | None = None  # decoded in batches: 5 million objects would take 2 GB
    images: list[Image] | dict[str, Any] | None = None
    categories: list[Category] | None = None


@dataclass(frozen=True, eq=False)
class Catalog:
    """The images and categories of one file."""

    file: SourceFile
    image_indices: dict[str, int]  # by image id
    image_names: list[str]
    image_sizes: Array  # one row an image, and a last row with the size of any other
    class_names: dict[str, str]  # by category id
    default_name: str  # of the one image that the file describes
    declared_order: object


@dataclass(eq=False)
class CocoBatch(BoxBatch):
    is_crowd: Sequence[bool] = ()


def read_coco(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    catalogs: list[Catalog] = []
    batches: list[CocoBatch] = []
    record_count = 0
    # Results come last, since they need the catalogs of the datasets.
    ordered_indices = sorted(file_indices, key=lambda index: context.files[index].read_head().lstrip()[:1] == "[")
    for file_index, file in context.iterate_files(ordered_indices):
        dataset = _decode_dataset(file)
        records, catalog = dataset.annotations or [], _build_catalog(dataset, file)
        record_count += len(records)
        check_box_count(record_count)
        if catalog.image_names:
            catalogs.append(catalog)
        elif (
            records
            and not catalog.default_name
            and np.isnan(catalog.image_sizes).all()
            and (match := _match_catalog(records, file, catalogs or _read_sibling_catalogs(file)))
        ):
            context.add_note(RESULTS_NOTE, results=file.name, instances=match.file.name)
            context.auxiliary_files.add(match.file)
            catalog = replace(match, declared_order=catalog.declared_order)
        file_batches = list(_convert_records(records, catalog, file_index, context))
        if not file_batches and (records or not dataset.images):
            context.unrecognized_files.append(file)  # captions, panoptic segments, or another tool's JSON
        batches += file_batches
        del dataset, records  # they keep the file's bytes alive
    return _drop_excluded_rows(batches, context)


def _decode_dataset(file: SourceFile) -> Dataset:
    data = read_json_bytes(file)
    check_box_count(count_occurrences(data, b'"bbox"'))
    content = decode_json(data, Dataset | list[msgspec.Raw], file)
    return content if isinstance(content, Dataset) else Dataset(annotations=content)


def _build_catalog(dataset: Dataset, file: SourceFile) -> Catalog:
    declarations = msgspec.structs.asdict(dataset)
    images = dataset.images if isinstance(dataset.images, list) else []
    sizes = convert_rows([*((image.height, image.width) for image in images), (None, None)], 2)
    sizes[np.isnan(sizes[:, 0])] = find_image_size(declarations)
    ids = [format_identifier(image.image_id if image.id is None else image.id) for image in images]
    names = (get_first_value(parent, *NAME_KEYS) for parent in (dataset.image, dataset.images, declarations))
    return Catalog(
        file,
        # The annotations of a file with one image need no image id.
        image_indices=({"": 0} if len(images) == 1 else {}) | {key: index for index, key in enumerate(ids)},
        image_names=[format_identifier(image.file_name) or key for image, key in zip(images, ids, strict=True)],
        image_sizes=sizes,
        default_name=next(filter(None, map(format_identifier, names)), ""),
        declared_order=get_first_value(dataset.info, *ORDER_KEYS) or get_first_value(declarations, *ORDER_KEYS),
        class_names={format_identifier(item.id): format_identifier(item.name) for item in dataset.categories or []},
    )


def _read_sibling_catalogs(file: SourceFile) -> list[Catalog]:
    """Return the catalogs of the datasets in the directory of a results file that was given by its path."""
    catalogs = []
    paths = sorted(Path(file.path).parent.glob("*.json"), key=lambda path: "instances" not in path.name)
    for path in islice(paths, MAX_SIBLING_FILES if file.path and not file.container else 0):
        with suppress(InputError):  # the user did not ask for these files
            sibling = describe_file(path) if path.is_file() else file
            sibling.options = file.options
            if sibling.byte_count <= limits.MAX_ANNOTATION_BYTES and sibling.read_head().lstrip().startswith("{"):
                catalogs.append(_build_catalog(_decode_dataset(sibling), sibling))
    return catalogs


def _match_catalog(records: list[msgspec.Raw], file: SourceFile, catalogs: list[Catalog]) -> Catalog | None:
    """Return the catalog that has all images of a sample of `records`, unless two disagree on their sizes."""
    sample = _decode_records(records[:: len(records) // 1000 + 1], file)
    image_ids = list({format_identifier(record.image_id) for record in sample})
    catalogs = [catalog for catalog in catalogs if catalog.file.origin == file.origin] or catalogs
    matches = [catalog for catalog in catalogs if all(key in catalog.image_indices for key in image_ids)]
    matches = [catalog for catalog in matches if not are_different_splits(catalog.file.name, file.name)]
    matches = [catalog for catalog in matches if catalog.file.directory == file.directory] or matches
    sizes = {catalog.image_sizes[[catalog.image_indices[key] for key in image_ids]].tobytes() for catalog in matches}
    return max(matches, key=lambda catalog: len(catalog.class_names)) if len(sizes) == 1 else None


def _decode_records(records: list[msgspec.Raw], file: SourceFile) -> list[Annotation]:
    decoded = decode_json(b"[%b]" % b",".join(records), list[Annotation | None], file)
    return [record or Annotation() for record in decoded]


def _convert_records(
    raw_records: list[msgspec.Raw], catalog: Catalog, file_index: int, context: ReadContext
) -> Iterator[CocoBatch]:
    """Yield the records in batches, or nothing if the first batch has no `bbox`."""
    file = context.files[file_index]
    for start in range(0, len(raw_records), BATCH_SIZE):
        context.report_file_progress(0.2 + 0.8 * start / len(raw_records))
        records = _decode_records(raw_records[start : start + BATCH_SIZE], file)
        if start == 0 and all(record.bbox is None for record in records):
            return
        image_codes, image_ids = _factorize_identifiers([record.image_id for record in records])
        class_codes, class_ids = _factorize_identifiers(
            [
                format_identifier(record.category_name or record.label)
                if record.category_id is None
                else record.category_id
                for record in records
            ]
        )
        image_indices = [catalog.image_indices.get(key, -1) for key in image_ids]
        names = [
            catalog.image_names[i] if i >= 0 else catalog.default_name or key
            for key, i in zip(image_ids, image_indices, strict=True)
        ]
        boxes = convert_rows([record.bbox for record in records], 4)
        modes = {record.bbox_mode for record in records} - {None}
        declared = " and ".join(sorted(map(format_identifier, modes))) or catalog.declared_order
        if start == 0 or modes:
            order, is_normalized = choose_list_order(boxes, declared, file, "coco")
        yield CocoBatch(
            xyxy=convert_to_corners(boxes, order),
            labels=np.array([catalog.class_names.get(key) or key for key in class_ids], object)[class_codes],
            ids=pa.array([format_identifier(record.id)[:MAX_ID_LENGTH] for record in records], pa.string()),
            image_names=np.array(names, object)[image_codes],
            image_sizes=catalog.image_sizes[image_indices][image_codes],
            file_indices=np.full(len(records), file_index, np.int32),
            positions=np.arange(start + 1, start + len(records) + 1, dtype=np.int32),
            is_normalized=is_normalized,
            scores=_read_scores(records),
            is_crowd=[record.iscrowd in (1, "1") for record in records],
        )


def _read_scores(records: list[Annotation]) -> Array | None:
    scores = [record.score for record in records]
    return None if scores.count(None) == len(scores) else np.fromiter(map(convert_number, scores), float, len(scores))


def _factorize_identifiers(identifiers: list[Identifier]) -> tuple[Array, list[str]]:
    """Return the index of each identifier among the distinct ones, and those as text."""
    indices: dict[Identifier, int] = {}
    codes = np.array([indices.setdefault(identifier, len(indices)) for identifier in identifiers])
    return codes, list(map(format_identifier, indices))


def _drop_excluded_rows(batches: list[CocoBatch], context: ReadContext) -> list[BoxBatch]:
    """Remove crowd regions, and annotations that an earlier file holds too, as the keypoints file of a split does."""
    is_duplicate = np.zeros(sum(map(len, batches)), bool)
    if batches and batches[0].file_indices[0] != batches[-1].file_indices[0]:
        file_indices = pd.Series(np.concatenate([batch.file_indices for batch in batches]))
        first_files = file_indices.groupby(np.concatenate(list(map(_hash_rows, batches))), sort=False).transform(
            "first"
        )
        is_duplicate = (first_files != file_indices).to_numpy()
    start, kept_batches = 0, []
    while batches:  # each is released as soon as it is copied
        batch = batches.pop(0)
        is_repeated = is_duplicate[start : start + len(batch)]
        is_crowd = np.array(batch.is_crowd) & ~is_repeated
        context.excluded.update(duplicate=int(is_repeated.sum()), crowd=int(is_crowd.sum()))
        start += len(batch)
        context.crowd_batches.append(batch.select_rows(is_crowd))
        kept_batches.append(batch.select_rows(~(is_repeated | is_crowd)))
    return kept_batches


def _hash_rows(batch: BoxBatch) -> Array:
    """Return a hash of each id, image and box. The id alone will not do: some tools restart it in each split."""
    numbers = np.hstack([batch.xyxy.round(1), np.nan_to_num(batch.image_sizes)]).T.tolist()
    rows = zip(batch.ids.to_pylist(), batch.image_names, batch.labels, *numbers, strict=True)
    return np.fromiter(map(hash, rows), np.int64, len(batch))
