"""The ways to read the numbers of a YOLO row, and the choice among them from the rows' values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roi_viz.arrays import Array
from roi_viz.io.annotations.geometry import convert_to_corners

LAYOUTS = ("yolo_box", "yolo_score_first", "yolo_pose", "yolo_polygon", "yolo_polygon_track")
EDGE_TOLERANCE = 0.02  # how far a normalized coordinate may lie outside 0 to 1
MIN_FIT = 0.8  # the fraction of the rows that a layout must explain
FIT_MARGIN = 0.1  # a layout that explains this fraction fewer rows than the best one is ruled out


@dataclass(frozen=True, eq=False)
class Rows:
    """The numbers that follow the class in K rows of different lengths."""

    values: Array  # all rows in one array, followed by one NaN
    starts: Array
    lengths: Array

    @cached_property
    def last_values(self) -> Array:
        return np.asarray(self.values[self.starts + self.lengths - 1])

    @cached_property
    def ends_in_id(self) -> Array:
        """Whether the last value could be a track id: a whole number from 1."""
        is_whole: Array = self.last_values == self.last_values.round()
        is_positive: Array = self.last_values >= 1
        return np.asarray((self.lengths > 4) & is_whole & is_positive)

    @cached_property
    def has_track_ids(self) -> bool:
        """Whether a row ends in a whole number that can be no coordinate or score."""
        return bool((self.ends_in_id & (self.last_values > 1)).any())

    def get_box_values(self, offset: int | Array = 0) -> Array:
        """Return K×4: four values of each row from `offset` on, or NaN where the row is shorter."""
        indices = (self.starts + offset)[:, None] + np.arange(4)
        return np.asarray(self.values[np.where((self.lengths >= offset + 4)[:, None], indices, -1)])


def read_layout(rows: Rows, layout: str, keypoint_value_count: int | None) -> tuple[Array, Array]:
    """Return K×4 normalized corners, NaN for a row of another layout, and whether each row ends in a track id.

    Four numbers are a box in every layout: exports mix boxes with polygons.
    """
    offset = (rows.lengths > 4).astype(int) if layout == "yolo_score_first" else 0
    xyxy = convert_to_corners(rows.get_box_values(offset), "cxcywh")
    has_id = rows.ends_in_id & (rows.has_track_ids or layout == "yolo_polygon_track")
    if layout == "yolo_pose":
        extra_counts = rows.lengths - 4 - (keypoint_value_count or 0)
        if not keypoint_value_count:
            return xyxy, np.zeros(len(xyxy), bool)  # the last value may be a keypoint's visibility
        xyxy[(rows.lengths > 4) & ((extra_counts < 0) | (extra_counts > 2))] = np.nan
        return xyxy, (has_id & (extra_counts == 1)) | (rows.ends_in_id & (extra_counts == 2))
    if layout in ("yolo_box", "yolo_score_first"):
        xyxy[(rows.lengths > 6) | ((rows.lengths == 6) & ~rows.ends_in_id)] = np.nan
        return xyxy, has_id | (rows.lengths == 6)
    point_counts = (rows.lengths - has_id) // 2  # an odd value that remains is the score
    is_polygon = point_counts >= 3
    xyxy[is_polygon] = _enclose_polygons(rows.values, rows.starts[is_polygon], point_counts[is_polygon])
    return xyxy, has_id


def read_scores(rows: Rows, layout: str, keypoint_value_count: int | None, has_id: Array) -> Array:
    """Return each row's score, or NaN. `has_id` is the second result of `read_layout`."""
    lengths = rows.lengths - has_id
    if layout == "yolo_pose":
        has_score = (lengths == 5 + keypoint_value_count) if keypoint_value_count else np.zeros(len(lengths), bool)
    else:
        has_score = (lengths >= 5) & (lengths % 2 == 1)
    indices = rows.starts if layout == "yolo_score_first" else rows.starts + lengths - 1
    return np.asarray(rows.values[np.where(has_score, indices, -1)])


def read_vertices(rows: Rows, layout: str, has_id: Array) -> Array | None:
    """Return K×4×2: the corners of each oriented box, which is a polygon of four points, or NaN. None without any."""
    is_oriented = ((rows.lengths - has_id) // 2 == 4) & layout.startswith("yolo_polygon")
    if not is_oriented.any():
        return None
    return rows.values[np.where(is_oriented[:, None], rows.starts[:, None] + np.arange(8), -1)].reshape(-1, 4, 2)


def find_possible_layouts(rows: Rows, keypoint_value_count: int | None) -> list[str]:
    """Return the layouts that explain the rows and give different boxes; none if all rows are plain boxes.

    A layout explains a row if the row has its length and the box lies inside the image.
    """
    is_extended = (rows.lengths > 4) & np.isfinite(rows.get_box_values()).all(axis=1)
    if not is_extended.any():
        return []
    lengths = rows.lengths[is_extended]
    if keypoint_value_count and (lengths >= 4 + keypoint_value_count).mean() > 0.5:
        return ["yolo_pose"]
    readings = {
        layout: read_layout(rows, layout, None)[0][is_extended]
        for layout in _list_candidates(rows, is_extended, keypoint_value_count)
    }
    fits = {
        layout: ((xyxy >= -EDGE_TOLERANCE) & (xyxy <= 1 + EDGE_TOLERANCE)).all(axis=1).mean()
        for layout, xyxy in readings.items()
    }
    best_fit = max(fits.values())
    if best_fit < MIN_FIT:
        return ["yolo_box"] if "yolo_box" in fits and fits["yolo_box"] == best_fit else list(readings)
    layouts: list[str] = []
    for layout, xyxy in readings.items():
        is_new = not any(np.array_equal(xyxy, readings[other], equal_nan=True) for other in layouts)
        if fits[layout] >= best_fit - FIT_MARGIN and is_new:
            layouts.append(layout)
    # A score in second position is no tool's default, so it is never assumed.
    return ["yolo_box", *layouts] if layouts == ["yolo_score_first"] else layouts


def _list_candidates(rows: Rows, is_extended: Array, keypoint_value_count: int | None) -> list[str]:
    """Return the layouts that the lengths of the rows allow."""
    lengths, ends_in_id = rows.lengths[is_extended], rows.ends_in_id[is_extended]
    if (lengths == 5).all():
        return ["yolo_box"] if rows.has_track_ids else ["yolo_box", "yolo_score_first"]
    if ((lengths == 5) | ((lengths == 6) & ends_in_id)).all():
        return ["yolo_box"]
    # All pose rows have one length, except that a row without a track id is one shorter.
    has_one_length = (np.abs(lengths - np.median(lengths)) <= 1).mean() >= MIN_FIT
    may_be_pose = has_one_length and np.median(lengths) > 5 and keypoint_value_count is None
    return [*(["yolo_pose"] * int(may_be_pose)), "yolo_polygon", *(["yolo_polygon_track"] * int(ends_in_id.all()))]


def _enclose_polygons(values: Array, starts: Array, point_counts: Array) -> Array:
    """Return K×4 boxes around the polygons whose x, y pairs begin at `starts`."""
    if not len(starts):
        return np.empty((0, 4))
    first_points: Array = point_counts.cumsum() - point_counts
    offsets: Array = starts - 2 * first_points
    x_indices: Array = offsets.repeat(point_counts) + 2 * np.arange(int(point_counts.sum()))
    points: Array = np.column_stack([values[x_indices], values[x_indices + 1]])
    top_left: Array = np.minimum.reduceat(points, first_points)
    bottom_right: Array = np.maximum.reduceat(points, first_points)
    return np.hstack([top_left, bottom_right])
