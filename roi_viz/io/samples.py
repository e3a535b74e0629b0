"""Loading the sample images."""

from functools import cache
from pathlib import Path

from roi_viz.errors import get_choice
from roi_viz.io.composite_scene import compose_objects
from roi_viz.io.images import load_source_image
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.source_image import SourceImage
from roi_viz.io.synthetic_scene import draw_scene

PHOTO_DIRECTORY = Path(__file__).parent / "photos"


@cache
def load_sample(name: str) -> SourceImage:
    """Return the image `name`, a key of `SAMPLES`. Its `key` is that name."""
    get_choice(SAMPLES, name, "sample image")
    if name == "objects":
        return load_source_image(compose_objects(SAMPLES[name], PHOTO_DIRECTORY), key=name)
    return load_source_image(draw_scene() if name == "scene" else PHOTO_DIRECTORY / f"{name}.jpg", key=name)
