"""Collects bytecode. It runs inside Pyodide, started by compile_bytecode.mjs."""

import marshal
import sys
from importlib.util import MAGIC_NUMBER
from typing import Any
from zipfile import ZipFile

_HEADER = MAGIC_NUMBER + bytes(12)  # flags, source timestamp and source size (PEP 552); unused without a source


def write_loaded_modules(output_path: str) -> None:
    """Write a ZIP file with the .pyc content of each imported module, under the relative path of its source."""
    specs: dict[str, Any] = {
        spec.name: spec for module in list(sys.modules.values()) if (spec := getattr(module, "__spec__", None))
    }
    with ZipFile(output_path, "w") as archive:
        for name, spec in specs.items():
            if (spec.origin or "").endswith(".py"):
                suffix = ".py" if spec.submodule_search_locations is None else "/__init__.py"
                archive.writestr(name.replace(".", "/") + suffix, _HEADER + marshal.dumps(spec.loader.get_code(name)))
