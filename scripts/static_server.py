"""A plain file server on loopback, which stands in for a static host in the site's tests and benchmark."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path

from scripts.harness import ServerProcess, find_free_port, start_process


def serve_directory(directory: Path) -> AbstractContextManager[ServerProcess]:
    """Return a context in which `directory` is served. The server's log lists the requests."""
    port = find_free_port()
    return start_process([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)], port, directory)
