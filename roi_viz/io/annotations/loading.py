"""`load_boxes()`: find the annotation files, and pass each to the reader of its format."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.answers import assign_answers, check_scopes
from roi_viz.io.annotations.assembly import assemble_box_set, fill_image_sizes
from roi_viz.io.annotations.batches import BoxBatch, ReadContext, ReadFiles, check_box_count, create_reader
from roi_viz.io.annotations.box_set import BoxSet, FileInfo
from roi_viz.io.annotations.conflicts import find_conflict, select_formats
from roi_viz.io.annotations.detection import Detection, create_unrecognized_error, is_candidate, select_annotation_files
from roi_viz.io.annotations.formats import (
    bdd100k,
    coco,
    createml,
    csv_table,
    cvat,
    dota,
    huggingface,
    kitti,
    label_studio,
    labelme,
    ultralytics,
    via,
    voc,
    yolo,
)
from roi_viz.io.annotations.formats.yolo_classes import is_config_file
from roi_viz.io.annotations.image_index import ImageIndex, list_image_directory
from roi_viz.io.annotations.numbers import convert_rows
from roi_viz.io.annotations.options import READER_TITLES, AmbiguousInputError, ReadOptions, create_answer
from roi_viz.io.annotations.plausibility import PlausibilityCheck
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile, open_sources
from roi_viz.io.files import Source
from roi_viz.progress import Progress, ignore_progress

type FileOption = str | Mapping[str, str] | Mapping[os.PathLike[str], str] | None


class Reader(NamedTuple):
    read_files: ReadFiles
    position_unit: str


READERS = {
    "coco": Reader(coco.read_coco, "annotation"),
    "voc": Reader(voc.read_voc, "object"),
    "yolo": Reader(yolo.read_yolo, "line"),
    "labelme": Reader(create_reader(labelme.add_objects), "object"),
    "cvat": Reader(create_reader(cvat.add_objects), "object"),
    "label_studio": Reader(create_reader(label_studio.add_objects), "object"),
    "kitti": Reader(kitti.read_kitti, "line"),
    "dota": Reader(dota.read_dota, "line"),
    "huggingface": Reader(huggingface.read_huggingface, "record"),
    "ultralytics": Reader(create_reader(ultralytics.add_objects, is_normalized=True), "record"),
    "via": Reader(create_reader(via.add_objects), "object"),
    "createml": Reader(create_reader(createml.add_objects), "object"),
    "bdd100k": Reader(create_reader(bdd100k.add_objects), "object"),
    "csv": Reader(csv_table.read_csv, "line"),
}


def load_boxes(
    source: Source | Sequence[Source],
    picture_size: Size | None = None,
    columns: FileOption = None,
    decimal: FileOption = None,
    *,
    format: FileOption = None,
    encoding: FileOption = None,
    images: str | os.PathLike[str] | None = None,
    strict: bool = True,
) -> BoxSet:
    """Read annotations in COCO, Pascal VOC, YOLO, CSV or one of the other formats in `docs/annotations.md`.

    Rows that cannot be used cause a warning, and are counted in `.skipped` and located in `.problems`.

    `columns`, `decimal`, `format` and `encoding` also take a mapping from the name of a file, directory or .zip to its
    value, such as `decimal={"a.csv": ","}`. A single value yields to the content of each of several files.

    Args:
        source: a file, a directory, a .zip, or a list of these. A file is a path, bytes or a binary file object.
        picture_size: (height, width) of the images whose size neither the annotations nor an image file give.
        columns: the columns of a CSV file without a usable header, in order, such as "label,x1,y1,x2,y2".
        decimal: "." or ",", for a CSV file whose numbers read either way.
        format: a format such as "voc", or a layout of its rows such as "yolo_pose". By default it is detected.
        encoding: such as "gbk" or "cp1252". The default is an XML file's declaration, or else Unicode.
        images: a directory of images, if they are not in `source`.
        strict: refuse boxes that suggest a wrong reading, as when many leave their image.

    Returns:
        K boxes: `.xyxy` (K×4, in image pixels), `.labels`, `.ids`, `.image_names` and `.image_sizes` (K×2).
        Files with scores give `.scores`, or beside files of labels `.predictions`.

    Raises:
        InputError: a file is unusable, or reads in two ways. The message then names the option that settles it.
    """
    options = create_read_options(
        picture_size, strict, columns=columns, decimal=decimal, format=format, encoding=encoding
    )
    with open_sources(source if isinstance(source, list | tuple) else [source]) as files:  # type: ignore[list-item]
        check_scopes(files, options)
        boxes = read_boxes([*files, *(list_image_directory(images) if images else ())], options)
    if boxes.skipped:
        message = f"{boxes.skipped:,} row(s) skipped, the first at {boxes.problems[0]}. See .problems."
        warnings.warn(message, stacklevel=2)
    if boxes.empty_warning:
        warnings.warn(str(boxes.empty_warning), stacklevel=2)
    return boxes


def create_read_options(picture_size: Size | None, strict: bool, **file_options: FileOption) -> ReadOptions:
    """Return the arguments of `load_boxes` in validated form."""
    answers = [
        create_answer(str(scope), option, value)
        for option, values in file_options.items()
        for scope, value in (values.items() if isinstance(values, Mapping) else [("", values)])
        if value is not None and (value != "" or option != "columns")
    ]
    return ReadOptions(validate_image_size(picture_size), strict, tuple(answers))


def validate_image_size(size: Size | None) -> Size | None:
    if size is None:
        return None
    sides = convert_rows([size], 2)[0]
    if not ((sides >= 1) & (sides <= limits.MAX_PIXEL_COORDINATE)).all():
        raise InputError("picture_size must be (height, width) in pixels, not {value}.", value=quote_value(size))
    return int(sides[0]), int(sides[1])


def check_annotation_bytes(files: Sequence[SourceFile]) -> None:
    """Raise `InputError` if the files that may hold annotations exceed the limit."""
    template = mark_message("The annotation files take {size} MB; the limit is {limit} MB. Audit a part of them.")
    byte_count = sum(file.byte_count for file in files if is_candidate(file))
    limits.check_byte_count(byte_count, limits.MAX_ANNOTATION_BYTES, template)


def read_boxes(files: Sequence[SourceFile], options: ReadOptions, progress: Progress = ignore_progress) -> BoxSet:
    """Return the boxes in `files`, which may include images and files of no interest."""
    check_annotation_bytes(files)
    candidates = list(filter(is_candidate, files))
    assign_answers([*candidates, *(file for file in files if not is_candidate(file) and is_config_file(file))], options)
    try:
        detections = select_annotation_files(candidates, options, lambda fraction: progress(0.15 * fraction))
        return _read_detections(select_formats(detections), files, options, progress)
    except AmbiguousInputError as error:
        error.has_other_files = len(candidates) > 1
        raise


def _read_detections(
    detections: Sequence[Detection], files: Sequence[SourceFile], options: ReadOptions, progress: Progress
) -> BoxSet:
    if not detections:
        raise InputError(
            "There are no boxes here. Give files in one of these formats: {formats}.",
            formats=", ".join(READER_TITLES.values()),
        )
    annotation_files = [detection.file for detection in detections]
    infos = [
        FileInfo(item.file.name, item.file.origin, "line" if item.header else READERS[item.reader_name].position_unit)
        for item in detections
    ]
    images = ImageIndex(files, infos)
    used_files, reading_end = set(annotation_files), 0.6 if images else 1
    context = ReadContext(
        annotation_files,
        side_files=[file for file in files if file not in used_files and file.suffix not in IMAGE_SUFFIXES],
        options=options,
        progress=lambda fraction: progress(0.15 + (reading_end - 0.15) * fraction),
        headers={detection.file: detection.header for detection in detections if detection.header},
    )
    batches: list[BoxBatch] = []
    for reader_name in dict.fromkeys(detection.reader_name for detection in detections):
        file_indices = [index for index, detection in enumerate(detections) if detection.reader_name == reader_name]
        batches += READERS[reader_name].read_files(file_indices, context)
        check_box_count(sum(map(len, batches)))
    if context.unrecognized_files and not batches:
        raise create_unrecognized_error(context.unrecognized_files)
    fill_image_sizes(batches, images, context, lambda fraction: progress(reading_end + (1 - reading_end) * fraction))
    if conflict := find_conflict(detections, batches):
        if len(chosen := select_formats(detections, accepts_layouts=True)) == len(detections):
            raise conflict
        batches.clear()
        return _read_detections(chosen, files, options, progress)
    context.progress = lambda _fraction: progress(1)
    return assemble_box_set(batches, infos, PlausibilityCheck(detections), context)
