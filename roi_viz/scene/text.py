"""Rich text as data. Renderers never parse it as markup, so a user's text stays text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

type Changes = Mapping[str, str]  # link parameters to set, by name


@dataclass(frozen=True)
class Span:
    text: str
    is_bold: bool = False
    is_italic: bool = False
    color: str = ""  # a style's color; the renderer adjusts its lightness to the theme
    tooltip: str = ""
    changes: Changes | None = None  # makes the span a link


type RichText = str | Span | tuple[str | Span, ...]

_TAG = re.compile(r"<(\w+)>(.*?)</\1>", re.DOTALL)
_BUILT_IN_TAGS = {"b": Span("", is_bold=True), "i": Span("", is_italic=True)}


def format_text(template: str, /, **values: object) -> tuple[str | Span, ...]:
    """Fill in a translated template.

    Args:
        template: text with `{named}` placeholders and tags that do not nest: `<b>`, `<i>`, or `<name>`.
        values: the placeholders' values, and for each tag `<name>` a `Span` that gives its appearance.

    Example:
        `format_text(gettext("<bin>Bin {number}</bin> is <b>{value:.1f}</b>."), bin=highlight_color(PINK), …)`
    """
    parts: list[str | Span] = []
    for tag, text in _split_tags(template):
        appearance = _BUILT_IN_TAGS.get(tag) or values.get(tag)
        filled = text.format_map(values)
        parts.append(replace(appearance, text=filled) if isinstance(appearance, Span) else filled)
    return tuple(parts)


def highlight_color(color: str, tooltip: str = "") -> Span:
    """Return the appearance of words that name an object drawn in `color`."""
    return Span("", is_bold=True, color=color, tooltip=tooltip)


def flatten_text(text: RichText) -> str:
    """Return the characters of `text` without their appearance."""
    parts = text if isinstance(text, tuple) else (text,)
    return "".join(part if isinstance(part, str) else part.text for part in parts)


@lru_cache(maxsize=1024)
def _split_tags(template: str) -> tuple[tuple[str, str], ...]:
    """Return the template as (tag, text) pairs. The tag of untagged text is empty."""
    tokens = ["", *_TAG.split(template)]
    segments = [tuple(tokens[:2])]
    for index in range(2, len(tokens), 3):
        segments += [(tokens[index], tokens[index + 1]), ("", tokens[index + 2])]
    return tuple((tag, text) for tag, text in segments if text)
