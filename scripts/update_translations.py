"""Bring the Chinese catalog up to date with the source: `python -m scripts.update_translations`.

It adds new messages to `messages.po`, removes unused ones, compiles `messages.mo`, extends the GIF font if the
catalog has a character that it lacks, and lists the messages that have no translation. Translate those in
`messages.po`, and run it again.
"""

import sys
from contextlib import redirect_stderr
from io import BytesIO, StringIO
from pathlib import Path

from babel.messages.catalog import Catalog, Message
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from fontTools.ttLib import TTFont

import roi_viz
from roi_viz.export.typesetting import FONT_PATH
from scripts import subset_font

PACKAGE_DIRECTORY = Path(roi_viz.__file__).parent
PO_PATH = PACKAGE_DIRECTORY / "i18n" / "zh" / "LC_MESSAGES" / "messages.po"
MO_PATH = PO_PATH.with_suffix(".mo")

# The functions that take a message, with its positions among their arguments, counted from 1.
KEYWORDS: dict[str, tuple[int, ...]] = {
    "gettext": (1,),
    "ngettext": (1, 2),
    "mark_message": (1,),
    "InputError": (1,),
    "MemoryBudgetError": (1,),
    "ModelRunError": (1,),
    "check_byte_count": (3,),
}


class UndatedCatalog(Catalog):
    """A catalog whose header has no dates, so that its files depend on the messages alone."""

    @property  # type: ignore[misc]
    def mime_headers(self) -> list[tuple[str, str]]:
        return [
            ("Language", "zh"),
            ("Plural-Forms", "nplurals=1; plural=0;"),
            ("MIME-Version", "1.0"),
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Transfer-Encoding", "8bit"),
        ]


def read_catalog() -> Catalog:
    with PO_PATH.open("rb") as file:
        return read_po(file, abort_invalid=True)


def merge_source_messages(previous: Catalog) -> Catalog:
    """Return the source's messages in the order of their files, with the translations and comments of `previous`."""
    catalog = UndatedCatalog("zh", header_comment=previous.header_comment, fuzzy=False)
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        location = path.relative_to(PACKAGE_DIRECTORY).as_posix()
        with redirect_stderr(StringIO()):  # Babel warns of any f-string in a call, even as a placeholder's value
            extracted = extract_from_file("python", path, KEYWORDS)
        for _, message_id, *_ in extracted:
            entry = previous.get(message_id)
            if not entry or entry.fuzzy or entry.pluralizable != isinstance(message_id, tuple):
                entry = Message(message_id)
            message = catalog.add(message_id, entry.string, [(location, 0)], user_comments=entry.user_comments)
            message.flags.clear()  # Babel takes "5% of" for a printf format
    return catalog


def format_po(catalog: Catalog) -> bytes:
    file = BytesIO()
    write_po(file, catalog, width=120, include_lineno=False)
    return file.getvalue()


def compile_mo(catalog: Catalog) -> bytes:
    file = BytesIO()
    write_mo(file, catalog)
    return file.getvalue()


def get_translation(message: Message) -> str:
    """Return the message's translation, or an empty string. Chinese has one plural form."""
    return (message.string[0] if isinstance(message.string, tuple | list) else message.string) or ""


def list_untranslated_messages(catalog: Catalog) -> list[Message]:
    return [message for message in catalog if message.id and not get_translation(message)]


def find_missing_glyphs(catalog: Catalog) -> set[str]:
    """Return the Chinese characters and punctuation marks of the translations that the GIF font lacks."""
    characters = {character for message in catalog for character in get_translation(message)}
    code_points = TTFont(FONT_PATH).getBestCmap()
    return {character for character in characters if character >= "\u3000" and ord(character) not in code_points}


def update_translations() -> int:
    """Rewrite the catalog's files, and return the exit status: 1 if a message has no translation."""
    catalog = merge_source_messages(read_catalog())
    PO_PATH.write_bytes(format_po(catalog))
    MO_PATH.write_bytes(compile_mo(catalog))
    if find_missing_glyphs(catalog):
        subset_font.write_subset(subset_font.DEFAULT_SOURCE)
    untranslated = list_untranslated_messages(catalog)
    for message in untranslated:
        print(f"{message.locations[0][0]}: {message.id!r}")
    print(f"{len(untranslated)} of {len(catalog)} messages have no translation in {PO_PATH}.")
    return int(bool(untranslated))


if __name__ == "__main__":
    sys.exit(update_translations())
