import math
import re
from dataclasses import replace

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis.proposals import find_proposals
from roi_viz.detection.iou import compute_box_iou
from roi_viz.detection.masks import paste_masks
from roi_viz.export.snapshot import BlockingSource
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import SourceImage
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import FeaturesRequest
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Labels
from tests.export.exporting import CONTEXT, ENVIRONMENT
from tests.pages.frame_builder import index_blocks, read_text, request_frame

BOX = (30, 40, 200, 400)


def request_tab(tab, query="channel=2"):
    return request_frame(f"page=detectors&tab={tab}&image=scene&{query}")


def read_labels(panel):
    (labels,) = (shape for shape in panel.shapes if isinstance(shape, Labels))
    return pytest.approx(list(map(float, labels.texts)), abs=0.0051)


@pytest.fixture(scope="module")
def features():
    return rv.explain(load_sample("scene"), BOX).features


@pytest.fixture(scope="module")
def detected():
    return rv.detect(load_sample("scene"))


def test_sppnet_shows_the_operators_vector(features):
    frame = request_tab("sppnet")
    expected = rv.spatial_pyramid_pool(features[None, 2:3], [[0, *BOX]], (1, 2, 3, 6), spatial_scale=1 / 16)
    assert expected[0].tolist() == read_labels(index_blocks(frame)["vector"])
    assert "a vector of 600" in read_text(frame.body)


def test_each_bin_of_rfcn_is_the_mean_of_its_own_channel(features):
    # The box covers the cells [2, 8) × [3, 12), so each bin has 3 rows and 2 columns.
    output = index_blocks(request_tab("rfcn", "box=32,48,128,192"))["output"]
    cells = features[:9, 3:12, 2:8].reshape(3, 3, 3, 3, 3, 2)
    assert [cells[row, column, row, :, column].mean() for row in range(3) for column in range(3)] == read_labels(output)


@pytest.mark.parametrize(("side", "level"), [(20, 2), (112, 3), (223, 3), (224, 4), (448, 5)])
def test_fpn_sends_a_box_to_its_level(side, level):
    frame = request_tab("fpn", f"pyramid=backbone&backbone=resnet18&box=0,0,{side},{side}")
    assert f"sends it to P{level}, where it is {side / 2**level:.1f} cells wide" in read_text(frame.body)
    assert [index_blocks(frame)[f"level-{each}"].background.area[2] for each in (2, 3, 4, 5)] == [200, 100, 50, 25]


@pytest.mark.parametrize(("pyramid", "boundary"), [("backbone", 112), ("backbone", 224), ("detector", 225)])
@pytest.mark.parametrize("offset", [-0.4, -0.04, -0.001, 0, 0.04])
def test_the_printed_fpn_formula_gives_the_printed_level(pyramid, boundary, offset):
    text = read_text(request_tab("fpn", f"pyramid={pyramid}&box=0,0,{boundary + offset},{boundary + offset}").body)
    base, side, scale, level = map(float, re.search(r"⌊(\d) \+ log₂\((\S+) / (\d+)\)⌋.*? to P(\d)", text).groups())
    assert math.floor(base + math.log2(side / scale)) == level


def test_fpn_shows_the_detectors_own_levels(detected):
    blocks = index_blocks(request_tab("fpn"))
    for name, values in detected.pyramid.maps.items():
        expected = Heatmap.from_plane(values.max(axis=0)).build_raster().pixels
        np.testing.assert_array_equal(blocks[f"level-{name[1]}"].background.pixels, expected)


def test_fpn_draws_a_map_for_each_stride_of_a_layer_table():
    blocks = index_blocks(request_tab("fpn", "backbone=custom&layers=a:conv:4:4,b:pool:2:2,c:pool:2:2"))
    assert [blocks[f"level-{level}"].background is not None for level in (2, 3, 4, 5)] == [True, True, True, False]


def test_a_box_that_equals_an_anchor_needs_no_correction(detected):
    index = detected.anchors.grids[2].get_cell_indices((5, 6))[1]
    box = ",".join(map(str, detected.anchors.boxes[index].astype(float) / detected.pyramid.resizing.factors))
    frame = request_tab("faster_rcnn", f"box={box}")
    assert "(0, 0, 0, 0)" in read_text(frame.body)
    expected = ["P4", "1.000", f"{detected.anchors.objectness[index]:.3f}"]
    assert index_blocks(frame)["anchor-iou"].rows[0].cells == expected


@pytest.mark.parametrize("box", [BOX, (574, 451, 597, 474), (700, 10, 800, 590), (296, 205, 544, 440)])
def test_the_best_anchor_is_the_one_that_training_makes_positive(detected, box):
    targets = detected.assign_anchor_targets([box])
    text = read_text(request_tab("faster_rcnn", f"box={','.join(map(str, box))}").body)
    assert f"IoU of {targets.ious.max():.3f}" in text
    assert ("best anchor is always positive" in text) == targets.is_promoted.any()


def test_mask_rcnn_pastes_the_detectors_own_mask(detected):
    found = detected.detect_object(BOX)
    (expected,) = paste_masks(found.mask[None], np.array([found.refined_box], np.float32), (600, 800))
    runs = index_blocks(request_tab("mask_rcnn"))["close-up"].shapes[0].points
    assert (runs[:, 2] - runs[:, 0]).prod(axis=1).sum() == pytest.approx(expected.sum())


@pytest.mark.parametrize("tab", ["rcnn", "sppnet", "fast_rcnn", "rfcn"])
def test_the_filters_do_not_pass_as_the_backbone(tab):
    source = BlockingSource(CONTEXT, ENVIRONMENT, includes_optional_inputs=True)
    frame = build_frame(FrameRequest(f"page=detectors&tab={tab}&image=cat&resize=none&backbone=zf"), source).frame
    assert "12 built-in filters stand in for ZF" in read_text(frame.body)
    assert "as long here" not in read_text(frame.body)
    assert "Backbone, once" not in [node.title for node in index_blocks(frame)["pipeline"].nodes]


@pytest.mark.parametrize("tab", ["faster_rcnn", "fpn", "mask_rcnn"])
def test_a_tab_of_the_detector_shows_its_geometry_without_a_server(tab):
    environment = replace(ENVIRONMENT, has_server=False)
    result = build_frame(FrameRequest(f"page=detectors&tab={tab}&image=scene"), BlockingSource(CONTEXT, environment))
    assert all(isinstance(request, FeaturesRequest) for request in result.requests)
    assert "errors" not in index_blocks(result.frame)
    if tab == "faster_rcnn":
        assert read_text(result.frame.body).split(". The")[0] == read_text(request_tab(tab).body).split(". The")[0]


@pytest.mark.weights
def test_rcnn_and_fast_rcnn_both_recognize_the_cup():
    expected = rv.explain(load_sample("coffee"), (177, 15, 398, 207), "resnet18", features="trained").predict_classes()
    source = BlockingSource(CONTEXT, replace(ENVIRONMENT, weights=["resnet18"]), includes_optional_inputs=True)
    blocks = index_blocks(build_frame(FrameRequest("page=detectors&tab=rcnn"), source).frame)
    assert blocks["crop-prediction"].bars[0].label == blocks["prediction"].bars[0].label == "espresso"
    assert blocks["prediction"].bars[0].fraction == pytest.approx(expected[0].probability, abs=1e-5)


@pytest.mark.parametrize(
    "name", ["coffee", *(pytest.param(name, marks=pytest.mark.slow) for name in ("scene", "rocket", "objects"))]
)
def test_the_first_proposals_include_the_samples_object(name):
    assert compute_box_iou(find_proposals(load_sample(name))[:15], np.array(SAMPLES[name].box)).max() > 0.7


@pytest.mark.parametrize("size", [(1, 1), (2, 900)])
def test_a_degenerate_image_gives_valid_proposals(size):
    proposals = find_proposals(SourceImage(np.zeros((*size, 3), np.uint8), size, ""))
    assert (proposals[:, 2:] > proposals[:, :2]).all()
    assert (proposals <= np.tile(size[::-1], 2)).all()


def test_any_proposal_can_be_chosen():
    query = "tab=proposals&image=cat&resize=none&backbone=zf&proposal_page=3"
    frame = request_frame(query, point=Point("proposal-32", 0, 0))
    assert "The box is proposal 32 of" in read_text(frame.body)
    assert "proposal_page" not in request_frame(query, changes={"proposal_page": "200"}).query
