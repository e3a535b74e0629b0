"""Parsing of JSON and XML files in bounded memory."""

import codecs
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

import msgspec
from defusedxml import ElementTree

from roi_viz.errors import InputError
from roi_viz.io.annotations.batches import ReadContext
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.progress import raise_if_cancelled

CHUNK_LENGTH = 2**18
# Not JSON, but Python's json module writes them, and the results of a diverged detector hold them.
_NON_FINITE_NUMBER = re.compile(rb"(NaN|-?Infinity)(?=\s*[,\]}])")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")


def read_json_bytes(file: SourceFile) -> bytes:
    """Return the file as UTF-8 without a byte order mark, with null for non-finite numbers."""
    data = file.read_bytes()
    if file.get_encoding(data[:4]) != "utf-8":
        with file.open_text() as text:
            data = b"".join(chunk.encode() for chunk in iter(lambda: text.read(CHUNK_LENGTH), ""))
    if any(b"NaN" in chunk or b"Infinity" in chunk for chunk in iterate_chunks(data)):
        data = b"".join(_NON_FINITE_NUMBER.sub(b"null", chunk) for chunk in iterate_chunks(data))
    return data.removeprefix(codecs.BOM_UTF8)


def count_occurrences(data: bytes, marker: bytes) -> int:
    """Return `data.count(marker)` for a `marker` without a comma, one chunk at a time."""
    return sum(chunk.count(marker) for chunk in iterate_chunks(data))


def iterate_chunks(data: bytes) -> Iterator[bytes]:
    """Yield `data` in chunks that end after a comma. One scan of a whole file would hold the GIL for up to seconds."""
    start = 0
    while start < len(data):
        raise_if_cancelled()
        stop = data.find(b",", start + CHUNK_LENGTH) + 1 or len(data)
        yield data[start:stop]
        start = stop


def decode_json(data: bytes | msgspec.Raw, schema: Any, file: SourceFile, format_title: str) -> Any:
    """Return `data` as the type `schema`. Fields that it does not name, such as polygons, are never built."""
    raise_if_cancelled()
    try:
        return msgspec.json.decode(data, type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        file.check_encoding()
        raise InputError(
            "{name} is not valid {format}: {reason}. Export it again.",
            name=file.name,
            format=format_title,
            reason=str(error),
        ) from error


def iterate_xml_children(file: SourceFile, context: ReadContext) -> Iterator[Element]:
    """Yield each child of the root element once it is complete, and then drop it."""
    declaration = _DECLARED_ENCODING.match(file.read_bytes(256))
    declared_encoding = declaration[1].decode().lower() if declaration else ""
    builder = TreeBuilder()
    document = builder.start("document", {})  # gives access to the root while it is being parsed
    parser = ElementTree.XMLParser(target=builder)
    try:
        # A declaration that is readable as ASCII cannot be in UTF-16, although .NET writes such files.
        with file.open_text(None if declared_encoding.startswith("utf") else declared_encoding) as text:
            chunk = text.read(CHUNK_LENGTH).lstrip()
            while chunk:
                parser.feed(chunk)
                context.report_file_progress(text.buffer.tell() / file.byte_count)
                if (chunk := text.read(CHUNK_LENGTH)) and len(document):
                    yield from document[0][:-1]
                    del document[0][:-1]
        parser.close()
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError, IndexError) as error:
        raise InputError(
            "{name} is not readable XML: {reason}. Export it again.", name=file.name, reason=str(error)
        ) from error
    yield from document[0]


def get_local_tag(element: Element) -> str:
    """Return the element's tag without its namespace."""
    return element.tag.rpartition("}")[2]


def collect_child_texts(element: Element) -> dict[str, str]:
    """Return the stripped text of each child, by local tag."""
    return {get_local_tag(child): (child.text or "").strip() for child in element}
