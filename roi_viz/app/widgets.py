"""Draws a frame's chrome with Streamlit's elements. A widget shows the frame's value, and reports an action."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any
from zlib import crc32

import streamlit as st

from roi_viz import limits
from roi_viz.app.uploads import UPLOAD_KINDS
from roi_viz.app.viewer import VIEWER_KEY, View
from roi_viz.errors import InputError
from roi_viz.export.registry import EXPORTERS
from roi_viz.resolvers.base import UploadedData
from roi_viz.scene.blocks import Block, Group, Menu, ProgressBar, Table, Text
from roi_viz.scene.controls import Button, Download, Field, Select, ShareLink, Upload
from roi_viz.scene.text import flatten_text

STYLESHEET_PATH = Path(__file__).with_name("widgets.css")
HIDDEN_UPLOAD = Upload("hidden", "", is_multiple=True)  # takes the files that the viewer holds
MAX_UNFILTERED_OPTIONS = 12
CHARACTER_WIDTH, SELECT_PADDING, FIELD_PADDING = 7, 62, 30  # in pixels

_create_row = partial(st.container, horizontal=True, vertical_alignment="center", gap="xsmall")


def show_header(view: View) -> None:
    """Draw the navigation, the actions, the headline and the tabs."""
    chrome = view.chrome
    st.set_page_config(page_title=chrome.title)
    st.html(STYLESHEET_PATH)
    if chrome.is_presenting or not chrome.navigation:
        return  # the viewer fills the window
    with st.container(key="header", gap=6):
        with _create_row(key="navigation"):
            st.html('<b class="brand">roi-viz</b>', width="content")
            _show_block(view, chrome.navigation)
            with _create_row(key="actions", horizontal_alignment="right"):
                _show_blocks(view, chrome.actions)
        if chrome.tabs and len(chrome.tabs.options) > 3:
            _show_block(view, chrome.tabs)
        if headline := chrome.headline:
            with _create_row(key="heading"):
                title, hint = (escape(flatten_text(part)) for part in (headline[:1], headline[1:]))
                st.html(f'<h1 title="{escape(chrome.english_title)}"><b>{title}</b>{hint}</h1>')
                if chrome.tabs and len(chrome.tabs.options) <= 3:
                    _show_block(view, chrome.tabs)


def show_toolbar(view: View) -> None:
    """Draw the controls of the current tab."""
    if view.chrome.toolbar.children and not view.chrome.is_presenting:
        with _create_row(key="controls"):
            _show_blocks(view, view.chrome.toolbar)
    if view.link.has_hidden_uploader:
        _show_upload(view, HIDDEN_UPLOAD)
    view.session.is_drawn = True


def _show_blocks(view: View, parent: Group | Menu) -> None:
    for block in parent.children:
        _show_block(view, block)


def _show_block(view: View, block: Block) -> None:
    match block:
        case Group():
            with st.container(gap="xsmall") if block.layout == "column" else _create_row():
                _show_blocks(view, block)
        case Menu():
            _show_menu(view, block)
        case Select():
            _show_select(view, block)
        case Field():
            _show_field(view, block)
        case Button():
            _show_button(view, block)
        case Upload():
            _show_upload(view, block)
        case Download():
            _show_download(view, block)
        case Table():
            view.show_editor(block.id)
        case ShareLink():
            st.code(f"{st.context.url}?{view.query}", language=None, wrap_lines=True)
        case ProgressBar():
            st.progress(float(block.fraction), _escape_markdown(block.label), width=200)
        case Text():
            for paragraph in block.paragraphs:
                show_text = st.caption if paragraph.role == "note" else st.markdown
                show_text(_escape_markdown(flatten_text(paragraph.text)), width="content")
        case _:
            raise TypeError(f"A {type(block).__name__} cannot be part of the chrome.")


def _show_menu(view: View, menu: Menu) -> None:
    links = {item.id: item for item in menu.children if isinstance(item, Button) and item.appearance == "link"}
    label = _escape_markdown(menu.label)
    if links and len(links) == len(menu.children):
        draw = partial(st.menu_button, label, links, format_func=lambda name: _escape_markdown(links[name].label))
        _show_trigger(view, menu.id, draw, {name: {"action": {"changes": links[name].changes}} for name in links})
        return
    with st.popover(label, key=_format_key(menu.id)), st.container(key=f"menu-{_format_key(menu.id)}", gap="xsmall"):
        _show_blocks(view, menu)


def _show_button(view: View, button: Button) -> None:
    draw = partial(
        st.button,
        _escape_markdown(button.label),
        type="primary" if button.appearance == "primary" else "secondary",
        icon={True: ":material/check_box:", False: ":material/check_box_outline_blank:", None: None}[button.is_pressed],
        help=_escape_markdown(button.tooltip) or None,
        disabled=button.is_disabled,
    )
    action = {"changes": button.changes or {}, "command": button.command}
    _show_trigger(view, button.id, draw, {True: {"action": action}})


def _show_select(view: View, select: Select) -> None:
    options = {option.value: option for option in select.options}
    label = _escape_markdown(select.label)

    def draw_widget(value: str, **arguments: Any) -> Any:
        if select.appearance != "menu":
            return (st.pills if select.id == "tab" else st.segmented_control)(
                label,
                options,
                default=value if value in options else None,
                required=True,
                format_func=lambda name: _escape_markdown(options[name].label),
                label_visibility="collapsed" if select.is_label_hidden else "visible",
                wrap=True,
                **arguments,
            )
        labels: dict[str, str] = {}
        for (
            name,
            option,
        ) in options.items():  # Streamlit tells options apart by their labels, and two files can share one
            labels[name] = f"{option.label} ({name[:6]})" if option.label in labels.values() else option.label
        return st.selectbox(
            label,
            options,
            list(options).index(value) if value in options else None,
            format_func=labels.__getitem__,
            help=_escape_markdown(select.tooltip) or None,
            filter_mode="contains" if len(options) > MAX_UNFILTERED_OPTIONS else None,
            width=_estimate_width(select, labels.get(select.value, ""), SELECT_PADDING),
            **arguments,
        )

    def get_changes(value: str) -> Any:
        changes = options[value].changes if value in options else {}
        return {select.id: value} if changes is None else changes

    _show_value_widget(view, select, draw_widget, get_changes)


def _show_field(view: View, field: Field) -> None:
    label = _escape_markdown(field.label)
    common: dict[str, Any] = {"placeholder": field.placeholder or None, "help": _escape_markdown(field.tooltip) or None}

    def draw_widget(value: str, **arguments: Any) -> Any:
        width = _estimate_width(field, "0" * field.width, FIELD_PADDING)
        if field.kind == "number":
            number = int(value) if value else None
            return st.number_input(label, value=number, step=1, width=width + 70, **common | arguments)
        if not field.submit_label:
            return st.text_input(label, value, autocomplete="off", width=width, **common | arguments)
        with st.form(f"form-{arguments['key']}", border=False):
            text = st.text_area(label, value, key=arguments["key"], **common)
            st.form_submit_button(_escape_markdown(field.submit_label), on_click=arguments["on_change"], type="primary")
        return text

    _show_value_widget(view, field, draw_widget, lambda text: {field.id: text})


def _show_value_widget(
    view: View, control: Select | Field, draw_widget: Callable[..., object], get_changes: Callable[[str], object]
) -> None:
    """Draw a widget that starts with the control's value. The viewer changes its revision to give it another."""
    session = view.session
    # A selectbox would go on showing the old label of its value, so other labels make another widget too.
    labels = [option.label for option in control.options] if isinstance(control, Select) else []
    revision_prefix = f"{_format_key(control.id)}--{view.link.widget_revisions.get(control.id, 0)}-"
    key = f"{revision_prefix}{crc32(repr(labels).encode())}"
    previous_key, held_value = session.widget_values.get(control.id, ("", None))
    session.widget_values[control.id] = key, held_value if previous_key.startswith(revision_prefix) else control.value

    def record_value(value: object) -> bool:
        if value is None and isinstance(control, Select):
            return False  # its value is not among its options
        text = "" if value is None else str(value)
        if is_new := session.widget_values[control.id] != (key, text):
            session.widget_values[control.id] = key, text
            session.add_event(action={"changes": get_changes(text)}, widget=control.id, value=text)
        return is_new

    def handle_change() -> None:
        if session.widget_values[control.id][0] == key and record_value(st.session_state[key]):
            _deliver_events(view)

    # After a restart of the server, a new value can arrive before its callback is registered.
    if record_value(draw_widget(session.widget_values[control.id][1], key=key, on_change=handle_change)):
        st.rerun()


def _show_trigger(
    view: View, control_id: str, draw_widget: Callable[..., Any], events: Mapping[Any, Mapping[str, object]]
) -> None:
    """Draw a widget that has a value only in the run after a click. `events` has the event for each value."""
    key, has_callback = _format_key(control_id), control_id in view.session.widget_values
    view.session.widget_values[control_id] = key, None

    def handle_click() -> None:
        view.session.add_event(**events[st.session_state[key]])
        _deliver_events(view)

    if (value := draw_widget(key=key, on_click=handle_click)) and not has_callback:
        view.session.add_event(**events[value])
        st.rerun()


def _show_upload(view: View, upload: Upload) -> None:
    session, key = view.session, f"upload-{upload.id}"

    def store_files() -> bool:
        """Return whether there were new files. The viewer then empties the uploader, which frees Streamlit's copy."""
        value = st.session_state[key]
        listed = [file for file in (value if isinstance(value, list) else [value]) if file]
        files = [file for file in listed if file.file_id not in session.stored_file_ids]
        if not session.token or not files:
            return False
        session.stored_file_ids |= {file.file_id for file in files}
        kind = files[0].type.removeprefix("application/x-roi-") if upload is HIDDEN_UPLOAD else upload.id
        try:
            upload_id = session.store_upload(kind, [UploadedData(file.name, file.getvalue()) for file in files])
            session.add_event(uploader=upload.id, upload_id=upload_id)
        except InputError as error:
            session.add_event(uploader=upload.id, error=session.format_error(error))
        return True

    def handle_change() -> None:
        if store_files():
            _deliver_events(view)

    # Streamlit's own button has one text, in English.
    label = json.dumps(upload.label, ensure_ascii=False)
    st.html(f"<style>.st-key-{key} {{ --label: {label}; }}</style>")
    st.file_uploader(
        _escape_markdown(upload.label or upload.id),
        accept_multiple_files=upload.is_multiple,
        key=key,
        on_change=handle_change,
        max_upload_size=UPLOAD_KINDS[upload.id].max_bytes // limits.MB if upload.id in UPLOAD_KINDS else None,
        label_visibility="collapsed",
    )
    if store_files():
        st.rerun()
    for index, file in enumerate(upload.files):
        removal = {"removed_upload": file.upload_id, "action": {"changes": file.removal_changes}}
        remove = view.chrome.messages["remove"]
        draw = partial(st.button, _escape_markdown(file.name or remove), icon=":material/close:", help=remove)
        _show_trigger(view, f"remove-{upload.id}-{index}", draw, {True: removal})


def _show_download(view: View, download: Download) -> None:
    session, exporter = view.session, EXPORTERS[download.id]
    label, key = _escape_markdown(download.label), _format_key(download.id)

    def build_file() -> bytes:
        try:
            return session.build_export(download.id)
        except InputError as error:
            session.add_event(error=session.format_error(error))  # Streamlit says only that the download failed
            raise
        finally:
            session.has_exported.set()

    if not download.is_inline:
        arguments = exporter.file_name, exporter.media_type, key
        # A rerun would replace the button's file and could drop Streamlit's reply, either of which loses a download.
        st.download_button(label, build_file, *arguments, on_click="ignore", icon=":material/download:")
        return
    with st.expander(label, key=key, on_change="rerun") as expander:
        try:
            if expander.open:
                st.code(session.build_export(download.id).decode())
        except InputError as error:
            st.text(session.format_error(error))


def _deliver_events(view: View) -> None:
    """From a callback, rerun only the viewer. It always asks for a full run afterwards, which download buttons need."""
    if view.session.is_drawn:
        st.rerun(VIEWER_KEY)


def _estimate_width(control: Select | Field, text: str, padding: int) -> int:
    """Return the pixels that a widget needs for its label and `text` on one line. A CJK character counts twice."""
    column_count = len(control.label.encode("gb18030")) + min(len(text.encode("gb18030", "replace")), 40)
    return CHARACTER_WIDTH * column_count + padding + (34 if control.tooltip else 12)


def _format_key(control_id: str) -> str:
    """Return the key of a control's widget. Streamlit gives the widget the CSS class `st-key-{key}`."""
    return "control-" + re.sub(r"\W", "-", control_id)


def _escape_markdown(text: str) -> str:
    """Streamlit reads labels as Markdown. The word joiner keeps a name from becoming an emoji, an icon or a link."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", re.sub(r"(?<=[:@])(?=\S)|(?<=www)", "\u2060", text))
