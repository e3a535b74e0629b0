import gc
import io
import json
import tempfile
import time
import weakref

import numpy as np
import pytest
from PIL import Image

from roi_viz.limits import MB
from roi_viz.pages.inputs import FeaturesRequest
from tests.app.conftest import encode_png


def get_feature_values(services, token):
    (visitor,) = (visitor for visitor in services.visitors if visitor.token == token)
    (request,) = (request for request in visitor.displayed_requests if isinstance(request, FeaturesRequest))
    return services.cache.get_entry(request).value.feature_map.values


def encode_features(megabytes, seed):
    """Return an .npy file that fits the sample scene at stride 16."""
    file = io.BytesIO()
    np.save(file, np.full((megabytes * MB // (4 * 38 * 50), 38, 50), seed, np.float32))
    return file.getvalue()


def test_only_the_tab_that_uploaded_an_image_can_read_it(start_server):
    _, open_tab = start_server()
    owner, other = open_tab("owner"), open_tab("other")
    upload_id = owner.attach_upload(encode_png(0))
    response = owner.get_image(f"upload/{upload_id}")
    assert (Image.open(io.BytesIO(response.content)).size, response.headers["cache-control"]) == ((128, 96), "no-store")

    other.query = owner.query
    frame = other.wait_for_frame()
    assert f"upload/{upload_id}" in json.dumps(owner.request_frame())
    assert f"upload/{upload_id}" not in json.dumps(frame) and "upload it" in frame["status"][0]
    assert other.get_image(f"upload/{upload_id}").status_code == 400
    exports = [tab.post_route("export/npz", json={"token": tab.token, "query": owner.query}) for tab in (owner, other)]
    assert [response.status_code for response in exports] == [200, 200]
    assert exports[0].content != exports[1].content


def test_repeating_an_upload_takes_no_more_memory(start_server):
    services, open_tab = start_server()
    content = encode_features(2, 0)
    upload_id = open_tab("first").attach_upload(content, "map.npy", "features")
    stored_bytes = services.cache.stored_bytes
    assert {open_tab(token).attach_upload(content, "map.npy", "features") for token in ("first", "second")} == {
        upload_id
    }
    assert services.cache.stored_bytes == stored_bytes


def test_an_image_has_the_same_id_under_any_name(start_server):
    tab = start_server()[1]("tab")
    files = [(0, "a.png"), (0, "图像.png"), (1, "a.png")]
    first, renamed, other = (tab.post_upload(encode_png(seed), name).json() for seed, name in files)
    assert first == renamed != other


@pytest.mark.parametrize("departure", ["remove", "leave", "silence"])
def test_derived_data_goes_with_the_last_owner(start_server, departure):
    services, open_tab = start_server()
    tabs = [open_tab("first"), open_tab("last")]
    (upload_id,) = {tab.attach_upload(encode_png(0)) for tab in tabs}
    tabs[1].get_image(f"upload/{upload_id}")
    values = weakref.ref(get_feature_values(services, "last"))
    tabs[0].client.delete(f"/roi-viz/upload/{upload_id}", params={"token": "first"})
    assert values() is not None

    if departure == "remove":
        tabs[1].client.delete(f"/roi-viz/upload/{upload_id}", params={"token": "last"})
    elif departure == "leave":
        tabs[1].post_route("leave")
    services.clean_up_visitors(time.monotonic() + {"remove": 0, "leave": 31, "silence": 121}[departure])
    gc.collect()
    assert (values(), services.cache.stored_bytes) == (None, 0)
    assert tabs[1].request_frame(held_uploads=[upload_id])["missing_uploads"] == [upload_id]


def test_an_upload_survives_a_reload(start_server):
    services, open_tab = start_server()
    tab = open_tab("tab")
    upload_id = tab.attach_upload(encode_png(0))
    tab.post_route("leave")
    services.clean_up_visitors(time.monotonic() + 5)
    assert not tab.request_frame()["is_placeholder"]
    services.clean_up_visitors(time.monotonic() + 100)
    assert tab.request_frame(held_uploads=[upload_id])["missing_uploads"] == []


def test_a_spent_budget_refuses_the_newcomer_and_keeps_what_is_on_screen(start_server):
    services, open_tab = start_server(memory_budget=200 * MB)
    tabs, refusals = [open_tab(f"tab{index}") for index in range(12)], []
    for seed, tab in enumerate(tabs):
        response = tab.post_upload(encode_features(20, seed), "map.npy", "features")
        text = (
            json.dumps(tab.wait_for_frame(attached_upload=response.json()["upload_id"]))
            if response.is_success
            else response.text
        )
        if "budget of 200 MB" in text:
            refusals.append(tab)
            break
    assert refusals and seed >= 2
    assert services.cache.stored_bytes <= 200 * MB
    assert [get_feature_values(services, tab.token).max() for tab in tabs[:seed]] == list(range(seed))

    for tab in tabs[:seed]:
        tab.post_route("leave")
    refusals[0].attach_upload(encode_features(20, seed), "map.npy", "features")
    assert get_feature_values(services, refusals[0].token).max() == seed


def test_an_upload_creates_no_temporary_file(start_server, monkeypatch):
    tab = start_server()[1]("tab")
    monkeypatch.setattr(tempfile, "tempdir", "/missing")
    assert tab.post_upload(encode_features(5, 0), "map.npy", "features").status_code == 200


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        ("image", {"files": [("files", ("notes.txt", b"text"))]}, "notes.txt"),
        ("image", {"files": [("files", ("a.png", b"a")), ("files", ("b.png", b"b"))]}, "Too many files"),
        ("image", {"content": b"", "headers": {"Content-Length": str(60 * MB)}}, "60.0 MB, and the limit is 50 MB"),
        ("image", {"data": {"files": "text"}}, "no files"),
        ("image", {"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, "multipart"),
        ("image", {"content": b"x"}, "multipart"),
        ("image", {"files": [("files", ("cut.png", encode_png(0)[:9000]))]}, "cut.png"),
        ("features", {"files": [("files", ("map.npy", encode_features(1, np.nan)))]}, "NaN"),
        ("features", {"files": [("files", ("map.npy", encode_features(1, 0)[:-4]))]}, "map.npy"),
        ("video", {"content": b"x"}, "Unknown upload kind"),
    ],
)
def test_a_bad_upload_is_refused_with_its_reason(start_server, kind, arguments, expected):
    services, open_tab = start_server()
    response = open_tab("tab").post_route(f"upload/{kind}", **arguments)
    assert response.status_code == 400 and expected in response.text
    assert (services.cache.stored_bytes, services.cache.reserved_bytes) == (0, 0)
