"""From samples of any numeric type to 8-bit pixels."""

from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array
from roi_viz.i18n import mark_message
from roi_viz.io.source_image import ImageNote

type Range = tuple[float, float]  # the values of black and of white

# The fraction of a range that the samples must span to be scaled by it.
MIN_ASSUMED_FRACTION = 1 / 2
MIN_DECLARED_FRACTION = 1 / 8
OVERSHOOT = 0.05  # resampling exceeds a range slightly, which must not select the next one
MAX_OUTLIER_FRACTION = 0.01
OPAQUE_VALUES = tuple(2**depth - 1 for depth in range(1, 33))

DATA_RANGE_NOTE = mark_message("The image is scaled to the range of its values: {black} is black and {white} is white.")
DECLARED_RANGE_NOTE = mark_message(
    "The image is scaled to the range that its file declares: {black} is black and {white} is white."
)


@dataclass(frozen=True, eq=False)
class Samples:
    """An image as it is stored, with what its file says about the values."""

    values: Array  # H×W×1 or H×W×3
    alpha: Array | None = None  # H×W
    declared_maximum: float | None = None  # of a bit depth below that of the type
    window: Range | None = None  # applies whatever the values are
    missing_value: float | None = None  # of the pixels without data, as are NaN and infinity
    is_inverted: bool = False  # the lowest value is white
    notes: tuple[ImageNote, ...] = ()
    fourth_band: Array | None = None  # H×W, of a file with more bands than RGB


@dataclass(frozen=True)
class IntensityScale:
    low: float
    high: float
    note_template: str = ""  # empty for the conventional range of the type


def split_alpha(values: Array) -> tuple[Array, Array | None]:
    """Return the H×W×1 or H×W×3 colors of H×W or H×W×C `values`, and the H×W alpha of two or four channels."""
    values = np.atleast_3d(values)
    return (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)


def choose_scale(samples: Samples) -> IntensityScale:
    """Return the declared range or else the type's conventional one, unless the samples span little of it."""
    values = samples.values
    if samples.window:
        return IntensityScale(*samples.window, DECLARED_RANGE_NOTE)
    if values.dtype in (np.uint8, np.bool) and not samples.declared_maximum:
        return IntensityScale(0, 255 if values.dtype == np.uint8 else 1)
    is_visible = True if samples.alpha is None else samples.alpha[..., None] != 0
    low, high = _measure_range(values, _find_valid_samples(samples) & is_visible)
    declared = samples.declared_maximum
    if declared and low >= 0 and high <= declared and not 0 < high - low < declared * MIN_DECLARED_FRACTION:
        return IntensityScale(0, declared, DECLARED_RANGE_NOTE)
    if _is_full_range(values, low, high) or low == high:
        maximum = _find_conventional_maximum(values, low, high)
        return IntensityScale(0, maximum) if maximum else IntensityScale(min(low, 0), max(high, 0), DATA_RANGE_NOTE)
    return IntensityScale(low, high, DATA_RANGE_NOTE)


def choose_array_scale(samples: Samples) -> IntensityScale:
    """As `choose_scale`, but a converted 8-bit image keeps its range of 0 to 1 or to 255, however dark it is."""
    values = samples.values
    maximum = _find_conventional_maximum(values, float(values.min()), float(values.max()))
    if maximum == 1 or (maximum == 255 and (values.shape[2] == 3 or np.array_equal(values, values.round()))):
        return IntensityScale(0, maximum)
    return choose_scale(samples)


def scale_samples(samples: Samples, scale: IntensityScale) -> tuple[Array, tuple[ImageNote, ...]]:
    """Return H×W or H×W×C uint8 pixels, with any alpha last, and what a user should know about them."""
    pixels, notes = _convert_to_uint8(samples.values, scale.low, scale.high), samples.notes
    black, white = (scale.high, scale.low) if samples.is_inverted else (scale.low, scale.high)
    if scale.note_template:
        notes += (ImageNote(scale.note_template, {"black": f"{black:.7g}", "white": f"{white:.7g}"}),)
    if samples.is_inverted:
        pixels = 255 - pixels
    if not (is_valid := _find_valid_samples(samples)).all():
        pixels = pixels * is_valid
        notes += (ImageNote(mark_message("Pixels without data are black.")),)
    if (alpha := samples.alpha) is not None:
        opaque = 1 if alpha.dtype == np.bool else float(alpha.max()) if scale.note_template else scale.high
        # Alpha has its own bit depth. A band that reaches none is a measurement, such as near infrared.
        if opaque in OPAQUE_VALUES:
            pixels = np.dstack([pixels, _convert_to_uint8(alpha, 0, opaque)])
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels, notes


def scale_fourth_band(samples: Samples, scale: IntensityScale) -> Array | None:
    """Return the H×W uint8 band after RGB, on the scale of the colors."""
    band = samples.alpha if samples.fourth_band is None else samples.fourth_band
    return None if band is None else _convert_to_uint8(band, scale.low, scale.high)


def _convert_to_uint8(values: Array, low: float, high: float) -> Array:
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    # float32 would lose a small range at a large offset, and overflow at its own extremes.
    is_narrow = values.itemsize <= 2 or (low == 0 and 1 <= high <= 65535)
    with np.errstate(all="ignore"):
        scaled = np.subtract(values, low, dtype=np.float32 if is_narrow else np.float64)
        scaled *= 255 / (high - low)
        return np.asarray(scaled.round(out=scaled).clip(0, 255, out=scaled), np.uint8)


def _find_valid_samples(samples: Samples) -> Array:
    is_valid = np.isfinite(samples.values) if samples.values.dtype.kind == "f" else np.array(True)
    return np.asarray(
        is_valid if samples.missing_value is None else is_valid & (samples.values != samples.missing_value)
    )


def _find_conventional_maximum(values: Array, low: float, high: float) -> float | None:
    """Return the narrowest maximum that is usual for the type of `values` and holds `low` to `high`."""
    maxima = [65535] if values.dtype.type is np.uint16 else [1, 255, 65535][values.dtype.kind not in "fb" :]
    return next((bound for bound in maxima if low >= -OVERSHOOT * bound and high <= (1 + OVERSHOOT) * bound), None)


def _is_full_range(values: Array, low: float, high: float) -> bool:
    maximum = _find_conventional_maximum(values, low, high)
    return maximum is not None and high - low > maximum * MIN_ASSUMED_FRACTION


def _measure_range(values: Array, is_valid: Array) -> Range:
    """Return the range of the valid values, without an extreme value that lies far from all others.

    That is a dead or saturated pixel if it is rare. In a measurement, the minimum may also fill the area without data.
    """
    valid = values if is_valid.all() else values[np.broadcast_to(is_valid, values.shape)]
    if not valid.size:
        return 0, 0
    minimum, maximum = valid.min(), valid.max()
    low, high = float(minimum), float(maximum)
    max_count = MAX_OUTLIER_FRACTION * valid.size
    lows, highs = [low], [high]
    if not _is_full_range(values, low, high) or np.count_nonzero(valid == minimum) < max_count:
        lows.append(float(valid.min(where=valid > minimum, initial=maximum)))
    if np.count_nonzero(valid == maximum) < max_count:
        highs.append(float(valid.max(where=valid < maximum, initial=minimum)))
    ranges = ((start, stop) for start in lows for stop in highs if 0 < stop - start < (high - low) / 4)
    return next(ranges, (low, high))
