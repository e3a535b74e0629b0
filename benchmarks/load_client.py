"""One browser tab without the browser. It sends what the viewer sends, when the viewer would, over loopback."""

import asyncio
import math
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from benchmarks.streamlit_session import StreamlitSession

POINTER_INTERVAL_SECONDS = 1 / 60
MIN_FOLLOW_INTERVAL_SECONDS = 0.05
KEEP_ALIVE_SECONDS = 3  # the server closes an idle connection after 5 s


class FrameSummary(msgspec.Struct):
    query: str
    body: msgspec.Raw
    is_pending: bool
    is_placeholder: bool


@dataclass
class DragTimings:
    """All in seconds.

    Attributes:
        frame_latencies: for each frame, from the pointer event that it shows until it arrives.
        event_latencies: for each pointer event, skipped ones too, until a frame shows it or a later one.
    """

    frame_latencies: list[float] = field(default_factory=list)
    event_latencies: list[float] = field(default_factory=list)
    release_latencies: list[float] = field(default_factory=list)
    duration: float = 0


class LoadClient:
    def __init__(self, port: int) -> None:
        self.port = port
        self.token = secrets.token_hex(16)
        self.session = StreamlitSession(self.token)
        self.query = ""
        self.image_key = ""
        self.pace_seconds = 0.0
        self.errors: list[str] = []
        self._preview_action: dict[str, Any] | None = None
        self._follower: asyncio.Task[None] | None = None
        self._is_pending = False
        self._idle_connections: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def open_tab(self, query: str = "") -> Self:
        self.query = query
        await self.session.open_session(self.port)
        await self.commit_action()
        return self

    async def commit_action(self, **action: Any) -> None:
        self._preview_action = None
        frame = await self._request_frame(action)
        self.query = frame.query
        await self.session.send_link(frame.query)
        self._follow_pending_inputs(frame)

    async def wait_until_idle(self) -> None:
        if self._follower:
            await self._follower

    async def upload_file(self, kind: str, name: str, content: bytes) -> str:
        """Upload a file, attach it to the page, and return its upload id."""
        header = f'--boundary\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
        body, urls = header.encode() + content + b"\r\n--boundary--\r\n", await self.session.request_file_urls(name)
        await self.send_request("PUT", urls.upload_url, body, "multipart/form-data; boundary=boundary")
        upload_id = await self.session.submit_file(kind, name, urls)
        await self.send_request("DELETE", urls.delete_url)
        await self.commit_action(attached_upload=upload_id)
        return upload_id

    async def upload_image(self, content: bytes, size: tuple[int, int]) -> None:
        """Upload an image, and wait until it is displayed with its feature map and its prediction."""
        upload_id = await self.upload_file("image", "image.jpg", content)
        self.image_key = f"upload/{upload_id}"
        assert "result" in await self.session.send_request({"image": {"key": self.image_key, "size": size}})
        await self.wait_until_idle()

    async def drag_box(self, duration: float, timings: DragTimings) -> None:
        """Move the pointer 60 times a second, then release it. One preview is in flight, and the latest event wins."""
        start_time, next_event, x_offset = time.perf_counter(), 0, secrets.randbelow(10_000) / 100
        while (send_time := time.perf_counter()) < start_time + duration:
            event = max(math.floor((send_time - start_time) / POINTER_INTERVAL_SECONDS), next_event)
            box = f"{100 + x_offset + event:g},{100 + event},900,700"
            self._preview_action = {"changes": {"box": box}, "is_preview": True}
            frame = await self._request_frame(self._preview_action)
            elapsed = time.perf_counter() - start_time
            timings.frame_latencies.append(elapsed - event * POINTER_INTERVAL_SECONDS)
            timings.event_latencies += [
                elapsed - each * POINTER_INTERVAL_SECONDS for each in range(next_event, event + 1)
            ]
            if frame.is_placeholder or box not in frame.query or self.image_key.encode() not in bytes(frame.body):
                self.errors.append("A preview lacked its map, or showed another box or image.")
            self._follow_pending_inputs(frame)
            next_event = event + 1
            next_time = max(send_time + self.pace_seconds, start_time + next_event * POINTER_INTERVAL_SECONDS)
            await asyncio.sleep(next_time - time.perf_counter())
        release_time = time.perf_counter()
        timings.duration += release_time - start_time
        await self.commit_action(changes={"box": box})
        timings.release_latencies.append(time.perf_counter() - release_time)

    async def close_tab(self) -> None:
        if self._follower:
            self._follower.cancel()
        await self.session.close_session()
        for _, writer, _ in self._idle_connections:
            writer.close()

    async def send_request(self, method: str, path: str, body: bytes = b"", content_type: str = "text/plain") -> bytes:
        """Bare HTTP/1.1: the load shares the server's cores, and a full client would take more than the server."""
        reader, writer = await self._get_connection()
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\nContent-Type: {content_type}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        content = await reader.readexactly(int(headers.get("content-length", 0)))
        self._idle_connections.append((reader, writer, time.monotonic()))
        if int(status_line.split()[1]) >= 400:
            raise RuntimeError(f"{status_line} from {path}: {content.decode()}")
        if "x-pace-ms" in headers:
            self.pace_seconds = int(headers["x-pace-ms"]) / 1000
        return content

    async def _get_connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle_connections:
            reader, writer, last_use_time = self._idle_connections.pop()
            if time.monotonic() - last_use_time < KEEP_ALIVE_SECONDS:
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self.port)

    async def _request_frame(self, action: dict[str, Any]) -> FrameSummary:
        request = msgspec.json.encode({"query": self.query, "token": self.token, **action})
        content = await self.send_request("POST", "/roi-viz/live", request, "application/json")
        if b'"roi-error"' in content:
            self.errors.append("A frame showed an error in place of its scene.")
        return msgspec.json.decode(content, type=FrameSummary)

    def _follow_pending_inputs(self, frame: FrameSummary) -> None:
        self._is_pending = frame.is_pending
        if frame.is_pending and (not self._follower or self._follower.done()):
            self._follower = asyncio.create_task(self._poll_while_pending())

    async def _poll_while_pending(self) -> None:
        while self._is_pending:
            query, action = self.query, self._preview_action
            next_time = time.perf_counter() + max(MIN_FOLLOW_INTERVAL_SECONDS, self.pace_seconds)
            frame = await self._request_frame({**(action or {}), "should_wait": True})
            if query == self.query and action is self._preview_action:
                self._is_pending = frame.is_pending
                if frame.is_pending or action:
                    await asyncio.sleep(next_time - time.perf_counter())
            elif self._preview_action:
                await asyncio.sleep(next_time - time.perf_counter())
