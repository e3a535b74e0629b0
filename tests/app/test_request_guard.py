import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from roi_viz.app.request_guard import RequestGuard


def get_status(headers, allowed_hosts=()):
    return TestClient(RequestGuard(PlainTextResponse("ok"), allowed_hosts)).get("/", headers=headers).status_code


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8501", "127.0.0.1:8501", "[::1]:8501", "roi.localhost"])
def test_loopback_names_are_accepted(host):
    assert get_status({"Host": host, "Origin": f"http://{host}"}) == 200


@pytest.mark.parametrize("host", ["roi.example", "localhost.example", "127.0.0.1.example:8501", "192.0.2.7", ""])
def test_other_names_need_to_be_allowed(host):
    assert (get_status({"Host": host}), get_status({"Host": host}, ["*"])) == (403, 200)


def test_a_pattern_allows_subdomains():
    assert [get_status({"Host": host}, ["*.Example"]) for host in ("roi.example:80", "roi.test")] == [200, 403]


@pytest.mark.parametrize("origin", ["http://other.example", "http://localhost:8502", "null"])
def test_other_origins_are_refused(origin):
    assert get_status({"Host": "localhost:8501", "Origin": origin}, ["*"]) == 403


def test_a_websocket_is_checked_too():
    client = TestClient(RequestGuard(pytest.fail, ()))
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("/", headers={"Host": "roi.example"}):
        pass


def test_the_health_check_answers_to_any_name():
    client = TestClient(RequestGuard(PlainTextResponse("ok"), ()))
    assert client.get("/_stcore/health", headers={"Host": "roi.example"}).status_code == 200


@pytest.mark.parametrize(("trusts_proxies", "expected"), [(True, 200), (False, 403)])
def test_a_proxy_may_pass_on_any_name_unless_the_names_are_listed(trusts_proxies, expected):
    client = TestClient(RequestGuard(PlainTextResponse("ok"), (), trusts_proxies))
    assert client.get("/", headers={"Host": "roi.example", "X-Forwarded-For": "192.0.2.7"}).status_code == expected
