"""Which files are annotations, and in which format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import convert_number
from roi_viz.io.annotations.box_set import Message, join_names
from roi_viz.io.annotations.documents import JSON_LINES_SUFFIXES, is_json_lines
from roi_viz.io.annotations.formats import dota, kitti, yolo
from roi_viz.io.annotations.formats.csv_headers import Header, apply_column_names, find_header
from roi_viz.io.annotations.options import READER_TITLES, AmbiguousInputError, ReadOptions
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile
from roi_viz.progress import Progress

JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
TABLE_SUFFIXES = (".csv", ".tsv")
ANNOTATION_SUFFIXES = (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".xml", ".txt")
BINARY_SIGNATURES = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\x1f\x8b": "gzip",
    b"Rar!": "RAR",
    b"7z\xbc": "7z",
    b"MATLAB": "MATLAB",
}
SAMPLE_LINE_COUNT = 10
MAX_LINE_LENGTH = 400  # of a KITTI or DOTA row; it bounds the time of their patterns
_KITTI_ROW, _DOTA_ROW, _YOLO_ROW = (re.compile(reader.ROW_PATTERN) for reader in (kitti, dota, yolo))
_COMMENT = re.compile(dota.METADATA_PATTERN)
_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*(?!\w)")
_XML_ROOT = re.compile(r"<(?:\w+:)?(\w+)")


@dataclass(frozen=True, eq=False, slots=True)
class Detection:
    file: SourceFile
    reader_name: str
    header: Header | None = None  # of a CSV file


def is_candidate(file: SourceFile) -> bool:
    """Return whether a file may hold annotations, by its name. One that was given by itself may have any suffix."""
    if file.container:
        return file.suffix in ANNOTATION_SUFFIXES and not file.base_name.lower().startswith("readme")
    return file.suffix not in IMAGE_SUFFIXES


def select_annotation_files(files: Sequence[SourceFile], options: ReadOptions, progress: Progress) -> list[Detection]:
    """Return the annotation files among the candidates `files`, with their formats.

    Raises:
        InputError: no file is recognized, or a table needs `columns`.
    """
    detections: dict[SourceFile, Detection] = {}
    unknown_files: list[SourceFile] = []
    for index, file in enumerate(files):
        progress(index / len(files))
        if detection := _apply_forced_options(file) or _detect_format(file):
            detections[file] = detection
        elif file.read_head().strip():
            unknown_files.append(file)
    if options.answers:
        detections |= _apply_shared_columns(detections, unknown_files, options)
        detections |= _apply_shared_format(detections, unknown_files, options)
    for file in unknown_files:
        # A table that was given by itself is meant to be read. In a directory it may be a training log.
        is_expected = not detections or (file.suffix in TABLE_SUFFIXES and not file.container)
        if is_expected and file not in detections and _has_numeric_rows(file):
            raise file.create_question(_describe_table(file), "columns")
    if unknown_files and not detections:
        raise create_unrecognized_error(unknown_files)
    return [detections[file] for file in files if file in detections]


def create_unrecognized_error(files: Sequence[SourceFile]) -> InputError:
    return InputError(
        "The format of {names} is not recognized. {description} The recognized formats are: {formats}.",
        names=join_names([file.name for file in files], 3),
        description=_describe_content(files[0]),
        formats=", ".join(READER_TITLES.values()),
    )


def _describe_content(file: SourceFile) -> Message:
    """Return a sentence that says what the start of a file holds."""
    data, head, values = file.read_bytes(8), file.read_head().lstrip(), {"name": file.name}
    if kind := next((name for signature, name in BINARY_SIGNATURES.items() if data.startswith(signature)), None):
        return Message(mark_message("{name} is a {kind} file."), values | {"kind": kind})
    if head.startswith(("{", "[")) and (keys := [*dict.fromkeys(re.findall(r'"([^"\n]{1,40})"\s*:', head))]):
        kind = "JSON Lines" if is_json_lines(file, head.encode(errors="replace")) else "JSON"
        template = mark_message("{name} starts as {kind}, with the keys {keys}.")
        return Message(template, values | {"kind": kind, "keys": join_names(keys)})
    return Message(mark_message("{name} starts with {text}."), values | {"text": quote_value(head[:200])})


def _describe_table(file: SourceFile) -> InputError:
    first_line = file.read_preview()[0]
    if _NUMBER.search(first_line):
        template = mark_message("{name} has no header that names the columns of a box. Its first line is {line}.")
    else:
        template = mark_message("{name} starts with {line}, and no box columns are recognized in it.")
    return InputError(template, name=file.name, line=quote_value(first_line))


def _apply_forced_options(file: SourceFile) -> Detection | None:
    """Return the reading that the file's own answers demand. The reader's error then says what is wrong with it."""
    options = file.options
    if "columns" in options.forced and (detection := _read_as_table(file)):
        return detection
    if "format" in options.forced and options.reader_name not in ("csv", "via"):
        return Detection(file, str(options.reader_name))
    return None


def _apply_shared_columns(
    detections: dict[SourceFile, Detection], unknown_files: list[SourceFile], options: ReadOptions
) -> dict[SourceFile, Detection]:
    """Give `columns` to the tables without a header. If there is none, it replaces the reading of other text files."""

    def read_as_tables(files: Iterable[SourceFile]) -> dict[SourceFile, Detection]:
        return {file: detection for file in files if (detection := _read_as_table(file))}

    files = [file for file in detections if file.options.columns and "columns" not in file.options.forced]
    pixel_files = [file for file in files if detections[file].reader_name == "yolo" and _has_pixel_values(file)]
    if tables := read_as_tables([*unknown_files, *pixel_files]):
        return tables
    tables = read_as_tables(file for file in files if options.overrides_detection or file.options.format == "csv")
    readings = {header.names if (header := detections[file].header) else None: file for file in tables}
    if len(readings) > 1:
        first, second, *_ = readings.values()
        template = mark_message("{first} and {second} have different columns, so one list of columns cannot name both.")
        raise first.create_question(InputError(template, first=first.name, second=second.name), "columns")
    return tables


def _apply_shared_format(
    detections: dict[SourceFile, Detection], unknown_files: list[SourceFile], options: ReadOptions
) -> dict[SourceFile, Detection]:
    """Let a shared `format` override the detection if no file is detected as that format."""
    satisfied = {None, "csv", *(detection.reader_name for detection in detections.values())}
    files = (
        [file for file in detections if file.container or options.overrides_detection] if detections else unknown_files
    )
    return {
        file: Detection(file, str(file.options.reader_name))
        for file in files
        if file.options.reader_name not in satisfied
    }


def _read_as_table(file: SourceFile) -> Detection | None:
    header = apply_column_names(file) if file.options.columns and not _is_document(file) else None
    return Detection(file, "csv", header) if header else None


def _is_document(file: SourceFile) -> bool:
    """Return whether a file is JSON or XML."""
    return file.suffix in (*JSON_SUFFIXES, ".xml") or bool(re.match(r'\s*(\[\s*)?\{\s*"|\s*<', file.read_head()))


def _detect_format(file: SourceFile) -> Detection | None:
    head = file.read_head()
    first_character = head.lstrip()[:1]
    if file.suffix in TABLE_SUFFIXES and first_character != "{":
        return _detect_table(head, file)
    if first_character in ("{", "[") or file.suffix in JSON_SUFFIXES:
        data = head.encode(errors="replace")
        reader_name = _detect_json_format(data, file) or _detect_json_format(file.read_bytes(), file)
    elif first_character == "<" or file.suffix == ".xml":
        reader_name = _detect_xml_format(head)
    else:
        return _detect_text_format(head, file)
    return Detection(file, reader_name) if reader_name else None


def _detect_table(head: str, file: SourceFile) -> Detection | None:
    try:
        header = find_header(head, file)
    except AmbiguousInputError:
        if file.options.columns:
            return None
        raise
    return Detection(file, "via" if header.order == "via" else "csv", header) if header else None


def _detect_json_format(data: bytes, file: SourceFile) -> str | None:
    """Recognize a tool by its keys. Parsing each file here would double the time of reading it."""

    def has_key(*keys: str) -> bool:
        return any(f'"{key}"'.encode() in data for key in keys)

    if has_key("original_width") and (has_key("from_name", "annotation_id") or b'labels"' in data):
        return "label_studio"
    if has_key("shapes") and has_key("imagePath", "imageData", "shape_type"):
        return "labelme"
    if has_key("shape_attributes") and has_key("regions"):
        return "via"
    if has_key("box2d") and has_key("labels", "objects") and not has_key("bbox"):
        return "bdd100k"
    is_lines = is_json_lines(file, data)
    if is_lines and re.search(rb'"type"\s*:\s*"(dataset|image)"', data) and has_key("file", "class_names"):
        return "ultralytics"
    is_per_image = is_lines or (has_key("objects") and not has_key("images", "annotations"))
    if (
        is_per_image
        and has_key("bbox", "bboxes", "boxes")
        and has_key("file_name", *(["image_id", "objects"] * is_lines))
    ):
        return "huggingface"
    if not is_lines:
        is_list = data[:256].lstrip().startswith(b"[")
        if has_key("bbox") and (is_list or has_key("image_id", "category_id", "annotations")):
            return "coco"
        if has_key("images") and has_key("file_name"):
            return "coco"
    return "createml" if has_key("coordinates") and has_key("annotations", "annotation") and has_key("width") else None


def _detect_xml_format(head: str) -> str | None:
    root = _XML_ROOT.search(re.sub("<!--.*?(?:-->|$)", "", head, flags=re.DOTALL))
    if root and root[1] == "annotations" and re.search("<(version|meta|image|track)[ >]", head):
        return "cvat"
    if not root or root[1] != "annotation":
        return None
    if re.search("[<:]bndbox>", head):
        return "voc"
    if "<imagesize>" in head or "<pt>" in head:
        return "labelme"
    return None if "</object>" in head else "voc"


def _detect_text_format(head: str, file: SourceFile) -> Detection | None:
    """Go by the first row, or else by a header, or else by the majority of the first rows."""
    stripped_lines = (line.strip() for line in head.splitlines())
    lines = (line for line in stripped_lines if line and not _COMMENT.match(line))
    if reader_name := _match_row(next(lines, "")):
        return Detection(file, reader_name)
    if detection := _detect_table(head, file):
        return detection
    matches = [_match_row(line) for line in islice(lines, SAMPLE_LINE_COUNT)]
    reader_name = next(filter(None, matches), None)
    if reader_name and 2 * matches.count(reader_name) >= len(matches):
        return Detection(file, reader_name)
    return Detection(file, "dota") if not matches and head.lstrip("' \n").startswith("imagesource") else None


def _match_row(line: str) -> str | None:
    if len(line) <= MAX_LINE_LENGTH and len(line.split(maxsplit=8)) > 8:
        # A YOLO polygon can have as many numbers as a KITTI row, but they are not pixels.
        if (row := _KITTI_ROW.match(line)) and (
            not row["label"].isdigit() or float(row["right"].replace(",", ".")) > 2
        ):
            return "kitti"
        if _DOTA_ROW.match(line) and not re.fullmatch(r"[-+.,\deE\s]*", line):
            return "dota"
    return "yolo" if _YOLO_ROW.match(line[:MAX_LINE_LENGTH]) else None


def _has_numeric_rows(file: SourceFile) -> bool:
    is_text = not _is_document(file) and "\0" not in file.read_head()
    return is_text and any(len(_NUMBER.findall(line)) >= 4 for line in file.read_preview())


def _has_pixel_values(file: SourceFile) -> bool:
    """Return whether one of the first rows of a YOLO file has a box value that is not normalized."""
    values = (value for line in file.read_preview() for value in line.replace(",", ".").split()[1:5])
    return any(convert_number(value) > yolo.MAX_NORMALIZED_VALUE for value in values)
