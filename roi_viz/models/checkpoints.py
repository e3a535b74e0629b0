"""The cache of trained weights: downloading checkpoints, and verifying them before each use."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from huggingface_hub import constants

from roi_viz.errors import InputError, get_choice
from roi_viz.limits import MB
from roi_viz.models.checkpoint_catalog import CHECKPOINTS, Checkpoint
from roi_viz.progress import Progress, ignore_progress, raise_if_cancelled

POLL_INTERVAL_SECONDS = 0.1
DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Xet, the client's other transfer protocol, has its own telemetry, logs and cache.
CLIENT_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


def get_checkpoint_path(name: str) -> Path:
    """Return where the checkpoint `name`, a key of `CHECKPOINTS`, is cached. The file may not exist."""
    checkpoint = get_choice(CHECKPOINTS, name, "trained backbone")
    file_name = f"{Path(checkpoint.repository).name}-{checkpoint.sha256[:12]}.bin"
    return Path(constants.HF_ASSETS_CACHE) / "roi-viz" / file_name


def list_cached_checkpoints() -> list[str]:
    """Return the names of the checkpoints whose files have the right size. Their content is not read."""
    return [
        name for name, entry in CHECKPOINTS.items() if _get_file_size(get_checkpoint_path(name)) == entry.byte_count
    ]


def verify_checkpoint(name: str) -> bool:
    """Return whether the cached file has the right SHA-256. A damaged file is removed, so it is downloaded again."""
    path = get_checkpoint_path(name)
    try:
        if _has_digest(path, CHECKPOINTS[name].sha256):
            return True
        path.unlink()
    except OSError:
        pass
    return False


def download_checkpoint(name: str, progress: Progress = ignore_progress) -> Path:
    """Download the checkpoint `name` unless a verified copy is cached. A second caller waits for the first.

    Returns:
        The path of the verified file.

    Raises:
        InputError: if the network or the disk fails.
        JobCancelledError: within `POLL_INTERVAL_SECONDS` of the current job's cancellation.
    """
    path = get_checkpoint_path(name)
    if verify_checkpoint(name):
        return path

    from filelock import FileLock  # imports asyncio, which a start with cached weights does not need

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))
        while True:
            raise_if_cancelled()
            with suppress(TimeoutError), lock.acquire(timeout=POLL_INTERVAL_SECONDS):
                if not verify_checkpoint(name):
                    _download_verified_file(CHECKPOINTS[name], path, progress)
                return path
    except OSError as error:
        raise _describe_disk_error(CHECKPOINTS[name], path, error.errno) from error


def download_with_progress_bar(name: str) -> Path:
    """Call `download_checkpoint`, with a progress bar in the terminal or the notebook."""
    if verify_checkpoint(name):
        return get_checkpoint_path(name)

    from tqdm import tqdm

    total = CHECKPOINTS[name].byte_count
    with tqdm(desc=CHECKPOINTS[name].repository, total=total, unit="B", unit_scale=True, unit_divisor=1024) as bar:
        return download_checkpoint(name, lambda fraction: bar.update(round(fraction * total) - bar.n))


def _download_verified_file(checkpoint: Checkpoint, path: Path, progress: Progress) -> None:
    """The caller holds the lock of `path`."""
    if shutil.disk_usage(path.parent).free < checkpoint.byte_count:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    directory = path.with_suffix(".download")
    shutil.rmtree(directory, ignore_errors=True)  # of a process that was killed
    directory.mkdir()
    try:
        _run_download_process(checkpoint, directory / path.name, progress)
        if not _has_digest(directory / path.name, checkpoint.sha256):
            raise InputError(
                "The download of {repository} does not match its checksum. Try again, or check HF_ENDPOINT.",
                repository=checkpoint.repository,
            )
        (directory / path.name).replace(path)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
    progress(1)


def _run_download_process(checkpoint: Checkpoint, path: Path, progress: Progress) -> None:
    # With -P and an explicit path, the child imports this copy of the package, and nothing from the working directory.
    command = [sys.executable, "-P", "-m", "roi_viz.models.download_process", json.dumps(asdict(checkpoint)), str(path)]
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | CLIENT_ENVIRONMENT | {"PYTHONPATH": search_path}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                raise_if_cancelled()
                progress(min(sum(map(_get_file_size, path.parent.rglob("*"))) / checkpoint.byte_count, 1))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_INTERVAL_SECONDS)
        finally:
            process.kill()
        output, _ = process.communicate()
    if process.returncode:
        failure = json.loads(output) if output else {"errno": None, "reason": f"exit status {process.returncode}"}
        if failure["errno"] in DISK_FULL_ERRORS:
            raise OSError(failure["errno"], failure["reason"])
        raise InputError(
            "Could not download {repository} ({size:.0f} MiB); this machine may be offline. Try again later, or use "
            "the built-in filters. ({reason})",
            repository=checkpoint.repository,
            size=checkpoint.byte_count / MB,
            reason=failure["reason"],
        )


def _describe_disk_error(checkpoint: Checkpoint, path: Path, error_number: int | None) -> InputError:
    if error_number in DISK_FULL_ERRORS:
        return InputError(
            "The disk is full: {repository} needs {size:.0f} MiB in {directory}. Free some space, or set HF_HOME to "
            "another directory.",
            repository=checkpoint.repository,
            size=checkpoint.byte_count / MB,
            directory=path.parent,
        )
    return InputError(
        "Cannot write to {directory}: {reason}. Set HF_HOME to a writable directory.",
        directory=path.parent,
        reason=os.strerror(error_number or errno.EIO),
    )


def _has_digest(path: Path, sha256: str) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _get_file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
