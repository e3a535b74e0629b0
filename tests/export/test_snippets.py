import io

import numpy as np
import pytest

import roi_viz as rv
from roi_viz.export.registry import ARRAYS_FILE_NAME
from roi_viz.io.samples import load_sample
from roi_viz.ops.methods import METHODS
from tests.export.exporting import CAT_QUERY, export_file

VARIANTS = [
    *({"method": name} for name in METHODS),
    *(
        {"method": "roi_align", "aligned": aligned, "sampling_ratio": ratio, "mode": mode}
        for mode in ("avg", "max", "onnx_max")
        for aligned, ratio in ((True, -1), (False, 2))
    ),
]
BOXES = [(300.5, 20, 500, 222), (41, 57, 49, 66), (900, 700, 950, 800), (200, 200, 90, 60)]


def format_variant(variant):
    return "&".join(f"{name}={value}" for name, value in variant.items())


@pytest.fixture
def run_snippet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_exported_code(name, query):
        (tmp_path / ARRAYS_FILE_NAME).write_bytes(export_file("npz", query))
        exec(export_file(name, query), variables := {})
        return variables["out"]

    return run_exported_code


@pytest.mark.parametrize("variant", VARIANTS, ids=format_variant)
@pytest.mark.parametrize("name", ["numpy", pytest.param("torchvision", marks=pytest.mark.torch)])
def test_snippet_reproduces_the_pooled_values(name, variant, run_snippet):
    features = rv.explain(load_sample("cat"), BOXES[0], "zf", resize="none").features
    for box, (channel, plane) in zip(BOXES, [(2, features[2]), ("max", features.max(axis=0))] * 2, strict=True):
        query = f"{CAT_QUERY}&{format_variant(variant)}&grid=3x5&channel={channel}&box={','.join(map(str, box))}"
        expected = rv.pool(plane[None, None], [(0, *box)], (3, 5), 1 / 16, **variant).values[0, 0]
        np.testing.assert_allclose(run_snippet(name, query), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("variant", "calls_torchvision"),
    [
        ("method=roi_pool", True),
        ("method=roi_align", True),
        ("method=roi_align&mode=max", False),
        ("method=sppnet", False),
    ],
)
def test_torchvision_is_called_only_for_its_own_methods(variant, calls_torchvision):
    code = export_file("torchvision", f"{CAT_QUERY}&{variant}").decode()
    assert ("from torchvision.ops import" in code) == calls_torchvision
    assert ("torchvision does not have this method" in code) != calls_torchvision


def test_by_hand_exports_the_worked_example(run_snippet):
    query = "page=hand&hand_method=blocks"
    values = np.load(io.BytesIO(export_file("npz", query)))["values"]
    assert values.tolist() == [[[18, 21, 23], [34, 37, 39]], [[58, 61, 63], [74, 77, 79]]]
    assert run_snippet("numpy", query).tolist() == values[0].tolist()


@pytest.mark.parametrize("name", ["gif", "npz", "numpy", "torchvision"])
def test_view_without_pooled_values_refuses_the_export(name):
    with pytest.raises(rv.InputError, match=f"no {name} export"):
        export_file(name, "page=field")
