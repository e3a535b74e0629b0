"""Downloads of trained weights. Only a button starts one, never a link."""

from roi_viz.app.jobs import Job, JobQueue, JobScheduler
from roi_viz.app.visitors import Visitor
from roi_viz.errors import InputError, get_choice
from roi_viz.models.checkpoint_catalog import CHECKPOINTS
from roi_viz.models.checkpoints import download_checkpoint, list_cached_checkpoints


class DownloadService:
    """Visitors who request the same checkpoint share one download, which ends when the last of them cancels."""

    def __init__(self, scheduler: JobScheduler) -> None:
        self._scheduler = scheduler
        self.cached_checkpoints: frozenset[str] = frozenset()
        self.refresh_checkpoints()

    def refresh_checkpoints(self) -> None:
        """Read which checkpoints are on disk. Another process may have added or removed one."""
        self.cached_checkpoints = frozenset(list_cached_checkpoints())

    def run_command(self, visitor: Visitor, command: str, name: str) -> None:
        """Run a `Button.command` on the checkpoint `name`."""
        commands = {"download_weights": self._start_download, "cancel_download": self.cancel_download}
        get_choice(CHECKPOINTS, name, "checkpoint")
        get_choice(commands, command, "command")(visitor, name)

    def cancel_download(self, visitor: Visitor, name: str) -> None:
        if job := visitor.downloads.pop(name, None):
            self._scheduler.release_job(job, visitor.token)

    def collect_finished(self, visitor: Visitor) -> list[InputError]:
        """Forget the visitor's finished downloads, and return the errors of those that failed."""
        finished = [name for name, job in tuple(visitor.downloads.items()) if job.future.done()]
        errors = [job.future.exception() for name in finished if (job := visitor.downloads.pop(name, None))]
        return [error for error in errors if isinstance(error, InputError)]

    def _start_download(self, visitor: Visitor, name: str) -> None:
        def download_weights(job: Job) -> None:
            download_checkpoint(name, job.report_progress)
            self.refresh_checkpoints()

        key = ("download", name)
        visitor.downloads[name] = self._scheduler.submit_job(key, JobQueue.DOWNLOAD, visitor.token, download_weights)
