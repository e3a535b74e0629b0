"""Assembles one server from its services, and starts and stops them."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from types import FrameType

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send
from threadpoolctl import threadpool_limits

from roi_viz.app.frames import FrameService, parse_frame_request
from roi_viz.app.options import ServerOptions
from roi_viz.app.routes import ViewerApi
from roi_viz.app.services import Services
from roi_viz.pages.protocol import FrameRequest

SWITCH_INTERVAL_SECONDS = 0.001  # a frame waits this long for the interpreter each time that a job holds it


class Server:
    """The services and the routes that use them."""

    def __init__(self, options: ServerOptions) -> None:
        self.services = Services(options)
        self.frames = FrameService(self.services)
        self.loop: asyncio.AbstractEventLoop  # set once the server runs

    def wrap_app(self, app: ASGIApp, base_path: str = "") -> ASGIApp:
        """Return an application that serves the viewer under `base_path`, such as `/roi`, and all else by `app`."""
        routes = ViewerApi(self.services, self.frames).list_routes(base_path)
        router = Router(routes, redirect_slashes=False, default=app)

        async def dispatch_request(scope: Scope, receive: Receive, send: Send) -> None:
            await (router if scope["type"] == "http" else app)(scope, receive, send)

        return dispatch_request

    @asynccontextmanager
    async def run_services(self) -> AsyncIterator[None]:
        self.loop = asyncio.get_running_loop()
        if threading.current_thread() is threading.main_thread():  # otherwise the process is the user's
            self._configure_process()
        cleanup_task = asyncio.create_task(self.services.run_cleanup_loop())
        try:
            yield
        finally:
            cleanup_task.cancel()
            self.stop_workers()

    def stop_workers(self) -> None:
        self.frames.stop_workers()
        self.services.scheduler.stop_workers()

    def answer_message(self, message: str) -> str:
        """Return the frame for a request in JSON. This is the fallback transport, called on a thread of Streamlit's."""

        async def answer_request(request: FrameRequest) -> bytes:
            with self.services.visitors.open_request(request.token) as visitor:
                return await self.frames.answer_request(request, visitor)

        coroutine = answer_request(parse_frame_request(message))
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result().decode()

    def _configure_process(self) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        threadpool_limits(1, "blas")  # idle BLAS threads spin, which takes a core from the other visitors
        gc.freeze()  # spares each later collection a walk through all that was imported
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, partial(self._handle_signal, signal.getsignal(number)))

    def _handle_signal(self, previous_handler: object, number: int, frame: FrameType | None) -> None:
        # The HTTP server waits for open requests before it stops, and an export would hold it up.
        self.loop.call_soon_threadsafe(self.services.scheduler.stop_workers, 0)
        if callable(previous_handler):
            previous_handler(number, frame)


def create_warm_server(options: ServerOptions) -> Server:
    """Return a server that is already computing the landing view."""
    server = Server(options)
    server.services.start_warm_up()
    return server
