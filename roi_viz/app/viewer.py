"""The viewer as a Streamlit component. It draws the figures, applies every action and writes the address."""

from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

import msgspec
import streamlit as st
from streamlit.components.v1 import declare_component

from roi_viz.app.client_session import ClientSession
from roi_viz.app.server import find_server
from roi_viz.errors import InputError
from roi_viz.export.viewer_files import FRONTEND_DIRECTORY, find_plotly_directory, get_plotly_url
from roi_viz.pages.protocol import Chrome
from roi_viz.scene.text import Changes

VIEWER_KEY = "roi-viewer"
# With any periodic fragment, Streamlit reruns the script when it reconnects, which resumes the viewer's requests.
RERUN_INTERVAL_SECONDS = 600
# Streamlit sends inline code again on each run, so this only loads the modules. All at once saves round trips.
_LOADER = """
export default (component) => {
  const { modules_url, modules, entry } = component.data;
  const loading = modules.map((name) => import(new URL(modules_url + name, location.href)));
  loading[0].then((module) => module[entry](component));
};
"""
_MODULES = ["streamlit/component.js", *sorted(path.name for path in FRONTEND_DIRECTORY.glob("*.js"))]


@dataclass(frozen=True)
class Link:
    """What the viewer wants the script to draw."""

    query: str | None = None
    revision: int = 0
    widget_revisions: dict[str, int] = field(default_factory=dict)  # by control id; part of its widget's key
    has_hidden_uploader: bool = False
    received_event_ids: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Inbox:
    token: str = ""
    requests: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class View:
    """The state on screen, and the controls to draw around it."""

    query: str  # the link parameters, as in the address
    chrome: Chrome
    link: Link
    session: ClientSession
    show_editor: Callable[[str], None]  # draws the toolbar's table with this id

    def apply_changes(self, changes: Changes) -> None:
        """Set link parameters, as in `{"grid": "2x2"}`. Call this from a widget's callback."""
        self.session.add_event(action={"changes": dict(changes)})


def show_viewer() -> View:
    """Draw the viewer, and return what it shows."""
    if "roi-session" not in st.session_state:
        st.session_state["roi-session"] = ClientSession(find_server(urlsplit(st.context.url or "").path))
    session: ClientSession = st.session_state["roi-session"]
    session.is_drawn = False
    # A v2 component's own assets need an installed package. This serves any directory, also from a plain clone.
    modules_url, plotly_url = (
        f"component/{declare_component(name, directory).name}/"
        for name, directory in (("frontend", FRONTEND_DIRECTORY), ("plotly", find_plotly_directory()))
    )
    mount_component = st.components.v2.component("roi_viz", js=_LOADER, isolate_styles=False)
    urls = {"modules_url": modules_url, "modules": _MODULES, "plotly_url": plotly_url + get_plotly_url()}

    @st.fragment(key=VIEWER_KEY, run_every=RERUN_INTERVAL_SECONDS)
    def exchange_messages(link_revision: int) -> None:
        _read_inbox(session, msgspec.convert(st.session_state.get(VIEWER_KEY, {}).get("inbox") or {}, Inbox))
        data = {
            **{"entry": "mountViewer", "session_id": session.id, "has_token": bool(session.token)},
            **{"replies": session.replies, "events": session.events},
            **{"pace_ms": session.pace_ms, "link_revision": link_revision},
        }
        mount_component(key=VIEWER_KEY, data=urls | data, on_inbox_change=lambda: None)

    def show_editor(block_id: str) -> None:
        mount_component(key=f"editor-{block_id}", data=urls | {"entry": "mountEditor", "block_id": block_id})

    # This instance is invisible. It is outside the fragment, so that a change of its state reruns the whole script.
    state = mount_component(key="roi-link", data=urls | {"entry": "mountLink"}, on_link_change=lambda: None)
    link = msgspec.convert(state.get("link") or {}, Link)
    session.events = {name: event for name, event in session.events.items() if name not in link.received_event_ids}
    exchange_messages(link.revision)
    session.query = urlencode(st.query_params.to_dict()) if link.query is None else link.query
    return View(session.query, session.build_chrome(st.context.locale or "en"), link, session, show_editor)


def _read_inbox(session: ClientSession, inbox: Inbox) -> None:
    if not inbox.token:
        return
    try:
        _hold_visitor(inbox.token, session)
    except InputError as error:
        session.replies = {name: {"error": session.format_error(error)} for name in inbox.requests}
        return
    session.token = inbox.token
    session.answer_requests(inbox.requests)


@st.cache_resource(scope="session", show_spinner=False, on_release=lambda close_session: close_session())
def _hold_visitor(token: str, _session: ClientSession) -> Callable[[], None]:
    """Keep the tab's uploads and jobs until Streamlit releases this, when the session disconnects."""
    return _session.server.open_session(token)
