import re
from dataclasses import replace

import numpy as np
import pytest

from roi_viz.export.snapshot import BlockingSource
from roi_viz.models.catalog import get_stride_backbone
from roi_viz.models.fields import compute_core_box
from roi_viz.pages import sources
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.receptive_field.layers import LAYERS_TAB
from roi_viz.pages.receptive_field.paths import PATHS_TAB
from roi_viz.scene.text import flatten_text
from tests.conftest import load_reference
from tests.export.exporting import CAT_QUERY, CONTEXT, ENVIRONMENT, parse_state
from tests.pages.frame_builder import index_blocks, read_text, request_frame

CUSTOM_QUERY = "page=field&image=cat&resize=none&backbone=custom"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("page=field&target=window", "3 → 9 → 24 → 54 → 112 → 228"),
        ("page=field&target=window&lit=pool4", "Through pool4: (9 − 1) × 2 + 2 = 18 cells."),
        ("page=field&target=bin", "rows 6–9, columns 5–7 see 244 × 228 px"),
        ("page=field&target=roi", "rows 3–25, columns 2–13 see 548 × 372 px"),
        ("page=field&cell=0,0", "71% of it lies in the padding"),  # 106 of 196 pixels a side are on the image
        (f"page=field&{CAT_QUERY}&target=window", "171 × 171 px"),
        (f"{CUSTOM_QUERY}&layers=a:conv:1x7:4:same,b:conv:3:1:same:8", "sees 65 × 71 px"),
    ],
)
def test_the_text_gives_the_field(query, expected):
    assert expected in read_text(request_frame(query).body)


def test_the_table_lists_the_layers_from_the_map_back():
    frame = request_frame(f"{CUSTOM_QUERY}&layers=a:conv:1x7:2:0x3,b:pool:3:2:1:2:ceil&details=table&lit=a")
    rows = index_blocks(frame)["layer-steps"].rows
    assert [list(map(flatten_text, row.cells)) for row in rows] == [
        ["b", "3, dilation 2", "2", "1 (ceil)", "75×113", "4", "9 × 15", "2", "(1 − 1) × 2 + 5 = 5"],
        ["a", "1 × 7", "2", "0 × 3", "150×226", "2", "1 × 7", "0", "(5 − 1) × 2 + 7 = 15"],
    ]
    assert [row.is_highlighted for row in rows] == [False, True]


def test_pointing_selects_a_cell_or_a_layer():
    query = f"page=field&{CAT_QUERY}"
    assert "cell=2,6" in request_frame(query, point=Point("image", 100, 40)).query
    assert "lit=conv1" in request_frame(query, point=Point("cone", -1, 0)).query
    assert "lit=conv5" in request_frame(query, point=Point("cone", 99, 0)).query


def test_the_core_of_two_wide_kernels():
    # Along each axis the paths form a triangle 1, 2, … 9, … 2, 1. Dropping its ends keeps (79/81)² = 95.1%.
    state = parse_state(f"{CUSTOM_QUERY}&tab=paths&layers=a:conv:9:1:4,b:conv:9:1:4")
    frame = BlockingSource(CONTEXT, ENVIRONMENT, includes_optional_inputs=True).build_frame(state)
    assert "is 17 × 17 px. 95% of the paths start within 15 × 15 px" in read_text(frame.body)
    assert index_blocks(frame)["paths"].background.pixels.shape == (17, 17, 3)


def test_the_core_of_lopsided_paths_stays_within_the_field():
    paths = np.zeros((9, 9))
    paths[3:6, 3:6] = np.outer([20, 1, 3], [20, 1, 3])
    assert compute_core_box(paths) == (3, 3, 6, 6)


def test_the_backbones_table_matches_the_fields_measured_by_autograd():
    rows = index_blocks(request_frame("page=field&tab=backbones"))["backbones"].rows
    expected = {(each["layer"], str(each["receptive_field"])) for each in load_reference("backbones")}
    assert len(rows) == 7 and {(row.cells[1], row.cells[3]) for row in rows} <= expected


@pytest.mark.parametrize("tab", [LAYERS_TAB, PATHS_TAB], ids=lambda tab: tab.name)
def test_an_unknown_field_is_stated_without_a_number(tab):
    state = parse_state(f"page=field&{CAT_QUERY}")
    request = sources.get_features_request(state, ENVIRONMENT)
    features = replace(CONTEXT.resolve_input(request), backbone=get_stride_backbone(16))
    text = read_text(tab.build_scene(state, Inputs(ENVIRONMENT, {request: features})).body)
    assert "is unknown" in text and not re.search(r"\d", text)


def test_typed_layers_survive_other_pages_and_backbones():
    frame = request_frame(f"{CUSTOM_QUERY}&layers=mine:conv:5:4:2")
    for changes in ({"page": "hand"}, {"page": "field"}):
        frame = request_frame(frame.query, changes=changes)
    for name in ("zf", "custom"):
        (option,) = (option for option in index_blocks(frame)["backbone"].options if option.value == name)
        frame = request_frame(frame.query, changes=option.changes)
    assert [row.cells[0].value for row in index_blocks(frame)["layer-editor"].rows] == ["mine"]
