from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roi_viz.app.footprint import measure_footprint
from roi_viz.app.memory import BudgetedCache, MemoryBudgetError
from roi_viz.limits import MB

LIMIT = 10 * MB + MB // 2


@dataclass
class Pair:
    first: object
    second: object


def create_array(megabytes):
    return np.empty(megabytes * MB, np.uint8)


@pytest.mark.parametrize(
    ("create_value", "expected_megabytes"),
    [
        (lambda: create_array(3)[:10], 3),
        (lambda: Pair(array := create_array(2), [array.reshape(2, -1)]), 2),
        (lambda: Pair(data := bytes(MB), np.frombuffer(data, np.uint8)), 1),
        (lambda: {"table": pd.DataFrame(np.zeros((MB // 8, 4)))}, 4),
        (lambda: tuple(np.zeros(MB // 128) for _ in range(640)), 40),
        (lambda: np.array([f"{index:16384}" for index in range(640)], object), 10),
    ],
    ids=["view", "shared array", "shared bytes", "DataFrame", "long tuple", "strings"],
)
def test_footprint(create_value, expected_megabytes):
    footprint = measure_footprint(create_value())
    assert (sum(footprint.buffers.values()) + footprint.other_bytes) / MB == pytest.approx(expected_megabytes, rel=0.01)


def test_the_least_recently_used_entry_that_is_not_pinned_is_evicted():
    cache = BudgetedCache(LIMIT, lambda: ["pinned"])
    for key in ("pinned", "read again", "unused"):
        cache.store_value(key, create_array(3))
    cache.get_entry("read again")
    cache.store_value("new", create_array(3))
    assert [key in cache for key in ("pinned", "read again", "unused", "new")] == [True, True, False, True]


def test_uploads_are_evicted_after_computed_values():
    cache = BudgetedCache(LIMIT)
    cache.store_value("upload", bytes(4 * MB), frozenset(["upload"]))
    cache.store_value("map", create_array(4), frozenset(["upload"]))
    with cache.reserve_bytes(4 * MB):
        assert ("upload" in cache, "map" in cache) == (True, False)


def test_entries_that_share_an_array_pay_for_it_once():
    cache, array = BudgetedCache(LIMIT, lambda: ["image", "features"]), create_array(8)
    cache.store_value("image", array)
    cache.store_value("features", Pair(array, create_array(2)))
    assert cache.stored_bytes // MB == 10


def test_a_refusal_evicts_nothing_and_names_the_budget():
    cache = BudgetedCache(LIMIT, lambda: ["pinned"])
    cache.store_value("pinned", create_array(6))
    cache.store_value("other", create_array(2))
    with pytest.raises(MemoryBudgetError, match=r"about 5 MB .* 10 MB is in use"), cache.reserve_bytes(5 * MB, 3600):
        pass
    with pytest.raises(MemoryBudgetError, match="--memory-budget"):
        cache.store_value("large", create_array(11))
    assert ("other" in cache, "large" in cache, cache.stored_bytes // MB) == (True, False, 8)


def test_a_reservation_waits_for_another_to_end():
    cache = BudgetedCache(LIMIT)

    def read_reserved_bytes(timeout):
        with cache.reserve_bytes(7 * MB, timeout):
            return cache.reserved_bytes

    with ThreadPoolExecutor() as executor:
        with cache.reserve_bytes(6 * MB):
            waiting = executor.submit(read_reserved_bytes, 60)
            with pytest.raises(MemoryBudgetError):
                read_reserved_bytes(0)
        assert waiting.result() == 7 * MB


def test_external_memory_is_released_only_if_that_helps():
    external = [6 * MB]
    cache = BudgetedCache(LIMIT, tuple, lambda: sum(external), external.clear)
    with cache.reserve_bytes(4 * MB), pytest.raises(MemoryBudgetError), cache.reserve_bytes(11 * MB):
        pass
    assert external
    with cache.reserve_bytes(5 * MB):
        assert not external


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 6), st.booleans()), max_size=30))
def test_the_limit_and_the_pins_hold_for_any_sequence(steps):
    pinned_keys = set()
    cache = BudgetedCache(LIMIT, lambda: pinned_keys)
    for key, megabytes, is_pinned in steps:
        with suppress(MemoryBudgetError):
            cache.store_value(key, create_array(megabytes))
            (pinned_keys.add if is_pinned else pinned_keys.discard)(key)
        actual_bytes = sum(cache.get_entry(key).value.nbytes for key in range(8) if key in cache)
        assert actual_bytes <= cache.stored_bytes <= min(LIMIT, actual_bytes + MB // 4)
        assert all(key in cache for key in pinned_keys)
