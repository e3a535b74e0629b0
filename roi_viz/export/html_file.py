"""Any view as one HTML file that works offline: the app's own viewer, with one frame embedded."""

import re
from dataclasses import replace

from markupsafe import Markup

from roi_viz.export.snapshot import BlockingSource, describe_settings, list_panels
from roi_viz.export.viewer_files import FRONTEND_DIRECTORY, embed_json, read_plotly_script
from roi_viz.export.viewport import encode_data_url
from roi_viz.i18n import gettext
from roi_viz.io.images import encode_display_jpeg
from roi_viz.pages.inputs import Environment
from roi_viz.pages.protocol import Frame
from roi_viz.pages.registry import get_tab
from roi_viz.pages.state import AppState
from roi_viz.resolvers.base import ResolverContext
from roi_viz.scene.blocks import Paragraph, Text, create_column, create_toolbar
from roi_viz.scene.rasters import ImageLayer
from roi_viz.scene.serialization import serialize_json
from roi_viz.scene.text import Span

_DOCUMENT = Markup("""<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<div id="viewer"></div>
<script type="application/json" id="snapshot">{snapshot}</script>
<script type="importmap">{import_map}</script>
<script type="module">
  import {{ Viewer }} from "roi-viz/viewer.js";

  const {{ imageUrls, ...transport }} = JSON.parse(document.getElementById("snapshot").textContent);
  const loadImage = async ({{ key }}) => imageUrls[key];
  new Viewer(document.getElementById("viewer"), {{ ...transport, loadImage }}).startViewer();
</script>
</html>
""")


def export_html(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    """Return the view of `state`, under a line that names its settings in place of the controls."""
    source = BlockingSource(context, environment, includes_optional_inputs=True)
    frame = source.build_frame(state)
    assert frame.chrome
    layers = {panel.background for panel in list_panels(frame) if isinstance(panel.background, ImageLayer)}
    snapshot = {
        "isStatic": True,
        "initialFrame": _remove_controls(frame, gettext(get_tab(state).headline), describe_settings(state, source)),
        "imageUrls": {
            layer.key: encode_data_url("image/jpeg", encode_display_jpeg(source.load_image(layer))) for layer in layers
        },
        "stylesheetUrl": encode_data_url("text/css;charset=utf-8", (FRONTEND_DIRECTORY / "viewer.css").read_bytes()),
        "plotlyUrl": encode_data_url("text/javascript", read_plotly_script()),
    }
    document = _DOCUMENT.format(
        language=frame.chrome.language,
        title=frame.chrome.title,
        snapshot=embed_json(serialize_json(snapshot)),
        import_map=embed_json(serialize_json({"imports": _encode_viewer_modules()})),
    )
    return document.encode(errors="replace")


def _remove_controls(frame: Frame, headline: str, settings_text: str) -> Frame:
    """Return `frame` without the toolbars, which hold the names of all uploads, and without the link."""
    assert frame.chrome
    empty = create_toolbar()
    chrome = replace(frame.chrome, navigation=None, actions=empty, tabs=None, toolbar=empty, focus="")
    chrome = replace(chrome, headline=chrome.headline and (Span(headline, is_bold=True),))
    settings = Text("settings", [Paragraph(settings_text, "note", "roi-settings")])
    return replace(frame, query="", chrome=chrome, body=create_column(settings, frame.body))


def _encode_viewer_modules() -> dict[str, str]:
    """Return the import map of the viewer. A `data:` URL has no directory, so relative imports get a prefix."""
    modules = {path.name: path.read_bytes() for path in FRONTEND_DIRECTORY.glob("*.js")}
    return {
        f"roi-viz/{name}": encode_data_url("text/javascript", re.sub(rb'from "\./', b'from "roi-viz/', code))
        for name, code in sorted(modules.items())
    }
