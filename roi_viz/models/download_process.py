"""The child process of `roi_viz.models.checkpoints`: `python -m roi_viz.models.download_process CHECKPOINT_JSON PATH`.

A process can be stopped at any moment, which the Hugging Face client cannot. It also keeps the client's settings,
which are global, apart from those of a program that imports roi_viz. A failure is reported as JSON on stdout.
"""

import json
import os
import sys
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_download, hf_hub_url

from roi_viz.limits import MB
from roi_viz.models.checkpoint_catalog import Checkpoint

FILE_NAME = "model.safetensors"
MAX_TIMEOUT_SECONDS = 24 * 3600  # the HTTP client raises OverflowError for a timeout past 2**31 milliseconds


def download_file(checkpoint: Checkpoint, path: Path) -> None:
    """Download the whole file to `path`, using the directory of `path` for temporary files."""
    url = hf_hub_url(checkpoint.repository, FILE_NAME, revision=checkpoint.revision)
    # Without a network this fails at once, where `hf_hub_download` retries for half a minute.
    get_hf_file_metadata(url, token=False, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    constants.DOWNLOAD_CHUNK_SIZE = MB  # the size on disk is the progress
    downloaded = hf_hub_download(
        checkpoint.repository,
        FILE_NAME,
        revision=checkpoint.revision,
        token=False,
        local_dir=path.parent,
        cache_dir=path.parent,
    )
    Path(downloaded).replace(path)


def download_prefix(checkpoint: Checkpoint, path: Path) -> None:
    """Download the first `checkpoint.byte_count` bytes of the file to `path`."""
    url = hf_hub_url(checkpoint.repository, FILE_NAME, revision=checkpoint.revision)
    headers = {"Range": f"bytes=0-{checkpoint.byte_count - 1}"}
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, headers=headers, timeout=timeout) as response, path.open("wb") as file:
        response.raise_for_status()
        for chunk in response.iter_bytes(MB):
            # A mirror may ignore the range and send the whole file.
            file.write(chunk[: checkpoint.byte_count - file.tell()])
            if file.tell() == checkpoint.byte_count:
                break


def main(checkpoint_json: str, path: str) -> int:
    checkpoint = Checkpoint(**json.loads(checkpoint_json))
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        (download_prefix if checkpoint.is_partial else download_file)(checkpoint, Path(path))
    except Exception as error:  # the client raises its HTTP library's exceptions, which differ by version
        error_number = getattr(error, "errno", None)
        reason = os.strerror(error_number) if error_number else f"{type(error).__name__}: {str(error)[:120]}"
        print(json.dumps({"errno": error_number, "reason": reason}))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
