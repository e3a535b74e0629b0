"""From logits to probabilities."""

import numpy as np

from roi_viz.arrays import Array


def compute_sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 80))))  # float32 overflows at exp(89)


def compute_softmax(logits: Array) -> Array:
    """Return probabilities that add up to 1 along the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(exponentials * (1 / exponentials.sum(axis=-1, keepdims=True)))
