"""The images that belong to annotations: in an uploaded .zip, or in the `--images` directory."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from roi_viz import limits
from roi_viz.analysis.audit.records import WorstBox
from roi_viz.errors import InputError, quote_value
from roi_viz.io.annotations.box_set import BoxSet
from roi_viz.io.annotations.image_index import ImageIndex, is_inside, list_image_directory, read_image_file
from roi_viz.io.annotations.sources import IMAGE_SUFFIXES, SourceFile, describe_file, open_sources
from roi_viz.io.decoding import decode_image
from roi_viz.io.files import wrap_bytes
from roi_viz.pages.quantization.audit_figures import get_crop_view
from roi_viz.pages.quantization.datasets import Crop
from roi_viz.progress import raise_if_cancelled
from roi_viz.resolvers.base import ResolverContext

CROP_SIDE = 128
MAX_WINDOW_SIDE = 4 * limits.MAX_INPUT_SIDE
_REGION = re.compile(r"(.*)#xywh=(\d{1,7}),(\d{1,7}),([1-9]\d{0,6}),([1-9]\d{0,6})", re.DOTALL)


@contextmanager
def open_uploads(upload_ids: Sequence[str], context: ResolverContext) -> Iterator[dict[str, list[SourceFile]]]:
    """Return the files of each upload. A .zip's container starts with its upload id, so equal names stay apart."""
    with ExitStack() as stack:
        files_by_upload = {}
        for upload_id in upload_ids:
            sources = [wrap_bytes(file.data, file.name) for file in context.get_upload(upload_id)]
            files_by_upload[upload_id] = [
                replace(file, source=upload_id, container=file.container and f"{upload_id}/{file.container}")
                for file in stack.enter_context(open_sources(sources))
            ]
        yield files_by_upload


def list_directory_images(context: ResolverContext) -> list[SourceFile]:
    return list_image_directory(context.image_directory) if context.image_directory else []


def read_dataset_image(key: str, context: ResolverContext) -> bytes:
    """Return the image file that a key names, or raise `InputError`.

    Args:
        key: `dataset/{upload ids}/{file name}`, without ids for the `--images` directory. With `#xywh=x,y,width,height`
            at its end, only that region is returned.
    """
    upload_ids, _, name = key.removeprefix("dataset/").partition("/")
    region = _REGION.fullmatch(name)
    name = region[1] if region else name
    with open_uploads(list(filter(None, upload_ids.split(","))), context) as files_by_upload:
        files = (file for files in files_by_upload.values() for file in files if file.name == name)
        file = next(files, None) or _find_directory_image(name, context)
        if file is None or file.suffix not in IMAGE_SUFFIXES:
            raise InputError("There is no image named {name} in this dataset.", name=quote_value(name))
        data = read_image_file(file)
    if not region:
        return data
    x, y, width, height = map(int, region.groups()[1:])
    reduction = math.ceil(max(width, height) / MAX_WINDOW_SIDE)
    image = decode_image(data, name)
    window = Image.new("RGB", (math.ceil(width / reduction), math.ceil(height / reduction)), "gray")
    window.paste(image.reduce(reduction) if reduction > 1 else image, (-x // reduction, -y // reduction))
    window.save(buffer := io.BytesIO(), "JPEG", quality=98, subsampling=0)
    return buffer.getvalue()


def find_box_images(boxes: BoxSet, worst_boxes: Sequence[WorstBox], images: ImageIndex) -> dict[int, SourceFile]:
    """Return the image file of each box that has one, by the box's index."""
    files = {box.index: images.find_box_image(box.image_name, boxes.get_file(box.index)) for box in worst_boxes}
    return {index: file for index, file in files.items() if file}


def crop_boxes(
    worst_boxes: Sequence[WorstBox], files: dict[int, SourceFile], owners: dict[SourceFile, str]
) -> dict[int, Crop]:
    """Return the crop of each box whose image is readable. `owners` gives the upload id of each uploaded file."""
    crops: dict[int, Crop] = {}
    for file in dict.fromkeys(files.values()):
        raise_if_cancelled()
        with suppress(InputError):  # a box is still shown on its cells without its image
            image, image_id = decode_image(read_image_file(file), file.name), f"{owners.get(file, '')}/{file.name}"
            crops |= {box.index: crop_box(image, image_id, box) for box in worst_boxes if files.get(box.index) is file}
            del image  # one decoded image at a time
    return crops


def crop_box(image: Image.Image, image_id: str, box: WorstBox) -> Crop:
    """Return the part of `image` that the box's panel shows. The file may be a resized copy of the annotated image."""
    height, width = box.image_size or (image.height, image.width)
    scale = np.array([image.width / width, image.height / height] * 2)
    view, bounds = get_crop_view(box) * scale, np.array(image.size)
    start = np.floor(view[:2]).clip(0, bounds - 1)
    region = np.concatenate([start, np.ceil(view[2:]).clip(start + 1, bounds)]).astype(int)
    pixels = image.crop(tuple(region.tolist()))
    pixels.thumbnail((CROP_SIDE, CROP_SIDE))
    return Crop(image_id, (image.height, image.width), np.asarray(pixels), tuple((region / scale).tolist()))


def _find_directory_image(name: str, context: ResolverContext) -> SourceFile | None:
    """Return a file of the `--images` directory. A name that leads out of it, by `..` or by a link, finds nothing."""
    if context.image_directory is None:
        return None
    with suppress(OSError, ValueError):
        path = context.image_directory / name
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if not is_hidden and is_inside(path, context.image_directory) and path.is_file():
            return describe_file(path)
    return None
