"""The shapes of the drawn objects, in the pixels of the sample image `scene`. Later shapes cover earlier ones."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Polygon:
    color: str
    coordinates: tuple[float, ...]  # x, y of each vertex


@dataclass(frozen=True)
class Circle:
    color: str
    x: float
    y: float
    radius: float


type Shape = Polygon | Circle


def create_rectangle(color: str, x1: float, y1: float, x2: float, y2: float) -> Polygon:
    return Polygon(color, (x1, y1, x2, y1, x2, y2, x1, y2))


def create_bird(x: float, y: float) -> Polygon:
    return Polygon("#14171c", (x - 7, y - 4, x, y, x + 7, y - 4, x, y + 4))


def _create_tower_band(index: int) -> Polygon:
    y, top, bottom = 150 + 50 * index, 40 + 8 * index, 48 + 8 * index
    color = "#c8322b" if index % 2 else "#f7f4ec"
    return Polygon(color, (115 - top, y, 115 + top, y, 115 + bottom, y + 50, 115 - bottom, y + 50))


SKY_COLORS = ("#27548f", "#8fc1e8")  # at the top and at the bottom
GRASS_COLOR = "#3f7d3c"
SUN = (Circle("#ffe066", 680, 95, 52),)
CLOUD = tuple(Circle("#eef3f8", *circle) for circle in ((370, 105, 26), (408, 90, 36), (448, 107, 25)))
ROAD = (
    create_rectangle("#3a3d44", 0, 490, 800, 560),
    *(create_rectangle("#e8e8e8", x, 523, x + 44, 527) for x in range(20, 800, 90)),
)
BALL = (Circle("#ff5a36", 585, 462, 7),)

OBJECT_SHAPES: dict[str, tuple[Shape, ...]] = {
    "lighthouse": (
        *map(_create_tower_band, range(5)),
        create_rectangle("#20232a", 60, 138, 170, 150),
        create_rectangle("#ffe9a0", 86, 92, 144, 138),
        Polygon("#c8322b", (72, 92, 115, 42, 158, 92)),
        create_rectangle("#20232a", 101, 356, 129, 400),
    ),
    "house": (
        create_rectangle("#e9cf9f", 320, 300, 520, 440),
        Polygon("#8c3b2e", (296, 300, 420, 205, 544, 300)),
        create_rectangle("#4a2e1f", 400, 365, 440, 440),
        *(create_rectangle("#23405f", x, 325, x + 38, 363) for x in (340, 464)),
    ),
    "tree": (
        create_rectangle("#5a3b22", 660, 340, 688, 455),
        *(Circle("#1d5428", *circle) for circle in ((674, 270, 62), (630, 315, 44), (718, 315, 44))),
    ),
    "car": (
        create_rectangle("#f2b807", 220, 500, 330, 530),
        Polygon("#f2b807", (240, 500, 255, 478, 298, 478, 314, 500)),
        *(Circle("#101010", x, 532, 12) for x in (244, 306)),
    ),
}
