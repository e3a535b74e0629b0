"""Parsing of JSON and XML files in bounded memory."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

import msgspec
from defusedxml import ElementTree

from roi_viz.errors import InputError
from roi_viz.io.annotations.batches import ReadContext
from roi_viz.io.annotations.box_set import LOCATION_TEMPLATES, Message
from roi_viz.io.annotations.sources import SourceFile
from roi_viz.progress import raise_if_cancelled

type JsonObject = dict[str, Any]

CHUNK_LENGTH = 2**18
# Not JSON, but Python's json module writes them, and the results of a diverged detector hold them.
_NON_FINITE_NUMBER = re.compile(rb"(NaN|-?Infinity)(?=\s*[,\]}])")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_LINES_START = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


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


def decode_json(data: bytes | msgspec.Raw, schema: Any, file: SourceFile, location: object = "") -> Any:
    """Return `data` as the type `schema`. Fields that it does not name, such as polygons, are never built."""
    raise_if_cancelled()
    try:
        return msgspec.json.decode(data, type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        file.check_encoding()
        values = {"name": location or file.name, "reason": str(error)}
        if isinstance(error, msgspec.ValidationError):
            raise InputError("{name} is JSON, but not of the expected structure: {reason}.", **values) from error
        raise InputError("{name} is not valid JSON: {reason}.", **values) from error


def is_json_lines(file: SourceFile, data: bytes) -> bool:
    """Return whether a file that starts with `data` has one JSON object on each line."""
    return file.suffix in JSON_LINES_SUFFIXES or bool(_JSON_LINES_START.match(data, endpos=CHUNK_LENGTH))


def iterate_json_records(file: SourceFile, context: ReadContext, schema: Any = dict[str, Any]) -> Iterator[Any]:
    """Yield the items of a JSON array, the lines of JSON Lines, or the file's one object, as the type `schema`."""
    data = read_json_bytes(file)
    if data[:256].lstrip().startswith(b"["):
        yield from decode_records(decode_json(data, list[msgspec.Raw], file), schema, file, context)
    elif is_json_lines(file, data):
        for line_number, line in enumerate(re.finditer(rb"([^\r\n]*)(?:\r\n?|\n|$)", data), start=1):
            context.report_file_progress(line.start() / max(len(data), 1))
            if line[1].strip():
                location = Message(LOCATION_TEMPLATES["line"], {"file": file.name, "position": line_number})
                yield decode_json(line[1], schema, file, location)
    else:
        yield decode_json(data, schema, file)


def decode_records(
    records: Sequence[msgspec.Raw], schema: Any, file: SourceFile, context: ReadContext
) -> Iterator[Any]:
    """Yield each of `records` as the type `schema`, and report the progress."""
    for index, record in enumerate(records):
        context.report_file_progress(index / len(records))
        yield decode_json(record, schema, file)


def get_first_value(record: object, *keys: str) -> Any:
    """Return the first value of `keys` that is not null, or None. `record` may be any JSON value."""
    return (
        next((record[key] for key in keys if record.get(key) is not None), None) if isinstance(record, dict) else None
    )


def select_objects(value: object) -> list[JsonObject]:
    """Return the objects in a JSON array, or none for any other value."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def iterate_xml_children(file: SourceFile, context: ReadContext) -> Iterator[Element]:
    """Yield each child of the root element once it is complete, and then drop it."""
    builder = TreeBuilder()
    document = builder.start("document", {})  # gives access to the root while it is being parsed
    parser = ElementTree.XMLParser(target=builder)
    try:
        with file.open_text(file.read_declared_encoding()) as text:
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
