"""The sample images that come with the app."""

from dataclasses import dataclass

from roi_viz.arrays import Box, Size
from roi_viz.i18n import mark_message


@dataclass(frozen=True)
class Sample:
    title: str  # marked for translation
    size: Size
    box: Box  # the box that the sample opens with
    credit: str  # marked for translation
    object_boxes: tuple[tuple[str, Box], ...] = ()  # the photo's name and the box of each object, largest first


SAMPLES = {
    "scene": Sample(
        mark_message("Scene"), (600, 800), (30, 40, 200, 400), mark_message("Generated, with large and tiny objects")
    ),
    "cat": Sample(
        mark_message("Cat"), (300, 451), (120, 70, 360, 280), mark_message("Photo by Stefan van der Walt, CC0")
    ),
    "coffee": Sample(
        mark_message("Coffee"), (400, 600), (170, 15, 412, 305), mark_message("Photo by Rachel Michetti, CC0")
    ),
    "rocket": Sample(
        mark_message("Rocket"), (427, 640), (285, 120, 360, 410), mark_message("Photo by SpaceX, public domain")
    ),
    "objects": Sample(
        mark_message("Objects"),
        (600, 800),
        (436, 404, 582, 538),
        mark_message("Composed from photos by Rachel Michetti, Stefan van der Walt and SpaceX"),
        (
            ("cat", (412, 36, 760, 268)),
            ("coffee", (70, 322, 330, 561)),
            ("rocket", (56, 64, 168, 232)),
            ("coffee", (436, 404, 582, 538)),
            ("cat", (242, 118, 338, 182)),
            ("coffee", (672, 398, 726, 448)),
        ),
    ),
}
