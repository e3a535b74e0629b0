import json
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from roi_viz import limits
from roi_viz.app import downloads, frames
from roi_viz.errors import InputError
from roi_viz.models.runtime import ModelRuntime
from roi_viz.progress import call_on_cancel
from scripts.harness import wait_until
from tests.io.annotations.test_loading import mutate_bytes

TIMEOUT = 30


class EndlessWork:
    """Replaces slow work. Each call puts an event into `calls`, and ends only when its cancellation sets that."""

    def __init__(self):
        self.calls = queue.Queue()

    def __call__(self, *_arguments):
        is_cancelled = threading.Event()
        with call_on_cancel(is_cancelled.set):
            self.calls.put(is_cancelled)
            is_cancelled.wait(TIMEOUT)


@pytest.fixture
def endless_backbone(monkeypatch):
    monkeypatch.setattr(ModelRuntime, "compute_features", work := EndlessWork())
    return work


@pytest.mark.parametrize("cause", ["new state", "leave", "silence"])
def test_a_job_that_nobody_waits_for_is_cancelled(start_server, endless_backbone, cause):
    services, open_tab = start_server()
    tab = open_tab("tab")
    assert tab.request_frame()["is_placeholder"]
    is_cancelled = endless_backbone.calls.get(timeout=TIMEOUT)
    tab.request_frame(changes={"box": "1,2,30,40"}, is_preview=True)
    tab.request_frame(changes={"grid": "3x3"})
    assert not is_cancelled.is_set()
    if cause == "new state":
        tab.request_frame(changes={"backbone": "zf"})
    elif cause == "leave":
        tab.close_session()
    else:
        services.clean_up_visitors(time.monotonic() + 6)
    assert is_cancelled.is_set()


def test_a_late_poll_does_not_bring_back_the_previous_state(start_server, endless_backbone, monkeypatch):
    monkeypatch.setattr(frames, "POLL_SECONDS", TIMEOUT)
    services, open_tab = start_server()
    tab, polling_tab = open_tab("tab"), open_tab("tab")
    tab.request_frame()
    endless_backbone.calls.get(timeout=TIMEOUT)
    (visitor,) = services.visitors
    with ThreadPoolExecutor() as executor:
        poll = executor.submit(polling_tab.request_frame, should_wait=True)
        wait_until(lambda: visitor.polled_query)
        tab.request_frame(changes={"backbone": "zf"})
        poll.result()
    assert visitor.query == tab.query
    assert [request.backbone for request in visitor.jobs] == ["zf"]


def test_slow_frames_do_not_hold_up_another_tab(start_server, monkeypatch):
    build_frame, may_finish, has_started = frames.build_frame, threading.Event(), threading.Event()

    def build_slow_frame(request, source):
        if request.token == "slow":
            has_started.set()
            assert may_finish.wait(TIMEOUT)
        return build_frame(request, source)

    monkeypatch.setattr(frames, "build_frame", build_slow_frame)
    _, open_tab = start_server()
    with ThreadPoolExecutor(6) as executor:
        slow_frames = [executor.submit(open_tab("slow").request_frame, is_preview=True) for _ in range(6)]
        has_started.wait(TIMEOUT)
        assert "roi-readout" in json.dumps(open_tab("other").wait_for_frame())
        assert not any(frame.done() for frame in slow_frames)
        may_finish.set()


def test_the_pace_divides_cpu_time_equally_among_dragging_tabs(start_server):
    services, _ = start_server()
    service = frames.FrameService(services)
    cheap, costly, *others = (services.visitors.register_activity(f"tab{index}") for index in range(30))
    cheap.frame_cpu_seconds, costly.frame_cpu_seconds = 0.002, 0.02
    assert service.compute_pace_ms(costly) == 0
    for visitor in (cheap, costly, *others):
        visitor.last_preview_time = time.monotonic() + TIMEOUT
    cpu_fractions = [1000 * each.frame_cpu_seconds / service.compute_pace_ms(each) for each in (cheap, costly)]
    assert all(0.4 / 30 < fraction < 1 / 30 for fraction in cpu_fractions)

    paces = [service.compute_pace_ms(cheap)]
    for delay_seconds in (0.2, 0.001):
        for _ in range(1000):
            service.record_preview_delay(delay_seconds)
        paces.append(service.compute_pace_ms(cheap))
    assert paces[1] > 1.2 * paces[0] and paces[2] == paces[0]


def test_only_a_command_starts_a_download_and_its_last_requester_cancels_it(start_server, monkeypatch):
    monkeypatch.setattr(downloads, "list_cached_checkpoints", list)
    monkeypatch.setattr(downloads, "download_checkpoint", work := EndlessWork())
    _, open_tab = start_server()
    first, second = open_tab("first"), open_tab("second")
    assert "download_weights" in json.dumps(first.wait_for_frame(changes={"features": "trained"}))
    assert work.calls.empty()
    for tab in (first, second):
        assert tab.request_frame(command=["download_weights", "vgg16"])["is_pending"]
    is_cancelled = work.calls.get(timeout=TIMEOUT)
    first.wait_for_frame(command=["cancel_download", "vgg16"])
    assert not is_cancelled.is_set()
    second.wait_for_frame(command=["cancel_download", "vgg16"])
    assert is_cancelled.is_set() and work.calls.empty()


def test_a_failed_download_is_reported_once(start_server, monkeypatch):
    def fail_download(*_arguments):
        raise InputError("The disk is full.")

    monkeypatch.setattr(downloads, "download_checkpoint", fail_download)
    tab = start_server()[1]("tab")
    replies = [tab.request_frame(command=["download_weights", "vgg16"])]
    while replies[-1]["is_pending"]:
        replies.append(tab.request_frame(should_wait=True))
    assert [notice for frame in replies for notice in frame["notices"]] == ["The disk is full."]


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"\xff",
        b"[" * 100_000,
        b'{"query": 1, "token": "tab"}',
        b'{"query": "", "token": "tab", "point": {"panel": "map", "x": 1e300, "y": 0}}',
        b'{"query": "", "token": "tab", "command": ["delete", "vgg16"]}',
        b'{"query": "", "token": "tab", "command": ["download_weights", "other"]}',
    ],
    ids=lambda body: repr(body[-30:]),
)
def test_a_malformed_request_is_refused(start_server, body):
    assert start_server()[1]("tab").client.post("/roi-viz/live", content=body).status_code == 400


def test_an_oversized_request_is_refused_by_both_transports(start_server):
    tab = start_server()[1]("tab")
    body = json.dumps({"query": " " * limits.MAX_FRAME_REQUEST_BYTES, "token": "tab"})
    assert tab.client.post("/roi-viz/live", content=body).status_code == 413
    assert "is limited to" in tab.send_message(frame=body)["error"]


def test_a_malformed_token_gets_no_session(start_server):
    with pytest.raises(InputError, match="needs a token"):
        start_server()[1]("a b")


def test_the_route_serves_only_a_tab_with_a_session(start_server):
    tab = start_server()[1]("tab")

    def list_statuses(token):
        check = tab.client.head("/prefix/roi-viz/live", headers={"X-Token": token})
        return check.status_code, tab.client.post("/roi-viz/live", json={"token": token, "query": ""}).status_code

    assert (list_statuses("tab"), list_statuses("other")) == ((204, 200), (409, 409))
    tab.close_session()
    assert list_statuses("tab") == (409, 409)


def test_the_session_gives_the_route_s_frame_and_answers_a_request_once(start_server):
    tab = start_server()[1]("tab")
    tab.query = "page=hand"
    requests = {"first": {"frame": json.dumps({"query": tab.query})}, "second": {"image": 1}}
    tab.session.answer_requests(requests)
    replies = tab.session.replies
    assert json.loads(replies["first"]["result"]) == tab.request_frame()
    assert "error" in replies["second"]
    tab.session.answer_requests({"first": requests["first"]})
    assert list(tab.session.replies) == ["first"] and tab.session.replies["first"] is replies["first"]


def test_a_damaged_request_is_answered_or_refused(start_server):
    _, open_tab = start_server()
    tab, statuses = open_tab("tab"), set()
    point = {"panel": "map", "x": 3.5, "y": 4}
    tab.wait_for_frame()
    message = json.dumps({"token": tab.token, "query": tab.query, "changes": {"box": "1,2,300,400"}, "point": point})
    for seed in range(150):
        statuses.add(tab.client.post("/roi-viz/live", content=mutate_bytes(message.encode(), seed)).status_code)
    assert statuses == {200, 400, 409}
