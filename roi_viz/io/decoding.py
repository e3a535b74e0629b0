"""From an image file in any common format to upright 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.files import Source, open_source

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_MEGAPIXELS = limits.MAX_IMAGE_PIXELS // 10**6
PNG_BIT_DEPTH_OFFSET = 24

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels on; `check_pixel_count` enforces the limit that applies here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


@dataclass(frozen=True)
class ImageHeader:
    size: Size  # after the EXIF rotation
    peak_bytes: int  # an upper estimate of the memory that `decode_image` needs


def read_image_bytes(source: Source) -> bytes:
    """Return the content of an image file, or raise `InputError` if it is empty or past the limit."""
    template = mark_message("{name} takes {size} MB; the limit is {limit} MB. Save a smaller copy.")
    with open_source(source, limits.MAX_IMAGE_BYTES, template) as file:
        return file.read()


def read_image_header(data: bytes, name: str) -> ImageHeader:
    """Check the format and the size of an encoded image without decoding its pixels."""
    with _open_image(data, name) as image:
        # Pillow decodes a whole PNG to look for EXIF data after the pixels, where it rarely is.
        has_exif = image.format != "PNG" or b"eXIf" in data or b"Raw profile type" in data or b"Orientation" in data
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if has_exif else 1
        # Pillow's TIFF reader reports the rotated size itself.
        is_transposed = orientation in (5, 6, 7, 8) and image.format != "TIFF"
        is_streamed = image.format in ("JPEG", "MPO", "PNG", "BMP") and not image.info.get("progressive")
        is_plain = is_streamed and image.mode == "RGB" and not image.has_transparency_data
        # Pillow stores 4 bytes a pixel. A decoder's buffer, a conversion and a rotation are further copies.
        copy_count = (1 if orientation == 1 else 2) if is_plain else 3
        return ImageHeader(
            (image.width, image.height) if is_transposed else (image.height, image.width),
            4 * copy_count * image.width * image.height,
        )


def decode_image(data: bytes, name: str) -> Image.Image:
    """Return the first frame of an encoded image as upright 8-bit RGB. `name` is for error messages."""
    with _open_image(data, name) as image:
        if image.format == "PNG":
            _rescale_color_key(image, data[PNG_BIT_DEPTH_OFFSET])
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return convert_to_rgb(image)


def check_pixel_count(height: int, width: int, name: str) -> None:
    if not 0 < height * width <= limits.MAX_IMAGE_PIXELS:
        raise InputError(
            "{name} is {height:,}×{width:,} pixels; an image takes from 1 pixel to the limit of {limit} megapixels. "
            "Save a smaller copy.",
            name=name,
            height=height,
            width=width,
            limit=MAX_MEGAPIXELS,
        )


def convert_to_rgb(image: Image.Image) -> Image.Image:
    """Return `image` as 8-bit RGB, composited over white."""
    if image.mode.startswith("I") or image.mode == "F":
        image = _convert_high_depth_gray(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    with_alpha = image if image.mode == "RGBA" else image.convert("RGBA")
    background = Image.new("RGB", image.size, "white")
    background.paste(with_alpha, mask=with_alpha)
    return background


def convert_to_uint8(values: Array) -> Array:
    """Scale `values` to 0 … 255 from the narrowest conventional range that holds them, or else from their own."""
    if values.dtype == np.uint8:
        return values
    if not np.isfinite(values).all():
        raise InputError("The image holds NaN or infinite values. Replace them, for instance by np.nan_to_num.")
    low, high = min(float(values.min()), 0), float(values.max())
    candidates = {"u2": [65535], "b1": [1]}.get(
        values.dtype.str[1:], [1, 255, 65535] if values.dtype.kind == "f" else [255, 65535]
    )
    # Resampling overshoots a float range slightly, which must not select the next range.
    maximum = next((bound for bound in candidates if high <= bound * 1.05 and low >= bound * -0.05), None)
    low, high = (low, high) if maximum is None else (0, maximum)
    scaled = np.subtract(values, low, dtype=np.float32)
    scaled *= 255 / ((high - low) or 1)
    return np.asarray(scaled.round(out=scaled).clip(0, 255, out=scaled), np.uint8)


@contextmanager
def _open_image(data: bytes, name: str) -> Iterator[Image.Image]:
    """Yield the undecoded image. Decoder errors inside the `with` block become `InputError`s."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_pixel_count(image.height, image.width, name)
        yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            "{name} is past the limit of {limit} megapixels. Save a smaller copy.", name=name, limit=MAX_MEGAPIXELS
        ) from error
    except UnidentifiedImageError as error:
        raise InputError(
            "{name} is not an image, or its header is damaged. Use JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC or AVIF.",
            name=name,
        ) from error
    except Exception as error:  # each decoder has its own exception types
        raise InputError(
            "{name} is truncated or damaged ({reason}). Save or copy it again.", name=name, reason=str(error).strip()
        ) from error


def _convert_high_depth_gray(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit and float values at 255."""
    values = np.asarray(image)
    gray = convert_to_uint8(values)
    if "transparency" in image.info:
        gray[values == image.info["transparency"]] = 255
    return Image.fromarray(gray)


def _rescale_color_key(image: Image.Image, bit_depth: int) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but leaves its transparent color at the file's `bit_depth`."""
    if "transparency" not in image.info or image.mode not in ("L", "RGB"):
        return
    key = image.info["transparency"]
    if bit_depth == 16:
        image.info["transparency"] = tuple(component >> 8 for component in key)
    elif bit_depth < 8 and key < 2**bit_depth:
        image.info["transparency"] = key * 255 // (2**bit_depth - 1)
