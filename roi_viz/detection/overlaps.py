"""The pairs of a prediction and a labelled object that overlap enough to match, by their boxes or by their masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.iou import MAX_CHUNK_PAIRS, compute_areas, compute_intersections, divide_by_union
from roi_viz.detection.masks import MASK_THRESHOLD
from roi_viz.detection.object_table import ObjectTable, get_field
from roi_viz.errors import InputError
from roi_viz.ops.arguments import to_numeric_array
from roi_viz.progress import raise_if_cancelled


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Pairs of a row of the predictions and a row of the objects, with their IoU."""

    predictions: Array
    objects: Array
    ious: Array


class BoxGeometry:
    """The areas and the intersections of boxes."""

    def __init__(self, objects: ObjectTable, predictions: ObjectTable) -> None:
        self._object_boxes, self._prediction_boxes = objects.boxes, predictions.boxes
        self.object_areas, self.prediction_areas = compute_areas(objects.boxes), compute_areas(predictions.boxes)

    def compute_intersections(self, predictions: Array, objects: Array) -> Array:
        return compute_intersections(self._prediction_boxes[predictions], self._object_boxes[objects])


class MaskGeometry:
    """The areas and the intersections of masks, in pixels. It keeps each mask as one bit a pixel."""

    def __init__(self, objects: ObjectTable, predictions: ObjectTable) -> None:
        self._object_masks = list(_pack_masks(objects, "scenes"))
        self._prediction_masks = list(_pack_masks(predictions, "results"))
        self.object_areas, self.prediction_areas = (
            np.array([np.bitwise_count(bits).sum() for _, bits in masks], np.float64)
            for masks in (self._object_masks, self._prediction_masks)
        )

    def compute_intersections(self, predictions: Array, objects: Array) -> Array:
        intersections = np.empty(len(predictions))
        for index, (prediction, item) in enumerate(zip(predictions.tolist(), objects.tolist(), strict=True)):
            (size, bits), (object_size, object_bits) = self._prediction_masks[prediction], self._object_masks[item]
            if size != object_size:
                raise InputError(
                    "The masks of one image have the size {first} in scenes but {second} in results.",
                    first=object_size,
                    second=size,
                )
            intersections[index] = np.bitwise_count(bits & object_bits).sum()
        return intersections


def find_overlaps(
    geometry: BoxGeometry | MaskGeometry,
    object_groups: Array,
    prediction_groups: Array,
    is_crowd: Array,
    min_iou: float,
) -> Overlaps:
    """Return the pairs within each group, which is one class in one image, whose IoU is at least `min_iou`."""
    order = np.argsort(object_groups, kind="stable")
    starts, stops = (np.searchsorted(object_groups[order], prediction_groups, side) for side in ("left", "right"))
    pair_counts = stops - starts
    chunk_starts = np.flatnonzero(np.diff(pair_counts.cumsum() // MAX_CHUNK_PAIRS)) + 1
    chunks = []
    for first, last in pairwise([0, *chunk_starts, len(pair_counts)]):
        raise_if_cancelled()
        counts = pair_counts[first:last]
        predictions = np.repeat(np.arange(first, last), counts)
        objects = order[np.repeat(stops[first:last] - counts.cumsum(), counts) + np.arange(len(predictions))]
        intersections = geometry.compute_intersections(predictions, objects)
        # With a crowd region, the divisor is the prediction's own area.
        object_areas = np.where(is_crowd[objects], intersections, geometry.object_areas[objects])
        ious = divide_by_union(intersections, geometry.prediction_areas[predictions], object_areas)
        chunks.append([column[ious >= min_iou] for column in (predictions, objects, ious)])
    return Overlaps(*map(np.concatenate, zip(*chunks, strict=True)))


def _pack_masks(table: ObjectTable, name: str) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yield the size and the bits of each object's mask."""
    for index, count in enumerate(np.bincount(table.image_indices).tolist()):
        if not count:
            continue
        value = get_field(table.records[index], "masks") if table.records else None
        masks = to_numeric_array([] if value is None else value, "masks")
        masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks  # as torchvision returns them
        if masks.ndim != 3 or len(masks) != count:
            raise InputError(
                "iou_type='segm' needs K×H×W masks, one for each box, but image {index} of {name} has none like that.",
                index=index,
                name=name,
            )
        masks = masks if masks.dtype == bool else masks > MASK_THRESHOLD
        yield from ((masks.shape[1:], bits) for bits in np.packbits(masks.reshape(count, -1), axis=1))
