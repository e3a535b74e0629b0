"""KITTI labels: `type truncated occluded alpha left top right bottom`, seven 3D values, and perhaps a score.

The tracking benchmark puts a frame number and a track id first. Corners are 0-based pixels.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from roi_viz.io.annotations.batches import BoxBatch, ReadContext, convert_to_shared_strings
from roi_viz.io.annotations.text_lines import NUMBER_PATTERN, iterate_line_batches, parse_tokens

CORNER_GROUPS = ("left", "top", "right", "bottom")
ROW_PATTERN = (
    r"^(?:\d+\s+(?P<track>-?\d+)\s+)?(?P<label>[^\d\s].*?|\d+)\s+"
    rf"{NUMBER_PATTERN}\s+(?:-1|[0-3])(?:[.,]0+)?\s+{NUMBER_PATTERN}"
    + "".join(rf"\s+(?P<{name}>{NUMBER_PATTERN})" for name in CORNER_GROUPS)
    + rf"(?:\s+{NUMBER_PATTERN}){{7}}(?:\s+(?P<score>{NUMBER_PATTERN}))?$"
)


def read_kitti(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    batches = []
    for lines in iterate_line_batches(file_indices, context):
        groups = lines.extract_groups(ROW_PATTERN)
        xyxy = np.column_stack([parse_tokens(groups[name]) for name in CORNER_GROUPS])
        batch = lines.build_boxes(xyxy, convert_to_shared_strings(groups["label"]), groups["track"], context)
        batch.scores = parse_tokens(groups["score"])
        is_ignored = pc.equal(pc.utf8_lower(groups["label"]), "dontcare").fill_null(False).to_numpy(False)
        context.excluded["dont_care"] += int(is_ignored.sum())
        batches.append(batch.select_rows(~is_ignored))
    return batches
