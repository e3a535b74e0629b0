"""Region proposals by selective search (Uijlings et al. 2013), ranked so that objects come first."""

import numpy as np
from PIL import Image

from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.nms import nms, sort_by_score
from roi_viz.errors import InputError
from roi_viz.io.source_image import SourceImage, fit_size
from roi_viz.progress import raise_if_cancelled

SEARCH_SIDE = 500
RANKING_SIDE = 250
MAX_PROPOSAL_COUNT = 2000
COLOR_LEVEL_COUNT = 4  # for each of red, green and blue
SURROUND_MARGIN = 0.25  # of the box's width and height, on each side
DUPLICATE_IOU = 0.65
AGREEMENT_IOU = 0.7


def find_proposals(image: SourceImage) -> Array:
    """Return at most 2,000 boxes as K×4 whole image pixels, the most object-like first."""
    boxes = run_selective_search(_reduce_image(image, SEARCH_SIDE))
    raise_if_cancelled()
    boxes = np.unique((boxes * np.tile(image.size[::-1], 2)).round(), axis=0)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    largest = np.argsort(-areas, kind="stable")[:MAX_PROPOSAL_COUNT]
    boxes = boxes[largest[areas[largest] > 0]]
    overlaps = compute_box_iou(boxes[:, None].astype(np.float32), boxes.astype(np.float32))
    scores = score_objectness(_reduce_image(image, RANKING_SIDE), boxes / np.tile(image.size[::-1], 2), overlaps)
    return np.asarray(boxes[rank_boxes(boxes, scores)])


def run_selective_search(pixels: Array) -> Array:
    """Return the K×4 boxes of H×W×3 RGB `pixels` in normalized coordinates, in no particular order."""
    try:
        from cv2.ximgproc.segmentation import createSelectiveSearchSegmentation
    except ImportError as error:
        raise InputError(
            "Suggesting boxes needs OpenCV. In the project's directory, run: pip install '.[proposals]'"
        ) from error
    search = createSelectiveSearchSegmentation()
    search.setBaseImage(np.ascontiguousarray(pixels[:, :, ::-1]))
    search.switchToSelectiveSearchFast()
    corners, sizes = np.hsplit(np.reshape(search.process(), (-1, 4)), 2)
    return np.asarray(np.hstack([corners, corners + sizes]) / np.tile(pixels.shape[1::-1], 2))


def score_objectness(pixels: Array, boxes: Array, overlaps: Array) -> Array:
    """Score K×4 normalized `boxes` on H×W×3 `pixels`, without any learning.

    An object's colors differ from those around it (the color contrast of Alexe et al. 2010), several of the search's
    segmentations agree on it, and it is neither a sliver nor cut off by the image's border.
    """
    sizes = boxes[:, 2:] - boxes[:, :2]
    integral = _integrate_colors(pixels)
    inside = _count_colors(integral, boxes)
    surround = _count_colors(integral, boxes + SURROUND_MARGIN * np.hstack([-sizes, sizes])) - inside
    inside, surround = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) for counts in (inside, surround))
    contrast = 1 - np.minimum(inside, surround).sum(axis=1)
    agreement = np.sqrt((overlaps >= AGREEMENT_IOU).sum(axis=1))
    pixel_sizes = sizes * pixels.shape[1::-1]
    compactness = np.sqrt(pixel_sizes.min(axis=1) / pixel_sizes.max(axis=1))
    border_count = (np.abs(boxes - 0.5) > 0.49).sum(axis=1)
    return np.asarray(contrast * agreement * compactness * np.prod(sizes, axis=1) ** 0.25 * 0.5**border_count)


def rank_boxes(boxes: Array, scores: Array) -> Array:
    """Return the indices by falling score, with the duplicates of a better box after all distinct boxes."""
    order, distinct = sort_by_score(scores), nms(boxes, scores, DUPLICATE_IOU)
    return np.concatenate([distinct, order[~np.isin(order, distinct)]])


def _reduce_image(image: SourceImage, max_side: int) -> Array:
    size = fit_size(image.size, max_side)
    return np.asarray(Image.fromarray(image.pixels).resize(size[::-1], Image.Resampling.BILINEAR))


def _integrate_colors(pixels: Array) -> Array:
    """Return the (H + 1)×(W + 1)×64 summed-area table of each quantized color."""
    levels = pixels // (256 // COLOR_LEVEL_COUNT)
    colors = levels @ COLOR_LEVEL_COUNT ** np.arange(3)
    is_color = colors[..., None] == np.arange(COLOR_LEVEL_COUNT**3)
    return np.pad(is_color.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32), ((1, 0), (1, 0), (0, 0)))


def _count_colors(integral: Array, boxes: Array) -> Array:
    height, width = integral.shape[0] - 1, integral.shape[1] - 1
    x1, y1, x2, y2 = (boxes.clip(0, 1) * (width, height, width, height)).round().astype(np.intp).T
    return np.asarray(integral[y2, x2] - integral[y1, x2] - integral[y2, x1] + integral[y1, x1])
