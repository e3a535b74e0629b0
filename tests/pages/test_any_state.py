"""Every tab, with unusual but valid settings, gives a frame that the viewer can draw."""

import json
import random
from urllib.parse import urlencode

import pytest

from roi_viz.ops.methods import METHODS
from roi_viz.pages.detectors.parameters import STAGE_NAMES
from roi_viz.pages.page import Point
from roi_viz.pages.registry import PAGES
from roi_viz.scene.blocks import Panel, iterate_blocks
from roi_viz.scene.serialization import serialize_json
from tests.pages.frame_builder import index_blocks, request_frame

# These tabs run a search or an experiment, and have tests of their own.
SLOW_TABS = ("proposals", "ablation")
TABS = [(page.name, tab.name) for page in PAGES.values() for tab in page.tabs if tab.name not in SLOW_TABS]


def generate_box(rng, extent):
    return ",".join(str(rng.choice([0, -extent, extent, 1e6, 0.5, rng.uniform(0, extent)])) for _ in range(4))


def generate_parameters(rng):
    choices = {
        "backbone": ["zf", "resnet18", "custom"],
        "layers": ["a:pool:2:2", "a:conv:1", "a:conv:5:3:0:2:ceil,b:pool:3:7:9"],
        "method": list(METHODS),
        "hand_method": list(METHODS),
        "aligned": "01",
        "mode": ["max", "onnx_max"],
        "sampling_ratio": ["-1", "0", "16"],
        "grid": ["1x1", "32x32", "2x9"],
        "hand_grid": ["1x1", "32x32", "2x9"],
        "box": [generate_box(rng, 100)],
        "region": [generate_box(rng, 6)],
        "region2": [generate_box(rng, 6)],
        "zoom": ["box", "map", "3,3,3,3", generate_box(rng, 30)],
        "overlays": ["", "footprint,bins,numbers,overlap,maxima,field"],
        "details": ["arithmetic", "channels", "overlays"],
        "cell": ["0,0", "3,4", "900,900"],
        "bin": ["1", "10"],
        "sample": ["2", "200"],
        "channel": ["max", "11", "99"],
        "target": ["window", "bin", "roi"],
        "window": ["1", "32"],
        "slide": ["3.3", "9999"],
        "matrix": ["large", "ties", "[[0]]", "[[-1e9,1e-9]]"],
        "gradient": ["[[0]]"],
        "problem": "2345",
        "answer": ["1", "1,2,3,4"],
        "stage": STAGE_NAMES,
        "follow": ["box", "0", "500"],
        "nms_step": ["1", "9999"],
        "model_method": list(METHODS),
        "score_threshold": "01",
        "nms_threshold": "01",
        "proposal_count": ["1", "300"],
        "targets": ["proposals"],
        "pyramid": ["detector", "backbone"],
        "lang": ["zh"],
    }
    image = {"image": "stand-in", "resize": "none", "size": rng.choice(["96x128", "70x900", "200x70"])}
    return image | {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))])
@pytest.mark.parametrize(("page", "tab"), TABS)
def test_a_valid_state_is_drawn(page, tab, seed):
    rng = random.Random(f"{page} {tab} {seed}")
    query = urlencode({"page": page, "tab": tab} | generate_parameters(rng))
    frame = request_frame(query)
    assert frame.notices == []
    assert "errors" not in index_blocks(frame)
    assert json.loads(serialize_json(frame))["query"] == frame.query
    panels = [block for block in iterate_blocks(frame.body) if isinstance(block, Panel)]
    assert len({panel.id for panel in panels}) == len(panels)
    for panel in panels:
        x1, y1, x2, y2 = panel.view
        assert x2 > x1 and y2 > y1
        if panel.pointer != "none":
            preview = request_frame(
                query, point=Point(panel.id, rng.uniform(x1, x2), rng.uniform(y1, y2)), is_preview=True
            )
            assert panel.pointer == "click" or panel.id in index_blocks(preview)
            assert request_frame(preview.query).notices == []
