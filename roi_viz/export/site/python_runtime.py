"""Packs the Python that runs in the browser: Pyodide, NumPy's WebAssembly wheel, and this package."""

import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import roi_viz
from roi_viz.errors import InputError

# The wheel's platform and Python version are `info.abi_version` and `info.python` in Pyodide's pyodide-lock.json.
PYODIDE_VERSION, NUMPY_VERSION = "314.0.8", "2.6.0"
WHEEL_PLATFORM, WHEEL_PYTHON_VERSION = "pyemscripten_2026_0_wasm32", "3.14"

STANDARD_LIBRARY, PACKAGES = "pyodide/python_stdlib.zip", "packages.zip"
_PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip")
_UNUSED_NUMPY_FILE = re.compile(r"/(tests|f2py|include|_examples|testing)/|\.(pyi|pxd|a)$")
_SERVER_PACKAGES = ("app", "commands")
_COMMAND_TIMEOUT_SECONDS = 600


def download_runtime(asset_directory: Path) -> None:
    """Write Pyodide and `PACKAGES` into `asset_directory`. npm and pip use the registries they are configured for."""
    with TemporaryDirectory() as temporary_name:
        downloads = Path(temporary_name)
        run_program("npm", "pack", f"pyodide@{PYODIDE_VERSION}", "--pack-destination", downloads)
        with tarfile.open(next(downloads.glob("*.tgz"))) as archive:
            archive.extractall(downloads, filter="data")
        (asset_directory / "pyodide").mkdir()
        for name in _PYODIDE_FILES:
            # Some web servers do not know .mjs, and browsers refuse a module of an unknown media type.
            shutil.copyfile(downloads / "package" / name, asset_directory / "pyodide" / name.replace(".mjs", ".js"))
        run_program(
            *(sys.executable, "-m", "pip", "download", f"numpy=={NUMPY_VERSION}", "--dest", downloads, "--no-deps"),
            *("--only-binary=:all:", f"--platform={WHEEL_PLATFORM}", f"--python-version={WHEEL_PYTHON_VERSION}"),
        )
        wheel = _read_archive(next(downloads.glob("*.whl")))
    numpy_files = {name: data for name, data in wheel.items() if not _UNUSED_NUMPY_FILE.search(name)}
    _write_archive(asset_directory / PACKAGES, numpy_files | read_package_files())


def precompile_modules(asset_directory: Path) -> None:
    """Replace the modules that the site imports at start-up with bytecode, so that browsers need not compile them.

    The site's own Pyodide compiles them, under Node.js, so the Python version of this process does not matter.
    """
    with TemporaryDirectory() as temporary_name:
        bytecode_path = Path(temporary_name) / "bytecode.zip"
        run_program("node", Path(__file__).with_name("compile_bytecode.mjs"), asset_directory, bytecode_path)
        bytecode = _read_archive(bytecode_path)
    for archive_name in (STANDARD_LIBRARY, PACKAGES):
        files = _read_archive(asset_directory / archive_name)
        for name in files.keys() & bytecode.keys():
            del files[name]
            files[f"{name}c"] = bytecode[name]
        _write_archive(asset_directory / archive_name, files)


def read_package_files() -> dict[str, bytes]:
    """Return the modules and message catalogs of this package, by their names in `PACKAGES`."""
    root = Path(roi_viz.__file__).parent
    paths = (path.relative_to(root) for pattern in ("*.py", "*.mo") for path in root.rglob(pattern))
    files = {
        f"roi_viz/{path.as_posix()}": (root / path).read_bytes()
        for path in paths
        if path.parts[0] not in _SERVER_PACKAGES
    }
    # The real __init__.py needs lazy_loader, for a public API that the pages do not use.
    return files | {"roi_viz/__init__.py": f"__version__ = {roi_viz.__version__!r}\n".encode()}


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError("export-site needs {program}, which is not on the PATH. Install Node.js.", program=name)


def run_program(name: str, *arguments: str | Path) -> None:
    """Run a program, and raise `InputError` with the end of its output if it fails."""
    command = [find_program(name), *map(str, arguments)]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=_COMMAND_TIMEOUT_SECONDS)
    except subprocess.SubprocessError as error:
        output = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        raise InputError(
            "The command {command} failed:\n{output}", command=" ".join(command), output=output[-1500:] or error
        ) from error


def _read_archive(path: Path) -> dict[str, bytes]:
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Write a ZIP file without timestamps, so that an unchanged export leaves a Git repository unchanged."""
    with ZipFile(path, "w") as archive:
        for name in sorted(files):
            archive.writestr(ZipInfo(name), files[name], ZIP_DEFLATED)
