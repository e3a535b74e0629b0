import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

import roi_viz as rv
from roi_viz.io.samples import load_sample
from tests.models.adapters.onnx_models import make_stem, save_branching_model, save_model

BOX = (3, 4, 200, 400)
IMAGE = np.random.default_rng(0).integers(0, 256, (45, 50, 3), np.uint8)
MEAN, STD = np.float32([[[[0.485]], [[0.456]], [[0.406]]], [[[0.229]], [[0.224]], [[0.225]]]])


def compute_features(model, image=IMAGE, **options):
    return rv.explain(image, BOX, model, resize="none", **options).features


def measure_field(backbone, size, cell):
    """Return the box of the pixels whose change reaches `cell`."""
    white = np.full((*size, 3), 255, np.uint8)
    expected = compute_features(backbone, white)[:, *cell]

    def affects_cell(*index):
        changed = white.copy()
        changed[index] = 150
        return not np.array_equal(compute_features(backbone, changed)[:, *cell], expected)

    rows = [y for y in range(size[0]) if affects_cell(y)]
    columns = [x for x in range(size[1]) if affects_cell(slice(None), x)]
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def test_geometry_is_what_the_model_does(path):
    backbone = rv.backbone(save_branching_model(path))
    assert (backbone.layer, backbone.stride, backbone.receptive_field) == ("pool", 4, 17)
    assert compute_features(backbone).shape == (5, *backbone.output_size(45, 50))
    assert rv.receptive_field(backbone, (5, 6)).box == measure_field(backbone, (45, 50), (5, 6))


def test_layer_by_node_or_by_tensor(path):
    name = str(save_branching_model(path))
    assert rv.backbone(name, "wide").key == rv.backbone(name, "c").key != rv.backbone(name, "dilated").key
    assert rv.explain(load_sample("scene"), BOX, name, "stem").features.shape == (4, 300, 400)
    with pytest.raises(rv.InputError, match=r"Unknown layer 'tail'.*stem, middle"):
        rv.backbone(name, "tail")
    with pytest.raises(rv.InputError, match=r"'head' gives a tensor of shape 1×5×1×1.*pool"):
        rv.backbone(name, "head")


def make_resize(mode, coordinates):
    options = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    return make_node("Resize", ["b", "", "scales"], ["c"], **options)


SECOND_STRIDE = make_node("Conv", ["a", "w4"], ["b"], strides=[2, 2], pads=[1] * 4)
LATERAL_SUM = make_node("Add", ["a", "c"], ["d"])
LOCAL_GRAPHS = {
    "same upper": [make_node("Conv", ["a", "w5"], ["b"], strides=[2, 2], auto_pad="SAME_UPPER")],
    "same lower": [make_node("Conv", ["a", "w4"], ["b"], strides=[2, 2], auto_pad="SAME_LOWER")],
    "nearest": [SECOND_STRIDE, make_resize("nearest", "asymmetric")],
    "pyramid": [SECOND_STRIDE, make_resize("linear", "half_pixel"), LATERAL_SUM],
    "transposed": [SECOND_STRIDE, make_node("ConvTranspose", ["b", "w5"], ["c"], strides=[2, 2], pads=[1] * 4)],
    "channel last": [SECOND_STRIDE, make_node("Transpose", ["b"], ["c"], perm=[0, 2, 3, 1])],
    "rows and columns exchanged": [
        make_node("Transpose", ["a"], ["b"], perm=[0, 1, 3, 2]),
        make_node("Conv", ["b", "w2"], ["c"], pads=[0, 3, 0, 3]),
    ],
}


@pytest.mark.parametrize("name", LOCAL_GRAPHS)
@pytest.mark.parametrize(("size", "cell"), [((32, 36), (4, 5)), ((31, 35), (5, 4))])
def test_derived_field_equals_the_measured_field(path, name, size, cell):
    save_model(path, [make_stem(), *LOCAL_GRAPHS[name]], scales=np.float32([1, 1, 2, 2]))
    result = rv.explain(np.zeros((*size, 3), np.uint8), BOX, path, resize="none")
    assert result.backbone.receptive_field_note == ""
    assert rv.receptive_field(result.backbone, cell).box == measure_field(result.backbone, size, cell)
    paths = rv.receptive_field(result.backbone, cell).paths(*size)
    x1, y1, x2, y2 = rv.receptive_field(result.backbone, cell).box
    assert paths[y1:y2, x1:x2].sum() == pytest.approx(1)
    assert paths[y1, x1:x2].any()


@pytest.mark.parametrize("name", ["same upper", "nearest", "transposed"])
def test_output_size_at_other_input_sizes(path, name):
    backbone = rv.backbone(save_model(path, [make_stem(), *LOCAL_GRAPHS[name]], scales=np.float32([1, 1, 2, 2])))
    for size in [(17, 18), (19, 20), (41, 103)]:
        assert backbone.output_size(*size) == compute_features(backbone, np.zeros((*size, 3), np.uint8)).shape[1:]


def test_squeeze_and_excitation_gives_a_local_field_with_a_note(path):
    gate = [make_node("GlobalAveragePool", ["a"], ["b"]), make_node("Sigmoid", ["b"], ["c"])]
    backbone = rv.backbone(save_model(path, [make_stem(), *gate, make_node("Mul", ["a", "c"], ["d"], "gate")]))
    assert (backbone.stride, backbone.receptive_field) == (2, 3)
    assert "squeeze-and-excitation or normalization, first in gate" in backbone.receptive_field_note


def test_an_operator_of_unknown_geometry_gives_features_but_no_field(path):
    nodes = [make_stem(), make_node("CumSum", ["a", "axis"], ["b"], "sums")]
    result = rv.explain(IMAGE, BOX, save_model(path, nodes, axis=3), resize="none")
    np.testing.assert_allclose(result.features, compute_features(path, layer="stem").cumsum(2), atol=1e-3)
    assert (result.backbone.stride, result.backbone.receptive_field) == (2, None)
    with pytest.raises(rv.InputError, match=r"unknown.*through sums"):
        rv.receptive_field(result.backbone)


def test_tokens_of_a_fixed_size_model_are_laid_out_on_their_grid(path):
    nodes = [
        make_stem(),
        make_node("Reshape", ["a", "shape"], ["b"]),
        make_node("Transpose", ["b"], ["c"], perm=[0, 2, 1]),
        make_node("Concat", ["c", "class_token"], ["d"], "tokens", axis=1),
        make_node("Transpose", ["d"], ["keys"], perm=[0, 2, 1]),
        make_node("MatMul", ["d", "keys"], ["scores"], "attention"),
        make_node("Softmax", ["scores"], ["weights"]),
        make_node("MatMul", ["weights", "d"], ["e"]),
    ]
    save_model(path, nodes, shape=np.array([1, 4, 256]), class_token=np.ones((1, 1, 4), np.float32))
    image = IMAGE[:32, :32]
    np.testing.assert_array_equal(
        compute_features(path, image, layer="tokens"), compute_features(path, image, layer="a")
    )
    result = rv.explain(IMAGE, (0, 0, 25, 45), path)
    assert (result.features.shape, result.cells) == ((4, 16, 16), (0, 0, 8, 16))
    assert result.backbone.receptive_field is None
    assert "global: from attention on" in result.backbone.receptive_field_note
    with pytest.raises(rv.InputError, match="takes only 32×32 inputs, but the resize rule gives 45×50"):
        compute_features(path)


def test_a_model_that_normalizes_its_input_is_not_normalized_twice(path, tmp_path):
    nodes = [make_node("Sub", ["x", "mean"], ["s"]), make_node("Div", ["s", "std"], ["t"]), make_stem("t")]
    save_model(path, nodes, mean=MEAN, std=STD)
    with pytest.raises(rv.InputError, match=r"arithmetic on its input.*preprocess \(--preprocess"):
        compute_features(path)
    expected = compute_features(save_model(tmp_path / "plain.onnx", [make_stem()]))
    np.testing.assert_allclose(compute_features(path, preprocess="unit"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("preprocess", "convert"),
    [
        (None, lambda pixels: (pixels / 255 - MEAN) / STD),
        ("unit", lambda pixels: pixels / 255),
        ("symmetric", lambda pixels: pixels / 127.5 - 1),
        ("raw", lambda pixels: pixels),
        ("raw_bgr", lambda pixels: pixels[::-1]),
        ("caffe", lambda pixels: pixels[::-1] - np.reshape([103.939, 116.779, 123.68], (3, 1, 1))),
        (((0.1, 0.2, 0.3), 2), lambda pixels: (pixels / 255 - np.reshape([0.1, 0.2, 0.3], (3, 1, 1))) / 2),
    ],
)
def test_preprocess_sets_the_network_input(path, preprocess, convert):
    features = compute_features(save_model(path, [make_node("Identity", ["x"], ["y"])]), preprocess=preprocess)
    np.testing.assert_allclose(features, convert(IMAGE.transpose(2, 0, 1)), atol=1e-4)


@pytest.mark.parametrize("preprocess", ["bgr", 3, ((0, 0), (1, 1)), (0, 0), (np.nan, 1), ("a", "b"), [], (0, 1e-60)])
def test_invalid_preprocess(path, preprocess):
    with pytest.raises(rv.InputError, match="preprocess"):
        rv.backbone(save_branching_model(path), preprocess=preprocess)


def test_float16_model(path, tmp_path):
    save_model(path, [make_stem()], input_type=TensorProto.FLOAT16, dtype=np.float16)
    expected = compute_features(save_model(tmp_path / "single.onnx", [make_stem()]))
    np.testing.assert_allclose(compute_features(path), expected, atol=0.03)


def test_channel_last_uint8_input(path, tmp_path):
    cast = make_node("Cast", ["x"], ["s"], to=TensorProto.FLOAT)
    nodes = [cast, make_node("Transpose", ["s"], ["t"], perm=[0, 3, 1, 2]), make_stem("t")]
    save_model(path, nodes, ("batch", 32, 32, 3), TensorProto.UINT8)
    with pytest.raises(rv.InputError, match="takes integers"):
        compute_features(path)
    expected = compute_features(save_model(tmp_path / "plain.onnx", [make_stem()]), preprocess="raw")
    np.testing.assert_allclose(compute_features(path, preprocess="raw"), expected, rtol=1e-5)


def test_an_unsupported_operator_is_named(path):
    save_branching_model(path, "Mystery", domain="vendor")
    for layer in (None, "joined"):
        with pytest.raises(rv.InputError, match=r"operator Mystery at middle.*stem"):
            rv.backbone(path, layer)
    assert compute_features(path, layer="stem").shape == (4, 23, 25)


def test_a_head_that_does_not_run_is_left_out(path):
    head = [make_node("GlobalMaxPool", ["a"], ["b"]), make_node("Reshape", ["b", "shape"], ["c"])]
    save_model(path, [make_stem(), *head], (8, 3, 32, 32), shape=np.array([8, 4]))
    assert compute_features(path).shape == (4, 23, 25)


@pytest.mark.parametrize("layer", [None, "stem", "absent"])
def test_an_unsupported_first_operator(path, layer):
    save_model(path, [make_node("Mystery", ["x"], ["s"], "first", domain="vendor"), make_stem("s")])
    with pytest.raises(rv.InputError, match="operator Mystery at first"):
        rv.backbone(path, layer)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ([make_stem()], {"input_shape": (1, 6, 32, 32)}, r"1, 3 or 4 channels.*\[1, 6, 32, 32\]"),
        ([make_stem()], {"input_type": TensorProto.INT64}, "must be float32"),
        ([make_stem("absent")], {}, "No layer"),
        ([make_node("Flatten", ["x"], ["a"]), make_node("Conv", ["a", "w1"], ["b"])], {}, "operator Conv at b"),
        ([make_node("Conv", ["x", "w4"], ["a"])], {}, "cannot run"),
        ([make_node("GlobalMaxPool", ["x"], ["a"])], {}, "No layer"),
        ([make_node("Log", ["x"], ["a"])], {}, "NaN"),
    ],
)
def test_unusable_models(path, nodes, options, message):
    with pytest.raises(rv.InputError, match=message):
        compute_features(save_model(path, nodes, **options))


def test_a_feature_map_past_the_limit_is_refused(path):
    save_model(path, [make_node("Conv", ["x", "wide"], ["a"])], wide=np.ones((128, 3, 1, 1), np.float32))
    with pytest.raises(rv.InputError, match="limit is 256 MB"):
        compute_features(path, np.zeros((1000, 1000, 3), np.uint8))


def test_a_file_that_is_not_a_model(tmp_path):
    for path in (tmp_path / "absent.onnx", tmp_path):
        with pytest.raises(rv.InputError, match="Cannot open"):
            rv.backbone(path)
    for content in (b"", b"hello there"):
        path = tmp_path / f"{len(content)}.onnx"
        path.write_bytes(content)
        with pytest.raises(rv.InputError, match=path.name):
            rv.backbone(path)


def test_a_changed_file_is_read_again(path):
    assert rv.backbone(save_model(path, [make_stem()])).stride == 2
    assert rv.backbone(save_branching_model(path)).stride == 4


@pytest.mark.torch
def test_an_onnx_model_does_not_import_pytorch(path):
    code = "import sys, roi_viz as rv; rv.backbone(sys.argv[1]); rv.explain_detector; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, save_branching_model(path)], check=True)
