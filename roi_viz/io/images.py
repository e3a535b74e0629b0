"""Loading an image from a file, a PIL image or an array."""

import hashlib
import io
from dataclasses import dataclass, field
from typing import TypeIs

import numpy as np
import tifffile
from PIL import Image, ImageOps

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.io import decoding, intensity
from roi_viz.io.files import Source, get_source_name
from roi_viz.io.source_image import OriginalImage, SourceImage, fit_size, resize_pixels
from roi_viz.models.preprocessing import DEFAULT_RESIZE_RULE, compute_resizing, resize_bilinear
from roi_viz.ops.arguments import to_numeric_array
from roi_viz.progress import raise_if_cancelled

DISPLAY_SIDE = 1024
FIXED_POINT_SCALE = 256  # stores resized pixels in half the memory of float32, to within 0.002 of 255

type ImageLike = Source | Image.Image | Array
type _ResizeArguments = tuple[Size, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class _EncodedOriginal:
    """A large image, kept as its file. It is decoded again for any resize rule but the default."""

    data: bytes = field(repr=False)
    default_arguments: _ResizeArguments
    default_pixels: Array = field(repr=False)  # 3×h×w uint16, times FIXED_POINT_SCALE

    @property
    def nbytes(self) -> int:
        return len(self.data) + self.default_pixels.nbytes

    def resize_pixels(self, size: Size, scaled_size: tuple[float, float]) -> Array:
        if (size, scaled_size) == self.default_arguments:
            return np.asarray(np.divide(self.default_pixels, FIXED_POINT_SCALE, dtype=np.float32))
        return _resize_image(decoding.decode_image(self.data, "image"), size, scaled_size)


@dataclass(frozen=True, eq=False)
class _DecodedOriginal:
    """A large image that was passed as an array or a PIL image."""

    pixels: Array = field(repr=False)

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    def resize_pixels(self, size: Size, scaled_size: tuple[float, float]) -> Array:
        return resize_pixels(self.pixels, size, scaled_size)


def load_image(source: ImageLike) -> Array:
    """Read an image, apply its EXIF rotation and composite it over white.

    Args:
        source: a path, bytes, a binary file object, a PIL image, or an H×W or H×W×C array.

    Returns:
        H×W×3 uint8 RGB, at full size.
    """
    if _is_decoded(source):
        return np.array(_convert_to_image(source).image)
    return np.array(decoding.decode_image(decoding.read_image_bytes(source), get_source_name(source)))


def load_source_image(source: ImageLike | SourceImage, key: str | None = None) -> SourceImage:
    """Read anything that `load_image` reads. Past `MAX_INPUT_SIDE`, only a reduced copy of a file stays decoded.

    Args:
        key: the result's `key`. The default is a digest of the content.
    """
    if isinstance(source, SourceImage):
        return source
    original: OriginalImage | None
    if _is_decoded(source):
        decoded = _convert_to_image(source)
        image = decoded.image
        pixels = np.asarray(image)
        digest = hashlib.sha256(pixels.data)
        digest.update(decoded.bands.tobytes() if decoded.bands else b"")
        key = key or f"{pixels.shape}{digest.hexdigest()}"
        original = _DecodedOriginal(pixels) if max(image.size) > limits.MAX_INPUT_SIDE else None
    else:
        data = decoding.read_image_bytes(source)
        decoded = decoding.decode_image_with_notes(data, get_source_name(source))
        image = decoded.image
        key = key or hashlib.sha256(data).hexdigest()
        original = _build_encoded_original(data, image) if max(image.size) > limits.MAX_INPUT_SIDE else None
    display_image = image.reduce(round(max(image.size) / DISPLAY_SIDE)) if original else image
    return SourceImage(
        np.asarray(display_image),
        (image.height, image.width),
        key,
        original,
        decoded.notes,
        _reduce_bands(decoded.bands),
    )


def encode_display_jpeg(image: SourceImage, max_side: int = DISPLAY_SIDE) -> bytes:
    """Return `image` as a JPEG file whose longer side is at most `max_side`."""
    height, width = fit_size((image.pixels.shape[0], image.pixels.shape[1]), max_side)
    buffer = io.BytesIO()
    Image.fromarray(image.pixels).resize((width, height), Image.Resampling.BILINEAR).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def encode_detail_jpeg(image: SourceImage, area: tuple[int, int, int, int]) -> bytes:
    """Return `area` (x1, y1, x2, y2) of the full-size image as a JPEG file of about `DISPLAY_SIDE` pixels a side."""
    if isinstance(image.original, _EncodedOriginal):
        full_image = decoding.decode_image(image.original.data, "image")
    else:
        full_image = Image.fromarray(
            image.original.pixels if isinstance(image.original, _DecodedOriginal) else image.pixels
        )
    x1, y1, x2, y2 = np.multiply(area, np.tile(np.divide(full_image.size, image.size[::-1]), 2)).tolist()
    crop_size = area[3] - area[1], area[2] - area[0]
    # A small area is enlarged without smoothing, so that each of its pixels stays visible.
    factor = max(DISPLAY_SIDE // max(crop_size), 1)
    height, width = fit_size((crop_size[0] * factor, crop_size[1] * factor), DISPLAY_SIDE)
    resampling = Image.Resampling.NEAREST if factor > 1 else Image.Resampling.BILINEAR
    full_image.resize((width, height), resampling, (x1, y1, x2, y2)).save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def encode_full_image(image: SourceImage) -> bytes:
    """Return a file from which `load_source_image` reads the same pixels, at full size."""
    if isinstance(image.original, _EncodedOriginal):
        return image.original.data
    pixels = image.original.pixels if isinstance(image.original, _DecodedOriginal) else image.pixels
    buffer = io.BytesIO()
    if image.bands is None or image.original:
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    else:
        extra_sample = "unspecified" if np.array_equal(image.bands[..., :3], pixels) else "unassalpha"
        tifffile.imwrite(buffer, image.bands, photometric="rgb", extrasamples=[extra_sample], compression="zlib")
    return buffer.getvalue()


def _build_encoded_original(data: bytes, image: Image.Image) -> _EncodedOriginal:
    resizing = compute_resizing((image.height, image.width), DEFAULT_RESIZE_RULE)
    arguments = resizing.size, (image.height * resizing.y_factor, image.width * resizing.x_factor)
    return _EncodedOriginal(
        data, arguments, (_resize_image(image, *arguments) * FIXED_POINT_SCALE + 0.5).astype(np.uint16)
    )


def _resize_image(image: Image.Image, size: Size, scaled_size: tuple[float, float]) -> Array:
    def read_rows(start: int, stop: int) -> Array:
        raise_if_cancelled()
        return np.asarray(image.crop((0, start, image.width, stop)))

    return resize_bilinear(read_rows, (image.height, image.width), size, scaled_size)


def _reduce_bands(bands: Image.Image | None) -> Array | None:
    """Return H×W×4 values no larger than a network's input, or None if the fourth band is an opaque alpha channel."""
    if bands is None or bands.getchannel("A").getextrema() == (255, 255):
        return None
    height, width = fit_size((bands.height, bands.width), limits.MAX_INPUT_SIDE)
    # Pillow would weight the colors of a whole image by its alpha.
    return np.dstack([bands.getchannel(index).resize((width, height), Image.Resampling.BOX) for index in range(4)])


def _is_decoded(source: ImageLike) -> TypeIs[Image.Image | Array]:
    return isinstance(source, Image.Image | list) or hasattr(source, "__array__")


def _convert_to_image(source: Image.Image | Array) -> decoding.DecodedImage:
    if isinstance(source, Image.Image):
        decoding.check_pixel_count(source.height, source.width, "image")
        try:
            return decoding.convert_to_rgb(ImageOps.exif_transpose(source))
        except (OSError, ValueError) as error:
            raise InputError("image cannot be read ({reason}). Pass its file instead.", reason=str(error)) from error
    array = to_numeric_array(source, "image")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 2, 3, 4)):
        raise InputError(
            "image must be H×W, H×W×3 or H×W×4, not of shape {shape}. Put the channels last.", shape=array.shape
        )
    decoding.check_pixel_count(array.shape[0], array.shape[1], "image")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("The image holds NaN or infinite values. Replace them, for instance by np.nan_to_num.")
    samples = intensity.Samples(*intensity.split_alpha(array))
    return decoding.convert_samples(samples, intensity.choose_array_scale(samples))
