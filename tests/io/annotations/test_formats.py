"""Each format's own rules, on files as its tool writes them."""

import json
from pathlib import Path

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.annotations import documents
from roi_viz.io.annotations.sources import describe_file
from tests.io.annotations.files import build_coco, create_file, format_voc, write_files

SAMPLES = Path(__file__).parent / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))
ANSWERS = {
    "yolo_score_second.txt": {"format": "yolo_score_first"},
    "yolo_classes_gbk": {"encoding": "gb18030"},
    "coco_shares.json": {"format": "coco_normalized"},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_files(name):
    expected, answer = EXPECTED[name], ANSWERS.get(name, {})
    for option, value in answer.items():
        with pytest.raises(rv.InputError, match=f"{option}=.*{value}"):
            rv.load_boxes(SAMPLES / name, expected.get("image_size"))
    boxes = rv.load_boxes(SAMPLES / name, expected.get("image_size"), **answer)
    np.testing.assert_allclose(boxes.xyxy, expected["boxes"])
    assert (list(boxes.labels), boxes.image_sizes.tolist()) == (expected["labels"], [[400, 800]] * 3)


def test_voc_corners_difficult_objects_and_parts(tmp_path):
    hand = "<part><name>hand</name><bndbox><xmin>7</xmin><ymin>7</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></part>"
    objects = (
        ("person", (1, 1, 50, 60), hand),
        ("cat", (5, 5, 9, 9), "<difficult>1</difficult>"),
        ("dot", (3, 3, 3, 3), ""),
    )
    side_files = {"ImageSets/Main/cat_train.txt": "a -1\nb  1\n", "labelmap.txt": "# label:color\ncat:128,0,0::\n"}
    boxes = rv.load_boxes(write_files(tmp_path, {"VOC2007/Annotations/a.xml": format_voc(*objects), **side_files}))
    assert (boxes.xyxy.tolist(), list(boxes.labels)) == ([[0, 0, 50, 60], [2, 2, 3, 3]], ["person", "dot"])
    assert (boxes.excluded, boxes.skipped, list(boxes.ignored_files)) == ({"difficult": 1}, 0, list(side_files))


@pytest.mark.parametrize(
    ("corners", "tags", "expected"),
    [
        ((10, 20, 50, 60), "", [9, 19, 50, 60]),
        ((10, 0, 50, 60), "", [10, 0, 50, 60]),
        ((10, 20, 50.5, 60), "", [10, 20, 50.5, 60]),
        ((10, 20, 50, 60), "<size><depth></depth></size>", [10, 20, 50, 60]),
        (
            (10, 20, 50, 60),
            "<source><database>Unknown</database><annotation>Unknown</annotation></source>",
            [10, 20, 50, 60],
        ),
        ((10, 20, 50, 60), "<source><database>Unknown</database></source>", [9, 19, 50, 60]),
        (
            (10, 20.5, 50, 60),
            "<source><database>The VOC2011 Database</database><image>flickr</image></source>",
            [9, 19.5, 50, 60],
        ),
    ],
)
def test_the_voc_origin_follows_the_content_unless_it_is_overridden(corners, tags, expected):
    file = create_file(format_voc(("a", corners, "")).replace("</annotation>", f"{tags}</annotation>"), "a.xml")
    boxes = rv.load_boxes(file)
    assert boxes.xyxy.tolist() == [expected]
    assert f"read as {10 - expected[0]}-based" in boxes.notes[0]
    assert [rv.load_boxes(file, format=name).xyxy[0, 0] for name in ("voc_zero_based", "voc_one_based")] == [10, 9]


def test_a_zero_corner_shows_the_origin_of_its_own_export_only(tmp_path):
    plain, zero = (format_voc(("a", (10, top, 50, 60), "")) for top in (20, 0))
    other_tool = plain.replace("<size>", "<owner/><size>")
    write_files(tmp_path, {"a/1.xml": plain, "a/2.xml": zero, "a/3.xml": other_tool, "b/1.xml": plain})
    assert rv.load_boxes(tmp_path).xyxy[:, 0].tolist() == [10, 10, 9, 9]
    assert rv.load_boxes([tmp_path / "b/1.xml", tmp_path / "a/2.xml"]).xyxy[:, 0].tolist() == [9, 10]


@pytest.mark.parametrize(
    ("declared", "actual"), [("big5", "big5"), ("GBK", "gbk"), ("UTF-16", "utf-16"), ("utf-16", "utf-8")]
)
def test_xml_follows_its_declaration(declared, actual):
    text = format_voc(("水壺", (1, 1, 9, 9), ""), declaration=f"<?xml version='1.0' encoding='{declared}'?>")
    assert rv.load_boxes(create_file(text.encode(actual), "a.xml")).labels[0] == "水壺"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", format_voc(("水壺", (1, 1, 9, 9), ""))),
        ("a.json", json.dumps(build_coco([[1, 1, 9, 9]])).replace('cat"', '水壺"')),
        ("a.json", '{"shapes": [{"label": "水壺", "points": [[1, 1], [9, 9]], "shape_type": "rectangle"}]}'),
        ("a.csv", "label,x1,y1,x2,y2\n水壺,1,1,9,9"),
        ("a.txt", "水壺 0 0 0 1 1 9 9 0 0 0 0 0 0 0"),
        ("a.txt", "1 1 9 1 9 9 1 9 水壺 0"),
    ],
    ids=["voc", "coco", "labelme", "csv", "kitti", "dota"],
)
def test_no_label_is_garbled(name, text):
    with pytest.raises(rv.InputError, match=r"encoding=.*big5") as caught:
        rv.load_boxes(create_file(text.encode("big5"), name))
    assert any(line.startswith("big5") and "水壺" in line for line in caught.value.preview)
    assert rv.load_boxes(create_file(text.encode("big5"), name), encoding="big5").labels[0] == "水壺"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert rv.load_boxes(create_file(text.encode(encoding), name)).labels[0] == "水壺"


def test_a_coco_directory_counts_no_annotation_twice(tmp_path):
    instances = build_coco([[1, 2, 30, 40], [5, 5, 9, 9], [0, 0, 200, 100]])
    instances["annotations"][2]["iscrowd"] = 1
    contents = {
        "captions_val.json": instances | {"annotations": [{"id": 11, "image_id": 1, "caption": "A cat."}]},
        "instances_val.json": instances,
        "person_keypoints_val.json": instances | {"annotations": instances["annotations"][1:]},
        "train/_annotations.coco.json": build_coco([[1, 2, 30, 40]], "b.jpg"),  # its ids start again
    }
    boxes = rv.load_boxes(write_files(tmp_path, contents))
    assert list(zip(boxes.image_names, boxes.ids, strict=True)) == [("a.jpg", "11"), ("a.jpg", "12"), ("b.jpg", "11")]
    assert (boxes.excluded, boxes.skipped, boxes.ignored_files) == (
        {"crowd": 1, "duplicate": 2},
        0,
        ("captions_val.json",),
    )


@pytest.mark.filterwarnings("ignore:No box was read from instances_train.json")
def test_coco_results_take_their_sizes_from_the_instances_file(tmp_path):
    results = [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4], "score": 0.5}] * 2
    other_split = build_coco([]) | {"images": [{"id": 9, "file_name": "z.jpg", "height": 5, "width": 5}]}
    contents = {"dets.json": results, "instances_train.json": other_split, "instances_val.json": build_coco([])}
    write_files(tmp_path, contents)
    for source in (
        tmp_path,
        tmp_path / "dets.json",
        [create_file(content, name) for name, content in contents.items()],
    ):
        boxes = rv.load_boxes(source)
        assert (boxes.image_sizes.tolist(), boxes.labels[0], boxes.image_names[0]) == ([[100, 200]] * 2, "cat", "a.jpg")
    write_files(tmp_path, {"instances_test.json": build_coco([], size=(50, 50))})
    assert np.isnan(rv.load_boxes(tmp_path / "dets.json").image_sizes).all()  # two files disagree


def test_coco_results_with_bad_entries():
    bboxes = [1, 2, 3, 4], [1, 2], [1, 2, 3, float("nan")], "box", [1, 1, 0, 5]
    results = [{"image_id": 1, "category_id": 3, "bbox": bbox, "score": 0.5} for bbox in bboxes]
    with pytest.warns(UserWarning, match="results.json, annotation 2"):
        boxes = rv.load_boxes(create_file(results, "results.json"))
    assert (boxes.xyxy.tolist(), boxes.labels[0], boxes.skipped) == ([[1, 2, 4, 6]], "3", 4)


@pytest.mark.parametrize("chunk_length", range(1, 12))
def test_json_reads_the_same_wherever_its_chunks_end(monkeypatch, chunk_length):
    monkeypatch.setattr(documents, "CHUNK_LENGTH", chunk_length)
    data = b'[{"bbox": [NaN , -Infinity,1,Infinity], "name": "NaN"},\n{"bbox": [], "score": NaN\n}]'
    expected = b'[{"bbox": [null , null,1,null], "name": "NaN"},\n{"bbox": [], "score": null\n}]'
    assert documents.read_json_bytes(describe_file(data)) == expected
    assert documents.count_occurrences(data, b'"bbox"') == 2


def test_labelme_shapes():
    shapes = [
        ("circle", [[50, 50], [53, 54]], None),
        ("polygon", [[0, 0], [10, 0], [5, 10]], 7),
        ("point", [[3, 3]], None),
        ("mask", [[10, 10], [19, 14]], None),
        ("polygon", [[30, 20], [40, 20], [35, 30]], 7),
    ]
    document = {
        "shapes": [
            {"label": "a", "shape_type": kind, "points": points, "group_id": group} for kind, points, group in shapes
        ],
        "imagePath": "..\\a.jpg",
    }
    boxes = rv.load_boxes(create_file(document, "a.json"))
    assert boxes.xyxy.tolist() == [[45, 45, 55, 55], [10, 10, 20, 15], [0, 0, 40, 30]]
    assert (list(boxes.ids), boxes.excluded) == (["", "", "7"], {"other_shape": 1})


def test_labelme_xml():
    polygon = "<polygon><pt><x>1</x><y>8</y></pt><pt><x>9</x><y>2</y></pt></polygon>"
    objects = "".join(f"<object><name>a</name><deleted>{n}</deleted><id>{n}</id>{polygon}</object>" for n in (0, 1))
    size = "<imagesize><nrows>20</nrows><ncols>30</ncols></imagesize>"
    boxes = rv.load_boxes(create_file(f"<annotation>{size}{objects}</annotation>", "a.xml"))
    assert (boxes.xyxy.tolist(), boxes.image_sizes.tolist(), list(boxes.ids)) == ([[1, 2, 9, 8]], [[20, 30]], ["0"])


def test_cvat_shapes_and_tracks(monkeypatch):
    monkeypatch.setattr("roi_viz.io.annotations.documents.CHUNK_LENGTH", 50)
    text = """<annotations><version>1.1</version>
    <meta><task><id>4</id><original_size><width>300</width><height>150</height></original_size></task></meta>
    <image id="0" name="a.jpg" width="200" height="100"><tag label="day"/>
      <box label="turned" xtl="30" ytl="40" xbr="70" ybr="60" rotation="90.00"/>
      <polygon label="roof" points="10.0,20.0;30.0,5.0;25.0,40.0"/>
      <ellipse label="egg" cx="50" cy="50" rx="20" ry="10" rotation="90"/>
      <mask label="blob" rle="1, 5" left="3" top="4" width="3" height="2"/>
      <polyline label="lane" points="0,0;9,9"/></image>
    <track id="5" label="car"><box frame="12" outside="0" xtl="1" ytl="2" xbr="30" ybr="40"/>
      <box frame="13" outside="1" xtl="1" ytl="2" xbr="30" ybr="40"/></track></annotations>"""
    boxes = rv.load_boxes(create_file(text, "annotations.xml"))
    np.testing.assert_allclose(
        boxes.xyxy, [[40, 30, 60, 70], [10, 5, 30, 40], [40, 30, 60, 70], [3, 4, 6, 6], [1, 2, 30, 40]]
    )
    assert (boxes.labels[-1], boxes.ids[-1], boxes.image_names[-1]) == ("car", "5", "frame_000012")
    assert (boxes.image_sizes[-2:].tolist(), boxes.excluded) == (
        [[100, 200], [150, 300]],
        {"other_shape": 1, "outside": 1},
    )


def test_label_studio_regions():
    def create_result(region_id, **value):
        return {"id": region_id, "from_name": "label", "original_width": 200, "original_height": 100, "value": value}

    rectangle = {"x": 50, "y": 10, "width": 10, "height": 30}
    results = [
        create_result("turned", **rectangle, rotation=90, rectanglelabels=["a"]),  # about its top left corner
        create_result("text", **rectangle),
        create_result("text", **rectangle, labels=["b"]),
        create_result("polygon", points=[[10, 10], [20, 50], [5, 20]], polygonlabels=["c"]),
        create_result("keypoint", x=1, y=1, width=0.3, keypointlabels=["d"]),
        {"from_name": "weather", "value": {"choices": ["rain"]}},
    ]
    annotations = [{"result": results}, {"result": results[:1], "was_cancelled": True}]
    task = {"data": {"image": "/data/a.jpg"}, "annotations": annotations, "predictions": [{"result": results}]}
    boxes = rv.load_boxes(create_file([task], "export.json"))
    np.testing.assert_allclose(boxes.xyxy, [[70, 10, 100, 30], [100, 10, 120, 40], [10, 10, 40, 50]])
    assert (list(boxes.labels), list(boxes.ids)) == (["a", "b", "c"], ["turned", "text", "polygon"])
    assert boxes.excluded == {"other_shape": 1, "cancelled": 1}

    region = rectangle | {"rectanglelabels": ["b"], "original_width": 200, "original_height": 100}
    minimal = [{"image": "/data/a.jpg", "id": 1, "label": [region]}]
    from_storage = {"result": results[1:3], "task": {"data": task["data"]}}
    for document in (minimal, from_storage):
        boxes = rv.load_boxes(create_file(document, "export.json"))
        assert (boxes.xyxy.tolist(), boxes.labels[0], boxes.image_names[0]) == (
            [[100, 10, 120, 40]],
            "b",
            "/data/a.jpg",
        )


def test_kitti_regions_results_and_tracks(tmp_path):
    values = "0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"
    region = "DontCare -1 -1 -10 1 2 30 40 -1 -1 -1 -1000 -1000 -1000 -10"
    contents = {
        "label_2/000001.txt": f"Car {values}\n{region}\ntraffic light {values} 0.9",
        "label_02/0000.txt": f"0 7 Van {values}",
        "calib/000001.txt": "P0: " + "7.2e+02 0.0e+00 " * 6,
    }
    boxes = rv.load_boxes(write_files(tmp_path, contents))
    assert boxes.xyxy.tolist() == [[587.01, 173.33, 614.12, 200.12]] * 3
    assert (list(boxes.labels), list(boxes.ids)) == (["Van", "Car", "traffic light"], ["7", "", ""])
    assert (boxes.excluded, boxes.ignored_files) == ({"dont_care": 1}, ("calib/000001.txt",))


def test_dota_rows():
    text = "imagesource:GoogleEarth\ngsd:null\n5 0 10 5 5 10 0 5 small-vehicle 0\n"
    text += "1 1 9 1 9 9 1 9 ship 1\n1, 1, 9, 1, 9, 8, 1, 8, plane\n"
    boxes = rv.load_boxes(create_file(text, "P0001.txt"))
    assert (boxes.xyxy.tolist(), list(boxes.labels)) == ([[0, 0, 10, 10], [1, 1, 9, 8]], ["small-vehicle", "plane"])
    assert boxes.excluded == {"difficult": 1}
