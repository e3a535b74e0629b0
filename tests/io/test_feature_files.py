import io

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.feature_files import load_features, read_features_header
from roi_viz.io.samples import load_sample

BOX = (30, 40, 200, 400)


def test_own_features_from_an_array_or_a_file(tmp_path):
    features = np.random.default_rng(0).normal(size=(1, 5, 75, 100))
    np.save(tmp_path / "map.npy", features)
    expected = rv.roi_pool(features, [[0, *BOX]], 7, 1 / 8)[0]
    np.testing.assert_array_equal(rv.explain(load_sample("scene"), BOX, features=features, stride=8).values, expected)
    np.testing.assert_array_equal(
        rv.explain(load_sample("scene"), BOX, layer="conv4_3", features=tmp_path / "map.npy").values, expected
    )
    assert features.flags.writeable


@pytest.mark.parametrize("shape", [(5, 75, 100), (5, 50, 38), (38, 50, 512)])
def test_features_of_another_image(shape):
    with pytest.raises(rv.InputError, match=f"{shape[1]}×{shape[2]} cells.*600×800.*38×50"):
        rv.explain(load_sample("scene"), BOX, features=np.zeros(shape))


def encode_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encode_npy(np.array([[[print]]], object)), "allow_pickle"),
        (encode_npy(np.zeros((2, 3, 4)))[:-9], "not a whole"),
        (
            encode_npy(np.zeros((2, 3, 4))).replace(b"(2, 3, 4), }" + b" " * 8, b"(2, 3, 400000000), }"),
            "limit is 256 MB",
        ),
        (encode_npy(np.zeros((3, 4))), "C×H×W"),
        (encode_npy(np.full((1, 3, 4), np.nan)), "NaN"),
        (b"text", "not a whole"),
    ],
    ids=range(6),
)
def test_bad_feature_files(content, message):
    with pytest.raises(rv.InputError, match=message):
        load_features(content)
    if message != "NaN":
        with pytest.raises(rv.InputError, match=message.replace("allow_pickle", "dtype object")):
            read_features_header(content)


def explain_features(image_size, map_size, stride, **arguments):
    image, features = np.zeros(image_size, np.uint8), np.zeros((1, *map_size))
    return rv.explain(image, (400, 400, 500, 470), features=features, stride=stride, **arguments)


def test_features_of_the_unresized_image_are_not_taken_for_resized():
    assert explain_features((512, 512), (16, 16), 32).cells == (13, 13, 16, 15)
    assert explain_features((512, 512), (16, 16), 32, resize="faster_rcnn").cells == (15, 15, 18, 17)


@pytest.mark.parametrize(
    ("image_size", "map_size", "stride", "resized_size"),
    [
        ((512, 512), (19, 19), 32, (600, 600)),
        ((512, 512), (18, 18), 32, (600, 600)),  # a network that rounds down
        ((512, 512), (25, 25), 32, (800, 800)),
        ((480, 640), (50, 68), 16, (800, 1066)),
        ((480, 640), (50, 67), 16, (800, 1066)),  # a pipeline that does not pad
        ((500, 375), (64, 48), 8, (500, 375)),  # padded to a multiple of 32
        ((590, 590), (19, 19), 32, (590, 590)),  # faster_rcnn matches too
        ((610, 610), (19, 19), 32, (610, 610)),  # even where it matches without rounding down
        ((3000, 4000), (94, 125), 32, (3000, 4000)),
    ],
)
def test_the_resize_rule_is_inferred_from_the_size(image_size, map_size, stride, resized_size):
    assert explain_features(image_size, map_size, stride).resizing.size == resized_size


def test_the_backbones_own_map_size_matches():
    result = rv.explain(load_sample("coffee"), BOX, "zf", features=np.zeros((1, 39, 57)))
    assert (result.resizing.size, result.backbone.receptive_field) == ((600, 900), 139)


def test_an_unmatched_size_lists_every_rule():
    with pytest.raises(rv.InputError, match=r"22×22 cells.*none 16×16, faster_rcnn 19×19, torchvision 25×25"):
        explain_features((512, 512), (22, 22), 32)


def test_a_stride_alone_gives_no_receptive_field():
    backbone = explain_features((512, 512), (16, 16), 32).backbone
    assert (backbone.receptive_field, backbone.field_offset) == (None, 0)
    with pytest.raises(rv.InputError, match="unknown"):
        rv.receptive_field(backbone)
