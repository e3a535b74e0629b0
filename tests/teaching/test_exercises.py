import math
import re

import pytest

from roi_viz.errors import InputError
from roi_viz.teaching.exercises.answers import (
    parse_cell_ranges,
    parse_corners,
    parse_decimal_answer,
    parse_integer_answer,
)
from roi_viz.teaching.exercises.catalog import KINDS, generate_exercise
from roi_viz.teaching.exercises.scoring import (
    MAX_RESULT_COUNT,
    Outcome,
    format_results,
    parse_results,
    record_outcome,
)
from tests.conftest import load_reference
from tests.ops import reference_ops


def find_numbers(pattern, exercise):
    return [float(number) for number in re.search(pattern, exercise.question).groups()]


@pytest.mark.parametrize("seed", range(20))
def test_roi_pool_and_field_answers_match_the_reference_loops(seed):
    mapping, cells, value, gradient, field = (generate_exercise(seed, number) for number in range(1, 6))
    assert mapping.answer == tuple(reference_ops.round_like_c(side / 16) for side in mapping.roi.box)
    x1, y1, x2, y2 = cells.roi.box
    rows = reference_ops.list_bin_ranges("roi_pool", y1, y2, 1, 2, 7)[cells.bin_index // 3]
    columns = reference_ops.list_bin_ranges("roi_pool", x1, x2, 1, 3, 10)[cells.bin_index % 3]
    assert cells.grade_answer(f"{rows[0]}-{rows[1] - 1}, {columns[0]}–{columns[1] - 1}").is_correct
    assert value.answer == (
        reference_ops.pool_plane("roi_pool", value.roi.plane, value.roi.box, (2, 3), 1).flat[value.bin_index],
    )
    cell = tuple(find_numbers(r"row (\d+), column (\d+)", gradient))
    argmax_cells = reference_ops.pool_maxima("roi_pool", gradient.roi.plane, gradient.roi.box, (2, 3), 1)[1]
    assert gradient.answer == (sum(3 * i + j + 1 for (i, j), argmax in argmax_cells.items() if argmax == cell),)
    (k1, s1), (k2, s2), (k3, _) = (map(int, pair) for pair in re.findall(r"×(\d) \w+ of stride (\d)", field.question))
    assert field.answer == (k1 + (k2 - 1) * s1 + (k3 - 1) * s1 * s2,)


@pytest.mark.parametrize("seed", range(20))
def test_bilinear_spp_and_fpn_answers_follow_from_the_question(seed):
    bilinear, spp, fpn = (generate_exercise(seed, number) for number in range(6, 9))
    x, y = find_numbers(r"x = (\d\.\d+), y = (\d\.\d+)", bilinear)
    expected = reference_ops.interpolate_bilinear(bilinear.roi.plane, y, x)
    assert bilinear.answer == (expected,)
    assert bilinear.grade_answer(f"{expected:.2f}").is_correct
    assert not bilinear.grade_answer(f"{expected + 0.02:.2f}").is_correct
    (channel_count,) = find_numbers(r"(\d+) channels", spp)
    assert spp.answer == (sum(channel_count * int(side) ** 2 for side in re.findall(r"×(\d)", spp.question)),)
    area = math.prod(find_numbers(r"(\d+) pixels wide and (\d+) high", fpn))
    assert fpn.answer == (2 + sum(area >= side**2 for side in (112, 224, 448)),)


def test_shared_links_keep_their_problems():
    for expected in load_reference("exercises"):
        exercise = generate_exercise(expected["seed"], expected["problem"], "basics")
        assert (list(exercise.answer), exercise.bin_index) == (expected["answer"], expected["bin"])
        if expected["box"]:
            assert (list(exercise.roi.box), exercise.roi.plane[0].tolist()) == (expected["box"], expected["first_row"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_displayed_answer_is_accepted_and_the_hint_is_the_same_for_every_seed(kind):
    exercises = [generate_exercise(seed, 1, kind) for seed in range(15)]
    assert all(exercise.grade_answer(exercise.format_answer()).is_correct for exercise in exercises)
    assert len({exercise.hint for exercise in exercises}) == 1
    assert len({exercise.answer for exercise in exercises}) > 2


def test_a_wrong_answer_is_attributed_to_its_convention():
    exercise = generate_exercise(1, 1)
    assert exercise.roi.box == (50, 40, 136, 84)
    grade = exercise.grade_answer("3, 2, 8, 5")
    assert not grade.is_correct and "round to even" in grade.explanations[0]
    grade = exercise.grade_answer("0 0 0 0")
    assert not grade.is_correct and not grade.explanations


@pytest.mark.parametrize(
    ("parse_answer", "expected", "texts"),
    [
        (
            parse_corners,
            (1, 2, 5, 6),
            [
                "1,2,5,6",
                "(1, 2, 5, 6).",
                "x1=1, y1=2, x2=5, y2=6",
                "X1: 1; X2: 5; Y1: 2; Y2: 6",
                "x₁＝１，y₁＝２，x₂＝５，y₂＝６",
                "（1、2、5、6）",
                "(x1, y1) = (1, 2), (x2, y2) = (5, 6)",
            ],
        ),
        (
            parse_cell_ranges,
            (0, 2, 3, 5),
            [
                "0 2 3 5",
                "0 -2, 3 - 5",
                "rows 0–2, columns 3–5",
                "cols 3..5, rows 0..2",
                "first row=0, first column=3, last row=2, last column=5",
                "last row 2, first row 0, first column 3, last column 5",
                "[0, 3) × [3, 6)",
                "第3列到第5列，第0行到第2行",
                "行０～２；列３～５",
            ],
        ),
        (parse_integer_answer, (5376,), ["5376", "5,376", "5 376", "5，376。", "21 × 256 = 5376", "bin 3 is 5376.0"]),
        (parse_integer_answer, (4,), ["P4", "level 4", "k＝４", "4×4 px", "∂L/∂x(2, 3) = 4", "第4层"]),
        (parse_decimal_answer, (12.375,), ["12.375", "12,375", "１２．３７５", "12。375", "99/8", "f(1, 2) ≈ 12.375"]),
    ],
)
def test_answer_notations(parse_answer, expected, texts):
    assert {text: parse_answer(text) for text in texts} == dict.fromkeys(texts, expected)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("box", "1, 2, 3"),
        ("box", "x1=1, x1=2, x2=5, y2=6"),
        ("fpn", "2 3 4 5"),
        ("fpn", ""),
        ("bilinear", "1/0"),
        ("bilinear", "12¼"),
    ],
)
def test_a_malformed_answer_is_not_graded(kind, text):
    with pytest.raises(InputError, match="not counted"):
        generate_exercise(1, 1, kind).grade_answer(text)


@pytest.mark.parametrize(("events", "expected"), [("c", "c"), ("wwc", "l"), ("rc", "r"), ("wrc", "r"), ("cwr", "c")])
def test_only_a_correct_first_attempt_is_recorded_as_correct(events, expected):
    results = {}
    for event in events:
        results = parse_results(format_results(record_outcome(results, ("box", 1), Outcome(event))))
    assert results == {("box", 1): expected}


def test_the_record_keeps_the_latest_results():
    results = {("fpn", number): Outcome.CORRECT for number in range(MAX_RESULT_COUNT)}
    results = record_outcome(results, ("box", 1), Outcome.WRONG)
    assert len(results) == MAX_RESULT_COUNT and ("box", 1) in results and ("fpn", 0) not in results
