"""`explain()` and `detect()`: follow one box through a model, or run a whole detector, from Python."""

import io
import math
import os
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Integral
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache, cached

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.detection.pipeline import DetectionResult, run_pipeline
from roi_viz.detection.proposals import compute_proposals
from roi_viz.detection.settings import SettingValue, update_settings
from roi_viz.detection.single_box import Detection, classify_pooled, detect_object
from roi_viz.errors import InputError, get_choice, quote_value
from roi_viz.explanation import Explanation
from roi_viz.io import feature_files
from roi_viz.io.box_warnings import warn_about_box
from roi_viz.io.feature_levels import find_levels_rule, is_levels_file, load_feature_levels
from roi_viz.io.images import ImageLike, encode_full_image, load_source_image
from roi_viz.io.source_image import SourceImage
from roi_viz.models import lookup
from roi_viz.models.adapters.detections import create_default_poolers, customize_pooler
from roi_viz.models.adapters.loading import load_rcnn_adapter
from roi_viz.models.adapters.sources import reject_weights
from roi_viz.models.catalog import get_stride_backbone
from roi_viz.models.custom import format_layer_table
from roi_viz.models.detectors.loading import DetectorLike, load_adapter_networks, load_detector
from roi_viz.models.detectors.networks import DetectorNetworks, FeaturePyramid, build_pyramid
from roi_viz.models.features import Channel, FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.predictions import ClassScore
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, Resizing, compute_resizing
from roi_viz.ops.arguments import validate_box, validate_grid
from roi_viz.ops.methods import Method, get_method

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from roi_viz.models.runtime import ModelRuntime

FEATURE_CACHE_BYTES = 384 * limits.MB
MAX_RESIZE_FACTOR = 1000  # of a 1×1 image, which bounds the scaled box


@dataclass(frozen=True, eq=False, kw_only=True)
class ExplanationResult(Explanation):
    """An `Explanation` that can classify its values, draw itself and open itself in the app."""

    feature_source: str = field(default="filters", repr=False)  # as the link parameter `features`
    resize: Any = field(default=None, repr=False)  # the rule that the caller named
    user_model: tuple[Any, str | None, Any] | None = field(default=None, repr=False)  # model, layer, preprocess
    classifier: Callable[[Array, int], list[ClassScore]] | None = field(default=None, repr=False)

    def predict_classes(self, top_k: int = 5) -> list[ClassScore]:
        """Run the rest of the trained network on `values`.

        Returns:
            The `top_k` most probable classes, each with its `index`, `label` and `probability`.
        """
        if self.classifier is None:
            raise InputError(
                'These features have no classifier. Pass features="trained" with resnet18, resnet50, mobilenet_v2 or '
                "vgg16, or use explain_detector with the box head."
            )
        return self.classifier(self.values, top_k)

    def figure(self, channel: Channel | None = None, bin: int = 1) -> Figure:
        """Return the image, the feature map and the output as one Plotly figure.

        Args:
            channel: an index, or "max" for the maximum over channels.
            bin: the selected bin, counted from 1 in row-major order.
        """
        from roi_viz.export.plotly_figure import build_explanation_figure  # imports Plotly

        bin_count = self.grid[0] * self.grid[1]
        if not isinstance(bin, Integral) or not 1 <= bin <= bin_count:
            raise InputError("bin must be from 1 to {count}, not {value}.", count=bin_count, value=quote_value(bin))
        return build_explanation_figure(self if channel is None else replace(self, channel=channel), int(bin) - 1)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A notebook shows the result as its figure."""
        return self.figure()._repr_mimebundle_(**options)

    def open_app(self, open_browser: bool = True) -> str:
        """Open this image, model, method and box in the app, which runs on a thread of this process.

        Returns:
            The address of the view.
        """
        from roi_viz.app.background import open_in_app  # imports Streamlit
        from roi_viz.resolvers.user_model import load_user_model

        uploads = {"image_id": ("image", "image", encode_full_image(self.image))}
        if self.feature_source == "own":
            buffer = io.BytesIO()
            np.save(buffer, self.features)
            uploads["features_id"] = ("features", "features.npy", buffer.getvalue())
        query = self._format_link_parameters()
        return open_in_app(query, uploads, self.user_model and load_user_model(*self.user_model), open_browser)

    def _format_link_parameters(self) -> dict[str, str]:
        if max(self.grid) > limits.MAX_APP_GRID:
            raise InputError(
                "The app shows grids up to {limit}×{limit}. Pass a smaller grid.", limit=limits.MAX_APP_GRID
            )
        if not isinstance(self.resize, str | None):
            raise InputError("The app takes resize as a name, not {value}.", value=quote_value(self.resize))
        query = {
            "image": "upload",
            "size": "{}x{}".format(*self.image.size),
            "features": self.feature_source,
            "resize": self.resize or "",
            "method": self.method.name,
            "grid": "{}x{}".format(*self.grid),
            "box": ",".join(map(repr, self.box)),
            "channel": str(self.channel),
        }
        query |= {name: str(value).lower() for name, value in self.method.options.items()}
        if self.backbone.name == "unknown":
            return query | {"stride": str(self.backbone.stride)}
        if self.backbone.name == "custom":
            query["layers"] = format_layer_table(self.backbone)
        return query | {"backbone": self.backbone.name, "layer": self.backbone.layer}


def explain(
    image: ImageLike | SourceImage,
    box: Any,
    backbone: Any = "vgg16",
    layer: str | None = None,
    features: Any = "filters",
    resize: str | None = None,
    method: str = "roi_pool",
    grid: int | Size = (7, 7),
    stride: int | None = None,
    preprocess: Any = None,
    **options: Any,
) -> ExplanationResult:
    """Follow one box from an image through a backbone to its pooled values.

    Args:
        image: a path, bytes, a binary file object, a PIL image or an array.
        box: x1, y1, x2, y2 in the pixels of the upright image, or a torchvision `BoundingBoxes` of one box.
        backbone: anything that `roi_viz.backbone` takes, or its result.
        layer: where to truncate the backbone.
        features: "filters", "trained", or your own map as a C×H×W array or a .npy file.
        resize: "faster_rcnn", "torchvision", "detectron2" or "none". The default is "faster_rcnn", or for your own
            map the rule that gives its size, or a model's own rule.
        method: a key of `roi_viz.ops.methods.METHODS`.
        grid: the output's side, or its height and width.
        stride: of your own map, if it is not the backbone's.
        preprocess: how an ONNX file or a PyTorch module expects its input to be normalized.
        options: the method's, such as `aligned=True`.

    Returns:
        A record with the C×H×W `features`, the box's `cells` and the C×h×w `values`.
    """
    pooling_method, grid = get_method(method, **options), validate_grid(grid, "grid")
    corners = validate_box(box, "box", MAX_RESIZE_FACTOR)
    network, source_image = lookup.backbone(backbone, layer, preprocess), load_source_image(image)
    warn_about_box(corners, source_image.size, getattr(box, "canvas_size", None))
    is_own = not isinstance(features, str) or features.lower().endswith(".npy")
    is_trained = not is_own and get_choice({"filters": False, "trained": True}, features, "features")
    if is_own:
        network = network if stride is None else get_stride_backbone(_validate_stride(stride))
        is_file = isinstance(features, str | os.PathLike)
        feature_map = (feature_files.load_features if is_file else feature_files.convert_to_feature_map)(features)
        resizing = feature_files.find_matching_resizing(feature_map, source_image.size, network, resize)
    elif stride is not None:
        raise InputError("stride describes your own feature array. Pass it as features=, or choose a layer instead.")
    elif network.model:
        resizing, network, feature_map = network.model.run_backbone(source_image, network, resize)
    else:
        resizing = compute_resizing(source_image.size, DEFAULT_RESIZE_RULE if resize is None else resize)
        feature_map = _get_cached_feature_function()(source_image, resizing, network, is_trained)

    def predict_classes(values: Array, top_k: int) -> list[ClassScore]:
        scores: list[ClassScore] = _get_runtime().predict_classes(network, values, top_k)
        return scores

    return ExplanationResult(
        source_image,
        resizing,
        network if network.model else network.fit_to_input(*resizing.padded_size),
        feature_map,
        corners,
        pooling_method,
        grid,
        feature_source="own" if is_own else features,
        resize=resize,
        user_model=(backbone, layer, preprocess) if network.model else None,
        classifier=predict_classes if is_trained and not network.model else None,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectorResult(ExplanationResult):
    """The result of `explain_detector`. `backbone` and `features` are those of the level that the box goes to."""

    head: str = "box"
    detector: DetectorNetworks | None = field(default=None, repr=False)  # None for a list of feature levels
    replacement: Method | None = field(default=None, repr=False)  # of the model's own pooling method

    def detect_object(self) -> Detection:
        """Run the model's heads on the box, as the model does on a proposal.

        Returns:
            The class `scores`, and for the best `object_class` its `refined_box`, `mask` and `keypoints`.
        """
        return detect_object(self._get_detector(), self._build_pyramid(), self.box, self.replacement)

    def compute_proposals(self) -> Array:
        """Return the model's own K×4 proposals in image pixels, the highest objectness first."""
        return compute_proposals(self._get_detector(), self._build_pyramid())

    def _build_pyramid(self) -> FeaturePyramid:
        return build_pyramid(self.image.size, self.resizing, self.levels)

    def _get_detector(self) -> DetectorNetworks:
        if self.detector is None:
            raise InputError("A list of feature levels has no heads. Pass a torchvision R-CNN as model.")
        return self.detector

    def _format_link_parameters(self) -> dict[str, str]:
        query = super()._format_link_parameters()
        pooler = self.detector and self.detector.config.poolers[self.head]
        if pooler and (pooler.method, pooler.grid, None) == (self.method, self.grid, self.resize):
            return query | {"page": "detectors", "tab": "pipeline", "stage": "pooling", "head": self.head}
        return query | {"tab": "pool"}


def explain_detector(
    model: Any,
    image: ImageLike | SourceImage,
    box: Any,
    head: str = "box",
    method: str | None = None,
    grid: int | Size | None = None,
    resize: Any = None,
    canonical_scale: float | None = None,
    canonical_level: int | None = None,
    **options: Any,
) -> DetectorResult:
    """Follow one box through a detector's transform, feature pyramid and pooler.

    Args:
        model: a torchvision Faster, Mask or Keypoint R-CNN, or feature levels: `[(C×H×W features, stride), …]`, or
            the path of a .npz file whose arrays are named by their strides.
        image: a path, bytes, a binary file object, a PIL image or an array.
        box: x1, y1, x2, y2 in the pixels of the upright image, or a torchvision `BoundingBoxes` of one box.
        head: "box", "mask" or "keypoint": whose pooler to use.
        method: replaces the pooler's. For feature levels the default is aligned RoIAlign, as in detectron2.
        grid: replaces the pooler's. For feature levels the default is 7 for the box head, and otherwise 14.
        resize: a resize rule or `(short side, maximum long side)`. The default is the model's own transform, or the
            rule that gives the sizes of the feature levels.
        canonical_scale, canonical_level: replace the pooler's. A box with sides of that scale goes to that level.
        options: the method's, such as `aligned=True`.

    Returns:
        A record as from `explain`, whose `level` is the pyramid level of the box, or None without a pyramid.
    """
    corners = validate_box(box, "box", MAX_RESIZE_FACTOR)
    source_image, detector = load_source_image(image), None
    warn_about_box(corners, source_image.size, getattr(box, "canvas_size", None))
    reject_weights(model)
    if isinstance(model, list | tuple | Mapping) or is_levels_file(model):
        levels = load_feature_levels(model)
        poolers = create_default_poolers(levels)
    else:
        detector = load_rcnn_adapter(model)
        poolers = detector.poolers
    own_pooler = get_choice(poolers, head, "head")
    pooler = customize_pooler(own_pooler, method, options, grid, canonical_scale, canonical_level)
    if detector:
        resizing, levels = detector.compute_levels(source_image, detector.probe.output_names, resize)
    else:
        # Only torchvision rounds sizes down, and only its pooler is not aligned.
        resize = find_levels_rule(levels, source_image.size, resize, rounds_down=options.get("aligned") is False)
        resizing = compute_resizing(source_image.size, resize, math.inf)
    level = pooler.select_level(levels, resizing, resizing.scale_box(corners))
    networks = load_adapter_networks(detector) if detector else None
    return DetectorResult(
        source_image,
        resizing,
        level.backbone,
        level.feature_map,
        corners,
        pooler.method,
        pooler.grid,
        level=level.number if len(pooler.layers) > 1 else None,
        pooling_stride=level.pooling_stride,
        pyramid=tuple(levels),
        feature_source="filters" if detector else "own",
        resize=resize,
        user_model=(level.backbone, None, None) if detector else None,
        classifier=partial(classify_pooled, networks) if networks and head == "box" else None,
        head=head,
        detector=networks,
        replacement=None if pooler.method == own_pooler.method else pooler.method,
    )


def detect(
    image: ImageLike | SourceImage,
    model: DetectorLike = None,
    method: str | Method | None = None,
    **settings: SettingValue,
) -> DetectionResult:
    """Run a two-stage detector on an image, and record every stage.

    Args:
        image: a path, bytes, a binary file object, a PIL image or an array.
        model: "builtin" (the default), which knows only drawn scenes; "builtin_roi_pool", the same trained with
            RoIPool; "coco"; or a torchvision Faster or Mask R-CNN.
        method: replaces the pooling that the model was trained with, and keeps its weights.
        settings: replace the model's, such as `score_threshold`, `nms_threshold` and `proposal_count`.

    Returns:
        A record with `boxes`, `scores`, `labels`, `masks` and `proposals`, best first and in image pixels.
    """
    source_image, networks = _wrap_image(image), load_detector(model)
    validated = update_settings(networks.config, networks.config.settings, settings | {"method": method})
    return run_pipeline(networks, networks.compute_pyramid(source_image), validated)


def _wrap_image(image: ImageLike | SourceImage) -> SourceImage:
    """Skip copying and hashing RGB pixels, which would add a tenth to the built-in detector's time."""
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size:
        return SourceImage(image, (image.shape[0], image.shape[1]), key=uuid.uuid4().hex)
    return load_source_image(image)


def _validate_stride(stride: object) -> int:
    if not isinstance(stride, Integral) or not 1 <= int(stride) <= limits.MAX_INPUT_SIDE:
        raise InputError(
            "stride must be a whole number from 1 to {limit}, not {value}.",
            limit=limits.MAX_INPUT_SIDE,
            value=quote_value(stride),
        )
    return int(stride)


@cache
def _get_runtime() -> ModelRuntime:
    """The runtime of the library's callers, which downloads missing weights. The app has its own."""
    from roi_viz.models.checkpoints import download_with_progress_bar
    from roi_viz.models.runtime import ModelRuntime  # imports ONNX Runtime

    return ModelRuntime(get_checkpoint=download_with_progress_bar)


@cache
def _get_cached_feature_function() -> Callable[[SourceImage, Resizing, Backbone, bool], FeatureMap]:
    """`compute_features` behind a cache, so that another box on the same image does not run the backbone again."""
    return cached(
        LRUCache(FEATURE_CACHE_BYTES, attrgetter("nbytes")),
        lambda image, resizing, backbone, is_trained: (image.key, image.size, resizing, backbone.key, is_trained),
        condition=threading.Condition(),
    )(_get_runtime().compute_features)
