"""A decoded image, as the models and the pages hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from roi_viz.arrays import Array, Box, Size
from roi_viz.i18n import gettext
from roi_viz.models.preprocessing import Resizing, resize_bilinear


class OriginalImage(Protocol):
    """The full-size image behind a reduced `SourceImage.pixels`."""

    @property
    def nbytes(self) -> int: ...

    def resize_pixels(self, size: Size, scaled_size: tuple[float, float]) -> Array:
        """Return `resize_pixels(full-size pixels, size, scaled_size)`."""


@dataclass(frozen=True)
class ImageNote:
    """A sentence on how an image's samples became 8-bit RGB. `str` translates it."""

    template: str
    values: Mapping[str, object] = field(default_factory=dict)

    def __str__(self) -> str:
        return gettext(self.template).format(**self.values)


@dataclass(frozen=True, eq=False)
class SourceImage:
    pixels: Array = field(repr=False)  # h×w×3 uint8, for display; a reduced copy if there is an `original`
    size: Size  # boxes are in these pixels
    key: str  # identifies the content
    original: OriginalImage | None = field(default=None, repr=False)
    notes: tuple[ImageNote, ...] = field(default=(), repr=False)
    bands: Array | None = field(
        default=None, repr=False
    )  # h×w×4 uint8 if there is alpha or a fourth band, not composited

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.pixels, self.original, self.bands) if part is not None)

    def resize_pixels(self, resizing: Resizing) -> Array:
        """Return the full-size image resized to `resizing.size`, as 3×h×w float32 from 0 to 255."""
        scaled_size = self.size[0] * resizing.y_factor, self.size[1] * resizing.x_factor
        if self.original:
            return self.original.resize_pixels(resizing.size, scaled_size)
        return resize_pixels(self.pixels, resizing.size, scaled_size)

    def resize_four_bands(self, resizing: Resizing) -> Array:
        """As `resize_pixels`, but 4×h×w. Without a fourth band, the last plane is an opaque alpha channel."""
        if self.bands is None:
            return np.pad(self.resize_pixels(resizing), ((0, 1), (0, 0), (0, 0)), constant_values=255)
        scaled_size = self.size[0] * resizing.y_factor, self.size[1] * resizing.x_factor
        return resize_pixels(self.bands, resizing.size, scaled_size)


def resize_pixels(pixels: Array, size: Size, scaled_size: tuple[float, float] | None = None) -> Array:
    """Resize bilinearly, without antialiasing.

    Args:
        pixels: H×W×C.
        size: the output's height and width.
        scaled_size: `size` before it was rounded, if the samples are spaced by that, as in Faster R-CNN.

    Returns:
        C×h×w float32, in the range of `pixels`.
    """
    source_size = pixels.shape[0], pixels.shape[1]
    if source_size == size == (scaled_size or size):
        return pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    return resize_bilinear(
        lambda start, stop: pixels[start:stop], source_size, size, scaled_size or size, pixels.shape[2]
    )


def warp_box(image: SourceImage, box: Box, size: Size = (224, 224)) -> Array:
    """Crop the whole pixels of `image.pixels` that `box` touches, at least one, and resize them to `size`.

    Returns:
        3×h×w float32 from 0 to 255.
    """
    lengths = np.array(image.pixels.shape[1::-1])
    corners = np.reshape(box, (2, 2)) * lengths / image.size[::-1]
    x1, y1 = start = np.floor(corners[0]).clip(0, lengths - 1).astype(int)
    x2, y2 = np.ceil(corners[1]).clip(start + 1, lengths).astype(int)
    return resize_pixels(image.pixels[y1:y2, x1:x2], size)


def fit_size(size: Size, max_side: int) -> Size:
    """Return `size` reduced in proportion so that its longer side is at most `max_side`."""
    factor = min(max_side / max(size), 1)
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)
