"""Random pooling cases: fractional, reversed, tiny and off-map boxes at several scales, on non-square grids."""

import numpy as np
from hypothesis import strategies as st

from tests.ops.reference_ops import QUANTIZED_METHODS

LINEAR_VARIANTS = [
    *(
        ("roi_align", {"aligned": aligned, "sampling_ratio": ratio})
        for aligned in (False, True)
        for ratio in (-1, 1, 3)
    ),
    ("crop_and_resize", {}),
    ("precise", {}),
]
SAMPLE_MAXIMUM_VARIANTS = [
    ("roi_align", {"mode": mode, "aligned": aligned, "sampling_ratio": ratio})
    for mode in ("max", "onnx_max")
    for aligned, ratio in ((False, 2), (True, -1))
]
ALL_VARIANTS = [*((name, {}) for name in QUANTIZED_METHODS), *LINEAR_VARIANTS, *SAMPLE_MAXIMUM_VARIANTS]

seeds = st.integers(0, 2**32 - 1)


def generate_case(seed, dtype=np.float32, box_count=6, channel_count=3, is_position_sensitive=False):
    """Return `(input, boxes, output_size, spatial_scale)` for a batch of two images."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 24, 2)
    scale = float(rng.choice([1, 0.5, 0.3, 1 / 16]))
    grid = tuple(rng.integers(1, 8, 2).tolist())
    channel_count *= grid[0] * grid[1] if is_position_sensitive else 1
    maps = rng.integers(-9, 9, (2, channel_count, height, width)).astype(dtype)  # few values, so there are ties
    corner = rng.uniform(-0.4, 1.1, (box_count, 2)) * (width, height)
    size = rng.choice([0.05, 0.6, 1.5], (box_count, 1)) * rng.uniform(-0.3, 1, (box_count, 2)) * (width, height)
    corners = np.hstack([corner, corner + size])
    corners[0] = np.round(corners[0] * 2) / 2  # on halves, where rounding rules differ
    rois = np.column_stack([rng.integers(2, size=box_count), corners / scale]).astype(dtype)
    return maps, rois, grid, scale


def generate_pyramid_case(seed, channel_count=2):
    """Return `(features, boxes, image_sizes)`: four levels of two padded images, with boxes of every level's size."""
    rng = np.random.default_rng(seed)
    image_sizes = [(int(rng.integers(250, 321)), 300), (200, 380)]
    features = [
        rng.standard_normal((2, channel_count, 320 >> level, 384 >> level), np.float32) for level in range(2, 6)
    ]
    corner = rng.uniform(-20, 150, (2, 8, 2))
    size = 2 ** rng.uniform(3, 9.5, (2, 8, 1)) * rng.uniform(0.7, 1.4, (2, 8, 2))
    boxes = np.concatenate([corner, corner + size], axis=2).astype(np.float32)
    boxes[0, :3] = [[0, 0, side, side] for side in (112, 224, 448)]  # exactly on the thresholds
    return features, list(boxes), image_sizes


def drop_reversed_boxes(rois):
    return rois[(rois[:, 3:] >= rois[:, 1:3]).all(axis=1)]


def create_ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
