"""The examples in the docs. Those that install something run in tests/deployment/test_installing.py."""

import doctest
import re
import subprocess
import urllib.request
import webbrowser

import pytest

from roi_viz.commands.registry import COMMAND_SUMMARIES
from roi_viz.pages.links import parse_query
from scripts import harness
from tests import manual

MARKER_PATTERNS = {
    "torch": r"\b(import|from) (torch|timm)|--model \S+:",
    "weights": r"trained|--download|run_ablation|export-site",
    "slow": r"^roi-viz( -|$)",  # starts a server
}


def create_case(value, example_text, case_id):
    marks = [
        getattr(pytest.mark, name) for name, pattern in MARKER_PATTERNS.items() if re.search(pattern, example_text)
    ]
    return pytest.param(value, marks=marks, id=case_id)


@pytest.mark.parametrize(
    "page",
    [
        create_case(page, "".join(blocks), page.name)
        for page in manual.PAGES
        if (blocks := manual.list_code_blocks("pycon", [page]))
    ],
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(manual.write_example_files(tmp_path))
    monkeypatch.setattr(webbrowser, "open", bool)
    result = doctest.testfile(str(page), False, optionflags=doctest.NORMALIZE_WHITESPACE, encoding="utf-8")
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    "command",
    [create_case(command, " ".join(command), " ".join(command)) for command in manual.list_commands("roi-viz")],
)
def test_commands(command, tmp_path):
    arguments, directory = command[1:], manual.write_example_files(tmp_path)
    if arguments and arguments[0] in (*COMMAND_SUMMARIES, "--download", "--help", "--version"):
        assert subprocess.check_output([*harness.APP_COMMAND, *arguments], cwd=directory)
        return
    base_path = "/roi" if "--server.baseUrlPath" in arguments else ""
    # The last address and port given are the ones that count.
    with harness.start_app([*arguments, "--server.address", "127.0.0.1"], cwd=directory) as server:
        assert b"<title>Streamlit</title>" in urllib.request.urlopen(f"{server.url}{base_path}/").read()
        assert "Traceback" not in server.read_log()


def test_every_example_is_of_a_kind_that_a_test_runs():
    assert manual.list_code_blocks(r"\w+") and manual.list_code_blocks(r"(?!pycon|sh|bat|text|html)\w+") == []
    assert {command[0] for command in manual.list_commands()} == {"roi-viz", "make", "pip"}


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links(page):
    text = manual.read_page(page)
    for query in re.findall(r"`/\?([^`]+)`", text):
        assert [str(error) for error in parse_query(query, "backbone=model" * ("backbone=model" in query))[1]] == []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", manual.read_page(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
