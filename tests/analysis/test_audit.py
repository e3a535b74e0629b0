import csv
import io

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis.audit.csv_export import write_per_box_csv
from roi_viz.progress import CancellationToken, JobCancelledError, use_token
from tests.io.annotations.files import EXAMPLES, create_file


def test_an_audit_resizes_and_agrees_with_explain():
    content = "label,x1,y1,x2,y2,image_width,image_height\n"
    content += "a,15,20,100,200,400,300\nb,391,100,400,110,400,300\nc,30,40,200,400,,\n"
    audit = rv.audit_boxes(create_file(content))
    table = audit.per_box
    assert table["iou"][[0, 2]].tolist() == pytest.approx([0.8132] * 2, abs=1e-4)
    assert table["shift_x"][[0, 2]].tolist() == [6.5, 13]
    at_the_edge = rv.explain(np.zeros((300, 400), np.uint8), (391, 100, 400, 110))
    assert table["empty_bins"][1] == at_the_edge.roi.empty_bin_count > 0
    assert (list(table["size"]), audit.worst.index[0]) == (["large", "small", "large"], 1)
    assert audit.summary["box_count"].to_dict() == {"all": 3, "small": 1, "large": 2}
    assert "the size of their image is unknown: 1." in audit.notes[0]


@pytest.mark.parametrize(
    ("backbone", "resize", "size", "box", "expected"),
    [
        ("zf", "faster_rcnn", (600, 800), (700, 540, 800, 600), 0),
        (None, "faster_rcnn", (600, 800), (700, 540, 800, 600), 13),
        ("resnet18", "torchvision", (480, 640), (600, 100, 640, 200), 0),
        ("vgg_cnn_m", "none", (200, 300), (250, 150, 300, 200), None),
    ],
)
def test_the_map_has_the_backbones_real_size(backbone, resize, size, box, expected):
    empty_count = rv.audit_boxes([box], backbone=backbone, resize=resize, picture_size=size).per_box["empty_bins"][0]
    assert expected in (None, empty_count)
    if backbone:
        assert empty_count == rv.explain(np.zeros(size, np.uint8), box, backbone, resize=resize).roi.empty_bin_count


def test_a_tiny_box_is_never_fine_however_well_aligned():
    audit = rv.audit_boxes([[100, 100, 114, 108], [0, 0, 64, 64]], 32, method="roi_align_aligned")
    bird = audit.per_box.iloc[0]
    assert (bird["iou"], bird["width_in_cells"], bird["height_in_cells"]) == pytest.approx((1, 14 / 32, 0.25))
    assert (audit.per_box["resolved"].tolist(), audit.worst.index[0]) == ([False, True], 0)
    assert audit.summary.loc["all", ["resolved", "under_one_cell", "under_two_cells"]].tolist() == [0.5] * 3


@pytest.mark.parametrize(("stride", "offset"), [(None, 7.5), (4, 1.5), (32, 15.5)])
def test_misalignment_includes_the_field_offset_in_image_pixels(stride, offset):
    options = {"backbone": "resnet50", "picture_size": (300, 400), "method": "roi_align", "aligned": True}
    misalignment = rv.audit_boxes([[50, 50, 200, 200]], stride, **options).per_box["misalignment"][0]
    assert misalignment == pytest.approx(np.hypot(offset, offset) / 2, abs=1e-3)  # the image is enlarged twice


def test_any_input_size_and_canonical_scale():
    def get_box_row(**options):
        return rv.audit_boxes([[0, 0, 56, 56]], "fpn", picture_size=(200, 400), **options).per_box.iloc[0]

    assert get_box_row(resize=400)["width_in_cells"] * 4 == pytest.approx(56 * 667 / 400, abs=0.2)
    assert get_box_row(resize=(400, 800))["stride"] == 8
    assert get_box_row(resize="400x800", canonical_scale=112)["stride"] == 16
    assert get_box_row(resize="400x800", canonical_level=5)["stride"] == 16


def test_chunks_do_not_change_the_tables(monkeypatch):
    def write_table(audit):
        write_per_box_csv(audit.boxes, audit.settings, buffer := io.BytesIO())
        return buffer.getvalue()

    whole = rv.audit_boxes(EXAMPLES / "coco.json", "fpn")
    expected = write_table(whole)
    monkeypatch.setattr("roi_viz.analysis.audit.measures.BOXES_PER_CHUNK", 3)
    chunked = rv.audit_boxes(EXAMPLES / "coco.json", "fpn")
    assert chunked.per_box.equals(whole.per_box) and write_table(chunked) == expected
    assert whole.per_box.loc[7, ["file", "annotation", "image", "id"]].tolist() == ["coco.json", 8, "scene.png", "8"]
    assert whole.by_label["median_iou"].to_dict() == whole.per_box.groupby("label")["iou"].median().to_dict()


def test_text_stays_text_in_the_csv_file():
    labels = ["=1+1", "@cmd", "-2", "007", 'a,"b"']
    rows = ('"{0}","{0}",1,2,30,40\n'.format(label.replace('"', '""')) for label in labels)
    audit = rv.audit_boxes(create_file("label,id,x1,y1,x2,y2\n" + "".join(rows)))
    write_per_box_csv(audit.boxes, audit.settings, buffer := io.BytesIO())
    written = list(csv.DictReader(io.StringIO(buffer.getvalue().decode("utf-8-sig"))))
    assert (
        [row["label"] for row in written] == [row["id"] for row in written] == ["'=1+1", "'@cmd", "'-2", "007", 'a,"b"']
    )


@pytest.mark.parametrize("function", [rv.load_boxes, rv.audit_boxes, rv.compare_settings])
def test_work_stops_when_it_is_cancelled(function):
    source = EXAMPLES / "boxes.csv"
    source = source if function is rv.load_boxes else rv.load_boxes(source)
    (token := CancellationToken()).cancel()
    with use_token(token), pytest.raises(JobCancelledError):
        function(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 0}, "stride"),
        ({"resize": "big"}, "input size"),
        ({"layer": "layer2"}, "backbone"),
        ({"canonical_level": 9}, "canonical_level"),
        ({"method": "mean"}, "method"),
        ({"boxes": []}, "empty"),
        ({"boxes": [[0, 0, 1, 1], [5, 5, 1, 9]]}, r"boxes\[1\]"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(rv.InputError, match=message):
        rv.audit_boxes(**{"boxes": [[0, 0, 9, 9]]} | options)
