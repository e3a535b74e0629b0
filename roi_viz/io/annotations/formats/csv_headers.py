"""What the columns of a CSV file mean."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.options import AmbiguousInputError

DELIMITERS = ",;\t| "
MAX_TITLE_LINES = 100
# Where a table has several columns for a label, an image or an id, the earliest spelling wins.
SPELLINGS = {
    "x1": "x1 xmin minx left xtl bboxleft bboxx1",
    "y1": "y1 ymin miny top ytl bboxtop bboxy1",
    "x2": "x2 xmax maxx right xbr bboxx2",
    "y2": "y2 ymax maxy bottom ybr bboxy2",
    "x": "x bboxx",
    "y": "y bboxy",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "width": "width w bboxwidth boxwidth bboxw",
    "height": "height h bboxheight boxheight bboxh",
    "bbox": "bbox boundingbox box",
    "xywh": "xywh bboxxywh",
    "xyxy": "xyxy bboxxyxy",
    "image_width": "imagewidth imgwidth imgw imagew picturewidth",
    "image_height": "imageheight imgheight imgh imageh pictureheight",
    "label": "label labelname classname categoryname class category name classid categoryid",
    "image": "image imagename filename file picture path imagepath imageid",
    "id": "annotationid boxid objectid id trackid",
}
MEANINGS = {word: (meaning, rank) for meaning, words in SPELLINGS.items() for rank, word in enumerate(words.split())}
# The columns that can hold a box, and the order of its numbers. That of a `bbox` list must be inferred.
BOX_ORDERS = {
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("x", "y", "width", "height"): "xywh",
    ("x1", "y1", "width", "height"): "xywh",
    ("cx", "cy", "width", "height"): "cxcywh",
    ("xywh",): "xywh",
    ("xyxy",): "xyxy",
    ("bbox",): "",
}


@dataclass(frozen=True)
class Header:
    order: str  # a value of `BOX_ORDERS`
    box_columns: tuple[int, ...]  # four columns, or one that holds a list
    columns: dict[str, int]  # by meaning
    column_count: int
    delimiter: str = ","
    skipped_line_count: int = 0  # the lines before the data


def find_header(head: str, file_name: str) -> Header | None:
    """Return the first of the lines in `head` that names the columns of a box, if one does."""
    lines = _split_lines(head)
    for line_number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            header = parse_header(_split_cells(line, delimiter), file_name)
            # One word, such as "box", may be part of a title. It is a header only above a list of numbers.
            if header and (len(header.box_columns) == 4 or _has_number_list(lines[line_number:], header, delimiter)):
                return replace(header, delimiter=delimiter, skipped_line_count=line_number)
    return None


def apply_column_names(head: str, columns: str) -> Header | None:
    """Return the header that the `columns` option describes, if a line in `head` has numbers in its box columns."""
    header = parse_header(re.split("[,，;]", columns), "columns")
    if header is None:
        cause = InputError(
            "The columns {value} do not describe a box. They need x1,y1,x2,y2 or x,y,width,height or "
            "cx,cy,width,height or bbox.",
            value=quote_value(columns),
        )
        raise AmbiguousInputError(cause, "columns")
    for line_index, line in enumerate(_split_lines(head)):
        # A decimal comma splits the line too, so the comma is tried after the other marks.
        for delimiter in ";\t|, ":
            cells = _split_cells(line, delimiter)
            if len(cells) >= header.column_count and any(_is_numeric(cells[index]) for index in header.box_columns):
                return replace(header, column_count=len(cells), delimiter=delimiter, skipped_line_count=line_index)
    return None


def parse_header(cells: Sequence[str], file_name: str) -> Header | None:
    """Return the meaning of a row's cells, or None if they do not name the columns of a box."""
    candidates: dict[str, list[tuple[int, int]]] = {}
    for column, cell in enumerate(cells):
        word = re.sub(r"[(\[]?\b(px|pixels)\b[)\]]?|[\W_]", "", cell.lower())
        if word in MEANINGS:
            meaning, rank = MEANINGS[word]
            candidates.setdefault(meaning, []).append((rank, column))
    meanings = next((names for names in BOX_ORDERS if candidates.keys() >= set(names)), None)
    if meanings is None:
        return None
    for meaning in meanings:
        if len(candidates[meaning]) > 1:
            first, second = (quote_value(cells[column]) for _, column in candidates[meaning][:2])
            raise InputError(
                "{name}: the columns {first} and {second} could both be {meaning}. Rename or remove one.",
                name=file_name,
                first=first,
                second=second,
                meaning=meaning,
            )
    columns = {meaning: min(choices)[1] for meaning, choices in candidates.items()}
    return Header(BOX_ORDERS[meanings], tuple(columns[meaning] for meaning in meanings), columns, len(cells))


def _has_number_list(lines: Sequence[str], header: Header, delimiter: str) -> bool:
    rows = (_split_cells(line, delimiter) for line in lines)
    cells = (row[header.box_columns[0]] for row in rows if len(row) == header.column_count)
    return any(re.fullmatch(r"[\s\[(]*([-+.\deE]+[,;\s]+){3}[-+.\deE]+[\s\])]*", cell) for cell in cells)


def _is_numeric(cell: str) -> bool:
    return cell.lstrip("-+.,[( ")[:1].isdigit()


def _split_lines(head: str) -> list[str]:
    return re.split(r"\r\n?|\n", head, maxsplit=MAX_TITLE_LINES)[:MAX_TITLE_LINES]


def _split_cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
