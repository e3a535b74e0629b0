"""The ways to install that the docs give. They share one new environment, whose dependencies take a minute."""

import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest
from playwright.sync_api import expect

import roi_viz
from scripts import harness
from tests import manual
from tests.app.conftest import encode_png
from tests.conftest import PROJECT_ROOT

pytestmark = [pytest.mark.slow, pytest.mark.weights]

IMAGE_SIZE = (300, 400)
run_command = partial(subprocess.run, check=True)


def copy_project(directory):
    ignored = shutil.ignore_patterns(".venv*", ".git", ".*_cache", "*.egg-info", "build", "node_modules", "__pycache__")
    return shutil.copytree(PROJECT_ROOT, directory, ignore=ignored)


def check_pooling_on_an_upload(open_app, server):
    app = open_app("", server.url).upload_file("image.png", encode_png(0, IMAGE_SIZE))
    assert app.drag_pointer((20, 20), (80, 60), IMAGE_SIZE).displayed_box == (20, 20, 80, 60)
    expect(app.page.get_by_test_id("roi-prediction")).to_contain_text("%")
    assert server.read_log().split("URL: ")[1:] == [f"{server.url}\n"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("installed") / "clone")


@pytest.fixture(scope="module")
def programs_directory(clone):
    """The programs of the environment that `make run` creates, with only the required dependencies."""
    run_command(["make", ".venv/.proposals"], cwd=clone)
    run_command([clone / ".venv/bin/pip", "uninstall", "--quiet", "--yes", "opencv-contrib-python-headless"])
    return clone / ".venv/bin"


def test_make_run_in_a_new_clone(open_app, clone):
    for command in manual.list_commands("make"):
        run_command([*command, "--dry-run"], cwd=clone)  # `make test` would run the tests from within a test
    port = harness.find_free_port()
    with harness.start_process(["make", "run", f"ARGS=--server.port {port}"], port, clone) as server:
        check_pooling_on_an_upload(open_app, server)


def test_the_pip_lines_of_the_docs(open_app, clone):
    (windows_block,) = manual.list_code_blocks("bat")
    _, install, start = map(shlex.split, windows_block.replace("\\Scripts\\", "/bin/").splitlines())
    run_command(["make", ".venv/.python"], cwd=clone)
    run_command([*install, "--quiet"], cwd=clone)
    with harness.start_app(cwd=clone, command=start) as server:
        expect(open_app("image=scene", server.url).readout).to_contain_text("(2, 3, 13, 25)")
    known_extras = {".[proposals]", ".[torch]", ".[proposals,torch]"}
    assert {tuple(command[:2]) for command in manual.list_commands("pip")} == {("pip", "install")}
    assert {command[2] for command in manual.list_commands("pip")} <= known_extras


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_runs_outside_the_checkout(open_app, programs_directory, tmp_path, source):
    project = copy_project(tmp_path / "project")
    if source == "wheel":
        run_command([sys.executable, "-m", "build", "--quiet", "--outdir", tmp_path, project])
        (requirement,) = tmp_path.glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for arguments in (["init", "--quiet"], ["add", "."], [*identity, "commit", "--quiet", "--message", "Test"]):
            run_command(["git", *arguments], cwd=project)
        requirement = f"git+{project.as_uri()}"
    run_command([programs_directory / "pip", "uninstall", "--quiet", "--yes", "roi-viz"])
    run_command([programs_directory / "pip", "install", "--quiet", requirement])
    shutil.rmtree(project)

    program, directory = str(programs_directory / "roi-viz"), manual.write_example_files(tmp_path)
    read_output = partial(subprocess.check_output, cwd=directory, text=True)
    assert read_output([program, "--version"]) == f"roi-viz {roi_viz.__version__}\n"
    assert "IoU" in read_output([program, "audit", "assets/boxes/coco.json"])
    with harness.start_app(cwd=directory, command=[program]) as server:
        check_pooling_on_an_upload(open_app, server)
        expect(open_app("tab=proposals", server.url).page.get_by_text("OpenCV").first).to_be_visible()

    read_output([program, "export-site", "site", "--trained"])
    port = harness.find_free_port()
    with harness.start_process(
        [sys.executable, "-m", "http.server", "-b127.0.0.1", str(port)], port, directory
    ) as host:
        expect(open_app("image=scene", f"{host.url}/site").readout).to_contain_text("(2, 3, 13, 25)")


def test_an_installation_into_a_target_directory_runs(open_app, programs_directory, tmp_path):
    project, target = copy_project(tmp_path / "project"), tmp_path / "target"
    run_command([programs_directory / "pip", "uninstall", "--quiet", "--yes", "roi-viz"])
    run_command([programs_directory / "pip", "install", "--quiet", "--no-deps", "--target", target, project])
    shutil.rmtree(project)
    with harness.start_app(cwd=tmp_path, env={"PYTHONPATH": str(target)}, command=[target / "bin/roi-viz"]) as server:
        check_pooling_on_an_upload(open_app, server)
