"""One check for all formats: boxes that make no sense as a whole mean that their file was read wrongly."""

from collections.abc import Sequence

import numpy as np

from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.annotations.batches import BoxBatch, ReadContext
from roi_viz.io.annotations.declarations import list_layouts
from roi_viz.io.annotations.detection import Detection
from roi_viz.io.annotations.formats import yolo_layouts
from roi_viz.io.annotations.formats.csv_table import LIST_LAYOUTS
from roi_viz.io.annotations.geometry import find_boxes_outside
from roi_viz.io.annotations.options import ImplausibleBoxesError

MAX_FAULTY_FRACTION = 0.3  # truncated objects make some boxes leave their image in a correct file too
MIN_SUBPIXEL_FRACTION = 0.9
# The files of these hold one image each, so they are checked together. Any other file is checked alone.
PER_IMAGE_READERS = ("voc", "yolo", "labelme", "kitti", "dota")
_COUNT_NAMES = ("finite", "inverted", "subpixel", "sized", "outside", "disjoint")
_MESSAGES = {
    "subpixel": mark_message(
        "{name}: {count:,} of {total:,} boxes are smaller than a pixel. They are probably in normalized coordinates."
    ),
    "inverted": mark_message(
        "{name}: {count:,} of {total:,} boxes have a negative width or height. The columns are probably in another "
        "order, such as x, y, width, height in place of x1, y1, x2, y2."
    ),
    "outside": mark_message(
        "{name}: {count:,} of {total:,} boxes leave their image. The columns are probably in another order, or the "
        "image size is wrong or has its height and width swapped."
    ),
}


class PlausibilityCheck:
    """Counts the faulty boxes of each file, and judges the files of each dataset together."""

    def __init__(self, detections: Sequence[Detection]) -> None:
        self._detections = detections
        self._counts = np.zeros((len(_COUNT_NAMES), len(detections)), np.int64)

    def add_batch(self, batch: BoxBatch) -> None:
        """Count the boxes of a batch that is in pixels."""
        xyxy, image_sides = batch.xyxy, batch.image_sizes[:, ::-1]
        is_finite = np.isfinite(xyxy).all(axis=1)
        with np.errstate(all="ignore"):
            sides = xyxy[:, 2:] - xyxy[:, :2]
        short_sides, long_sides = np.minimum(*sides.T), np.maximum(*sides.T)
        is_sized = is_finite & ~np.isnan(image_sides[:, 0])
        masks = (
            is_finite,
            is_finite & (short_sides < 0),
            (short_sides > 0) & (short_sides < 1) & (long_sides <= 1.02),
            is_sized,
            is_sized & find_boxes_outside(xyxy, batch.image_sizes),
            is_sized & ((xyxy[:, :2] >= image_sides) | (xyxy[:, 2:] <= 0)).any(axis=1),
        )
        for counts, mask in zip(self._counts, masks, strict=True):
            np.add.at(counts, batch.file_indices[mask], 1)

    def check_datasets(self, context: ReadContext) -> None:
        """Raise `ImplausibleBoxesError` for the first dataset that fails, or note the boxes that leave the image."""
        datasets: dict[object, list[int]] = {}
        for index, detection in enumerate(self._detections):
            file = detection.file
            is_alone = detection.reader_name not in PER_IMAGE_READERS and (file.is_separate or not file.container)
            datasets.setdefault(index if is_alone else (file.source, detection.reader_name), []).append(index)
        for indices in datasets.values() if context.options.strict else ():
            counts = dict(zip(_COUNT_NAMES, self._counts[:, indices].sum(axis=1).tolist(), strict=True))
            if fault := _find_fault(counts):
                worst_index = indices[int(self._counts[_COUNT_NAMES.index(fault), indices].argmax())]
                raise _create_error(fault, counts, self._detections[worst_index], len(indices))
        if outside_count := int(self._counts[_COUNT_NAMES.index("outside")].sum()):
            context.add_note(mark_message("Boxes that extend beyond their image: {count:,}."), count=outside_count)


def _find_fault(counts: dict[str, int]) -> str | None:
    if counts["subpixel"] >= max(MIN_SUBPIXEL_FRACTION * counts["finite"], 1):
        return "subpixel"
    # One faulty box is a fault of that box, unless it is the only one and misses its image altogether.
    if counts["inverted"] > max(MAX_FAULTY_FRACTION * counts["finite"], 1):
        return "inverted"
    if counts["outside"] > max(MAX_FAULTY_FRACTION * counts["sized"], 1) or counts["disjoint"] == counts["sized"] > 0:
        return "outside"
    return None


def _create_error(fault: str, counts: dict[str, int], detection: Detection, file_count: int) -> ImplausibleBoxesError:
    """Return the error for `fault`, with the option that can correct it in this format."""
    file = detection.file
    name = file.name if file_count == 1 else f"{file.name}, …"
    total = counts["sized" if fault == "outside" else "finite"]
    cause = InputError(_MESSAGES[fault], name=name, count=counts[fault], total=total)
    reader_name, header, preview, scopes = detection.reader_name, detection.header, file.read_preview(), [file.scope]
    if reader_name in ("coco", "huggingface"):
        layouts = [name for name in list_layouts(reader_name) if name.endswith("normalized") == (fault == "subpixel")]
        return ImplausibleBoxesError(cause, "format", layouts, (), scopes)
    if reader_name == "yolo" and fault != "subpixel":
        scopes = [file.source] if file.container else scopes
        return ImplausibleBoxesError(cause, "format", yolo_layouts.LAYOUTS, preview, scopes)
    if header and not header.order:
        return ImplausibleBoxesError(cause, "format", LIST_LAYOUTS, preview, scopes)
    return ImplausibleBoxesError(cause, "columns" if reader_name == "csv" else "strict", (), preview, scopes)
