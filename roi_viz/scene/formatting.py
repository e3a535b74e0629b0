"""Number formats."""

from collections.abc import Iterable


def format_coordinate(value: float) -> str:
    """Return up to four decimals, without trailing zeros."""
    text = f"{value:.4f}".rstrip("0").removesuffix(".")
    return "0" if text == "-0" else text


def format_value(value: float) -> str:
    """Return about three significant digits of a feature value."""
    magnitude = abs(value)
    if magnitude >= 1e6 or 0 < magnitude < 1e-4:
        return f"{value:.0e}"
    if magnitude >= 100 or value == int(value):
        return str(round(value))
    return f"{value:.1f}" if magnitude >= 10 else f"{value:.2f}" if magnitude >= 0.01 else f"{value:.1g}"


def format_signed(value: float, decimals: int = 2) -> str:
    rounded = round(value, decimals)
    return f"+{format_coordinate(rounded)}" if rounded > 0 else format_coordinate(rounded)


def format_tuple(values: Iterable[float]) -> str:
    return f"({', '.join(map(format_coordinate, values))})"


def format_size(size: Iterable[float]) -> str:
    return " × ".join(map(format_coordinate, size))


def format_range(start: float, stop: float) -> str:
    """Return a half-open range of cells by its first and last cell."""
    if stop <= start:
        return "∅"
    first, last = format_coordinate(start), format_coordinate(stop - 1)
    return first if first == last else f"{first}{'–' if start >= 0 else ' … '}{last}"


def format_duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
