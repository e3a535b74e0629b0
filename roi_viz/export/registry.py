"""The files that *Share* offers, by name. An exporter's module is imported on first use, to keep start-up quick."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from roi_viz.pages.inputs import Environment
from roi_viz.pages.state import AppState
from roi_viz.resolvers.base import ResolverContext

type BuildFile = Callable[[AppState, ResolverContext, Environment], bytes]

ARRAYS_FILE_NAME = "roi-viz.npz"


@dataclass(frozen=True)
class Exporter:
    """One kind of file.

    Attributes:
        build: returns the file for a state, or raises `InputError`. It may take long. The caller sets the language.
    """

    file_name: str
    media_type: str
    build: BuildFile


def _import_lazily(target: str) -> BuildFile:
    """Return a function that calls `target`, which is `module:function` relative to this package."""

    def build_file(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
        data: bytes = resolve_name(f"{__package__}.{target}")(state, context, environment)
        return data

    return build_file


EXPORTERS = {
    "html": Exporter("roi-viz.html", "text/html", _import_lazily("html_file:export_html")),
    "gif": Exporter("roi-viz.gif", "image/gif", _import_lazily("animation:export_gif")),
    "npz": Exporter(ARRAYS_FILE_NAME, "application/octet-stream", _import_lazily("snippets:export_arrays")),
    "torchvision": Exporter("with_torchvision.py", "text/plain", _import_lazily("snippets:export_torchvision_code")),
    "numpy": Exporter("with_numpy.py", "text/plain", _import_lazily("snippets:export_numpy_code")),
    "worksheet": Exporter("worksheets.html", "text/html", _import_lazily("worksheet:export_worksheet")),
    "answer_key": Exporter("answer-key.html", "text/html", _import_lazily("worksheet:export_answer_key")),
    "audit_csv": Exporter("roi-viz-audit.csv", "text/csv", _import_lazily("audit_files:export_per_box_table")),
    "audit_report": Exporter("roi-viz-audit.html", "text/html", _import_lazily("audit_files:export_report")),
}
