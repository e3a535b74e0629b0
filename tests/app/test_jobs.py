import threading
import weakref

import numpy as np
import pytest

from roi_viz.app.jobs import JobQueue, JobScheduler
from roi_viz.errors import InputError
from roi_viz.progress import JobCancelledError, call_on_cancel

TIMEOUT = 20


class BlockingWork:
    """A job function that runs until it is finished or cancelled."""

    def __init__(self):
        self.has_started, self.may_finish = threading.Event(), threading.Event()

    def __call__(self, _job):
        with call_on_cancel(self.may_finish.set):
            self.has_started.set()
            return self.may_finish.wait(TIMEOUT)


@pytest.fixture
def scheduler():
    scheduler = JobScheduler({JobQueue.GENERAL: 1, JobQueue.INFERENCE: 2})
    yield scheduler
    scheduler.stop_workers()


def start_blocking_job(scheduler, owner, queue=JobQueue.GENERAL):
    work = BlockingWork()
    job = scheduler.submit_job(work, queue, owner, work)
    assert work.has_started.wait(TIMEOUT)
    return job, work


def test_jobs_with_the_same_key_run_once(scheduler):
    _, blocker = start_blocking_job(scheduler, "a")
    calls = []
    first, second = (
        scheduler.submit_job("key", JobQueue.GENERAL, owner, lambda job: calls.append(job.report_progress(0.5)) or 7)
        for owner in "bc"
    )
    blocker.may_finish.set()
    assert first is second
    assert (first.future.result(TIMEOUT), first.progress, len(calls)) == (7, 0.5, 1)


def test_a_released_job_never_starts(scheduler):
    _, blocker = start_blocking_job(scheduler, "a")
    calls = []
    released = scheduler.submit_job("released", JobQueue.GENERAL, "b", calls.append)
    scheduler.release_job(released, "b")
    blocker.may_finish.set()
    scheduler.submit_job("later", JobQueue.GENERAL, "b", lambda _: None).future.result(TIMEOUT)
    assert isinstance(released.future.exception(), JobCancelledError)
    assert calls == []


def test_a_running_job_is_cancelled_when_its_last_owner_releases_it(scheduler):
    job, work = start_blocking_job(scheduler, "a")
    scheduler.submit_job(work, JobQueue.GENERAL, "b", work)
    scheduler.release_job(job, "a")
    assert not job.token.is_cancelled
    scheduler.release_job(job, "b")
    assert isinstance(job.future.exception(TIMEOUT), JobCancelledError)
    assert scheduler.submit_job(work, JobQueue.GENERAL, "a", lambda _: "again").future.result(TIMEOUT) == "again"


def test_owners_take_turns(scheduler):
    _, blocker = start_blocking_job(scheduler, "a")
    order = []
    jobs = [
        scheduler.submit_job(key, JobQueue.GENERAL, key[0], lambda job: order.append(job.key))
        for key in ("a1", "a2", "b1", "b2", "c1")
    ]
    blocker.may_finish.set()
    for job in jobs:
        job.future.result(TIMEOUT)
    assert order == ["b1", "c1", "a1", "b2", "a2"]


def test_one_owner_leaves_a_thread_to_the_others(scheduler):
    start_blocking_job(scheduler, "a", JobQueue.INFERENCE)
    second_work = BlockingWork()
    scheduler.submit_job("second", JobQueue.INFERENCE, "a", second_work)
    assert scheduler.submit_job("other", JobQueue.INFERENCE, "b", lambda _: "done").future.result(TIMEOUT) == "done"
    assert not second_work.has_started.is_set()


def test_stopping_cancels_running_and_later_jobs(scheduler):
    running, _ = start_blocking_job(scheduler, "a")
    scheduler.stop_workers()
    later = scheduler.submit_job("later", JobQueue.GENERAL, "b", lambda _: None)
    assert [type(job.future.exception(TIMEOUT)) for job in (running, later)] == [JobCancelledError] * 2


def test_a_failed_job_keeps_its_message_but_not_its_arrays(scheduler):
    references = []

    def raise_input_error(_job):
        array = np.zeros(10)
        references.append(weakref.ref(array))
        raise InputError("Row {row} is invalid.", row=3)

    error = scheduler.submit_job("key", JobQueue.GENERAL, "a", raise_input_error).future.exception(TIMEOUT)
    assert (str(error), references[0]()) == ("Row 3 is invalid.", None)


def test_an_unexpected_error_is_logged_and_not_shown(scheduler, caplog):
    error = scheduler.submit_job("key", JobQueue.GENERAL, "a", lambda _: {}["secret"]).future.exception(TIMEOUT)
    assert isinstance(error, InputError)
    assert "secret" in caplog.text and "secret" not in str(error)
