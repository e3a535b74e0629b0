"""Writes a site into a directory that may hold other files, without changing any of them."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from roi_viz.errors import InputError

ASSET_DIRECTORY = "roi-viz-assets"
FILE_LIST = f"{ASSET_DIRECTORY}/files.json"  # the files that the last export wrote, and the next may replace


def check_conflicts(output_directory: Path, file_names: Iterable[str]) -> None:
    """Raise `InputError` if writing `file_names`, which are relative paths, would change an unrelated file."""
    exported_names = _read_file_list(output_directory)
    for name in file_names:
        path = output_directory / name
        is_replaceable = name in exported_names and path.is_file()
        conflicts = [path] if path.is_symlink() or (path.exists() and not is_replaceable) else []
        conflicts += [parent for parent in path.parents if parent.exists() and not parent.is_dir()]
        if conflicts:
            raise InputError(
                "{path} exists and was not written by export-site. Move it, or choose another directory.",
                path=conflicts[0],
            )


def install_site(staging_directory: Path, output_directory: Path) -> None:
    """Copy the site from `staging_directory`, and delete the files that only the previous export had."""
    names = set(_list_files(staging_directory)) | {FILE_LIST}
    check_conflicts(output_directory, names)
    previous_names = _read_file_list(output_directory)
    (output_directory / ASSET_DIRECTORY).mkdir(parents=True, exist_ok=True)
    # The list is written first, so that an interrupted export can be repeated.
    _write_file_list(output_directory, names | previous_names)
    for name in names - {FILE_LIST}:
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(staging_directory / name, output_directory / name)
    # Only names found by listing are deleted, so an edited list cannot reach outside the directory.
    for name in _list_files(output_directory / ASSET_DIRECTORY):
        if f"{ASSET_DIRECTORY}/{name}" in previous_names - names:
            (output_directory / ASSET_DIRECTORY / name).unlink()
    _write_file_list(output_directory, names)


def _list_files(directory: Path) -> list[str]:
    return [path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()]


def _read_file_list(output_directory: Path) -> set[str]:
    try:
        return set(json.loads((output_directory / FILE_LIST).read_bytes())["exported_files"])
    except OSError, ValueError, LookupError, TypeError:
        return set()


def _write_file_list(output_directory: Path, names: set[str]) -> None:
    (output_directory / FILE_LIST).write_text(json.dumps({"exported_files": sorted(names)}, indent=1), "utf-8")
