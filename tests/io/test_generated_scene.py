import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import roi_viz as rv
from roi_viz.io.rasterizer import Canvas


def test_a_seed_gives_one_scene():
    first, second, other = map(rv.generate_scene, (1, 1, 2))
    assert (first.image.shape, first.image.dtype, first.masks.dtype) == ((384, 512, 3), np.uint8, bool)
    assert np.array_equal(first.image, second.image) and not np.array_equal(first.image, other.image)


def test_scenes_are_those_that_the_shipped_models_were_trained_on():
    """If this fails, retrain the models or restore the generator."""
    scene = rv.generate_scene(1_000_000, image_size=(192, 256))
    assert hashlib.sha256(scene.boxes.tobytes()).hexdigest()[:16] == "eb4994638fe24ebf"


@settings(max_examples=25)
@given(st.integers(0, 2**40), st.integers(32, 300), st.integers(32, 300))
def test_boxes_are_in_the_image_and_hold_their_masks(seed, height, width):
    scene = rv.generate_scene(seed, image_size=(height, width))
    assert scene.masks.shape == (len(scene.labels), height, width) and set(scene.labels) <= {1, 2, 3, 4}
    assert (scene.boxes >= 0).all() and (scene.boxes[:, 2:] <= (width, height)).all()
    for box, mask in zip(scene.boxes, scene.masks, strict=True):
        rows, columns = np.nonzero(mask)
        assert (box[:2] <= (columns.min() + 0.5, rows.min() + 0.5)).all()
        assert (box[2:] >= (columns.max() + 0.5, rows.max() + 0.5)).all()


def test_scenes_have_every_class_overlap_and_all_sizes():
    scenes = [rv.generate_scene(seed) for seed in range(20)]
    boxes = np.concatenate([scene.boxes for scene in scenes])
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    names = {scene.class_names[label] for scene in scenes for label in scene.labels}
    assert names == {"lighthouse", "house", "tree", "car"}
    assert sides.min() < 30 and sides.max() > 230  # the lighthouse of the sample `scene` is 229 at this image size
    assert sum(np.triu(rv.box_iou(scene.boxes, scene.boxes), 1).any() for scene in scenes) > 5


def test_object_size_is_the_longer_side_and_image_size_keeps_the_layout():
    boxes = rv.generate_scene(3, object_size=60).boxes
    assert np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)) == pytest.approx(60, abs=1)
    small, large = (rv.generate_scene(3, image_size=size).boxes for size in ((300, 400), (600, 800)))
    np.testing.assert_allclose(small * 2, large, atol=2)


def test_a_concave_polygon_is_filled_as_pillow_fills_it():
    vertices, zoom = np.array([(4, 4), (20, 18.5), (36.2, 4), (20, 30)]), 32
    canvas = Canvas((32, 40), np.zeros(3), np.zeros(3))
    canvas.fill_polygon(vertices, np.array([200, 100, 0]))
    expected = Image.new("RGB", (40 * zoom, 32 * zoom))
    ImageDraw.Draw(expected).polygon((vertices * zoom).ravel().tolist(), (200, 100, 0))
    differences = np.abs(canvas.render_image() - np.asarray(expected.reduce(zoom), int))
    assert differences.max() <= 60 and differences.mean() < 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"seed": -1},
        {"seed": 1.5},
        {"image_size": 300},
        {"image_size": (300, 10**6)},
        {"object_size": 1000},
        {"object_size": (80, 40)},
        {"object_size": np.nan},
    ],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(rv.InputError, match=next(iter(arguments))):
        rv.generate_scene(**{"seed": 0} | arguments)
