"""Running the built-in architectures: feature maps of images, and class predictions for pooled features."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cachedmethod

from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import mark_message
from roi_viz.models import checkpoints, filters
from roi_viz.models.catalog import get_architecture_backbone
from roi_viz.models.checkpoint_catalog import check_has_weights, get_head_checkpoint
from roi_viz.models.features import FILTERS_ORIGIN, FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.network import Network
from roi_viz.models.predictions import ClassScore, find_prediction_obstacle, list_head_layers, rank_classes
from roi_viz.models.preprocessing import (
    IMAGENET_NORMALIZATION,
    Normalization,
    ResizableImage,
    Resizing,
    build_network_input,
)
from roi_viz.models.trained_weights import LayerWeights, TensorFile, read_classifier_weights, read_conv_weights
from roi_viz.progress import Progress, ignore_progress

NETWORK_CACHE_BYTES = 384 * limits.MB
CLASS_COUNT = 1000


def require_cached_checkpoint(name: str) -> Path:
    """Return the path of a verified checkpoint, or raise `InputError`. Nothing is downloaded."""
    if not checkpoints.verify_checkpoint(name):
        raise InputError("The trained weights {name} are missing or damaged. Download them again.", name=name)
    return checkpoints.get_checkpoint_path(name)


class ModelRuntime:
    """Owns the loaded networks. It is thread-safe, and threads that need the same network load it once.

    Args:
        thread_count: of one backbone run; the default is all cores. A prediction uses one thread.
        get_checkpoint: returns the path of a verified checkpoint, by name.
    """

    def __init__(
        self, thread_count: int | None = None, get_checkpoint: Callable[[str], Path] = require_cached_checkpoint
    ) -> None:
        self._thread_count = thread_count
        self._get_checkpoint = get_checkpoint
        self._condition = threading.Condition()
        self._networks: LRUCache[Any, Network] = LRUCache(NETWORK_CACHE_BYTES, attrgetter("nbytes"))
        self._classifiers: dict[str, list[LayerWeights]] = {}

    @property
    def nbytes(self) -> int:
        """The memory that the loaded weights take."""
        with self._condition:
            matrices = [weight for classifier in self._classifiers.values() for weight, _ in classifier]
            return int(self._networks.currsize) + sum(matrix.nbytes for matrix in matrices)

    def has_backbone(self, backbone: Backbone) -> bool:
        """Return whether the trained `backbone` is loaded, and so counted in `nbytes`."""
        with self._condition:
            return (backbone.key, True) in self._networks

    def has_classifier(self, architecture: str) -> bool:
        """Return whether the fully connected layers of `architecture` are loaded, and so counted in `nbytes`."""
        return architecture in self._classifiers

    def compute_features(
        self,
        image: ResizableImage,
        resizing: Resizing,
        backbone: Backbone,
        is_trained: bool,
        progress: Progress = ignore_progress,
    ) -> FeatureMap:
        """Run a built-in or custom `backbone` on `image`, with ImageNet weights or with the built-in filters."""
        height, width = backbone.output_size(*resizing.padded_size)
        if is_trained:
            check_has_weights(backbone)
        else:
            filters.check_filter_cost(backbone, resizing.padded_size)
        network = self._load_backbone(backbone.fit_to_input(*resizing.padded_size), is_trained)
        limits.check_byte_count(
            4 * network.output_channel_count * height * width,
            limits.MAX_FEATURE_BYTES,
            mark_message(
                "The map of {layer} takes {size} MB; the limit is {limit} MB. Choose a deeper layer or a smaller input."
            ),
            layer=backbone.layer,
        )
        normalization = IMAGENET_NORMALIZATION if is_trained else Normalization()
        values = network.run(build_network_input(image, resizing, normalization)[None], progress)[0]
        if is_trained:
            return FeatureMap(values, mark_message("trained on ImageNet"))
        return FeatureMap(values, FILTERS_ORIGIN, filters.list_channel_names(backbone))

    def predict_classes(self, backbone: Backbone, pooled: Array, top_k: int = 5) -> Any:
        """Run the rest of the trained network on pooled features.

        Args:
            backbone: the built-in backbone whose trained features were pooled.
            pooled: C×h×w for one box, or K×C×h×w.

        Returns:
            The `top_k` most probable classes as a list of `ClassScore`, or one such list a box if `pooled` is 4-D.
        """
        if not isinstance(top_k, Integral) or not 1 <= top_k <= CLASS_COUNT:
            raise InputError("top_k must be a whole number from 1 to 1,000, not {value}.", value=quote_value(top_k))
        if obstacle := find_prediction_obstacle(backbone, (pooled.shape[-2], pooled.shape[-1])):
            raise InputError("{reason}", reason=obstacle)
        classifier = self._load_classifier(backbone.name)
        batch = np.ascontiguousarray(pooled.reshape(-1, *pooled.shape[-3:]), np.float32)
        if list_head_layers(backbone):
            batch = self._load_head(backbone, batch.shape[1]).run(batch)
        # VGG16 flattens its 7×7 map. The other classifiers start with a global average.
        vectors = batch.reshape(len(batch), -1) if backbone.name == "vgg16" else batch.mean(axis=(2, 3))
        predictions = [rank_classes(logits, int(top_k)) for logits in _apply_classifier(classifier, vectors)]
        return predictions if pooled.ndim == 4 else predictions[0]

    def classify_crop(self, architecture: str, crop: Array, top_k: int = 5) -> list[ClassScore]:
        """Run a whole trained network on a warped region, as R-CNN does.

        Args:
            crop: 3×224×224 RGB from 0 to 255, as `roi_viz.io.source_image.warp_box` returns it.
        """
        backbone = get_architecture_backbone(architecture)
        check_has_weights(backbone)
        features = self._load_backbone(backbone, True).run(IMAGENET_NORMALIZATION.normalize_pixels(crop)[None])[0]
        if architecture == "vgg16":  # pool5, which RoI pooling replaces in the description
            channel_count, height, width = features.shape
            features = features.reshape(channel_count, height // 2, 2, width // 2, 2).max(axis=(2, 4))
        predictions: list[ClassScore] = self.predict_classes(backbone, features, top_k)
        return predictions

    @cachedmethod(
        attrgetter("_networks"),
        lambda _, backbone, is_trained: (backbone.key, is_trained),
        condition=attrgetter("_condition"),
    )
    def _load_backbone(self, backbone: Backbone, is_trained: bool) -> Network:
        if is_trained:
            weights = read_conv_weights(TensorFile(self._get_checkpoint(backbone.name)), backbone.layers)
        else:
            weights = filters.build_filter_weights(backbone)
        return Network(backbone, weights, 3, is_trained, self._thread_count)

    @cachedmethod(attrgetter("_networks"), lambda _, backbone, __: backbone.key, condition=attrgetter("_condition"))
    def _load_head(self, backbone: Backbone, channel_count: int) -> Network:
        layers = tuple(list_head_layers(backbone))
        weights = read_conv_weights(TensorFile(self._get_checkpoint(backbone.name)), layers)
        return Network(replace(backbone, layers=layers), weights, channel_count, True, thread_count=1)

    @cachedmethod(attrgetter("_classifiers"), lambda _, architecture: architecture, condition=attrgetter("_condition"))
    def _load_classifier(self, architecture: str) -> list[LayerWeights]:
        path = self._get_checkpoint(get_head_checkpoint(architecture) or architecture)
        return read_classifier_weights(TensorFile(path), architecture)


def _apply_classifier(classifier: Sequence[LayerWeights], vectors: Array) -> Array:
    """Return the K×1,000 logits of K feature vectors."""
    for index, (weight, bias) in enumerate(classifier):
        inputs = np.maximum(vectors, 0) if index else vectors
        # `vecdot` stays on one thread, where a matrix product would start BLAS threads on every core.
        vectors = (np.vecdot(weight, inputs)[None] if len(inputs) == 1 else inputs @ weight.T) + bias
    return vectors
