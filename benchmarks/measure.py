"""Timing and reporting, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable, Mapping

MIN_ROUND_MS = 20


def measure_milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def measure_interleaved(calls: Mapping[str, Callable[[], object]], round_count: int = 5) -> dict[str, float]:
    """Return the median milliseconds of each call. The calls alternate, so that a change in load affects all."""
    durations: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for round_number in range(1, round_count + 1):
        for name, call in calls.items():
            time.sleep(0.05)  # lets the worker threads of the previous call stop spinning
            durations[name].append(measure_milliseconds(call))
            while sum(durations[name]) < MIN_ROUND_MS * round_number:
                durations[name].append(measure_milliseconds(call))
    return {name: statistics.median(values) for name, values in durations.items()}


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table, with floats to about three significant digits."""
    texts = [
        (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print(f"| {' | '.join(texts)} |", flush=True)
