"""The README and the pages under docs/, and the examples in them."""

import re
import shlex
import shutil

from PIL import Image

from roi_viz.io.samples import load_sample
from tests.conftest import PROJECT_ROOT
from tests.models.adapters.onnx_models import save_branching_model

PAGES = [*sorted(PROJECT_ROOT.glob("README*.md")), *sorted((PROJECT_ROOT / "docs").glob("*.md"))]


def read_page(page):
    return page.read_text(encoding="utf-8")


def list_code_blocks(language_pattern, pages=PAGES):
    pattern = rf"^```(?:{language_pattern})\n(.*?)^```$"
    return [block for page in pages for block in re.findall(pattern, read_page(page), re.MULTILINE | re.DOTALL)]


def list_commands(*programs):
    """Return the arguments of each shell example that runs one of `programs`, or of all if none is given."""
    lines = [line for block in list_code_blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    commands = [shlex.split(line, comments=True) for line in dict.fromkeys(lines)]
    return [command for command in commands if command and (not programs or command[0] in programs)]


def write_example_files(directory):
    """Write the files that the examples mention into `directory`, and return it."""
    shutil.copytree(PROJECT_ROOT / "assets" / "boxes", directory / "assets" / "boxes")
    Image.fromarray(load_sample("coffee").pixels).save(directory / "photo.jpg")
    save_branching_model(directory / "model.onnx")
    return directory
