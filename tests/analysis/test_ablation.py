import numpy as np
import pandas as pd
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz.analysis import ablation, ablation_heads
from roi_viz.analysis.ablation_experiment import create_split, evaluate_heads
from roi_viz.analysis.synthetic_shapes import IMAGE_SIDE, generate_shape_image, sample_mask
from roi_viz.detection.iou import compute_box_iou
from roi_viz.progress import CancellationToken, JobCancelledError, use_token

SMALL_RUN = {"strides": [16], "features": "filters", "image_count": 6, "seed_count": 2}


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return [generate_shape_image(rng) for _ in range(6)]


@pytest.fixture(scope="module")
def small_run():
    fractions = []
    return rv.run_ablation(**SMALL_RUN, progress=fractions.append), fractions


def test_boxes_and_masks_match_the_pixels(images):
    centers = np.arange(IMAGE_SIDE) + 0.5
    for image in images:
        masks = np.array(
            [sample_mask(*shape, centers, centers) for shape in zip(image.boxes, image.kinds, strict=True)]
        )
        assert masks.sum(axis=0).max() == 1
        is_light = image.pixels.mean(axis=2) > 128
        assert (is_light & masks.any(axis=0)).sum() / (is_light | masks.any(axis=0)).sum() > 0.98
        for mask, box in zip(masks, image.boxes, strict=True):
            assert Image.fromarray(mask).getbbox() == pytest.approx(box, abs=2.5)


def test_no_image_is_in_both_the_training_and_the_test_set(images):
    split = create_split(images, np.random.default_rng(0))
    train, test = set(split.train.image_indices), set(split.test.image_indices)
    assert (len(train), len(test), train & test) == (4, 2, set())


def test_heads_learn_nothing_from_noise(images):
    # The box head has more weights than training boxes, so test data that leaked into the fit would score near 1.
    split, rng = create_split(images, np.random.default_rng(0)), np.random.default_rng(1)
    predictions = evaluate_heads(rng.random((6, 12, 20, 20), np.float32), 16, "roi_align_aligned", split)
    assert predictions.box_iou.mean() < compute_box_iou(split.test.proposals, split.test.boxes).mean() + 0.01


def test_ridge_head_equals_augmented_least_squares():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(3, 1, (40, 5)), rng.normal(size=(40, 2))
    penalty = 0.5 * 40 * features.var(axis=0).mean()
    design = np.block([[features, np.ones((40, 1))], [penalty**0.5 * np.eye(5), np.zeros((5, 1))]])
    solution = np.linalg.lstsq(design, np.vstack([targets, np.zeros((5, 2))]))[0]
    head = ablation_heads.LinearHead.fit_ridge(features, targets)
    np.testing.assert_allclose(head.predict_targets(features), design[:40] @ solution, atol=1e-6)


def test_channel_reduction_uses_only_training_images():
    rng = np.random.default_rng(0)
    maps = rng.normal(size=(3, 40, 12, 12)).astype(np.float32)
    changed = np.concatenate([maps[:2], maps[2:] * rng.uniform(0, 50, (40, 1, 1)).astype(np.float32)])
    reduced, reduced_changed = (ablation_heads.reduce_channels(each, np.arange(2)) for each in (maps, changed))
    assert reduced.shape == (3, ablation_heads.MAX_CHANNELS, 12, 12)
    np.testing.assert_array_equal(reduced[:2], reduced_changed[:2])


def test_pasted_mask_equals_a_bilinear_resize():
    scores = np.random.default_rng(0).random((14, 14), np.float32)
    expected = np.zeros((80, 100), bool)
    expected[20:63, 10:81] = np.asarray(Image.fromarray(scores).resize((71, 43), Image.Resampling.BILINEAR)) > 0.5
    pasted = ablation_heads.paste_mask(scores, np.array([10, 20, 81, 63]), np.arange(100) + 0.5, np.arange(80) + 0.5)
    np.testing.assert_array_equal(pasted, expected)


def test_roi_align_beats_roi_pool_and_both_beat_the_baselines(small_run):
    table, _ = small_run
    assert list(table.columns[:4]) == ["method", "stride", "box_iou", "mask_iou"]
    assert table.method.tolist() == ["roi_pool", "roi_align_aligned"]
    assert table.proposal_iou[0] < table.box_iou[0] < table.box_iou[1] < 1
    assert table.mean_mask_iou[0] < table.mask_iou[0] < table.mask_iou[1] < 1
    assert (table.box_iou_std > 0).all()
    assert (table.box_iou_large > table.box_iou_small).all()
    assert table.box_iou_unresolved.tolist() == table.box_iou_small.tolist()  # under 32 px is under two cells


def test_progress_rises_to_one(small_run):
    _, fractions = small_run
    assert fractions == sorted(set(fractions))
    assert (len(fractions), fractions[-1]) == (10, 1)


def test_results_depend_on_the_seed_and_not_on_the_other_methods(small_run, monkeypatch):
    monkeypatch.setattr(ablation, "list_cached_checkpoints", list)
    pd.testing.assert_frame_equal(rv.run_ablation("roi_pool", **SMALL_RUN | {"features": None}), small_run[0][:1])
    assert rv.run_ablation("roi_pool", **SMALL_RUN, seed=1).box_iou[0] != small_run[0].box_iou[0]


def test_cancellation_stops_at_the_next_step():
    token, fractions = CancellationToken(), []
    with use_token(token), pytest.raises(JobCancelledError):
        rv.run_ablation(**SMALL_RUN, progress=lambda fraction: (fractions.append(fraction), token.cancel()))
    assert len(fractions) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["bilinear"]}, "Unknown method 'bilinear'"),
        ({"methods": [["roi_pool"]]}, "Unknown method"),
        ({"methods": []}, "methods is empty"),
        ({"strides": [12]}, "strides must be among"),
        ({"strides": "16"}, "strides must be among"),
        ({"seed": -1}, "seed must be"),
        ({"seed_count": 0}, "seed_count must be"),
        ({"image_count": 10**6}, "image_count must be"),
        ({"features": "own"}, "Unknown features"),
    ],
)
def test_error_names_the_invalid_argument(changes, message):
    with pytest.raises(rv.InputError, match=message):
        rv.run_ablation(**changes)


@pytest.mark.weights
def test_default_run_on_trained_features_supports_the_documented_conclusions():
    table = rv.run_ablation(("roi_pool", "roi_align", "roi_align_aligned"), features="trained")
    box_iou, mask_iou = (table.pivot(index="stride", columns="method", values=name) for name in ("box_iou", "mask_iou"))
    gain = (box_iou.roi_align_aligned - box_iou.roi_pool)[[8, 16]]
    assert (gain > 0.05).all()
    assert (mask_iou.roi_align_aligned > mask_iou.roi_pool + 0.02)[[8, 16]].all()
    # A head absorbs the constant half-cell offset between RoIAlign's two conventions, but not a coarse stride.
    assert ((box_iou.roi_align_aligned - box_iou.roi_align)[[8, 16]].abs() < gain / 3).all()
    assert all(box_iou[method].is_monotonic_decreasing for method in box_iou)
    coarse = table[table.stride > 8]
    assert (coarse.box_iou_resolved > coarse.box_iou_unresolved + 0.02).all()
