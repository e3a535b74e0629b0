"""Boxes that declare their format, and boxes that cannot be pixel corners."""

import warnings

import numpy as np
import pytest

import roi_viz as rv

IMAGE = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
FEATURES = np.random.default_rng(1).normal(size=(1, 4, 25, 50)).astype(np.float32)
CORNERS = [[30, 40, 130, 90], [8, 4, 28, 44]]
EXPLAIN_FUNCTIONS = [
    lambda box: rv.explain(IMAGE, box, features=FEATURES, stride=4),
    lambda box: rv.explain_detector([(FEATURES, 4)], IMAGE, box),
]


def create_boxes(corners, box_format, canvas_size=(100, 200)):
    torchvision = pytest.importorskip("torchvision.transforms.v2.functional")
    boxes = pytest.importorskip("torchvision.tv_tensors").BoundingBoxes(corners, format="XYXY", canvas_size=canvas_size)
    return torchvision.convert_bounding_box_format(boxes, new_format=box_format)


@pytest.mark.torch
@pytest.mark.parametrize("box_format", ["XYXY", "XYWH", "CXCYWH"])
@pytest.mark.parametrize(
    "compute_values",
    [
        lambda boxes: rv.roi_pool(FEATURES, [boxes], 2, 0.25),
        lambda boxes: rv.roi_align(FEATURES, [boxes], 2, 0.25),
        lambda boxes: rv.ps_roi_align(FEATURES, [boxes], 2, 0.25),
        lambda boxes: rv.spatial_pyramid_pool(FEATURES, [boxes], spatial_scale=0.25),
        lambda boxes: rv.multiscale_roi_align([FEATURES], [boxes], [(100, 200)], 2, 2),
        lambda boxes: rv.quantization(boxes).iou,
        lambda boxes: rv.audit_boxes(boxes).boxes.xyxy,
    ],
)
def test_declared_format_is_converted(box_format, compute_values):
    np.testing.assert_array_equal(compute_values(create_boxes(CORNERS, box_format)), compute_values(np.array(CORNERS)))


@pytest.mark.torch
@pytest.mark.parametrize("explain_box", EXPLAIN_FUNCTIONS)
def test_explain_follows_the_declaration(explain_box):
    assert explain_box(create_boxes(CORNERS[:1], "XYWH")).box == (30, 40, 130, 90)
    with pytest.raises(rv.InputError, match=r"one box.*\(2, 4\)"):
        explain_box(create_boxes(CORNERS, "XYWH"))
    with pytest.warns(UserWarning, match=r"canvas_size=\(200, 400\)"):
        explain_box(create_boxes(CORNERS[:1], "XYWH", (200, 400)))


@pytest.mark.torch
def test_audit_takes_the_canvas_as_the_image_size():
    assert rv.audit_boxes(create_boxes(CORNERS, "XYWH")).boxes.image_sizes.tolist() == [[100, 200]] * 2


@pytest.mark.torch
def test_rotated_boxes_are_not_read_as_rois():
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    with pytest.raises(rv.InputError, match="format XYWHR"):
        rv.roi_pool(FEATURES, tv_tensors.BoundingBoxes([[0.0, 4, 9, 9, 30]], format="XYWHR", canvas_size=(9, 9)), 2)


@pytest.mark.parametrize("explain_box", EXPLAIN_FUNCTIONS)
@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((120, 40, 30, 50), r"reversed.*width, height.*\(120, 40, 150, 90\)"),
        ((10, 60, 30, 20), "reversed"),
        ((0.1, 0.2, 0.5, 1.01), r"normalized.*\(20, 20, 100, 101\)"),
        ((0, 0, 1, 1), "normalized"),
        ((0.5, 0.5, 0.2, 0.4), r"YOLO.*\(80, 30, 120, 70\)"),
        ((10, 120, 60, 180), r"outside.*y1, x1, y2, x2: pass \(120, 10, 180, 60\)"),
        ((200, 10, 400, 60), "outside the image, which is 200 wide and 100 high.*another size"),
        ((-50, 10, 0, 60), "outside"),
    ],
)
def test_implausible_box_warns_at_the_callers_line(explain_box, box, message):
    with pytest.warns(UserWarning, match=message) as records:
        assert explain_box(box).box == box
    assert [record.filename for record in records] == [__file__]


@pytest.mark.parametrize("box", [(0, 0, 200, 100), (-20, -20, 5, 5), (199, 99, 300, 300), (5, 5, 5, 5), (0, 0, 2, 2)])
def test_box_on_the_image_gives_no_warning(box):
    with warnings.catch_warnings(action="error"):
        assert EXPLAIN_FUNCTIONS[0](box).box == box
