import io
import json
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import plotly.io
import pytest

import roi_viz as rv
from roi_viz.app.client_session import ClientSession
from roi_viz.app.server import find_server
from roi_viz.io.samples import load_sample

BOX = (30, 40, 200, 400)


def test_mapping_a_box():
    result = rv.explain(load_sample("scene"), BOX)
    assert (result.features.shape, result.values.shape, result.cells) == ((12, 38, 50), (12, 7, 7), (2, 3, 13, 25))
    assert result.roi.scaled_box == (1.875, 2.5, 12.5, 25)
    np.testing.assert_array_equal(result.values, rv.roi_pool(result.features[None], [[0, *BOX]], 7, 1 / 16)[0])
    np.testing.assert_array_equal(result.roi.values, result.values[0])
    assert rv.explain(load_sample("scene"), BOX, method="sppnet").cells == (2, 3, 12, 24)
    assert rv.explain(load_sample("scene"), BOX, "zf").features.shape[1:] == (39, 51)


def test_moving_the_box_reuses_the_map():
    pixels = np.array(load_sample("cat").pixels)
    assert rv.explain(pixels, BOX).features is rv.explain(pixels.copy(), (0, 0, 9, 9), grid=2).features
    first = rv.explain(pixels, BOX).features
    pixels[:50] = 0
    assert not np.array_equal(rv.explain(pixels, BOX).features, first)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backbone": "vgg"}, "Choose one of: vgg16"),
        ({"layer": "conv9"}, "Unknown layer 'conv9'.*conv5_3"),
        ({"backbone": [{"kernel": 3}] * 301}, "1 to 300 layers"),
        ({"backbone": [{"kernel": 3, "stride": 0}]}, "conv1: stride"),
        ({"backbone": [{"kernel": 3, "pad": 1}]}, "keys among"),
        ({"backbone": [{"kernel": 3, "name": "a"}] * 2}, "is taken"),
        ({"backbone": [{"kernel": 3, "stride": 32}, {"name": "wide", "kernel": 31}]}, "Layer wide leaves no cells"),
        ({"backbone": [{"kernel": 31, "padding": 15}] * 300}, "limit"),
        ({"backbone": "zf", "features": "trained"}, "no trained weights"),
        ({"features": "learned"}, "filters, trained"),
        ({"resize": "fit"}, "faster_rcnn"),
        ({"image": np.zeros((8, 2049), np.uint8), "resize": "none"}, "2,048"),
        ({"image": np.zeros((1, 900), np.uint8), "backbone": "vgg_cnn_m"}, "conv1 leaves no cells"),
        ({"box": (1, 2, 3)}, "box must be"),
        ({"preprocess": "imagenet"}, "preprocess applies"),
        ({"backbone": {"kernel": 3}}, "a list with one dict a layer.*not of type dict"),
        ({"backbone": "vgg61"}, "Unknown backbone"),
        ({"resize": ["none"]}, "Unknown resize rule"),
        ({"resize": ["none"], "features": np.zeros((1, 38, 50))}, "Unknown resize rule"),
        ({"backbone": [{"kernel": 31, "dilation": 64, "padding": "same"}]}, "padding has outgrown"),
        ({"stride": 8}, "stride describes"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(rv.InputError, match=message):
        rv.explain(**{"image": load_sample("scene"), "box": BOX} | arguments)


def test_a_plain_backbone_has_one_feature_level():
    result = rv.explain(load_sample("scene"), BOX)
    [level] = result.levels
    assert (level.stride, result.level) == (16, None)
    assert level.values is result.features


def test_untrained_features_have_no_prediction():
    with pytest.raises(rv.InputError, match='features="trained"'):
        rv.explain(load_sample("scene"), BOX, "resnet18").predict_classes()


def test_a_notebook_shows_the_result_as_its_figure(monkeypatch):
    monkeypatch.setattr(plotly.io.renderers, "default", "plotly_mimetype")  # as in Jupyter
    result = rv.explain(load_sample("cat"), BOX, grid=2)
    bundle = result._repr_mimebundle_(include=None, exclude=None)
    assert bundle["application/vnd.plotly.v1+json"]["data"] == json.loads(result.figure().to_json())["data"]
    with pytest.raises(rv.InputError, match="from 1 to 4"):
        result.figure(bin=5)


@pytest.mark.parametrize(
    "arguments",
    [
        {"backbone": "zf", "layer": "conv4", "method": "roi_align", "aligned": True, "resize": "torchvision"},
        {"backbone": [{"kernel": (1, 7), "stride": 8, "padding": "same"}], "grid": (2, 3)},
        {"features": np.random.default_rng(0).random((2, 10, 15)), "stride": 8},
    ],
    ids=["built-in", "layer table", "own features"],
)
def test_open_app_shows_the_same_values(arguments):
    result = rv.explain(load_sample("cat").pixels[:80, :120], (10.5, 9, 70, 61.25), **arguments)
    url = urlsplit(result.open_app(open_browser=False))
    assert dict(parse_qsl(url.query))["box"] == "10.5,9.0,70.0,61.25"
    session = ClientSession(find_server(url.path), token="tab", query=url.query)
    arrays = np.load(io.BytesIO(session.build_export("npz")))
    np.testing.assert_array_equal(arrays["values"], result.values)
