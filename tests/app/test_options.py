import pytest

import roi_viz
from roi_viz.app.options import load_server_options, parse_memory_budget
from roi_viz.cli import main
from roi_viz.limits import MB


@pytest.mark.parametrize(("text", "megabytes"), [("512MB", 512), ("1.5 gb", 1536), ("4G", 4096), (" 2GiB ", 2048)])
def test_memory_budget(text, megabytes):
    assert parse_memory_budget(text) == megabytes * MB


def test_an_option_overrides_its_environment_variable(monkeypatch, tmp_path):
    assert load_server_options().memory_budget == 2048 * MB
    monkeypatch.setenv("ROI_VIZ_MEMORY_BUDGET", "1GB")
    monkeypatch.setenv("ROI_VIZ_IMAGES", str(tmp_path))
    assert load_server_options().memory_budget == 1024 * MB
    options = load_server_options(memory_budget="3GB")
    assert (options.memory_budget, options.image_directory) == (3072 * MB, tmp_path.resolve())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        *((["--memory-budget", text], "such as 512MB") for text in ("2048", "1,5GB", "1MB", "nanGB")),
        (["--images", "missing"], "--images needs a directory"),
        (["--layer", "conv1"], "only together with --model"),
        (["--model", "missing.onnx"], "missing.onnx"),
        (["--server.prot", "8600"], "--server.port"),
        (["--server.port", "high"], "not a valid integer"),
        (["--server.port", "8600", "extra"], "Unexpected argument extra"),
        (["--download", "vgg17"], "Choose one of"),
    ],
)
def test_a_bad_option_ends_in_one_line(arguments, expected):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code.startswith("roi-viz: ") and expected in exit_info.value.code


def test_help_version_and_unknown_command(capsys):
    for arguments in (["--help"], ["--version"], ["audti"]):
        with pytest.raises(SystemExit):
            main(arguments)
    output = capsys.readouterr()
    assert "export-site" in output.out and f"roi-viz {roi_viz.__version__}\n" in output.out
    assert "unknown command 'audti'" in output.err
