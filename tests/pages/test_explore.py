import re
from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.samples import load_sample
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import Inputs, UploadInfo
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
from roi_viz.scene.shapes import Labels
from tests.export.exporting import ENVIRONMENT
from tests.pages.frame_builder import STANDARD_QUERY, index_blocks, read_text, request_frame

FIRST_ID, SECOND_ID, FEATURES_ID = "a" * 16, "b" * 16, "c" * 16


class PendingSource:
    """A host with three uploads, on which every input is still being computed."""

    environment = replace(
        ENVIRONMENT,
        uploads={
            FIRST_ID: UploadInfo("image", "first.png", (30, 40)),
            SECOND_ID: UploadInfo("image", "second.png", (50, 60)),
            FEATURES_ID: UploadInfo("features", "map.npy"),
        },
    )

    def get_inputs(self, requests):
        return Inputs(self.environment, progress=dict.fromkeys(requests, 0.5))


def request_pending_frame(query, **fields):
    return build_frame(FrameRequest(query, **fields), PendingSource()).frame


def get_parameters(frame):
    return dict(parse_qsl(frame.query))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "(30, 40, 200, 400) × 1/16 = (1.875, 2.5, 12.5, 25) → cells (2, 3, 13, 25)"),
        ("", "reads an area 192 px wide and 368 px high, 18 px off center"),
        ("", "Bin 10 covers 4 × 3 cells"),
        ("details=arithmetic", "Bin 10 has rows 6–9 and columns 5–7"),
        ("details=arithmetic", "IoU of 0.81 with the box, and its center is off by +13 px in x and +12 px in y"),
        ("overlays=field", "196 px wide on the image"),
        ("image=cat&box=10,20,30,40", "(10, 20, 30, 40) × 2 × 1/16 = (1.25, 2.5, 3.75, 5)"),
        ("box=200,400,30,40", "The corners are reversed"),
        ("box=100,100,103,103", "48 bins repeat"),
        ("box=700,100,924,400", "28 bins are empty"),
        ("method=roi_align", "is 11 px off center"),
        ("method=roi_align&aligned=1", "exactly that area"),
    ],
)
def test_sentences_hold_the_worked_examples_numbers(query, expected):
    assert expected in read_text(request_frame(f"{STANDARD_QUERY}&{query}").body)


@pytest.mark.parametrize("method", ["roi_pool", "roi_align", "precise"])
def test_the_output_panel_shows_the_librarys_values(method):
    output = index_blocks(request_frame(f"method={method}&channel=2&grid=3x4"))["output"]
    (labels,) = (shape for shape in output.shapes if isinstance(shape, Labels))
    expected = rv.explain(load_sample("scene"), (30, 40, 200, 400), method=method, grid=(3, 4)).values[2]
    assert list(map(float, labels.texts)) == pytest.approx(expected.ravel(), abs=0.0051)


def test_a_selected_sample_shows_its_area_weights_and_their_sum():
    # The box spans cells 2 to 4 on both axes, so sample 2 of bin 1 lies at x = 2.75, y = 2.25.
    query = "method=roi_align&sampling_ratio=2&box=32,32,64,64&grid=2x2&channel=2"
    frame = request_frame(query, point=Point("map", 3.3, 2.7))
    assert (get_parameters(frame)["bin"], get_parameters(frame)["sample"]) == ("1", "2")
    terms = re.findall(r"(\d\.\d\d)×([\d.]+)", read_text(frame.body))
    weights, values = np.array(terms, float).T
    assert weights == pytest.approx([0.1875, 0.5625, 0.0625, 0.1875], abs=0.0051)
    features = rv.explain(load_sample("scene"), (0, 0, 1, 1)).features
    assert values == pytest.approx(features[2, 2:4, 2:4].ravel(), abs=0.0051)


def test_dependent_settings_adjust_silently():
    frame = request_frame("bin=49&cell=70,90&layer=conv4_3", changes={"grid": "2x2", "layer": "conv5_3"})
    assert frame.notices == []
    assert (get_parameters(frame)["bin"], get_parameters(frame).get("cell")) == ("1", None)


def test_each_image_gets_its_own_box_back():
    frame = request_pending_frame(STANDARD_QUERY, changes={"box": "1,2,3,4"})
    frame = request_pending_frame(frame.query, attached_upload=FIRST_ID)
    assert "box" not in get_parameters(frame)
    frame = request_pending_frame(frame.query, changes={"box": "5,6,7,8"})
    assert get_parameters(request_pending_frame(frame.query, attached_upload=FIRST_ID))["box"] == "5,6,7,8"
    frame = request_pending_frame(frame.query, attached_upload=SECOND_ID)
    for image, expected_box in (("scene", "1,2,3,4"), (FIRST_ID, "5,6,7,8")):
        (option,) = (option for option in frame.chrome.toolbar.children[0].options if option.value == image)
        frame = request_pending_frame(frame.query, changes=option.changes)
        assert get_parameters(frame)["box"] == expected_box


def test_a_link_to_an_upload_waits_for_it_and_keeps_its_box():
    frame = request_pending_frame("image=upload&size=30x40&box=1,2,9,9")
    assert "does not hold" in frame.status[0]
    frame = request_pending_frame(frame.query, attached_upload=FIRST_ID)
    assert (frame.status, get_parameters(frame)["box"]) == ([], "1,2,9,9")


def test_own_features_are_named_when_the_image_changes_and_in_share():
    frame = request_pending_frame(STANDARD_QUERY, attached_upload=FEATURES_ID)
    assert "does not hold your uploaded files" in read_text(frame.chrome.actions)
    (notice,) = request_pending_frame(frame.query, attached_upload=FIRST_ID).notices
    assert "map.npy" in notice


def test_without_weights_the_landing_view_shows_the_filters_and_one_download_button():
    frame = request_frame("")
    assert "built-in filters" in read_text(frame.body)
    assert index_blocks(frame)["weights"].command == ("download_weights", "resnet18")
    assert get_parameters(frame)["features"] == "trained"
