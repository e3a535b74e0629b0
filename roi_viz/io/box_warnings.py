"""A warning for a box that cannot be pixel corners on its image."""

import warnings
from pathlib import Path

from roi_viz.arrays import Box, Size
from roi_viz.i18n import gettext

NORMALIZED_OVERSHOOT = 0.05  # a detector's normalized boxes can reach past the image
PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


def warn_about_box(box: Box, image_size: Size, canvas_size: Size | None = None) -> None:
    """Issue a `UserWarning` that names the likely cause if `box` is normalized, reversed or off the image.

    Args:
        canvas_size: the size of the image for which the box was made, if the box declares it.
    """
    (x1, y1, x2, y2), (height, width) = box, image_size
    suggestion = box
    if min(image_size) > 1 and any(box) and all(-NORMALIZED_OVERSHOOT <= x <= 1 + NORMALIZED_OVERSHOOT for x in box):
        suggestion = x1 * width, y1 * height, x2 * width, y2 * height
        template = gettext("box={box} lies within one pixel, so it is probably normalized. In pixels it is {other}.")
        if x2 < x1 or y2 < y1:
            suggestion = (x1 - x2 / 2) * width, (y1 - y2 / 2) * height, (x1 + x2 / 2) * width, (y1 + y2 / 2) * height
            template = gettext(
                "box={box} lies within one pixel and is reversed, so it is probably YOLO's normalized center, width "
                "and height. As corners in pixels it is {other}."
            )
    elif x2 < x1 or y2 < y1:
        suggestion = x1, y1, x1 + x2, y1 + y2
        template = gettext(
            "box={box} is reversed: x2 < x1 or y2 < y1. If it is x, y, width, height, pass the corners {other}; "
            "otherwise swap its corners."
        )
    elif x2 < 0 or y2 < 0 or x1 >= width or y1 >= height or x1 < x2 == 0 or y1 < y2 == 0:
        template = gettext(
            "box={box} lies outside the image, which is {width} wide and {height} high. It probably belongs to "
            "another image, or to another size of this one."
        )
        if min(box) >= 0 and y2 <= width and x2 <= height:
            suggestion = y1, x1, y2, x2
            template = gettext(
                "box={box} lies outside the image, which is {width} wide and {height} high. It is probably in the "
                "order y1, x1, y2, x2: pass {other}."
            )
    elif canvas_size is not None and tuple(canvas_size) != image_size:
        template = gettext(
            "box={box} has canvas_size={canvas_size}, but the image is {width} wide and {height} high. "
            "Resize the box with its image."
        )
    else:
        return
    box_text, other_text = ("({:g}, {:g}, {:g}, {:g})".format(*corners) for corners in (box, suggestion))
    message = template.format(box=box_text, other=other_text, width=width, height=height, canvas_size=canvas_size)
    warnings.warn(message, UserWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
