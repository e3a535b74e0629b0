"""Which files are annotations, and in which format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from roi_viz.errors import InputError
from roi_viz.io.annotations.formats import dota, kitti, yolo
from roi_viz.io.annotations.formats.csv_headers import Header, apply_column_names, find_header
from roi_viz.io.annotations.options import READER_TITLES, AmbiguousInputError, ReadOptions
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile
from roi_viz.progress import Progress

ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".csv", ".tsv")
TABLE_SUFFIXES = (".csv", ".tsv")
SAMPLE_LINE_COUNT = 10
MAX_LINE_LENGTH = 400  # of a KITTI or DOTA row; it bounds the time of their patterns
_KITTI_ROW, _DOTA_ROW, _YOLO_ROW = (re.compile(reader.ROW_PATTERN) for reader in (kitti, dota, yolo))
_COMMENT = re.compile(dota.METADATA_PATTERN)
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
        InputError: there is none, or one directory holds several formats and `format` does not choose.
    """
    detections: list[Detection] = []
    unknown_files: list[SourceFile] = []
    for index, file in enumerate(files):
        progress(index / len(files))
        if detection := _detect_format(file):
            detections.append(detection)
        elif file.read_head().strip():
            unknown_files.append(file)
    if options.columns:
        detections, unknown_files = _apply_columns(detections, unknown_files, options)
    reader_name = options.reader_name
    if reader_name not in (None, "csv") and all(each.reader_name != reader_name for each in detections):
        # The option overrides the detection, so that the reader's own error says what is wrong.
        forced_files = [each.file for each in detections] or unknown_files
        return [Detection(file, str(reader_name)) for file in forced_files]
    for file in unknown_files:
        # A table that was given by itself is meant to be read. In a directory it may be a training log.
        if (not detections or (file.suffix in TABLE_SUFFIXES and not file.container)) and _has_numeric_rows(file):
            cause = InputError(
                "{name} has no header that says what its columns mean, and is in none of the other recognized "
                "formats: {formats}.",
                name=file.name,
                formats=", ".join(title for name, title in READER_TITLES.items() if name != "csv"),
            )
            raise AmbiguousInputError(cause, "columns", preview=file.read_preview())
    if unknown_files and not detections:
        raise create_unrecognized_error(unknown_files)
    return _resolve_conflicts(detections, reader_name)


def create_unrecognized_error(files: Sequence[SourceFile]) -> InputError:
    names = ", ".join([*(file.name for file in files[:3]), *(["…"] * (len(files) > 3))])
    return InputError(
        "The format of {names} is not recognized. The recognized formats are: {formats}.",
        names=names,
        formats=", ".join(READER_TITLES.values()),
    )


def _detect_format(file: SourceFile) -> Detection | None:
    head = file.read_head()
    first_character, reader_name = head.lstrip()[:1], None
    if file.suffix not in TABLE_SUFFIXES:
        if first_character in ("{", "[") or file.suffix == ".json":
            reader_name = _detect_json_format(head.encode(errors="replace")) or _detect_json_format(file.read_bytes())
        elif first_character == "<" or file.suffix == ".xml":
            reader_name = _detect_xml_format(head)
        else:
            return _detect_text_format(head, file)
    elif header := find_header(head, file.name):
        return Detection(file, "csv", header)
    return Detection(file, reader_name) if reader_name else None


def _detect_json_format(data: bytes) -> str | None:
    """Recognize a tool by its keys. Parsing each file here would double the time of reading it."""
    if b'"original_width"' in data and any(key in data for key in (b'"from_name"', b'"annotation_id"', b'labels"')):
        return "label_studio"
    if b'"shapes"' in data and any(key in data for key in (b'"imagePath"', b'"imageData"', b'"shape_type"')):
        return "labelme"
    has_boxes = b'"bbox"' in data and any(key in data for key in (b'"image_id"', b'"category_id"', b'"annotations"'))
    is_box_list = data[:256].lstrip().startswith(b"[") and b'"bbox"' in data
    return "coco" if has_boxes or is_box_list or (b'"images"' in data and b'"file_name"' in data) else None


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
    if header := find_header(head, file.name):
        return Detection(file, "csv", header)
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
    lines = file.read_preview() if file.suffix not in (".json", ".xml") else []
    return any(len(re.findall(r"(?<![\w.])\d[\d.]*(?!\w)", line)) >= 4 for line in lines)


def _apply_columns(
    detections: list[Detection], unknown_files: list[SourceFile], options: ReadOptions
) -> tuple[list[Detection], list[SourceFile]]:
    """Give `columns` to the tables without a header. If there is none, it replaces the reading of other text files."""

    def read_as_tables(files: Sequence[SourceFile]) -> dict[SourceFile, Detection]:
        text_files = (file for file in files if file.suffix not in (".json", ".xml"))
        headers = ((file, apply_column_names(file.read_head(), options.columns or "")) for file in text_files)
        return {file: Detection(file, "csv", header) for file, header in headers if header}

    if tables := read_as_tables(unknown_files):
        return [*detections, *tables.values()], [file for file in unknown_files if file not in tables]
    tables = read_as_tables([each.file for each in detections]) if options.overrides_header else {}
    return [tables.get(each.file, each) for each in detections], unknown_files


def _resolve_conflicts(detections: list[Detection], reader_name: str | None) -> list[Detection]:
    """Keep one format in each directory or .zip, and for each file stem: two formats there describe the same boxes."""
    formats: dict[str, dict[str, SourceFile]] = {}
    for each in detections:
        formats.setdefault(_get_group(each.file), {}).setdefault(each.reader_name, each.file)
    for examples in formats.values():
        if len(examples) > 1 and reader_name not in examples:
            first, second, *_ = (file.name for file in examples.values())
            cause = InputError(
                "{first} and {second} are in different formats, and may hold the same boxes.",
                first=first,
                second=second,
            )
            raise AmbiguousInputError(cause, "format", list(examples), [file.name for file in examples.values()])
    return [each for each in detections if len(formats[_get_group(each.file)]) == 1 or each.reader_name == reader_name]


def _get_group(file: SourceFile) -> str:
    return file.container or f"\0{file.stem}"
