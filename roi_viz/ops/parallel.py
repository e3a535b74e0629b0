"""Splitting work into chunks and running them on all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent import futures

CPU_COUNT = min(os.process_cpu_count() or 1, 8)
MIN_PARALLEL_WORK = 3_000_000  # values read or written; below this, starting a thread costs more than it saves


def split_into_slices(total: int, chunk_size: int) -> list[slice]:
    """Return `range(total)` as slices of `chunk_size` items, or of one item if `chunk_size` is below 1."""
    chunk_size = max(chunk_size, 1)
    return [slice(start, min(start + chunk_size, total)) for start in range(0, total, chunk_size)]


def map_in_parallel[Job, Result](function: Callable[[Job], Result], jobs: Sequence[Job], work: int) -> list[Result]:
    """Return `function(job)` for each job. NumPy and SciPy release the GIL, so threads use all cores.

    Args:
        work: the number of values that all jobs read or write.
    """
    thread_count = min(CPU_COUNT, len(jobs)) if work >= MIN_PARALLEL_WORK else 1
    if thread_count < 2:
        return [function(job) for job in jobs]
    pending_indices = iter(range(len(jobs)))

    def run_pending_jobs() -> dict[int, Result]:
        return {index: function(jobs[index]) for index in pending_indices}

    # One executor for each call: a persistent one would deadlock in a forked data loader.
    with futures.ThreadPoolExecutor(thread_count - 1) as executor:
        workers = [executor.submit(run_pending_jobs) for _ in range(thread_count - 1)]
        results = run_pending_jobs()
        for worker in workers:
            results |= worker.result()
    return [results[index] for index in range(len(jobs))]
