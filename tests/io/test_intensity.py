"""Images of more than 8 bits: their range of intensities, their bands, and DICOM."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given
from PIL import Image

import roi_viz as rv
from roi_viz.io import decoding
from roi_viz.io.images import encode_full_image, load_source_image
from tests.ops.cases import seeds

REPORTS = Path(__file__).parents[1] / "data" / "reports"
RAMP = np.linspace(0, 1, 24 * 40).reshape(24, 40)
COLORS = np.dstack([RAMP, RAMP[::-1], RAMP[:, ::-1]])


def create_ramp(low, high, dtype, ramp=RAMP):
    values = low + ramp * (high - low)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


def encode_tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def encode_dicom(values, photometric="MONOCHROME2", bit_count=16, syntax=None, **elements):
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(values, photometric, bit_count)
    dataset.update(elements)
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
        if syntax.is_compressed:
            dataset.PixelData = pydicom.encaps.encapsulate([dataset.PixelData])
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def assert_image(source, expected, *note_parts):
    """Compare with `expected` from 0 to 1, and find each of `note_parts` in one note."""
    image = load_source_image(source)
    np.testing.assert_allclose(image.pixels, np.broadcast_to(255 * np.atleast_3d(expected), image.pixels.shape), atol=1)
    assert all(part in str(note) for part, note in zip(note_parts, image.notes, strict=True))
    if isinstance(source, bytes):
        assert decoding.read_image_header(source, "image").size == image.size == expected.shape[:2]


@pytest.mark.parametrize("name", ["gray12.tif", "ct.tif", "float_rgb.tif", "scan.dcm"])
def test_reported_files_give_a_ramp_from_black_to_white(name):
    pixels = rv.load_image(REPORTS / name)
    assert (pixels.min(), pixels.max()) == (0, 255)
    assert len(np.unique(pixels)) >= (128 if name != "float_rgb.tif" else 32)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1023, "u2"),
        (0, 4095, "u2"),
        (0, 16383, ">u2"),
        (29315, 31015, "u2"),
        (-1000, 2000, "i2"),
        (-128, 127, "i1"),
        (3_000_000, 3_001_000, "u4"),
        (20.5, 37, "f4"),
        (273.25, 310, "f4"),
        (-1, 1, "f2"),
        (1000000, 1000001, "f8"),
    ],
)
def test_data_range_is_used_where_it_spans_little_of_the_type(low, high, dtype):
    note = f"values: {low} is black and {high} is white"
    for ramp in (RAMP, COLORS):
        values = create_ramp(low, high, dtype, ramp)
        assert_image(encode_tiff(values, photometric="rgb" if ramp is COLORS else None), ramp, note)
        if dtype == "u2":
            assert_image(bytes(imagecodecs.png_encode(values)), ramp, note)
    assert_image(create_ramp(low, high, dtype), RAMP, note)


def test_pil_image_of_12_bits():
    assert_image(Image.fromarray(create_ramp(0, 4095, "u2")), RAMP, "4095 is white")


@pytest.mark.parametrize("options", [{"bitspersample": 12}, {"extratags": [(281, "H", 1, 4095)]}])
def test_declared_bit_depth(options):
    assert_image(encode_tiff(create_ramp(0, 2047, "u2"), **options), RAMP / 2, "declares: 0 is black and 4095 is")
    assert_image(encode_tiff(create_ramp(0, 400, "u2"), **options), RAMP, "values: 0 is black and 400 is")


@pytest.mark.parametrize(("maximum", "dtype"), [(65535, "u2"), (65535, "i4"), (1, "f4"), (255, "f4")])
def test_full_range_files_keep_the_range_of_their_type(maximum, dtype):
    assert_image(encode_tiff(create_ramp(0.2 * maximum, 0.8 * maximum, dtype)), 0.2 + 0.6 * RAMP)
    assert_image(encode_tiff(create_ramp(0.4 * maximum, 0.4 * maximum, dtype)), np.full_like(RAMP, 0.4))


def test_full_range_color_keeps_its_upper_8_bits():
    values = create_ramp(9000, 60000, "u2", COLORS)
    for data in (encode_tiff(values), bytes(imagecodecs.png_encode(values))):
        np.testing.assert_array_equal(rv.load_image(data), values >> 8)


def test_dark_arrays_keep_their_brightness():
    for pixels in (create_ramp(3, 20, "u1"), create_ramp(3, 20, "u1", COLORS)):
        for array in (pixels / 255, pixels.astype("f4"), pixels.astype(int)):
            assert_image(array, pixels / 255)


@pytest.mark.parametrize(
    ("dtype", "value", "count", "gray", "options"),
    [
        ("u2", 65535, 2, 1, {}),
        ("u2", 0, 200, 0, {}),
        ("f4", -9999, 200, 0, {}),
        ("f4", np.finfo("f4").min, 200, 0, {}),
        ("f4", np.nan, 200, 0, {}),
        ("u2", 65535, 200, 0, {"extratags": [(42113, "s", 0, "65535")]}),
    ],
)
def test_outliers_and_missing_values_do_not_set_the_range(dtype, value, count, gray, options):
    values, expected = create_ramp(8000, 9000, dtype), RAMP.copy()
    values.flat[300 : 300 + count], expected.flat[300 : 300 + count] = value, gray
    notes = ["without data"] if options or np.isnan(value) else []
    assert_image(encode_tiff(values, **options), expected, "8000 is black and 9000 is white", *notes)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("layout", ["contig", "separate", None])
@pytest.mark.parametrize("band_count", [5, 13])
def test_first_three_bands_are_used(dtype, layout, band_count):
    maximum = {"u1": 255, "u2": 65535, "f4": 1}[dtype]
    bands = create_ramp(0, maximum, dtype, np.dstack([COLORS, *[RAMP] * (band_count - 3)]))
    stored = np.moveaxis(bands, 2, 0) if layout == "separate" else bands
    data = encode_tiff(stored, photometric="minisblack", planarconfig=layout, compression="lzw")
    assert_image(data, COLORS, f"has {band_count} bands")


def test_tiff_variants():
    gray, colors = create_ramp(0, 4095, "u2"), create_ramp(0, 4095, "u2", COLORS)
    assert_image(encode_tiff(gray, photometric="miniswhite"), 1 - RAMP, "4095 is black and 0 is white")
    assert_image(encode_tiff(np.rot90(gray), extratags=[(274, "H", 1, 6)]), RAMP, "4095 is white")
    assert_image(encode_tiff(np.stack([gray, gray * 0]), bigtiff=True), RAMP, "holds 2 images", "4095 is white")
    two_bands = encode_tiff(np.dstack([gray, gray * 0]), photometric="minisblack", planarconfig="contig")
    assert_image(two_bands, RAMP, "has 2 bands", "4095 is white")
    assert_image(encode_tiff(COLORS.astype("f4"), photometric="rgb", compression="zstd", predictor=True), COLORS)
    is_opaque = RAMP < 0.5
    with_alpha = encode_tiff(np.dstack([colors, np.uint16(65535) * is_opaque]))
    assert_image(with_alpha, np.where(is_opaque[..., None], COLORS, 1), "4095 is white")
    assert_image(encode_tiff(np.dstack([colors, gray // 3])), COLORS, "4095 is white")


def test_dicom_variants():
    stored = create_ramp(0, 2047, "u2")
    assert_image(encode_dicom(stored, bit_count=12), RAMP / 2, "declares: 0 is black and 4095 is white")
    assert_image(encode_dicom(stored, "MONOCHROME1"), 1 - RAMP, "2047 is black and 0 is white")
    assert_image(encode_dicom(np.stack([stored, stored * 0])), RAMP, "holds 2 images", "2047 is white")
    assert_image(encode_dicom(create_ramp(0, 255, "u1", COLORS), "RGB", 8), COLORS)
    rescale = {"bit_count": 12, "RescaleIntercept": -1024, "RescaleSlope": 1}
    assert_image(encode_dicom(stored, **rescale), RAMP, "-1024 is black and 1023 is white")


def test_dicom_window_equals_pydicoms():
    options = {"RescaleIntercept": -1024, "RescaleSlope": 1, "WindowCenter": [40, 500], "WindowWidth": [400, 2000]}
    data = encode_dicom(create_ramp(0, 2047, "i2"), **options)
    dataset = pydicom.dcmread(io.BytesIO(data))
    windowed = pydicom.pixels.apply_windowing(pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset), dataset)
    assert_image(data, (windowed - windowed.min()) / np.ptp(windowed), "declares: -160 is black and 239 is white")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode_tiff(RAMP.astype("c8")), "complex"),
        (encode_tiff(create_ramp(0, 9, "u2"), photometric="cfa"), "raw sensor data"),
        (encode_dicom(create_ramp(0, 9, "u2"), syntax=pydicom.uid.JPEGLosslessSV1), "DICOM.*JPEG Lossless"),
        (encode_dicom(create_ramp(0, 9, "u2"), syntax=pydicom.uid.DeflatedExplicitVRLittleEndian), "DICOM.*Deflate"),
        (encode_dicom(create_ramp(0, 9, "u2"))[132:], "DICOM without a file header"),
        (bytes(128) + b"DICM", "DICOM file without an image"),
        (bytes(imagecodecs.jpeg2k_encode(create_ramp(0, 9, "u1"))), "format JPEG 2000"),
        (bytes(imagecodecs.jpegxl_encode(create_ramp(0, 9, "u1"))), "format JPEG XL"),
        (b'<?xml version="1.0"?>\n<svg/>', "format SVG"),
        (b"<!DOCTYPE html>", "format HTML"),
        (b"version https://git-lfs.github.com/spec/v1", "format Git LFS pointer"),
        (b"\x89PNG\r\n\x1a\n", r"cannot be decoded \(PNG"),
        (b"hello", "not an image in any of these formats"),
    ],
    ids=range(13),
)
def test_unreadable_files_are_named(data, message):
    with pytest.raises(rv.InputError, match=message):
        rv.load_image(data)


def test_too_many_samples_are_refused_from_the_header():
    tiles = (b"\0" for _ in range(4))
    options = {"shape": (2048, 2048, 200), "dtype": "f4", "tile": (1024, 1024), "compression": "zlib"}
    with pytest.raises(rv.InputError, match="limit is 1,024 MB"):
        rv.load_image(encode_tiff(tiles, photometric="minisblack", planarconfig="contig", **options))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(seed=seeds)
def test_a_truncated_file_is_refused_or_whole(seed):
    values = create_ramp(0, 4095, "u2", COLORS)
    files = encode_tiff(values), encode_tiff(values, compression="lzw"), encode_dicom(values[..., 0].copy())
    data = files[seed % 3]
    try:
        loaded = rv.load_image(data[: seed // 3 % len(data)])
    except rv.InputError:
        return
    np.testing.assert_array_equal(loaded, rv.load_image(data))


@pytest.mark.parametrize("extra_sample", ["unassalpha", "unspecified"])
def test_fourth_band_survives_encoding(extra_sample):
    bands = create_ramp(0, 255, "u1", np.dstack([COLORS, RAMP]))
    image = load_source_image(encode_tiff(bands, photometric="rgb", extrasamples=[extra_sample]))
    restored = load_source_image(encode_full_image(image))
    np.testing.assert_array_equal(restored.bands, bands)
    np.testing.assert_array_equal(restored.pixels, image.pixels)
