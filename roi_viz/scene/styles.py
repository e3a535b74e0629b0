"""Colors and line styles. An object keeps its style on every page, and in the text that names it."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from roi_viz.arrays import Array

type Colormap = tuple[str, ...]  # evenly spaced color stops


@dataclass(frozen=True)
class Style:
    color: str
    width: float = 2  # in CSS pixels; 0 for no outline
    dash: Literal["solid", "dash", "dot"] = "solid"
    fill_opacity: float = 0
    is_hatched: bool = False  # so that color is never the only cue
    symbol: Literal["circle", "diamond", "ring"] = "circle"
    has_halo: bool = True  # a dark edge keeps it visible on any background


# Okabe and Ito's color-blind-safe hues, brightened to contrast with the halo.
YELLOW, SKY, ORANGE, PINK, GREEN, GRAY = "#ffd92e", "#56c1ff", "#ff7a2e", "#ff5fc4", "#2be0a8", "#a3a9b5"
WHITE, BLACK = "#ffffff", "#111111"
HALO_COLOR = "#080a14b8"
HALO_WIDTH = 1.6  # added to a line's width
DASH_PATTERNS = {"solid": (), "dash": (4, 2.5), "dot": (1, 1.5)}  # lengths of stroke and gap, in line widths
HATCH_SPACING = 7  # in pixels
SERIES_COLORS = (
    *("#2f8fd6", "#e07b00", "#00a070", "#cc6fae", "#8c8c8c"),
    *("#8a6fe8", "#d14b4b", "#a39a00", "#00a5b5", "#a5714a"),
)

BOX = Style(YELLOW)
FOOTPRINT = Style(SKY, 2.5)
BINS = Style("#ffffffb0", 0.9, has_halo=False)
CELL_GRID = Style("#00000055", 0.6, has_halo=False)
OVERLAP = Style(SKY, 0, fill_opacity=0.3, is_hatched=True)
ARGMAX = Style(WHITE)
SAMPLES = Style(WHITE, symbol="diamond")
SELECTED_BIN = Style(PINK, 3)
SELECTED_SAMPLE = Style(ORANGE, symbol="diamond")
CELLS_READ = Style(ORANGE, 2)
RECEPTIVE_FIELD = Style(GREEN, dash="dot")
CELL = Style(WHITE, 1.5)
LOST = Style(ORANGE, 0, fill_opacity=0.55, is_hatched=True)
GAINED = Style(GREEN, 0, fill_opacity=0.45)
SHIFT = Style(WHITE, 1.3)
PADDING = Style(GRAY, 0, fill_opacity=0.35, is_hatched=True)
PROPOSALS = Style(WHITE, 1)
SECOND_BOX = Style(GREEN, 3, dash="dash")
SECOND_REGION = Style(ORANGE, 4, dash="dash")

# Viridis without its yellow end, which would hide the box.
VALUE_COLORMAP: Colormap = ("#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39")
DIFFERENCE_COLORMAP: Colormap = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
DENSITY_COLORMAP: Colormap = ("#000004", "#57106e", "#bc3754", "#f98e09", "#fcffa4")


def parse_color(color: str) -> tuple[int, ...]:
    """Return the components of `#rrggbb` or `#rrggbbaa`, each 0 to 255."""
    return tuple(bytes.fromhex(color[1:]))


@cache
def build_palette(colormap: Colormap) -> Array:
    """Return the colormap as a 256×3 uint8 lookup table."""
    stops = np.array([parse_color(color) for color in colormap])
    positions = np.linspace(0, len(colormap) - 1, 256)
    components = [np.interp(positions, range(len(colormap)), component) for component in stops.T]
    return np.column_stack(components).round().astype(np.uint8)
