"""Answers frame requests. Frames are built on threads, one at a time for each tab."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec

from roi_viz import limits
from roi_viz.app.inputs import VisitorInputSource
from roi_viz.app.jobs import Job
from roi_viz.app.memory import MemoryBudgetError
from roi_viz.app.services import Services, wait_for_jobs
from roi_viz.app.visitors import Visitor
from roi_viz.errors import InputError
from roi_viz.i18n import use_language
from roi_viz.pages.frames import build_frame
from roi_viz.pages.protocol import Frame, FrameRequest
from roi_viz.scene.serialization import serialize_json

FRAME_THREAD_COUNT = 3
COSTLY_FRAME_SECONDS = 0.03
POLL_SECONDS = 0.25
MAX_POLLS_PER_SECOND = 15  # over all tabs, since each poll costs a frame
PREVIEW_CPU_FRACTION = 0.6  # of one core, shared equally by the tabs that are dragging
REQUEST_OVERHEAD_SECONDS = 0.0004  # the event loop's part of a frame
BUSY_PACE_SECONDS = 0.03
CONGESTED_DELAY_SECONDS = 0.03
MAX_CONGESTION_FACTOR = 1.5  # beyond this, fewer frames cost a drag more than the shorter queue gains
MAX_PACE_SECONDS = 2
MAX_DEFERRAL_SECONDS = 3


def parse_frame_request(body: bytes | str) -> FrameRequest:
    """Return the request in a JSON message, or raise `InputError`."""
    if len(body) > limits.MAX_FRAME_REQUEST_BYTES:
        raise InputError("A request is limited to {limit} bytes.", limit=f"{limits.MAX_FRAME_REQUEST_BYTES:,}")
    try:
        request = msgspec.json.decode(body, type=FrameRequest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError("This is not a frame request: {reason}.", reason=error) from error
    if request.point and max(abs(request.point.x), abs(request.point.y)) > limits.MAX_CELL_COORDINATE:
        raise InputError("The point is out of range.")
    return request


class FrameService:
    """Its coroutines run on the event loop, which only hands the work to threads."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._executor = ThreadPoolExecutor(FRAME_THREAD_COUNT, "roi-viz-frame")
        # Tabs with costly frames queue behind each other, so together they take only one share of the interpreter.
        self._costly_executor = ThreadPoolExecutor(1, "roi-viz-costly-frame")
        self._congestion_factor = 1.0

    async def answer_request(self, request: FrameRequest, visitor: Visitor) -> bytes:
        """Run the request's command, wait for pending inputs if it asks for that, and return the frame as JSON."""
        if not request.is_preview:
            visitor.action_count += 1
        elif not request.should_wait:
            visitor.last_preview_time = time.monotonic()
        action_count = visitor.action_count
        if request.command:
            self._services.downloads.run_command(visitor, *request.command)
        if not request.is_preview and not request.should_wait:
            self._services.inputs.forget_failures(visitor, MemoryBudgetError)
        if request.is_preview and request.should_wait and await self._wait_out_drag(visitor):
            return (await self._build_frame(request, visitor, None))[1]

        is_repeated_poll = request.should_wait and not request.is_preview and visitor.polled_query == request.query
        if not (is_repeated_poll and _list_unfinished_jobs(visitor)):
            frame, body = await self._build_frame(request, visitor, action_count)
            if not (request.should_wait and frame.is_pending) or frame.notices:
                return body
        if jobs := _list_unfinished_jobs(visitor):
            await wait_for_jobs(jobs, self._compute_poll_interval())
        return (await self._build_frame(request, visitor, action_count))[1]

    def compute_pace_ms(self, visitor: Visitor) -> int:
        """Return the least interval between this tab's previews, or 0 if it has the server to itself."""
        active_since = time.monotonic() - 1
        other_count = sum(
            other.last_preview_time > active_since for other in self._services.visitors if other is not visitor
        )
        cost = visitor.frame_cpu_seconds + REQUEST_OVERHEAD_SECONDS
        interval = cost * (other_count + 1) / PREVIEW_CPU_FRACTION * self._congestion_factor
        return round(1000 * min(interval, MAX_PACE_SECONDS)) if other_count else 0

    def record_preview_delay(self, delay_seconds: float) -> None:
        """Slow the pace while previews wait, as they do when other work takes the cores, and then recover.

        The two steps balance when about one preview in ten waits longer than `CONGESTED_DELAY_SECONDS`.
        """
        step = 1.02 if delay_seconds > CONGESTED_DELAY_SECONDS else 0.998
        self._congestion_factor = min(max(self._congestion_factor * step, 1), MAX_CONGESTION_FACTOR)

    def stop_workers(self) -> None:
        for executor in (self._executor, self._costly_executor):
            executor.shutdown(wait=False, cancel_futures=True)

    async def _wait_out_drag(self, visitor: Visitor) -> bool:
        """On a busy server, defer a preview's optional inputs until the pointer rests. Return whether it has moved."""
        pace_seconds, start_time = self.compute_pace_ms(visitor) / 1000, time.monotonic()
        if pace_seconds < BUSY_PACE_SECONDS:
            return False
        while (now := time.monotonic()) < min(
            visitor.last_preview_time + 2 * pace_seconds, start_time + MAX_DEFERRAL_SECONDS
        ):
            await asyncio.sleep(min(pace_seconds, start_time + MAX_DEFERRAL_SECONDS - now))
        return visitor.last_preview_time > start_time

    def _compute_poll_interval(self) -> float:
        waiting_count = sum(bool(_list_unfinished_jobs(visitor)) for visitor in self._services.visitors)
        return max(POLL_SECONDS, min(waiting_count / MAX_POLLS_PER_SECOND, MAX_DEFERRAL_SECONDS))

    async def _build_frame(
        self, request: FrameRequest, visitor: Visitor, action_count: int | None
    ) -> tuple[Frame, bytes]:
        """Unless `action_count` is still the visitor's, the frame neither starts nor cancels a job."""
        async with visitor.frame_lock:
            is_costly, start_time = visitor.frame_cpu_seconds > COSTLY_FRAME_SECONDS, time.monotonic()
            executor = self._costly_executor if is_costly else self._executor
            is_superseded = visitor.action_count != action_count
            result = await asyncio.get_running_loop().run_in_executor(
                executor, self._build_frame_on_thread, request, visitor, is_superseded
            )
            if request.is_preview and not is_costly:
                self.record_preview_delay(time.monotonic() - start_time - visitor.frame_cpu_seconds)
            return result

    def _build_frame_on_thread(
        self, request: FrameRequest, visitor: Visitor, is_superseded: bool
    ) -> tuple[Frame, bytes]:
        services, start_time = self._services, time.thread_time()
        is_action = not request.is_preview and not is_superseded
        download_errors = []
        if is_action and any(job.future.done() for job in tuple(visitor.downloads.values())):
            download_errors = services.downloads.collect_finished(visitor)
            services.inputs.forget_failures(visitor)

        environment = services.build_environment(visitor)
        source = VisitorInputSource(services.inputs, visitor, environment, request.should_wait, is_superseded)
        result = build_frame(_omit_unused_evictions(request, visitor), source)
        frame = result.frame
        if download_errors and frame.chrome:
            with use_language(frame.chrome.language):
                frame = replace(frame, notices=[*frame.notices, *map(str, download_errors)])

        if is_action:
            visitor.query, visitor.displayed_requests = frame.query, frozenset(result.requests)
            visitor.unattached_upload_ids = frozenset()
            visitor.polled_query = frame.query if request.should_wait else None
        if not is_superseded:
            visitor.transient_requests = frozenset(result.requests)
            if request.should_wait or is_action:
                visitor.awaited_requests = visitor.transient_requests
            services.inputs.release_jobs(visitor, visitor.requests)

        body = serialize_json(frame).encode()
        visitor.frame_cpu_seconds += 0.3 * (time.thread_time() - start_time - visitor.frame_cpu_seconds)
        return frame, body


def _list_unfinished_jobs(visitor: Visitor) -> list[Job]:
    return [job for job in (*visitor.jobs.values(), *visitor.downloads.values()) if not job.future.done()]


def _omit_unused_evictions(request: FrameRequest, visitor: Visitor) -> FrameRequest:
    """Keep the browser from sending an evicted upload again before a state uses it. Two would evict each other."""
    action_text = " ".join([request.query, request.attached_upload, *request.changes.values()])
    upload_ids = (each for each in request.held_uploads if each not in visitor.uploads or each in action_text)
    return replace(request, held_uploads=tuple(upload_ids))
