"""Measures the memory that a cached value holds."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np

MAX_MEASURED_ITEMS = 256  # the size of a longer collection is extrapolated from this many items


@dataclass
class Footprint:
    """What a value holds.

    Attributes:
        buffers: the byte count of each array and byte string, by `id`, so that values can share one.
        other_bytes: the byte count of everything else.
    """

    buffers: dict[int, int] = field(default_factory=dict)
    other_bytes: int = 0


def measure_footprint(value: object) -> Footprint:
    """Return the footprint of `value`, following dataclasses and collections."""
    footprint = Footprint()
    visited_ids: set[int] = set()
    stack: list[tuple[Any, float]] = [(value, 1)]
    while stack:
        part, weight = stack.pop()
        part = _find_buffer_owner(part)
        if id(part) in visited_ids:
            continue
        visited_ids.add(id(part))
        byte_count = _count_own_bytes(part)
        if weight == 1 and isinstance(part, np.ndarray | bytes):
            footprint.buffers[id(part)] = byte_count
        else:
            footprint.other_bytes += round(weight * byte_count)
        children, child_count = _list_children(part)
        stack.extend((child, weight * child_count / len(children)) for child in children)
    return footprint


def _find_buffer_owner(part: Any) -> Any:
    """Return the object that a view keeps alive, or `part` itself if it is not a view."""
    if isinstance(part, np.ndarray) and isinstance(part.base, np.ndarray | bytes | memoryview):
        return _find_buffer_owner(part.base)
    return _find_buffer_owner(part.obj) if isinstance(part, memoryview) else part


def _count_own_bytes(part: Any) -> int:
    if is_dataclass(part):
        return sys.getsizeof(part)
    byte_count = getattr(part, "nbytes", None)
    # A DataFrame has no `nbytes`, but its `__sizeof__` includes its columns.
    return byte_count if isinstance(byte_count, int) else sys.getsizeof(part)


def _list_children(part: Any) -> tuple[list[Any], int]:
    """Return some or all of the objects that `part` refers to, and the number of all."""
    if is_dataclass(part) and not isinstance(part, type):
        return [getattr(part, attribute.name) for attribute in fields(part)], len(fields(part))
    if isinstance(part, Mapping):
        return [*islice(part, MAX_MEASURED_ITEMS), *islice(part.values(), MAX_MEASURED_ITEMS)], 2 * len(part)
    if isinstance(part, np.ndarray) and part.dtype == object:
        return list(part.flat[:MAX_MEASURED_ITEMS]), part.size
    if isinstance(part, list | tuple | set | frozenset):
        return list(islice(part, MAX_MEASURED_ITEMS)), len(part)
    return [], 0
