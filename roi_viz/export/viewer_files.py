"""The browser code that the app serves, and that the HTML file and the static site carry with them."""

from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

FRONTEND_DIRECTORY = Path(__file__).parent.parent / "frontend"


@cache
def find_plotly_directory() -> Path:
    return Path(str(files("plotly") / "package_data"))


@cache
def get_plotly_url() -> str:
    """Return the URL of Plotly's script, relative to its directory. The version lets browsers keep their copy."""
    return f"plotly.min.js?version={version('plotly')}"


def read_plotly_script() -> bytes:
    return (find_plotly_directory() / "plotly.min.js").read_bytes()


def embed_json(text: str) -> Markup:
    """Return JSON `text` in a form that cannot end the script element around it."""
    return Markup(text.replace("<", r"\u003c"))
