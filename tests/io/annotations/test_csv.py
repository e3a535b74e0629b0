import numpy as np
import pytest

import roi_viz as rv
from tests.io.annotations.files import create_file

BOXES = [[10.5, 20, 110, 220.25], [0, 5, 1200, 30]]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("label,x1,y1,x2,y2\ncafé,10.5,20,110,220.25\ndog,0,5,1200,30\n", None),
        ("\ufeffYMAX,XMin,Class,xmax,ymin\r\n220.25,10.5,café,110,20\r\n,,,,\r\n\r\n30,0,dog,1200,5", None),
        ("Box list\n\nlabel;x1;y1;x2;y2\ncafé;10,5;20;110;220,25\ndog;0;5;1.200;30\n".encode("cp1252"), "cp1252"),
        ("label\tx\ty\twidth\theight\ncafé\t10.5\t20\t99.5\t200.25\ndog\t0\t5\t1,200\t25\n".encode("utf-16"), None),
        ('label, x_min (px), y_min, x_max, y_max\r"café", "10,5", 20, 110, "220,25"\rdog , 0, 5, 1 200, 30\r', None),
        ("sep=|\nname|cx|cy|w|h|score\ncafé|60.25|120.125|99.5|200.25|0.9\ndog|600|17.5|1.2e3|25|0.1\n", None),
        (
            "label,xmin,ymin,xmax,ymax,width,height\ncafé,10.5,20,110,220.25,99.5,200.25\ndog,0,5,1200,30,1200,25\n",
            None,
        ),
        ('label,bbox_xyxy\ncafé,"(10.5, 20, 110, 220.25)"\ndog,[   0.    5. 1200.   30.]\n', None),
    ],
    ids=range(8),
)
def test_csv_as_people_save_it(content, encoding):
    boxes = rv.load_boxes(create_file(content), encoding=encoding)
    assert (boxes.xyxy.tolist(), list(boxes.labels), boxes.skipped) == (BOXES, ["café", "dog"], 0)
    assert np.isnan(boxes.image_sizes).all()


def test_width_and_height_beside_corners_can_be_the_images():
    boxes = rv.load_boxes(
        create_file("id,filename,width,height,class,xmin,ymin,xmax,ymax\n007,a.jpg,640,480,cat,1,2,30,40")
    )
    assert (boxes.image_sizes.tolist(), boxes.image_names[0], boxes.ids[0]) == ([[480, 640]], "a.jpg", "007")


@pytest.mark.parametrize(
    ("content", "message", "answer", "expected"),
    [
        ("1,2,30,40\n", "no header.*columns=", {"columns": "x,y,width,height"}, [1, 2, 31, 42]),
        (
            "a;b;c;d\n1;2;30;40\n",
            "starts with 'a;b;c;d', and no box columns",
            {"columns": "x1,y1,x2,y2"},
            [1, 2, 30, 40],
        ),
        (
            "x1;y1;x2;y2\n0;0;1,234;40\n",
            "line 2: 1,234 may have decimals or thousands",
            {"decimal": "."},
            [0, 0, 1234, 40],
        ),
        ("x1,y1,x2,y2\n0.1,0.2,0.5,1\n", "picture_size=", {"picture_size": (100, 200)}, [20, 20, 100, 100]),
        ('image,bbox\na,"[1, 2, 30, 40]"\n', "format=.*csv_xywh, csv_xyxy", {"format": "csv_xywh"}, [1, 2, 31, 42]),
        ('image,bbox\na,"[1, 2, 30, 40]"\n', "format=", {"format": "csv_xyxy"}, [1, 2, 30, 40]),
        (
            "label,x1,y1,x2,y2\ncafé,1,2,30,40".encode("cp1252"),
            "encoding=.*cp1252",
            {"encoding": "cp1252"},
            [1, 2, 30, 40],
        ),
    ],
)
def test_an_ambiguous_file_names_its_option(content, message, answer, expected):
    with pytest.raises(rv.InputError, match=message):
        rv.load_boxes(create_file(content))
    assert rv.load_boxes(create_file(content), **answer).xyxy.tolist() == [expected]


def test_a_bbox_list_holds_corners_if_only_they_fit_the_image():
    rows = 'image,width,height,bbox\na,200,100,"[150, 60, 190, 90]"\na,200,100,"[110, 10, 130, 40]"\n'
    assert rv.load_boxes(create_file(rows)).xyxy.tolist() == [[150, 60, 190, 90], [110, 10, 130, 40]]


def test_columns_go_to_the_file_without_a_header():
    files = [create_file("1,2,30,40\n", "a.csv"), create_file("x1,y1,x2,y2\n1,2,30,40\n", "b.csv")]
    assert sorted(rv.load_boxes(files, columns="x,y,w,h").xyxy.tolist()) == [[1, 2, 30, 40], [1, 2, 31, 42]]
    assert rv.load_boxes(files[1], columns="x,y,w,h").xyxy.tolist() == [[1, 2, 31, 42]]


def test_bad_rows_are_counted_and_located():
    content = "title\nlabel,x1,y1,x2,y2\na,1,2,3,4\n\nb,1,two,3,4\nc,5,5,1,9\nd,1,2\ne,7,1,2,30,40\nf,1,2,3,4\n"
    with pytest.warns(UserWarning, match="4 row.*line 5"):
        boxes = rv.load_boxes(create_file(content))
    assert list(boxes.labels) == ["a", "f"]
    assert [problem.split(":")[0] for problem in boxes.problems] == [f"boxes.csv, line {line}" for line in (5, 6, 7, 8)]


def test_a_labelled_total_is_no_box():
    with pytest.warns(UserWarning, match="line 4"):
        boxes = rv.load_boxes(create_file("label,x1,y1,x2,y2\na,1,2,3,4\nb,１０,20,30,40\nTotal,11,22,33,44\n"))
    assert (boxes.xyxy[:, 0].tolist(), boxes.skipped) == ([1, 10], 1)


@pytest.mark.parametrize("label", ["", "cat", "sumo"])
def test_a_real_last_row_is_kept_although_it_is_the_sum(label):
    boxes = rv.load_boxes(create_file(f"x1,y1,x2,y2,label\n10,10,50,50,a\n20,20,100,100,b\n30,30,150,150,{label}"))
    assert boxes.xyxy[:, 2].tolist() == [50, 100, 150]
    assert "line 4 is the sum" in boxes.notes[0]


def test_the_decimal_mark_and_line_numbers_hold_across_batches(monkeypatch):
    monkeypatch.setattr("roi_viz.io.annotations.formats.csv_cells.CELLS_PER_BATCH", 8)
    rows = "x1;y1;x2;y2\n" + "0;0;10;10\n" * 5 + "\n0;0;1,250;10\n" + "0;0;10;10\n" * 5
    with pytest.raises(rv.InputError, match="line 8: 1,250"):
        rv.load_boxes(create_file(rows))
    assert rv.load_boxes(create_file(rows + "0;0;2,5;10\n")).xyxy[[5, -1], 2].tolist() == [1.25, 2.5]


@pytest.mark.parametrize(
    ("header", "row", "size", "unused"),
    [
        ("Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId", "a.png;640;480;30;40;130;100;cat", True, ""),
        ("Path,Width,Height,roi_x,roi_y,roi_width,roi_height,Class", "a.png,640,480,30,40,100,60,cat", True, ""),
        ("file,label,bbox_x,bbox_y,width,height,file_size", "a.png,cat,30,40,100,60,5120", False, "file_size"),
        ("Image URL,gtLabel,gtXMin,gtYMin,gtXMax,gtYMax,score", "a.png,cat,30,40,130,100,1", False, ""),
        ("source_image,Object Class,x1_abs,y1_abs,x2_abs,y2_abs", "a.png,cat,30,40,130,100", False, ""),
        ('image,label,"bbox (x1, y1, x2, y2)",frame_width,frame_height', 'a.png,cat,"30 40 130 100",640,480', True, ""),
        (
            "Patient Name,image,label_score,Finding Label,Box Center X,Box Center Y,Box Width,Box Height",
            "Ann,a.png,0.9,cat,80,70,100,60",
            False,
            "Patient Name, label_score",
        ),
        (
            "Filename;Annotation tag;Upper left corner X;Upper left corner Y;Lower right corner X;Lower right corner Y",
            "a.png;cat;30;40;130;100",
            False,
            "",
        ),
        ("file,label,x0,y0,x1,y1,width,height", "a.png,cat,30,40,130,100,640,480", True, ""),
        ("file,label,x,y,w,h,box_x,box_y,box_w,box_h", "a.png,cat,0,0,640,480,30,40,100,60", True, "x, y"),
        ("# image_width=640, image_height=480\nimage,label,x1,y1,x2,y2", "a.png,cat,30,40,130,100", True, ""),
    ],
    ids=range(11),
)
def test_qualified_column_names_are_read_and_unused_columns_are_listed(header, row, size, unused):
    boxes = rv.load_boxes(create_file(f"{header}\n{row}\n"))
    assert (boxes.xyxy.tolist(), boxes.labels[0], boxes.image_names[0]) == ([[30, 40, 130, 100]], "cat", "a.png")
    np.testing.assert_equal(boxes.image_sizes[0], (480, 640) if size else np.nan)
    notes = [note for note in boxes.notes if "not used" in note]
    assert notes == ([f"Columns of boxes.csv that were not used: {unused}."] if unused else [])


def test_two_boxes_in_a_row_need_columns():
    content = "gt_x1,gt_y1,gt_x2,gt_y2,pred_x1,pred_y1,pred_x2,pred_y2\n1,2,30,40,5,6,70,80\n"
    with pytest.raises(rv.InputError, match=r"'gt_x1' and 'pred_x1'.*columns="):
        rv.load_boxes(create_file(content))
    assert rv.load_boxes(create_file(content), columns=",,,,x1,y1,x2,y2").xyxy.tolist() == [[5, 6, 70, 80]]


def test_a_size_that_is_written_once_holds_for_its_image():
    rows = "x1,y1,x2,y2,image_width,image_height,{}\n1,2,30,40,640,480,a\n1,2,30,40,,,b\n1,2,30,40,,,a\n"
    sizes = rv.load_boxes(create_file(rows.format("image"))).image_sizes
    np.testing.assert_equal(sizes, [[480, 640], [np.nan, np.nan], [480, 640]])
    assert rv.load_boxes(create_file(rows.format("label"))).image_sizes.tolist() == [[480, 640]] * 3
