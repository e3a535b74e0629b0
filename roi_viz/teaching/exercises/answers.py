"""Readers of typed answers. Each returns the numbers in the order that its question asks for."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import batched

type Answer = tuple[float, ...]

LETTERS = "ABCDE"  # the names of the boxes to select from

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
# A dash after a digit is a range, as in "2-4", not a sign.
_SIGNED_NUMBER = re.compile(rf"(?<![\d.])-?{_NUMBER}", re.ASCII)
_DECIMAL_COMMA = re.compile(r"(?<=\d)[,。](?=\d)")
_CORNER_LABEL = re.compile(r"([xy])_?([12])(?!\d)")
_DELTA_LABEL = re.compile(r"[dtδ]_?([xywh])")
_DELTA_TERM = re.compile(rf"(- *)?(?:(ln|log)[ (]*)?(-?{_NUMBER})(?: *[/⁄] *({_NUMBER}))?", re.ASCII)
_AXIS_LABEL = re.compile(r"(last|end|最后一?|末|结束|终止)?[ _]?(?:(row|行)|col|列)")


def parse_corners(text: str) -> Answer:
    """Read `1, 2, 5, 6` or, in any order, `x1=1, y1=2, x2=5, y2=6`."""
    text = _normalize_text(text)
    labels = [(corner, axis) for axis, corner in _CORNER_LABEL.findall(text)]
    return _sort_by_label(_find_numbers(_CORNER_LABEL.sub(" ", text)), labels)


def parse_deltas(text: str) -> Answer:
    """Read `0.25, -0.5, 0.69, 0` or, in any order, `dx=1/4, dy=-1/2, dw=ln 2, dh=0`. Decimal commas are accepted."""
    text = re.sub("[–—]", "-", _normalize_text(text))
    labels = ["xywh".index(axis) for axis in _DELTA_LABEL.findall(text)]
    terms = _DELTA_TERM.findall(text)
    if len(terms) > 4:
        terms = _DELTA_TERM.findall(_DECIMAL_COMMA.sub(".", text))
    numbers = []
    for sign, logarithm, numerator, denominator in terms:
        divisor = float(denominator or 1)
        if not divisor or (logarithm and float(numerator) / divisor <= 0):
            return ()
        value = float(numerator) / divisor
        numbers.append((-1 if sign else 1) * (math.log(value) if logarithm else value))
    return _sort_by_label(tuple(numbers), labels)


def parse_letters(text: str) -> Answer:
    """Read `A, C, D`, `dca` or `keep A and C` as 1 or 0 for each of `LETTERS`. Any other word makes it unreadable."""
    text = _normalize_text(text)
    letters = re.sub(r"\b(and|box|boxes|keeps?|kept|nms)\b|保留|[和与及框]|[\s,;.:、。(){}\[\]&+']", "", text).upper()
    if not letters or not set(letters) <= set(LETTERS):
        return ()
    return tuple(float(letter in letters) for letter in LETTERS)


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
    text = _DECIMAL_COMMA.sub(".", _extract_result(text))
    if (fraction := re.fullmatch(rf"(-?{_NUMBER}) *[/⁄] *({_NUMBER})", text, re.ASCII)) and float(fraction[2]):
        return (float(fraction[1]) / float(fraction[2]),)
    return _find_numbers(text)


def parse_ratio_answer(text: str) -> Answer:
    """Read one number, such as `0.25`, `1/4` or `25%`."""
    divisor = 100 if "%" in _extract_result(text) else 1
    return tuple(number / divisor for number in parse_decimal_answer(text))


def _sort_by_label(numbers: Answer, labels: Sequence[int] | Sequence[tuple[str, str]]) -> Answer:
    """Return `numbers` in the order of their `labels`, if there are any. Each number then needs a label of its own."""
    if not labels:
        return numbers
    if not len(labels) == len(set(labels)) == len(numbers):
        return ()
    return tuple(number for _, number in sorted(zip(labels, numbers, strict=True)))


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
