"""Scores, crowd regions, and the sides of rotated boxes."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import roi_viz as rv
from tests.io.annotations.files import build_coco, create_file, format_voc, write_files

KITTI_ROW = "Car 0 0 0 10 20 50 60 1 1 1 1 1 1 1"


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "0 .5 .5 .1 .1 .75", {"format": "yolo_box"}, [0.75]),
        ("a.txt", "0 .5 .5 .1 .1 .75 7", {}, [0.75]),
        ("a.txt", "0 .5 .5 .1 .1 7", {}, None),
        ("a.txt", "0 .75 .5 .5 .1 .1", {"format": "yolo_score_first"}, [0.75]),
        ("a.txt", "0 .1 .1 .5 .1 .5 .5 .75", {"format": "yolo_polygon"}, [0.75]),
        ("a.txt", "0 .1 .1 .5 .1 .5 .5", {"format": "yolo_polygon"}, None),
        ("a.txt", f"{KITTI_ROW} .75", {}, [0.75]),
        ("a.txt", KITTI_ROW, {}, None),
        ("a.csv", "x1;y1;x2;y2;Confidence\n1;2;30;40;0,750", {}, [0.75]),
        ("a.csv", "x1,y1,x2,y2,Gleason score\n1,2,30,40,7", {}, None),
        ("a.json", [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.75}], {}, [0.75]),
    ],
)
def test_scores_are_read(name, content, options, expected):
    boxes = rv.load_boxes(create_file(content, name), (100, 200), **options)
    assert (None if boxes.scores is None else boxes.scores.tolist(), boxes.predictions) == (expected, None)


def test_predictions_beside_labels_have_the_ap_of_pycocotools(tmp_path):
    rng = np.random.default_rng(0)
    bboxes = np.hstack([rng.uniform(0, 50, (30, 2)), rng.uniform(10, 40, (30, 2))])
    dataset = build_coco([*bboxes.tolist(), [100, 0, 100, 100]])
    for index, annotation in enumerate(dataset["annotations"]):
        annotation |= {"id": index + 1, "iscrowd": int(index == 30), "area": 400}
    keys = {key: dataset["annotations"][0][key] for key in ("image_id", "category_id")}
    predicted = [*(bboxes[:20] + rng.uniform(0, 2, (20, 4))).tolist(), [110, 10, 20, 20], [150, 50, 20, 20]]
    results = [keys | {"bbox": bbox, "score": (index + 1) / 30} for index, bbox in enumerate(predicted)]
    boxes = rv.load_boxes(write_files(tmp_path, {"labels.json": dataset, "results.json": results}))
    assert (len(boxes), len(boxes.predictions), len(boxes.crowds)) == (30, 22, 1)
    labels = COCO(tmp_path / "labels.json")
    labels.dataset["info"] = {}
    reference = COCOeval(labels, labels.loadRes(results), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    assert rv.evaluate_detections(boxes, boxes.predictions).ap == pytest.approx(reference.stats[0])


@pytest.mark.parametrize(("score", "label_count"), [(0.9, 1), (1, 2)])
def test_a_table_with_scores_holds_predictions_unless_all_are_one(tmp_path, score, label_count):
    x1 = 10 if label_count == 1 else 30  # predictions may equal the labels without a conflict of formats
    table = f"image,label,x1,y1,x2,y2,score\na.jpg,cat,{x1},10,50,50,{score}"
    write_files(tmp_path, {"a.xml": format_voc(("cat", (11, 11, 50, 50), "")), "b.csv": table})
    assert len(rv.load_boxes(tmp_path)) == label_count


# 50 by 10 pixels, along the direction (0.8, 0.6).
VERTICES = np.array([(30, 20), (70, 50), (64, 58), (24, 28)])
CVAT = '<annotations><version>1.1</version><image name="a" width="200" height="100">{}</image></annotations>'
PERCENTAGES = {
    "original_width": 200,
    "original_height": 100,
    "type": "polygonlabels",
    "from_name": "label",
    "value": {"polygonlabels": ["a"], "points": (VERTICES / (2, 1)).tolist()},
}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", " ".join(map(str, VERTICES.flat)) + " ship 0", {}),
        ("a.txt", " ".join(map(str, VERTICES[::-1].flat)) + " ship 0", {}),
        ("a.txt", " ".join(map(str, np.roll(VERTICES, 1, axis=0).flat)) + " ship 0", {}),
        ("a.txt", "0 " + " ".join(map(str, (VERTICES / (200, 100)).flat)), {"format": "yolo_polygon"}),
        ("a.xml", CVAT.format('<box label="a" xtl="20" ytl="40" xbr="70" ybr="50" rotation="30"/>'), {}),
        ("a.xml", CVAT.format('<ellipse label="a" cx="50" cy="50" rx="25" ry="5" rotation="30"/>'), {}),
        ("a.json", {"shapes": [{"label": "a", "points": VERTICES.tolist()}], "imagePath": "a.jpg"}, {}),
        ("a.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [PERCENTAGES]}]}], {}),
    ],
)
def test_a_rotated_box_keeps_its_own_sides(name, content, options):
    boxes = rv.load_boxes(create_file(content, name), (100, 200), **options)
    assert boxes.rotated_sides.tolist() == [pytest.approx([50, 10])]


def test_a_quadrilateral_that_crosses_itself_has_no_sides():
    assert rv.load_boxes(create_file("10 10 50 10 10 40 50 40 ship 0", "a.txt")).rotated_sides is None
