"""Cancellable background work, shared fairly among visitors and done once however many request it."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from roi_viz.errors import InputError
from roi_viz.ops.parallel import CPU_COUNT
from roi_viz.progress import CancellationToken, JobCancelledError, raise_if_cancelled, use_token

BACKGROUND_NICENESS = 10

logger = logging.getLogger(__name__)


class JobQueue(Enum):
    """Each queue has its own threads, so short work never waits behind long work."""

    QUICK = auto()
    GENERAL = auto()
    INFERENCE = auto()
    UPLOAD = auto()
    IMAGE = auto()
    EXPORT = auto()
    DOWNLOAD = auto()


# A visitor occupies at most one thread of a queue, so with two there is always one for the others.
DEFAULT_THREAD_COUNTS = dict.fromkeys(JobQueue, max(2, min(CPU_COUNT // 2, 8)))


@dataclass(eq=False)
class Job:
    """One piece of work. Its future fails with `InputError` or `JobCancelledError`, and nothing else."""

    key: Hashable
    queue: JobQueue
    function: Callable[[Job], Any] | None  # None once it has started
    owners: set[str] = field(default_factory=set)
    future: Future[Any] = field(default_factory=Future)
    token: CancellationToken = field(default_factory=CancellationToken)
    progress: float = 0

    def report_progress(self, fraction: float) -> None:
        raise_if_cancelled()
        self.progress = fraction


class JobScheduler:
    """Runs jobs on daemon threads, taking the owners in turn. It is thread-safe."""

    def __init__(self, thread_counts: Mapping[JobQueue, int] = DEFAULT_THREAD_COUNTS) -> None:
        self._jobs: dict[Hashable, Job] = {}  # queued or running, in order of submission
        self._last_start_times: dict[str, float] = {}
        self._condition = threading.Condition()
        self._is_stopped = False
        self._threads = [
            threading.Thread(target=self._run_worker, args=[queue], name=f"roi-viz-{queue.name.lower()}", daemon=True)
            for queue, count in thread_counts.items()
            for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def submit_job(self, key: Hashable, queue: JobQueue, owner: str, function: Callable[[Job], Any]) -> Job:
        """Queue `function`, or add `owner` to the unfinished job that has the same `key`."""
        with self._condition:
            job = self._jobs.setdefault(key, Job(key, queue, function))
            job.owners.add(owner)
            self._condition.notify_all()
        if self._is_stopped:
            self.release_job(job, owner)
        return job

    def release_job(self, job: Job, owner: str) -> None:
        """Remove `owner` from `job`, and cancel it if it has no other."""
        with self._condition:
            job.owners.discard(owner)
            self._condition.notify_all()
            if job.owners or self._jobs.get(job.key) is not job:
                return
            del self._jobs[job.key]
            is_queued, job.function = job.function is not None, None
        job.token.cancel()
        if is_queued:
            job.future.set_exception(JobCancelledError())

    def forget_owner(self, owner: str) -> None:
        self._last_start_times.pop(owner, None)

    def stop_workers(self, timeout: float = 1) -> None:
        """Cancel all jobs, and wait up to `timeout` seconds for the threads to end."""
        with self._condition:
            self._is_stopped = True
            self._condition.notify_all()
            ownerships = [(job, owner) for job in self._jobs.values() for owner in job.owners]
        for job, owner in ownerships:
            self.release_job(job, owner)
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _run_worker(self, queue: JobQueue) -> None:
        if queue not in (JobQueue.QUICK, JobQueue.UPLOAD, JobQueue.IMAGE):
            lower_thread_priority()
        while not self._is_stopped:
            self._run_next_job(queue)

    def _run_next_job(self, queue: JobQueue) -> None:
        with self._condition:
            if (job := self._select_job(queue)) is None:
                if not self._is_stopped:
                    self._condition.wait()
                return
            function, job.function = job.function, None
            self._last_start_times.update(dict.fromkeys(job.owners, time.monotonic()))
        assert function is not None
        result, error = None, None
        try:
            with use_token(job.token):
                result = function(job)
        except Exception as raised_error:
            error = _convert_error(raised_error, job)
        with self._condition:
            if self._jobs.get(job.key) is job:
                del self._jobs[job.key]
            self._condition.notify_all()
        if error:
            job.future.set_exception(error)
        else:
            job.future.set_result(result)

    def _select_job(self, queue: JobQueue) -> Job | None:
        """Return the queued job of the owner who has waited longest for a turn, among those with none running."""
        jobs = [job for job in self._jobs.values() if job.queue is queue]
        busy_owners = {owner for job in jobs if job.function is None for owner in job.owners}
        return min(
            (job for job in jobs if job.function and job.owners - busy_owners),
            key=lambda job: min(self._last_start_times.get(owner, 0) for owner in job.owners),
            default=None,
        )


def lower_thread_priority() -> None:
    """Let frames preempt the calling thread. Only Linux has a priority per thread, which new threads inherit."""
    if sys.platform == "linux":
        os.nice(BACKGROUND_NICENESS)


def _convert_error(error: Exception, job: Job) -> Exception:
    """Return the error to publish, without the traceback that would keep the job's arrays alive."""
    if job.token.is_cancelled:
        return JobCancelledError()
    if isinstance(error, InputError):
        error.__traceback__ = error.__cause__ = error.__context__ = None
        return error
    logger.error("A job in the %s queue failed.", job.queue.name.lower(), exc_info=error)
    return InputError("The server could not finish this step. Its log has the details.")
