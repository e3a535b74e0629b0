import re
from dataclasses import replace

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis.proposals import find_proposals
from roi_viz.detection.iou import compute_box_iou
from roi_viz.export.snapshot import BlockingSource
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import SourceImage
from roi_viz.pages.frames import build_frame
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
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


def test_sppnet_shows_the_operators_vector(features):
    frame = request_tab("sppnet")
    expected = rv.spatial_pyramid_pool(features[None, 2:3], [[0, *BOX]], spatial_scale=1 / 16)
    assert expected[0].tolist() == read_labels(index_blocks(frame)["vector"])
    assert "a vector of 252" in read_text(frame.body)


def test_each_bin_of_rfcn_is_the_mean_of_its_own_channel(features):
    # The box covers the cells [2, 8) × [3, 12), so each bin has 3 rows and 2 columns.
    output = index_blocks(request_tab("rfcn", "box=32,48,128,192"))["output"]
    cells = features[:9, 3:12, 2:8].reshape(3, 3, 3, 3, 3, 2)
    assert [cells[row, column, row, :, column].mean() for row in range(3) for column in range(3)] == read_labels(output)


@pytest.mark.parametrize(("side", "level"), [(20, 2), (112, 3), (223, 3), (224, 4), (448, 5)])
def test_fpn_sends_a_box_to_its_level(side, level):
    frame = request_tab("fpn", f"backbone=resnet18&box=0,0,{side},{side}")
    assert f"sends it to P{level}, where it is {side / 2**level:.1f} cells wide" in read_text(frame.body)
    assert [index_blocks(frame)[f"level-{each}"].background.area[2] for each in (2, 3, 4, 5)] == [200, 100, 50, 25]


def test_fpn_draws_no_map_for_a_stride_that_the_backbone_lacks():
    assert index_blocks(request_tab("fpn"))["level-5"].background is None


def test_a_box_that_equals_an_anchor_needs_no_correction():
    text = read_text(request_tab("faster_rcnn", "box=72,72,328,328").body)
    assert "IoU of 1.00" in text
    assert "(0, 0, 0, 0)" in text
    assert "17,100 anchors" in text


def test_the_stand_in_mask_stays_inside_the_box_and_is_declared():
    frame = request_tab("mask_rcnn")
    points = index_blocks(frame)["mask"].shapes[0].points.reshape(-1, 2)
    assert (points >= np.subtract(BOX[:2], 1e-6)).all() and (points <= np.add(BOX[2:], 1e-6)).all()
    assert "no prediction" in read_text(frame.body)
    assert "24 px off" in read_text(frame.body)


def test_without_trained_weights_there_are_times_but_no_scores():
    source = BlockingSource(CONTEXT, ENVIRONMENT, includes_optional_inputs=True)
    frame = build_frame(FrameRequest("page=detectors&tab=rcnn&image=cat&resize=none&backbone=zf"), source).frame
    assert index_blocks(frame)["prediction"].bars == []
    assert re.search(
        r"takes [\d.]+ times as long here. Measured on this machine without a classifier", read_text(frame.body)
    )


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
