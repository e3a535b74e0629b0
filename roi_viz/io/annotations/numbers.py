"""Numbers from text, as programs and spreadsheets write them: with a decimal point or a decimal comma."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roi_viz.arrays import Array

_AMBIGUOUS_NUMBER = r"^-?[1-9]\d{0,2}[.,]\d{3}$"  # has either three decimals or a thousands separator
_CONVERSION_ERRORS = (ValueError, TypeError, OverflowError)


def convert_rows(rows: Sequence[Any], column_count: int) -> Array:
    """Return K×`column_count` floats. A row that is not that many numbers becomes NaN."""
    with suppress(*_CONVERSION_ERRORS):
        return np.array(rows, np.float64).reshape(len(rows), column_count)
    values = np.full((len(rows), column_count), np.nan)
    for index, row in enumerate(rows):
        with suppress(*_CONVERSION_ERRORS):
            values[index] = np.array(row, np.float64).reshape(column_count)
    return values


def normalize_cells(cells: pa.Array) -> pa.Array:
    """Return trimmed cells, with ASCII in place of full-width digits and typographic minus signs."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    return pc.utf8_trim_whitespace(cells)


def parse_numbers(cells: pa.Array, decimal_mark: str = ".") -> Array:
    """Return the cells as floats, with NaN for a cell that is not a number with this decimal mark."""
    if decimal_mark == ".":
        with suppress(pa.ArrowInvalid):  # plain numbers need no regular expression, which is ten times slower
            return np.array(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
    separator = "[,' ’]" if decimal_mark == "." else "[.' ’]"
    integer, mark = rf"([1-9]\d{{0,2}}({separator}\d{{3}})+|\d+)", f"[{decimal_mark}]"
    is_number = pc.match_substring_regex(cells, rf"^[-+]?({integer}({mark}\d*)?|{mark}\d+)([eE][-+]?\d{{1,2}})?$")
    digits = pc.replace_substring_regex(pc.if_else(is_number, cells, None), separator, "")
    return np.array(pc.cast(pc.replace_substring(digits, decimal_mark, "."), pa.float64()).to_numpy(False))


def count_decimal_marks(cells: pa.Array, mark: str) -> int:
    """Return the number of cells in which `mark` can only be the decimal mark."""
    cells = cells.filter(pc.match_substring(cells, mark))
    has_decimals = pc.match_substring_regex(cells, rf"^-?[\d{',' if mark == '.' else '.'}]*[{mark}]\d+$")
    return int(pc.sum(pc.and_not(has_decimals, pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER))).as_py() or 0)


def find_ambiguous_number(cells: pa.Array, marks: str) -> int:
    """Return the index of the first cell such as 1,234 whose mark is in `marks`, or -1."""
    return int(pc.index(pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER.replace(".,", marks)), True).as_py())
