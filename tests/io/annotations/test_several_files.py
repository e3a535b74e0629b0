"""One file's answer or image is never used for another."""

import numpy as np
import pytest

import roi_viz as rv
from tests.io.annotations.files import build_coco, create_file, encode_image, format_voc, pack_zip, write_files
from tests.io.annotations.test_formats import SAMPLES

ROW = "0 0.5 0.5 0.2 0.4\n"
HEADER = "label,x1,y1,x2,y2\n"


def create_files(contents):
    return [create_file(content, name) for name, content in contents.items()]


@pytest.mark.parametrize("decimal", [",", {"decimal_comma.csv": ","}, {SAMPLES / "reports/decimal_comma.csv": ","}])
def test_a_decimal_comma_stays_with_its_file(decimal):
    paths = [SAMPLES / "reports" / f"decimal_{mark}.csv" for mark in ("comma", "point")]
    with pytest.raises(rv.InputError, match=r"decimal_comma\.csv alone, pass decimal=\{"):
        rv.load_boxes(paths)
    assert rv.load_boxes(paths, decimal=decimal).xyxy[:, 0].tolist() == [10.125, 30.125, 12.125, 50.5, 5]


def test_one_decimal_answer_does_not_settle_two_marks():
    files = create_files({"a.csv": "x1;y1;x2;y2\n0;0;12,125;9", "b.csv": "x1;y1;x2;y2\n0;0;12.125;9"})
    with pytest.raises(rv.InputError, match=r"b\.csv, line 2"):
        rv.load_boxes(files, decimal=",")
    assert rv.load_boxes(files, decimal={"a.csv": ",", "b.csv": "."}).xyxy[:, 2].tolist() == [12.125] * 2


@pytest.mark.parametrize(
    ("first", "second", "answer", "expected"),
    [
        (("a.txt", "0 50 50 20 40"), ("b.csv", HEADER + "a,1,2,30,40"), {"columns": "label,cx,cy,w,h"}, [1, 2, 30, 40]),
        (("a.csv", 'bbox\n"1 2 30 40"'), ("b.csv", 'bbox\n"50 60 10 10"'), {"format": "csv_xyxy"}, [50, 60, 60, 70]),
        (
            ("a.json", build_coco([[150, 60, 190, 90]])),
            ("b.json", build_coco([[50, 60, 10, 10]])),
            {"format": "coco_xyxy"},
            [50, 60, 60, 70],
        ),
        (
            ("a.json", build_coco([[0.1, 0.1, 0.5, 0.5]])),
            ("b.json", build_coco([[50, 60, 10, 10]])),
            {"format": "coco_normalized"},
            [50, 60, 60, 70],
        ),
        (
            ("a.txt", "1 .5 .5 .2 .4 .45 .4 .55 .6"),
            ("b.txt", "1 .1 .1 .9 .1 .9 .9 .1 .9"),
            {"format": "yolo_pose"},
            [20, 10, 180, 90],
        ),
    ],
)
def test_a_shared_answer_yields_to_the_content_of_another_file(first, second, answer, expected):
    boxes = rv.load_boxes(create_files(dict([first, second])), (100, 200), **answer)
    alone = rv.load_boxes(create_files(dict([first])), (100, 200), **answer)
    np.testing.assert_allclose(sorted(boxes.xyxy.tolist()), sorted([*alone.xyxy.tolist(), expected]))


def test_columns_do_not_replace_two_different_headers():
    files = create_files({"a.csv": "x1,y1,x2,y2\n50,60,10,10", "b.csv": "xmin,ymin,xmax,ymax\n1,2,30,40"})
    with pytest.raises(rv.InputError, match="different columns"):
        rv.load_boxes(files, columns="x,y,w,h")
    assert rv.load_boxes(files, columns={"a.csv": "x,y,w,h"}).xyxy.tolist() == [[50, 60, 60, 70], [1, 2, 30, 40]]


def test_each_file_keeps_its_encoding(tmp_path):
    declaration = "<?xml version='1.0' encoding='big5'?>"
    contents = {
        "a.csv": f"{HEADER}水壶,1,2,30,40".encode("gbk"),
        "b.csv": f"{HEADER}凳子,1,2,30,40",
        "c.xml": format_voc(("水壺", (51, 51, 90, 90), ""), declaration=declaration).encode("big5"),
    }
    assert list(rv.load_boxes(write_files(tmp_path, contents), encoding="gbk").labels) == ["水壶", "凳子", "水壺"]
    write_files(tmp_path, {"b.csv": f"{HEADER}café,1,2,30,40".encode("cp1252")})
    assert list(rv.load_boxes(tmp_path, encoding={"a.csv": "gbk", "b.csv": "cp1252"}).labels[:2]) == ["水壶", "café"]


def test_an_export_has_one_encoding():
    labels = ["狗"] + ["猫"] * 11  # in GBK, the second is valid UTF-8 too
    contents = {
        f"{index:02}.xml": format_voc((label, (1, 1, 9, 9), "")).encode("gbk") for index, label in enumerate(labels)
    }
    assert list(rv.load_boxes(pack_zip(contents), encoding="gbk").labels) == labels


def test_the_reported_archive_skips_the_label_without_an_image():
    with pytest.warns(UserWarning, match="labels/val/0.txt, line 1: no image file"):
        boxes = rv.load_boxes(SAMPLES / "reports/yolo_missing_image.zip")
    np.testing.assert_allclose(boxes.xyxy, [[80, 30, 120, 70]])


@pytest.mark.parametrize(
    ("names", "is_found"),
    [
        (["a:labels/val/0.txt", "a:images/train/0.png"], False),
        (["a:valid/labels/0.txt", "a:train/images/0.png"], False),
        (["a:labels/cam1/0.txt", "a:images/cam1/1.png", "a:images/cam2/0.png"], False),
        (["a:day/0.txt", "a:night/1.txt", "a:night/0.png"], False),
        (["a:labels/0.txt", "b:labels/0.txt", "b:images/0.png"], False),
        (["val:0.txt", "train:0.png"], False),
        (["a:val.csv", "a:train/0.png", "a:val/1.png"], False),
        (["a:val.csv", "a:train/0.png"], True),
        (["a:labels/val/0.txt", "b:images/val/0.png"], True),
        (["a:labels/val/0.txt", "a:images/0.png"], True),
        (["a:set/Annotations/0.txt", "a:set/JPEGImages/0.png"], True),
        (["a:annotations/val.csv", "a:train2017/0.png", "a:val2017/0.png"], True),
    ],
)
def test_a_label_never_takes_the_size_of_a_namesake(names, is_found):
    contents = {"txt": ROW, "csv": "image,x1,y1,x2,y2\n0.png,1,2,30,40", "png": encode_image(100, 200)}
    archives = {}
    for archive, name in (name.split(":") for name in names):
        archives.setdefault(f"{archive}.zip", {})[name] = contents[name[-3:]]
    boxes = rv.load_boxes(create_files({name: pack_zip(members) for name, members in archives.items()}), (50, 60))
    assert boxes.image_sizes[0].tolist() == ([100, 200] if is_found else [50, 60])


def test_files_that_are_given_one_by_one_keep_their_directories(tmp_path):
    contents = {
        **{f"{split}/labels/0.txt": ROW for split in ("train", "val")},
        **{f"{split}/labels/classes.txt": f"{split} class" for split in ("train", "val")},
        "train/images/0.png": encode_image(100, 200),
    }
    write_files(tmp_path, contents)
    boxes = rv.load_boxes([tmp_path / name for name in contents], (50, 60))
    assert (boxes.image_sizes.tolist(), list(boxes.labels)) == ([[100, 200], [50, 60]], ["train class", "val class"])


@pytest.mark.filterwarnings("ignore:No box was read")
def test_coco_results_take_no_sizes_from_another_split():
    results = [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4]}]
    boxes = rv.load_boxes(create_files({"results_val.json": results, "instances_train.json": build_coco([])}))
    assert np.isnan(boxes.image_sizes).all()


def test_equal_annotations_on_namesakes_of_different_sizes_are_both_read():
    contents = {f"{side}.json": build_coco([[1, 2, 30, 40]], size=(side, side)) for side in (100, 900)}
    assert rv.load_boxes(create_files(contents)).image_sizes[:, 0].tolist() == [100, 900]
