"""`load_boxes()`: find the annotation files, and pass each to the reader of its format."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.assembly import assemble_box_set, fill_image_sizes
from roi_viz.io.annotations.batches import BoxBatch, ReadContext, check_box_count
from roi_viz.io.annotations.box_set import BoxSet, FileInfo
from roi_viz.io.annotations.detection import create_unrecognized_error, is_candidate, select_annotation_files
from roi_viz.io.annotations.formats import coco, csv_table, cvat, dota, kitti, label_studio, labelme, voc, yolo
from roi_viz.io.annotations.image_index import ImageIndex, list_image_directory
from roi_viz.io.annotations.numbers import convert_rows
from roi_viz.io.annotations.options import FORMAT_TITLES, READER_TITLES, ReadOptions, validate_encoding
from roi_viz.io.annotations.plausibility import PlausibilityCheck
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile, open_sources
from roi_viz.io.files import Source
from roi_viz.progress import Progress, ignore_progress


class Reader(NamedTuple):
    read_files: Callable[[Sequence[int], ReadContext], list[BoxBatch]]
    position_unit: str


READERS = {
    "coco": Reader(coco.read_coco, "annotation"),
    "voc": Reader(voc.read_voc, "object"),
    "yolo": Reader(yolo.read_yolo, "line"),
    "labelme": Reader(labelme.read_labelme, "object"),
    "cvat": Reader(cvat.read_cvat, "object"),
    "label_studio": Reader(label_studio.read_label_studio, "object"),
    "kitti": Reader(kitti.read_kitti, "line"),
    "dota": Reader(dota.read_dota, "line"),
    "csv": Reader(csv_table.read_csv, "line"),
}


def load_boxes(
    source: Source | Sequence[Source],
    picture_size: Size | None = None,
    columns: str | None = None,
    decimal: str | None = None,
    *,
    format: str | None = None,
    encoding: str | None = None,
    images: str | os.PathLike[str] | None = None,
    strict: bool = True,
) -> BoxSet:
    """Read COCO, Pascal VOC, YOLO, LabelMe, CVAT, Label Studio, KITTI, DOTA or CSV annotations.

    Rows that cannot be used cause a warning, and are counted in `.skipped` and located in `.problems`.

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

    Raises:
        InputError: a file is unusable, or reads in two ways. The message then names the option that settles it.
    """
    options = create_read_options(picture_size, columns, decimal, format, encoding, strict)
    with open_sources(source if isinstance(source, list | tuple) else [source], options.encoding) as files:  # type: ignore[list-item]
        boxes = read_boxes([*files, *(list_image_directory(images) if images else ())], options)
    if boxes.skipped:
        message = f"{boxes.skipped:,} row(s) skipped, the first at {boxes.problems[0]}. See .problems."
        warnings.warn(message, stacklevel=2)
    return boxes


def create_read_options(
    picture_size: Size | None,
    columns: str | None,
    decimal: str | None,
    format: str | None,
    encoding: str | None,
    strict: bool,
) -> ReadOptions:
    """Return the arguments of `load_boxes` in validated form."""
    if decimal not in (None, ".", ",") or not isinstance(columns, str | None):
        raise InputError("decimal must be '.' or ',', and columns a string such as 'label,x1,y1,x2,y2'.")
    if format is not None:
        get_choice(FORMAT_TITLES, format, "format")
    encoding = None if encoding is None else validate_encoding(encoding)
    return ReadOptions(validate_image_size(picture_size), columns, decimal, format, encoding, strict)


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
    detections = select_annotation_files(candidates, options, lambda fraction: progress(0.15 * fraction))
    if not detections:
        raise InputError(
            "There are no boxes here. Give files in one of these formats: {formats}.",
            formats=", ".join(READER_TITLES.values()),
        )
    images, annotation_files = ImageIndex(files), [detection.file for detection in detections]
    used_files, reading_end = set(annotation_files), 0.6 if images else 1
    context = ReadContext(
        annotation_files,
        side_files=[file for file in files if file not in used_files and file.suffix not in IMAGE_SUFFIXES],
        options=options,
        progress=lambda fraction: progress(0.15 + (reading_end - 0.15) * fraction),
        headers={index: detection.header for index, detection in enumerate(detections) if detection.header},
    )
    batches: list[BoxBatch] = []
    for reader_name in dict.fromkeys(detection.reader_name for detection in detections):
        file_indices = [index for index, detection in enumerate(detections) if detection.reader_name == reader_name]
        batches += READERS[reader_name].read_files(file_indices, context)
        check_box_count(sum(map(len, batches)))
    if context.unrecognized_files and not batches:
        raise create_unrecognized_error(context.unrecognized_files)
    fill_image_sizes(batches, images, context, lambda fraction: progress(reading_end + (1 - reading_end) * fraction))
    context.progress = lambda _fraction: progress(1)
    infos = [
        FileInfo(each.file.name, each.file.container, READERS[each.reader_name].position_unit) for each in detections
    ]
    return assemble_box_set(batches, infos, PlausibilityCheck(detections), context)
