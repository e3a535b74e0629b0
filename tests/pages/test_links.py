from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roi_viz.pages import settings
from roi_viz.pages.links import apply_changes, format_query, get_step_state, parse_query
from roi_viz.pages.registry import PARAMETERS
from tests.conftest import PROJECT_ROOT
from tests.pages.frame_builder import STANDARD_QUERY, request_frame

# Every parameter of link version 1, each with a value other than its default.
VERSION_1_LINK = (
    "page=hand&tab=backward&image=upload&size=30x40&backbone=custom&layer=b&layers=a:conv:3,b:pool:2:2&features=own"
    "&stride=8&resize=none&method=precise&aligned=1&sampling_ratio=2&grid=3x5&box=0.1,-2,30,4e1&channel=max&bin=2"
    "&cell=3,4&overlays=&zoom=1,2,3,4&compare=blocks&reference=sppnet&direction=y&slide=1.25&dataset=upload&levels=fpn"
    "&dataset_size=4x5&columns=x,y,w,h&decimal=,&target=roi&window=5&lit=a&matrix=[[0.1,2]]&region=0,0,1,1"
    "&region2=1,1,2,2&hand_method=adaptive&hand_grid=1x2&hand_stride=2&hand_channel=1&gradient=[[5,6]]&seed=7&problem=3"
    "&answer=12&lesson=bins&step=2&present=1"
)
VERSION_1_TABS = {
    "explore": ("pool", "proposals"),
    "quantization": ("error", "methods", "slide", "strides", "sizes", "audit"),
    "field": ("layers", "paths", "backbones"),
    "hand": ("forward", "backward", "practice"),
}
VERSION_1_STEP_COUNTS = {
    "why": 4,
    "mapping": 5,
    "bins": 5,
    "backward": 4,
    "fields": 4,
    "quantization": 5,
    "confusions": 6,
}


def parse_valid_query(query):
    state, errors = parse_query(query)
    assert list(map(str, errors)) == []
    return state


def test_every_version_1_parameter_survives_a_link():
    state = parse_valid_query(VERSION_1_LINK)
    assert {parameter.name for parameter in state.overrides} == dict(parse_qsl(VERSION_1_LINK, True)).keys()
    assert parse_valid_query(format_query(state)) == state
    outside_lessons = state.replace_values({settings.LESSON: "", settings.STEP: 1})
    assert parse_valid_query(format_query(outside_lessons)) == outside_lessons


def test_every_version_1_tab_and_lesson_step_opens():
    for page, tabs in VERSION_1_TABS.items():
        for tab in tabs:
            assert parse_valid_query(f"page={page}&tab={tab}")[settings.TAB] == tab
    for lesson, step_count in VERSION_1_STEP_COUNTS.items():
        assert parse_valid_query(f"lesson={lesson}&step={step_count}")[settings.STEP] == step_count


@pytest.mark.parametrize("query", ["", "lang=zh", "utm_source=mail", "page=detectors&tab=rcnn"])
def test_the_bare_address_opens_a_photo_with_trained_resnet18(query):
    state = parse_valid_query(query)
    assert (state[settings.IMAGE], state[settings.BACKBONE], state[settings.FEATURES]) == (
        "coffee",
        "resnet18",
        "trained",
    )


@pytest.mark.parametrize("query", ["box=30,40,200,400", "page=quantization", "present=1", STANDARD_QUERY])
def test_any_other_link_keeps_the_version_1_defaults(query):
    state = parse_valid_query(query)
    assert (state[settings.IMAGE], state[settings.BACKBONE], state[settings.FEATURES]) == ("scene", "vgg16", "filters")
    assert parse_valid_query(format_query(state)) == state


def test_a_lessons_setting_can_be_changed_back_to_the_default():
    state = get_step_state("mapping", 2).replace_values({settings.BACKBONE: "vgg16"})
    assert parse_valid_query(format_query(state)) == state


@pytest.mark.parametrize(
    ("name", "text", "control"),
    [
        ("grid", "33x7", "Grid"),
        ("box", "1,2,3", "Box"),
        ("box", "nan,0,1,1", "Box"),
        ("backbone", "net.onnx", "Backbone"),
        ("backbone", "model", "Backbone"),
        ("layer", "conv9", "Layer"),
        ("tab", "audit", "Tab"),
        ("bin", "50", "Bin"),
        ("channel", "200", "Channel"),
        ("lesson", "x", "Lesson"),
        ("colour", "red", "colour"),
        ("layers", "a:conv:3," * 400, PARAMETERS["layers"].label),
        ("image", "../../x.png", "Image"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_parameter_is_named_by_its_control_and_the_others_apply(name, text, control):
    frame = request_frame(f"{name}={text}&method=blocks&utm_source=mail", is_link=True)
    assert len(frame.notices) == 1
    assert frame.notices[0].startswith(f"{control}: ")
    assert "method=blocks" in frame.query


def test_a_change_resets_its_dependents_but_a_link_does_not():
    state = parse_valid_query("backbone=vgg16&layer=conv4_3&cell=1,2&zoom=box")
    assert state[settings.LAYER] == "conv4_3"
    assert apply_changes(state, {"backbone": "vgg16"}) == (state, [])
    assert apply_changes(state, {"backbone": "zf"}) == (parse_valid_query("backbone=zf"), [])


def test_a_lesson_step_discards_edits_but_keeps_the_language_and_present():
    state, _ = apply_changes(parse_valid_query("lesson=mapping&step=1&grid=2x2&lang=zh&present=1"), {"step": "2"})
    assert format_query(state) == "lesson=mapping&step=2&present=1&lang=zh"


def test_closing_a_lesson_returns_to_the_view_that_it_interrupted():
    before = parse_valid_query("page=hand&matrix=[[1,2],[3,4]]&results=box1c&layers=a:conv:3")
    state = before
    for changes in ({"lesson": "tour", "step": "1"}, {"step": "2"}, {"lang": "zh"}, {"lesson": "bins"}, {"lesson": ""}):
        state = parse_valid_query(format_query(apply_changes(state, changes)[0]))
    assert state == before.replace_values({settings.LANGUAGE: "zh"})


def test_closing_a_linked_lesson_shows_the_overlays_again():
    state, _ = apply_changes(parse_valid_query("lesson=tour&step=2"), {"lesson": ""})
    assert (state[settings.IMAGE], state[settings.OVERLAYS], state[settings.ZOOM]) == (
        "coffee",
        settings.OVERLAYS.default,
        "",
    )


@given(st.dictionaries(st.sampled_from(list(PARAMETERS)), st.text("0123456789,.x-:[]e \n<", max_size=12), max_size=6))
def test_arbitrary_text_gives_a_state_that_survives_a_link(changes):
    state, errors = apply_changes(parse_valid_query(STANDARD_QUERY), changes)
    assert all(" was not used. " in str(error) for error in errors)
    assert parse_valid_query(format_query(state)) == state


def test_every_parameter_is_documented():
    text = (PROJECT_ROOT / "docs" / "links.md").read_text(encoding="utf-8")
    assert [name for name in PARAMETERS if f"`{name}`" not in text] == []
