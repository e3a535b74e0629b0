"""Message translation. The language is a context variable, so each request has its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import NullTranslations, translation
from pathlib import Path

LANGUAGES = {"en": "English", "zh": "中文"}

_current_language = ContextVar("language", default="en")


@contextmanager
def use_language(language: str) -> Iterator[None]:
    """Translate messages into `language`, a key of `LANGUAGES`, inside the `with` block."""
    with _current_language.set(language):
        yield


def get_language() -> str:
    return _current_language.get()


def gettext(message: str) -> str:
    """Return the translation of `message`, a whole sentence or label with `{named}` placeholders."""
    return _load_catalog(get_language()).gettext(message) if message else ""


def ngettext(singular: str, plural: str, count: int) -> str:
    """Return the translation of the form of a message that `count` selects."""
    return _load_catalog(get_language()).ngettext(singular, plural, count)


def mark_message(message: str) -> str:
    """Mark a constant for extraction. The code that displays it passes it to `gettext`."""
    return message


@cache
def _load_catalog(language: str) -> NullTranslations:
    return translation("messages", Path(__file__).parent, [language], fallback=True)
