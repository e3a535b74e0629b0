import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import roi_viz as rv
import roi_viz.i18n
from roi_viz.export import animation, typesetting
from roi_viz.export.bitmap import render_bitmap
from roi_viz.export.viewport import Viewport, load_background
from roi_viz.io.samples import load_sample
from roi_viz.scene.blocks import Panel
from roi_viz.scene.figures import convert_panel
from roi_viz.scene.rasters import Heatmap, Raster
from roi_viz.scene.shapes import Labels, Markers, build_boxes
from roi_viz.scene.styles import Style
from tests.export.exporting import CAT_QUERY, export_file

MARKUP = '<a href="x">A&B</a>'
RED, GREEN, BLUE, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0)
PANEL = Panel(
    "test",
    MARKUP,
    (10, 20, 16, 24),
    [
        Labels(np.array([(14.5, 20.5)]), [MARKUP]),
        Labels(np.array([(14.5, 23.5)]), ["too small"], max_size=0.01),
        build_boxes(Style("#00ff00", 4, has_halo=False), (11, 21, 13, 23)),
        Markers(Style("#0000ff"), np.array([(15.0, 22.0)]), 12),
    ],
    Raster(np.array([[RED, BLACK]], np.uint8), (10, 20, 16, 24)),
)


def read_frames(gif):
    return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(gif)))]


def test_bitmap_draws_each_shape_at_its_coordinates():
    image = render_bitmap(Viewport.fit_panel(PANEL, 600, 600), load_background(PANEL, None))
    points = [(200, 200), (100, 200), (200, 300), (500, 200), (400, 350)]
    assert image.size == (600, 400)
    assert list(map(image.getpixel, points)) == [RED, GREEN, GREEN, BLUE, BLACK]


def test_y_axis_of_a_plot_runs_up():
    viewport = Viewport.fit_panel(replace(PANEL, plot_aspect=2, y_ticks=[(21, "in"), (30, "out")]), 600, 600)
    assert viewport.convert_points(np.array([10, 20])).tolist() == [0, 300]
    assert viewport.convert_ticks(1) == [(225, "in")]


def test_a_figure_has_literal_text_above_its_shapes():
    figure = convert_panel(PANEL)
    assert [trace["mode"] for trace in figure["data"]] == ["lines", "markers", "text", "text"]
    assert figure["data"][2]["text"] == ['&lt;a href="x"&gt;A&amp;B&lt;/a&gt;']
    assert figure["layout"]["yaxis"]["range"] == [24, 20]


def test_a_heatmap_has_each_cell_at_its_row_and_column():
    values = np.arange(30 * 40.0).reshape(30, 40)
    figure = convert_panel(replace(PANEL, background=Heatmap.from_plane(values).build_raster(PANEL.view)))
    heatmap, outline = figure["data"][:2]
    assert (heatmap["type"], heatmap["y0"], heatmap["x0"], heatmap["z"][1, 2]) == ("heatmap", 20, 10, values[21, 12])
    assert (outline["x"][0], outline["y"][0], figure["layout"]["xaxis"]["range"]) == (10.5, 20.5, [9.5, 15.5])


def test_explanation_figure_holds_the_pooled_values():
    result = rv.explain(load_sample("scene"), (30, 40, 200, 400))
    figure = result.figure(channel=2, bin=3)
    assert [note.text[:5] for note in figure.layout.annotations] == ["<b>1.", "<b>2.", "<b>3."]
    texts = next(each.text for each in figure.data if each.type == "scatter" and each.xaxis == "x3" and each.text)
    np.testing.assert_allclose(np.array(texts, float), result.values[2].ravel(), atol=0.005)
    feature_map, output = figure.select_traces({"type": "heatmap"})
    np.testing.assert_array_equal(feature_map.z, result.features[2])
    np.testing.assert_array_equal(output.z, result.values[2])
    with pytest.raises(rv.InputError, match="channel must be 0 to 11"):
        result.figure(channel=12)


@pytest.mark.parametrize("query", [f"{CAT_QUERY}&grid=2x3", "page=hand", "page=hand&tab=backward"])
def test_gif_has_a_different_frame_for_each_bin(query):
    assert len(read_frames(export_file("gif", query))) == 6  # Pillow merges equal frames


def test_gif_of_a_large_grid_spans_all_bins_in_64_frames(monkeypatch):
    captions = []
    monkeypatch.setattr(animation, "render_gif", lambda frames, *_: captions.extend(each.caption for each in frames))
    export_file("gif", f"{CAT_QUERY}&grid=10x10")
    assert len(captions) == 64
    assert (captions[0][0].text, captions[-1][0].text) == ("Bin 1", "Bin 100")


@pytest.mark.parametrize("caption", ["A long caption. " * 20, "感受野很大，" * 40, "W" * 200])
def test_long_caption_wraps_inside_the_gif(caption):
    short, long = (
        read_frames(animation.render_gif([animation.AnimationFrame([PANEL], text)], None))[0] for text in ("A", caption)
    )
    assert len(long) > len(short)
    assert long[:, -10:].min() > 240
    assert long[-5:].min() > 240


@given(st.text("aW 感，（.\n", max_size=120), st.integers(150, 600))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    lines = ["".join(span.text for span in line) for line in typesetting.wrap_text(text, 17, width)]
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(typesetting.measure_text(line.rstrip(), 17) <= width + 1 for line in lines)


def test_font_has_every_chinese_character_of_the_catalog():
    catalogs = "".join(path.read_text("utf-8") for path in Path(roi_viz.i18n.__file__).parent.rglob("*.po"))
    characters = {character for character in catalogs if character >= "\u3000"} | set("感受野×→∂–−")
    font = typesetting.load_font(16)
    missing_glyph = bytes(font.getmask("\U0010ffff"))
    missing = {character for character in characters if bytes(font.getmask(character)) == missing_glyph}
    assert not missing, "Run python -m scripts.subset_font."
