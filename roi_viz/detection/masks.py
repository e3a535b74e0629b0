"""Pasting a predicted mask into the image, as torchvision does."""

import numpy as np

from roi_viz.arrays import Array, Size

MASK_THRESHOLD = 0.5


def resize_mask(mask: Array, box: Array, image_size: Size) -> tuple[tuple[slice, slice], Array]:
    """Stretch the M×M probabilities of `mask` over `box`, which is in image pixels.

    Returns:
        The rows and columns of the image that the mask covers, and its probability at each of those pixels.
    """
    x1, y1, x2, y2 = box
    rows, row_weights = _build_axis_weights(y1, y2, mask.shape[0], image_size[0])
    columns, column_weights = _build_axis_weights(x1, x2, mask.shape[1], image_size[1])
    return (rows, columns), row_weights @ mask @ column_weights.T


def paste_masks(masks: Array, boxes: Array, image_size: Size) -> Array:
    """Return K×H×W booleans from K×M×M probabilities that span the K×4 `boxes`."""
    pasted = np.zeros((len(masks), *image_size), bool)
    for output, mask, box in zip(pasted, masks, boxes, strict=True):
        window, probabilities = resize_mask(mask, box, image_size)
        output[window] = probabilities > MASK_THRESHOLD
    return pasted


def _build_axis_weights(low: np.float32, high: np.float32, cell_count: int, length: int) -> tuple[slice, Array]:
    """Return the pixels that the mask covers on one axis, and the bilinear weights of its cells for each."""
    # The mask gets a border of one cell of zeros, and the box grows to match. Its ends are then truncated.
    padded_count = cell_count + 2
    center, half_size = (high + low) / 2, (high - low) / 2 * (padded_count / cell_count)
    first, last = int(center - half_size), int(center + half_size)
    start = min(max(first, 0), length)
    stop = max(min(last + 1, length), start)
    pixels = np.arange(start - first, stop - first, dtype=np.float32)
    positions = (pixels + 0.5) * (padded_count / (last - first + 1)) - 0.5
    distances = np.abs(positions[:, None] - np.arange(1, cell_count + 1, dtype=np.float32))
    return slice(start, stop), np.maximum(1 - distances, 0)
