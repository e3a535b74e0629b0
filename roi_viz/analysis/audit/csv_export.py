"""The per-box table as a CSV file that is safe to open in a spreadsheet."""

import codecs
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from roi_viz.analysis.audit.measures import build_per_box_table, iterate_measures
from roi_viz.analysis.audit.settings import AuditSettings
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.progress import Progress, ignore_progress

TEXT_COLUMNS = frozenset(("file", "image", "id", "label", "predicted_label"))


def write_per_box_csv(
    boxes: BoxSet, settings: AuditSettings, file: IO[bytes], progress: Progress = ignore_progress
) -> None:
    """Write one chunk of boxes at a time."""
    for rows, measures in iterate_measures(boxes, settings, progress):
        write_csv_rows(build_per_box_table(boxes, rows, measures), file, has_header=rows.start == 0)


def write_csv_rows(rows: pd.DataFrame, file: IO[bytes], has_header: bool) -> None:
    """Write UTF-8. A header comes with the byte order mark that spreadsheets look for.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if has_header:
        file.write(codecs.BOM_UTF8)
    table = pa.Table.from_pandas(rows.round(4), preserve_index=False)
    for name in TEXT_COLUMNS.intersection(table.column_names):
        texts = pc.replace_substring_regex(table[name].cast(pa.string()), r"^([\s=+\-@'])", r"'\1", max_replacements=1)
        table = table.set_column(table.column_names.index(name), name, texts)
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=has_header))
