"""The lines of many small text files, in batches. One NumPy call for each of 100,000 files would take too long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roi_viz.arrays import Array
from roi_viz.io.annotations.batches import (
    MAX_ID_LENGTH,
    BoxBatch,
    ReadContext,
    check_box_count,
)
from roi_viz.io.annotations.numbers import normalize_cells, parse_numbers

CHARACTERS_PER_BATCH = 2**21
NUMBER_PATTERN = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class LineBatch:
    """K trimmed lines that are neither blank nor comments."""

    lines: pa.Array
    file_indices: Array
    line_numbers: Array

    def extract_groups(self, pattern: str) -> dict[str, pa.Array]:
        """Return the text of each named group of `pattern`; it is null where a line does not match."""
        matches = pc.extract_regex(self.lines, pattern)
        return {field.name: texts for field, texts in zip(matches.type, matches.flatten(), strict=True)}

    def build_boxes(self, xyxy: Array, labels: Array, ids: pa.Array | None, context: ReadContext) -> BoxBatch:
        """Return one box a line. Each file is named after its image."""
        distinct_indices, inverse = np.unique(self.file_indices, return_inverse=True)
        names = np.array([context.files[index].stem for index in distinct_indices.tolist()], object)[inverse]
        ids = pa.repeat("", len(xyxy)) if ids is None else pc.utf8_slice_codeunits(ids.fill_null(""), 0, MAX_ID_LENGTH)
        return BoxBatch(xyxy, labels, ids, names, np.full((len(xyxy), 2), np.nan), self.file_indices, self.line_numbers)


def iterate_line_batches(
    file_indices: Sequence[int], context: ReadContext, comment_pattern: str = "^#"
) -> Iterator[LineBatch]:
    """Yield the lines of the files, without those that match `comment_pattern`."""
    lines: list[str] = []
    runs: list[tuple[int, int, int]] = []  # file index, first line number, line count
    character_count = row_count = 0
    for file_index, file in context.iterate_files(file_indices):
        check_box_count(file.estimate_row_count())
        with file.open_text() as text:
            line_number = 1
            while new_lines := text.readlines(CHARACTERS_PER_BATCH):
                lines += new_lines
                runs.append((file_index, line_number, len(new_lines)))
                line_number += len(new_lines)
                character_count += min(file.byte_count, CHARACTERS_PER_BATCH)
                if character_count >= CHARACTERS_PER_BATCH:
                    batch = _build_line_batch(lines, runs, comment_pattern)
                    row_count += len(batch.lines)
                    check_box_count(row_count)
                    context.report_file_progress(text.buffer.tell() / file.byte_count)
                    lines, runs, character_count = [], [], 0
                    yield batch
    if runs:
        yield _build_line_batch(lines, runs, comment_pattern)


def parse_tokens(tokens: pa.Array) -> Array:
    """Return whitespace-separated numbers as floats, or NaN. A comma among them can only be a decimal comma."""
    values = parse_numbers(pc.replace_substring(normalize_cells(tokens), ",", "."))
    values[np.isinf(values)] = np.nan
    return values


def _build_line_batch(lines: list[str], runs: list[tuple[int, int, int]], comment_pattern: str) -> LineBatch:
    file_indices, first_numbers, counts = np.array(runs, np.int32).T
    line_numbers = np.arange(len(lines), dtype=np.int32) + (first_numbers - counts.cumsum() + counts).repeat(counts)
    trimmed = pc.utf8_trim_whitespace(pc.replace_substring(pa.array(lines, pa.string()), "\u00a0", " "))
    is_row = ~pc.match_substring_regex(trimmed, f"^$|{comment_pattern}").to_numpy(False)
    return LineBatch(trimmed.filter(is_row), file_indices.repeat(counts)[is_row], line_numbers[is_row].astype(np.int32))
