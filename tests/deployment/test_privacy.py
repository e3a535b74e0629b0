"""No entry point makes a request or leaves a file, with an empty home directory and a proxy that refuses all."""

import os
import socketserver
import subprocess
import sys
import threading
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from scripts import harness
from tests import manual
from tests.app.conftest import encode_png
from tests.conftest import PROJECT_ROOT

LIBRARY_SCRIPT = """
import roi_viz as rv
rv.explain("photo.jpg", (20, 20, 140, 260))
rv.explain("photo.jpg", (20, 20, 140, 260), rv.backbone("model.onnx"))
rv.audit_boxes(rv.load_boxes("assets/boxes/coco.json"))
"""


class RefusingHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.request_lines.append(self.rfile.readline().decode().strip())
        self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")


@dataclass
class Sandbox:
    command_prefix: list[str]  # replaces the whole environment, in which this process has disabled telemetry
    home: Path
    working_directory: Path
    request_lines: list[str]

    def run_command(self, command):
        return subprocess.run(
            [*self.command_prefix, *command], cwd=self.working_directory, capture_output=True, text=True
        )

    def list_traces(self):
        return [*self.request_lines, *self.home.rglob("*")]


@pytest.fixture
def sandbox(tmp_path):
    (home := tmp_path / "home").mkdir()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RefusingHandler) as proxy:
        proxy.request_lines = []
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        proxy_names = [
            name for scheme in ("http", "https", "all") for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
        ]
        variables = {"HOME": home, "TMPDIR": home, "PATH": os.environ["PATH"], "HF_TOKEN": "hf_private"}
        variables |= dict.fromkeys(proxy_names, f"http://127.0.0.1:{proxy.server_address[1]}")
        prefix = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        yield Sandbox(prefix, home, manual.write_example_files(tmp_path), proxy.request_lines)
        proxy.shutdown()


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "-c", LIBRARY_SCRIPT], id="library"),
        pytest.param([*harness.APP_COMMAND, "audit", "assets/boxes/coco.json"], id="audit", marks=pytest.mark.slow),
        pytest.param([*harness.APP_COMMAND, "worksheet"], id="worksheet", marks=pytest.mark.slow),
    ],
)
def test_the_library_and_the_commands(sandbox, command):
    result = sandbox.run_command(command)
    assert result.returncode == 0, result.stderr
    assert sandbox.list_traces() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [harness.APP_COMMAND, (*harness.STREAMLIT_COMMAND, str(PROJECT_ROOT / "app.py"))],
    ids=["roi-viz", "streamlit"],
)
def test_the_app_open_to_a_network(sandbox, open_app, command):
    arguments = ["--server.address", "0.0.0.0", "--server.headless", "true"]
    with harness.start_app(
        arguments, cwd=sandbox.working_directory, command=[*sandbox.command_prefix, *command]
    ) as server:
        # With the route blocked, the frames also use Streamlit's session.
        app = open_app("", server.url, lambda page: page.route("**/live", lambda route: route.fulfill(status=405)))
        app.upload_file("image.png", encode_png(0, (900, 900)))
        assert app.link_parameters["image"] == "upload"
        assert urllib.request.urlopen(f"{server.url}/_stcore/host-config").status == 200
        # Streamlit compares a foreign origin with this machine's public address. A proxy's request reaches that check.
        with pytest.raises(InvalidStatus, match="403"):
            stream_url, headers = f"ws://127.0.0.1:{server.port}/_stcore/stream", {"X-Forwarded-Proto": "https"}
            connect(stream_url, origin="https://other.example", additional_headers=headers, proxy=None)
        assert sandbox.list_traces() == []
    assert sandbox.list_traces() == []


@pytest.mark.slow
def test_a_download_is_the_one_request_and_fails_in_one_line(sandbox):
    result = sandbox.run_command([*harness.APP_COMMAND, "--download", "resnet18"])
    assert result.returncode == 1 and "may be offline" in result.stderr and "Traceback" not in result.stderr
    assert {line.split()[1] for line in sandbox.request_lines} == {"huggingface.co:443"}
