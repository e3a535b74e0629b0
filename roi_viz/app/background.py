"""Runs the app on a thread of the calling process, so that it can use a model that exists only in memory."""

import asyncio
import runpy
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import urlencode

import streamlit as st
import uvicorn
from starlette.routing import Mount, Router

from roi_viz.app.hosting import create_app_arguments
from roi_viz.app.options import ServerOptions
from roi_viz.app.script import find_app_script
from roi_viz.app.server import SERVERS, Server
from roi_viz.app.uploads import UPLOAD_KINDS, create_upload
from roi_viz.errors import InputError
from roi_viz.resolvers.base import UploadedData

IDLE_TIMEOUT_SECONDS = 600


def open_in_app(
    query: Mapping[str, str],
    uploads: Mapping[str, tuple[str, str, bytes]],
    user_model: Any = None,
    open_browser: bool = True,
) -> str:
    """Serve one state on loopback, until ten minutes after its last tab closes, and return its URL.

    Args:
        query: the link parameters.
        uploads: for each link parameter that takes an upload id, the upload's kind, file name and content.
        user_model: as `roi_viz.resolvers.user_model.load_user_model` returns it.
        open_browser: also open the URL in the default browser.
    """
    preloaded = {
        parameter: create_upload(UPLOAD_KINDS[kind], [UploadedData(name, data)])
        for parameter, (kind, name, data) in uploads.items()
    }
    host = _start_host()
    server = Server(ServerOptions(user_model))
    for upload in preloaded.values():
        server.services.preload_upload(upload)
    parameters = {**query, **{parameter: upload.id for parameter, upload in preloaded.items()}}
    url = f"{host.add_server(server)}?{urlencode(parameters, safe=',:')}"
    if open_browser:
        webbrowser.open(url)
    return url


class _BackgroundHost:
    """A process has one Streamlit runtime, so all its servers share one app, each under its own path."""

    def __init__(self) -> None:
        main = runpy.run_path(str(find_app_script()))["main"]
        arguments = create_app_arguments()
        del arguments["lifespan"]  # each server has its own
        self._app = st.App(main, **arguments)
        if st.get_option("browser.gatherUsageStats") or st.get_option("runner.fastReruns"):
            raise InputError("This process already uses Streamlit with other options. Call open_app in another one.")
        self._router = Router()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._loop = asyncio.new_event_loop()
        http_server = uvicorn.Server(uvicorn.Config(self._router, lifespan="off", log_config=None, access_log=False))
        serving = http_server.serve([self._listener])
        threading.Thread(target=self._loop.run_until_complete, args=[serving], daemon=True).start()

    def add_server(self, server: Server) -> str:
        """Return the URL at which `server` now runs."""
        # Every tab may read the preloaded uploads, so the path is a secret from the machine's other users.
        secret = secrets.token_hex(12)
        SERVERS[secret] = server
        self._router.routes.append(mount := Mount(f"/{secret}", self._app))
        server.loop = self._loop
        asyncio.run_coroutine_threadsafe(self._run_until_idle(secret, mount), self._loop)
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}/{secret}/"

    async def _run_until_idle(self, secret: str, mount: Mount) -> None:
        async with SERVERS[secret].run_services():
            last_visit_time = time.monotonic()
            while time.monotonic() - last_visit_time < IDLE_TIMEOUT_SECONDS:
                await asyncio.sleep(1)
                if any(SERVERS[secret].services.visitors):
                    last_visit_time = time.monotonic()
        self._router.routes.remove(mount)
        del SERVERS[secret]


_start_host = cache(_BackgroundHost)
