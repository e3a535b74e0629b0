"""The levels of the built-in architectures."""

import pytest

from roi_viz.models.catalog import find_architecture_level


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18", ["layer1", "layer2", "layer3", "layer4"]),
        ("resnet50", ["layer1", "layer2", "layer3", "layer4"]),
        ("mobilenet_v2", ["features.3", "features.6", "features.13", "features"]),
        ("vgg16", ["conv3_3", "conv4_3", "conv5_3", None]),
    ],
)
def test_a_level_is_the_output_of_a_layer_group(name, expected):
    levels = [find_architecture_level(name, stride) for stride in (4, 8, 16, 32)]
    assert [level and level.layer for level in levels] == expected
