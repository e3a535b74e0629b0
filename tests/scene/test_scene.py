import json
import re
from ast import literal_eval
from base64 import b64decode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roi_viz.scene import shapes, styles
from roi_viz.scene.axes import compute_view_around
from roi_viz.scene.blocks import Text, create_column, create_row, filter_blocks, iterate_blocks
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.serialization import serialize_json
from roi_viz.scene.text import Span, flatten_text, format_text, highlight_color
from tests.conftest import PROJECT_ROOT

coordinates = st.floats(-100, 100)


def test_a_templates_tags_become_spans_and_its_values_stay_text():
    text = format_text("<box>The box</box> is <b>{name}</b>.", box=highlight_color("#123456"), name="<b>{x}</b>")
    assert text == (Span("The box", is_bold=True, color="#123456"), " is ", Span("<b>{x}</b>", is_bold=True), ".")
    assert flatten_text(text) == "The box is <b>{x}</b>."


@given(st.tuples(*[coordinates] * 4), st.floats(0.5, 2), st.none() | st.tuples(*[st.integers(1, 60)] * 2))
def test_a_view_has_its_aspect_ratio_and_contains_the_box(box, aspect, bounds):
    x1, y1, x2, y2 = compute_view_around(box, aspect, 1, bounds)
    assert (x2 - x1) / (y2 - y1) == pytest.approx(aspect)
    assert x1 - 1e-9 <= min(box[::2]) <= max(box[::2]) <= x2 + 1e-9
    assert y1 - 1e-9 <= min(box[1::2]) <= max(box[1::2]) <= y2 + 1e-9


def test_a_heatmap_crops_its_raster_and_labels_to_the_view():
    heatmap = Heatmap.from_plane(np.arange(12.0).reshape(3, 4))
    raster = heatmap.build_raster((1.5, 1, 4, 9))
    assert raster.area == (1, 1, 4, 3)
    assert tuple(raster.pixels[-1, -1]) == styles.parse_color(styles.VALUE_COLORMAP[-1])
    assert heatmap.build_labels((1.5, 1, 4, 9)).texts == ["6", "7", "10", "11"]


def test_labels_are_at_least_12_pixels_or_omitted():
    labels = shapes.Labels(np.zeros((1, 2)), ["1"], size=16, max_size=0.5)
    assert [labels.resolve_size(scale) for scale in (10, 22, 28, 100)] == [0, 12, 14, 16]


def test_filtering_keeps_the_named_blocks_in_their_groups():
    body = create_column(create_row(Text("a", []), Text("b", [])), create_row(Text("c", [])))
    assert [block.id for block in iterate_blocks(filter_blocks(body, ["b"]))] == ["", "", "b"]


def test_shapes_serialize_as_float32_and_closures_do_not_serialize():
    points = json.loads(serialize_json(shapes.build_boxes(styles.BOX, (1, 2, 3, 4.5))))["points"]
    assert np.frombuffer(b64decode(points["bdata"]), points["dtype"]).reshape(literal_eval(points["shape"]))[
        0, 2
    ].tolist() == [3, 4.5]
    with pytest.raises(TypeError, match="function"):
        serialize_json(Text("a", [lambda: None]))


def test_the_canvas_uses_the_same_constants():
    source = (PROJECT_ROOT / "roi_viz" / "frontend" / "canvas.js").read_text(encoding="utf-8")
    constants = {name: json.loads(value) for name, value in re.findall(r"^const (\w+) = ([^{;]+);", source, re.M)}
    for module, name in (
        (shapes, "FIT_TOLERANCE"),
        (shapes, "MIN_MARKER_SIZE"),
        (styles, "HALO_COLOR"),
        (styles, "HALO_WIDTH"),
    ):
        assert constants[name] == getattr(module, name)
