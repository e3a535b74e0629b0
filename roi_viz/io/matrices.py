"""Small matrices from text: spreadsheet cells, NumPy's or PyTorch's printout, or a link."""

import operator
import re
import unicodedata
from itertools import takewhile

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError, quote_value

MAX_TEXT_LENGTH = 40_000
MAX_ABSOLUTE_VALUE = 1e9
WRAPPED_LINE_LENGTHS = range(58, 75)  # NumPy breaks a row before the number that would pass column 75
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FULL_WIDTH_FORMS = re.compile("[\uff01-\uff5e\u3000\xa0]")

type _Channel = list[list[str]]  # rows of cell texts


def parse_matrix(text: str, max_side: int = limits.MAX_MATRIX_SIDE) -> Array:
    """Read a matrix. An empty line, or a closed pair of brackets, ends a channel.

    Args:
        text: rows of numbers, separated by spaces, tabs, commas or semicolons, with or without brackets.
        max_side: the maximum number of rows and of columns.

    Returns:
        A C×H×W array: float32 as in the frameworks, or float64 if float32 would lose a digit of `text`.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError("That is too much text for a matrix; the limit is {side}×{side} cells.", side=max_side)
    if "..." in text or "…" in text:
        raise InputError("The printout is shortened with '...'. Print it whole: np.set_printoptions(threshold=10_000).")
    text = _normalize_text(text)
    channels = _split_bracketed_text(text) if "[" in text else _split_delimited_text(text)
    channels = [channel for channel in channels if channel]
    rows = [row for channel in channels for row in channel]
    values = [[_parse_cell(cell, number) for cell in row] for number, row in enumerate(rows, start=1)]
    _check_shape(channels, max_side)
    return narrow_dtype(np.reshape(values, (len(channels), -1, len(rows[0]))))


def parse_cell_value(text: str) -> float:
    """Read the number typed into one cell, with a decimal point or a decimal comma."""
    text = _normalize_text(text).strip()
    _check_decimal_commas(text)
    if not _is_valid_number(number := text.replace(",", ".")):
        raise InputError(
            "{value} is not a number within ±{limit:,.0f}.", value=quote_value(text), limit=MAX_ABSOLUTE_VALUE
        )
    return float(number) + 0.0  # adding 0.0 turns -0.0 into 0.0


def format_cell_value(value: float | np.floating) -> str:
    """Return the shortest decimal that reads back as `value` in its own dtype."""
    if 0 < abs(float(value)) < 1e-6:
        return np.format_float_scientific(value, trim="-", exp_digits=1)
    return np.format_float_positional(value + 0, trim="-")


def format_matrix(matrix: Array) -> str:
    """Return a C×H×W float array as one line that `parse_matrix` reads back exactly."""
    channels = ("".join(f"[{','.join(map(format_cell_value, row))}]" for row in channel) for channel in matrix)
    return "".join(f"[{channel}]" for channel in channels)


def widen_dtype(matrix: Array) -> Array:
    """Return a float64 copy with the same decimals: float32's 0.1 becomes 0.1, not 0.10000000149."""
    return matrix.astype(str).astype(np.float64)


def narrow_dtype(matrix: Array) -> Array:
    """Return a float64 array as float32 if that keeps every decimal, and unchanged otherwise."""
    narrowed = matrix.astype(np.float32)
    return narrowed if np.array_equal(widen_dtype(narrowed), matrix) else matrix


def _normalize_text(text: str) -> str:
    # NFKC on the whole text would read "2²" as 22.
    text = _FULL_WIDTH_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return "\n".join(text.replace("\ufeff", "").replace("−", "-").splitlines())


def _split_bracketed_text(text: str) -> list[_Channel]:
    """Read nested lists, whose innermost brackets each hold a row, or MATLAB's matrices, which hold all rows."""
    prefix, *tokens = re.split(r"([\[\]])", re.sub(r"Out\[\d+\]:", "", text))
    if not tokens:
        return _split_delimited_text(prefix)
    _check_surrounding_text(prefix, tokens[-1] if tokens[-2] == "]" else "")
    channels: list[_Channel] = [[]]
    depth = 0
    for bracket, content, next_bracket in zip(tokens[::2], tokens[1::2], [*tokens[2::2], ""], strict=True):
        depth = max(depth + (1 if bracket == "[" else -1), 0)
        if bracket == "[" and next_bracket != "[":
            rows = _split_bracket_content(content, is_outermost=depth == 1 and not prefix.rstrip().endswith("("))
            channels[-1] += rows
            if depth == 1 and len(rows) > 1:
                channels.append([])
        elif next_bracket and re.search(r"(?<![\w.:])\d|,\s*,", content):
            raise InputError(
                "{value} stands between the rows' brackets. Remove it.", value=quote_value(content.strip())
            )
        elif bracket == "]" and (next_bracket == "]" or (not depth and re.search(r"\n\s*\n", content))):
            channels.append([])
    return channels


def _check_surrounding_text(prefix: str, suffix: str) -> None:
    """Raise an `InputError` for numbers outside the brackets, and for code that changes the matrix's shape."""
    for text in (prefix, suffix):
        is_numbers = re.fullmatch(r"[-+.,;\s]*\d[-+.,;\s\d]*", text)
        if is_numbers or re.search(r"\b(reshape|view|transpose|permute)\(|\.T\b|^\.?'", text):
            raise InputError(
                "{value} stands outside the brackets. Paste only the finished matrix.", value=quote_value(text.strip())
            )


def _split_bracket_content(content: str, is_outermost: bool) -> _Channel:
    """Split at semicolons. In MATLAB's single pair of brackets a line ends a row too, but NumPy wraps long rows."""
    if re.search(r";\s*;|\d,\d+ +[-\d]", content):
        raise InputError(
            "The separators in {value} are ambiguous. Write [[1.5, 2], [3, 4]].", value=quote_value(content)
        )
    lines = [line for line in content.split("\n") if line.strip()]
    is_wrapped = len(lines) > 1 and ";" not in content and all(len(line) in WRAPPED_LINE_LENGTHS for line in lines[:-1])
    if is_outermost and is_wrapped and len({len(_split_cells(line)) for line in lines}) == 1:
        raise InputError("These lines may be rows, or one wrapped row. Remove the brackets, or the line breaks.")
    rows = re.split(r"[;\n]" if is_outermost and not is_wrapped else ";", content)
    return [_split_cells(row) for row in rows if row.strip()] or [[]]


def _split_cells(row: str) -> list[str]:
    """Split at commas and spaces. A comma may end the row."""
    return re.split(r"\s*,\s*|\s+", row.strip().removesuffix(",").rstrip())


def _split_delimited_text(text: str) -> list[_Channel]:
    # With any separator but the comma, a comma is a decimal mark.
    separator = next((character for character in "\t;" if character in text), None)
    if separator is None and re.search(r"\d,\d+ +[-\d]", text):
        separator = " +"
    if separator:
        _check_decimal_commas(text)
    channels: list[_Channel] = [[]]
    for line in text.split("\n"):
        if not line.strip(' \t,;"'):
            channels.append([])
        elif separator:
            channels[-1].append(re.split(separator, line.rstrip(" \t;").lstrip(" ").replace(",", ".")))
        else:
            channels[-1].append(_split_cells(line.rstrip(" ,")))
    # Only columns that are empty in every row are a margin. Dropping any other empty cell would shift its row.
    margin = min((len(list(takewhile(operator.not_, row))) for channel in channels for row in channel), default=0)
    return [[row[margin:] for row in channel] for channel in channels]


def _check_decimal_commas(text: str) -> None:
    """Raise an `InputError` if a comma in `text` could be a thousands separator."""
    has_group_of_three = re.search(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?!\d)", text)
    if has_group_of_three and not re.search(r",(\d{1,2}|\d{4,})(?!\d)", text):
        raise InputError("A comma before three digits may mark decimals or thousands. Write 1.234 or 1234.")
    if re.search(r"\d,\d", text) and re.search(r"\.\d", text):
        raise InputError("These numbers have both commas and points. Write them without thousands separators.")


def _check_shape(channels: list[_Channel], max_side: int) -> None:
    rows = [row for channel in channels for row in channel]
    if not any(rows):
        raise InputError("There are no numbers to read. Paste rows of numbers.")
    height, width = len(channels[0]), len(rows[0])
    for number, row in enumerate(rows, start=1):
        if len(row) != width:
            raise InputError(
                "All rows need equally many numbers. Row {number} has {count}, but row 1 has {width}.",
                number=number,
                count=len(row),
                width=width,
            )
    if any(len(channel) != height for channel in channels):
        raise InputError(
            "An empty line starts a new channel, and these differ in their number of rows. Make them equal."
        )
    if len(channels) > limits.MAX_MATRIX_CHANNELS or max(height, width) > max_side:
        raise InputError(
            "That is {count}×{height}×{width} (channels × rows × columns); the limit is {max_count} of {side}×{side}. "
            "An empty line starts a new channel.",
            count=len(channels),
            height=height,
            width=width,
            max_count=limits.MAX_MATRIX_CHANNELS,
            side=max_side,
        )


def _parse_cell(cell: str, row_number: int) -> float:
    cell = cell.strip().strip('"')
    if not cell:
        raise InputError("Row {number} has an empty cell. Fill it with a number.", number=row_number)
    if not _is_valid_number(cell):
        raise InputError(
            "Row {number} has {value}, which is not a number within ±{limit:,.0f}. Paste numbers only.",
            number=row_number,
            value=quote_value(cell),
            limit=MAX_ABSOLUTE_VALUE,
        )
    return float(cell) + 0.0


def _is_valid_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and abs(float(text)) <= MAX_ABSOLUTE_VALUE
