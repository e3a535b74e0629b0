import numpy as np
import pytest
from hypothesis import given, settings

import roi_viz as rv
from roi_viz.models.catalog import ARCHITECTURES
from tests.ops.cases import seeds


def test_the_fields_that_faster_rcnn_quotes():
    assert rv.receptive_field(rv.backbone("vgg16"), window=3).widths == [3, 9, 24, 54, 112, 228]
    assert rv.receptive_field(rv.backbone("zf"), window=3).size == (171, 171)


def enumerate_paths(layers, length, cell):
    """Return the pixel at the end of every path from a cell, and the map's length, by listing each window."""
    lengths = [length]
    for layer in layers:
        span, stride, pad = (layer["kernel"] - 1) * layer["dilation"] + 1, layer["stride"], layer["padding"]
        count = (np.ceil if layer["rounding"] == "ceil" else np.floor)((lengths[-1] + 2 * pad - span) / stride) + 1
        lengths.append(int(count - (layer["rounding"] == "ceil" and (count - 1) * stride >= lengths[-1] + pad)))
    ends = [cell]
    for layer, size in zip(layers[::-1], lengths[-2::-1], strict=True):
        ends = [
            end * layer["stride"] - layer["padding"] + tap * layer["dilation"]
            for end in ends
            for tap in range(layer["kernel"])
        ]
        ends = [end for end in ends if 0 <= end < size]
    return ends, lengths[-1]


@settings(max_examples=40)
@given(seed=seeds)
def test_any_chain_of_layers(seed):
    rng = np.random.default_rng(seed)
    layers = [
        {
            "kind": str(rng.choice(["conv", "pool"])),
            "kernel": kernel,
            "stride": int(rng.integers(1, 4)),
            "padding": int(rng.integers(kernel // 2 + 1)),
            "dilation": int(rng.integers(1, 3)),
            "rounding": str(rng.choice(["floor", "ceil"])),
        }
        for kernel in rng.integers(1, 5, 3).tolist()
    ]
    backbone, (rows, height), (columns, width) = (
        rv.backbone(layers),
        enumerate_paths(layers, 150, 0),
        enumerate_paths(layers, 171, 1),
    )
    assert backbone.output_size(150, 171) == (height, width)
    assert rv.explain(np.zeros((150, 171)), (0, 0, 9, 9), backbone, resize="none").features.shape[1:] == (height, width)
    counts = np.outer(np.bincount(rows, minlength=150), np.bincount(columns, minlength=171))
    np.testing.assert_allclose(rv.receptive_field(backbone, (0, 1)).paths(150, 171), counts / max(counts.sum(), 1))


def test_paths_through_a_residual_block():
    # A block is two 3×3 convolutions beside a shortcut; layer1.0 comes after conv1 and maxpool.
    line = np.ones(3)
    block = np.outer(np.convolve(line, line), np.convolve(line, line))
    block[2, 2] += 1
    expected = sum(
        count * rv.receptive_field(rv.backbone("resnet18", "maxpool"), (8 + y, 8 + x)).paths(90, 90)
        for (y, x), count in np.ndenumerate(block)
    )
    np.testing.assert_allclose(
        rv.receptive_field(rv.backbone("resnet18", "layer1.0"), (10, 10)).paths(90, 90), expected / 82
    )


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_core_is_the_smallest_square_with_95_percent_of_the_paths(name):
    field = rv.receptive_field(rv.backbone(name), (12, 12))
    paths = field.paths(400, 400)
    (top, left), (bottom, right) = np.argwhere(paths).min(axis=0), np.argwhere(paths).max(axis=0) + 1
    assert (left, top, right, bottom) == field.box
    x1, y1, x2, y2 = field.core(400, 400)
    assert paths[y1:y2, x1:x2].sum() >= 0.95 > paths[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].sum()


def test_paths_through_300_layers_do_not_overflow():
    paths = rv.receptive_field(rv.backbone([{"kernel": 9, "padding": 4}] * 300), (10, 10)).paths(21, 21)
    assert paths.sum() == pytest.approx(1)
