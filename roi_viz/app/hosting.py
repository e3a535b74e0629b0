"""What `st.App` needs around the script: the server's lifespan, the preview route and the guards."""

import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import psutil
import streamlit as st
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from roi_viz import limits
from roi_viz.app.live_route import create_live_route
from roi_viz.app.memory import MemoryBudgetError
from roi_viz.app.options import load_server_options
from roi_viz.app.request_guard import RequestGuard, is_loopback_name
from roi_viz.app.server import SERVERS, create_warm_server, find_server
from roi_viz.app.uploads import UPLOAD_COPY_COUNT

ICON_PATH = Path(__file__).with_name("icon.svg")
WILDCARD_ADDRESSES = ("0.0.0.0", "::")


def create_app_arguments() -> dict[str, Any]:
    """Return the keyword arguments of `st.App`. Streamlit's options are read only once it has loaded them."""
    disable_address_lookups()
    MultiPartParser.spool_max_size = limits.MAX_ANNOTATION_BYTES  # a larger upload would be written to disk
    return {
        "lifespan": _run_server,
        "routes": [create_live_route()],
        "middleware": [Middleware(_guard_requests), Middleware(_reserve_upload_memory)],
    }


def disable_address_lookups() -> None:
    """Keep Streamlit from asking an outside service for this machine's address, to check a WebSocket's origin.

    No option turns that off, so this is the one patch of Streamlit's internals. It does nothing where they differ.
    """
    net_util = getattr(st, "net_util", None)
    for name in ("get_external_ip", "get_internal_ip"):
        if hasattr(net_util, name):
            setattr(net_util, name, lambda: None)


@asynccontextmanager
async def _run_server(_app: st.App) -> AsyncIterator[None]:
    """Run the server that the `roi-viz` command has prepared, or else one with the environment's options."""
    server = SERVERS[""] = SERVERS.get("") or create_warm_server(load_server_options())
    server.services.visitors.timeout = st.get_option("server.disconnectedSessionTTL")
    async with server.run_services():
        print("roi-viz is running. Press Ctrl-C to stop it.", *_list_urls(), sep="\n  URL: ", flush=True)
        yield


def _guard_requests(app: ASGIApp) -> ASGIApp:
    if allowed_hosts := st.get_option("server.allowedHosts"):
        return RequestGuard(app, allowed_hosts)
    is_private = is_loopback_name(st.get_option("server.address") or "") and not st.get_option("server.baseUrlPath")
    return RequestGuard(app, [] if is_private else ["*"], trusts_proxies=True)


def _reserve_upload_memory(app: ASGIApp) -> ASGIApp:
    """Return middleware that counts a file against the memory budget while Streamlit receives it."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        with ExitStack() as reservation:
            if scope.get("method") == "PUT":
                byte_count = int(Headers(scope=scope).get("content-length", limits.MAX_ANNOTATION_BYTES))
                cache = find_server(scope["path"]).services.cache
                try:
                    reservation.enter_context(cache.reserve_bytes(UPLOAD_COPY_COUNT * byte_count))
                except MemoryBudgetError as error:
                    return await PlainTextResponse(str(error), 429)(scope, receive, send)
            return await app(scope, receive, send)

    return handle_request


def _list_urls() -> list[str]:
    address = st.get_option("server.address") or WILDCARD_ADDRESSES[0]
    hosts = [f"[{address}]" if ":" in address else address]
    if address in WILDCARD_ADDRESSES:
        interfaces = psutil.net_if_addrs().values()
        hosts = [entry.address for entries in interfaces for entry in entries if entry.family == socket.AF_INET]
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    suffix = f"{st.get_option('server.port')}/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    return [f"{scheme}://{host}:{suffix}" for host in sorted(hosts, key=is_loopback_name, reverse=True)]
