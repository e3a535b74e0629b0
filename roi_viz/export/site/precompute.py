"""Chooses and computes the images and feature maps that a site holds."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from roi_viz.export.site.backend import MANIFEST_NAME
from roi_viz.export.site.stored_inputs import encode_map, encode_pixels, get_map_name, get_pixels_name
from roi_viz.io.images import encode_display_jpeg, load_source_image
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import SourceImage
from roi_viz.models.catalog import ARCHITECTURES, get_architecture_backbone
from roi_viz.models.features import FeatureMap
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing
from roi_viz.models.runtime import ModelRuntime
from roi_viz.pages import settings
from roi_viz.pages.inputs import Environment, FeaturesRequest, SampleInfo
from roi_viz.pages.links import get_step_state, parse_query
from roi_viz.pages.registry import PAGES, get_tab
from roi_viz.pages.state import AppState
from roi_viz.progress import Progress, ignore_progress
from roi_viz.teaching.lessons import LESSONS

# The channels held of one map, besides those that the lessons show. A larger map gets fewer, to limit its download.
MIN_CHANNEL_COUNT, MAX_CHANNEL_COUNT, MAX_VALUE_COUNT = 12, 32, 300_000
MAX_PIXELS_SIDE = 800
# Beside each backbone's default layer at stride 16, these give strides 8 and 32.
EXTRA_LAYERS = ("conv2", "conv4_3", "layer2", "layer4", "features.6", "features.17")
_RESERVED_IMAGE_KEYS = ("upload", "stand-in", "dataset")


def load_site_images(paths: Sequence[Path]) -> dict[str, tuple[SampleInfo, SourceImage]]:
    """Return the samples and the images at `paths`, by the value of the link parameter `image`."""
    images = {
        key: (SampleInfo(sample.title, sample.size, sample.box, sample.credit), load_sample(key))
        for key, sample in SAMPLES.items()
    }
    for path in paths:
        image = load_source_image(path)
        key = stem = re.sub("[^a-z0-9]+", "-", path.stem.lower())[:40].strip("-") or "image"
        number = 1
        while key in (*images, *_RESERVED_IMAGE_KEYS):
            number += 1
            key = f"{stem}-{number}"
        height, width = image.size
        box = width // 4, height // 4, width - width // 4, height - height // 4
        images[key] = SampleInfo(path.stem.encode(errors="replace").decode(), image.size, box), image
    return images


def compute_assets(
    images: Mapping[str, tuple[SampleInfo, SourceImage]],
    trained_backbones: Collection[str],
    runtime: ModelRuntime,
    progress: Progress = ignore_progress,
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file that `SiteBackend` and the viewer read: images, maps and manifest."""
    for key, (_, image) in images.items():
        yield f"images/{key}.jpg", encode_display_jpeg(image)
        (reduced := Image.fromarray(image.pixels)).thumbnail((MAX_PIXELS_SIDE, MAX_PIXELS_SIDE))
        yield get_pixels_name(key), encode_pixels(np.asarray(reduced))
    samples = {key: sample for key, (sample, _) in images.items()}
    environment = Environment(samples, weights=trained_backbones, has_server=False)
    states_by_map = _group_states_by_map(environment)
    for index, (name, (request, states)) in enumerate(states_by_map.items()):
        progress(index / len(states_by_map))
        image = images[request.image.key][1]
        resizing = compute_resizing(request.image.size, request.resize or DEFAULT_RESIZE_RULE)
        backbone = get_architecture_backbone(request.backbone, request.layer or None)
        feature_map = runtime.compute_features(image, resizing, backbone, request.source == "trained", ignore_progress)
        box = np.array(samples[request.image.key].box) * resizing.factors / backbone.stride
        yield name, encode_map(feature_map, _select_channels(feature_map, box.astype(int).tolist(), states))
    manifest = {
        "samples": {key: asdict(sample) for key, sample in samples.items()},
        "weights": list(trained_backbones),
        "maps": list(states_by_map),
        "choices": {
            settings.RESIZE.name: [""],
            settings.FEATURES.name: ["filters", "trained"] if trained_backbones else ["filters"],
        },
    }
    yield MANIFEST_NAME, json.dumps(manifest).encode()


def list_site_states(environment: Environment) -> list[AppState]:
    """Return the states whose maps the site holds: the main layers, each tab's initial view, and the lessons."""
    states = list(_list_layer_states(environment))
    states += [
        parse_query("")[0].replace_values({settings.PAGE: page.name, settings.TAB: tab.name, settings.IMAGE: key})
        for page in PAGES.values()
        for tab in page.tabs
        for key in environment.samples
    ]
    for name, steps in LESSONS.items():
        states += [get_step_state(name, number) for number in range(1, len(steps) + 1)]
    return states


def _group_states_by_map(environment: Environment) -> dict[str, tuple[FeaturesRequest, list[AppState]]]:
    """Return, by asset name, the request for each map and the states that show it."""
    groups: dict[str, tuple[FeaturesRequest, list[AppState]]] = {}
    for state in list_site_states(environment):
        tab = get_tab(state)
        for request in () if tab.needs_server else tab.declare_inputs(state, environment):
            if isinstance(request, FeaturesRequest) and request.backbone in ARCHITECTURES:
                backbone = get_architecture_backbone(request.backbone, request.layer or None)
                groups.setdefault(get_map_name(request, backbone), (request, []))[1].append(state)
    return groups


def _list_layer_states(environment: Environment) -> Iterator[AppState]:
    # The images vary fastest, so that each network is loaded once.
    for name in ARCHITECTURES:
        for layer in ("", *(each for each in EXTRA_LAYERS if each in get_architecture_backbone(name).layer_names)):
            for source in ("filters", "trained"):
                values = {settings.BACKBONE: name, settings.LAYER: layer, settings.FEATURES: source}
                yield from (AppState(values | {settings.IMAGE: key}) for key in environment.samples)


def _select_channels(feature_map: FeatureMap, cell_box: Sequence[int], states: Sequence[AppState]) -> list[int]:
    """Return the channels that `states` show, and the strongest ones in the cells x1, y1, x2, y2."""
    x1, y1, x2, y2 = cell_box
    count = min(max(MAX_VALUE_COUNT // feature_map.values[0].size, MIN_CHANNEL_COUNT), MAX_CHANNEL_COUNT)
    strongest = feature_map.find_strongest_channels(slice(y1, y2 + 1), slice(x1, x2 + 1), count)
    shown = {state[settings.CHANNEL] for state in states}
    return [index for index in feature_map.channel_indices if index in shown or index in strongest]
