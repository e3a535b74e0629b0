import pickle
import random
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roi_viz as rv
from roi_viz import limits
from scripts.write_example_annotations import OBJECTS
from tests.io.annotations.files import EXAMPLES, build_coco, create_file, format_voc, pack_zip, write_files
from tests.io.annotations.test_formats import SAMPLES

CORNERS = [[150, 60, 190, 90], [110, 10, 130, 40], [10, 70, 30, 95]]
FRAGMENTS = [
    *(b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b"1e999", b"9" * 400, b"null", b"[]", b"{}"),
    *(b"true", b"<a>", b"nan", b"1,5", b" ", "٣".encode()),
]


@pytest.mark.parametrize("name", ["coco.json", "voc.xml", "boxes.csv", "yolo"])
def test_the_example_files_hold_the_same_boxes(name):
    boxes = rv.load_boxes(EXAMPLES / name, picture_size=(600, 800) if name == "yolo" else None)
    np.testing.assert_allclose(boxes.xyxy, [box for _, *box in OBJECTS], atol=1e-4)
    assert list(boxes.labels) == [label for label, *_ in OBJECTS]
    assert (boxes.image_sizes == (600, 800)).all()


def test_a_zip_and_a_list_of_files(tmp_path):
    archive = shutil.make_archive(tmp_path / "labels", "zip", EXAMPLES / "yolo")
    assert rv.load_boxes(archive, (600, 800)).labels[0] == "lighthouse"
    assert len(rv.load_boxes([EXAMPLES / "voc.xml"] * 3)) == 30
    assert len(rv.load_boxes([EXAMPLES / "voc.xml", EXAMPLES / "coco.json"])) == 20


@pytest.mark.filterwarnings("ignore:No box was read from a.txt")
@pytest.mark.parametrize(("size", "message"), [(None, "cannot be compared"), ((100, 200), "the same boxes")])
def test_the_same_boxes_in_two_formats_need_a_choice(tmp_path, size, message):
    write_files(tmp_path, {"a.xml": format_voc(("cat", (80, 30, 120, 70), "")), "a.txt": "0 .5 .5 .2 .4"})
    for source in (tmp_path, [tmp_path / "a.txt", tmp_path / "a.xml"]):
        with pytest.raises(rv.InputError, match=f"{message}.*format=.*yolo, voc"):
            rv.load_boxes(source, size)
        for name in ("voc", "voc_one_based"):
            boxes = rv.load_boxes(source, size, format=name)
            assert (list(boxes.labels), boxes.ignored_files) == (["cat"], ("a.txt",))


def test_different_boxes_in_two_formats_are_both_read(tmp_path):
    write_files(tmp_path, {"a.csv": "x1,y1,x2,y2\n50,50,90,90", "a.json": build_coco([[1, 2, 30, 40]])})
    for source in (tmp_path, [tmp_path / "a.csv", tmp_path / "a.json"]):
        assert rv.load_boxes(source).xyxy.tolist() == [[50, 50, 90, 90], [1, 2, 31, 42]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ({"a": 1}, "b.json"),
        (build_coco([]), "b.json"),
        ("x1,y1,x2,y2\n", "b.csv"),
        (pack_zip({"c.txt": "Hi"}), "b.zip"),
    ],
    ids=range(4),
)
def test_a_file_without_a_box_is_reported(content, name):
    with pytest.warns(UserWarning, match=f"No box was read from {name}"):
        boxes = rv.load_boxes([EXAMPLES / "voc.xml", create_file(content, name)])
    assert (len(boxes), boxes.notes[0]) == (10, f"No box was read from {name}.")


@pytest.mark.parametrize(
    ("content", "name", "message", "answer"),
    [
        (build_coco(CORNERS), "a.json", "3 of 3 boxes leave.*another order.*coco_xyxy", {"format": "coco_xyxy"}),
        (
            "x,y,w,h,image_width,image_height\n" + "".join("{},{},{},{},200,100\n".format(*box) for box in CORNERS),
            "a.csv",
            "leave their image.*columns=",
            {"columns": "x1,y1,x2,y2"},
        ),
        (
            "x1,y1,x2,y2\n150,60,40,30\n110,10,20,30\n10,70,20,25\n",
            "a.csv",
            "negative width.*another order",
            {"columns": "x,y,w,h"},
        ),
    ],
)
def test_implausible_boxes_name_the_likely_cause(content, name, message, answer):
    with pytest.raises(rv.InputError, match=message):
        rv.load_boxes(create_file(content, name))
    assert rv.load_boxes(create_file(content, name), **answer).xyxy.tolist() == CORNERS


def test_the_check_covers_every_format_and_can_be_turned_off():
    normalized = create_file(format_voc(("a", (0.1, 0.1, 0.5, 0.6), "")), "a.xml")
    with pytest.raises(rv.InputError, match=r"smaller than a pixel.*normalized.*strict=False"):
        rv.load_boxes(normalized)
    assert len(rv.load_boxes(normalized, strict=False)) == 1
    with pytest.raises(rv.InputError, match="height and width swapped"):
        rv.load_boxes(SAMPLES / "dota.txt", (800, 400))


def test_a_wrong_file_is_found_among_right_ones_and_a_truncated_object_is_not_one():
    right = create_file(build_coco([[1, 2, 30, 40]] * 50 + [[180, 2, 60, 40]]), "right.json")
    assert "beyond their image: 1." in rv.load_boxes(right).notes[0]
    with pytest.raises(rv.InputError, match=r"wrong\.json: 3 of 3"):
        rv.load_boxes([right, create_file(build_coco(CORNERS), "wrong.json")])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("<svg/>", "a.xml"),
        ("<annotation><object><robndbox><cx>1</cx></robndbox></object></annotation>", "a.xml"),
        ([{"file_name": "a.jpg", "annotations": [{"bbox": [1, 2, 3, 4]}]}], "detectron2.json"),
        (
            build_coco([]) | {"annotations": [{"image_id": 1, "segments_info": [{"bbox": [1, 2, 3, 4]}]}]},
            "panoptic.json",
        ),
        ("Dear reader", "a.txt"),
        (b"\x89\0\xff\xfe" * 9, "a.tfrecord"),
    ],
)
def test_other_formats_are_not_recognized(content, name):
    with pytest.raises(rv.InputError, match=f"{name} is not recognized.*COCO JSON.*LabelMe.*DOTA"):
        rv.load_boxes(create_file(content, name))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("0 .5 .5 .2 .4\n", "a.txt", "picture_size="),
        ('{"annotations": [{"bbox"', "a.json", "not valid JSON"),
        ("<annotation><object>", "a.xml", "not readable XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "a.xml", "not readable XML"),
        ('<?xml version="1.0" encoding="zip"?><annotation/>', "a.xml", "not readable XML"),
        ("x1,xmin,y1,x2,y2\n1,1,2,3,4\n", "a.csv", "'x1' and 'xmin'"),
        ('x1,y1,x2,y2,label\n1,2,3,4,"a\n1,2,3,4,b\n', "a.csv", "line 2 opens a quotation"),
        ("x1,y1,x2,y2\n", "a.csv", "no usable box"),
        ("", "a.csv", "no boxes here"),
        (b"PK\x03\x04broken", "a.zip", "cannot be opened as a .zip"),
        ('{"a": [1, 2, 3, 4]}\n{"a": [1, 2, 3, 4]}', "a.txt", "starts as JSON Lines, with the keys a"),
        ('{"file_name": "a", "bbox": [1, 2, 3, 4]}\n\n{"file_', "a.jsonl", "a.jsonl, line 3 is not valid JSON"),
        ('{"annotations": 5, "bbox": 1}', "a.json", "is JSON, but not of the expected structure"),
        (b"PAR1\0\n1,2,3,4", "a.parquet", "is a Parquet file"),
        (build_coco([[1, 2, 3, 4]]) | {"bbox_format": "yxyx"}, "a.json", "unknown box format 'yxyx'.*format="),
        (pack_zip({"[Content_Types].xml": "<a/>"}), "a.xlsx", "Save it as CSV"),
    ],
    ids=range(16),
)
def test_bad_files_name_the_cause(content, name, message):
    with pytest.raises(rv.InputError, match=message) as caught:
        rv.load_boxes(create_file(content, name))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "yaml"},
        {"encoding": "zip"},
        {"picture_size": 5},
        {"decimal": ";"},
        {"columns": "a,b"},
        {"columns": 5},
        {"decimal": {"absent.csv": ","}},
        {"images": "absent"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(rv.InputError, match=next(iter(options))):
        rv.load_boxes(EXAMPLES / "boxes.csv", **options)


def test_limits(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(rv.InputError, match="limit is 500 MB"):
        rv.load_boxes(tmp_path / "huge.json")
    with pytest.raises(rv.InputError, match="limit is 5,000,000"):
        rv.load_boxes(create_file("x1,y1,x2,y2\n" + "1,2,3,4\n" * 5_000_200))


def mutate_bytes(content, seed):
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 4)):
        index = rng.randrange(len(content) + 1)
        content = content[:index] + rng.choice(FRAGMENTS) + content[index + rng.choice((0, 0, 1, 3, 500)) :]
    return content


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "path",
    [*sorted(EXAMPLES.glob("*.*")), *sorted(SAMPLES.glob("*.*")), *sorted(SAMPLES.glob("reports/*.*"))],
    ids=lambda path: path.name,
)
@settings(max_examples=30)
@given(seed=st.integers(0, 2**32))
def test_a_damaged_file_gives_valid_boxes_or_an_input_error(path, seed):
    with suppress(rv.InputError):
        boxes = rv.load_boxes(create_file(mutate_bytes(path.read_bytes(), seed), path.name), (600, 800))
        assert np.isfinite(boxes.xyxy).all() and (boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all()
        assert len(boxes.labels) == len(boxes.ids) == len(boxes.image_names) == len(boxes) > 0
