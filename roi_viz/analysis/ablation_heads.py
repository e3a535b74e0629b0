"""The ablation's heads: linear models of the pooled features, fitted by ridge regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roi_viz.arrays import Array

MAX_CHANNELS = 24
_RIDGE_PENALTY = 0.5  # relative to the mean variance of a feature, summed over the training set
_MAX_PROJECTION_CELLS = 4096


@dataclass(frozen=True, eq=False)
class LinearHead:
    weights: Array  # D×T
    bias: Array  # …×T

    @classmethod
    def fit_ridge(cls, features: Array, targets: Array) -> Self:
        """Return the head that predicts N×…×T `targets` from N×…×D `features`.

        The positions on the middle axes share their weights, as in a convolution, and each has its own bias.
        """
        feature_mean = features.mean(axis=0)
        centered = (features - feature_mean).reshape(-1, features.shape[-1])
        gram = centered.T @ centered
        gram[np.diag_indices_from(gram)] += _RIDGE_PENALTY * np.trace(gram) / len(gram) + 1e-6
        weights = np.linalg.solve(gram, centered.T @ targets.reshape(len(centered), -1).astype(features.dtype))
        return cls(weights, targets.mean(axis=0) - feature_mean @ weights)

    def predict_targets(self, features: Array) -> Array:
        return np.asarray(features @ self.weights + self.bias)


def reduce_channels(maps: Array, training_indices: Array) -> Array:
    """Project N×C×H×W `maps` onto the training images' leading principal components, like a frozen 1×1 convolution."""
    image_count, channel_count, height, width = maps.shape
    if channel_count <= MAX_CHANNELS:
        return maps
    flat_maps = maps.reshape(image_count, channel_count, -1)
    step = len(training_indices) * height * width // _MAX_PROJECTION_CELLS | 1  # odd, so that it varies the column
    cells = np.hstack([flat_maps[index, :, ::step] for index in training_indices])
    components = np.linalg.eigh(np.cov(cells))[1][:, -MAX_CHANNELS:].astype(maps.dtype)
    return np.asarray(components.T @ flat_maps).reshape(image_count, MAX_CHANNELS, height, width)


def encode_box_deltas(proposals: Array, boxes: Array) -> Array:
    """Return how far each edge of K×4 `proposals` is from that of `boxes`, as a fraction of the proposal's size."""
    return np.asarray((boxes - proposals) / get_edge_scales(proposals))


def decode_box_deltas(proposals: Array, deltas: Array) -> Array:
    return np.asarray(proposals + deltas * get_edge_scales(proposals))


def get_edge_scales(boxes: Array) -> Array:
    """Return the width, height, width and height of each of K×4 `boxes`."""
    return np.tile(boxes[..., 2:] - boxes[..., :2], 2)


def unfold_neighborhoods(pooled: Array) -> Array:
    """Return the 3×3 neighborhood of every bin of K×C×h×w values, as K×h×w×(9·C): the input of a convolution."""
    padded = np.pad(pooled.transpose(0, 2, 3, 1), ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.asarray(windows.transpose(0, 1, 2, 4, 5, 3)).reshape(*windows.shape[:3], -1)


def paste_mask(scores: Array, box: Array, x: Array, y: Array) -> Array:
    """Return a len(y)×len(x) mask: the h×w `scores`, stretched bilinearly over `box`, where they exceed 0.5."""
    row_weights = _build_paste_weights(y, box[1], box[3], scores.shape[0])
    column_weights = _build_paste_weights(x, box[0], box[2], scores.shape[1])
    return np.asarray(row_weights @ scores @ column_weights.T > 0.5)


def _build_paste_weights(positions: Array, start: float, end: float, bin_count: int) -> Array:
    coordinates = ((positions - start) / (end - start) * bin_count - 0.5).clip(0, bin_count - 1)
    weights = np.maximum(1 - np.abs(coordinates[:, None] - np.arange(bin_count)), 0)
    return np.asarray(weights * ((positions >= start) & (positions <= end))[:, None])
