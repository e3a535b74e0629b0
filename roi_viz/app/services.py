"""All the state of one server, created at start-up."""

import asyncio
import gc
import time
from collections.abc import Callable, Sequence
from typing import Any

from roi_viz.app.downloads import DownloadService
from roi_viz.app.inputs import InputService, JobContext
from roi_viz.app.jobs import Job, JobQueue, JobScheduler
from roi_viz.app.memory import BudgetedCache
from roi_viz.app.options import ServerOptions
from roi_viz.app.uploads import Upload
from roi_viz.app.visitors import Visitor, VisitorRegistry
from roi_viz.errors import InputError
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.pages.frames import read_state
from roi_viz.pages.inputs import Environment, ImageRequest, SampleInfo
from roi_viz.pages.registry import get_tab

CLEANUP_INTERVAL_SECONDS = 1
SILENCE_TIMEOUT_SECONDS = 5  # a tab that waits for a job polls several times a second


class Services:
    """The visitors, and the cache, jobs and downloads that they share."""

    def __init__(self, options: ServerOptions) -> None:
        self.options = options
        self.visitors = VisitorRegistry()
        self.scheduler = JobScheduler()
        self.cache = BudgetedCache(
            options.memory_budget,
            self.visitors.list_pinned_keys,
            lambda: self.inputs.runtime.nbytes,
            lambda: self.inputs.unload_networks(),
        )
        self.inputs: InputService = InputService(
            self.cache, self.scheduler, options.user_model, options.image_directory
        )
        self.downloads = DownloadService(self.scheduler)
        self._samples = {
            name: SampleInfo(sample.title, sample.size, sample.box, sample.credit) for name, sample in SAMPLES.items()
        }

    def build_environment(self, visitor: Visitor) -> Environment:
        return Environment(
            samples=self._samples,
            uploads={upload_id: info for upload_id, info in visitor.uploads.items() if upload_id in self.cache},
            weights=self.downloads.cached_checkpoints,
            downloads={name: job.progress for name, job in tuple(visitor.downloads.items())},
            model=self.options.user_model and self.options.user_model.description,
            has_image_directory=self.options.image_directory is not None,
        )

    async def run_job[Result](self, visitor: Visitor, queue: JobQueue, function: Callable[[Job], Result]) -> Result:
        """Return the result of `function`, run as a job of its own. Cancelling the caller cancels the job."""
        job = self.scheduler.submit_job(object(), queue, visitor.token, function)
        try:
            await wait_for_jobs([job])
            result: Result = job.future.result()
            return result
        finally:
            self.scheduler.release_job(job, visitor.token)

    def create_context(self, environment: Environment, job: Job) -> JobContext:
        return JobContext(self.inputs, frozenset(environment.uploads), job.report_progress)

    def start_warm_up(self) -> None:
        """Compute the landing view's inputs while the server is still starting."""
        environment = self.build_environment(Visitor(""))

        def resolve_landing_inputs(job: Job) -> None:
            state, _ = read_state("", environment)
            for request in get_tab(state).declare_inputs(state, environment):
                self.create_context(environment, job).resolve_input(request)

        self.scheduler.submit_job("warm-up", JobQueue.GENERAL, "warm-up", resolve_landing_inputs)

    async def store_upload(self, visitor: Visitor, upload: Upload) -> None:
        """Keep `upload` for this visitor alone, unless it is an image that does not decode.

        Visitors who upload the same content share its memory.
        """
        was_stored = upload.id in visitor.uploads
        self.cache.store_value(upload.id, upload.files, frozenset([upload.id]))
        visitor.unattached_upload_ids |= {upload.id}
        visitor.uploads = visitor.uploads | {upload.id: upload.info}
        self.inputs.forget_failures(visitor)
        if upload.info.image_size and not was_stored:
            # The next frame requests the same image, and finds it in the cache.
            request = ImageRequest(f"upload/{upload.id}", upload.info.image_size)
            environment = self.build_environment(visitor)
            try:
                await self.run_job(
                    visitor, JobQueue.UPLOAD, lambda job: self.create_context(environment, job).resolve_input(request)
                )
            except InputError:
                self.remove_upload(visitor, upload.id)
                raise

    def preload_upload(self, upload: Upload) -> None:
        """Give `upload` to every tab. Call this before the first one connects."""
        self.visitors.preloaded_uploads[upload.id] = upload.info
        self.cache.store_value(upload.id, upload.files, frozenset([upload.id]))

    def remove_upload(self, visitor: Visitor, upload_id: str) -> None:
        visitor.uploads = {key: info for key, info in visitor.uploads.items() if key != upload_id}
        self.inputs.release_jobs(
            visitor, [request for request in visitor.requests if upload_id not in request.upload_ids]
        )
        self.cache.remove_orphans(self.visitors.list_upload_ids)

    def close_session(self, token: str) -> None:
        """After a tab's last session, cancel its jobs and unpin its values. Its uploads stay a while, for a reload."""
        if visitor := self.visitors.close_session(token):
            visitor.action_count += 1  # a request that is still waiting must not start the jobs again
            visitor.displayed_requests = visitor.transient_requests = visitor.awaited_requests = frozenset()
            visitor.query, visitor.unattached_upload_ids = "", frozenset()
            self.inputs.release_jobs(visitor)

    def clean_up_visitors(self, now: float) -> None:
        """Cancel the jobs of silent tabs, and drop all that belonged to expired ones."""
        for visitor in self.visitors:
            self._cancel_if_silent(visitor, now - SILENCE_TIMEOUT_SECONDS)
        for visitor in self.visitors.remove_expired(now):
            self.inputs.release_jobs(visitor)
            for name in tuple(visitor.downloads):
                self.downloads.cancel_download(visitor, name)
            self.scheduler.forget_owner(visitor.token)
        if self.cache.remove_orphans(self.visitors.list_upload_ids):
            gc.collect()  # a parser or an exception may have left the data in a reference cycle

    async def run_cleanup_loop(self) -> None:
        while True:
            await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)
            self.clean_up_visitors(time.monotonic())
            await asyncio.to_thread(self.downloads.refresh_checkpoints)

    def _cancel_if_silent(self, visitor: Visitor, since: float) -> None:
        if not visitor.open_request_count and visitor.last_reply_time <= since:
            finished = [request for request, job in tuple(visitor.jobs.items()) if job.future.done()]
            self.inputs.release_jobs(visitor, finished)


async def wait_for_jobs(jobs: Sequence[Job], timeout: float | None = None) -> None:
    """Return when one of `jobs` has finished, or after `timeout` seconds. The jobs are not affected."""
    loop, has_finished = asyncio.get_running_loop(), asyncio.Event()

    def notify_loop(_future: Any) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(has_finished.set)

    for job in jobs:
        job.future.add_done_callback(notify_loop)
    timer = None if timeout is None else loop.call_later(timeout, has_finished.set)
    await has_finished.wait()
    if timer:
        timer.cancel()
