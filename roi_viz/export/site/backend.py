"""What replaces the server on the static site. It runs in Pyodide, so it needs only NumPy and the standard library."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast
from urllib.parse import parse_qsl

# Importing these registers the resolvers that need only NumPy.
import roi_viz.resolvers.quantization
import roi_viz.resolvers.receptive_field  # noqa: F401
from roi_viz.errors import InputError
from roi_viz.explanation import ImageFeatures
from roi_viz.export.site import substitutes
from roi_viz.export.site.stored_inputs import decode_map, decode_pixels, get_map_name, get_pixels_name
from roi_viz.i18n import use_language
from roi_viz.io.source_image import SourceImage
from roi_viz.models.catalog import get_architecture_backbone
from roi_viz.models.custom import parse_layer_table
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.pages import settings
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import Environment, FeaturesRequest, ImageRequest, InputRequest, Inputs, SampleInfo
from roi_viz.pages.links import parse_query
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import Frame, FrameRequest
from roi_viz.resolvers.base import ResolverContext, compute_input
from roi_viz.scene.serialization import serialize_json

MANIFEST_NAME = "manifest.json"
MAX_CACHED_INPUTS = 24


class SiteBackend:
    """An `InputSource` over the site's precomputed maps, which it reads on first use.

    Args:
        read_file: returns the content of an asset by its relative name, or raises `InputError`.
    """

    def __init__(self, read_file: Callable[[str], bytes]) -> None:
        manifest = json.loads(read_file(MANIFEST_NAME))
        samples = {
            key: SampleInfo(sample["title"], tuple(sample["size"]), tuple(sample["box"]), sample["credit"])
            for key, sample in manifest["samples"].items()
        }
        self.environment = Environment(
            samples, weights=manifest["weights"], has_server=False, choices=manifest["choices"]
        )
        self.resolve_input = lru_cache(MAX_CACHED_INPUTS)(self._compute_input)
        self._map_names = frozenset(manifest["maps"])
        self._read_file = read_file

    def handle_request(self, request_json: str) -> str:
        """Return the JSON `Frame` for a JSON `FrameRequest`, as the server's `live` route does."""
        fields = json.loads(request_json)
        if fields.get("point"):
            fields["point"] = Point(**fields["point"])
        request = FrameRequest(**fields)
        result = build_frame(request, self)
        frame = result.frame
        if frame.chrome:
            with use_language(frame.chrome.language):
                frame = self._add_substitute_messages(frame, request, result.requests)
        return serialize_json(frame)

    def get_inputs(self, requests: Sequence[InputRequest[Any]]) -> Inputs:
        values, errors = {}, {}
        for request in requests:
            try:
                values[request] = self.resolve_input(request)
            except InputError as error:
                errors[request] = error
        return Inputs(self.environment, values, errors)

    def report_progress(self, fraction: float) -> None:
        """Ignore a resolver's progress: the worker answers only when its work is done."""

    def _compute_input(self, request: InputRequest[Any]) -> Any:
        match request:
            case ImageRequest(key, size):
                return SourceImage(decode_pixels(self._read_file(get_pixels_name(key))), size, key)
            case FeaturesRequest():
                return self._load_features(request)
            case _:
                # Only the views that set `needs_server` use the rest of a context.
                return compute_input(request, cast(ResolverContext, self))

    def _load_features(self, request: FeaturesRequest) -> ImageFeatures:
        image, layer = self.resolve_input(request.image), request.layer or None
        resizing = compute_resizing(image.size, request.resize or DEFAULT_RESIZE_RULE)
        if request.backbone == "custom":
            backbone = parse_layer_table(request.layers, layer).fit_to_input(*resizing.padded_size)
        else:
            backbone = get_architecture_backbone(request.backbone, layer)
        if (name := get_map_name(request, backbone)) in self._map_names:
            return ImageFeatures(image, resizing, backbone, decode_map(self._read_file(name)))
        return ImageFeatures(image, resizing, backbone, substitutes.compute_color_map(image, resizing, backbone))

    def _add_substitute_messages(
        self, frame: Frame, request: FrameRequest, shown: Sequence[InputRequest[Any]]
    ) -> Frame:
        texts = (dict(parse_qsl(request.query)) if request.is_link else {}) | request.changes
        state = parse_query(frame.query)[0]
        inputs = self.get_inputs([each for each in shown if isinstance(each, FeaturesRequest)])
        for features_request, features in inputs.values.items():
            assert isinstance(features_request, FeaturesRequest)
            if status := substitutes.describe_substitute(state, features_request, features.feature_map):
                frame = replace(frame, status=[*frame.status, status])
            if notice := substitutes.describe_missing_channel(
                texts.get(settings.CHANNEL.name, ""), features.feature_map
            ):
                frame = replace(frame, notices=[*frame.notices, notice])
        return frame


def create_browser_backend(read_array: Callable[[str], Any]) -> SiteBackend:
    """Return the backend for a JavaScript function that gives an asset as a Uint8Array, or undefined."""

    def read_file(name: str) -> bytes:
        if (array := read_array(name)) is None:
            raise InputError("{name} could not be loaded. Check your connection and try again.", name=name)
        data: bytes = array.to_bytes()
        return data

    return SiteBackend(read_file)
