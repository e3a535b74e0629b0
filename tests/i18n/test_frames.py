"""No view shows English that bypasses the catalog."""

import re
from dataclasses import is_dataclass
from urllib.parse import parse_qsl, urlencode

import pytest

from roi_viz.i18n import use_language
from roi_viz.pages.registry import PAGES
from roi_viz.scene.blocks import iterate_blocks
from roi_viz.scene.controls import Button, Select
from roi_viz.scene.text import Span
from roi_viz.teaching.exercises.catalog import KINDS, generate_exercise
from roi_viz.teaching.lessons import LESSONS
from scripts.update_translations import get_translation, read_catalog
from tests.export.exporting import export_file
from tests.pages.frame_builder import request_frame

TEXT_FIELDS = {
    *("text", "texts", "label", "title", "subtitle", "description", "tooltip", "note", "headline", "headings", "cells"),
    *("x_label", "x_ticks", "y_ticks", "placeholder", "submit_label", "shape", "notices", "status", "messages"),
    *("name", "hovertemplate", "hovertext"),  # of a chart
}
UNTRANSLATED_WORDS = {
    "english",  # the language switch
    *("conv", "pool", "maxpool"),  # the names and kinds of layers
    *("example", "small", "and", "square", "wide", "tall", "large"),  # the file and classes of the generated dataset
}
SMALL_IMAGE_QUERY = "image=cat&resize=none&backbone=zf"
TAB_QUERIES = [f"page={page.name}&tab={tab.name}" for page in PAGES.values() for tab in page.tabs]


@pytest.fixture(scope="module")
def translations():
    return "\n".join(re.sub(r"{.*?}|</?\w+>", "|", get_translation(each)) for each in read_catalog() if each.id)


def iterate_texts(value, is_displayed=False):
    """Yield the strings in a frame that the viewer displays."""
    if isinstance(value, str):
        yield from [value] * is_displayed
    elif isinstance(value, Span):
        yield from (value.text, value.tooltip)
    elif isinstance(value, Select) and value.appearance == "tabs":
        yield from (option.label for option in value.options)  # their tooltips are the English terms
    elif is_dataclass(value):
        for name, item in vars(value).items():
            yield from iterate_texts(item, name in TEXT_FIELDS)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from iterate_texts(item, name in TEXT_FIELDS)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from iterate_texts(item, is_displayed)


def find_english(texts, translations):
    """Return the runs of English words that neither a translation nor `UNTRANSLATED_WORDS` accounts for."""
    word = r"(?<![\w.-])[A-Za-z][a-z]{2,}(?![\w-]|\.\w)"
    # A chart's templates and a lesson's citations are not prose.
    texts = (re.sub(r"%?{.*?}|<.*?>|参考资料：.*", "|", text) for text in texts)
    runs = {run for text in texts for run in re.findall(rf"{word}(?: {word})*", text, re.ASCII)}
    return {
        run
        for run in runs
        if not set(run.lower().split()) <= UNTRANSLATED_WORDS and not re.search(rf"\b{run}\b", translations, re.ASCII)
    }


def collect_texts(query):
    """Return the texts of a view in Chinese, and of each of its details."""
    frame = request_frame(f"lang=zh&{query}")
    buttons = [block for block in iterate_blocks(frame.body) if isinstance(block, Button)]
    changes = [button.changes for button in buttons if (button.changes or {}).get("details")]
    return list(iterate_texts([frame, *(request_frame(frame.query, changes=each) for each in changes)]))


def test_english_is_detected(translations):
    texts = iterate_texts(request_frame(f"lang=en&{SMALL_IMAGE_QUERY}"))
    assert {"Explore", "Drag the box"} <= find_english(texts, translations)


@pytest.mark.parametrize("query", [*TAB_QUERIES, "page=field&backbone=custom", "method=roi_align&grid=x&zz=1"])
def test_a_tab_is_in_chinese(query, translations):
    texts = collect_texts(urlencode(dict(parse_qsl(f"{SMALL_IMAGE_QUERY}&{query}"))))
    assert find_english(texts, translations) == set()


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_is_in_chinese(lesson, translations):
    frames = [request_frame(f"lang=zh&lesson={lesson}&step={index + 1}") for index in range(len(LESSONS[lesson]))]
    assert find_english(iterate_texts(frames), translations) == set()


@pytest.mark.parametrize("name", ["worksheet", "answer_key"])
def test_a_worksheet_is_in_chinese(name, translations):
    document = export_file(name, "lang=zh&page=hand&tab=practice&topic=mixed&problems=13&students=1").decode()
    text = re.sub(r"<style>.*?</style>|\?[\w=&;]+", "", document, flags=re.DOTALL | re.ASCII)
    assert find_english([text], translations) == set()


@pytest.mark.parametrize("kind", KINDS)
def test_an_answer_in_the_chinese_notation_is_accepted(kind):
    with use_language("zh"):
        exercises = [generate_exercise(seed, 1, kind) for seed in range(5)]
        assert all(exercise.grade_answer(exercise.format_answer()).is_correct for exercise in exercises)
