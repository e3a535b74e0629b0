"""Conversion of link parameters from text, with an error for invalid text, and back."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from roi_viz import limits
from roi_viz.arrays import Box
from roi_viz.errors import InputError

_NUMBER = re.compile(r"[+-]?([0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][+-]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Codec[Value]:
    parse: Callable[[str], Value]
    format: Callable[[Value], str] = str


def create_choice_codec(choices: Collection[str]) -> Codec[str]:
    def parse_choice(text: str) -> str:
        if text not in choices:
            raise InputError("Choose one of: {choices}.", choices=", ".join(filter(None, choices)))
        return text

    return Codec(parse_choice)


def create_list_codec(item_codec: Codec[str], min_count: int = 0) -> Codec[tuple[str, ...]]:
    """Return a codec for comma-separated items, without duplicates."""

    def parse_list(text: str) -> tuple[str, ...]:
        items = tuple(dict.fromkeys(item_codec.parse(part.strip()) for part in text.split(",") if part))
        if len(items) < min_count:
            raise InputError("Choose at least {count}.", count=min_count)
        return items

    return Codec(parse_list, ",".join)


def create_integer_codec(low: int, high: int) -> Codec[int]:
    def parse_integer(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,10}", text.strip()) or not low <= int(text) <= high:
            raise InputError("Give a whole number from {low} to {high:,}.", low=low, high=high)
        return int(text)

    return Codec(parse_integer)


def create_pair_codec(low: int, high: int, separator: str) -> Codec[tuple[int, int]]:
    parse_integer = create_integer_codec(low, high).parse

    def parse_pair(text: str) -> tuple[int, int]:
        parts = re.split("[xX×,，]", text, maxsplit=2)
        if len(parts) != 2:
            raise InputError("Give two whole numbers, as in 7{separator}7.", separator=separator)
        return parse_integer(parts[0]), parse_integer(parts[1])

    return Codec(parse_pair, lambda pair: f"{pair[0]}{separator}{pair[1]}")


def create_optional_codec[Value](codec: Codec[Value]) -> Codec[Value | None]:
    """Return a codec that reads empty text as None."""
    return Codec(
        lambda text: codec.parse(text) if text.strip() else None,
        lambda value: "" if value is None else codec.format(value),
    )


def create_keyword_codec[Value](keywords: Collection[str], codec: Codec[Value]) -> Codec[Value | str]:
    """Return a codec that accepts `keywords` as well as the values of `codec`."""
    return Codec(
        lambda text: text if text in keywords else codec.parse(text),
        lambda value: value if isinstance(value, str) else codec.format(value),
    )


def create_text_codec(max_length: int) -> Codec[str]:
    def parse_text(text: str) -> str:
        if len(text) > max_length:
            raise InputError("Use at most {count:,} characters.", count=max_length)
        return text

    return Codec(parse_text)


def parse_number(text: str) -> float:
    if not _NUMBER.fullmatch(text.strip()) or abs(float(text)) > limits.MAX_PIXEL_COORDINATE:
        raise InputError("Use numbers within ±{limit:,.0f}, with a decimal point.", limit=limits.MAX_PIXEL_COORDINATE)
    return float(text) + 0.0  # adding 0.0 turns -0.0 into 0.0


def format_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def parse_box(text: str) -> Box:
    parts = re.split(r"[\s,;，]+", text.replace("−", "-").strip("()[] \t"), maxsplit=4)
    if len(parts) != 4:
        raise InputError("Give four numbers: x1, y1, x2, y2.")
    x1, y1, x2, y2 = map(parse_number, parts)
    return x1, y1, x2, y2


def format_box(box: Box) -> str:
    return ",".join(map(format_number, box))


def _parse_flag(text: str) -> bool:
    return create_choice_codec(("0", "1", "false", "true")).parse(text.lower()) in ("1", "true")


def _parse_upload_id(text: str) -> str:
    if not re.fullmatch("([0-9a-f]{16,64})?", text):
        raise InputError("Upload the file again.")
    return text


FLAG_CODEC = Codec(_parse_flag, lambda is_set: str(int(is_set)))
BOX_CODEC = Codec(parse_box, format_box)
GRID_CODEC = create_pair_codec(1, limits.MAX_APP_GRID, "x")
IMAGE_SIZE_CODEC = create_optional_codec(create_pair_codec(1, 10**6, "x"))
UPLOAD_ID_CODEC = Codec(_parse_upload_id)
