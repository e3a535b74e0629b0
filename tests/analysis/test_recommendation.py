import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis.audit.cost import estimate_macs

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
        (100, 300, (32, "400x667")),
        (50, 60, (16, "400x667")),
        (8.5, 11, ("fpn", "faster_rcnn")),
        (3.1, 3.5, ("fpn", "1600x2667")),
    ],
)
def test_the_cheapest_setting_that_resolves_the_boxes_is_recommended(low, high, expected):
    table = rv.compare_settings(generate_boxes(low, high), picture_size=IMAGE_SIZE)
    row = get_recommended(table)
    assert (row.stride, row.input_size, row.method, row.grid) == (*expected, "roi_align_aligned", (7, 7))
    assert (
        row.resolved
        >= 0.95
        > table.loc[table["relative_cost"] < row.relative_cost, "resolved"].to_numpy().max(initial=0)
    )
    assert "cheapest" in table.attrs["reason"]


def test_nothing_is_recommended_if_nothing_resolves():
    table = rv.compare_settings(
        generate_boxes(3, 40), [16, 8], [320, (640, 640)], "roi_pool", 7, picture_size=IMAGE_SIZE
    )
    assert (len(table), table["recommended"].any()) == (4, False)
    assert table.attrs["reason"].startswith("None of 4 settings resolves 95% of the boxes; stride 8 at 640 px")


def test_each_row_equals_the_audit_of_its_setting():
    boxes, shared = generate_boxes(4, 200), {"picture_size": IMAGE_SIZE, "backbone": "zf", "canonical_scale": 100}
    table = rv.compare_settings(boxes, [16, "fpn"], [500], ["roi_pool", "sppnet", "roi_align"], [(1, 4), 7], **shared)
    columns = ["resolved", "under_one_cell", "under_two_cells", "median_independent_values", "median_misalignment"]
    for _, row in table.iterrows():
        audit = rv.audit_boxes(boxes, row["stride"], row["grid"], row["method"], resize=row["input_size"], **shared)
        assert row[columns].tolist() == pytest.approx(audit.summary.loc["all", columns].tolist())


def test_sizes_are_counted_on_all_boxes_although_bins_are_sampled(monkeypatch):
    monkeypatch.setattr("roi_viz.analysis.audit.recommendation.MAX_SAMPLE_SIZE", 50)
    boxes = generate_boxes(4, 200, 1000)
    (row,) = rv.compare_settings(boxes, 16, methods="roi_align_aligned", grids=7).itertuples()
    assert (row.input_size, row.resolved) == ("none", pytest.approx((boxes[:, 2] - boxes[:, 0] >= 32).mean()))


def test_the_backbones_offset_decides_between_methods_of_equal_cost():
    table = rv.compare_settings(generate_boxes(100, 300), 16, backbone="resnet50")
    assert (get_recommended(table).method, get_recommended(table).relative_cost) == ("roi_align", 1)


@pytest.mark.torch
@pytest.mark.parametrize(("stride", "dilated"), [(32, [0, 0, 0]), (16, [0, 0, 1]), (8, [0, 1, 1])])
def test_the_cost_model_matches_a_count_of_operations(stride, dilated):
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    from torchvision.models import resnet50

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        resnet50(replace_stride_with_dilation=dilated)(torch.empty(1, 3, 448, 448))
    neck_macs = (448 / stride) ** 2 * 2 * 9 * 256**2
    backbone_macs = estimate_macs(448**2, stride, (7, 7)) - estimate_macs(0, stride, (7, 7)) - neck_macs
    assert backbone_macs == pytest.approx(counter.get_total_flops() / 2, rel=0.15)


@pytest.mark.slow
def test_the_rule_agrees_with_the_ablation():
    table = rv.run_ablation(strides=(16, 32), features="filters", seed_count=1).set_index(["method", "stride"])
    for measure in ("box_iou", "mask_iou"):
        assert (table[f"{measure}_resolved"] > table[f"{measure}_unresolved"]).all()
        assert (table.loc["roi_align_aligned", measure] > table.loc["roi_pool", measure]).all()


@pytest.mark.parametrize("options", [{"strides": []}, {"grids": [0]}, {"min_resolved": 95}])
def test_bad_arguments_are_named(options):
    with pytest.raises(rv.InputError, match=next(iter(options))):
        rv.compare_settings([[0, 0, 9, 9]], **options)
