"""The Audit tab, through the server's routes."""

import io
from urllib.parse import parse_qsl
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.links import parse_query
from roi_viz.pages.sources import build_explanation, get_features_request
from roi_viz.resolvers.dataset_images import read_dataset_image
from roi_viz.resolvers.user_model import load_user_model
from tests.analysis.test_diagnosis import write_dataset
from tests.app.conftest import start_server as start_server
from tests.export.exporting import CONTEXT, ENVIRONMENT
from tests.io.annotations.files import build_coco, create_file, encode_content, encode_image, pack_zip, write_files

AUDIT_QUERY = "page=quantization&tab=audit&details=worst"
TO_AUDIT = {"page": "quantization", "tab": "audit", "details": "worst"}


def iterate_nodes(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from iterate_nodes(child)


def find_node(frame, value, key="id"):
    return next(node for node in iterate_nodes(frame) if node.get(key) == value)


def read_paragraph(frame, test_id):
    text = find_node(frame, test_id, "test_id")["text"]
    return "".join(part if isinstance(part, str) else part.get("text", "") for part in text)


def add_file(tab, content, name):
    tab.attach_upload(encode_content(content), name, "annotations")
    return tab.wait_for_frame()


def list_boxes(frame):
    return [row["cells"][3:5] for row in find_node(frame, "worst")["rows"]]


def choose_option(tab, frame, control_id, value):
    return tab.wait_for_frame(changes=find_node(find_node(frame, control_id)["options"], value, "value")["changes"])


@pytest.fixture
def open_audit(start_server):
    def open_tab(query="", **options):
        tab = start_server(**options)[1]("a" * 32)
        tab.query = f"{AUDIT_QUERY}&{query}"
        return tab

    return open_tab


def test_files_add_up_and_each_can_be_removed(open_audit):
    tab = open_audit()
    add_file(tab, build_coco([[1, 2, 30, 40]] * 123), "first.json")
    frame = add_file(tab, "x1,y1,x2,y2\n" + "1,2,30,40\n" * 10, "second.csv")
    assert "of 133 boxes" in read_paragraph(frame, "roi-audit-result")
    for name, expected in (("first.json", "of 10 boxes"), ("second.csv", "of 3,000 boxes")):
        frame = tab.wait_for_frame(changes=find_node(frame, name, "name")["removal_changes"])
        assert expected in read_paragraph(frame, "roi-audit-result")


def test_an_answer_never_overrides_another_file(open_audit):
    tab = open_audit("dataset=upload&columns=label,x,y,w,h")
    frame = add_file(tab, "水壶,1,2,30,40\n".encode("gbk"), "first.csv")  # the link's columns wait for this file
    assert "gb18030: 水壶" in read_paragraph(frame, "roi-preview")
    frame = tab.wait_for_frame(changes=find_node(find_node(frame, "answer"), "gb18030", "value")["changes"])
    assert find_node(frame, "worst")["rows"][0]["cells"][3:5] == ["水壶", "1, 2, 31, 42"]

    frame = add_file(tab, "label,x1,y1,x2,y2\n凳子,5,5,90,90\n", "second.csv")
    assert list_boxes(frame) == [["水壶", "1, 2, 31, 42"], ["凳子", "5, 5, 90, 90"]]

    frame = add_file(tab, "cup,7,7,99,99\n", "third.csv")
    assert "third.csv has no header" in read_paragraph(frame, "roi-question")
    frame = tab.wait_for_frame(changes={find_node(frame, "Apply", "submit_label")["id"]: "label,x1,y1,x2,y2"})
    frame = tab.wait_for_frame(changes=find_node(frame, "second.csv", "name")["removal_changes"])
    assert list_boxes(frame) == [["水壶", "1, 2, 31, 42"], ["cup", "7, 7, 99, 99"]]
    tab.wait_for_frame(changes=find_node(frame, "first.csv", "name")["removal_changes"])
    assert "first.csv" not in tab.query and "third.csv" in tab.query


def test_each_file_of_an_archive_has_its_own_decimal_mark(open_audit):
    tab = open_audit()
    tables = {"a.csv": "label;x1;y1;x2;y2\na;0;0;12,125;9", "b.csv": "label;x1;y1;x2;y2\nb;0;0;1,200;90"}
    frame = add_file(tab, pack_zip(tables), "tables.zip")
    for name, mark in (("a.csv", ","), ("b.csv", ".")):
        assert name in read_paragraph(frame, "roi-question")
        frame = choose_option(tab, frame, "answer", mark)
    assert list_boxes(frame) == [["a", "0, 0, 12.1, 9"], ["b", "0, 0, 1200, 90"]]
    frame = tab.wait_for_frame(changes={"file_scope": find_node(frame, "b.csv", "label")["value"]})
    assert find_node(frame, "file-decimal")["value"] == "."
    frame = tab.wait_for_frame(changes=find_node(frame, "file-decimal")["options"][0]["changes"])
    assert "b.csv" in read_paragraph(frame, "roi-question")


@pytest.mark.parametrize(
    ("query", "content", "expected"),
    [
        ("decimal=,", "x1;y1;x2;y2\n0;0;12,125;9", "0, 0, 12.1, 9"),
        ("columns=x,y,w,h&format=csv", "x1,y1,x2,y2\n5,5,9,9", "5, 5, 14, 14"),
        ("format=csv_xyxy&encoding=cp1252", "bbox,é\n5 5 9 9,a".encode("cp1252"), "5, 5, 9, 9"),
    ],
)
def test_the_answers_of_a_link_stay_with_its_file(open_audit, query, content, expected):
    tab = open_audit()
    add_file(tab, content, "a.csv")
    tab.query += f"&{query}"
    assert list_boxes(tab.wait_for_frame()) == [["", expected]]
    frame = add_file(tab, "label,x1,y1,x2,y2\né,12.125,1,99,99", "b.csv")
    assert list_boxes(frame) == [["", expected], ["é", "12.1, 1, 99, 99"]]


def test_class_names_and_images_may_come_in_later_uploads(open_audit):
    tab = open_audit()
    add_file(tab, "0 .5 .5 .2 .4", "a.txt")
    add_file(tab, "cat", "classes.txt")
    frame = add_file(tab, encode_image(100, 200), "a.png")
    assert (list_boxes(frame), frame.get("status", [])) == ([["cat", "80, 30, 120, 70"]], [])


def test_a_choice_between_two_uploads_marks_the_other_as_empty(open_audit):
    tab = open_audit()
    add_file(tab, build_coco([[1, 2, 30, 40]]), "a.json")
    frame = choose_option(tab, add_file(tab, "x1,y1,x2,y2\n1,2,31,42", "a.csv"), "answer", "coco")
    assert list_boxes(frame) == [["cat", "1, 2, 31, 42"]]
    assert frame["status"] == ["No box was read from a.csv."]
    assert [file["name"] for file in find_node(frame, "annotations")["files"]] == ["a.json", "a.csv (no boxes)"]
    frame = tab.wait_for_frame(changes=find_node(frame, "a.json", "name")["removal_changes"])
    assert list_boxes(frame) == [["", "1, 2, 31, 42"]]


@pytest.mark.parametrize(
    "text", ["x", "5", "[[1]]", '[["a","strict","0"]]', '[["a","decimal",5]]', '[[[1],"decimal",","]]']
)
def test_invalid_file_options_are_rejected(text):
    assert "File options" in str(parse_query(f"file_options={text}")[1][0])


def test_columns_in_a_link_do_not_replace_a_header(open_audit):
    frame = add_file(open_audit("dataset=upload&columns=x,y,w,h"), "x1,y1,x2,y2\n5,5,90,90\n", "a.csv")
    assert find_node(frame, "worst")["rows"][0]["cells"][4] == "5, 5, 90, 90"


@pytest.mark.parametrize(
    ("query", "size", "bbox"),
    [
        ("backbone=zf", (600, 800), [700, 540, 100, 60]),
        ("levels=fpn&resize=torchvision", (200, 300), [280, 20, 20, 9]),
        ("levels=32&audit_resize=320x320", (200, 300), [250, 20, 50, 90]),
        ("levels=8&backbone=resnet18&resize=none", (3000, 5000), [4951, 2500, 49, 33]),
        ("resize=none", (100, 5000), [100, 10, 3000, 80]),
        ("levels=fpn&audit_resize=1200", (1080, 1920), [851.25, 594.5, 100, 16]),
        ("", None, [4001, 3003, 50, 40]),
    ],
)
def test_a_box_opens_with_the_same_measures_and_later_audits_are_unchanged(open_audit, query, size, bbox):
    tab = open_audit(query)
    before = add_file(tab, build_coco([bbox], size=size or (None, None)), "a.json")
    audited_iou = float(find_node(before, "worst")["rows"][0]["cells"][7])
    explore = tab.wait_for_frame(point={"panel": "worst-0", "x": 0, "y": 0})
    link = dict(parse_qsl(tab.query))
    assert "page" not in link and not explore["notices"] and read_paragraph(explore, "roi-readout")
    assert link["box"] == ",".join(map(str, [*bbox[:2], bbox[0] + bbox[2], bbox[1] + bbox[3]]))
    state = parse_query(tab.query)[0]
    request = get_features_request(state, ENVIRONMENT)
    explanation = build_explanation(state, Inputs(ENVIRONMENT, {request: CONTEXT.resolve_input(request)}))
    measures = measure_roi_error(explanation.roi, explanation.backbone.field_offset)
    assert measures.iou[0] == pytest.approx(audited_iou, abs=5e-4)
    (row,) = pd.read_csv(io.BytesIO(tab.build_export("audit_csv", tab.query))).itertuples()
    misalignment = np.hypot(*measures.rms_offset[0] / explanation.resizing.factors[:2])
    assert (row.empty_bins, row.misalignment) == (
        explanation.roi.empty_bin_count,
        pytest.approx(misalignment, abs=1e-3),
    )

    after = tab.wait_for_frame(changes=TO_AUDIT)
    assert find_node(after, "conclusion") == find_node(before, "conclusion")


@pytest.mark.parametrize("is_in_zip", [True, False])
@pytest.mark.parametrize(("width", "query"), [(300, ""), (2600, "resize=none")])
def test_the_worst_box_opens_on_its_own_image(open_audit, tmp_path, is_in_zip, width, query):
    images = {"val/水 a.png": encode_image(100, width, patch=(width - 60, 20, width - 20, 60))}
    tab = open_audit(query, image_directory=None if is_in_zip else write_files(tmp_path, images))
    coco = build_coco([[width - 60, 20, 40, 40]], "水 a.png", (100, width))
    frame = add_file(tab, pack_zip({"a.json": coco} | (images if is_in_zip else {})), "a.zip")
    assert int(find_node(frame, "worst-0")["background"]["pixels"]["shape"].split(",")[0]) > 40
    explore = tab.wait_for_frame(changes=find_node(frame, "open-0")["changes"])
    layer, link = find_node(explore, "ImageLayer", "type"), dict(parse_qsl(tab.query))
    image = Image.open(urlopen(tab.request_image(layer["key"], layer["size"])["result"])).resize(layer["size"][::-1])
    x1, y1, x2, y2 = map(float, link["box"].split(","))
    assert image.getpixel((x1 + 6, y1 + 6))[0] > 200 < image.getpixel((x2 - 6, y2 - 6))[0]
    assert image.getpixel((x1 - 6, y1 - 6))[0] < 160
    left, _, right, _ = find_node(explore, "Panel", "type")["view"]
    assert (x1, x2) == (width - 60, width - 20) and left < x1 < x2 < right


def test_the_zoom_of_an_opened_box_ends_with_its_image(open_audit):
    tab = open_audit()
    add_file(tab, build_coco([[851, 594, 100, 16]], size=(1080, 1920)), "a.json")
    panel = find_node(tab.wait_for_frame(point={"panel": "worst-0", "x": 0, "y": 0}), "Panel", "type")
    left, top, right, bottom = panel["view"]
    assert panel["is_zoomed"] and 600 < left < 851 < 951 < right < 1200 and top < 594 < 610 < bottom
    assert not find_node(tab.wait_for_frame(changes={"image": "cat"}), "Panel", "type")["is_zoomed"]


@pytest.mark.parametrize("resize", ["none", "400"])
def test_a_tile_has_the_values_of_the_whole_map(monkeypatch, resize):
    state = parse_query(f"image=scene&backbone=resnet18&layer=layer1&resize={resize}&box=600,420,700,500&tiled=1")[0]
    whole = get_features_request(state, ENVIRONMENT)
    expected = build_explanation(state, Inputs(ENVIRONMENT, {whole: CONTEXT.resolve_input(whole)}))
    monkeypatch.setattr("roi_viz.limits.MAX_INPUT_SIDE", 320)
    monkeypatch.setattr("roi_viz.pages.sources.TILE_STEP", 64)
    tiled = get_features_request(state, ENVIRONMENT)
    actual = build_explanation(state, Inputs(ENVIRONMENT, {tiled: CONTEXT.resolve_input(tiled)}))
    assert min(tiled.tile) > 0 and actual.features.shape == expected.features.shape and not actual.features[:, 0].any()
    assert actual.values == pytest.approx(expected.values, abs=0.03)


def test_only_images_inside_the_directory_are_served(tmp_path):
    image = encode_image(9, 9)
    write_files(
        tmp_path, {"images/a.png": image, "images/notes.txt": "x", "images/.b.png": image, "private.png": image}
    )
    (tmp_path / "images/link.png").symlink_to(tmp_path / "private.png")

    class Context:
        image_directory = tmp_path / "images"

    assert read_dataset_image("dataset//a.png", Context()) == image
    for name in ("../private.png", tmp_path / "private.png", "link.png", "notes.txt", ".b.png", "a\0.png", "x" * 999):
        with pytest.raises(rv.InputError, match="no image named"):
            read_dataset_image(f"dataset//{name}", Context())
    with pytest.raises(rv.InputError, match="size of its image is unknown"):
        rv.load_boxes(create_file("0 .5 .5 .1 .1", "link.txt"), images=tmp_path / "images")


def test_the_recommended_row_applies_its_setting(open_audit):
    tab = open_audit()
    frame = tab.wait_for_frame()
    row = find_node(find_node(frame, "shortlist"), True, "is_highlighted")
    assert find_node(frame, "roi-audit-result", "test_id")["role"] == "warning"
    frame = tab.wait_for_frame(changes=row["changes"])
    assert f"resolve {row['cells'][3]['text']} of" in read_paragraph(frame, "roi-audit-result")
    assert find_node(frame, "roi-audit-result", "test_id")["role"] == "body"


def test_the_proposals_of_an_image_are_audited_and_open_on_it(open_audit):
    pytest.importorskip("cv2")
    tab = open_audit("dataset=proposals&image=upload")
    tab.attach_upload(encode_image(80, 120, patch=(20, 20, 50, 40)))
    frame = tab.wait_for_frame()
    assert find_node(frame, "worst")["rows"][0]["cells"][3] == "proposal"
    assert int(find_node(frame, "worst-0")["background"]["pixels"]["shape"].split(",")[0]) > 1
    assert "image" not in find_node(frame, "open-0")["changes"]


def test_the_page_says_when_the_input_size_did_not_apply(open_audit):
    frame = add_file(open_audit(), "x1,y1,x2,y2\n3000,2500,3020,2530\n", "unsized.csv")
    assert "Give the image size" in read_paragraph(frame, "roi-recommendation")


def test_predictions_are_scored_and_not_audited(open_audit):
    tab = open_audit()
    add_file(tab, build_coco([[1, 2, 30, 40], [50, 50, 20, 20]]), "labels.json")
    frame = add_file(tab, "image,label,x1,y1,x2,y2,score\na.jpg,cat,1,2,31,42,.9\na.jpg,cat,99,9,150,50,.3", "b.csv")
    assert "of 2 boxes" in read_paragraph(frame, "roi-audit-result")
    assert "labels found: 1, missed: 1; false positives: 1" in read_paragraph(frame, "roi-predictions")


def test_the_diagnosis_shows_progress_can_be_cancelled_and_opens_a_missed_object(open_audit):
    tab = open_audit()
    pending = tab.request_frame(changes=find_node(tab.wait_for_frame(), "diagnose")["changes"])
    assert find_node(pending, "diagnosis-progress")["fraction"] < 1
    assert read_paragraph(
        tab.wait_for_frame(changes=find_node(pending, "cancel-diagnosis")["changes"]), "roi-audit-result"
    )
    frame = tab.wait_for_frame(changes={"diagnosis": "1"})
    report = rv.diagnose_detector()
    assert read_paragraph(frame, "roi-diagnosis") == report.conclusion
    row = find_node(frame, "missed")["rows"][0]
    opened = tab.wait_for_frame(changes=row["changes"])
    link = dict(parse_qsl(tab.query))
    assert not opened["notices"] and (link["tab"], link["scene_object_size"]) == ("pipeline", "16")
    assert find_node(opened, "image")["is_zoomed"]
    assert int(link["follow"]) in set(report.per_object.query(f"image == 'scene {link['scene_seed']}'")["anchor_index"])


def test_an_upload_is_diagnosed_with_the_pipelines_thresholds(open_audit, tmp_path):
    tab = open_audit("diagnosis=1&score_threshold=1")
    files = {path.name: path.read_bytes() for path in write_dataset(tmp_path).iterdir()}
    assert "None of the labelled images" in read_paragraph(
        add_file(tab, files.pop("labels.csv"), "labels.csv"), "roi-error"
    )
    frame = add_file(tab, pack_zip(files), "images.zip")
    assert "lower score_threshold from 1" in read_paragraph(frame, "roi-diagnosis")
    opened = tab.wait_for_frame(changes=find_node(frame, "missed")["rows"][0]["changes"])
    assert "stage=classes" in tab.query and find_node(opened, "ImageLayer", "type")["key"].endswith("/0.png")


@pytest.mark.torch
def test_a_loaded_model_gives_its_anchors_and_is_diagnosed(open_audit, tmp_path):
    from scripts.detector_export import load_model

    model = load_model("builtin")
    model.class_names = rv.generate_scene(0).class_names
    tab = open_audit("backbone=model&levels=fpn&canonical_scale=72", user_model=load_user_model(model))
    files = {path.name: path.read_bytes() for path in write_dataset(tmp_path).iterdir()}
    frame = add_file(tab, pack_zip(files), "a.zip")
    assert "anchors 16, 36, 80 px" in read_paragraph(frame, "roi-audit-settings")
    assert "finds 100%" in read_paragraph(tab.wait_for_frame(changes={"diagnosis": "1"}), "roi-recall")
    opened = tab.wait_for_frame(changes=find_node(frame, "open-0")["changes"])
    assert "backbone=model" in tab.query and "resize=192x256" in tab.query and not opened["notices"]


def test_a_link_to_a_region_of_an_image_opens(open_audit, tmp_path):
    tab = open_audit(image_directory=write_files(tmp_path, {"a.png": encode_image(100, 300, patch=(200, 0, 300, 100))}))
    tab.query = "image=dataset&image_id=/a.png%23xywh=200,0,100,100&size=100x100"
    layer = find_node(tab.wait_for_frame(), "ImageLayer", "type")
    assert Image.open(urlopen(tab.request_image(layer["key"], layer["size"])["result"])).getpixel((5, 5))[0] > 200


def test_a_tiled_box_has_the_audits_misalignment_on_the_alignment_tab(open_audit):
    tab = open_audit("resize=none")
    audit = add_file(tab, build_coco([[3951, 2500, 49, 33]], size=(3000, 5000)), "a.json")
    tab.wait_for_frame(point={"panel": "worst-0", "x": 0, "y": 0})
    frame = tab.wait_for_frame(changes={"page": "quantization"})
    assert f"{find_node(audit, 'worst')['rows'][0]['cells'][6]} px" in str(find_node(frame, "conclusion"))
