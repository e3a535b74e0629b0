from urllib.parse import parse_qsl

import numpy as np
import pytest

from roi_viz.scene.shapes import Labels
from tests.ops import reference_ops
from tests.pages.frame_builder import index_blocks, read_text, request_frame

QUANTIZING_METHODS = ("roi_pool", "adaptive", "sppnet", "blocks", "truncated", "mmcv_roi_pool")
SAMPLED_QUERY = "page=hand&hand_method=roi_align&matrix=count5&hand_grid=1x1"


def read_cell_labels(frame, panel_id):
    """Return the texts at the centers of a panel's cells, in row-major order."""
    shapes = [shape for shape in index_blocks(frame)[panel_id].shapes if isinstance(shape, Labels)]
    labels = [(y, x, text) for shape in shapes for (x, y), text in zip(shape.points, shape.texts, strict=True)]
    return [text for y, x, text in sorted(labels) if x % 1 == y % 1 == 0.5]


def apply_changes(frame, changes):
    return request_frame(frame.query, changes=changes)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("page=hand&bin=2", "max(3, 4, 5, 11, 12, 13, 19, 20, 21) = 21"),
        ("page=hand", "Blocks turns the 5 × 8 cells of the region into 2 × 3 values. No cell is in two bins."),
        ("page=hand&hand_method=roi_pool", "Its bins overlap in 16 hatched cells."),
        (f"{SAMPLED_QUERY}&sampling_ratio=1&region=1,1,2,2", "0.25×6 + 0.25×7 + 0.25×11 + 0.25×12 = 9"),
        (f"{SAMPLED_QUERY}&sampling_ratio=2&region=1,1,3,3&mode=max", "max(9, 10, 14, 15) = 15"),
        (f"{SAMPLED_QUERY}&sampling_ratio=2&region=1,1,3,3&mode=onnx_max", "0.250×18 = 4.5"),
        (
            "page=hand&tab=backward&hand_method=roi_pool&matrix=[[1,9,1]]&region=0,0,2,0&hand_grid=1x2&gradient=[[3,4]]",
            "3 (bin 1) + 4 (bin 2) = 7",
        ),
        ("page=hand&tab=backward&region2=0,0,7,4&bin=6", "6 (bin 6) + 6 (bin 6 of region 2) = 12"),
        ("page=hand&tab=backward&gradient=[[123456789]]", "123456789 (bin 1) = 123456789"),
    ],
)
def test_the_text_spells_out_the_arithmetic(query, expected):
    assert expected in read_text(request_frame(query).body)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("max", {12: "0.25", 13: "0.25", 17: "0.25", 18: "0.25"}), ("onnx_max", {18: "0.25"})],
)
def test_the_max_modes_send_the_gradient_to_the_largest_sample_or_term(mode, expected):
    frame = request_frame(f"{SAMPLED_QUERY}&tab=backward&sampling_ratio=2&region=1,1,3,3&mode={mode}")
    assert {
        index: text for index, text in enumerate(read_cell_labels(frame, "input-gradient")) if text != "0"
    } == expected


@pytest.mark.parametrize("method", QUANTIZING_METHODS)
@pytest.mark.parametrize("region", [(0, 0, 7, 7), (1, 2, 6, 5)])
def test_the_drawn_box_encloses_every_cell_that_counts(method, region):
    query = f"page=hand&matrix=count8&hand_grid=1x1&hand_method={method}&region={','.join(map(str, region))}"
    draggable = index_blocks(request_frame(query))["matrix"].draggable
    ((left, right),) = reference_ops.list_bin_ranges(method, region[0], region[2], 1, 1, 8)
    ((top, bottom),) = reference_ops.list_bin_ranges(method, region[1], region[3], 1, 1, 8)
    margin = int(method == "sppnet")  # its corners move inwards
    assert draggable.box == (left - margin, top - margin, right + margin, bottom + margin)
    assert tuple(np.subtract(draggable.box, draggable.offset) * draggable.scale) == region


def test_the_figure_names_the_method():
    assert "Blocks" in index_blocks(request_frame("page=hand"))["matrix"].title
    assert "RoIPool" in index_blocks(request_frame("page=hand&tab=backward&hand_method=roi_pool"))["matrix"].title


def test_typed_numbers_are_shown_unrounded():
    frame = request_frame("page=hand&matrix=[[1,2,3]]&region=0,0,2,0&hand_grid=1x3")
    typed = ["10.25", "1234567", "0.123456789"]
    for column, text in enumerate(typed):
        frame = apply_changes(frame, {f"matrix:0,{column}": text})
    assert read_cell_labels(frame, "matrix") == read_cell_labels(frame, "output") == typed
    assert [field.value for field in index_blocks(frame)["matrix-editor"].rows[0].cells[1:]] == typed


def test_a_number_too_long_for_its_cell_ends_in_an_ellipsis():
    frame = apply_changes(request_frame("page=hand&matrix=large"), {"matrix:0,0": "1234567"})
    assert read_cell_labels(frame, "matrix")[:3] == ["12…", "1", "4"]
    assert "max(1234567, " in read_text(frame.body)


def test_an_edit_changes_only_the_selected_channel():
    frame = apply_changes(request_frame("page=hand&hand_channel=1"), {"matrix:0,0": "99"})
    assert (read_cell_labels(frame, "output")[0], read_cell_labels(frame, "output-0")[0]) == ("99", "18")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matrix:paste": "1 2\n3"}, "Row 2 has 1"),
        ({"matrix:0,0": "ten"}, "not a number"),
        ({"matrix:5,0": "1"}, "no such cell"),
        ({"gradient:x": "1"}, "no such cell"),
    ],
)
def test_an_invalid_edit_is_rejected_and_keeps_the_state(changes, message):
    frame = request_frame("page=hand&tab=backward")
    rejected = apply_changes(frame, changes)
    assert rejected.is_rejected and message in rejected.notices[0]
    assert rejected.query == frame.query


def test_practice_shows_a_hint_before_the_working():
    frame = apply_changes(request_frame("page=hand&tab=practice"), {"answer:1": "0,0,0,0"})
    text = read_text(frame.body)
    assert "Not quite" in text and "Hint:" in text and "x2=9" not in text
    assert "working" not in index_blocks(frame)
    frame = apply_changes(frame, index_blocks(frame)["show-working"].changes)
    assert "The answer is x1=3, y1=3, x2=9, y2=5." in read_text(frame.body)


@pytest.mark.parametrize(
    ("actions", "score"),
    [
        ([], "1 of 1"),
        (["hint"], "1 of 1"),
        (["3, 3"], "1 of 1"),
        (["3, 3, 9, 5"], "1 of 1"),
        (["0, 0, 0, 0"], "0 of 1"),
        (["show-working"], "0 of 1"),
        (["show-working", "next-problem", "previous-problem"], "0 of 1"),
    ],
)
def test_only_a_first_attempt_without_the_working_earns_the_point(actions, score):
    frame = request_frame("page=hand&tab=practice")
    for action in [*actions, "x1=3, y1=3, x2=9, y2=5"]:
        button = index_blocks(frame).get(action)
        frame = apply_changes(frame, button.changes if button else {"answer:1": action})
    assert f"Score: {score}" in read_text(request_frame(frame.query).body)


def test_a_revealed_problem_earns_nothing_in_another_topic_and_a_new_seed_resets_the_score():
    frame = apply_changes(request_frame("page=hand&tab=practice&results=box1r&topic=box"), {"answer:1": "3 3 9 5"})
    assert "Score: 0 of 1" in read_text(frame.body)
    assert dict(parse_qsl(apply_changes(frame, {"seed": "2"}).query)).keys().isdisjoint({"results", "answer"})


def test_a_link_without_a_topic_keeps_its_problem_and_next_reaches_the_other_kinds():
    assert "6. Map a box" in read_text(request_frame("page=hand&tab=practice&problem=6").body)
    frame = request_frame("page=hand&tab=practice&problem=5")
    assert "6. Take a bilinear" in read_text(apply_changes(frame, index_blocks(frame)["next-problem"].changes).body)
