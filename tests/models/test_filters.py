import numpy as np
import pytest

import roi_viz as rv
from roi_viz.models.catalog import ARCHITECTURES

BOX = (30, 40, 200, 400)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_filters_show_what_their_names_say(name):
    pixels = np.zeros((320, 480, 3), np.uint8)
    pixels[96:224, 160:320] = 255, 0, 0
    result = rv.explain(pixels, BOX, name, resize="none")
    peaks = {}
    for channel, plane in zip(result.feature_map.names, result.features, strict=True):
        if plane.max() > 0:
            peaks[channel] = np.argwhere(plane > plane.max() * 0.6).mean(axis=0) * 16 + result.backbone.centre_of_cell_0
    expected = {
        "red": (160, 240),
        "left edges": (160, 160),
        "right edges": (160, 320),
        "top edges": (96, 240),
        "bottom edges": (224, 240),
    }
    for channel, position in expected.items():
        assert peaks[channel] == pytest.approx(position, abs=12)
    assert "blue" not in peaks
