"""The messages between the viewer and its host. Every transport carries them as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from roi_viz.pages.inputs import InputRequest
from roi_viz.pages.page import Point
from roi_viz.scene.blocks import Group
from roi_viz.scene.controls import Select
from roi_viz.scene.figures import Figure
from roi_viz.scene.text import Span


@dataclass(frozen=True)
class FrameRequest:
    """A state, and one action of the user on it."""

    query: str  # the URL's query string
    changes: dict[str, str] = field(default_factory=dict)
    point: Point | None = None
    attached_upload: str = ""  # the id of an upload that has just finished
    command: tuple[str, str] | None = None  # `Button.command`; the host runs it before it builds the frame
    is_preview: bool = False  # a drag or a hover, whose state does not enter the history
    should_wait: bool = False  # the host may delay its reply until pending inputs are ready
    is_link: bool = False  # the query was just opened, so values that get adjusted are reported
    held_uploads: tuple[str, ...] = ()  # the ids of the uploads that the browser tab has kept
    browser_language: str = "en"
    token: str = ""  # identifies the browser tab


@dataclass(frozen=True, eq=False)
class Chrome:
    """Everything around the scene. Previews leave it out."""

    language: str
    title: str
    english_title: str  # of the page and the tab, if they are shown in translation
    navigation: Select | None
    actions: Group
    headline: tuple[str | Span, ...]  # a sentence in bold, and a hint
    tabs: Select | None
    toolbar: Group
    focus: str  # the id of the panel that gets the keyboard focus
    is_presenting: bool
    messages: Mapping[str, str]  # the viewer's own texts, translated


@dataclass(frozen=True, eq=False)
class Frame:
    query: str  # the resulting state, in canonical form
    body: Group
    chrome: Chrome | None = None
    lesson_card: Group | None = None
    figures: Mapping[str, Figure] = field(default_factory=dict)  # of the panels, by id; previews leave them out
    subject: str = ""  # identifies the view, the image and the box; a zoom ends when it changes
    notices: Sequence[str] = ()  # about this request, such as a rejected value; shown until the next action
    status: Sequence[str] = ()  # about the state, such as a missing upload; shown while it holds
    is_rejected: bool = False  # a change was invalid
    is_pending: bool = False  # the viewer asks again, with `should_wait`
    is_placeholder: bool = False  # a required input is pending, and `body` stands in for the scene
    missing_uploads: Sequence[str] = ()  # held by the tab but not by the server; the viewer sends them again


@dataclass(frozen=True, eq=False)
class FrameResult:
    frame: Frame
    requests: Sequence[InputRequest[Any]]  # what the frame displays or waits for
