import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis.audit.cost import estimate_macs
from roi_viz.analysis.audit.tiles import Tiling
from tests.io.annotations.files import create_file

IMAGE_SIZE = (600, 800)


def generate_boxes(low, high, count=200):
    rng = np.random.default_rng(0)
    sides = rng.uniform(low, high, (count, 1)).repeat(2, axis=1)
    corners = rng.uniform(0, IMAGE_SIZE[::-1] - sides)
    return np.hstack([corners, corners + sides])


def get_recommended(table):
    (row,) = table[table["recommended"]].itertuples()
    return row


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (100, 300, ("fpn", "400x667")),
        (19, 24, ("fpn", "faster_rcnn")),
        (9, 11, ("fpn", "1200x2000")),
        (7, 8, ("fpn", "1600x2667")),
    ],
)
def test_the_cheapest_setting_that_resolves_the_boxes_is_recommended(low, high, expected):
    table = rv.compare_settings(generate_boxes(low, high), picture_size=IMAGE_SIZE)
    row = get_recommended(table)
    assert (row.stride, row.input_size, row.method, row.grid) == (*expected, "roi_align_aligned", (7, 7))
    fractions = table[["resolved", "anchor_coverage"]].min(axis=1)
    assert (
        fractions[row.Index] >= 0.95 > fractions[table["relative_cost"] < row.relative_cost].to_numpy().max(initial=0)
    )
    assert "cheapest" in table.attrs["reason"]


def test_nothing_is_recommended_if_nothing_resolves():
    table = rv.compare_settings(
        generate_boxes(3, 40), [16, 8], [320, (640, 640)], "roi_pool", 7, picture_size=IMAGE_SIZE
    )
    assert (len(table), table["recommended"].any()) == (4, False)
    assert table.attrs["reason"].startswith("No setting suits 95% of the boxes. The closest is stride 8 at 640 px")


def test_each_row_equals_the_audit_of_its_setting():
    boxes, shared = generate_boxes(4, 200), {"picture_size": IMAGE_SIZE, "backbone": "zf", "canonical_scale": 100}
    table = rv.compare_settings(boxes, [16, "fpn"], [500], ["roi_pool", "sppnet", "roi_align"], [(1, 4), 7], **shared)
    columns = [
        "resolved",
        "anchor_coverage",
        "under_one_cell",
        "under_two_cells",
        "median_independent_values",
        "median_misalignment",
    ]
    for _, row in table.iterrows():
        audit = rv.audit_boxes(boxes, row["stride"], row["grid"], row["method"], resize=row["input_size"], **shared)
        assert row[columns].tolist() == pytest.approx(audit.summary.loc["all", columns].tolist())


def test_sizes_are_counted_on_all_boxes_although_bins_are_sampled(monkeypatch):
    monkeypatch.setattr("roi_viz.analysis.audit.scoring.MAX_SAMPLE_SIZE", 50)
    boxes = generate_boxes(4, 200, 1000)
    (row,) = rv.compare_settings(boxes, 16, methods="roi_align_aligned", grids=7).itertuples()
    assert (row.input_size, row.resolved) == ("none", pytest.approx((boxes[:, 2] - boxes[:, 0] >= 32).mean()))


def test_the_backbones_offset_decides_between_methods_of_equal_cost():
    table = rv.compare_settings(generate_boxes(100, 300), 16, backbone="resnet50")
    assert (get_recommended(table).method, get_recommended(table).relative_cost) == ("roi_align", 1)


def test_the_cost_model_matches_published_figures():
    # torchvision lists 134.38 GMACs for fasterrcnn_resnet50_fpn, which resizes a square image to 800×800.
    assert estimate_macs(800**2, "fpn", (7, 7)) == pytest.approx(134.38e9, rel=0.01)
    # DETR's table 1 has 180 for FPN and 320 for DC5, on COCO images.
    assert estimate_macs(800 * 1066, "fpn", (7, 7)) == pytest.approx(180e9, rel=0.05)
    assert estimate_macs(800 * 1066, 16, (7, 7)) == pytest.approx(320e9, rel=0.07)


@pytest.mark.torch
@pytest.mark.parametrize(("stride", "dilated"), [(32, [0, 0, 0]), (16, [0, 0, 1]), (8, [0, 1, 1])])
def test_the_cost_model_matches_a_count_of_operations(stride, dilated):
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    from torchvision.models import resnet50
    from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
    from torchvision.models.detection.rpn import RPNHead

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        stages = list(resnet50(replace_stride_with_dilation=dilated).children())[:-2]
        RPNHead(2048, 15)([torch.nn.Sequential(*stages)(torch.empty(1, 3, 800, 800))])
        FastRCNNPredictor(1024, 91)(TwoMLPHead(2048 * 49, 1024)(torch.empty(1000, 2048, 7, 7)))
    assert estimate_macs(800**2, stride, (7, 7)) == pytest.approx(counter.get_total_flops() / 2, rel=0.1)


def test_a_setting_whose_anchors_miss_the_boxes_is_refused_and_other_anchors_are_suggested():
    boxes, shared = generate_boxes(24, 40), {"picture_size": (1080, 1920)}
    table = rv.compare_settings(boxes, **shared)
    smallest = table.query("stride == 'fpn' and input_size == '400x667'").iloc[0]
    assert (smallest.resolved, smallest.anchor_coverage) == (1, 0)
    assert get_recommended(table).input_size == "none"
    assert "anchors of 8, 16, 32, 64, 128 px, which cover 100%, FPN at 400 px suffices" in table.attrs["reason"]
    retrained = rv.compare_settings(boxes, anchor_sizes=[8, 16, 32, 64, 128], **shared)
    assert get_recommended(retrained).input_size == "400x667" and "Retrained" not in retrained.attrs["reason"]


def test_the_best_anchor_iou_equals_a_search_of_all_anchors():
    boxes = np.random.default_rng(0).uniform(-20, 400, (300, 2, 2)).cumsum(axis=1).reshape(-1, 4)
    boxes[:, 2:] = boxes[:, :2] + np.random.default_rng(1).lognormal(4, 1, (300, 2))
    result = rv.detect(rv.generate_scene(0).image)
    expected = rv.box_iou(boxes / 2, result.anchors.boxes).max(axis=1)
    audit = rv.audit_boxes(boxes, backbone="builtin", picture_size=(384, 512))
    assert audit.per_box["anchor_iou"].to_numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.torch
def test_a_detector_gives_its_own_resize_pyramid_and_anchors():
    from scripts.detector_export import load_model

    boxes, model = generate_boxes(10, 500), load_model("builtin")
    own, builtin = (rv.audit_boxes(boxes, backbone=name, picture_size=IMAGE_SIZE) for name in (model, "builtin"))
    assert (own.settings.resize, own.settings.levels, set(own.per_box["stride"])) == ((192, 256), "fpn", {4, 8, 16})
    columns = ["stride", "anchor_iou", "width_in_cells", "iou"]
    assert own.per_box[columns].equals(builtin.per_box[columns])
    assert "192x256" in set(rv.compare_settings(boxes, backbone=model, picture_size=IMAGE_SIZE)["input_size"])


def test_an_input_past_the_limit_is_compared_in_tiles():
    boxes = generate_boxes(20, 28) + np.random.default_rng(1).uniform(0, 3200, (200, 1))
    table = rv.compare_settings(boxes, picture_size=(4000, 4000))
    row = get_recommended(table)
    assert (row.input_size, row.tile_size, row.tile_overlap, row.cut_by_tiles) == ("none", 512, 32, 0)
    assert "in tiles of 512 px that overlap by 32" in table.attrs["reason"]
    assert table["tile_size"].notna().equals(table["input_size"] == "none")
    baseline = estimate_macs(600**2, 16, (7, 7))
    assert row.relative_cost == pytest.approx(81 * estimate_macs(512**2, "fpn", (7, 7)) / baseline)


@pytest.mark.parametrize("size", [(100, 700), (256, 257), (900, 1000)])
def test_cut_boxes_are_those_that_no_tile_holds(size):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, size[::-1], (500, 2))
    boxes = np.hstack([corners, np.minimum(corners + rng.uniform(1, 300, (500, 2)), size[::-1])])
    ys, xs = ([*range(0, length - 256, 192), max(length - 256, 0)] for length in size)
    tiles = np.array([(x, y) for x in xs for y in ys])[:, None]
    is_whole = ((boxes[:, :2] >= tiles) & (boxes[:, 2:] <= tiles + 256)).all(axis=2).any(axis=0)
    assert (Tiling(256, 64).find_cut_boxes(boxes, np.tile(size, (500, 1))) == ~is_whole).all()
    assert Tiling(256, 64).count_tiles(np.array(size)).tolist() == [len(ys), len(xs)]


def test_the_detection_limit_bounds_the_recall():
    rows = ["a.jpg,10,10,90,90"] * 250 + ["b.jpg,10,10,90,90"] * 50
    boxes = rv.load_boxes(create_file("\n".join(["image,x1,y1,x2,y2", *rows])), IMAGE_SIZE)
    table = rv.compare_settings(boxes)
    assert (
        set(table["max_recall"]) == {0.5}
        and "250 objects, so 100 allows a recall of at most 50%" in table.attrs["reason"]
    )
    assert "recall" not in rv.compare_settings(boxes, max_detections=250).attrs["reason"]
    assert "recall" not in rv.compare_settings(boxes.xyxy).attrs["reason"]


def test_a_rotated_box_is_judged_by_its_own_sides():
    boxes = rv.load_boxes(create_file("300 200 380 260 374 268 294 208 ship 0", "a.txt"), IMAGE_SIZE)
    assert rv.audit_boxes(boxes.xyxy, 8).per_box["resolved"].all()
    (row,) = rv.audit_boxes(boxes, 8).per_box.itertuples()
    assert (row.resolved, row.width_in_cells, row.height_in_cells) == (False, 12.5, 1.25)
    table = rv.compare_settings(boxes, [4, 8], "none", "roi_align", 7).set_index("stride")
    assert table["resolved"].to_dict() == {4: 1, 8: 0}


def test_without_image_sizes_the_advice_asks_for_them():
    reason = rv.compare_settings(generate_boxes(2, 5)).attrs["reason"]
    assert "Give the image size" in reason and "larger input" not in reason


@pytest.mark.slow
def test_the_rule_agrees_with_the_ablation():
    table = rv.run_ablation(strides=(16, 32), features="filters", seed_count=1).set_index(["method", "stride"])
    for measure in ("box_iou", "mask_iou"):
        assert (table[f"{measure}_resolved"] > table[f"{measure}_unresolved"]).all()
        assert (table.loc["roi_align_aligned", measure] > table.loc["roi_pool", measure]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"strides": []},
        {"grids": [0]},
        {"min_resolved": 95},
        {"anchor_sizes": [0]},
        {"tile_sizes": 4000},
        {"max_detections": 0},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(rv.InputError, match=next(iter(options))):
        rv.compare_settings([[0, 0, 9, 9]], **options)
