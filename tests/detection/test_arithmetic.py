"""The pipeline's parts, on worked examples and against torchvision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roi_viz as rv
from roi_viz.detection.anchors import generate_cell_anchors
from roi_viz.detection.box_coding import decode_boxes, encode_boxes
from roi_viz.detection.masks import resize_mask
from roi_viz.detection.selection import Outcome, Selection

SEEDS = st.integers(0, 2**32)


def create_boxes(rng, count, is_whole=False):
    corners = rng.uniform(-10, 60, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 50, (count, 2))]).astype(np.float32)
    return (boxes / 5).round() if is_whole else boxes


def test_worked_examples():
    assert rv.box_iou([[0, 0, 2, 2], [5, 5, 5, 5]], [[1, 0, 3, 2], [5, 5, 5, 5]]).tolist() == [[1 / 3, 0], [0, 0]]
    # The second box is suppressed, so it does not suppress the third.
    chain = [[0, 0, 10, 10], [3, 0, 13, 10], [6, 0, 16, 10]]
    assert rv.nms(chain, [0.9, 0.8, 0.7], 0.5).tolist() == [0, 2]
    assert rv.batched_nms(chain, [0.7, 0.8, 0.9], [5, -1, 5], 0.5).tolist() == [2, 1, 0]
    assert rv.nms([], [], 0.5).tolist() == [] and rv.box_iou([], chain).shape == (0, 3)
    deltas = encode_boxes(np.array([0.0, 0, 20, 10]), np.array([0.0, 0, 10, 10]))
    assert deltas == pytest.approx([0.5, 0, np.log(2), 0])
    assert generate_cell_anchors((32,), (0.5,)).tolist() == [[[-23, -11, 23, 11]]]


@given(SEEDS)
def test_decoding_inverts_encoding(seed):
    boxes, references = np.split(create_boxes(np.random.default_rng(seed), 20), 2)
    weights = (10, 10, 5, 5)
    np.testing.assert_allclose(
        decode_boxes(encode_boxes(boxes, references, weights), references, weights), boxes, atol=1e-4
    )


@given(SEEDS, st.integers(0, 200), st.floats(0, 1))
def test_the_steps_of_a_selection_replay_greedy_nms(seed, count, threshold):
    rng = np.random.default_rng(seed)
    boxes, scores, groups = create_boxes(rng, count), rng.random(count).round(2), rng.integers(2, size=count)
    selection = Selection(boxes, scores, groups, scores > 0.1, 8, threshold, limit=5)
    ious, is_large = rv.box_iou(boxes, boxes).astype(float), (boxes[:, 2:] - boxes[:, :2] >= 8).all(axis=1)
    expected = np.where(scores > 0.1, Outcome.TOO_SMALL, Outcome.LOW_SCORE)
    remaining = sorted(np.flatnonzero(is_large & (scores > 0.1)), key=lambda index: -scores[index])
    for number in range(len(selection.survivors)):
        step, best = selection.get_nms_step(number), remaining.pop(0)
        compared = [index for index in remaining if groups[index] == groups[best]]
        suppressed = [index for index in compared if ious[best, index] > threshold]
        assert (step.kept, list(step.compared), list(step.compared[step.is_suppressed])) == (best, compared, suppressed)
        assert step.ious == pytest.approx(ious[best, compared])
        expected[best], expected[suppressed] = Outcome.KEPT if number < 5 else Outcome.OVER_LIMIT, Outcome.SUPPRESSED
        remaining = [index for index in remaining if index not in suppressed]
    assert not remaining and np.array_equal(selection.outcomes, expected)
    assert selection.count_outcomes()[Outcome.KEPT] == len(selection.kept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0, 1, 1], [1], 0.5), "boxes must be K×4"),
        (([[0, 0, np.inf, 1]], [1], 0.5), "must be finite"),
        (([[0, 0, 1, 1]], [1, 2], 0.5), "scores must hold one value"),
        (([[0, 0, 1, 1]], [np.nan], 0.5), "scores holds NaN"),
        (([[0, 0, 1, 1]], [1], 50), "iou_threshold must be a number from 0 to 1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(rv.InputError, match=message):
        rv.nms(*arguments)


@pytest.mark.torch
@given(SEEDS, st.integers(0, 400), st.sampled_from([0, 0.1, 0.3, 0.5, 0.7, 1]), st.booleans())
def test_iou_and_nms_equal_torchvisions(seed, count, threshold, has_ties):
    torch, ops = map(pytest.importorskip, ("torch", "torchvision.ops"))
    rng = np.random.default_rng(seed)
    boxes, groups = torch.tensor(create_boxes(rng, count, has_ties)), torch.tensor(rng.integers(3, size=count))
    scores = torch.tensor(rng.random(count).round(1 if has_ties else 9), dtype=torch.float32)
    np.testing.assert_allclose(rv.box_iou(boxes, boxes[:50]), ops.box_iou(boxes, boxes[:50]), atol=1e-7)
    assert rv.nms(boxes, scores, threshold).tolist() == ops.nms(boxes, scores, threshold).tolist()
    expected = ops.batched_nms(boxes, scores, groups, threshold)
    assert rv.batched_nms(boxes, scores, groups, threshold).tolist() == expected.tolist()


@pytest.mark.torch
@given(SEEDS, st.sampled_from([1, 14, 28]))
def test_pasted_masks_equal_torchvisions(seed, side):
    torch, roi_heads = map(pytest.importorskip, ("torch", "torchvision.models.detection.roi_heads"))
    rng = np.random.default_rng(seed)
    boxes = np.sort(rng.uniform(-10, (80, 60), (6, 2, 2)).clip(0, (70, 50)), axis=1).reshape(6, 4).astype(np.float32)
    masks = rng.random((6, side, side), np.float32)
    expected = roi_heads.paste_masks_in_image(torch.tensor(masks)[:, None], torch.tensor(boxes), (50, 70))[:, 0]
    pasted = np.zeros((6, 50, 70))
    for output, mask, box in zip(pasted, masks, boxes, strict=True):
        window, probabilities = resize_mask(mask, box, (50, 70))
        output[window] = probabilities
    np.testing.assert_allclose(pasted, expected, atol=1e-4)
