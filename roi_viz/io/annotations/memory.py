"""An upper estimate of the memory that reading takes, for a host that reserves it first."""

from collections.abc import Sequence

from roi_viz import limits
from roi_viz.io.annotations.detection import is_candidate
from roi_viz.io.annotations.documents import JSON_LINES_SUFFIXES
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.progress import raise_if_cancelled

WORKING_BYTES = 96 * limits.MB  # one batch, and what the allocators keep of earlier ones
BYTES_PER_BOX = 150
BYTES_PER_FILE = 1500
MIN_BYTES_PER_RECORD = 10
RECORD_MARKS = {
    ".json": (b"{",),
    ".xml": (b"<object", b"label=", b"frame="),
    **dict.fromkeys(JSON_LINES_SUFFIXES, (b"{", b"[")),
}


def estimate_reading_bytes(files: Sequence[SourceFile]) -> int:
    """Return the peak memory of `read_boxes`, without the files themselves."""
    candidates = list(filter(is_candidate, files))
    box_count = min(sum(map(_estimate_record_count, candidates)), limits.MAX_BOX_COUNT)
    # A JSON file is held whole, and a CSV file as its columns. Names that never repeat take as much again.
    text_bytes = sum(file.byte_count for file in candidates) + max((file.byte_count for file in candidates), default=0)
    return WORKING_BYTES + BYTES_PER_BOX * box_count + BYTES_PER_FILE * len(files) + text_bytes


def _estimate_record_count(file: SourceFile) -> int:
    """Count the marks of which each record has at least one, except in a file that is too small to matter."""
    if file.byte_count < limits.MB:
        return file.byte_count // (3 * MIN_BYTES_PER_RECORD) + 1
    marks = RECORD_MARKS.get(file.suffix, (b"\n", b"\r"))
    record_count = 0
    with file.open_binary() as stream:
        while chunk := stream.read(limits.MB):
            raise_if_cancelled()
            record_count += max(map(chunk.count, marks))
    return record_count
