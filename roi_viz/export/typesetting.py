"""Text measurement, line breaking and drawing with the bundled font, which covers English and Chinese."""

import colorsys
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from PIL import ImageDraw, ImageFont

from roi_viz.arrays import Box
from roi_viz.scene.shapes import Labels
from roi_viz.scene.styles import parse_color
from roi_viz.scene.text import RichText, Span

type Line = Sequence[Span]

FONT_PATH = Path(__file__).parent / "fonts" / "NotoSansSC-Subset.otf"
LINE_HEIGHT = 1.4  # relative to the font size
FONT_WIDTH_ALLOWANCE = 1.25  # for text that the reader's own font draws, which may be wider than this one
_BOLD_STROKE_WIDTH = 0.35  # in pixels; the font has one weight
_MAX_LIGHTNESS = 0.36  # of colored text on white
# A line may break after a space or a CJK character, but not before closing punctuation.
_WORD = re.compile(r"[（“]*(?:[\u3400-\u9fff]|[^\s\u3400-\u9fff（“]+)[，。、；：）”]*\s*|\s+|.")


@lru_cache(maxsize=64)
def load_font(size: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_PATH, size, layout_engine=ImageFont.Layout.BASIC)


def measure_text(text: str, size: float) -> float:
    """Return the width of one line of `text`, in pixels."""
    return load_font(size).getlength(text)


def measure_label_box(labels: Labels, index: int, x: float, y: float) -> Box:
    """Return the pixels that label `index` covers when it is anchored at (`x`, `y`)."""
    width = measure_text(labels.texts[index], round(labels.size)) * 1.1
    left = x - width * {"left": 0, "center": 0.5, "right": 1}[labels.align]
    return left - 1, y - labels.size * 0.45, left + width + 1, y + labels.size * 0.5


def wrap_text(text: RichText, size: float, max_width: float) -> list[Line]:
    """Return `text` as lines of at most `max_width` pixels. Empty text has no lines."""
    lines: list[list[Span]] = []
    width = float("inf")
    for part in text if isinstance(text, tuple) else (text,):
        span = Span(part) if isinstance(part, str) else part
        for word in _split_words(span.text, size, max_width):
            if width + measure_text(word.rstrip(), size) > max_width:
                lines.append([])
                width = 0
            lines[-1].append(replace(span, text=word))
            width += measure_text(word, size)
    return [_merge_spans(line) for line in lines]


def draw_lines(draw: ImageDraw.ImageDraw, lines: Sequence[Line], x: float, y: float, size: float, color: str) -> None:
    """Draw `lines` on a white page with their top left corner at (`x`, `y`). `color` is that of plain text."""
    for index, line in enumerate(lines):
        left, middle = x, y + (index + 0.5) * size * LINE_HEIGHT
        for span in line:
            fill = _darken_color(span.color) if span.color else color
            stroke_width = _BOLD_STROKE_WIDTH * span.is_bold
            draw.text((left, middle), span.text, fill, load_font(size), "lm", stroke_width=stroke_width)
            left += measure_text(span.text, size)


def _split_words(text: str, size: float, max_width: float) -> Iterator[str]:
    """Yield the pieces between which a line may break: words, or the characters of a word that fits no line."""
    for word in _WORD.findall(re.sub(r"\s+", " ", text)):
        yield from word if measure_text(word.rstrip(), size) > max_width else [word]


def _merge_spans(words: Line) -> Line:
    """Join neighboring words of the same appearance, so that each run is drawn in one call."""
    runs = groupby(words, lambda word: replace(word, text=""))
    return [replace(appearance, text="".join(word.text for word in run)) for appearance, run in runs]


def _darken_color(color: str) -> str:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(component / 255 for component in parse_color(color)[:3]))
    components = colorsys.hls_to_rgb(hue, min(lightness, _MAX_LIGHTNESS), saturation)
    return "#" + bytes(round(component * 255) for component in components).hex()
