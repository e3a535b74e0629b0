"""Resolves the inputs that pages request: from the cache, or as jobs."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from roi_viz.app.jobs import Job, JobQueue, JobScheduler
from roi_viz.app.memory import BudgetedCache
from roi_viz.app.visitors import Visitor
from roi_viz.errors import InputError
from roi_viz.models.runtime import ModelRuntime
from roi_viz.pages.inputs import Environment, FeaturesRequest, InputRequest, Inputs
from roi_viz.progress import raise_if_cancelled
from roi_viz.resolvers.base import UploadedData, compute_input, estimate_peak_bytes
from roi_viz.resolvers.registry import register_resolvers

QUICK_INPUT_TIMEOUT_SECONDS = 0.25  # a frame of a drag cannot be drawn without its required inputs
RESERVATION_TIMEOUT_SECONDS = 20


class InputService:
    """Computes each request once, within the memory budget. It is thread-safe."""

    def __init__(
        self,
        cache: BudgetedCache,
        scheduler: JobScheduler,
        user_model: Any = None,
        image_directory: Path | None = None,
    ) -> None:
        self.cache = cache
        self.scheduler = scheduler
        self.runtime = ModelRuntime()
        self.user_model = user_model
        self.image_directory = image_directory
        self._request_locks: WeakValueDictionary[InputRequest[Any], threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def unload_networks(self) -> None:
        """Free the loaded weights, once the jobs that use them have ended."""
        self.runtime = ModelRuntime()

    def start_job(self, request: InputRequest[Any], visitor: Visitor) -> Job:
        """Return the visitor's unfinished or failed job for `request`, starting one if there is none."""
        job = visitor.jobs.get(request)
        if job and (not job.future.done() or isinstance(job.future.exception(), InputError)):
            return job

        def fill_cache(job: Job) -> None:
            JobContext(self, request.upload_ids | set(visitor.uploads), job.report_progress).resolve_input(request)

        job = visitor.jobs[request] = self.scheduler.submit_job(
            request, _select_queue(request), visitor.token, fill_cache
        )
        return job

    def release_jobs(self, visitor: Visitor, kept_requests: Collection[InputRequest[Any]] = ()) -> None:
        """Cancel the visitor's other jobs, unless another visitor waits for them."""
        for request in tuple(visitor.jobs):
            if request not in kept_requests and (job := visitor.jobs.pop(request, None)):
                self.scheduler.release_job(job, visitor.token)

    def forget_failures(self, visitor: Visitor, error_type: type[InputError] = InputError) -> None:
        """Make the visitor's next frame retry the jobs that failed with `error_type`."""
        for request, job in tuple(visitor.jobs.items()):
            if job.future.done() and isinstance(job.future.exception(), error_type):
                visitor.jobs.pop(request, None)

    @contextmanager
    def lock_request(self, request: InputRequest[Any]) -> Iterator[None]:
        """Wait, cancellably, until no other job is computing `request`."""
        with self._lock:
            request_lock = self._request_locks.setdefault(request, threading.Lock())
        while not request_lock.acquire(timeout=0.1):
            raise_if_cancelled()
        try:
            yield
        finally:
            request_lock.release()


@dataclass(frozen=True)
class JobContext:
    """The `ResolverContext` of one job, which may read only `upload_ids` and what derives from them."""

    service: InputService
    upload_ids: frozenset[str]
    progress_callback: Callable[[float], None]

    @property
    def runtime(self) -> ModelRuntime:
        return self.service.runtime

    @property
    def user_model(self) -> Any:
        return self.service.user_model

    @property
    def image_directory(self) -> Path | None:
        return self.service.image_directory

    def resolve_input[Value](self, request: InputRequest[Value]) -> Value:
        if not request.upload_ids <= self.upload_ids:
            raise create_missing_upload_error()
        cache = self.service.cache
        value: Value
        with self.service.lock_request(request):
            if entry := cache.get_entry(request):
                value = entry.value
                return value
            register_resolvers(type(request))
            with cache.reserve_bytes(estimate_peak_bytes(request, self), RESERVATION_TIMEOUT_SECONDS):
                value = compute_input(request, self)
            cache.store_value(request, value, request.upload_ids)
            return value

    def get_upload(self, upload_id: str) -> Sequence[UploadedData]:
        if upload_id not in self.upload_ids or not (entry := self.service.cache.get_entry(upload_id)):
            raise create_missing_upload_error()
        files: Sequence[UploadedData] = entry.value
        return files

    def report_progress(self, fraction: float) -> None:
        self.progress_callback(fraction)


@dataclass(frozen=True)
class VisitorInputSource:
    """The `InputSource` of one frame.

    Attributes:
        starts_optional: also start the optional inputs, once the required ones are ready.
        is_superseded: the tab has sent a newer action, so this frame starts nothing.
    """

    service: InputService
    visitor: Visitor
    environment: Environment
    starts_optional: bool = False
    is_superseded: bool = False

    def get_inputs(self, requests: Sequence[InputRequest[Any]]) -> Inputs:
        if not self.is_superseded:
            self.visitor.transient_requests |= frozenset(requests)
        inputs = self._read_inputs(requests)
        if not inputs.progress or self.is_superseded:
            return inputs
        required = [request for request in inputs.progress if not request.is_optional]
        # An optional input usually derives from the required ones, and would only block a thread until then.
        optional = list(inputs.progress) if self.starts_optional and not required else []
        jobs = [self.service.start_job(request, self.visitor) for request in required + optional]
        if required and all(request.is_quick for request in required):
            wait([job.future for job in jobs], QUICK_INPUT_TIMEOUT_SECONDS)
        return self._read_inputs(requests) if jobs else inputs

    def _read_inputs(self, requests: Sequence[InputRequest[Any]]) -> Inputs:
        values, errors, progress = {}, {}, {}
        for request in requests:
            job = self.visitor.jobs.get(request)
            if not request.upload_ids <= self.environment.uploads.keys():
                errors[request] = create_missing_upload_error()
            elif entry := self.service.cache.get_entry(request):
                values[request] = entry.value
            elif job and job.future.done() and isinstance(error := job.future.exception(), InputError):
                errors[request] = error
            else:
                progress[request] = job.progress if job else 0
        return Inputs(self.environment, values, errors, progress)


def create_missing_upload_error() -> InputError:
    return InputError("This view needs a file that was not uploaded in this tab. Upload it again.")


def _select_queue(request: InputRequest[Any]) -> JobQueue:
    if request.is_quick:
        return JobQueue.QUICK
    is_inference = isinstance(request, FeaturesRequest) and (request.source == "trained" or request.backbone == "model")
    return JobQueue.INFERENCE if is_inference else JobQueue.GENERAL
