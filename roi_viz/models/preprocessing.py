"""How a detector resizes, normalizes and pads an image, and scales its boxes, before the backbone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Box, Size
from roi_viz.errors import InputError, get_choice


@dataclass(frozen=True)
class ResizeRule:
    """Scales the short side to `short_side`, unless the long side would then exceed `max_long_side`."""

    short_side: int | None  # None keeps the size
    max_long_side: int = 0
    # Of the resized sizes, whose ratios then scale the boxes. None is Faster R-CNN's one factor for both axes.
    rounding: Literal["down", "nearest"] | None = None
    size_divisor: int = 1  # the input is padded at the right and bottom to a multiple of this

    def resize_sizes(self, sizes: Array) -> tuple[Array, Array]:
        """Return the resized sizes, before padding, and the factors for boxes. All are …×2, height first."""
        if self.short_side is None:
            return sizes, np.ones(sizes.shape)
        short_factor = self.short_side / sizes.min(axis=-1, keepdims=True)
        long_sides = sizes.max(axis=-1, keepdims=True)
        long_factor = self.max_long_side / long_sides
        if self.rounding:
            scaled = sizes * np.minimum(short_factor, long_factor)
            resized = np.maximum(np.floor(scaled + 0.5 if self.rounding == "nearest" else scaled), 1)
            return resized, resized / sizes
        factor = np.where(np.round(short_factor * long_sides) > self.max_long_side, long_factor, short_factor)
        return np.maximum(np.round(sizes * factor), 1), np.broadcast_to(factor, sizes.shape)

    def pad_sizes(self, sizes: Array) -> Array:
        return np.asarray(np.ceil(sizes / self.size_divisor) * self.size_divisor)


RESIZE_RULES = {
    "faster_rcnn": ResizeRule(600, 1000),
    "torchvision": ResizeRule(800, 1333, "down", size_divisor=32),
    "detectron2": ResizeRule(800, 1333, "nearest", size_divisor=32),
    "none": ResizeRule(None),
}
DEFAULT_RESIZE_RULE = "faster_rcnn"

# A pair (short side, maximum long side) is torchvision's rule with that `min_size` and `max_size`.
type ResizeRuleLike = str | tuple[int, int] | ResizeRule


@dataclass(frozen=True)
class Resizing:
    """The geometry of one image's network input."""

    size: Size  # of the resized image
    padded_size: Size  # of the network input
    y_factor: float
    x_factor: float
    padding_value: int | None = field(default=None, repr=False)  # from 0 to 255; None is zero after normalization

    @property
    def factors(self) -> Array:
        """The multipliers of x1, y1, x2, y2."""
        return np.array([self.x_factor, self.y_factor] * 2)

    def scale_box(self, box: Box) -> Box:
        """Return `box`, which is in image pixels, in network-input pixels."""
        x1, y1, x2, y2 = box
        return x1 * self.x_factor, y1 * self.y_factor, x2 * self.x_factor, y2 * self.y_factor


@dataclass(frozen=True)
class Normalization:
    """The network receives `(pixel / 255 - mean) / std`, for red, green, blue and perhaps a fourth channel."""

    mean: tuple[float, ...] = (0, 0, 0)
    std: tuple[float, ...] = (1, 1, 1)

    def normalize_pixels(self, pixels: Array) -> Array:
        """Return the float32 network input for C×H×W `pixels` from 0 to 255.

        Gray, and a fourth channel without values of its own, get the average of the three colors' values.
        """
        channels = slice(-1, None) if len(pixels) == 1 else slice(len(pixels))
        mean, std = (
            255 * np.array([*values, np.mean(values)], np.float32)[channels, None, None]
            for values in (self.mean, self.std)
        )
        normalized: Array = np.subtract(pixels, mean, dtype=np.float32)
        normalized /= std
        return normalized


LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow and OpenCV
IMAGENET_NORMALIZATION = Normalization((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class ResizableImage(Protocol):
    """What a model needs of an image; `roi_viz.io.source_image.SourceImage` implements it."""

    @property
    def size(self) -> Size: ...

    @property
    def key(self) -> str: ...

    def resize_pixels(self, resizing: Resizing) -> Array: ...

    def resize_four_bands(self, resizing: Resizing) -> Array: ...


def get_resize_rule(rule: ResizeRuleLike) -> ResizeRule:
    if isinstance(rule, ResizeRule):
        return rule
    if isinstance(rule, tuple) and len(rule) == 2 and all(isinstance(side, int) and side > 0 for side in rule):
        return ResizeRule(*rule, "down", size_divisor=32)
    return get_choice(RESIZE_RULES, rule, "resize rule")


def compute_input_sizes(sizes: Array, rule: ResizeRuleLike) -> tuple[Array, Array]:
    """Apply a resize rule to many images.

    Args:
        sizes: K×2 heights and widths.

    Returns:
        The K×2 sizes of the padded network inputs, as integers, and the K×2 factors for y and x.
    """
    resize_rule = get_resize_rule(rule)
    resized, factors = resize_rule.resize_sizes(np.asarray(sizes, np.float64))
    return resize_rule.pad_sizes(resized).astype(np.int64), factors


def compute_resizing(size: Size, rule: ResizeRuleLike, max_side: float = limits.MAX_INPUT_SIDE) -> Resizing:
    """Apply a resize rule to an image of `size`, or raise `InputError` if a side would exceed `max_side`."""
    resize_rule = get_resize_rule(rule)
    resized, factors = resize_rule.resize_sizes(np.array(size, np.float64))
    height, width = map(int, resize_rule.pad_sizes(resized))
    if max(height, width) > max_side:
        raise InputError(
            "The network input would be {height}×{width} pixels; the limit is {limit:,} a side. "
            "Choose the resize rule faster_rcnn or torchvision.",
            height=height,
            width=width,
            limit=max_side,
        )
    return Resizing((int(resized[0]), int(resized[1])), (height, width), *factors.tolist())


def build_network_input(
    image: ResizableImage, resizing: Resizing, normalization: Normalization, channel_count: int = 3
) -> Array:
    """Resize, normalize and pad `image`.

    Args:
        channel_count: 1 for gray, 3 for RGB, or 4 for RGB with alpha or a fourth band.

    Returns:
        C×H×W float32, where H×W is `resizing.padded_size`.
    """
    pixels = image.resize_four_bands(resizing) if channel_count == 4 else image.resize_pixels(resizing)
    if channel_count == 1:
        pixels = np.tensordot(LUMA_WEIGHTS, pixels, 1)[None]
    if resizing.padded_size == resizing.size:
        return normalization.normalize_pixels(pixels)
    y_padding, x_padding = np.subtract(resizing.padded_size, resizing.size)
    padding = (0, 0), (0, y_padding), (0, x_padding)
    if resizing.padding_value is None:
        return np.pad(normalization.normalize_pixels(pixels), padding)
    return normalization.normalize_pixels(np.pad(pixels, padding, constant_values=resizing.padding_value))


def resize_bilinear(
    read_rows: Callable[[int, int], Array],
    source_size: Size,
    size: Size,
    scaled_size: tuple[float, float],
    channel_count: int = 3,
) -> Array:
    """Interpolate bilinearly at half-pixel centers, without antialiasing, as OpenCV and PyTorch do.

    Args:
        read_rows: returns the source's rows `[start, stop)` as n×W×C. Reading strips avoids a copy of a large image.
        size: the output's height and width.
        scaled_size: the source's size times the scale factors, which `size` rounds. It sets the sample spacing.

    Returns:
        C×h×w float32, in the source's range of values.
    """
    steps = np.divide(source_size, scaled_size)
    (top, bottom, y_weights), (left, right, x_weights) = map(_locate_samples, source_size, size, steps, strict=True)
    # Gathering from rows of interleaved channels gives the planes of the output directly.
    left, right = (channel_count * columns + np.arange(channel_count)[:, None] for columns in (left, right))
    output = np.empty((channel_count, *size), np.float32)
    strip_height = max(min(int(2**19 / (source_size[1] * steps[0])), 32), 1)
    for start in range(0, size[0], strip_height):
        strip = slice(start, start + strip_height)
        first_row = int(top[start])
        pixels = read_rows(first_row, int(bottom[strip][-1]) + 1)
        pixels = pixels.reshape(len(pixels), -1)
        upper, lower = (pixels[indices[strip] - first_row].astype(np.float32) for indices in (top, bottom))
        rows = _interpolate_in_place(upper, lower, y_weights[strip, None])
        # The indices are in range, and "wrap" skips the bounds check.
        blended = _interpolate_in_place(rows.take(left, 1, mode="wrap"), rows.take(right, 1, mode="wrap"), x_weights)
        output[:, strip] = blended.transpose(1, 0, 2)
    return output


def _locate_samples(source_length: int, length: int, step: float) -> tuple[Array, Array, Array]:
    """Return the two source indices around each sample, and the weight of the second."""
    positions = ((np.arange(length) + 0.5) * step - 0.5).clip(0, source_length - 1)
    lower = positions.astype(np.intp)
    return lower, np.minimum(lower + 1, source_length - 1), (positions - lower).astype(np.float32)


def _interpolate_in_place(start: Array, end: Array, weights: Array) -> Array:
    """Return `start + weights * (end - start)`, which overwrites `end`."""
    end -= start
    end *= weights
    end += start
    return end
