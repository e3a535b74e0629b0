"""The arithmetic of one bin on one axis, as a translated sentence."""

from roi_viz.i18n import gettext, ngettext
from roi_viz.ops.methods import Method
from roi_viz.ops.plan import AxisPlan

MAX_LISTED_SAMPLES = 4


def describe_axis_rule(method: Method, axis: AxisPlan, index: int) -> str:
    """Return how `method` locates bin `index` of the first box of `axis`, with the numbers filled in."""
    start, stop = (float(edges[0, index]) for edges in axis.get_bin_edges())
    if axis.is_quantized:
        low, size = (f"{round(float(value), 4) + 0:.12g}" for value in (axis.low[0], axis.high[0] - axis.low[0]))
        formula = method.bin_formula.format(low=low, size=size, count=axis.bin_count, index=index, next=index + 1)
        return f"{formula} = [{start:.0f}, {stop:.0f})"
    coordinates, is_on_map = (array[0, index] for array in axis.get_sample_coordinates())
    if not len(coordinates):
        return gettext("exact mean from {start} to {end}").format(start=f"{start - 0.5:.2f}", end=f"{stop - 0.5:.2f}")
    return _describe_samples(coordinates[is_on_map].tolist(), int(axis.get_sample_counts()[0]))


def _describe_samples(coordinates_on_map: list[float], count: int) -> str:
    listed = [f"{coordinate:.2f}" for coordinate in coordinates_on_map[:MAX_LISTED_SAMPLES]]
    if len(coordinates_on_map) > MAX_LISTED_SAMPLES:
        listed.append("…")
    off_map_count = count - len(coordinates_on_map)
    if not count:
        template = gettext("no samples")
    elif not coordinates_on_map:
        template = ngettext(
            "{count} sample, off the map, which counts as 0", "{count} samples, off the map, which count as 0", count
        )
    elif off_map_count:
        template = gettext("{count} samples at {coordinates} (off the map, counted as 0: {off_map_count})")
    else:
        template = ngettext("{count} sample at {coordinates}", "{count} samples at {coordinates}", count)
    return template.format(count=f"{count:,}", coordinates=", ".join(listed), off_map_count=f"{off_map_count:,}")
