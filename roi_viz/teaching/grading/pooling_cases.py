"""The seeded cases on which `check_implementation` runs a pooling function."""

from dataclasses import dataclass, replace

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.ops.execution import prepare_call
from roi_viz.ops.methods import Method
from roi_viz.teaching.grading.report import CASE_COUNT, are_arrays_close

MAX_MAP_SIDE = 16
# With scales that are powers of two and at most 4 bins, float32 and exact arithmetic give the same bin edges.
SCALES = (1.0, 1.0, 0.5, 0.25, 0.0625)
MAX_GRID_SIDE = 4
TOLERANCE = 0.02  # the cells are distinct integers, so this only absorbs rounding


@dataclass(frozen=True, eq=False)
class Case:
    """The arguments of one call, as torchvision's operators take them."""

    input: Array  # N×C×H×W float32
    boxes: Array  # K×5 float32
    output_size: Size
    spatial_scale: float

    @property
    def is_ordinary(self) -> bool:
        """Whether every box lies between the outermost cells of the map and spans at least one cell."""
        corners = self.boxes[:, 1:] * self.spatial_scale
        start, end = corners[:, :2], corners[:, 2:]
        return bool(((start >= 0) & (end >= start + 1) & (end < np.array(self.input.shape[:1:-1]) - 0.5)).all())

    @property
    def complexity(self) -> tuple[bool, int]:
        """A sort key: ordinary boxes first, then by how many numbers a reader has to follow."""
        return not self.is_ordinary, self.input.size + len(self.boxes) * (4 + self.output_size[0] * self.output_size[1])

    def compute_values(self, method: Method) -> Array:
        return prepare_call(method, self.input, self.boxes, self.output_size, self.spatial_scale).forward()


def generate_cases(method: Method, seed: int, has_one_plane: bool) -> list[tuple[Case, Array]]:
    """Return `CASE_COUNT` cases for `method`, simplest first, each with its expected values.

    Args:
        has_one_plane: every case has one image, one channel and one box.
    """
    rng = np.random.default_rng(seed)
    cases: list[tuple[Case, Array]] = []
    while len(cases) < CASE_COUNT:
        case = _generate_case(rng, method, len(cases) / CASE_COUNT, has_one_plane)
        expected = case.compute_values(method)
        if not _depends_on_rounding(case, method, expected):
            cases.append((case, expected))
    return sorted(cases, key=lambda item: item[0].complexity)


def are_values_equal(actual: Array, expected: Array) -> bool:
    return are_arrays_close(actual, expected, TOLERANCE)


def _generate_case(rng: np.random.Generator, method: Method, difficulty: float, has_one_plane: bool) -> Case:
    """Return a random case whose size grows with `difficulty`, from 0 to 1."""
    height, width = rng.integers(2, 4 + round(difficulty**2 * (MAX_MAP_SIDE - 3)), 2).tolist()
    grid_height, grid_width = rng.integers(1, 3 + round(difficulty * (MAX_GRID_SIDE - 2)), 2).tolist()
    batch_size, channel_count, box_count = (1, 1, 1) if has_one_plane or difficulty < 0.7 else rng.integers(1, 4, 3)
    channel_count *= method.channel_mapping.count_channel_groups((grid_height, grid_width))
    cell_count = height * width
    values = np.array([rng.permutation(cell_count) for _ in range(batch_size * channel_count)]) - cell_count // 3

    overhang = rng.choice([0, 0, 3])
    corners = rng.uniform(-overhang, np.array([width, height]) - 1 + overhang, (box_count, 2, 2))
    resolution = rng.choice([1, 2, 4, 8])  # halves are where the rounding rules differ
    start, end = np.sort(np.round(corners * resolution) / resolution + 0.0, axis=1).swapaxes(0, 1)  # no -0.0
    corners = np.hstack([start, np.maximum(end, start + 1 / resolution)])  # frameworks disagree on empty boxes
    scale = float(rng.choice(SCALES))
    boxes = np.column_stack([rng.integers(batch_size, size=box_count), corners / scale])
    batch = values.reshape(batch_size, channel_count, height, width)
    return Case(batch.astype(np.float32), boxes.astype(np.float32), (grid_height, grid_width), scale)


def _depends_on_rounding(case: Case, method: Method, expected: Array) -> bool:
    """Return whether a sample lies exactly where the values jump to 0, so that two correct functions may differ."""
    if method.build_plan(case.boxes[:, 1:], 1, case.output_size, (1, 1)).rows.is_quantized:
        return False
    offset = np.array([0, 1, 1, 1, 1], np.float32) * 2**-16 / case.spatial_scale
    shifted_cases = (replace(case, boxes=case.boxes + sign * offset) for sign in (-1, 1))
    return not all(are_values_equal(shifted.compute_values(method), expected) for shifted in shifted_cases)
