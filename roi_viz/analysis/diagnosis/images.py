"""The labelled images that a diagnosis reads, one at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from roi_viz.analysis.diagnosis.records import ImageReference
from roi_viz.arrays import Array
from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.io.annotations.image_index import ImageIndex, read_image_file
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.io.files import wrap_bytes
from roi_viz.io.generated_scene import CLASS_NAMES, generate_scene
from roi_viz.io.images import load_source_image
from roi_viz.io.source_image import SourceImage
from roi_viz.ops.tiles import group_indices

EXAMPLE_SCENE_COUNT = 60
SMALL_OBJECT_SIZE = 16  # in every third example scene; it is below the sizes that the built-in detector was trained on


@dataclass(frozen=True, eq=False)
class LabelledImage:
    reference: ImageReference
    image: SourceImage
    boxes: Array  # K×4
    labels: Array  # K class names
    rows: Array | None = None  # of the boxes in their `BoxSet`


@dataclass(frozen=True, eq=False)
class ImageLoader:
    object_count: int  # reported if `load_image` raises `InputError`
    load_image: Callable[[], LabelledImage]


@dataclass(frozen=True, eq=False)
class LabelledImages:
    loaders: Sequence[ImageLoader]
    label_names: Sequence[str]


def list_example_images() -> LabelledImages:
    loaders = [ImageLoader(0, partial(_generate_example, seed)) for seed in range(EXAMPLE_SCENE_COUNT)]
    return LabelledImages(loaders, CLASS_NAMES[1:])


def list_dataset_images(boxes: BoxSet, files: Sequence[SourceFile], owners: Mapping[SourceFile, str]) -> LabelledImages:
    """Pair the boxes with the images among `files`. `owners` gives the upload id of each uploaded file."""
    index = ImageIndex(files, boxes.files)

    def load_image(rows: Array) -> LabelledImage:
        name, annotation_file = boxes.image_names[rows[0]], boxes.get_file(rows[0])
        if (file := index.find_box_image(name, annotation_file)) is None:
            raise InputError(
                "There is no image named {name} in this dataset.", name=quote_value(name or annotation_file.name)
            )
        image = load_source_image(wrap_bytes(read_image_file(file), file.name), file.name)
        if not np.isnan(size := boxes.image_sizes[rows[0]]).any():  # the file may be a resized copy
            image = replace(image, size=(round(size[0]), round(size[1])))
        reference = ImageReference(name or file.name, image.size, f"{owners.get(file, '')}/{file.name}")
        return LabelledImage(reference, image, boxes.xyxy[rows], boxes.labels[rows], rows)

    loaders = [ImageLoader(len(rows), partial(load_image, rows)) for rows in group_indices(boxes.index_images())]
    return LabelledImages(loaders, list(dict.fromkeys(boxes.labels)))


def _generate_example(seed: int) -> LabelledImage:
    object_size = SMALL_OBJECT_SIZE if seed % 3 == 2 else None
    scene = generate_scene(seed, object_size=object_size)
    image = SourceImage(scene.image, (scene.image.shape[0], scene.image.shape[1]), f"scene {seed}")
    reference = ImageReference(image.key, image.size, scene_seed=seed, scene_object_size=object_size)
    return LabelledImage(reference, image, scene.boxes, np.array(scene.class_names, object)[scene.labels])
