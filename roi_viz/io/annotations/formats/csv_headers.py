"""What the columns of a CSV file mean."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.sources import SourceFile

DELIMITERS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_NAME_WORDS = 8
VIA_COLUMN = "region_shape_attributes"
BOX_SPELLINGS = {
    "x1": "x1 xmin minx left xtl topleftx upperleftx xtopleft",
    "y1": "y1 ymin miny top ytl toplefty upperlefty ytopleft",
    "x2": "x2 xmax maxx right xbr bottomrightx lowerrightx xbottomright",
    "y2": "y2 ymax maxy bottom ybr bottomrighty lowerrighty ybottomright",
    "x0": "x0",
    "y0": "y0",
    "x": "x",
    "y": "y",
    "cx": "cx xc xcenter centerx xcentre centrex xcentroid centroidx xmid midx",
    "cy": "cy yc ycenter centery ycentre centrey ycentroid centroidy ymid midy",
    "width": "width w",
    "height": "height h",
    "xywh": "xywh xywidthheight",
    "xyxy": "xyxy x1y1x2y2 xminyminxmaxymax",
    "cxcywh": "cxcywh",
    "bbox": "bbox boundingbox box",
}
_IMAGE_WORDS = ("image", "img", "picture", "frame", "page", "original", "orig")
# Where a table has several columns for one of these, the earliest spelling wins.
OTHER_SPELLINGS = {
    "image_width": " ".join(f"{word}width {word}w" for word in _IMAGE_WORDS),
    "image_height": " ".join(f"{word}height {word}h" for word in _IMAGE_WORDS),
    "label": "label labelname classname categoryname class category name classid categoryid labels annotationtag",
    "image": "image imagename filename file picture path imagepath imageid img filepath",
    "id": "annotationid boxid objectid id trackid",
    "score": "score confidence conf confidencescore detectionscore probability prob",
}
BOX_MEANINGS, OTHER_MEANINGS = (
    {word: (meaning, rank) for meaning, words in spellings.items() for rank, word in enumerate(words.split())}
    for spellings in (BOX_SPELLINGS, OTHER_SPELLINGS)
)
BOX_QUALIFIERS = ("bbox", "box", "boundingbox", "bb", "roi", "rect")
# After a prefix these mean something else, as in "Patient Name".
_UNQUALIFIED_SPELLINGS = ("name", "id", "path", "score", "confidence", "conf", "probability", "prob")
# These may follow a spelling, as in "Image Index". Other words change its meaning, as in "file size".
_TRAILING_WORDS = ("", "index", "idx", "id", "name", "path", "url", "text", "number", "no")
# The columns that can hold a box, and the order of its numbers. That of a `bbox` list must be inferred.
BOX_ORDERS = {
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("x0", "y0", "x1", "y1"): "xyxy",
    ("x", "y", "width", "height"): "xywh",
    ("x1", "y1", "width", "height"): "xywh",
    ("cx", "cy", "width", "height"): "cxcywh",
    ("xywh",): "xywh",
    ("xyxy",): "xyxy",
    ("cxcywh",): "cxcywh",
    ("bbox",): "",
}


@dataclass(frozen=True)
class Header:
    order: str  # a value of `BOX_ORDERS`, or "via"
    box_columns: tuple[int, ...]  # four columns, or one that holds a list
    columns: dict[str, int]  # by meaning
    names: tuple[str, ...]  # of all columns
    delimiter: str = ","
    skipped_line_count: int = 0  # the lines before the data
    title: str = ""  # the lines before the header

    @property
    def column_count(self) -> int:
        return len(self.names)


def find_header(head: str, file: SourceFile) -> Header | None:
    """Return the first of the lines in `head` that names the columns of a box, if one does."""
    lines = _split_lines(head)
    for index, line in enumerate(lines):
        for delimiter in DELIMITERS:
            cells = _split_cells(line, delimiter)
            is_via = VIA_COLUMN in map(convert_to_key, cells)
            header = Header("via", (), {}, tuple(cells)) if is_via else parse_header(cells, file)
            if header is None:
                continue
            # One word, such as "box", may be part of a title. It is a header only above a list of numbers, and not
            # if another delimiter splits the line.
            is_unsplit = len(cells) == 1 and not re.fullmatch(r"[^,;|\t ]+( [bB]ox)?( ?[\[(].*)?", cells[0])
            if len(header.box_columns) != 1 or (
                not is_unsplit and _has_number_list(lines[index + 1 :], header, delimiter)
            ):
                return replace(header, delimiter=delimiter, skipped_line_count=index + 1, title=" ".join(lines[:index]))
    return None


def apply_column_names(file: SourceFile) -> Header | None:
    """Return the header that the `columns` option describes, if a line of `file` has numbers in its box columns."""
    header = parse_header(re.split("[,，;]", file.options.columns or ""), file)
    if header is None:
        cause = InputError(
            "The columns {value} do not describe a box. They need x1,y1,x2,y2 or x,y,width,height or "
            "cx,cy,width,height or bbox.",
            value=quote_value(file.options.columns),
        )
        raise file.create_question(cause, "columns")
    for line_index, line in enumerate(_split_lines(file.read_head())):
        # A decimal comma splits the line too, so the comma is tried after the other marks.
        for delimiter in ";\t|, ":
            cells = _split_cells(line, delimiter)
            if len(cells) >= header.column_count and any(_is_numeric(cells[index]) for index in header.box_columns):
                names = (*header.names, *(f"#{index + 1}" for index in range(header.column_count, len(cells))))
                return replace(header, names=names, delimiter=delimiter, skipped_line_count=line_index)
    return None


def parse_header(cells: Sequence[str], file: SourceFile) -> Header | None:
    """Return the meaning of a row's cells, or None if they do not name the columns of a box."""
    groups: dict[str, dict[str, list[int]]] = {"": {}}  # by qualifier, then by meaning
    for column, cell in enumerate(cells):
        if match := _match_box_name(cell):
            groups.setdefault(match[1], {}).setdefault(match[0], []).append(column)
    plain = groups.pop("")
    # `bbox_x, bbox_y, width, height` is one box, and `width` beside `bbox_width` is the image's.
    qualified = [plain | group for qualifier, group in groups.items() if qualifier in BOX_QUALIFIERS]
    usual = [plain, *qualified] if "x1" in plain else [*qualified, plain]
    boxes = [(names, group) for names in BOX_ORDERS for group in usual if group.keys() >= set(names)][:1]
    boxes = boxes or [(names, group) for names in BOX_ORDERS for group in groups.values() if group.keys() >= set(names)]
    if not boxes:
        return None
    meanings, box_group = boxes[0]
    for meaning in meanings:
        rivals = [column for names, group in boxes if names == meanings for column in group[meaning]]
        if (len(rivals) > 1 and len(meanings) == 4) or len(box_group[meaning]) > 1:
            cause = InputError(
                "{name}: the columns {first} and {second} could both be {meaning}.",
                name=file.name,
                first=quote_value(cells[rivals[0]]),
                second=quote_value(cells[rivals[1]]),
                meaning=meaning,
            )
            raise file.create_question(cause, "columns")
    box_columns = tuple(box_group[meaning][0] for meaning in meanings)
    matches = [(found, column) for column, cell in enumerate(cells) if (found := _match_other_name(cell))]
    columns = {found[0]: column for found, column in sorted(matches, reverse=True) if column not in box_columns}
    columns |= {meaning: plain[meaning][0] for meaning in ("width", "height") if meaning in plain}
    return Header(BOX_ORDERS[meanings], box_columns, columns, tuple(cells))


def convert_to_key(name: str) -> str:
    """Return a column's name in snake case, without VIA's leading `#`."""
    return name.strip("# ").lower().replace(" ", "_")


def _iterate_phrases(cell: str) -> Iterator[tuple[str, str, str]]:
    """Yield the text before, of and after each run of words in a column's name, the longest and last run first."""
    text = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", cell).lower()
    words = re.findall(r"\bb?box(?!es)|[^\W_]+", text)
    words = [word for word in words if word not in ("px", "pixels", "corner")] if len(words) <= MAX_NAME_WORDS else []
    for start, stop in sorted(combinations(range(len(words) + 1), 2), key=lambda run: (run[0] - run[1], -run[0])):
        yield "".join(words[:start]), "".join(words[start:stop]), "".join(words[stop:])


@lru_cache(maxsize=1024)
def _match_box_name(cell: str) -> tuple[str, str] | None:
    """Return the key of `BOX_SPELLINGS` that a column's name holds, and its other words: "x1" and "roi"."""
    phrases = [phrase for phrase in _iterate_phrases(cell) if phrase[1] in BOX_MEANINGS]
    phrases.sort(key=lambda phrase: phrase[1] in BOX_QUALIFIERS)
    return next(((BOX_MEANINGS[text][0], before + after) for before, text, after in phrases), None)


def _match_other_name(cell: str) -> tuple[str, bool, int] | None:
    """Return the key of `OTHER_SPELLINGS` that a column's name holds, whether it has other words, and its rank."""
    for before, text, after in _iterate_phrases(cell):
        is_qualified = bool(before or after)
        if (
            text in OTHER_MEANINGS
            and after in _TRAILING_WORDS
            and not (is_qualified and text in _UNQUALIFIED_SPELLINGS)
        ):
            return OTHER_MEANINGS[text][0], is_qualified, OTHER_MEANINGS[text][1]
    return None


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
