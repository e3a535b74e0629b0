"""The pipeline's stages against `rv.detect`, and its links."""

import random
import re
from urllib.parse import parse_qsl

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.detection.selection import Outcome
from roi_viz.detection.tracing import trace_anchor
from roi_viz.export.snapshot import BlockingSource
from roi_viz.pages.detectors.parameters import STAGE_NAMES
from roi_viz.pages.detectors.requests import EVALUATED_SCENE_COUNT
from roi_viz.pages.frames import build_frame
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
from roi_viz.scene.blocks import Panel, iterate_blocks
from roi_viz.scene.serialization import serialize_json
from roi_viz.scene.text import Span, flatten_text
from tests.export.exporting import CONTEXT, ENVIRONMENT
from tests.pages.frame_builder import read_text, request_frame

PIPELINE = "page=detectors&tab=pipeline&image=generated"
SCENE = rv.generate_scene(0)


@pytest.fixture(scope="module")
def result():
    return rv.detect(SCENE.image)


def get_block(frame, block_id):
    return next(block for block in iterate_blocks(frame.body) if block.id == block_id)


def get_link(frame, text):
    paragraphs = [each for block in iterate_blocks(frame.body) for each in getattr(block, "paragraphs", ())]
    spans = [part for each in paragraphs if isinstance(each.text, tuple) for part in each.text]
    return next(span.changes for span in spans if isinstance(span, Span) and span.text == text)


def read_parameters(frame):
    assert frame.notices == []
    return dict(parse_qsl(frame.query))


def read_boxes(shape):
    return shape.points[:, [0, 2]].reshape(-1, 4)


def request_complete_frame(query):
    return build_frame(FrameRequest(query), BlockingSource(CONTEXT, ENVIRONMENT, includes_optional_inputs=True)).frame


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("page=detectors", {"tab": "pipeline", "image": "generated"}),
        ("page=detectors&stage=nms", {"tab": "pipeline", "stage": "nms"}),
        ("page=detectors&image=cat&backbone=zf&resize=none", {"tab": "rcnn", "image": "cat", "backbone": "zf"}),
        ("page=detectors&tab=sppnet", {"tab": "sppnet", "image": "coffee"}),
        (
            "tab=model&head=mask&model_method=roi_pool&box=1,2,90,80&channel=3",
            {"page": "detectors", "stage": "pooling", "head": "mask", "model_method": "roi_pool", "box": "1,2,90,80"},
        ),
        ("page=explore&tab=model&details=proposals", {"page": "detectors", "stage": "proposals"}),
    ],
)
def test_a_link_opens_its_view_and_stays_there_on_reload(query, expected):
    frame = request_frame(query, is_link=True)
    assert read_parameters(frame).items() >= expected.items()
    assert request_frame(frame.query).query == frame.query


def test_navigating_to_the_page_writes_the_tab():
    assert read_parameters(request_frame("image=cat", changes={"page": "detectors", "tab": ""}))["tab"] == "pipeline"


@pytest.mark.parametrize(
    "settings",
    [{}, {"nms_threshold": 0.95}, {"score_threshold": 0.999}, {"proposal_count": 7}, {"proposal_count": 300}],
    ids=str,
)
def test_the_overview_shows_what_detect_gives(settings):
    expected = rv.detect(rv.generate_scene(3, object_size=60).image, **settings)
    changes = {name: str(value) for name, value in settings.items()}
    frame = request_frame(f"{PIPELINE}&scene_seed=3&scene_object_size=60", changes=changes)
    np.testing.assert_allclose(read_boxes(get_block(frame, "image").shapes[1]), expected.boxes, atol=1e-3)
    counts = [int(node.shape.split()[0].replace(",", "")) for node in get_block(frame, "pipeline").nodes[1:]]
    names = "anchors top_anchors proposals proposals above_score_threshold above_score_threshold detections detections"
    assert counts == [expected.count_boxes()[name] for name in names.split()]


def test_fewer_proposals_run_no_network(result, monkeypatch):
    monkeypatch.setattr(result.networks, "run_head", None)
    assert len(result.rerun(proposal_count=5, nms_threshold=0.9).box_predictions.probabilities) == 5


@pytest.mark.parametrize(
    ("stage", "outcome", "expected_text", "expected_stage"),
    [
        ("proposals", Outcome.LOW_RANK, "as an anchor", "anchors"),
        ("proposals", Outcome.SUPPRESSED, "by NMS", "proposal_nms"),
        ("proposals", Outcome.OVER_LIMIT, "after NMS", "proposal_nms"),
        ("detections", Outcome.LOW_SCORE, "for its score", "classes"),
        ("detections", Outcome.SUPPRESSED, "by NMS", "nms"),
        ("detections", Outcome.KEPT, "kept", "nms"),
    ],
)
def test_every_stage_says_where_the_followed_box_ends(result, stage, outcome, expected_text, expected_stage):
    traces = (trace_anchor(result, index) for index in (0, *result.proposal_stage.anchor_indices))
    trace = next(each for each in traces if (each.stage, each.outcome) == (stage, outcome))
    for name in STAGE_NAMES[:-1]:
        frame = request_frame(f"{PIPELINE}&stage={name}&follow={trace.anchor_index}")
        assert get_link(frame, expected_text)["stage"] == expected_stage
    if outcome == Outcome.SUPPRESSED:
        box = trace.refined_box if trace.label else trace.regressed_box
        assert f"is {rv.box_iou([trace.suppressor_box], [box])[0, 0]:.3f}, above" in read_text(frame.body)
        step = request_frame(frame.query, changes=get_link(frame, expected_text))
        (row,) = (row for row in get_block(step, "ious").rows if row.is_highlighted)
        assert flatten_text(row.cells[2]) == "suppressed"


def test_the_steps_of_nms_suppress_what_nms_drops(result):
    texts = [read_text(request_frame(f"{PIPELINE}&stage=nms&nms_step={step}").body) for step in range(1, 6)]
    suppressed_count = sum(int(re.search(r"suppresses (\d+)", text)[1]) for text in texts)
    selection, passes = result.selection, result.selection.passes_score
    kept = rv.batched_nms(selection.boxes[passes], selection.scores[passes], selection.groups[passes], 0.5)
    assert (len(kept), suppressed_count) == (5, passes.sum() - 5)


@pytest.mark.parametrize("index", range(len(SCENE.boxes)))
def test_a_links_box_follows_its_objects_detection(index):
    frame = request_frame(f"{PIPELINE}&box={','.join(map(str, SCENE.boxes[index]))}")
    assert f"kept as {SCENE.class_names[SCENE.labels[index]]}" in read_text(frame.body)
    assert rv.box_iou(read_boxes(get_block(frame, "close-up").shapes[-1]), SCENE.boxes)[0, index] > 0.7


def test_a_click_follows_a_detection_and_its_proposal_opens_on_explore(result):
    x1, y1, _, y2 = result.boxes[2].tolist()
    frame = request_frame(PIPELINE, point=Point("image", x1, (y1 + y2) / 2))
    _, proposal, refined = map(read_boxes, get_block(frame, "close-up").shapes)
    np.testing.assert_allclose(refined[0], result.boxes[2], atol=1e-3)
    explored = request_frame(frame.query, changes=get_link(frame, "Open it on Explore"))
    assert get_block(explored, "image").background.key == get_block(frame, "image").background.key
    assert get_block(explored, "image").draggable.box == pytest.approx(proposal[0], abs=0.01)
    assert read_parameters(explored)["method"] == "roi_align"


def test_a_drawn_box_replaces_the_followed_one_in_the_heads(result):
    frame = request_frame(f"{PIPELINE}&stage=classes&follow=7", changes={"box": "200,150,420,330"})
    assert [(bar.label, bar.fraction) for bar in get_block(frame, "prediction").bars] == [
        (score.label, pytest.approx(score.probability)) for score in result.detect_object((200, 150, 420, 330)).scores
    ]


@pytest.mark.parametrize("targets", ["anchors", "proposals"])
def test_training_counts_follow_from_the_ious(result, targets):
    boxes = result.proposals if targets == "proposals" else result.pyramid.to_image_pixels(result.anchors.boxes)
    ious = rv.box_iou(boxes, SCENE.boxes)
    is_best = np.isclose(ious, ious.max(axis=0), rtol=0, atol=1e-7).any(axis=1)
    is_positive = ious.max(axis=1) >= 0.5 if targets == "proposals" else (ious.max(axis=1) >= 0.7) | is_best
    text = read_text(request_frame(f"{PIPELINE}&stage=training&targets={targets}").body)
    assert f"Positive: {is_positive.sum()}," in text


@pytest.mark.slow
def test_the_comparison_and_the_evaluation_show_the_ap_of_held_out_scenes():
    scenes = [rv.generate_scene(seed) for seed in range(EVALUATED_SCENE_COUNT)]
    rows = get_block(request_complete_frame(f"{PIPELINE}&stage=comparison"), "ap").rows
    for row, arguments in zip(rows, [(), (None, "roi_pool"), ("builtin_roi_pool",)], strict=True):
        results = [rv.detect(scene.image, *arguments) for scene in scenes]
        boxes, masks = (rv.evaluate_detections(scenes, results, iou_type) for iou_type in ("bbox", "segm"))
        assert row.cells[1:] == [f"{ap:.2f}" for ap in (boxes.ap, boxes.ap50, boxes.ap75, masks.ap)]
    frame = request_complete_frame(f"{PIPELINE}&stage=evaluation&detector=builtin_roi_pool&match_iou=0.75")
    assert f"the AP is {boxes.ap75:.2f} at an IoU of 0.75, and {boxes.ap:.2f}" in read_text(frame.body)


def test_a_photo_gets_the_offer_of_a_drawn_scene():
    frame = request_frame("page=detectors&tab=pipeline&image=coffee&box=1,1,50,50")
    assert "--model coco" in read_text(frame.body)
    opened = request_frame(frame.query, changes=get_link(frame, "Open a drawn scene"))
    assert "knows only drawn lighthouses" in read_text(opened.body)
    assert "box" not in read_parameters(opened)


@pytest.mark.parametrize("text", ["follow=12096", "follow_class=5", "proposal_count=301", "head=keypoint"])
def test_a_value_that_the_detector_lacks_gets_a_notice(text):
    frame = request_frame(f"{PIPELINE}&{text}", is_link=True)
    assert (len(frame.notices), frame.query) == (1, request_frame(PIPELINE).query)


@pytest.mark.parametrize("seed", range(6))
def test_random_actions_give_no_error(seed):
    rng, query = random.Random(seed), PIPELINE
    choices = {
        "image": ["generated", "cat", "scene"],
        "box": ["", "5,5,5,5", "300,300,20,20", "-900,-900,-800,-800", "-1e6,-1e6,1e6,1e6"],
        "score_threshold": ["", "0", "1"],
        "nms_threshold": ["", "0", "1"],
        "proposal_count": ["", "1", "300"],
        "model_method": ["", "roi_pool", "roi_align", "roi_align_aligned"],
        "detector": ["", "builtin_roi_pool"],
        "scene_object_size": ["", "16", "256"],
        "targets": ["anchors", "proposals"],
        "present": "01",
    }
    for stage in rng.sample(STAGE_NAMES, len(STAGE_NAMES)) * 2:
        changes = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.3}
        frame = request_frame(query, changes=changes | {"stage": stage})
        panel = rng.choice([each for each in iterate_blocks(frame.body) if isinstance(each, Panel)])
        if panel.pointer != "none":
            x1, y1, x2, y2 = panel.view
            frame = request_frame(frame.query, point=Point(panel.id, rng.uniform(x1, x2), rng.uniform(y1, y2)))
        assert "roi-error" not in serialize_json(frame)
        assert frame.notices == []
        query = frame.query


@pytest.mark.parametrize(("image", "expected"), [("coffee", "generated"), ("objects", "objects")])
def test_the_navigation_bar_replaces_only_the_landing_photo(image, expected):
    options = request_frame(f"image={image}").chrome.navigation.options
    changes = next(option.changes for option in options if option.value == "detectors")
    assert read_parameters(request_frame(f"image={image}", changes=changes))["image"] == expected


def test_a_box_on_the_sky_is_called_background():
    assert "Your box is background" in read_text(request_frame(f"{PIPELINE}&stage=classes&box=300,5,380,60").body)


def test_the_comparison_opens_without_a_zoom_and_marks_one():
    query = f"{PIPELINE}&box=300,5,380,60"
    changes = get_block(request_frame(query), "stage-comparison").changes
    assert not get_block(request_frame(query, changes=changes), "image").is_zoomed
    assert get_block(request_frame(f"{query}&stage=comparison"), "image").is_zoomed


def test_a_proposal_past_the_limit_names_its_low_objectness(result):
    stage = result.proposal_stage
    anchor = stage.anchor_indices[stage.selection.outcomes == Outcome.OVER_LIMIT][-1]
    text = read_text(request_frame(f"{PIPELINE}&follow={anchor}").body)
    assert f"its objectness is only {result.anchors.objectness[anchor]:.3f}" in text
