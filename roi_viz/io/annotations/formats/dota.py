"""DOTA labels: `x1 y1 x2 y2 x3 y3 x4 y4 category difficult`. The box is the quadrilateral's enclosing rectangle."""

from collections.abc import Sequence

import numpy as np

from roi_viz.io.annotations.batches import BoxBatch, ReadContext, convert_to_shared_strings
from roi_viz.io.annotations.text_lines import NUMBER_PATTERN, iterate_line_batches, parse_tokens

METADATA_PATTERN = r"^#|^'?(?:imagesource|gsd|acquisition dates?)'?\s*:"
ROW_PATTERN = (
    "^"
    + "".join(rf"(?P<c{index}>{NUMBER_PATTERN}),?\s+" for index in range(8))
    + r"(?P<label>\d*[^-+.,\d\s].*?)(?:,?\s+(?P<difficult>\d))?$"
)


def read_dota(file_indices: Sequence[int], context: ReadContext) -> list[BoxBatch]:
    batches = []
    for lines in iterate_line_batches(file_indices, context, METADATA_PATTERN):
        groups = lines.extract_groups(ROW_PATTERN)
        points = np.array([parse_tokens(groups[f"c{index}"]) for index in range(8)]).reshape(4, 2, -1)
        xyxy = np.vstack([points.min(axis=0), points.max(axis=0)]).T
        batch = lines.build_boxes(xyxy, convert_to_shared_strings(groups["label"]), None, context)
        batch.vertices = points.transpose(2, 0, 1)
        is_difficult = parse_tokens(groups["difficult"]) > 0
        context.excluded["difficult"] += int(is_difficult.sum())
        batches.append(batch.select_rows(~is_difficult))
    return batches
