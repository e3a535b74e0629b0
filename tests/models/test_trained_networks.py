"""The trained networks against timm. The first run downloads 212 MiB of weights, and 528 MiB for VGG16's head."""

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.io.samples import load_sample
from roi_viz.io.source_image import warp_box
from roi_viz.models.checkpoint_catalog import TRAINED_BACKBONES
from roi_viz.models.checkpoints import download_with_progress_bar
from roi_viz.models.predictions import find_prediction_obstacle, load_imagenet_labels
from roi_viz.models.runtime import ModelRuntime
from scripts.timm_reference import LAYER_DEPTHS, create_timm_model, generate_test_image, run_backbone, run_head
from tests.conftest import load_reference

CUP_BOX = (177, 15, 398, 207)
LAYERS = [(name, layer) for name, depths in LAYER_DEPTHS.items() for layer in depths]


def assert_equal_probabilities(scores, expected):
    assert [score.probability for score in scores] == sorted((score.probability for score in scores), reverse=True)
    np.testing.assert_allclose([score.probability for score in scores], expected[[s.index for s in scores]], atol=1e-4)
    assert scores[0].index == expected.argmax()


@pytest.mark.weights
@pytest.mark.parametrize("case", load_reference("timm"), ids=lambda case: f"{case['backbone']} {case['layer']}")
def test_maps_equal_recorded_values(case):
    result = rv.explain(generate_test_image(), (0, 0, 50, 50), case["backbone"], case["layer"], "trained", "none")
    assert list(result.features.shape) == case["shape"]
    np.testing.assert_allclose(result.features.flat[case["indices"]], case["values"], atol=1e-3 * case["maximum"])


@pytest.mark.weights
@pytest.mark.torch
@pytest.mark.parametrize(("name", "layer"), LAYERS)
def test_maps_and_predictions_equal_timm(name, layer):
    image = load_sample("cat")
    result = rv.explain(image, SAMPLES["cat"].box, name, layer, "trained", "none")
    expected = run_backbone(name, layer, image.pixels)
    np.testing.assert_allclose(result.features, expected, rtol=0, atol=1e-3 * expected.max())
    if (name, layer) == ("vgg16", "conv2_2"):
        with pytest.raises(rv.InputError, match="only layer conv5_3"):
            result.predict_classes()
        return
    assert_equal_probabilities(result.predict_classes(1000), run_head(name, layer, result.values))


@pytest.mark.weights
@pytest.mark.torch
@pytest.mark.parametrize("name", TRAINED_BACKBONES)
def test_a_crop_is_classified_by_the_whole_network(name):
    import torch

    crop, model = warp_box(load_sample("coffee"), CUP_BOX), create_timm_model(name)
    normalized = (crop.transpose(1, 2, 0) / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.inference_mode():
        expected = model(torch.from_numpy(normalized).float().permute(2, 0, 1)[None]).softmax(1)[0].numpy()
    scores = ModelRuntime(get_checkpoint=download_with_progress_bar).classify_crop(name, crop, 1000)
    assert_equal_probabilities(scores, expected)


@pytest.mark.weights
def test_the_first_screen_shows_an_espresso():
    result = rv.explain(load_sample("coffee"), CUP_BOX, "resnet18", features="trained")
    assert [(score.index, score.label) for score in result.predict_classes(1)] == [(967, "espresso")]
    for top_k in (0, 1001, 2.5):
        with pytest.raises(rv.InputError, match="top_k"):
            result.predict_classes(top_k)


@pytest.mark.weights
@pytest.mark.parametrize("grid", [(1, 1), (2, 9), (14, 14)])
def test_a_batch_gives_the_predictions_of_its_boxes(grid):
    results = [
        rv.explain(load_sample("objects"), box, "resnet18", features="trained", grid=grid)
        for _, box in SAMPLES["objects"].object_boxes
    ]
    batch = ModelRuntime().predict_classes(results[0].backbone, np.stack([result.values for result in results]), 1)
    for [score], result in zip(batch, results, strict=True):
        [expected] = result.predict_classes(1)
        assert (score.index, score.probability) == (expected.index, pytest.approx(expected.probability, abs=1e-4))


@pytest.mark.parametrize(
    ("name", "layer", "grid", "reason"),
    [
        ("zf", None, (7, 7), "no trained classifier"),
        ("vgg16", None, (6, 6), "7 × 7"),
        ("resnet18", "layer3.1.conv1", (7, 7), "inside a residual block"),
        ("resnet50", "layer2.0.downsample", (7, 7), "inside a residual block"),
    ],
)
def test_an_impossible_prediction_has_a_reason(name, layer, grid, reason):
    assert reason in find_prediction_obstacle(rv.backbone(name, layer), grid)


def test_the_labels_are_in_class_order():
    labels = load_imagenet_labels()
    assert (len(labels), labels[0], labels[285], labels[999]) == (1000, "tench", "Egyptian cat", "toilet tissue")
