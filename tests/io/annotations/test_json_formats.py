"""JSON formats with one record an image, and what a JSON file declares about its boxes."""

import json
from base64 import b64encode

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roi_viz as rv
from tests.io.annotations.files import build_coco, create_file, encode_image, pack_zip
from tests.io.annotations.test_formats import SAMPLES

BOX, XYWH, SIZE = [30, 40, 130, 100], [30, 40, 100, 60], {"width": 200, "height": 400}
RECTANGLE = {"name": "rect", "x": 30, "y": 40, "width": 100, "height": 60}
VIA_REGION = {"shape_attributes": RECTANGLE, "region_attributes": {"note": "x", "Class": "cat"}}
VIA_IMAGE = {"filename": "a.jpg", "size": 5120, "regions": [VIA_REGION], "file_attributes": SIZE}
BDD_LABEL = {"id": "7", "category": "cat", "box2d": {"x1": 30, "y1": 40, "x2": 129, "y2": 99}}
CREATEML_OBJECT = {"label": "cat", "coordinates": {"x": 80, "y": 70, "width": 100, "height": 60}}
COCO = build_coco([XYWH], size=(400, 200))
ANNOTATION = {"bbox": XYWH, "label": "cat"}


def build_ndjson(**annotations):
    image = {"type": "image", "file": "a.jpg", "split": "val", **SIZE}
    return {"type": "dataset", "class_names": {"0": "dog", "1": "cat"}}, image | {"annotations": annotations}, image


# A tuple is the lines of a JSON Lines file. Each document holds one cat at `BOX` on a.jpg, which is 400×200.
DOCUMENTS = {
    "huggingface-columns": ({"file_name": "a.jpg", **SIZE, "objects": {"bbox": [XYWH], "category": ["cat"]}},),
    "huggingface-rows": ({"file_name": "a.jpg", **SIZE, "objects": [{"bbox": XYWH, "label": "cat"}]},),
    "huggingface-flat": ({"file_name": "a.jpg", **SIZE, "bbox": XYWH, "label": "cat"}, {"file_name": "b.jpg"}),
    "huggingface-declared": (
        {"file_name": "a.jpg", **SIZE, "objects": [{"bbox": BOX, "label": "cat", "bbox_mode": 0}]},
    ),
    "ultralytics-boxes": build_ndjson(boxes=[[1, 0.4, 0.175, 0.5, 0.15]]),
    "ultralytics-pose": build_ndjson(pose=[[1, 0.4, 0.175, 0.5, 0.15, 0.3, 0.2, 2]]),
    "ultralytics-segments": build_ndjson(segments=[[1, 0.15, 0.1, 0.65, 0.2, 0.3, 0.25]]),
    "ultralytics-obb": build_ndjson(obb=[[1, 0.15, 0.2, 0.4, 0.1, 0.65, 0.15, 0.4, 0.25]]),
    "via-1": {"a.jpg5120": VIA_IMAGE | {"regions": {"0": VIA_REGION}}},
    "via-2": {"a.jpg5120": VIA_IMAGE},
    "via-project": {"_via_settings": {}, "_via_img_metadata": {"a.jpg5120": VIA_IMAGE}},
    "createml": [{"image": "a.jpg", **SIZE, "annotations": [CREATEML_OBJECT]}],
    "createml-apple": [{"imagefilename": "a.jpg", **SIZE, "annotation": [CREATEML_OBJECT]}],
    "bdd100k-list": [{"name": "a.jpg", "size": SIZE, "labels": [BDD_LABEL]}, {"name": "b.jpg", "labels": None}],
    "bdd100k-config": {"frames": [{"name": "a.jpg", "labels": [BDD_LABEL]}], "config": {"imageSize": SIZE}},
    "bdd100k-image": {"name": "a.jpg", "config": SIZE, "frames": [{"objects": [BDD_LABEL]}]},
    "coco-image": {"image": {"file_name": "a.jpg", **SIZE}, "annotations": [ANNOTATION]},
    "coco-images-object": {"images": {"file_name": "a.jpg", **SIZE}, "annotations": [ANNOTATION]},
    "coco-no-image-id": {"images": COCO["images"], "annotations": [ANNOTATION]},
    "coco-top-level": {"file_name": "a.jpg", "imageWidth": 200, "imageHeight": 400, "annotations": [ANNOTATION]},
    "coco-info": COCO | {"images": [{"id": 1, "file_name": "a.jpg"}], "info": SIZE},
    "coco-bbox-mode": build_coco([BOX], size=(400, 200), bbox_mode=0),
    "coco-bbox-format": build_coco([[0.15, 0.1, 0.65, 0.25]], size=(400, 200)) | {"info": {"bbox_format": "xyxyn"}},
}


def create_document(document):
    if isinstance(document, tuple):
        return create_file("\r\n".join(map(json.dumps, document)) + "\r\n", "a.jsonl")
    return create_file(json.dumps(document), "a.json")


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_layout_gives_the_same_box(name):
    file = create_document(DOCUMENTS[name])
    for source in (file, pack_zip({file.name: file.getvalue()})):
        boxes = rv.load_boxes(source, (7, 9))
        np.testing.assert_allclose(boxes.xyxy, [BOX])
        assert (boxes.labels[0], boxes.image_names[0], boxes.image_sizes.tolist()) == ("cat", "a.jpg", [[400, 200]])


def replace_random_value(node, value, rng):
    if not isinstance(node, dict | list | tuple) or not node or rng.random() < 0.15:
        return value
    copy = dict(node) if isinstance(node, dict) else list(node)
    key = rng.choice(list(copy) if isinstance(node, dict) else range(len(copy)))
    copy[key] = replace_random_value(copy[key], value, rng)
    return type(node)(copy)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", DOCUMENTS)
@settings(max_examples=25)
@given(value=st.sampled_from([None, True, -1, 1e308, "x", [], [[]], [1, "x"], {}, {"a": []}]), rng=st.randoms())
def test_a_value_of_another_type_gives_valid_boxes_or_an_input_error(name, value, rng):
    try:
        boxes = rv.load_boxes(create_document(replace_random_value(DOCUMENTS[name], value, rng)))
    except rv.InputError as error:
        assert str(error)
    else:
        assert (boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all() and all(isinstance(text, str) for text in boxes.labels)


@pytest.mark.parametrize(
    ("name", "expected", "labels", "image_names", "size"),
    [
        ("sa_1.json", [[100, 200, 140, 240]], [""], ["sa_1.jpg"], (1500, 2250)),
        ("findings.csv", [BOX, [150, 20, 200, 100]], ["1", "2"], ["a.png", "b.png"], np.nan),
        ("metadata.jsonl", [BOX], ["0"], ["a.png"], np.nan),
        ("via.csv", [BOX], ["cup"], ["a.jpg"], np.nan),
        ("createml.json", [[75, 80, 125, 120]], ["cat"], ["a.jpg"], np.nan),
        ("cvat_voc.xml", [[10.5, 0, 17.5, 40.25]], ["cup"], ["a.png"], (100, 200)),
    ],
)
def test_reported_files(name, expected, labels, image_names, size):
    boxes = rv.load_boxes(SAMPLES / "reports" / name)
    assert (boxes.xyxy.tolist(), list(boxes.labels), list(boxes.image_names)) == (expected, labels, image_names)
    np.testing.assert_equal(boxes.image_sizes[0], size)


def test_via_shapes_and_checkboxes():
    shapes = [
        {"name": "circle", "cx": 50, "cy": 50, "r": 5},
        {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": np.pi / 2},
        {"name": "polygon", "all_points_x": [10, 30, 25], "all_points_y": [20, 5, 40]},
        {"name": "point", "cx": 1, "cy": 1},
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {"kind": {"a": False, "b": True}}} for shape in shapes]
    boxes = rv.load_boxes(create_document({"a": VIA_IMAGE | {"regions": regions}}))
    np.testing.assert_allclose(boxes.xyxy, [[45, 45, 55, 55], [40, 30, 60, 70], [10, 5, 30, 40]])
    assert (list(boxes.labels), boxes.excluded) == (["b"] * 3, {"other_shape": 1})


def test_bdd100k_leaves_out_crowds_and_lanes():
    labels = [BDD_LABEL, BDD_LABEL | {"attributes": {"crowd": True}}, {"category": "lane", "poly2d": []}]
    boxes = rv.load_boxes(create_document([{"name": "a.jpg", "labels": labels}]))
    assert (list(boxes.ids), boxes.excluded) == (["7"], {"crowd": 1, "other_shape": 1})


def test_huggingface_corners_are_noticed_by_the_image_files():
    record = {"file_name": "a.png", "objects": {"bbox": [[150, 60, 190, 90], [110, 10, 130, 40]]}}
    archive = pack_zip({"train/metadata.jsonl": record, "train/a.png": encode_image(100, 200)})
    with pytest.raises(rv.InputError, match=r"leave their image.*huggingface_xyxy"):
        rv.load_boxes(archive)
    assert rv.load_boxes(archive, format="huggingface_xyxy").xyxy.tolist() == record["objects"]["bbox"]


def test_labelme_takes_the_size_of_its_embedded_image():
    shapes = [{"label": "a", "points": [[1, 1], [9, 9]]}]
    document = {"shapes": shapes, "imageData": b64encode(encode_image(20, 30)).decode()}
    assert rv.load_boxes(create_document(document)).image_sizes.tolist() == [[20, 30]]
