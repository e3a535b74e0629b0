import re
from html import unescape

import pytest

from roi_viz.commands.worksheet import run_command
from roi_viz.errors import InputError
from roi_viz.teaching.exercises.catalog import generate_exercise
from tests.export.exporting import export_file


def write_files(directory, *arguments):
    run_command(["--output", str(directory), *arguments])
    return [(directory / name).read_text("utf-8") for name in ("worksheets.html", "answer-key.html")]


def list_sections(html):
    return re.findall("<section.*?</section>", unescape(html), re.DOTALL)


def test_each_worksheet_has_its_own_problems_and_only_the_key_has_their_solutions(tmp_path):
    worksheets, key = write_files(tmp_path, "--students", "3", "--seed", "987654")
    seeds = re.findall(r"seed=(\d+)", key)
    assert len(set(seeds)) == 3 and not any(seed in worksheets for seed in [*seeds, "987654"])
    for seed, worksheet, solutions in zip(seeds, list_sections(worksheets), list_sections(key), strict=True):
        for number in range(1, 9):
            exercise = generate_exercise(int(seed), number)
            assert exercise.question in worksheet and f"<b>{exercise.format_answer()}</b>" in solutions
            assert all(step in solutions and step not in worksheet for step in exercise.working)
        cell_texts = re.findall(r'class="" [^>]*>(\d+)<', worksheet)
        assert list(map(int, cell_texts[:70])) == generate_exercise(int(seed), 2).roi.plane.ravel().tolist()


def test_a_larger_class_keeps_the_earlier_worksheets(tmp_path):
    small, large = (write_files(tmp_path / count, "--students", count, "--seed", "7")[0] for count in ("2", "4"))
    assert list_sections(large)[:2] == list_sections(small)


def test_the_default_seed_is_random_and_printed(tmp_path, capsys):
    first, second = (write_files(tmp_path / name, "--students", "1") for name in "ab")
    seed = re.search(r"Seed: (\d+)", capsys.readouterr().out)[1]
    assert first != second and write_files(tmp_path / "c", "--students", "1", "--seed", seed) == first


def test_the_buttons_give_the_same_files_as_the_command(tmp_path):
    files = write_files(tmp_path, "--students", "2", "--problems", "3", "--seed", "7", "--topic", "spp", "--lang", "zh")
    query = "page=hand&tab=practice&students=2&problems=3&seed=7&topic=spp&lang=zh"
    assert [export_file(name, query).decode() for name in ("worksheet", "answer_key")] == files
    assert '<html lang="zh">' in files[0] and files[0].count("<article") == 6


def test_existing_files_are_replaced_only_on_request(tmp_path):
    files = write_files(tmp_path, "--students", "1")
    with pytest.raises(InputError, match="--overwrite"):
        write_files(tmp_path, "--students", "1")
    assert (tmp_path / "answer-key.html").read_text("utf-8") == files[1]
    assert write_files(tmp_path, "--students", "1", "--overwrite") != files


@pytest.mark.parametrize(("option", "value"), [("--students", "301"), ("--problems", "0"), ("--seed", "x")])
def test_an_invalid_option_is_named(tmp_path, option, value):
    with pytest.raises(InputError, match=option):
        write_files(tmp_path, option, value)


def test_an_output_path_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_files(tmp_path / "file")
