"""Starts the app on loopback and drives it in Chromium, for tests, benchmarks and recordings."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

PROJECT_ROOT = Path(__file__).parent.parent
APP_COMMAND = (sys.executable, "-m", "roi_viz")
STREAMLIT_COMMAND = (sys.executable, "-m", "streamlit", "run")
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
PUBLIC_HOST = "roi.example"  # Chromium resolves it to loopback
CHROMIUM_FLAGS = ("--disable-quic", "--disable-gpu", f"--host-resolver-rules=MAP {PUBLIC_HOST} 127.0.0.1")
PROJECTOR_SIZE = (1366, 768)  # width, height


@dataclass(frozen=True)
class ServerProcess:
    port: int
    process: subprocess.Popen[bytes]
    log_path: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def read_log(self) -> str:
        return self.log_path.read_text(errors="replace")


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until[Result](condition: Callable[[], Result], timeout: float = 60) -> Result:
    """Poll `condition`, and return its first true result. Raise `TimeoutError` after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition was still false after {timeout} s.")
        time.sleep(0.02)
    return result


@contextmanager
def start_process(
    command: Sequence[str], port: int, cwd: Path = PROJECT_ROOT, env: Mapping[str, str] | None = None
) -> Iterator[ServerProcess]:
    """Yield a process once it listens on `port`, and terminate it afterwards. `env` adds to the environment."""
    with tempfile.NamedTemporaryFile() as log:
        environment = {**os.environ, **(env or {})}
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        server = ServerProcess(port, process, Path(log.name))
        try:
            wait_until(lambda: _is_listening(port) or process.poll() is not None, timeout=600)
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} did not start:\n{server.read_log()}")
            yield server
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def start_app(
    arguments: Sequence[str] = (),
    port: int = 0,
    cwd: Path = PROJECT_ROOT,
    env: Mapping[str, str] | None = None,
    command: Sequence[str] = APP_COMMAND,
) -> Iterator[ServerProcess]:
    """Yield the app, started with `arguments` such as `["--model", "net.onnx"]`, on `port` or else a free one."""
    port = port or find_free_port()
    with start_process([*command, *arguments, "--server.port", str(port)], port, cwd, env) as server:
        yield server


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)


def wait_until_idle(page: Page, timeout_ms: float = 60_000) -> None:
    """Wait until the viewer has drawn everything, and nothing is pending."""
    is_running = '.stApp:not([data-test-script-state="notRunning"][data-test-connection-state="CONNECTED"])'
    selector = f'body:not(:has({is_running})) .roi-viewer[data-idle="true"]'
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, timeout=timeout_ms)


def get_screen_position(
    page: Page, x: float, y: float, size: tuple[float, float] = (600, 800), test_id: str = "roi-image"
) -> tuple[float, float]:
    """Return the screen position of the point (`x`, `y`) of a panel that spans `size` (height, width) units."""
    area = page.get_by_test_id(test_id).bounding_box()
    assert area is not None
    return area["x"] + x * area["width"] / size[1], area["y"] + y * area["height"] / size[0]


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
