"""The files whose samples Pillow truncates or refuses: DICOM, 16-bit PNG, and deep or multi-band TIFF."""

import io
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from roi_viz.arrays import Array, Size
from roi_viz.errors import InputError
from roi_viz.i18n import mark_message
from roi_viz.io.intensity import Range, Samples, split_alpha
from roi_viz.io.source_image import ImageNote

if TYPE_CHECKING:
    from pydicom import Dataset

PNG_BIT_DEPTH_OFFSET = 24
DEFLATED_DICOM_UID = b"1.2.840.10008.1.2.1.99"
MAX_INTERLEAVED_BANDS = 16

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a failure is raised, and need not be printed too


@dataclass(frozen=True)
class SampleFile:
    """The header of a file, and the function that decodes its first image."""

    size: Size  # before the rotation
    byte_count: int  # of the decoded samples
    read_samples: Callable[[], Samples]
    orientation: int = 1  # as in EXIF
    is_16_bit_color: bool = False  # Pillow reads the upper 8 bits, which is right if the samples span the range


def open_png(data: bytes, _name: str) -> SampleFile | None:
    """Return None unless the file has 16-bit color or alpha. Pillow reads 16-bit gray whole."""
    if data[PNG_BIT_DEPTH_OFFSET : PNG_BIT_DEPTH_OFFSET + 2] not in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):
        return None
    image = Image.open(io.BytesIO(data), formats=["PNG"])
    return SampleFile(
        (image.height, image.width),
        8 * image.height * image.width,
        lambda: Samples(*split_alpha(imagecodecs.png_decode(data))),
        read_orientation(image, data),
        is_16_bit_color=True,
    )


def read_orientation(image: Image.Image, data: bytes) -> int:
    # Pillow decodes a whole PNG to look for EXIF data after the pixels, where it rarely is.
    has_exif = image.format != "PNG" or b"eXIf" in data or b"Raw profile type" in data or b"Orientation" in data
    return int(image.getexif().get(ExifTags.Base.Orientation, 1)) if has_exif else 1


def open_tiff(data: bytes, name: str) -> SampleFile | None:
    """Return None for a palette, for a color space other than RGB, and for plain gray or RGB of up to 8 bits."""
    file = TiffFile(io.BytesIO(data))
    page = file.pages.first
    if page.photometric == PHOTOMETRIC.CFA or page.is_dng:
        raise InputError("{name} holds a camera's raw sensor data. Develop it to TIFF, PNG or JPEG.", name=name)
    if page.photometric > PHOTOMETRIC.RGB or not isinstance(page.bitspersample, int):
        return None
    if page.dtype is None or page.dtype.kind == "c":
        raise InputError("{name} holds complex or untyped samples. Save their magnitude as float32.", name=name)
    orientation = int(page.tags.valueof("Orientation", 1))
    # tifffile writes an H×W×C array of five or more bands as H pages, and records its shape.
    shape: list[int] = json.loads(page.description)["shape"] if page.description.startswith('{"shape"') else []
    if tuple(shape[1:]) == page.shape and page.ndim == 2 and shape[2] <= min(MAX_INTERLEAVED_BANDS, min(shape[:2]) - 1):
        return SampleFile(
            (shape[0], shape[1]),
            shape[0] * page.nbytes,
            lambda: _build_tiff_samples(page, file.asarray(key=range(shape[0]), maxworkers=1), 1),
        )
    is_rgb = page.photometric == PHOTOMETRIC.RGB
    is_plain = page.samplesperpixel == (3 if is_rgb else 1) + _has_tiff_alpha(page)
    if is_plain and page.dtype in (np.uint8, np.bool):
        return None

    def read_samples() -> Samples:
        if np.add(page.dataoffsets, page.databytecounts).max() > len(data):  # tifffile would fill in zeros
            raise EOFError("the file ends before its pixels do")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planar bands, rows, columns, interleaved bands
        bands = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
        return _build_tiff_samples(page, bands, len(file.pages))

    is_16_bit_color = is_plain and is_rgb and page.dtype == np.uint16 and page.planarconfig == 1
    size = page.imagelength, page.imagewidth
    return SampleFile(size, page.nbytes, read_samples, orientation, is_16_bit_color and page.bitspersample == 16)


def _has_tiff_alpha(page: TiffPage) -> bool:
    color_count = 3 if page.photometric == PHOTOMETRIC.RGB else 1
    is_declared = tuple(page.extrasamples) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    return page.samplesperpixel == color_count + 1 and (is_declared or not page.extrasamples)


def _build_tiff_samples(page: TiffPage, bands: Array, frame_count: int) -> Samples:
    """Return the samples of H×W×C `bands`."""
    band_count, notes = bands.shape[2], _describe_frames(frame_count)
    values, alpha = split_alpha(bands) if _has_tiff_alpha(page) else (bands[..., : 3 if band_count > 2 else 1], None)
    if band_count == 2 and alpha is None:
        notes += (ImageNote(mark_message("The file has 2 bands, of which the first is used.")),)
    elif band_count > 3 and alpha is None:
        template = mark_message("The file has {count} bands, of which the first three are used as red, green and blue.")
        notes += (ImageNote(template, {"count": band_count}),)
    declared_maximum = None
    if bands.dtype.kind == "u":
        maximum = min(2**page.bitspersample - 1, int(np.max(page.tags.valueof("MaxSampleValue", 0))) or np.inf)
        declared_maximum = maximum if maximum < np.iinfo(bands.dtype).max else None
    return Samples(
        values,
        alpha,
        declared_maximum,
        missing_value=page.nodata if "GDAL_NODATA" in page.tags else None,
        is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        notes=notes,
        fourth_band=bands[..., 3] if band_count > 3 else None,
    )


def open_dicom(data: bytes, name: str) -> SampleFile:
    import pydicom  # takes 0.3 s

    if DEFLATED_DICOM_UID in data:  # pydicom would inflate it without a limit
        raise _create_dicom_compression_error(name, "Deflate")
    dataset = pydicom.dcmread(io.BytesIO(data))
    if "Rows" not in dataset or "Columns" not in dataset:
        raise InputError("{name} is a DICOM file without an image. Choose the file of one slice.", name=name)
    byte_count = 8 * dataset.Rows * dataset.Columns * dataset.get("SamplesPerPixel", 1)  # rescaling gives float64
    return SampleFile((dataset.Rows, dataset.Columns), byte_count, partial(_read_dicom_samples, dataset, name))


def _read_dicom_samples(dataset: Dataset, name: str) -> Samples:
    from pydicom import pixels

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        has_decoder = pixels.get_decoder(syntax).is_available
    except NotImplementedError:
        has_decoder = False
    if not has_decoder:
        raise _create_dicom_compression_error(name, syntax.name)
    stored, notes = pixels.pixel_array(dataset, index=0), _describe_frames(int(dataset.get("NumberOfFrames") or 1))
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return Samples(*split_alpha(pixels.apply_color_lut(stored, dataset)), notes=notes)
    values = pixels.apply_modality_lut(stored, dataset)
    is_rescaled = not np.array_equal(values, stored)
    padding = dataset.get("PixelPaddingValue")
    if is_rescaled and padding is not None:
        padding = pixels.apply_modality_lut(np.array([padding]), dataset)[0]
    is_packed = not is_rescaled and stored.dtype.kind == "u" and dataset.BitsStored < 8 * stored.itemsize
    return Samples(
        np.atleast_3d(values if is_rescaled else stored),
        declared_maximum=2**dataset.BitsStored - 1 if is_packed else None,
        window=_read_dicom_window(dataset) if stored.ndim == 2 else None,
        missing_value=padding,
        is_inverted=dataset.PhotometricInterpretation == "MONOCHROME1",
        notes=notes,
    )


def _read_dicom_window(dataset: Dataset) -> Range | None:
    """Return the first window, by the linear function of DICOM PS3.3 C.11.2.1.2."""
    center, width = (np.ravel(dataset.get(key))[0] for key in ("WindowCenter", "WindowWidth"))
    if center is None or width is None or not width > 1:
        return None
    return float(center - width / 2), float(center + width / 2 - 1)


def _create_dicom_compression_error(name: str, compression: str) -> InputError:
    return InputError(
        "{name} is a DICOM file with the compression {compression}, which is not supported. Save it uncompressed.",
        name=name,
        compression=compression,
    )


def _describe_frames(frame_count: int) -> tuple[ImageNote, ...]:
    template = mark_message("The file holds {count} images, of which the first is used.")
    return (ImageNote(template, {"count": frame_count}),) if frame_count > 1 else ()
