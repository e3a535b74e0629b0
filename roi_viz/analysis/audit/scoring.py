"""The figures by which settings are compared, for one input size at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from roi_viz import limits
from roi_viz.analysis.audit.anchors import compute_anchor_ious, compute_coverage
from roi_viz.analysis.audit.cost import estimate_macs
from roi_viz.analysis.audit.measures import BOXES_PER_CHUNK
from roi_viz.analysis.audit.records import SettingScore
from roi_viz.analysis.audit.settings import (
    AuditSettings,
    Detector,
    InputSize,
    Levels,
    Placement,
    assign_strides,
    find_boxes_under,
    locate_boxes,
    measure_sides,
    resize_boxes,
)
from roi_viz.analysis.audit.tiles import Tiling, choose_tiling
from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, measure_alignment_and_resolution
from roi_viz.analysis.variants import STRIDES, VARIANTS
from roi_viz.arrays import Array, Size
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_input_sizes
from roi_viz.ops.parallel import split_into_slices
from roi_viz.progress import raise_if_cancelled

DEFAULT_LEVELS: tuple[Levels, ...] = (*STRIDES, "fpn")
DEFAULT_METHODS = ("roi_pool", "roi_align", "roi_align_aligned")
DEFAULT_GRIDS = ((7, 7), (14, 14))
DEFAULT_TILE_SIZES = (512, 1024)
MAX_SAMPLE_SIZE = 10_000
ASSUMED_IMAGE_SIZE = (600, 800)  # for the cost alone, where no image size is known
_BINS_PER_CHUNK = 2**16


@dataclass(frozen=True)
class Candidates:
    """The values whose combinations are compared. `input_sizes` of None selects the standard ones."""

    levels: Sequence[Levels] = DEFAULT_LEVELS
    input_sizes: Sequence[InputSize] | None = None
    methods: Sequence[str] = DEFAULT_METHODS
    grids: Sequence[Size] = DEFAULT_GRIDS
    tile_sizes: Sequence[int] = DEFAULT_TILE_SIZES  # for an input past `limits.MAX_INPUT_SIDE`
    extra_size: InputSize | None = None  # compared beside `input_sizes`


@dataclass(frozen=True, eq=False)
class SettingScorer:
    """Counts sizes in cells and objects on all boxes. The other figures are measured on a fixed sample."""

    boxes: BoxSet
    detector: Detector
    candidates: Candidates

    @cached_property
    def sample(self) -> Array:
        box_count = len(self.boxes)
        return np.sort(np.random.default_rng(0).choice(box_count, min(box_count, MAX_SAMPLE_SIZE), replace=False))

    def locate_sample(self, resize: InputSize, levels: Levels) -> Placement:
        xyxy, image_sizes = self.boxes.xyxy[self.sample], self.boxes.image_sizes[self.sample]
        return locate_boxes(xyxy, image_sizes, resize, levels, self.detector)

    def score_input_size(self, resize: InputSize) -> Iterator[SettingScore]:
        fractions_under, max_side = self._count_small_boxes(resize)
        corners, factors, input_sizes = resize_boxes(
            self.boxes.xyxy[self.sample], self.boxes.image_sizes[self.sample], resize
        )
        short_sides = (measure_sides(self.boxes.xyxy, self.boxes.rotated_sides, self.sample) * factors).min(axis=1)
        tilings: list[Tiling | None] = [None]
        if max_side > limits.MAX_INPUT_SIDE:
            tilings = [choose_tiling(size, corners, input_sizes) for size in self.candidates.tile_sizes]
        recall_limits = {tiling: self._compute_recall_limit(resize, tiling) for tiling in tilings}
        cut_fractions = {
            tiling: tiling.find_cut_boxes(corners, input_sizes).mean() if tiling else 0 for tiling in tilings
        }
        workloads = {tiling: self._compute_workload(resize, tiling) for tiling in tilings}
        baseline_macs = estimate_macs(self._compute_workload(DEFAULT_RESIZE_RULE, None)[1], 16, (7, 7))
        for levels in self.candidates.levels:
            placement = self.locate_sample(resize, levels)
            coverage = compute_coverage(compute_anchor_ious(corners, input_sizes, self.detector.get_anchors(levels)))
            under_one_cell, under_two_cells = fractions_under[levels].tolist()
            is_small = find_boxes_under(short_sides / placement.strides, MIN_RESOLVED_CELLS)
            for name, grid in product(self.candidates.methods, self.candidates.grids):
                misalignments, value_counts, is_resolved = _measure_bins(placement, name, grid)
                # A box of enough cells can still be unresolved: at the map's edge, or on a grid with one row.
                resolved = (1 - under_two_cells) * (1 if is_small.all() else float(is_resolved[~is_small].mean()))
                for tiling, (pass_count, pixel_count) in workloads.items():
                    yield SettingScore(
                        AuditSettings(self.detector, resize, levels, VARIANTS[name], grid),
                        variant=name,
                        tiling=tiling,
                        relative_cost=pass_count * estimate_macs(pixel_count, levels, grid) / baseline_macs,
                        resolved=float(resolved),
                        anchor_coverage=coverage,
                        cut_by_tiles=float(cut_fractions[tiling]),
                        max_recall=recall_limits[tiling][0],
                        under_one_cell=under_one_cell,
                        under_two_cells=under_two_cells,
                        median_independent_values=float(np.median(value_counts)),
                        median_misalignment=float(np.median(misalignments)),
                        max_object_count=recall_limits[tiling][1],
                    )

    def _count_small_boxes(self, resize: InputSize) -> tuple[dict[Levels, Array], int]:
        """Return the fractions of all boxes under one cell and under two by levels, and the longest input side."""
        boxes, max_side = self.boxes, 0
        counts = {levels: np.zeros(2) for levels in self.candidates.levels}
        for rows in split_into_slices(len(boxes), BOXES_PER_CHUNK):
            raise_if_cancelled()
            corners, factors, input_sizes = resize_boxes(boxes.xyxy[rows], boxes.image_sizes[rows], resize)
            short_sides = np.minimum(*(measure_sides(boxes.xyxy, boxes.rotated_sides, rows) * factors).T)
            max_side = max(max_side, int(input_sizes.max()))
            for levels, count in counts.items():
                cells = short_sides / assign_strides(corners, levels, self.detector)
                count += [np.count_nonzero(find_boxes_under(cells, limit)) for limit in (1, MIN_RESOLVED_CELLS)]
        return {levels: count / len(boxes) for levels, count in counts.items()}, max_side

    def _compute_workload(self, resize: InputSize, tiling: Tiling | None) -> tuple[float, float]:
        """Return the mean number of forward passes for an image, and the mean number of pixels in one."""
        image_sizes = self.boxes.image_sizes[self.sample]
        if not len(known_sizes := image_sizes[~np.isnan(image_sizes[:, 0])]):
            return 1, float(np.prod(ASSUMED_IMAGE_SIZE))
        input_sizes, pass_counts = compute_input_sizes(known_sizes, resize)[0], np.ones(len(known_sizes))
        if tiling:
            input_sizes, pass_counts = input_sizes.clip(max=tiling.size), tiling.count_tiles(input_sizes).prod(axis=1)
        return float(pass_counts.mean()), float(np.average(input_sizes.prod(axis=1), weights=pass_counts))

    @cached_property
    def _crowded_boxes(self) -> tuple[Array, Array]:
        """The rows of the boxes whose image holds more than `max_detections`, and the index of each one's image."""
        images = self.boxes.index_images()
        is_crowded = np.bincount(images)[images] > self.detector.max_detections
        rows = np.flatnonzero(is_crowded & (self.boxes.image_names != ""))  # without a name the image is unknown
        return rows, images[rows]

    def _compute_recall_limit(self, resize: InputSize, tiling: Tiling | None) -> tuple[float, int]:
        """Return `SettingScore.max_recall` and `max_object_count`. Each box counts in one tile."""
        rows, groups = self._crowded_boxes
        if tiling and len(rows):
            groups = groups << 32
            for chunk in split_into_slices(len(rows), BOXES_PER_CHUNK):
                raise_if_cancelled()
                corners, _, sizes = resize_boxes(
                    self.boxes.xyxy[rows[chunk]], self.boxes.image_sizes[rows[chunk]], resize
                )
                groups[chunk] += tiling.locate_boxes(corners, sizes).astype(np.int64) @ (2**16, 1)
        counts = np.unique_counts(groups).counts
        excess_count = int((counts - self.detector.max_detections).clip(min=0).sum())
        return 1 - excess_count / len(self.boxes), int(counts.max()) if excess_count else 0


def _measure_bins(placement: Placement, variant: str, grid: Size) -> list[Array]:
    """Return each box's misalignment in image pixels, its number of independent values, and whether it is resolved."""
    chunks = []
    for rows in split_into_slices(len(placement.boxes), max(_BINS_PER_CHUNK // max(grid), 1)):
        raise_if_cancelled()
        corners, strides = placement.boxes[rows], placement.strides[rows]
        plan = VARIANTS[variant].build_plan(corners, 1 / strides, grid, tuple(placement.map_sizes[rows].T))
        measures = measure_alignment_and_resolution(plan, corners, strides, placement.field_offsets[rows])
        misalignments = np.hypot(*(measures.rms_offset / placement.factors[rows]).T)
        chunks.append((misalignments, measures.independent_values, measures.is_resolved))
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]
