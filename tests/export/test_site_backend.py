import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import roi_viz as rv
from roi_viz.commands import export_site
from roi_viz.export.site import builder, precompute, python_runtime
from roi_viz.export.site.backend import SiteBackend
from roi_viz.export.site.stored_inputs import decode_map, encode_map
from roi_viz.export.snapshot import BlockingSource
from roi_viz.models.features import FeatureMap
from roi_viz.scene.serialization import serialize_json
from tests.export.exporting import CONTEXT, ENVIRONMENT, parse_state

QUERY = "image=cat&backbone=zf"


@pytest.fixture(scope="module")
def assets():
    """The files of a site that holds one feature map."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precompute, "list_site_states", lambda _environment: [parse_state(QUERY)])
        return dict(precompute.compute_assets(precompute.load_site_images([]), [], CONTEXT.runtime))


def request_frame(assets, query, **fields):
    return json.loads(SiteBackend(assets.__getitem__).handle_request(json.dumps({"query": query, **fields})))


def find_text(block, test_id):
    """Return the text of the paragraph with `test_id` in a serialized block, or None."""
    for paragraph in block.get("paragraphs", ()):
        if paragraph.get("test_id") == test_id:
            return paragraph["text"]
    return next(filter(None, (find_text(child, test_id) for child in block.get("children", ()))), None)


def build_app_body(query):
    return json.loads(serialize_json(BlockingSource(CONTEXT, ENVIRONMENT, True).build_frame(parse_state(query)).body))


@pytest.mark.parametrize(
    "view", ["page=field", "page=hand", *(f"page=quantization&tab={tab}" for tab in ("error", "strides", "methods"))]
)
def test_scene_of_a_held_map_equals_the_apps(view, assets):
    frame = request_frame(assets, f"{QUERY}&{view}&channel=max")
    assert frame["status"] == frame["notices"] == []
    assert frame["body"] == build_app_body(f"{QUERY}&{view}&channel=max")


@pytest.mark.parametrize("change", ["layer=conv1", "resize=none", "image=stand-in&size=200x300"])
def test_absent_map_keeps_the_geometry_and_is_announced(change, assets):
    frame = request_frame(assets, f"{QUERY}&{change}")
    assert "holds no feature map for these settings" in frame["status"][-1]
    expected = find_text(build_app_body(f"{QUERY}&{change}"), "roi-readout")
    assert expected
    assert find_text(frame["body"], "roi-readout") == expected


def test_absent_weights_and_server_views_are_announced(assets):
    assert "no trained features" in request_frame(assets, f"{QUERY}&features=trained")["status"][0]
    assert "needs the full app" in find_text(request_frame(assets, "page=quantization&tab=audit")["body"], "roi-error")


def test_partial_map_keeps_channel_indices_and_the_full_maximum(assets):
    values = np.random.default_rng(0).random((9, 38, 57), np.float32)
    data = encode_map(FeatureMap(values, "origin"), [2, 7])
    partial = decode_map(data)
    assert (partial.channel_count, partial.channel_indices, partial.origin) == (9, (2, 7), "origin")
    np.testing.assert_array_equal(partial.get_plane(7), values[7])
    np.testing.assert_array_equal(partial.get_plane("max"), values.max(axis=0))
    partial_assets = {name: data if name.startswith("maps/") else content for name, content in assets.items()}
    frame = request_frame(partial_assets, QUERY, changes={"channel": "5"})
    assert frame["notices"] == ["This site does not hold channel 5. It holds these: 2, 7."]


def test_own_images_get_distinct_safe_keys_and_stay_text(tmp_path, assets):
    paths = [tmp_path / f"{name}.png" for name in ("Cat", "upload", "猫", "狗", "<!-- <script> a")]
    for path in paths:
        Image.new("RGB", (40, 20)).save(path)
    images = precompute.load_site_images(paths)
    assert list(images)[-5:] == ["cat-2", "upload-2", "image", "image-2", "script-a"]
    manifest = json.loads(assets["manifest.json"])
    manifest["samples"]["cat"]["title"] = images["script-a"][0].title
    index = builder.render_index(SiteBackend((assets | {"manifest.json": json.dumps(manifest)}).__getitem__))
    assert r"\u003c!-- \u003cscript> a" in index
    assert index.count("<script") == 2


def test_packed_modules_run_without_other_libraries(tmp_path, assets):
    for name, content in (python_runtime.read_package_files() | assets).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    script = """
import pathlib, sys
startup_modules = set(sys.modules)
from roi_viz.export.site.backend import SiteBackend
SiteBackend(lambda name: pathlib.Path(name).read_bytes()).handle_request('{"query": "method=roi_align"}')
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - startup_modules} - sys.stdlib_module_names))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["numpy", "roi_viz"]


def test_command_reports_bad_input_and_writes_nothing(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(rv.InputError, match="was not written by export-site"):
        export_site.run_command([str(tmp_path)])
    with pytest.raises(rv.InputError, match=r"index\.html"):
        export_site.run_command([str(tmp_path / "site"), "--image", str(tmp_path / "index.html")])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(rv.InputError, match="needs npm"):
        export_site.run_command([str(tmp_path / "site")])
    assert [path.name for path in tmp_path.iterdir()] == ["index.html"]
