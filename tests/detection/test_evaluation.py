import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roi_viz as rv
from roi_viz.detection import overlaps
from tests.detection.coco_reference import create_random_dataset, evaluate_with_pycocotools, prepare_evaluator

OBJECTS = {"boxes": [[0, 0, 10, 10], [20, 20, 60, 60], [100, 0, 110, 10]], "labels": ["cat"] * 3}
PREDICTIONS = {
    "boxes": [[0, 0, 10, 10], [0, 0, 10, 9], [20, 20, 60, 45]],
    "labels": ["cat"] * 3,
    "scores": [0.9, 0.8, 0.7],
}


def assert_equals_pycocotools(scenes, results, iou_type="bbox"):
    evaluation = rv.evaluate_detections(scenes, results, iou_type)
    actual = [evaluation.ap, evaluation.ap50, evaluation.ap75, *evaluation.by_size.values()]
    expected = evaluate_with_pycocotools(prepare_evaluator(scenes, results, iou_type))
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@given(st.integers(0, 2**32), st.sampled_from([0, 8, 30, 230]), st.sampled_from([None, 16]), st.booleans())
def test_box_ap_equals_pycocotools(seed, prediction_count, grid_step, has_crowds):
    rng = np.random.default_rng(seed)
    scenes, results = create_random_dataset(rng, 3, prediction_count, 2, grid_step)
    for scene in scenes if has_crowds else ():
        count = len(scene["boxes"])
        scene |= {"iscrowd": (rng.random(count) < 0.2).astype(int), "area": rng.uniform(0, 120, count) ** 2}
    assert_equals_pycocotools(scenes, results)


def test_pairs_in_many_chunks_give_the_same_ap(monkeypatch):
    monkeypatch.setattr(overlaps, "MAX_CHUNK_PAIRS", 7)
    assert_equals_pycocotools(*create_random_dataset(np.random.default_rng(0), 5, 30, 2))


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_the_builtin_detectors_ap_equals_pycocotools(iou_type):
    scenes = [rv.generate_scene(seed) for seed in range(6)]
    results = [rv.detect(scene.image, method="roi_pool") for scene in scenes]
    records = [{name: getattr(result, name) for name in ("boxes", "labels", "scores", "masks")} for result in results]
    assert_equals_pycocotools(list(map(vars, scenes)), records, iou_type)
    expected = rv.evaluate_detections(list(map(vars, scenes)), records, iou_type).by_class
    assert rv.evaluate_detections(scenes, results, iou_type).by_class == expected


def test_matches_and_curve_of_a_worked_example():
    evaluation = rv.evaluate_detections(OBJECTS, PREDICTIONS)
    matches, curve = evaluation.get_matches(0.5), evaluation.get_curves(0.5)["cat"]
    assert (matches.object_indices.tolist(), matches.prediction_indices.tolist()) == ([0, -1, 1], [0, 2, -1])
    assert evaluation.get_matches(0.65).object_indices.tolist() == [0, -1, -1]  # the last IoU is 0.625
    assert evaluation.get_matches(0.5, "small").is_counted.tolist() == [True, True, False]
    assert (*curve.recall, *curve.precision) == pytest.approx([1 / 3, 1 / 3, 2 / 3, 1, 1 / 2, 2 / 3])
    assert evaluation.ap50 == curve.ap == pytest.approx((34 + 33 * 2 / 3) / 101)
    assert np.isnan(evaluation.by_size["large"]) and np.isnan(rv.evaluate_detections([], []).ap)


def save_coco_file(path, records, suffix):
    annotations = [
        {"image_id": index, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])]}
        for index, record in enumerate(records)
        for box, label in zip(record["boxes"], record["labels"], strict=True)
    ]
    document = {
        "images": [{"id": index, "file_name": f"image{index}{suffix}"} for index in range(len(records))],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": annotations,
    }
    path.write_text(json.dumps(document))
    return path


def test_loaded_boxes_are_paired_by_image_name_and_class_name(tmp_path):
    scenes, results = create_random_dataset(np.random.default_rng(1), 6, 20, 2)
    scenes[2] = {"boxes": np.empty((0, 4)), "labels": []}  # its predictions are false positives
    expected = evaluate_with_pycocotools(prepare_evaluator(scenes, results, "bbox"))[0]
    objects = rv.load_boxes(save_coco_file(tmp_path / "labels.json", scenes, ".jpg"))
    predictions = rv.load_boxes(save_coco_file(tmp_path / "predictions.json", results, ""))
    scores = np.concatenate([result["scores"] for result in results])
    assert rv.evaluate_detections(objects, predictions, scores=scores).ap == pytest.approx(expected)

    names = {"class_names": ["background", "cat", "dog"]}
    by_name = {f"image{index}.jpg": results[index] | names for index in reversed(range(6))}
    assert rv.evaluate_detections(objects, by_name).ap == pytest.approx(expected)
    with pytest.raises(rv.InputError, match="paired by image name"):
        rv.evaluate_detections(objects, results)
    with pytest.raises(rv.InputError, match="no class in common"):
        rv.evaluate_detections(objects, {"image0.jpg": results[0]})


def test_image_names_pair_up_if_only_some_have_their_directory():
    scenes, results = {"a.jpg": OBJECTS, "b.jpg": OBJECTS}, {"a.jpg": PREDICTIONS, "val\\b.jpg": PREDICTIONS}
    assert rv.evaluate_detections(scenes, results).ap == pytest.approx(rv.evaluate_detections(OBJECTS, PREDICTIONS).ap)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([OBJECTS], [PREDICTIONS] * 2), "scenes has 1 images but results has 2"),
        ((OBJECTS, OBJECTS), "results has no scores"),
        (("labels.json", PREDICTIONS), "load_boxes"),
        ((OBJECTS, PREDICTIONS | {"labels": ["cat"]}), r"results\[0\].labels must hold one value"),
        (({"a": OBJECTS}, {"b": PREDICTIONS}), "no image name in common"),
        ((OBJECTS, PREDICTIONS, "segm"), "needs K×H×W masks"),
        ((OBJECTS | {"masks": np.ones((3, 2, 4))}, PREDICTIONS | {"masks": np.ones((3, 4, 2))}, "segm"), "the size"),
        ((OBJECTS, PREDICTIONS, "mask"), "Unknown iou_type"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(rv.InputError, match=message):
        rv.evaluate_detections(*arguments)
