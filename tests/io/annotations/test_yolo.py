import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import roi_viz as rv
from roi_viz.io.annotations.options import AmbiguousInputError
from tests.io.annotations.files import create_file, encode_image, pack_zip, write_files

ROW = "1 0.5 0.5 0.2 0.4\n"


def generate_rows(kind, has_score, has_id, row_count, rng):
    """Return rows in the order of Ultralytics' `Results.save_txt`, and their normalized corners."""
    rows, expected = [], []
    for index in range(row_count):
        sides = rng.uniform(0.05, 0.5, 2)
        start = rng.uniform(0, 1 - sides)
        point_count = {"obb": 4, "polygon": rng.integers(3, 12)}.get(kind, 17)
        points = start + sides * rng.random((point_count, 2))
        corners = [*start, *(start + sides)]
        values = [*(start + sides / 2), *sides]
        if kind in ("polygon", "obb"):
            values, corners = list(points.ravel()), [*points.min(axis=0), *points.max(axis=0)]
        elif kind != "box":
            flags = {"pose": [rng.integers(3, size=17)], "pose_scores": [rng.random(17)], "pose_xy": []}[kind]
            values += list(np.column_stack([points, *flags]).ravel())
        values += [rng.uniform(0.25, 0.99)] * has_score + [index + 1] * has_id
        rows.append(" ".join(f"{value:g}" for value in (0, *values)))
        expected.append(corners)
    return "\n".join(rows), np.array(expected)


@given(
    st.sampled_from(["box", "polygon", "obb", "pose", "pose_scores", "pose_xy"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([1, 2, 5, 60]),
    st.integers(0, 2**32),
)
def test_rows_are_read_rightly_or_the_right_layout_is_offered(kind, has_score, has_id, row_count, seed):
    text, expected = generate_rows(kind, has_score, has_id, row_count, np.random.default_rng(seed))
    try:
        readings = [rv.load_boxes(create_file(text, "a.txt"), (1000, 1000))]
    except AmbiguousInputError as error:
        assert row_count < 60 or kind in ("pose_scores", "pose_xy")
        assert error.preview[0] == text.splitlines()[0][:160]
        readings = [rv.load_boxes(create_file(text, "a.txt"), (1000, 1000), format=name) for name in error.choices]
    assert any(np.allclose(boxes.xyxy, 1000 * expected, atol=0.01) for boxes in readings)


def test_a_score_and_a_track_id_are_no_polygon():
    boxes = rv.load_boxes(create_file("0 .5 .5 .2 .4 0.91 1", "a.txt"), (480, 640))
    np.testing.assert_allclose(boxes.xyxy, [[256, 144, 384, 336]])
    assert (boxes.ids[0], boxes.image_names[0]) == ("1", "a")


def test_scores_polygons_and_bad_lines():
    with pytest.warns(UserWarning, match="a.txt, line 4"):
        boxes = rv.load_boxes(
            create_file("0 .5 .5 .2 .4 0.9\n\n1 .1 .1 .3 .1 .2 .5\n2 .5 oops .1 .1", "a.txt"), (100, 200)
        )
    np.testing.assert_allclose(boxes.xyxy, [[80, 30, 120, 70], [20, 10, 60, 50]])


@pytest.mark.parametrize(
    ("config", "expected"),
    [("kpt_shape: [2, 2]\n", [40, 30, 60, 70]), ("", [20, 40, 55, 60])],
)
def test_data_yaml_settles_pose_against_polygon(tmp_path, config, expected):
    rows = "1 .5 .5 .2 .4 .45 .4 .55 .6\n"
    with pytest.raises(rv.InputError, match=r"format=.*yolo_pose, yolo_polygon"):
        rv.load_boxes(create_file(rows, "a.txt"), (100, 100))
    write_files(tmp_path, {"labels/val/a.txt": rows, "pose.yaml": f"{config}names:\n  0: yes\n  1: no\n"})
    boxes = rv.load_boxes(tmp_path, (100, 100))
    np.testing.assert_allclose(boxes.xyxy, [expected])
    assert (boxes.labels[0], boxes.ignored_files) == ("no", ())


@pytest.mark.parametrize(
    ("contents", "ignored"),
    [
        ({"labels/a.txt": ROW, "classes.txt": "cat\r\ndog\r\n", "notes.json": {"categories": []}}, ["notes.json"]),
        (
            {
                "obj_train_data/a.txt": ROW,
                "obj_train_data/b.txt": "",
                "obj.names": "cat\ndog",
                "train.txt": "data/a.jpg",
            },
            ["train.txt"],
        ),
        (
            {"train/a.txt": ROW, "train/_darknet.labels": "cat\ndog", "README.dataset.txt": "0 1 2 3 4"},
            ["README.dataset.txt"],
        ),
        (
            {
                "set/labels/train/a.txt": ROW,
                "set/labels/train.cache": b"\x93NUMPY\xff",
                "set/data.yaml": "names: [cat, dog]",
                "set/LICENSE.txt": "Version 3, 29 June 2007\n\xa9 2007".encode("cp1252"),
                "run/args.yaml": "name: train",
                "run/results.csv": "epoch,time,box_loss,cls_loss\n1,2.5,1.1,0.9",
                "__MACOSX/._a.txt": b"\0\5",
            },
            ["run/args.yaml", "run/results.csv", "set/LICENSE.txt", "set/labels/train.cache"],
        ),
    ],
    ids=["label-studio", "cvat", "roboflow", "ultralytics"],
)
def test_exports_with_side_files(tmp_path, contents, ignored):
    for source in (write_files(tmp_path, contents), create_file(pack_zip(contents), "export.zip")):
        boxes = rv.load_boxes(source, (100, 200))
        assert (list(boxes.labels), list(boxes.ignored_files)) == (["dog"], ignored)
        assert ignored[0] in boxes.notes[-1]


def test_each_dataset_takes_its_own_class_names(tmp_path):
    contents = {"a/labels/1.txt": ROW, "a/data.yaml": "names: [x, ant]", "b/1.txt": ROW, "b/classes.txt": "x\nbee"}
    assert list(rv.load_boxes(write_files(tmp_path, contents), (100, 200)).labels) == ["ant", "bee"]


def test_class_names_stay_in_their_archive():
    archives = {"a.zip": {"1.txt": ROW, "classes.txt": "x\nant"}, "b.zip": {"1.txt": ROW}}
    files = [create_file(pack_zip(contents), name) for name, contents in archives.items()]
    assert list(rv.load_boxes(files, (100, 200)).labels) == ["ant", "1"]


def test_sizes_come_from_the_image_files(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    contents = {
        **{f"labels/{name}.txt": ROW for name in ("train/1", "val/1", "val/2.rf.x", "val/3")},
        "images/train/1.png": encode_image(100, 200),
        "images/val/1.PNG": encode_image(50, 60),
        "images/val/2.rf.x.jpg": encode_image(30, 40, file_format="jpeg", exif=exif),
    }
    expected = [[100, 200], [50, 60], [40, 30]]
    write_files(tmp_path, contents)
    for source, options in (
        (tmp_path, {}),
        (pack_zip(contents), {}),
        (tmp_path / "labels", {"images": tmp_path / "images"}),
    ):
        with pytest.warns(UserWarning, match="3.txt, line 1: no image file"):
            boxes = rv.load_boxes(source, **options)
        assert (boxes.image_sizes.tolist(), list(boxes.image_names)) == (expected, ["1.png", "1.PNG", "2.rf.x.jpg"])
        np.testing.assert_allclose(boxes.xyxy[1], [24, 15, 36, 35])
    assert rv.load_boxes(tmp_path, (7, 9)).image_sizes.tolist() == [*expected, [7, 9]]


def test_rows_in_pixels_are_read_as_a_table():
    with pytest.raises(rv.InputError, match=r"values past 1.*columns="):
        rv.load_boxes(create_file("0 50 50 20 40\n", "a.txt"), (100, 200))
    boxes = rv.load_boxes(create_file("0 50 50 20 40\n", "a.txt"), columns="label,cx,cy,w,h")
    assert (boxes.xyxy.tolist(), boxes.image_names[0]) == ([[40, 30, 60, 70]], "a")


def test_line_numbers_hold_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("roi_viz.io.annotations.text_lines.CHARACTERS_PER_BATCH", 40)
    boxes = rv.load_boxes(
        write_files(tmp_path, {"a.txt": ROW, "b.txt": f"# c\n{ROW * 4}\n{ROW}", "c.txt": ROW}), (9, 9)
    )
    assert list(zip(boxes.image_names, boxes.positions, strict=True)) == [
        ("a", 1), *(("b", line) for line in (2, 3, 4, 5, 7)), ("c", 1)
    ]  # fmt: skip
