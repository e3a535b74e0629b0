"""Runs the app on a thread of the calling process, so that it can use a model that exists only in memory."""

import asyncio
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.responses import PlainTextResponse

from roi_viz.app.options import ServerOptions
from roi_viz.app.request_guard import RequestGuard
from roi_viz.app.server import Server
from roi_viz.app.uploads import UPLOAD_KINDS, check_upload_size, create_upload
from roi_viz.resolvers.base import UploadedData

IDLE_TIMEOUT_SECONDS = 600


def open_in_app(
    query: Mapping[str, str],
    uploads: Mapping[str, tuple[str, str, bytes]],
    user_model: Any = None,
    open_browser: bool = True,
) -> str:
    """Start a server on loopback, and return the URL of one state. It stops ten minutes after its last tab closes.

    Args:
        query: the link parameters.
        uploads: for each link parameter that takes an upload id, the upload's kind, file name and content.
        user_model: as `roi_viz.resolvers.user_model.load_user_model` returns it.
        open_browser: also open the URL in the default browser.
    """
    preloaded = {}
    for parameter, (kind, name, data) in uploads.items():
        check_upload_size(UPLOAD_KINDS[kind], len(data))
        preloaded[parameter] = create_upload(UPLOAD_KINDS[kind], [UploadedData(name, data)])
    # Every tab may read the preloaded uploads, so the path is a secret from the machine's other users.
    base_path = f"/{secrets.token_urlsafe(12)}"
    server = Server(ServerOptions(user_model))
    for upload in preloaded.values():
        server.services.preload_upload(upload)

    listener = socket.create_server(("127.0.0.1", 0))
    parameters = {**query, **{parameter: upload.id for parameter, upload in preloaded.items()}}
    url = f"http://127.0.0.1:{listener.getsockname()[1]}{base_path}/?{urlencode(parameters, safe=',:')}"
    threading.Thread(target=asyncio.run, args=[_serve_until_idle(server, base_path, listener)], daemon=True).start()
    if open_browser:
        webbrowser.open(url)
    return url


async def _serve_until_idle(server: Server, base_path: str, listener: socket.socket) -> None:
    app = RequestGuard(server.wrap_app(PlainTextResponse("There is no such page.", 404), base_path), allowed_hosts=())
    http_server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None, access_log=False))
    async with server.run_services():
        serving = asyncio.create_task(http_server.serve([listener]))
        last_visit_time = time.monotonic()
        while time.monotonic() - last_visit_time < IDLE_TIMEOUT_SECONDS:
            await asyncio.sleep(1)
            if any(server.services.visitors):
                last_visit_time = time.monotonic()
        http_server.should_exit = True
        await serving
