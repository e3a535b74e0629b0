"""The problems on IoU, box deltas, NMS and AP. References get only what a student is shown."""

import math
import re

import numpy as np
import pytest

from roi_viz.errors import InputError
from roi_viz.export.worksheet import Assignment, render_worksheets
from roi_viz.scene.shapes import Labels
from roi_viz.teaching.exercises.answers import parse_deltas, parse_letters, parse_ratio_answer
from roi_viz.teaching.exercises.catalog import KINDS, TOPICS, generate_exercise
from tests.detection.coco_reference import evaluate_with_pycocotools, prepare_evaluator
from tests.pages.frame_builder import index_blocks, read_text, request_frame

DETECTION_KINDS = TOPICS["detection"].kinds


def generate_exercises(kind, count=60):
    return [generate_exercise(seed, 1, kind) for seed in range(count)]


def read_boxes(exercise):
    return [[*map(float, box)] for box in re.findall(r"\((\d+), (\d+), (\d+), (\d+)\)", exercise.question)]


def list_drawn_boxes(exercise, is_reference=False):
    return np.array([box.corners for box in exercise.box_figure.boxes if box.is_reference == is_reference])


@pytest.mark.torch
def test_iou_and_nms_answers_equal_torchvision():
    import torch
    from torchvision import ops

    for exercise in generate_exercises("iou"):
        expected = ops.box_iou(*torch.tensor(read_boxes(exercise))[:, None]).item()
        assert exercise.answer == pytest.approx((expected,))
    for exercise in generate_exercises("nms"):
        boxes, rows = torch.tensor(list_drawn_boxes(exercise)), exercise.table[1:]
        scores = torch.tensor([float(row[1]) for row in rows], dtype=torch.float64)
        kept = ops.nms(boxes, scores, float(re.search(r"threshold (0\.\d)", exercise.question)[1]))
        assert exercise.format_answer() == ", ".join(sorted(rows[index][0] for index in kept))
        displayed_ious = [[float(cell.replace("–", "1")) for cell in row[2:]] for row in rows]
        np.testing.assert_allclose(displayed_ious, ops.box_iou(boxes, boxes), atol=0.00501)


@pytest.mark.torch
def test_delta_answers_equal_torchvision():
    import torch
    from torchvision.models.detection._utils import BoxCoder

    coder = BoxCoder((1, 1, 1, 1))
    for exercise in generate_exercises("deltas"):
        anchor, box = torch.tensor(read_boxes(exercise))[:, None]
        assert exercise.answer == pytest.approx(coder.encode_single(box, anchor)[0].tolist())
    for exercise in generate_exercises("decode"):
        terms = re.findall(r"d[xywh] = (ln )?(-?[\d.]+)", exercise.question)
        deltas = [math.log(float(number)) if logarithm else float(number) for logarithm, number in terms]
        expected = coder.decode_single(torch.tensor([deltas]), torch.tensor(read_boxes(exercise)))
        assert exercise.answer == pytest.approx(expected[0].tolist(), abs=1e-4)


def test_ap_answers_equal_pycocotools_and_the_working_adds_up():
    exercises = generate_exercises("ap", 40)
    for exercise in exercises:
        objects, boxes = list_drawn_boxes(exercise, is_reference=True), list_drawn_boxes(exercise)
        scene = {"boxes": objects, "labels": np.ones(len(objects))}
        result = {"boxes": boxes, "labels": np.ones(len(boxes)), "scores": np.array(exercise.table[1][1:], float)}
        expected = evaluate_with_pycocotools(prepare_evaluator([scene], [result], "bbox"))[1]
        assert exercise.answer == pytest.approx((expected,))
        terms = re.findall(r"(\d+) × (\d)/(\d)", exercise.working[-1])
        assert sum(int(count) * int(top) / int(bottom) for count, top, bottom in terms) / 101 == pytest.approx(expected)
        overlaps = (boxes[:, None, :2] < objects[:, 2:]).all(axis=2) & (boxes[:, None, 2:] > objects[:, :2]).all(axis=2)
        assert ["ABCDE"[index] for index in overlaps.nonzero()[1]] == exercise.table[2][1:]
    assert len({exercise.format_answer() for exercise in exercises}) > 10


@pytest.mark.parametrize("kind", DETECTION_KINDS)
def test_boxes_fit_the_figure_and_their_labels_differ_in_position(kind):
    for exercise in generate_exercises(kind):
        figure = exercise.box_figure
        assert all(box.corners.min() >= 0 and (box.corners[2:] <= figure.size[::-1]).all() for box in figure.boxes)
        assert len({tuple(box.label_position) for box in figure.boxes}) == len(figure.boxes)


@pytest.mark.parametrize(
    ("query", "answer", "expected"),
    [
        # (1, 2, 10, 9) and (5, 4, 12, 8) have the areas 63 and 28, and share 20.
        ("problem=1", "20/71", "✓ Right"),
        ("problem=1", "20/91", "counts the intersection twice"),
        ("problem=1", "30/90", "x2 − x1 + 1"),
        # From (60, 80, 140, 160) to (20, 100, 140, 180).
        ("problem=2", "-1/4, 1/4, ln 1.5, 0", "✓ Right"),
        ("problem=2", "-20, 20, 0.41, 0", "in pixels"),
        ("problem=2", "-0.25, 0.25, 1.5, 1", "logarithms"),
        ("problem=2", "-0.5, 0.25, 0.41, 0", "corner"),
        # (90, 20, 210, 100) with the deltas (-0.25, 0.5, ln 0.5, ln 2).
        ("problem=3", "90 20 150 180", "✓ Right"),
        ("problem=3", "60 60 120 220", "They move the center"),
        # C suppresses E, which overlaps D.
        ("problem=4", "c b a d", "✓ Right"),
        ("problem=4", "A, B, C", "dropped box still suppresses"),
        ("problem=4", "E", "boxes that NMS drops"),
        # Predictions 1, 3, 4 and 7 find four of five objects, and prediction 5 is a duplicate.
        ("problem=5", "0.62", "✓ Right"),
        ("problem=5", "0.60", "without interpolation"),
        ("problem=5", "0.82", "second prediction"),
    ],
)
def test_the_page_names_the_mistake(query, answer, expected):
    frame = request_frame(f"page=hand&tab=practice&topic=detection&seed=7&{query}&answer={answer}")
    assert expected in read_text(frame.body)


def test_only_the_working_draws_the_answer():
    def list_labels(query):
        panel = index_blocks(request_frame(f"page=hand&tab=practice&topic=decode&{query}"))["boxes"]
        return [text for shape in panel.shapes if isinstance(shape, Labels) for text in shape.texts]

    assert (list_labels("hint=1"), list_labels("results=decode1r")) == (["A"], ["A", "B"])
    assert "precision-recall" not in index_blocks(request_frame("page=hand&tab=practice&topic=ap&hint=1"))
    assert "precision-recall" in index_blocks(request_frame("page=hand&tab=practice&topic=ap&results=ap1r"))
    assert render_worksheets(Assignment(7, 1, 1, "decode")).count("<rect") == 1


def test_a_worksheet_has_the_table_and_one_blank_for_the_kept_boxes():
    assignment = Assignment(7, 1, 1, "nms")
    html, exercise = render_worksheets(assignment), generate_exercise(assignment.derive_student_seeds()[0], 1, "nms")
    assert re.findall("<td>(.*?)</td>", html) == [cell for row in exercise.table for cell in row]
    assert "Object detection: sheet 1" in html and len(re.findall("_+", html)) == 1


def test_the_mixed_topic_has_every_kind_once():
    assert sorted(TOPICS["mixed"].kinds) == sorted(KINDS)


@pytest.mark.parametrize(
    ("parse_answer", "expected", "texts"),
    [
        (
            parse_deltas,
            (0.25, -0.5, -0.69, 0),
            [
                "0.25,-0.5,-0.69,0",
                "(.25, −.5, –0.69, 0).",
                "0,25; -0,5; -0,69; 0",
                "0,25, -0,5, -0,69, 0",
                "1/4 -1/2 -ln 2 ln 1",
                "dw = ln(1/2), dh = 0, dx = 0.25, dy = - 0.5",
                "t_x=0.25, t_y=-0.5, t_w=log(0.5), t_h=0",
                "Δx＝０．２５，Δy＝－０．５，Δw＝－０．６９，Δh＝０",
            ],
        ),
        (parse_letters, (1, 0, 1, 1, 0), ["A, C, D", "dca", "{A; C; D}.", "keep boxes A, C and D", "保留Ａ、Ｃ和Ｄ"]),
        (
            parse_ratio_answer,
            (0.25,),
            ["0.25", "0,25", "IoU = 6/24", "25%", "AP50: ２５％", "6 / (30 − 6) = .25"],
        ),
    ],
)
def test_answer_notations(parse_answer, expected, texts):
    for text in texts:
        assert parse_answer(text) == pytest.approx(expected, abs=0.004), text


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("nms", text) for text in ("", "1, 3", "A, F", "drop B and E", "丢弃B", "A-C")),
        *(("deltas", text) for text in ("0 0 ln 0 0", "1/0 0 0 0", "dx=0 dx=0 dw=0 dh=0", "0 0 0", "0 0 ln(-2) 0")),
        ("iou", "6 / (20 + 10 - 6)"),
    ],
)
def test_a_malformed_answer_is_not_graded(kind, text):
    with pytest.raises(InputError, match="not counted"):
        generate_exercise(1, 1, kind).grade_answer(text)
