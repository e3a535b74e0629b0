"""Controls. Each holds the link parameters that it sets; the viewer sends those and draws the next scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from roi_viz.scene.rasters import Raster
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Changes


@dataclass(frozen=True, eq=False)
class Button:
    id: str
    label: str
    changes: Changes | None = None
    command: tuple[str, str] | None = None  # a server action and its argument: ("download_weights", "resnet18")
    appearance: Literal["default", "primary", "link"] = "default"
    is_pressed: bool | None = None  # None unless it is a toggle or one of a set
    is_disabled: bool = False
    tooltip: str = ""
    swatch: Style | None = None
    thumbnail: Raster | None = None


@dataclass(frozen=True)
class Option:
    value: str
    label: str
    changes: Changes | None = None  # by default, the control's parameter is set to `value`
    tooltip: str = ""


@dataclass(frozen=True, eq=False)
class Select:
    id: str  # the link parameter
    label: str
    value: str
    options: Sequence[Option]
    appearance: Literal["menu", "segments", "tabs"] = "menu"
    tooltip: str = ""
    is_label_hidden: bool = False


@dataclass(frozen=True, eq=False)
class Field:
    """Sends its text on Enter or when it loses focus; with a `submit_label`, on Enter or from that button."""

    id: str  # the link parameter, or `parameter:key` for one part of it (see `Parameter.edit`)
    label: str
    value: str
    kind: Literal["text", "number", "multiline"] = "text"
    width: int = 12  # in characters
    bounds: tuple[float, float] | None = None  # of a number
    placeholder: str = ""
    submit_label: str = ""
    tooltip: str = ""
    is_label_hidden: bool = False


@dataclass(frozen=True, eq=False)
class Slider:
    id: str  # the link parameter
    label: str
    value: float
    bounds: tuple[float, float]
    step: float = 1
    play_interval_ms: int = 0  # adds Play and Step buttons


@dataclass(frozen=True)
class UploadedFile:
    upload_id: str
    name: str
    removal_changes: Changes


@dataclass(frozen=True, eq=False)
class Upload:
    id: str  # the kind: image, features or annotations
    label: str
    accept: str = ""
    is_multiple: bool = False
    files: Sequence[UploadedFile] = ()  # listed with a button that removes each
    tooltip: str = ""


@dataclass(frozen=True, eq=False)
class Download:
    """Offers the current state's file from the exporter that `id` names. Only the chrome can hold one."""

    id: str
    label: str
    is_inline: bool = False  # display the file's text, with a button that copies it


@dataclass(frozen=True, eq=False)
class ShareLink:
    """Displays the address, with a button that copies it."""

    id: str


type Control = Button | Select | Field | Slider | Upload | Download | ShareLink
