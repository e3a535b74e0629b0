"""From the text of a CSV file to its columns, in batches."""

import csv
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roi_viz.arrays import Array
from roi_viz.errors import InputError
from roi_viz.io.annotations import numbers
from roi_viz.io.annotations.batches import MAX_ID_LENGTH, ReadContext, check_box_count, convert_to_shared_strings
from roi_viz.io.annotations.formats.csv_headers import Header
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.io.annotations.text_lines import parse_tokens

CELLS_PER_BATCH = 100_000
MAX_LINES_PER_ROW = 20
SIZE_MEANINGS = ("width", "height", "image_width", "image_height")


@dataclass(frozen=True, eq=False)
class CsvColumns:
    """The K rows of a file that are not blank."""

    numbers: dict[int, Array]  # by column: K floats, or K×4 for a column of lists
    texts: dict[str, Array]  # "label" and "image", where the file has them
    ids: pa.Array
    line_numbers: Array
    last_row: list[str]
    scores: Array | None


def read_columns(file: SourceFile, header: Header, context: ReadContext) -> CsvColumns | None:
    """Return the columns that have a meaning, or None if the file has no rows."""
    list_columns = set(header.box_columns) if len(header.box_columns) == 1 else set()
    size_columns = {header.columns[meaning] for meaning in SIZE_MEANINGS if meaning in header.columns}
    # The decimal mark is known only once all rows are seen, so these stay text until then.
    numeric_cells: dict[int, list[pa.Array]] = {column: [] for column in {*header.box_columns, *size_columns}}
    texts: dict[str, list[Array]] = {meaning: [] for meaning in ("label", "image") if meaning in header.columns}
    ids, scores, line_numbers, last_row = [], [], array("i"), []
    for rows in iterate_row_batches(file, header, line_numbers, context):
        columns, last_row = list(zip(*rows, strict=True)), rows[-1]
        for column, batches in numeric_cells.items():
            batches.append(numbers.normalize_cells(pa.array(columns[column], pa.string())))
        for meaning, text_batches in texts.items():
            text_batches.append(convert_to_shared_strings(_trim_cells(columns[header.columns[meaning]])))
        if "score" in header.columns:
            scores.append(parse_tokens(pa.array(columns[header.columns["score"]], pa.string())))
        id_cells = _trim_cells(columns[header.columns["id"]]) if "id" in header.columns else pa.repeat("", len(rows))
        ids.append(pc.utf8_slice_codeunits(id_cells, 0, MAX_ID_LENGTH))
    if not line_numbers:
        return None
    values = {column: np.concatenate(list(map(_parse_lists, numeric_cells.pop(column)))) for column in list_columns}
    mark = file.options.decimal if "decimal" in file.options.forced else None
    mark = mark or _infer_decimal_mark(numeric_cells, line_numbers, header, file, context)
    for column in list(numeric_cells):
        context.report_file_progress(0.95)
        values[column] = np.concatenate([numbers.parse_numbers(cells, mark) for cells in numeric_cells.pop(column)])
    joined_texts = {meaning: np.concatenate(text_batches) for meaning, text_batches in texts.items()}
    return CsvColumns(
        values,
        joined_texts,
        pa.concat_arrays(ids),
        np.frombuffer(line_numbers, np.intc),
        last_row,
        np.concatenate(scores) if scores else None,
    )


def iterate_row_batches(
    file: SourceFile, header: Header, line_numbers: array[int], context: ReadContext
) -> Iterator[list[list[str]]]:
    """Yield rows of `header.column_count` cells, and append the line on which each starts to `line_numbers`."""
    column_count, offset = header.column_count, header.skipped_line_count
    line_number, rows = offset + 1, []
    with file.open_text() as text:
        reader = csv.reader(islice(text, offset, None), delimiter=header.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                content, next_line_number = "".join(row), offset + reader.line_num + 1
                line_count = next_line_number - line_number
                if line_count > MAX_LINES_PER_ROW or (line_count > 1 and content.endswith("\n")):
                    raise InputError(
                        "{name}, line {line} opens a quotation mark, and its cell spans several lines. Close it on "
                        "that line.",
                        name=file.name,
                        line=line_number,
                    )
                if content and not content.isspace():
                    rows.append(row if len(row) == column_count else _fit_row(row, column_count))
                    line_numbers.append(line_number)
                line_number = next_line_number
                if len(rows) * column_count >= CELLS_PER_BATCH:
                    check_box_count(len(line_numbers))
                    context.report_file_progress(0.9 * text.buffer.tell() / file.byte_count)
                    yield rows
                    rows = []
        except csv.Error as error:
            raise InputError(
                "{name}, line {line} is not CSV: {reason}. Check its quotation marks.",
                name=file.name,
                line=line_number,
                reason=str(error),
            ) from error
    if rows:
        yield rows


def _fit_row(row: list[str], column_count: int) -> list[str]:
    """Pad a short row. Blank a long one, since its columns have shifted, as by a comma in a label."""
    if "".join(row[column_count:]).strip():
        return [""] * column_count
    return row[:column_count] + [""] * (column_count - len(row))


def _trim_cells(cells: tuple[str, ...]) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.replace_substring(pa.array(cells, pa.string()), "\u00a0", " "))


def _parse_lists(cells: pa.Array) -> Array:
    """Return K×4 from cells such as `[1, 2, 3, 4]`, `(1;2;3;4)` or NumPy's `[1. 2. 3. 4.]`."""
    spaced = pc.replace_substring(pc.replace_substring(pc.utf8_trim(cells, "[]() "), ",", " "), ";", " ")
    items = pc.utf8_split_whitespace(spaced)
    has_four = pc.equal(pc.list_value_length(items), 4)
    values = np.full((len(cells), 4), np.nan)
    values[has_four.to_numpy(False)] = numbers.parse_numbers(items.filter(has_four).flatten()).reshape(-1, 4)
    return values


def _infer_decimal_mark(
    columns: dict[int, list[pa.Array]], line_numbers: array[int], header: Header, file: SourceFile, context: ReadContext
) -> str:
    """Return the mark that the cells themselves show, or else the `decimal` option if all are as in 1,234."""

    def iterate_counts(mark: str) -> Iterator[int]:
        for batches in columns.values():
            for cells in batches:
                context.report_file_progress(0.9)
                yield numbers.count_decimal_marks(cells, mark)

    if comma_count := sum(iterate_counts(",")):
        return "," if comma_count > sum(iterate_counts(".")) else "."
    if any(iterate_counts(".")):
        return "."
    for batches in columns.values():
        start = 0
        for cells in batches:
            context.report_file_progress(0.9)
            # Where commas separate the cells, a point is a decimal point.
            if (index := numbers.find_ambiguous_number(cells, "," if header.delimiter == "," else ".,")) >= 0:
                value, answer = cells[index].as_py(), file.options.decimal
                # An answer that settled 1,234 in one file says nothing about 1.234 in another.
                if answer and (
                    not file.is_separate or context.ambiguous_marks.setdefault(answer, value[-4]) == value[-4]
                ):
                    return answer
                cause = InputError(
                    "{name}, line {line}: {value} may have decimals or thousands.",
                    name=file.name,
                    line=line_numbers[start + index],
                    value=value,
                )
                raise file.create_question(cause, "decimal", (".", ","))
            start += len(cells)
    return "."
