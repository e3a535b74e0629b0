"""The built-in detector, and the record of its stages."""

import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.detection import tracing
from roi_viz.detection.selection import Outcome
from roi_viz.io.samples import load_sample
from roi_viz.models.detectors.builtin import BUILTIN_MODELS, NETWORK_NAMES, get_network_path
from roi_viz.ops.methods import METHODS

SCENE = rv.generate_scene(1)
SAMPLE_OBJECTS = {
    "lighthouse": (35, 42, 195, 400),
    "house": (296, 205, 544, 440),
    "tree": (586, 208, 762, 455),
    "car": (220, 478, 330, 544),
}


@pytest.fixture(scope="module")
def result():
    return rv.detect(SCENE.image)


def test_it_finds_the_four_objects_of_the_sample():
    result = rv.detect(load_sample("scene"), score_threshold=0.5)
    names = [result.class_names[label] for label in result.labels]
    assert sorted(names) == sorted(SAMPLE_OBJECTS)
    assert rv.box_iou(result.boxes, [SAMPLE_OBJECTS[name] for name in names]).diagonal().min() > 0.8
    assert result.masks.shape == (4, 600, 800) and result.class_names == SCENE.class_names


def test_roi_align_reaches_its_targets_and_beats_roi_pool_on_held_out_scenes():
    scenes = [rv.generate_scene(seed) for seed in range(500, 540)]

    def measure_aps(**options):
        results = [rv.detect(scene.image, **options) for scene in scenes]
        return np.array([rv.evaluate_detections(scenes, results, iou_type).ap for iou_type in ("bbox", "segm")])

    aps, retrained_aps = measure_aps(), measure_aps(model="builtin_roi_pool")
    assert (aps >= (0.75, 0.65)).all()
    assert (aps > retrained_aps).all() and (retrained_aps > measure_aps(method="roi_pool")).all()


@pytest.mark.parametrize("name", BUILTIN_MODELS)
def test_a_model_is_at_most_2_mb(name):
    assert sum(get_network_path(name, network).stat().st_size for network in NETWORK_NAMES) <= 2_000_000


def test_detection_needs_neither_pytorch_nor_scipy():
    code = (
        "import sys; sys.modules.update(torch=None, scipy=None); import roi_viz as rv;"
        "assert rv.detect(rv.generate_scene(0).image, proposal_count=600, proposal_nms_threshold=1).masks.any()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "changes",
    [{"nms_threshold": 0.95}, {"score_threshold": 1e-4}, {"proposal_count": 3}, {"proposal_nms_threshold": 0.1}]
    + [{"method": name} for name in METHODS if name != "roi_align"],
    ids=str,
)
def test_rerun_equals_a_new_run_without_running_the_backbone(result, changes, monkeypatch):
    expected = rv.detect(SCENE.image, **changes)
    for name in ("compute_pyramid", "run_proposal_head"):
        monkeypatch.setattr(result.networks, name, None)
    rerun = result.rerun(**changes)
    for name in ("boxes", "scores", "labels", "masks", "proposals"):
        np.testing.assert_array_equal(getattr(rerun, name), getattr(expected, name))
    assert not np.array_equal(rerun.boxes, result.boxes)
    np.testing.assert_array_equal(rerun.rerun(**dict.fromkeys(changes)).boxes, result.boxes)


@pytest.mark.parametrize(
    "settings", [{"score_threshold": 1}, {"proposal_score_threshold": 1, "min_proposal_size": 999}]
)
def test_no_detections(settings):
    result = rv.detect(SCENE.image, **settings)
    assert (result.boxes.shape, result.masks.shape) == ((0, 4), (0, 384, 512))
    assert rv.evaluate_detections(SCENE, result).ap == rv.evaluate_detections(SCENE, result, "segm").ap == 0


def test_nbytes_estimates_the_memory_that_a_result_keeps(result):
    tracemalloc.start()
    result = rv.detect(SCENE.image)
    assert result.masks.any() and result.anchors.boxes.any()
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.nbytes == pytest.approx(retained_bytes, rel=0.25)


def test_every_anchor_ends_somewhere_and_the_counts_agree(result):
    result = result.rerun(proposal_count=30, max_detections=2)
    counts, top_anchors = result.count_boxes(), result.proposal_stage.anchor_indices
    assert counts["anchors"] == 3 * (48 * 64 + 24 * 32 + 12 * 16) and counts["class_boxes"] == 30 * 4
    traces = [tracing.trace_anchor(result, index) for index in top_anchors]
    ends = Counter((trace.stage, trace.outcome) for trace in traces)
    assert ends["detections", Outcome.KEPT] == counts["detections"] == 2
    assert ends["proposals", Outcome.OVER_LIMIT] == counts["after_proposal_nms"] - 30 > 0
    assert ends["proposals", Outcome.SUPPRESSED] == counts["top_anchors"] - counts["after_proposal_nms"] > 0
    assert ends["detections", Outcome.SUPPRESSED] and ends["detections", Outcome.OVER_LIMIT]
    for trace in traces:
        if trace.outcome == Outcome.SUPPRESSED:
            box, threshold = (trace.regressed_box, 0.7) if trace.stage == "proposals" else (trace.refined_box, 0.5)
            assert threshold < trace.suppressor_iou == pytest.approx(rv.box_iou([box], [trace.suppressor_box]).item())
    worst = tracing.trace_anchor(result, result.anchors.logits.argmin())
    assert (worst.outcome, worst.proposal_index) == (Outcome.LOW_RANK, None)


def test_a_detection_leads_back_to_its_anchor_and_its_proposal_gives_it_again(result):
    trace = tracing.trace_detection(result, 1)
    assert (trace.detection_index, trace.label, trace.score) == (1, result.labels[1], result.scores[1])
    np.testing.assert_allclose(trace.regressed_box, result.proposals[trace.proposal_index], atol=1e-4)
    level, grid = [item for item in enumerate(result.anchors.grids) if item[1].start <= trace.anchor_index][-1]
    row, column, anchor = grid.locate_anchors(trace.anchor_index)
    assert grid.get_cell_indices((row, column))[anchor] == trace.anchor_index
    assert result.anchors.get_objectness_map(level)[row, column, anchor] == trace.objectness
    other_class = tracing.trace_proposal(result, trace.proposal_index, trace.label % 4 + 1)
    assert other_class.outcome == Outcome.LOW_SCORE

    detection = result.detect_object(trace.regressed_box)
    assert detection.object_class.index == trace.label
    np.testing.assert_allclose(detection.refined_box, result.boxes[1], atol=1e-3)
    np.testing.assert_allclose(detection.mask, result.mask_predictions.probabilities[1], atol=1e-3)


@pytest.mark.parametrize("box", [(5, 5, 5, 5), (-900, -900, -800, -800), (0, 0, 1e6, 1e6)])
def test_any_drawn_box_gets_scores(result, box):
    assert sum(score.probability for score in result.detect_object(box).scores) == pytest.approx(1)


def test_a_drawn_box_may_have_its_corners_in_any_order(result):
    assert (
        result.detect_object((200, 90, 100, 190)).refined_box == result.detect_object((100, 90, 200, 190)).refined_box
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (900, 40)])
def test_any_image_size_runs(size):
    assert rv.detect(np.zeros((*size, 3), np.uint8), score_threshold=0).masks.shape[1:] == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "yolo"}, "Choose one of: builtin, builtin_roi_pool, coco"),
        ({"model": 3}, "not of type int"),
        ({"method": "nearest"}, "Unknown method"),
        ({"threshold": 0.5}, "Unknown setting 'threshold'"),
        ({"score_threshold": 50}, "score_threshold must be a number from 0 to 1"),
        ({"proposal_count": 0}, "proposal_count must be an integer from 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(rv.InputError, match=message):
        rv.detect(SCENE.image, **options)
