import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

import roi_viz as rv
from roi_viz.io import decoding
from roi_viz.io.images import encode_display_jpeg, encode_full_image, load_source_image
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import warp_box
from tests.ops.cases import seeds

PIXELS = np.kron(
    [[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[250, 250, 250], [128, 128, 128], [5, 5, 5]]], np.ones((16, 16, 1))
).astype(np.uint8)


def encode_image(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def build_png(width, depth, color_type, row, key=b"", height=1):
    def build_chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = build_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + (build_chunk(b"tRNS", key) if key else b"")
        + build_chunk(b"IDAT", zlib.compress(b"\0" + row))
        + build_chunk(b"IEND", b"")
    )


def assert_similar(loaded, expected):
    assert (loaded.shape, loaded.dtype) == (expected.shape, np.uint8)
    np.testing.assert_allclose(loaded[8::16, 8::16].astype(int), expected[8::16, 8::16], atol=8)


@pytest.mark.parametrize("format", decoding.FORMATS)
def test_every_format(format):
    assert_similar(
        rv.load_image(
            encode_image(Image.fromarray(PIXELS), format, quality=95)
            if format != "TIFF"
            else encode_image(Image.fromarray(PIXELS), format)
        ),
        PIXELS,
    )


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, PIXELS[:, ::-1]), (3, PIXELS[::-1, ::-1]), (6, np.rot90(PIXELS)), (8, np.rot90(PIXELS, -1))],
    ids=str,
)
def test_exif_rotation(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode_image(Image.fromarray(stored), format, exif=exif.tobytes())
    assert_similar(rv.load_image(data), PIXELS)
    assert decoding.read_image_header(data, "image").size == PIXELS.shape[:2]


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("RGBA", "WEBP")])
def test_color_modes(mode, format):
    assert_similar(
        rv.load_image(encode_image(Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE), format)),
        PIXELS,
    )


@pytest.mark.parametrize(
    ("content", "grays"),
    [
        (build_png(3, 16, 0, struct.pack(">3H", 0, 0x8080, 0xFFFF)), [0, 128, 255]),
        (build_png(2, 16, 0, struct.pack(">2H", 0x1010, 0x1011), key=b"\x10\x10"), [255, 16]),
        (build_png(4, 2, 0, bytes([0b00011011]), key=b"\0\1"), [0, 255, 170, 255]),
        (build_png(2, 16, 2, b"\x20\x21" * 3 + b"\x40\x40" * 3, key=b"\x20\x21" * 3), [255, 64]),
        (build_png(3, 8, 4, bytes([0, 0, 0, 128, 0, 255])), [255, 127, 0]),
        (encode_image(Image.fromarray(np.array([[0, 0.2, 1]], np.float32)), "TIFF"), [0, 51, 255]),
    ],
    ids=range(6),
)
def test_depths_and_transparency(content, grays):
    assert rv.load_image(content).tolist() == [[[gray] * 3 for gray in grays]]


def test_arrays_and_pil_images():
    for source in (
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(float),
        PIXELS.astype(np.uint16) * 257,
        PIXELS.tolist(),
        Image.fromarray(PIXELS),
    ):
        np.testing.assert_array_equal(rv.load_image(source), PIXELS)


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 2), (2500, 3300)])
def test_any_size_is_pooled_in_its_own_pixels(size):
    result = rv.explain(np.full(size, 255, np.uint8), (0, 0, size[1], size[0]), grid=1)
    assert result.image.size == size
    assert result.values[0, 0, 0] == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "is empty"),
        (b"%PDF-1.4 hello", "not an image"),
        (encode_image(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "truncated"),
        (encode_image(Image.effect_noise((99, 99), 50), "PNG")[:2000], "truncated"),
        (build_png(11_000, 8, 0, b"", height=11_000), "120 megapixels"),
        (build_png(90_000, 8, 0, b"", height=90_000), "120 megapixels"),
        (bytes(50 * 2**20 + 1), "limit is 50 MB"),
        ("no/such/file.jpg", "Cannot open"),
        (np.zeros((3, 9, 9)), "channels last"),
        (np.full((2, 2), np.nan), "NaN"),
        (None, "Expected a path"),
    ],
    ids=range(11),
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_images_name_the_cause(source, message):
    with pytest.raises(rv.InputError, match=message):
        rv.load_image(source)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(seed=seeds)
def test_a_truncated_file_is_refused_or_whole(seed):
    content = encode_image(Image.fromarray(PIXELS), decoding.FORMATS[seed % len(decoding.FORMATS)])
    try:
        loaded = rv.load_image(content[: seed // 8 % len(content)])
    except rv.InputError:
        return
    np.testing.assert_array_equal(loaded, rv.load_image(content))


def test_a_large_file_is_not_kept_decoded():
    data = encode_image(Image.new("RGB", (4000, 3000), "teal"), "JPEG")
    image = load_source_image(data)
    assert image.size == (3000, 4000)
    assert image.nbytes - len(data) < 6 * 2**20
    assert Image.open(io.BytesIO(encode_display_jpeg(image))).size == (1000, 750)


@pytest.mark.parametrize("size", [(20, 30), (9, 2100)])
def test_the_full_image_survives_encoding(size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    for source in (pixels, encode_image(Image.fromarray(pixels), "PNG")):
        np.testing.assert_array_equal(rv.load_image(encode_full_image(load_source_image(source))), pixels)


@pytest.mark.parametrize(
    ("box", "color"),
    [((16, 0, 32, 16), (30, 200, 30)), ((40, 20, 40, 20), (5, 5, 5)), ((-90, -90, -50, -50), (200, 30, 30))],
)
def test_a_warped_box_holds_only_its_pixels(box, color):
    crop = warp_box(load_source_image(PIXELS), box)
    np.testing.assert_array_equal(crop, np.broadcast_to(np.reshape(color, (3, 1, 1)), (3, 224, 224)))


@pytest.mark.parametrize("name", SAMPLES)
def test_the_catalog_describes_the_samples(name):
    sample, image = SAMPLES[name], load_sample(name)
    assert (image.size, image.pixels.shape, image.key) == (sample.size, (*sample.size, 3), name)
    for x1, y1, x2, y2 in (sample.box, *(box for _, box in sample.object_boxes)):
        assert 0 <= x1 < x2 <= sample.size[1] and 0 <= y1 < y2 <= sample.size[0]
