"""One memory budget over uploads, cached values and running jobs."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from roi_viz.app.footprint import Footprint, measure_footprint
from roi_viz.errors import InputError
from roi_viz.limits import MB
from roi_viz.progress import raise_if_cancelled

ENTRY_OVERHEAD_BYTES = 2048  # the key and the bookkeeping


class MemoryBudgetError(InputError):
    """The budget is spent. The same request may succeed later."""


@dataclass(frozen=True, eq=False)
class CacheEntry:
    value: Any
    footprint: Footprint
    upload_ids: frozenset[str]  # the uploads that the value is, or derives from


class BudgetedCache:
    """A least-recently-used cache that shares its limit with the working memory of jobs. It is thread-safe.

    Args:
        limit: the budget, in bytes.
        list_pinned_keys: returns the keys that must not be evicted.
        count_external_bytes: returns the memory that counts against the budget but is held elsewhere.
        release_external: frees that memory. It is the last resort before a refusal.
    """

    def __init__(
        self,
        limit: int,
        list_pinned_keys: Callable[[], Iterable[Hashable]] = tuple,
        count_external_bytes: Callable[[], int] = int,
        release_external: Callable[[], object] = int,
    ) -> None:
        self.limit = limit
        self.stored_bytes = 0
        self.reserved_bytes = 0
        self._list_pinned_keys = list_pinned_keys
        self._count_external_bytes = count_external_bytes
        self._release_external = release_external
        self._entries: OrderedDict[Hashable, CacheEntry] = OrderedDict()
        self._reference_counts: Counter[int] = Counter()
        self._condition = threading.Condition()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get_entry(self, key: Hashable) -> CacheEntry | None:
        with self._condition:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def store_value(self, key: Hashable, value: object, upload_ids: frozenset[str] = frozenset()) -> None:
        """Store `value` unless `key` has one, or raise `MemoryBudgetError` if it does not fit beside the pinned."""
        footprint = measure_footprint(value)
        footprint.other_bytes += ENTRY_OVERHEAD_BYTES
        with self._condition:
            if key in self._entries:
                return
            self._entries[key] = CacheEntry(value, footprint, upload_ids)
            byte_count = self._update_reference_counts(footprint, 1)
            if self._count_free_bytes() >= 0:
                return
            pinned_keys = {key, *self._list_pinned_keys()}
            if self._find_available_bytes(0, pinned_keys) < 0:
                self._remove_entry(key)
                raise self._create_refusal(byte_count)
            self._evict_entries(0, pinned_keys)

    @contextmanager
    def reserve_bytes(self, byte_count: int, timeout: float = 0) -> Iterator[None]:
        """Set `byte_count` bytes aside inside the `with` block, evicting entries that are not pinned.

        Args:
            timeout: how many seconds to wait for other reservations to end.

        Raises:
            MemoryBudgetError: at once if the pinned entries leave too little, and otherwise after `timeout`.
        """
        deadline = time.monotonic() + timeout
        with self._condition:
            while self._count_free_bytes() < byte_count:
                pinned_keys = set(self._list_pinned_keys())
                available_bytes = self._find_available_bytes(byte_count, pinned_keys)
                if byte_count <= available_bytes - self.reserved_bytes:
                    self._evict_entries(byte_count, pinned_keys)
                elif byte_count > available_bytes or time.monotonic() >= deadline:
                    raise self._create_refusal(byte_count)
                else:
                    self._condition.wait(0.1)
                    raise_if_cancelled()
            self.reserved_bytes += byte_count
        try:
            yield
        finally:
            with self._condition:
                self.reserved_bytes -= byte_count
                self._condition.notify_all()

    def check_room(self, byte_count: int) -> None:
        """Raise `MemoryBudgetError` if `reserve_bytes` would refuse `byte_count` now."""
        with self._condition:
            if byte_count > self._find_available_bytes(0, set(self._list_pinned_keys())) - self.reserved_bytes:
                raise self._create_refusal(byte_count)

    def remove_orphans(self, list_owned_ids: Callable[[], Iterable[str]]) -> int:
        """Remove the uploads that have no owner and all that derives from them. Return the number of entries."""
        with self._condition:
            live_ids = {upload_id for upload_id in list_owned_ids() if upload_id in self._entries}
            orphans = [key for key, entry in self._entries.items() if not entry.upload_ids <= live_ids]
            for key in orphans:
                self._remove_entry(key)
            return len(orphans)

    def _count_free_bytes(self) -> int:
        return self.limit - self.stored_bytes - self.reserved_bytes - self._count_external_bytes()

    def _find_available_bytes(self, required_bytes: int, pinned_keys: set[Hashable]) -> int:
        """Return what the pinned entries leave, releasing the external memory if that makes it `required_bytes`."""
        footprints = [self._entries[key].footprint for key in pinned_keys if key in self._entries]
        buffers = {identity: size for footprint in footprints for identity, size in footprint.buffers.items()}
        unpinned_bytes = self.limit - sum(buffers.values()) - sum(footprint.other_bytes for footprint in footprints)
        if unpinned_bytes - self._count_external_bytes() < required_bytes <= unpinned_bytes:
            self._release_external()
        return unpinned_bytes - self._count_external_bytes()

    def _evict_entries(self, required_bytes: int, pinned_keys: set[Hashable]) -> None:
        # Uploads go last: the browser must send one again, while the server can compute the rest itself.
        for key in sorted(self._entries, key=lambda key: key in self._entries[key].upload_ids):
            if self._count_free_bytes() >= required_bytes:
                return
            if key not in pinned_keys:
                self._remove_entry(key)

    def _remove_entry(self, key: Hashable) -> None:
        self._update_reference_counts(self._entries.pop(key).footprint, -1)

    def _update_reference_counts(self, footprint: Footprint, step: int) -> int:
        """Add (`step` = 1) or remove (-1) an entry's buffers. Return the bytes that no other entry shares."""
        byte_count = footprint.other_bytes
        for identity, size in footprint.buffers.items():
            previous_count = self._reference_counts.pop(identity, 0)
            if previous_count + step:
                self._reference_counts[identity] = previous_count + step
            if 0 in (previous_count, previous_count + step):
                byte_count += size
        self.stored_bytes += step * byte_count
        return byte_count

    def _create_refusal(self, byte_count: int) -> MemoryBudgetError:
        size, limit = f"{max(byte_count / MB, 1):,.0f}", f"{self.limit / MB:,.0f}"
        if byte_count > self.limit:
            return MemoryBudgetError(
                "This needs about {size} MB of memory, and the server's budget is {limit} MB. "
                "Use a smaller input, or start the server with a larger --memory-budget.",
                size=size,
                limit=limit,
            )
        return MemoryBudgetError(
            "This needs about {size} MB of memory, and too much of the server's budget of {limit} MB is in use. "
            "Use a smaller input, or try again later.",
            size=size,
            limit=limit,
        )
