"""A user's model in the app's pages, without a server or a browser."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from onnx.helper import make_node

import roi_viz as rv
from roi_viz.export.snapshot import BlockingSource
from roi_viz.io.samples import load_sample
from roi_viz.pages.detectors.parameters import STAGE_NAMES
from roi_viz.pages.frames import build_frame, read_state
from roi_viz.pages.overlays import list_mask_boxes
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
from roi_viz.pages.registry import PAGES
from roi_viz.pages.sources import get_backbone
from roi_viz.resolvers.user_model import load_user_model
from roi_viz.scene.blocks import iterate_blocks
from roi_viz.scene.serialization import serialize_json
from tests.export.exporting import ENVIRONMENT, LocalContext
from tests.models.adapters.onnx_models import make_stem, save_branching_model, save_model
from tests.pages.frame_builder import index_blocks, read_text

DETECTORS = "tests.models.adapters.detectors"
DETECTOR_QUERY = "image=cat&backbone=model&tab=model&box=100,30,190,120"
DETECTOR_TABS = ["tab=faster_rcnn", "tab=fpn", "tab=mask_rcnn"]
MODEL_VIEWS = [
    f"page={page.name}&tab={tab.name}"
    for page in PAGES.values()
    for tab in page.tabs
    if page.name in ("explore", "quantization", "field") and tab.name != "ablation"
]


def create_source(*arguments):
    context = LocalContext()
    context.user_model = load_user_model(*arguments)
    return BlockingSource(context, replace(ENVIRONMENT, model=context.user_model.description), True)


@cache
def get_detector_source(name="create_mask_rcnn"):
    return create_source(f"{DETECTORS}:{name}")


def request_frame(source, query, **fields):
    frame = build_frame(FrameRequest(query, **fields), source).frame
    serialize_json(frame)
    assert not frame.notices
    return frame


def test_start_up_options_set_the_layer_and_the_preprocessing(tmp_path):
    source = create_source(str(save_branching_model(tmp_path / "net.onnx")), "stem", "unit")
    frame = request_frame(source, "image=cat&resize=none")
    assert "150 rows × 226 columns" in read_text(frame.body)
    assert "Preprocessing: unit" in read_text(frame.chrome.toolbar)
    assert "76 rows × 114 columns" in read_text(request_frame(source, "image=cat&resize=none&layer=pool").body)


def test_pages_get_the_geometry_of_the_states_layer(tmp_path):
    environment = create_source(save_branching_model(tmp_path / "net.onnx")).environment
    states = [read_state(f"layer={layer}", environment) for layer in ("", "stem", "absent")]
    assert [(get_backbone(state, environment).stride, len(errors)) for state, errors in states] == [
        (4, 0),
        (2, 0),
        (4, 1),
    ]


@pytest.mark.parametrize("view", MODEL_VIEWS)
def test_every_view_takes_a_model_with_an_unknown_receptive_field(tmp_path, view):
    path = save_model(tmp_path / "net.onnx", [make_stem(), make_node("CumSum", ["a", "axis"], ["b"])], axis=3)
    assert "errors" not in index_blocks(request_frame(create_source(path), f"image=cat&resize=none&{view}"))


def test_a_model_without_default_preprocessing_stops_the_start_up(tmp_path):
    path = save_model(tmp_path / "net.onnx", [make_node("Mul", ["x", "x"], ["s"]), make_stem("s")])
    with pytest.raises(rv.InputError, match="--preprocess"):
        load_user_model(str(path))


@pytest.mark.parametrize(
    ("reference", "code", "message"),
    [
        ("absent_module:load", "", "ModuleNotFoundError: No module named 'absent_module'"),
        ("factory_a:absent", "", "AttributeError"),
        ("factory_b:load", "def load(): raise OSError('no checkpoint')", "OSError: no checkpoint"),
        ("factory_c:load", "def load(): pass", "must be a torch.nn.Module.*None"),
        ("factory_d:load", "raise ModuleNotFoundError(name='torch')", "needs PyTorch"),
        ("factory_e.py:load", "", "package.module:function"),
        ("factory_f", "", "package.module:function"),
        ("weights.pt", "", "package.module:function"),
    ],
)
def test_invalid_factories(tmp_path, monkeypatch, reference, code, message):
    if reference.startswith("factory"):
        (tmp_path / f"{reference[:9]}.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(rv.InputError, match=message):
        load_user_model(reference)


def test_mask_runs_cover_the_foreground():
    mask = np.array([[0.9, 0.6, 0.1, 0.5], [0, 0, 0, 0]])
    assert list_mask_boxes(mask >= 0.5, (10, 20, 50, 40)).tolist() == [[10, 20, 30, 30], [40, 20, 50, 30]]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", {}),
        ("&head=mask", {"head": "mask"}),
        ("&model_method=roi_pool", {"method": "roi_pool"}),
        ("&model_method=roi_align_aligned", {"aligned": True}),
    ],
)
def test_the_detector_view_shows_what_explain_detector_gives(query, options):
    source = get_detector_source()
    frame = request_frame(source, DETECTOR_QUERY + query)
    result = rv.explain_detector(
        source.context.user_model.adapter.module, load_sample("cat"), (100, 30, 190, 120), **options
    )
    blocks, detection = index_blocks(frame), result.detect_object()
    assert blocks["map"].title.endswith("P3")
    assert blocks["output"].background.pixels.shape[:2] == result.grid
    bars = index_blocks(request_frame(source, frame.query, changes={"stage": "classes"}))["prediction"].bars
    assert [(bar.label, bar.fraction) for bar in bars] == [
        (score.label, pytest.approx(score.probability)) for score in detection.scores
    ]
    image_panel = next(block for block in iterate_blocks(frame.body) if block.id == "image")
    np.testing.assert_allclose(image_panel.shapes[-2].points[0, [0, 2]].ravel(), detection.refined_box, atol=1e-3)
    assert ("changes the pooled values by" in read_text(frame.body)) == ("model_method" in query)
    explore_link = blocks["conclusion"].paragraphs[1].text[-1]
    explored = index_blocks(request_frame(source, frame.query, changes=explore_link.changes))
    np.testing.assert_array_equal(explored["output"].background.pixels, blocks["output"].background.pixels)


@pytest.mark.torch
@pytest.mark.parametrize(("name", "expected"), [("create_patch_rcnn", True), ("create_single_level_rcnn", False)])
def test_the_detector_view_reports_a_scale_that_differs_from_the_stride(name, expected):
    text = read_text(request_frame(get_detector_source(name), DETECTOR_QUERY).body)
    assert ("by 16, but this map has stride 14" in text) == ("but this map has stride" in text) == expected


@pytest.mark.torch
@pytest.mark.parametrize("name", ["create_mask_rcnn", "create_keypoint_rcnn", "create_single_level_rcnn"])
@pytest.mark.parametrize("view", [*(f"stage={name}" for name in STAGE_NAMES[:-2]), *DETECTOR_TABS])
def test_the_detectors_page_shows_the_loaded_model(name, view):
    frame = request_frame(get_detector_source(name), f"page=detectors&image=cat&{view}")
    assert "errors" not in index_blocks(frame)
    assert "built-in" not in read_text(frame.body)


@pytest.mark.torch
@pytest.mark.parametrize("name", ["create_mask_rcnn", "create_keypoint_rcnn", "create_single_level_rcnn"])
@pytest.mark.parametrize("box", ["5,5,5,5", "200,200,20,20", "-900,-900,-800,-800", "-1e6,-1e6,1e6,1e6"])
def test_the_detector_view_takes_any_box(name, box):
    for stage in STAGE_NAMES[:-2]:
        query = f"{DETECTOR_QUERY}&box={box}&model_method=sppnet"
        blocks = index_blocks(request_frame(get_detector_source(name), query, changes={"stage": stage}))
        assert "errors" not in blocks
        assert stage != "classes" or blocks["prediction"].bars


@pytest.mark.torch
@pytest.mark.parametrize("view", MODEL_VIEWS)
def test_every_view_takes_a_detector(view):
    assert "errors" not in index_blocks(request_frame(get_detector_source(), f"image=cat&backbone=model&{view}"))


@pytest.mark.torch
def test_the_audit_starts_from_the_detectors_own_pooler_and_opens_its_own_levels():
    source = get_detector_source()
    frame = request_frame(source, request_frame(source, "").query, changes={"page": "quantization", "tab": "audit"})
    assert "Settings: RoIAlign · 2 × 2 samples · grid 7 × 7 · FPN" in read_text(frame.body)
    opened, _ = read_state(request_frame(source, frame.query, point=Point("worst-0", 0, 0)).query, source.environment)
    backbone = get_backbone(opened, source.environment)
    assert (backbone.name, backbone.stride) == ("model", 4)
