"""From an image file in any common format to upright 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from roi_viz import limits
from roi_viz.arrays import Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io import intensity, sample_readers
from roi_viz.io.file_formats import identify_format
from roi_viz.io.files import Source, open_source
from roi_viz.io.source_image import ImageNote

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_MEGAPIXELS = limits.MAX_IMAGE_PIXELS // 10**6
SAMPLE_READERS = {"DICOM": sample_readers.open_dicom, "PNG": sample_readers.open_png, "TIFF": sample_readers.open_tiff}
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
SCALING_BYTES_PER_PIXEL = 36  # three float64 samples, their masks, and the 8-bit copies

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels on; `check_pixel_count` enforces the limit that applies here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


@dataclass(frozen=True)
class ImageHeader:
    size: Size  # after the EXIF rotation
    peak_bytes: int  # an upper estimate of the memory that `decode_image` needs


@dataclass(frozen=True)
class DecodedImage:
    image: Image.Image  # upright 8-bit RGB
    notes: tuple[ImageNote, ...] = ()
    bands: Image.Image | None = None  # RGBA before compositing, or RGB with a fourth band in place of alpha


def read_image_bytes(source: Source) -> bytes:
    """Return the content of an image file, or raise `InputError` if it is empty or past the limit."""
    template = mark_message("{name} takes {size} MB; the limit is {limit} MB. Save a smaller copy.")
    with open_source(source, limits.MAX_IMAGE_BYTES, template) as file:
        return file.read()


def read_image_header(data: bytes, name: str) -> ImageHeader:
    """Check the format and the size of an encoded image without decoding its pixels."""
    with _convert_errors(data, name):
        if file := _open_sample_file(data, name):
            height, width = file.size
            size = (width, height) if file.orientation in TRANSPOSING_ORIENTATIONS else file.size
            return ImageHeader(size, 2 * file.byte_count + SCALING_BYTES_PER_PIXEL * height * width)
        image = _open_image(data, name)
        orientation = sample_readers.read_orientation(image, data)
        # Pillow's TIFF reader reports the rotated size itself.
        is_transposed = orientation in TRANSPOSING_ORIENTATIONS and image.format != "TIFF"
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
    return decode_image_with_notes(data, name).image


def decode_image_with_notes(data: bytes, name: str) -> DecodedImage:
    with _convert_errors(data, name):
        if (file := _open_sample_file(data, name)) and (decoded := _decode_sample_file(file)):
            return decoded
        image = _open_image(data, name)
        if image.format == "PNG":
            _rescale_color_key(image, data[sample_readers.PNG_BIT_DEPTH_OFFSET])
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


def convert_to_rgb(image: Image.Image) -> DecodedImage:
    """Return `image` as 8-bit RGB, composited over white."""
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips at 255
        values, key = np.asarray(image), image.info.get("transparency")
        samples = intensity.Samples(values[..., None], None if key is None else values != key)
        return convert_samples(samples, intensity.choose_scale(samples))
    if not image.has_transparency_data:
        return DecodedImage(image if image.mode == "RGB" else image.convert("RGB"))
    with_alpha = image if image.mode == "RGBA" else image.convert("RGBA")
    background = Image.new("RGB", image.size, "white")
    background.paste(with_alpha, mask=with_alpha)
    return DecodedImage(background, bands=with_alpha)


def convert_samples(samples: intensity.Samples, scale: intensity.IntensityScale) -> DecodedImage:
    pixels, notes = intensity.scale_samples(samples, scale)
    decoded = replace(convert_to_rgb(Image.fromarray(pixels)), notes=notes)
    if decoded.bands is None and (band := intensity.scale_fourth_band(samples, scale)) is not None:
        return replace(decoded, bands=Image.merge("RGBA", [*decoded.image.split(), Image.fromarray(band)]))
    return decoded


def _open_sample_file(data: bytes, name: str) -> sample_readers.SampleFile | None:
    open_file = SAMPLE_READERS.get(identify_format(data) or "")
    if file := open_file(data, name) if open_file else None:
        check_pixel_count(*file.size, name)
        template = mark_message("The samples of {name} take {size} MB; the limit is {limit} MB. Save fewer bands.")
        limits.check_byte_count(file.byte_count, limits.MAX_IMAGE_SAMPLE_BYTES, template, name=name)
    return file


def _decode_sample_file(file: sample_readers.SampleFile) -> DecodedImage | None:
    """Return None if Pillow is to decode the file."""
    samples = file.read_samples()
    scale = intensity.choose_scale(samples)
    if file.is_16_bit_color and not scale.note_template and samples.missing_value is None:
        return None
    decoded = convert_samples(samples, scale)
    for image in filter(None, (decoded.image, decoded.bands)):
        image.getexif()[ExifTags.Base.Orientation] = file.orientation
        ImageOps.exif_transpose(image, in_place=True)
    return decoded


def _open_image(data: bytes, name: str) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    check_pixel_count(image.height, image.width, name)
    return image


@contextmanager
def _convert_errors(data: bytes, name: str) -> Iterator[None]:
    """Turn a decoder's errors into `InputError`s."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            "{name} is past the limit of {limit} megapixels. Save a smaller copy.", name=name, limit=MAX_MEGAPIXELS
        ) from error
    except Exception as error:  # each decoder has its own exception types
        raise _describe_failure(identify_format(data), name, error) from error


def _describe_failure(file_format: str | None, name: str, error: Exception) -> InputError:
    formats = "JPEG, PNG, WebP, GIF, BMP, TIFF, HEIC, AVIF, DICOM"
    is_unidentified = isinstance(error, UnidentifiedImageError)
    if is_unidentified and file_format is None:
        return InputError("{name} is not an image in any of these formats: {formats}.", name=name, formats=formats)
    if is_unidentified and file_format not in FORMATS:
        return InputError(
            "{name} has the format {format}, so it is not an image in any of these formats: {formats}.",
            name=name,
            format=file_format,
            formats=formats,
        )
    return InputError(
        "{name} cannot be decoded ({reason}). It may be truncated, or a variant that is not supported. "
        "Copy it again, or save it as PNG.",
        name=name,
        reason=file_format if is_unidentified else f"{file_format or type(error).__name__}: {str(error).strip()}",
    )


def _rescale_color_key(image: Image.Image, bit_depth: int) -> None:
    """Pillow scales a PNG's pixels to 8 bits, but leaves its transparent color at the file's `bit_depth`."""
    if "transparency" not in image.info or image.mode not in ("L", "RGB"):
        return
    key = image.info["transparency"]
    if bit_depth == 16:
        image.info["transparency"] = tuple(component >> 8 for component in key)
    elif bit_depth < 8 and key < 2**bit_depth:
        image.info["transparency"] = key * 255 // (2**bit_depth - 1)
