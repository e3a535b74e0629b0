"""Refuses requests that another web site could have made through a visitor's browser."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


class RequestGuard:
    """ASGI middleware that checks the `Host` and `Origin` headers of every request but the health check.

    Args:
        allowed_hosts: the host name patterns to accept beside loopback names, such as `*.example.org` or `*`.
        trusts_proxies: accept any request with one of `PROXY_HEADERS`. A page cannot add a header to a WebSocket's
            handshake, and all data needs a session on one. Streamlit still checks that handshake's origin.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Sequence[str], trusts_proxies: bool = False) -> None:
        self._app = app
        self._allowed_hosts = [pattern.lower() for pattern in allowed_hosts]
        self._has_listed_names = bool(allowed_hosts) and "*" not in allowed_hosts
        self._trusts_proxies = trusts_proxies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        is_exempt = scope["type"] == "lifespan" or (
            scope["type"] == "http" and scope["path"].endswith("/_stcore/health")
        )
        if not is_exempt and (reason := self._find_violation(Headers(scope=scope))):
            app = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        elif (
            scope["type"] == "websocket"
            and self._has_listed_names
            and is_loopback_name(get_host_name(Headers(scope=scope)))
        ):
            # Streamlit would accept a session only under the listed names.
            MutableHeaders(scope=scope)["host"] = self._allowed_hosts[0].replace("*", "localhost")
        await app(scope, receive, send)

    def _find_violation(self, headers: Headers) -> str | None:
        if self._trusts_proxies and any(name in headers for name in PROXY_HEADERS):
            return None
        host = headers.get("host", "").lower()
        name = get_host_name(headers)
        # A site can point its own name at 127.0.0.1 (DNS rebinding), and its requests then have a matching origin.
        if not is_loopback_name(name) and not any(fnmatchcase(name, pattern) for pattern in self._allowed_hosts):
            return "This server does not answer to this host name. To allow it, use --server.allowedHosts NAME."
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host:
            return "Requests from other sites are refused."
        return None


def get_host_name(headers: Headers) -> str:
    """Return the `Host` header without its port, and without the brackets of an IPv6 address."""
    host = headers.get("host", "").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def is_loopback_name(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
