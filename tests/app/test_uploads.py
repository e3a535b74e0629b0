import gc
import io
import json
import time
import weakref
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from roi_viz.errors import InputError
from roi_viz.limits import MB
from roi_viz.pages.inputs import FeaturesRequest
from roi_viz.resolvers.base import UploadedData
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


def decode_reply(reply):
    return Image.open(urlopen(reply["result"]))


def test_only_the_tab_that_uploaded_an_image_can_read_it(start_server):
    _, open_tab = start_server()
    owner, other = open_tab("owner"), open_tab("other")
    upload_id = owner.attach_upload(encode_png(0))
    assert decode_reply(owner.request_image(f"upload/{upload_id}")).size == (128, 96)

    other.query = owner.query
    frame = other.wait_for_frame()
    assert f"upload/{upload_id}" in json.dumps(owner.request_frame())
    assert f"upload/{upload_id}" not in json.dumps(frame) and "upload it" in frame["status"][0]
    assert "not uploaded in this tab" in other.request_image(f"upload/{upload_id}")["error"]
    assert owner.build_export("npz", owner.query) != other.build_export("npz", owner.query)


def test_a_part_of_a_large_image_has_its_own_pixels(start_server):
    pixels = np.zeros((3000, 4000, 3), np.uint8)
    pixels[1500:1510:2, 2000:2010] = 255  # the reduced copy averages these rows
    Image.fromarray(pixels).save(file := io.BytesIO(), "png", compress_level=1)
    tab = start_server()[1]("tab")
    key = f"upload/{tab.store_upload(file.getvalue())}"
    detail = np.array(decode_reply(tab.request_image(key, (3000, 4000), (1996, 1496, 2012, 1512))))
    np.testing.assert_allclose(detail[32::64, 32::64], pixels[1496:1512, 1996:2012], atol=3)
    assert "not inside the image" in tab.request_image(key, (3000, 4000), (0, 0, 4001, 10))["error"]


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
    first, renamed, other = (tab.store_upload(encode_png(seed), name) for seed, name in files)
    assert first == renamed != other


@pytest.mark.parametrize("departure", ["remove", "leave"])
def test_derived_data_goes_with_the_last_owner(start_server, departure):
    services, open_tab = start_server()
    tabs = [open_tab("first"), open_tab("last")]
    (upload_id,) = {tab.attach_upload(encode_png(0)) for tab in tabs}
    tabs[1].request_image(f"upload/{upload_id}")
    values = weakref.ref(get_feature_values(services, "last"))
    tabs[0].send_message(removed_upload=upload_id)
    assert values() is not None

    if departure == "remove":
        tabs[1].send_message(removed_upload=upload_id)
    else:
        tabs[1].close_session()
    services.clean_up_visitors(time.monotonic() + {"remove": 0, "leave": 31}[departure])
    gc.collect()
    assert (values(), services.cache.stored_bytes) == (None, 0)
    assert open_tab("last").request_frame(held_uploads=[upload_id])["missing_uploads"] == [upload_id]


def test_an_upload_survives_a_reload(start_server):
    services, open_tab = start_server()
    tab = open_tab("tab")
    upload_id = tab.attach_upload(encode_png(0))
    tab.close_session()
    services.clean_up_visitors(time.monotonic() + 5)
    query, tab = tab.query, open_tab("tab")
    assert not tab.request_frame(query=query)["is_placeholder"]
    services.clean_up_visitors(time.monotonic() + 1000)
    assert tab.request_frame(held_uploads=[upload_id])["missing_uploads"] == []


def test_a_spent_budget_refuses_the_newcomer_and_keeps_what_is_on_screen(start_server):
    services, open_tab = start_server(memory_budget=200 * MB)
    tabs, refusals = [open_tab(f"tab{index}") for index in range(12)], []
    for seed, tab in enumerate(tabs):
        try:
            upload_id = tab.store_upload(encode_features(20, seed), "map.npy", "features")
            text = json.dumps(tab.wait_for_frame(attached_upload=upload_id))
        except InputError as error:
            text = str(error)
        if "budget of 200 MB" in text:
            refusals.append(tab)
            break
    assert refusals and seed >= 2
    assert services.cache.stored_bytes <= 200 * MB
    assert [get_feature_values(services, tab.token).max() for tab in tabs[:seed]] == list(range(seed))

    for tab in tabs[:seed]:
        tab.close_session()
    refusals[0].attach_upload(encode_features(20, seed), "map.npy", "features")
    assert get_feature_values(services, refusals[0].token).max() == seed


@pytest.mark.parametrize(
    ("kind", "files", "expected"),
    [
        ("image", [("notes.txt", b"text")], "notes.txt"),
        ("image", [("a.png", b"a"), ("b.png", b"b")], "Too many files"),
        ("image", [("large.png", bytes(60 * MB))], "60.0 MB, and the limit is 50 MB"),
        ("image", [("cut.png", encode_png(0)[:9000])], "cut.png"),
        ("features", [("map.npy", encode_features(1, np.nan))], "NaN"),
        ("features", [("map.npy", encode_features(1, 0)[:-4])], "map.npy"),
        ("video", [("a.mp4", b"x")], "Unknown upload kind"),
    ],
)
def test_a_bad_upload_is_refused_with_its_reason(start_server, kind, files, expected):
    services, open_tab = start_server()
    with pytest.raises(InputError, match=expected):
        open_tab("tab").session.store_upload(kind, [UploadedData(*file) for file in files])
    assert (services.cache.stored_bytes, services.cache.reserved_bytes) == (0, 0)
