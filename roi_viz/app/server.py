"""Assembles one server from its services, and starts and stops them."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from types import FrameType

from threadpoolctl import threadpool_limits

from roi_viz.app.frames import FrameService
from roi_viz.app.options import ServerOptions
from roi_viz.app.services import Services

SWITCH_INTERVAL_SECONDS = 0.001  # a frame waits this long for the interpreter each time that a job holds it


class Server:
    """The services, and the event loop that they run on."""

    def __init__(self, options: ServerOptions) -> None:
        self.services = Services(options)
        self.frames = FrameService(self.services)
        self.loop: asyncio.AbstractEventLoop  # set once the server runs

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

    def open_session(self, token: str) -> Callable[[], None]:
        """Keep the visitor with this token until the returned function is called. Both calls are thread-safe."""

        async def count_session() -> None:
            self.services.visitors.register_activity(token).session_count += 1

        def close_session() -> None:
            with suppress(RuntimeError):  # the loop has closed
                self.loop.call_soon_threadsafe(self.services.close_session, token)

        asyncio.run_coroutine_threadsafe(count_session(), self.loop).result()
        return close_session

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


SERVERS: dict[str, Server] = {}  # the process's own under "", and each one of `open_app` under its secret path


def find_server(url_path: str) -> Server:
    return SERVERS.get(url_path.strip("/").partition("/")[0]) or SERVERS[""]


def create_warm_server(options: ServerOptions) -> Server:
    """Return a server that is already computing the landing view."""
    server = Server(options)
    server.services.start_warm_up()
    return server
