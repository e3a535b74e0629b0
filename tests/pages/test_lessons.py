import pytest

from roi_viz.pages.lesson_variables import UNAVAILABLE
from roi_viz.teaching.lesson_text import LESSON_TEXTS
from roi_viz.teaching.lessons import LESSONS
from tests.pages.frame_builder import index_blocks, read_text, request_frame

STEPS = [(name, number) for name, steps in LESSONS.items() for number in range(1, len(steps) + 1)]


def read_card(lesson, number, **changes):
    return read_text(request_frame(f"lesson={lesson}&step={number}", changes=changes).lesson_card)


@pytest.mark.parametrize(
    ("lesson", "number", "expected_texts"),
    [
        ("mapping", 2, ["39 × 51", "38 × 50", "38/600"]),
        ("mapping", 3, ["(2, 3, 13, 25)", "(2, 2, 12, 25)"]),
        ("mapping", 4, ["(2, 3, 12, 24)"]),
        ("bins", 2, ["18 21 23 / 34 37 39", "58 61 63 / 74 77 79"]),
        ("bins", 3, ["39 37 34 / 23 21 18", "39 36 33 / 15 12 9"]),
        ("backward", 2, ["gradients, 12."]),
        ("fields", 2, ["3 → 9 → 24 → 54 → 112 → 228"]),
        ("fields", 3, ["171", "228"]),
        ("quantization", 1, ["0.81", "(+13, +12)"]),
        ("confusions", 1, ["18 19 / 26 27", "9 10 / 17 18"]),
        ("confusions", 2, ["9 10 11 12 13 14 15"]),
        ("confusions", 3, ["[0, 3) [2, 6) [5, 8)"]),
        ("confusions", 4, ["5 5 6", "5 6 7"]),
        ("confusions", 5, ["9 10 / 14 15", "6 7 / 11 12"]),
    ],
)
def test_cards_compute_the_published_numbers(lesson, number, expected_texts):
    text, (_, template) = read_card(lesson, number), LESSON_TEXTS[lesson].steps[LESSONS[lesson][number - 1].name]
    assert [each for each in expected_texts if each not in text] == []
    assert [each for each in expected_texts if each in template] == []


def test_a_card_follows_the_edit_that_it_asks_for():
    assert "gradients, 111." in read_card("backward", 2, **{"gradient:0,0": "100"})


@pytest.mark.parametrize(("lesson", "number"), STEPS)
def test_a_step_shows_the_blocks_and_controls_that_it_names(lesson, number):
    query, step = f"lesson={lesson}&step={number}", LESSONS[lesson][number - 1]
    frame = request_frame(query, is_link=True)
    assert (frame.query, frame.notices) == (query, [])
    assert {*step.block_ids, *step.control_ids} <= index_blocks(frame).keys()
    assert tuple(block.id for block in frame.chrome.toolbar.children) == step.control_ids
    assert UNAVAILABLE not in read_text(frame.lesson_card)


def test_every_text_belongs_to_a_step():
    assert {name: list(text.steps) for name, text in LESSON_TEXTS.items()} == {
        name: [step.name for step in steps] for name, steps in LESSONS.items()
    }
