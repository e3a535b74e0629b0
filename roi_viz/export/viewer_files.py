"""The browser code that the HTML file and the static site carry with them."""

from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

FRONTEND_DIRECTORY = Path(__file__).parent.parent / "frontend"


def read_plotly_script() -> bytes:
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


def embed_json(text: str) -> Markup:
    """Return JSON `text` in a form that cannot end the script element around it."""
    return Markup(text.replace("<", r"\u003c"))
