import re
from dataclasses import replace

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.analysis import sweeps
from roi_viz.analysis.ablation_results import AblationSettings
from roi_viz.analysis.variants import VARIANTS
from roi_viz.export.snapshot import BlockingSource
from roi_viz.io.samples import load_sample
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.protocol import FrameRequest
from roi_viz.pages.quantization import requests
from roi_viz.pages.quantization.ablation import ABLATION_TAB
from roi_viz.pages.sources import get_features_request
from roi_viz.scene.blocks import Group
from roi_viz.scene.serialization import serialize_json
from roi_viz.scene.shapes import Lines
from roi_viz.scene.text import flatten_text
from tests.export.exporting import CONTEXT, ENVIRONMENT, parse_state
from tests.pages.frame_builder import index_blocks, read_text, request_frame

BOX = (30, 40, 200, 400)
QUERY = "page=quantization&image=scene&box=30,40,200,400"
BIRD = "box=533,146,547,154&method=roi_align&aligned=1&compare=roi_align_aligned"
ONE_BOX_TABS = ("error", "strides", "methods", "slide")


def open_tab(tab, query="", environment=ENVIRONMENT, **fields):
    """Return the frame with all of its inputs, also the optional ones."""
    source = BlockingSource(CONTEXT, environment, includes_optional_inputs=True)
    frame = build_frame(FrameRequest(f"{QUERY}&tab={tab}&{query}", **fields), source).frame
    assert not frame.notices
    assert "errors" not in index_blocks(frame), read_text(frame.body)
    return frame


def read_features():
    """Return the 1×C×H×W map that `QUERY` pools."""
    return CONTEXT.resolve_input(get_features_request(parse_state(QUERY), ENVIRONMENT)).feature_map.values[None]


def read_table(frame, table_id):
    """Return a table's cells as {first cell of the row: {heading: text}}."""
    table = index_blocks(frame)[table_id]
    headings, rows = list(map(flatten_text, table.headings)), [list(map(flatten_text, row.cells)) for row in table.rows]
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def find_paragraph(frame, test_id):
    return next(each for each in index_blocks(frame)["conclusion"].paragraphs if each.test_id == test_id)


def read_curves(frame, panel_id):
    """Return the y values of each curve of a plot, without its cursor."""
    return [shape.points[0, :, 1] for shape in index_blocks(frame)[panel_id].shapes[1:] if isinstance(shape, Lines)]


def test_alignment_shows_the_worked_example():
    frame = open_tab("error", "details=footprint")
    assert "IoU 0.8132 with the box, and its center is (+13, +12) px away" in read_text(frame.body)
    assert list(read_table(frame, "edges")["pixels"].values())[1:] == ["+2", "+8", "+24", "+16", "+13", "+12"]
    assert read_table(frame, "causes")["Corners"]["All bins"] == "+13, +12"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("backbone=resnet50&method=roi_align&aligned=1&compare=roi_align_aligned", "10.6 px"),
        ("backbone=resnet50&method=roi_align&compare=roi_align", "0.7 px"),
        ("backbone=vgg16&compare=roi_pool&reference=roi_pool", "18.7 px"),
    ],
)
def test_every_tab_shows_the_same_misalignment(settings, expected):
    for tab in ("error", "methods", "slide"):
        assert expected in flatten_text(find_paragraph(open_tab(tab, settings), "roi-misalignment").text)
    assert (
        f"{read_table(open_tab('strides', settings), 'strides')['16 (backbone, FPN)']['Misalignment (px)']} px"
        == expected
    )


@pytest.mark.parametrize(("backbone", "aligned"), [("resnet50", "0"), ("vgg16", "1")])
def test_alignment_links_to_the_convention_that_fits_the_backbone(backbone, aligned):
    text = find_paragraph(open_tab("error", f"backbone={backbone}"), "roi-misalignment").text
    (changes,) = (part.changes for part in text if getattr(part, "changes", None))
    assert changes == {"method": "roi_align", "aligned": aligned}


def test_misalignment_is_in_image_pixels():
    # The cat is enlarged twice, so half a cell of 16 input pixels is 4 image pixels on each axis.
    frame = open_tab("error", "image=cat&box=30,40,200,250&method=roi_align")
    assert "5.7 px" in flatten_text(find_paragraph(frame, "roi-misalignment").text)


@pytest.mark.parametrize("tab", ONE_BOX_TABS)
def test_unresolved_box_gets_a_warning_although_it_is_perfectly_aligned(tab):
    paragraph = find_paragraph(open_tab(tab, BIRD), "roi-resolution")
    assert paragraph.role == "warning"
    assert "Not resolved" in flatten_text(paragraph.text)
    assert "0.8 cells wide and 0.5 high" in flatten_text(paragraph.text)


def test_resolution_names_the_coarsest_stride_that_resolves_the_box():
    frame = open_tab("strides", BIRD)
    rows = read_table(frame, "strides")
    assert list(rows) == ["4 (FPN)", "8", "16 (backbone)", "32"]
    assert ["not resolved" in row["Independent values"] for row in rows.values()] == [False, True, True, True]
    assert "resolves it is stride 4." in read_text(frame.body)
    assert "32 (FPN)" in read_table(open_tab("strides", f"{BIRD}&canonical_scale=2"), "strides")


def test_reconstruction_loses_contrast_as_the_stride_grows():
    query = "image=cat&box=150,90,190,130&method=roi_align&aligned=1"
    frames = [open_tab("strides", f"{query}&shown_stride={stride}") for stride in (4, 32)]
    fine, coarse = (index_blocks(frame)["reconstruction"].background.pixels for frame in frames)
    region = load_sample("cat").pixels[90:130, 150:190]
    assert fine.mean(axis=(0, 1)) == pytest.approx(region.mean(axis=(0, 1)), abs=2)
    assert np.abs(np.diff(fine.astype(int), axis=0)).mean() > 1.5 * np.abs(np.diff(coarse.astype(int), axis=0)).mean()


@pytest.mark.parametrize("sampling_ratio", [1, 3])
def test_methods_honors_samples(sampling_ratio):
    frame = open_tab("methods", f"sampling_ratio={sampling_ratio}&channel=6&compare=roi_align&reference=roi_pool")
    aligned, pooled = (
        rv.pool(read_features(), [[0, *BOX]], 7, 1 / 16, name, **options).values[0, 6]
        for name, options in (("roi_align", {"sampling_ratio": sampling_ratio}), ("roi_pool", {}))
    )
    difference = float(read_table(frame, "methods")["RoIAlign"]["Difference"])
    assert difference == pytest.approx(np.abs(aligned - pooled).mean(), abs=0.005)
    shown = index_blocks(
        open_tab("methods", f"sampling_ratio={sampling_ratio}&channel=6&compare=roi_align&method_view=output")
    )
    labels = shown["method-roi_align"].shapes[1].texts
    assert list(map(float, labels)) == pytest.approx(aligned.ravel(), abs=0.0051)


def test_methods_separates_position_from_reduction():
    rows = read_table(open_tab("methods", "compare=roi_align,roi_align_max"), "methods")
    shifted, maximum = rows["RoIAlign"], rows["RoIAlign, aligned (max)"]
    assert (shifted["from position"], shifted["from maximum"]) == (shifted["Difference"], "0")
    assert (maximum["from position"], maximum["from maximum"]) == ("0", maximum["Difference"])
    assert float(shifted["Difference"]) > 0 < float(maximum["Difference"])


@pytest.mark.parametrize("query", ["", "direction=y", "bin=1", "image=cat&box=", "image=rocket&box="])
def test_slide_opens_on_a_bin_where_roi_pool_steps(query):
    staircase, smooth = read_curves(open_tab("slide", query), "value-curve")
    jumps = np.abs(np.diff(staircase))
    assert 1 <= np.count_nonzero(jumps) <= 4
    assert jumps.max() > 5 * np.abs(np.diff(smooth)).max()


def test_slide_plots_the_chosen_bin_even_if_it_is_flat():
    frame = open_tab("slide", "slide_bin=10")
    boxes = np.array(BOX) + np.arange(129)[:, None] * np.array([0.25, 0, 0.25, 0])
    expected = rv.roi_pool(read_features(), [boxes], 7, 1 / 16)[:, 0, 1, 2]
    np.testing.assert_array_equal(read_curves(frame, "value-curve")[0], expected)
    assert "slide_bin=9" in open_tab("slide", "details=bins", point=Point("output", 1.5, 1.5)).query


def test_slide_keeps_its_bin_when_the_fine_curves_arrive():
    coarse, fine = request_frame(f"{QUERY}&tab=slide", is_preview=True), open_tab("slide")
    assert [len(read_curves(frame, "value-curve")[0]) for frame in (coarse, fine)] == [17, 129]
    assert index_blocks(coarse)["value-curve"].title == index_blocks(fine)["value-curve"].title


@pytest.mark.parametrize("tab", ONE_BOX_TABS)
def test_scene_of_a_costly_box_pools_nothing(tab, monkeypatch):
    query = f"{QUERY}&tab={tab}&layer=conv1_1&grid=32x32&method=roi_align&sampling_ratio=16&box=5,5,790,590"
    request_frame(query)
    monkeypatch.setattr(sweeps.PooledRoI, "pool_plan", lambda *_: pytest.fail("pooled while the scene was built"))
    assert "image" in index_blocks(request_frame(query, is_preview=True))


@pytest.mark.parametrize(
    "query", ["tab=strides", "tab=methods&method_view=image", "tab=methods&method_view=difference"]
)
def test_requests_give_the_scene_that_inline_pooling_gives(query, monkeypatch):
    inline = serialize_json(open_tab("", query).body)
    monkeypatch.setattr(requests, "MAX_INLINE_READS", 0)
    assert serialize_json(request_frame(f"{QUERY}&{query}").body) != inline
    assert serialize_json(open_tab("", query).body) == inline


@pytest.mark.weights
def test_slide_probabilities_equal_predictions_for_the_moved_box():
    query = "image=coffee&backbone=resnet18&features=trained&box=190,78,388,204"
    frame = open_tab("slide", query, replace(ENVIRONMENT, weights=["resnet18"]))
    assert "espresso" in index_blocks(frame)["probability-curve"].subtitle
    for curve, options in zip(
        read_curves(frame, "probability-curve"), ({}, {"method": "roi_align", "aligned": True}), strict=True
    ):
        # Position 12 is 12 input pixels, which are 8 image pixels.
        result = rv.explain(
            load_sample("coffee").pixels, (198, 78, 396, 204), "resnet18", features="trained", **options
        )
        assert curve[12] == pytest.approx(100 * result.predict_classes()[0].probability, abs=0.01)


def test_box_sizes_draws_no_iou_above_one():
    frame = open_tab("sizes", "compare=roi_align_aligned&details=footprint")
    chart = index_blocks(frame)["iou-by-size"]
    assert chart.layout["yaxis"]["range"] == pytest.approx([0, 1], abs=0.02)
    assert max(max(trace["y"]) for trace in chart.data) == 1
    assert "resolved from a side of about 45 px" in read_text(frame.body)


def test_box_sizes_compares_strides():
    text = read_text(open_tab("sizes", "sizes_by=strides&method=roi_align&aligned=1").body)
    assert "Stride 4 resolves boxes from a side of about 11 px, and stride 32 only from 91 px" in text


@pytest.mark.parametrize("tab", ONE_BOX_TABS)
@pytest.mark.parametrize("box", ["50,50,50,50", "200,400,30,40", "-900,-900,-800,-800", "-1e6,0,1e6,1e6"])
def test_degenerate_boxes_give_finite_scenes(tab, box):
    details = {"error": "footprint", "strides": "strides", "slide": "curves"}.get(tab, "")
    for method in ("roi_pool", "roi_align&aligned=1&mode=max&sampling_ratio=2", "crop_and_resize"):
        query = (
            f"box={box}&method={method}&details={details}&grid=2x3&compare={','.join(VARIANTS)}&method_view=difference"
        )
        frame = open_tab(tab, query)
        assert not re.search(r"\b(nan|inf)\b", read_text(frame.body))
        serialize_json(frame)  # refuses NaN


def test_ablation_starts_only_from_its_button():
    assert ABLATION_TAB.declare_inputs(parse_state(QUERY), ENVIRONMENT) == []
    blocks = index_blocks(open_tab("ablation"))
    assert "synthetic" in read_text(Group("column", [blocks["description"]]))
    assert blocks["run-filters"].changes == {"ablation": "filters"}
    assert "ablation=" not in request_frame(f"{QUERY}&ablation=filters", changes={"compare": "precise"}).query


def test_ablation_shows_its_progress_and_then_its_scores():
    state = parse_state(f"{QUERY}&ablation=filters&compare=roi_pool,roi_align_aligned&details=scores")
    (request,) = ABLATION_TAB.declare_inputs(state, ENVIRONMENT)

    def build_blocks(**outcome):
        scene = ABLATION_TAB.build_scene(state, Inputs(ENVIRONMENT, **outcome))
        return index_blocks(replace(open_tab("ablation"), body=scene.body))

    running = build_blocks(progress={request: 0.25})
    assert (running["ablation-progress"].fraction, running["cancel-ablation"].changes) == (0.25, {"ablation": ""})

    settings = AblationSettings(request.settings.methods, seed_count=2, image_count=6)
    result = CONTEXT.resolve_input(requests.AblationRequest(settings))
    finished = build_blocks(values={request: result})
    pool_row, align_row = (result.get_row(name, 16) for name in settings.methods)
    conclusion = read_text(finished["conclusion"])
    assert (
        f"box IoU {align_row.box_iou['all'].mean:.2f} against {pool_row.box_iou['all'].mean:.2f} for RoIPool"
        in conclusion
    )
    assert finished["mask-iou"].data[0]["y"][1] == round(pool_row.mask_iou["all"].mean, 3)
    plain, tinted = (finished[f"example-{name}"].background.pixels for name in ("proposal", "roi_pool"))
    assert 0.05 < (plain != tinted).any(axis=2).mean() < 0.6
    assert len(finished["scores"].rows) == 12
