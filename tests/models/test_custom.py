from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roi_viz as rv
from roi_viz.models.custom import format_layer_table, parse_layer_table
from roi_viz.models.filters import build_filter_weights


def test_a_released_link_keeps_its_meaning():
    backbone = parse_layer_table("stem:conv:7:2:3,pool:pool:3:2:1")
    assert (backbone.stride, backbone.receptive_field, backbone.output_size(600, 800)) == (4, 11, (150, 200))
    assert format_layer_table(backbone) == "stem:conv:7:2:3:1:floor,pool:pool:3:2:1:1:floor"


def test_oblong_kernels_and_a_dilation_of_64():
    backbone = rv.backbone([{"kernel": (1, 7), "padding": (0, 3)}, {"kernel": 3, "dilation": 64, "padding": "same"}])
    assert rv.receptive_field(backbone).box == (-67, -64, 68, 65)
    assert rv.explain(np.zeros((30, 40)), (0, 0, 9, 9), backbone, resize="none").features.shape == (12, 30, 40)
    text = format_layer_table(backbone)
    assert text == "conv1:conv:1x7:1:0x3:1:floor,conv2:conv:3:1:same:64:floor"
    assert parse_layer_table(text).key == backbone.key


@pytest.mark.parametrize("size", [(20, 20), (21, 22), (23, 25)])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (4, 1), (5, 3), (1, 2), (2, 4)])
def test_same_padding_equals_the_onnx_reference(size, kernel, stride):
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    rows = [{"kernel": kernel, "stride": stride, "padding": "same"}]
    result = rv.explain(pixels, (0, 0, 9, 9), rows, resize="none")
    node = helper.make_node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", strides=[stride] * 2)
    inputs = {"x": pixels.transpose(2, 0, 1)[None] / 255, "w": build_filter_weights(result.backbone)["conv1"][0][:1]}
    expected = ReferenceEvaluator(node).run(None, inputs)[0][0, 0]
    assert result.features[0].shape == expected.shape == rv.backbone(rows).output_size(*size)
    # The filters pad with the edge's values, so the border differs.
    np.testing.assert_allclose(result.features[0, 2:-2, 2:-2], expected[2:-2, 2:-2], atol=1e-5)
    x1, y1, x2, y2 = rv.receptive_field(result.backbone, (2, 2)).box
    assert (rv.receptive_field(rv.backbone(rows), (2, 2)).paths(*size)[y1:y2, x1:x2] > 0).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:conv:3:1:0:65", "dilation must be a whole number from 1 to 64"),
        ("a:conv:3:1:valid", "or same"),
        ("a:conv:3x", "kernel"),
        ("a:dense:3", "conv, pool"),
        ("a:conv:3:1x2", "stride 1 along y but 2 along x"),
        ("<b>:conv:3", "letters, digits"),
        ("", "kernel"),
    ],
)
def test_a_bad_table_is_named(text, message):
    with pytest.raises(rv.InputError, match=message):
        parse_layer_table(text)


CELLS = st.sampled_from(["", "1", "2", "3", " 7 ", "1x3", "same", "0", "-1", "٣", "1e9", "x", "ceil"])
ROWS = st.builds(lambda cells: ":".join(["", "conv", *cells]), st.lists(CELLS, min_size=1, max_size=5))


@given(st.lists(ROWS | st.text("conv:,1x \0é", max_size=8), min_size=1, max_size=2).map(",".join))
def test_any_text_is_refused_or_survives_formatting(text):
    backbone = None
    with suppress(rv.InputError):
        backbone = parse_layer_table(text)
    if backbone:
        assert parse_layer_table(format_layer_table(backbone)).key == backbone.key
