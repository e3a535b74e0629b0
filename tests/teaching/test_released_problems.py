"""Links and seeded worksheets keep their problems.

`reference/released_problems.json` was recorded with these functions at commit 09285d3, and the topics that it lacked
at the commit that added them.
"""

import hashlib
import re

import pytest

from roi_viz.export.worksheet import Assignment, render_answer_key, render_worksheets
from roi_viz.teaching.exercises.catalog import TOPICS
from tests.conftest import load_reference
from tests.export.exporting import export_file
from tests.pages.frame_builder import index_blocks, read_text, request_frame


def list_numbers(text):
    return " ".join(re.findall(r"-?\d+(?:\.\d+)?", text))


def hash_documents(documents):
    """Return a digest of the numbers that the sheets and the key display, which rewording leaves unchanged."""
    sections = re.findall("<section.*?</section>", "".join(documents), re.DOTALL)
    return hashlib.sha256(list_numbers(re.sub(r"<.*?>|&#\d+;", " ", "".join(sections))).encode()).hexdigest()[:16]


def hash_worksheets(topic):
    assignment = Assignment(seed=7, student_count=2, problem_count=24, topic=topic)
    return hash_documents([render_worksheets(assignment), render_answer_key(assignment)])


def hash_downloads(query):
    return hash_documents(
        export_file(name, f"page=hand&tab=practice&{query}").decode() for name in ("worksheet", "answer_key")
    )


def summarize_link(query):
    """Return the numbers of the question, the working and the score, and the topic of the next problem."""
    frame = request_frame(f"page=hand&tab=practice&{query}")
    return [list_numbers(read_text(frame.body)), index_blocks(frame)["next-problem"].changes["topic"]]


@pytest.mark.parametrize("topic", TOPICS)
def test_a_seed_keeps_its_worksheets(topic):
    assert hash_worksheets(topic) == load_reference("released_problems")["worksheets"][topic]


@pytest.mark.parametrize(("section", "summarize"), [("links", summarize_link), ("downloads", hash_downloads)])
def test_a_link_keeps_its_problems_and_score(section, summarize):
    expected = load_reference("released_problems")[section]
    assert {query: summarize(query) for query in expected} == expected
