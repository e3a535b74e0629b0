"""Readers of typed answers. Each returns the numbers in the order that its question asks for."""

import re
import unicodedata
from itertools import batched

type Answer = tuple[float, ...]

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
# A dash after a digit is a range, as in "2-4", not a sign.
_SIGNED_NUMBER = re.compile(rf"(?<![\d.])-?{_NUMBER}", re.ASCII)
_CORNER_LABEL = re.compile(r"([xy])_?([12])(?!\d)")
_AXIS_LABEL = re.compile(r"(last|end|最后一?|末|结束|终止)?[ _]?(?:(row|行)|col|列)")


def parse_corners(text: str) -> Answer:
    """Read `1, 2, 5, 6` or, in any order, `x1=1, y1=2, x2=5, y2=6`."""
    text = _normalize_text(text)
    labels = [(corner, axis) for axis, corner in _CORNER_LABEL.findall(text)]
    numbers = _find_numbers(_CORNER_LABEL.sub(" ", text))
    if not labels:
        return numbers
    if not len(labels) == len(set(labels)) == len(numbers):
        return ()
    return tuple(number for _, number in sorted(zip(labels, numbers, strict=True)))


def parse_cell_ranges(text: str) -> Answer:
    """Read the first and last row and the first and last column.

    Accepts `0, 2, 3, 5`, `rows 0–2, columns 3–5` in either order, four labelled numbers, and `[0, 3) [3, 6)`.
    """
    text = re.sub(r"(?<=\d) *(-+|\.{2,}) *", " ", _normalize_text(text))
    text = re.sub(r"\[ *(\d+) *, *(\d{1,9}) *\)", lambda match: f" {match[1]} {int(match[2]) - 1} ", text)
    numbers = _find_numbers(text)
    labels = [(not row_word, bool(last_word)) for last_word, row_word in _AXIS_LABEL.findall(text)]
    if len(numbers) != 4 or len(labels) not in (2, 4):
        return numbers
    groups = batched(numbers, len(numbers) // len(labels), strict=True)
    ordered = sorted(zip(labels, groups, strict=True), key=lambda pair: pair[0])
    return tuple(number for _, group in ordered for number in group)


def parse_integer_answer(text: str) -> Answer:
    """Read one whole number, such as `5,376`, `P4`, `21 × 256 = 5376` or a square's `18×18 px`."""
    text = _extract_result(text)
    if re.fullmatch(r"\D*[1-9]\d{0,2}([,. '’]\d{3})+\D*", text):
        text = re.sub(r"(?<=\d)\D(?=\d)", "", text)
    return _find_numbers(re.sub(r"^(\d+) *[x×] *\1(?!\d)", r"\1", text))


def parse_decimal_answer(text: str) -> Answer:
    """Read one number, such as `12.25`, `12,25` or `49/4`."""
    text = re.sub(r"(?<=\d)[,。](?=\d)", ".", _extract_result(text))
    if (fraction := re.fullmatch(rf"(-?{_NUMBER}) *[/⁄] *({_NUMBER})", text, re.ASCII)) and float(fraction[2]):
        return (float(fraction[1]) / float(fraction[2]),)
    return _find_numbers(text)


def _normalize_text(text: str) -> str:
    """Return lowercase text in which full-width forms, subscripts and the minus sign are ASCII."""
    # NFKC would join a fraction or an exponent to the digits before it: "12¼" to "121⁄4".
    text = re.sub("(?=[¼-¾⅐-⅞²³])", " ", text)
    return unicodedata.normalize("NFKC", text).replace("−", "-").lower()


def _extract_result(text: str) -> str:
    """Return the text after the last equals sign or colon, or after "is"."""
    return re.split(r"[=≈:是为]|\bis\b", _normalize_text(text))[-1].strip()


def _find_numbers(text: str) -> Answer:
    return tuple(map(float, _SIGNED_NUMBER.findall(text)))
