"""Everything around a scene: the navigation bar, the headline, the tabs and the Share menu."""

from collections.abc import Sequence
from dataclasses import replace

from roi_viz.i18n import LANGUAGES, get_language, gettext, mark_message
from roi_viz.pages import settings
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.lesson_card import build_lesson_menu, get_active_step
from roi_viz.pages.protocol import Chrome
from roi_viz.pages.registry import PAGES, get_tab
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import Block, Menu, Paragraph, Text, create_toolbar, iterate_blocks
from roi_viz.scene.controls import Button, Download, Option, Select, ShareLink
from roi_viz.scene.text import Changes, Span

VIEWER_MESSAGES = {
    "play": mark_message("Play"),
    "pause": mark_message("Pause"),
    "previous": mark_message("Previous"),
    "next": mark_message("Next"),
    "copy": mark_message("Copy"),
    "copied": mark_message("Copied"),
    "remove": mark_message("Remove"),
    "dismiss": mark_message("Dismiss"),
    "uploading": mark_message("Uploading…"),
    "draw": mark_message("Draw or move the box"),
    "zoom": mark_message("Zoom"),
    "pan": mark_message("Pan"),
    "zoom_in": mark_message("Zoom in"),
    "zoom_out": mark_message("Zoom out"),
    "reset_zoom": mark_message("Reset zoom"),
    "settings": mark_message("Upload and settings ↓"),
    "save_figure": mark_message("Download this figure"),
    "offline": mark_message("The server does not answer. Your settings and uploads are kept; trying again…"),
    "failed": mark_message("That did not work. Your settings and uploads are kept; please try again."),
}


def build_chrome(state: AppState, inputs: Inputs) -> Chrome:
    page, tab, step = PAGES[state[settings.PAGE]], get_tab(state), get_active_step(state)
    toolbar = create_toolbar(*tab.build_toolbar(state, inputs), id="toolbar")
    if step:
        # A card carries only the controls that it names, even those that are otherwise in a menu.
        named = [block for block in iterate_blocks(toolbar) if block.id in step.control_ids]
        toolbar = replace(toolbar, children=named)
    pages = [
        _build_option(
            name,
            each.title,
            {"page": name, "tab": "", "lesson": "", **each.get_entry_changes(state, inputs.environment)},
        )
        for name, each in PAGES.items()
    ]
    headline = (Span(gettext(tab.headline), is_bold=True), " ", gettext(tab.hint))
    return Chrome(
        language=get_language(),
        title=f"{gettext(page.title)} · roi-viz",
        english_title="" if get_language() == "en" else f"{page.title}: {tab.title}",
        navigation=Select("page", gettext("Page"), page.name, pages, "tabs", is_label_hidden=True),
        actions=create_toolbar(*_build_actions(state, inputs), id="actions"),
        headline=() if step else headline,
        tabs=None if step else _build_tabs(state),
        toolbar=toolbar,
        focus=step.focus if step else "",
        is_presenting=state[settings.PRESENT],
        messages={key: gettext(message) for key, message in VIEWER_MESSAGES.items()},
    )


def _build_option(name: str, title: str, changes: Changes) -> Option:
    """A translated title has the English one as its tooltip, so that a reader can find the term in the papers."""
    return Option(name, gettext(title), changes, "" if gettext(title) == title else title)


def _build_tabs(state: AppState) -> Select | None:
    current = get_tab(state)
    tabs = PAGES[state[settings.PAGE]].tabs
    options = [_build_option(tab.name, tab.title, {"tab": tab.name}) for tab in tabs]
    return Select("tab", gettext("Tab"), current.name, options, "tabs", is_label_hidden=True) if tabs[1:] else None


def _build_actions(state: AppState, inputs: Inputs) -> Sequence[Block]:
    is_presenting = state[settings.PRESENT]
    other_language = next(language for language in LANGUAGES if language != get_language())
    return [
        build_lesson_menu(),
        Menu("share", gettext("Share"), _build_share_items(state, inputs)),
        Button(
            "present", gettext("Present"), {"present": str(int(not is_presenting))}, is_pressed=is_presenting or None
        ),
        Button("lang", LANGUAGES[other_language], {"lang": other_language}),
    ]


def _build_share_items(state: AppState, inputs: Inputs) -> Sequence[Block]:
    requests = get_tab(state).declare_inputs(state, inputs.environment)
    if any(request.upload_ids for request in requests):
        note = gettext("The link restores these settings. It does not hold your uploaded files.")
    else:
        note = gettext("The link restores this view.")
    items: list[Block] = [ShareLink("link"), Text("share-note", [Paragraph(note, "note")])]
    if inputs.environment.has_server:
        labels = {"html": mark_message("This view (HTML)"), **get_tab(state).list_downloads(state)}
        downloads = [Download(name, gettext(label), name in ("torchvision", "numpy")) for name, label in labels.items()]
        items.append(create_toolbar(*(download for download in downloads if not download.is_inline)))
        items += [download for download in downloads if download.is_inline]
    return items
