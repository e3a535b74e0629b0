"""One Streamlit session's use of the server. Its methods run on Streamlit's threads, and wait for the event loop."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from roi_viz import limits
from roi_viz.app.display_images import DisplayImageRequest
from roi_viz.app.frames import parse_frame_request
from roi_viz.app.inputs import VisitorInputSource
from roi_viz.app.jobs import Job, JobQueue
from roi_viz.app.server import Server
from roi_viz.app.uploads import UPLOAD_COPY_COUNT, UPLOAD_KINDS, check_upload_size, create_upload
from roi_viz.app.visitors import Visitor
from roi_viz.arrays import Size
from roi_viz.errors import InputError, get_choice
from roi_viz.export.registry import EXPORTERS
from roi_viz.export.viewport import encode_data_url
from roi_viz.i18n import use_language
from roi_viz.pages.frames import build_query_chrome, read_state
from roi_viz.pages.inputs import ImageRequest
from roi_viz.pages.protocol import Chrome
from roi_viz.progress import JobCancelledError
from roi_viz.resolvers.base import UploadedData

EXPORT_PEAK_BYTES = 64 * limits.MB
REFUSAL_TIMEOUT_SECONDS = 1  # an export that fails later is reported with the next action


@dataclass(frozen=True)
class ImageMessage:
    key: str
    size: Size
    area: tuple[int, int, int, int] | None = None


@dataclass(frozen=True)
class Message:
    """A request of the viewer. One field is set."""

    frame: str = ""  # a `FrameRequest` as JSON
    image: ImageMessage | None = None
    removed_upload: str = ""
    failed_upload: tuple[str, int] | None = None  # the kind and byte count of an upload that did not arrive
    awaits_export: bool = False  # answered once a download has been built or refused


@dataclass(eq=False)
class ClientSession:
    """The server's end of `frontend/streamlit/session.js`."""

    server: Server
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    token: str = ""  # of the browser tab; empty until the viewer has sent it
    query: str = ""  # the latest state that the viewer has reported
    language: str = "en"
    pace_ms: int = 0
    replies: dict[str, dict[str, object]] = field(default_factory=dict)  # by request id, until the viewer has them
    events: dict[str, dict[str, object]] = field(default_factory=dict)  # by event id, likewise
    widget_values: dict[str, tuple[str, object]] = field(default_factory=dict)  # key and value, by control id
    stored_file_ids: frozenset[str] = frozenset()  # Streamlit's ids of the files that the uploaders have handed over
    is_drawn: bool = False  # the latest full run of the script has drawn all widgets
    has_exported: threading.Event = field(default_factory=threading.Event)

    def answer_requests(self, requests: dict[str, object]) -> None:
        """Answer the requests that are new, and drop the replies to those that the viewer no longer lists."""
        self.replies = {name: self.replies.get(name) or self._create_reply(item) for name, item in requests.items()}

    def add_event(self, **event: object) -> None:
        self.events = self.events | {secrets.token_hex(6): event}

    def build_chrome(self, browser_language: str) -> Chrome:
        services = self.server.services
        visitor = services.visitors.get_visitor(self.token)
        source = VisitorInputSource(services.inputs, visitor, services.build_environment(visitor), is_superseded=True)
        chrome = build_query_chrome(self.query, source, browser_language)
        self.language = chrome.language
        return chrome

    def store_upload(self, kind: str, files: Sequence[UploadedData]) -> str:
        """Keep `files` for this tab, and return their upload id."""
        services, upload_kind = self.server.services, get_choice(UPLOAD_KINDS, kind, "upload kind")

        async def store_files(visitor: Visitor) -> str:
            upload = await services.run_job(visitor, JobQueue.UPLOAD, lambda _job: create_upload(upload_kind, files))
            await services.store_upload(visitor, upload)
            return upload.id

        return self._run_on_loop(store_files)

    def build_export(self, name: str) -> bytes:
        """Return the file of the exporter `name` for the current state."""
        services, query = self.server.services, self.query

        async def run_exporter(visitor: Visitor) -> bytes:
            environment = services.build_environment(visitor)

            def build_file(job: Job) -> bytes:
                state, _ = read_state(query, environment)
                with use_language(self.language), services.cache.reserve_bytes(EXPORT_PEAK_BYTES):
                    return EXPORTERS[name].build(state, services.create_context(environment, job), environment)

            return await services.run_job(visitor, JobQueue.EXPORT, build_file)

        return self._run_on_loop(run_exporter)

    def format_error(self, error: InputError) -> str:
        with use_language(self.language):
            return str(error)

    def _create_reply(self, item: object) -> dict[str, object]:
        try:
            message = msgspec.convert(item, Message)
            if message.awaits_export:  # so that a refusal, which is an event, goes out with this reply
                self.has_exported.wait(REFUSAL_TIMEOUT_SECONDS)
                self.has_exported.clear()
                return {"result": None}
            return {"result": self._run_on_loop(lambda visitor: self._answer_message(message, visitor))}
        except InputError as error:
            return {"error": self.format_error(error)}
        except msgspec.ValidationError as error:
            return {"error": str(error)}

    async def _answer_message(self, message: Message, visitor: Visitor) -> str | None:
        services, frames = self.server.services, self.server.frames
        if message.image:
            request = DisplayImageRequest(ImageRequest(message.image.key, message.image.size), message.image.area)
            environment = services.build_environment(visitor)
            content = await services.run_job(
                visitor, JobQueue.IMAGE, lambda job: services.create_context(environment, job).resolve_input(request)
            )
            return encode_data_url("image/jpeg", content)
        if message.removed_upload:
            services.remove_upload(visitor, message.removed_upload)
        elif message.failed_upload:
            # Streamlit's uploader does not pass on why it failed, so the two checks that can refuse a file run again.
            kind, byte_count = message.failed_upload
            check_upload_size(get_choice(UPLOAD_KINDS, kind, "upload kind"), byte_count)
            services.cache.check_room(UPLOAD_COPY_COUNT * byte_count)
        else:
            body = await frames.answer_request(parse_frame_request(message.frame), visitor)
            self.pace_ms = frames.compute_pace_ms(visitor)
            return body.decode()
        return None

    def _run_on_loop[Result](self, function: Callable[[Visitor], Coroutine[Any, Any, Result]]) -> Result:
        async def run_function() -> Result:
            with self.server.services.visitors.open_request(self.token) as visitor:
                return await function(visitor)

        try:
            return asyncio.run_coroutine_threadsafe(run_function(), self.server.loop).result()
        except JobCancelledError as error:
            raise InputError("The server is stopping.") from error
