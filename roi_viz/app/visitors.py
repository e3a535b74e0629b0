"""What the server knows about each browser tab. The tab's URL holds its state, so all of this can be rebuilt."""

import asyncio
import re
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from roi_viz import limits
from roi_viz.app.jobs import Job
from roi_viz.errors import InputError
from roi_viz.pages.inputs import InputRequest, UploadInfo

RELOAD_GRACE_SECONDS = 30  # a reload also closes the tab's session


@dataclass(eq=False)
class Visitor:
    """One browser tab.

    Its collections are replaced and never changed in place, except `jobs` and `downloads`, so any thread may read them.
    """

    token: str
    expiry_time: float = 0
    uploads: dict[str, UploadInfo] = field(default_factory=dict)  # by upload id
    unattached_upload_ids: frozenset[str] = frozenset()  # received since the last action, so not yet in `query`
    query: str = ""
    displayed_requests: frozenset[InputRequest[Any]] = frozenset()
    transient_requests: frozenset[InputRequest[Any]] = frozenset()  # of a preview, or of a frame being built
    awaited_requests: frozenset[InputRequest[Any]] = frozenset()  # of the last preview that waited
    jobs: dict[InputRequest[Any], Job] = field(default_factory=dict)  # unfinished or failed
    downloads: dict[str, Job] = field(default_factory=dict)  # by checkpoint

    frame_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    action_count: int = 0  # the requests so far that were not previews
    session_count: int = 0  # the connected Streamlit sessions with this token
    open_request_count: int = 0
    last_reply_time: float = 0
    last_preview_time: float = 0
    frame_cpu_seconds: float = 0  # a moving average
    polled_query: str | None = None  # the state whose optional inputs have started

    @property
    def requests(self) -> frozenset[InputRequest[Any]]:
        return self.displayed_requests | self.transient_requests | self.awaited_requests

    def list_pinned_keys(self) -> Iterator[Hashable]:
        """Yield the cache keys of what the tab has on screen or is waiting for."""
        yield from self.requests
        yield from self.unattached_upload_ids
        yield from (upload_id for upload_id in self.uploads if upload_id in self.query)
        yield from (upload_id for request in self.requests for upload_id in request.upload_ids)


class VisitorRegistry:
    """The visitors, by the secret token that each tab generates. Only the event loop changes it."""

    def __init__(self) -> None:
        self.preloaded_uploads: dict[str, UploadInfo] = {}  # every tab has these from the start
        self.timeout: float = 120  # the most seconds that a visitor outlives its last session
        self._visitors: dict[str, Visitor] = {}

    def __iter__(self) -> Iterator[Visitor]:
        return iter(tuple(self._visitors.values()))

    def get_visitor(self, token: str) -> Visitor:
        """Return the visitor with this token, or an unregistered new one."""
        return self._visitors.get(token) or Visitor("", uploads=self.preloaded_uploads)

    def has_session(self, token: str) -> bool:
        return self.get_visitor(token).session_count > 0

    def register_activity(self, token: str) -> Visitor:
        """Return the visitor with this token, creating it if necessary, and postpone its expiry."""
        if token not in self._visitors:
            if not re.fullmatch(r"[\w-]{1,128}", token, re.ASCII):
                raise InputError("The request needs a token of 1 to 128 letters, digits, hyphens or underscores.")
            if len(self._visitors) >= limits.MAX_VISITOR_COUNT:
                raise InputError("The server has too many open tabs. Try again later.")
            self._visitors[token] = Visitor(token, uploads=self.preloaded_uploads)
        visitor = self._visitors[token]
        visitor.expiry_time = time.monotonic() + self.timeout
        return visitor

    @contextmanager
    def open_request(self, token: str) -> Iterator[Visitor]:
        """Yield the visitor with this token, who counts as present throughout the `with` block."""
        visitor = self.register_activity(token)
        visitor.open_request_count += 1
        try:
            yield visitor
        finally:
            visitor.open_request_count -= 1
            visitor.last_reply_time = time.monotonic()

    def close_session(self, token: str) -> Visitor | None:
        """Count one session less. If it was the visitor's last, start its expiry and return it."""
        visitor = self._visitors[token]
        visitor.session_count -= 1
        visitor.expiry_time = time.monotonic() + min(self.timeout, RELOAD_GRACE_SECONDS)
        return None if visitor.session_count else visitor

    def remove_expired(self, now: float) -> list[Visitor]:
        absent = [visitor for visitor in self if not visitor.session_count and not visitor.open_request_count]
        expired = [visitor for visitor in absent if visitor.expiry_time < now]
        for visitor in expired:
            del self._visitors[visitor.token]
        return expired

    def list_pinned_keys(self) -> Iterator[Hashable]:
        return chain(self.preloaded_uploads, *(visitor.list_pinned_keys() for visitor in self))

    def list_upload_ids(self) -> Iterator[str]:
        return chain(self.preloaded_uploads, *(visitor.uploads for visitor in self))
