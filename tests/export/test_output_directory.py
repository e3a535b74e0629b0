import json

import pytest

from roi_viz.errors import InputError
from roi_viz.export.site.output_directory import ASSET_DIRECTORY, FILE_LIST, install_site


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path != directory / FILE_LIST)
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def test_second_export_replaces_its_own_files_and_keeps_all_others(tmp_path):
    unrelated = {"CNAME": "name", ".git/HEAD": "head", f"{ASSET_DIRECTORY}/maps/notes.txt": "notes"}
    output_directory = write_files(tmp_path / "output", unrelated)
    install_site(write_files(tmp_path / "1", {"index.html": "1", f"{ASSET_DIRECTORY}/maps/a": "1"}), output_directory)
    second = {"index.html": "2", f"{ASSET_DIRECTORY}/maps/b": "2"}
    install_site(write_files(tmp_path / "2", second), output_directory)
    assert read_files(output_directory) == unrelated | second


@pytest.mark.parametrize(
    "name", ["index.html", "index.html/inner", ASSET_DIRECTORY, f"{ASSET_DIRECTORY}/worker.js", FILE_LIST]
)
def test_conflict_is_refused_before_any_file_is_written(name, tmp_path):
    output_directory = write_files(tmp_path / "output", {name: "mine"})
    staging_directory = write_files(tmp_path / "staging", {"index.html": "new", f"{ASSET_DIRECTORY}/worker.js": "new"})
    with pytest.raises(InputError, match="was not written by export-site"):
        install_site(staging_directory, output_directory)
    assert [path.read_text() for path in output_directory.rglob("*") if path.is_file()] == ["mine"]


def test_symbolic_link_that_replaced_an_exported_file_is_not_followed(tmp_path):
    staging_directory = write_files(tmp_path / "staging", {"index.html": "new"})
    install_site(staging_directory, tmp_path / "output")
    write_files(tmp_path, {"target": "mine"})
    (tmp_path / "output/index.html").unlink()
    (tmp_path / "output/index.html").symlink_to(tmp_path / "target")
    with pytest.raises(InputError, match=r"index\.html exists"):
        install_site(staging_directory, tmp_path / "output")
    assert (tmp_path / "target").read_text() == "mine"


def test_edited_file_list_deletes_nothing_outside_the_assets(tmp_path):
    listed = json.dumps({"exported_files": [FILE_LIST, "../outside", f"{ASSET_DIRECTORY}/../CNAME", "CNAME"]})
    write_files(tmp_path, {"outside": "mine", "output/CNAME": "mine", f"output/{FILE_LIST}": listed})
    install_site(write_files(tmp_path / "staging", {"index.html": "new"}), tmp_path / "output")
    assert (tmp_path / "outside").exists()
    assert (tmp_path / "output/CNAME").exists()
