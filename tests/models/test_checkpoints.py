"""Downloads from a mirror on loopback that serves only files, and none of the hub's API."""

import errno
import hashlib
import resource
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import roi_viz as rv
from roi_viz.commands.download import run_command
from roi_viz.models.checkpoint_catalog import CHECKPOINTS, Checkpoint
from roi_viz.models.checkpoints import download_checkpoint, get_checkpoint_path, list_cached_checkpoints
from roi_viz.models.runtime import require_cached_checkpoint
from roi_viz.progress import CancellationToken, JobCancelledError, use_token

CONTENT = bytes(range(256)) * 12_000
CHECKPOINT = Checkpoint("some/net", "a" * 40, len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


class MirrorHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(self.server.content))
        self.send_header("ETag", f'"{CHECKPOINT.sha256}"')
        self.send_header("X-Repo-Commit", CHECKPOINT.revision)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content[:1_500_000])
        self.server.may_finish.wait()
        self.wfile.write(self.server.content[1_500_000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def cache_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setitem(CHECKPOINTS, "resnet18", CHECKPOINT)
    return tmp_path


@pytest.fixture
def mirror(monkeypatch, cache_directory):
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.requests, server.content, server.status, server.may_finish = [], CONTENT, 200, threading.Event()
        server.may_finish.set()
        server.handle_error = lambda *_: None  # a cancelled client resets its connection
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_TOKEN", "hf_example")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.may_finish.set()
        server.shutdown()


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]


def write_cached_file(content):
    path = get_checkpoint_path("resnet18")
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return path


def test_two_callers_share_one_anonymous_download(mirror, cache_directory):
    with ThreadPoolExecutor(2) as executor:
        paths = list(executor.map(download_checkpoint, ["resnet18"] * 2))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert (list_files(cache_directory), list_cached_checkpoints()) == (paths[:1], ["resnet18"])
    assert [method for method, _, _ in mirror.requests].count("GET") == 1
    for _, path, headers in mirror.requests:
        assert path == f"/some/net/resolve/{CHECKPOINT.revision}/model.safetensors"
        assert "Authorization" not in headers
        assert "torch" not in headers["User-Agent"]


def test_only_the_prefix_of_a_longer_file_is_kept(mirror, monkeypatch):
    monkeypatch.setitem(CHECKPOINTS, "resnet18", replace(CHECKPOINT, is_partial=True))
    mirror.content, fractions = CONTENT + b"the classifier", []
    assert download_checkpoint("resnet18", fractions.append).read_bytes() == CONTENT
    [(_, _, headers)] = mirror.requests
    assert (headers["Range"], headers["Authorization"], fractions[-1]) == (f"bytes=0-{len(CONTENT) - 1}", None, 1)


@pytest.mark.parametrize("is_partial", [False, True])
def test_timeouts_of_many_years_are_accepted(mirror, monkeypatch, is_partial):
    monkeypatch.setitem(CHECKPOINTS, "resnet18", replace(CHECKPOINT, is_partial=is_partial))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**12))
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", str(10**12))
    assert download_checkpoint("resnet18").read_bytes() == CONTENT


def test_a_stalled_download_reports_progress_and_can_be_cancelled(mirror, cache_directory):
    mirror.may_finish.clear()
    token = CancellationToken()
    with use_token(token), pytest.raises(JobCancelledError):
        download_checkpoint("resnet18", lambda fraction: fraction > 0.3 and token.cancel())
    assert list_files(cache_directory) == []


def test_a_damaged_download_is_not_kept(mirror, cache_directory):
    mirror.content = CONTENT[::-1]
    with pytest.raises(rv.InputError, match="checksum"):
        download_checkpoint("resnet18")
    assert list_files(cache_directory) == []


def test_a_failed_request_is_reported(mirror):
    mirror.status = 404
    with pytest.raises(rv.InputError, match=r"may be offline.*404"):
        download_checkpoint("resnet18")


@pytest.mark.parametrize("content", [CONTENT[:-9], CONTENT[:500] + bytes(99) + CONTENT[599:]], ids=["short", "zeroed"])
def test_a_damaged_file_is_refused_and_removed(cache_directory, content):
    write_cached_file(content)
    with pytest.raises(rv.InputError, match="missing or damaged"):
        require_cached_checkpoint("resnet18")
    assert list_files(cache_directory) == []


def test_the_command_repairs_a_damaged_file(mirror, capsys):
    path = write_cached_file(bytes(len(CONTENT)))
    run_command(["resnet18"])
    assert (path.read_bytes(), capsys.readouterr().out) == (CONTENT, f"resnet18: {path}\n")


def test_the_command_checks_every_name_first(mirror):
    with pytest.raises(rv.InputError, match="Unknown trained backbone 'zf'"):
        run_command(["resnet18", "zf"])
    assert mirror.requests == []


def test_a_full_disk_is_named_before_the_download(mirror, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(rv.InputError, match="The disk is full"):
        download_checkpoint("resnet18")
    assert mirror.requests == []


def test_a_disk_that_fills_during_the_download_is_named(mirror):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))  # the child process inherits it
    try:
        with pytest.raises(rv.InputError, match="The disk is full") as error:
            download_checkpoint("resnet18")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.__cause__.errno == errno.EFBIG


def test_a_version_1_cache_opens_without_a_request(mirror, cache_directory):
    path = cache_directory / "assets" / "roi-viz" / f"net-{CHECKPOINT.sha256[:12]}.bin"
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    assert download_checkpoint("resnet18") == require_cached_checkpoint("resnet18") == path
    assert mirror.requests == []


def test_the_files_are_those_of_version_1():
    assert {get_checkpoint_path(name).name: entry.byte_count for name, entry in CHECKPOINTS.items()}.items() >= {
        "vgg16.tv_in1k-d7d175e1efcf.bin": 58_861_562,
        "resnet18.tv_in1k-694f673df652.bin": 46_807_446,
        "resnet50.tv_in1k-5d061a3c593d.bin": 102_469_840,
        "mobilenetv2_100.ra_in1k-55ea4fb3a960.bin": 14_184_144,
    }.items()
