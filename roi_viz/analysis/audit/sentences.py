"""An audit's settings, result and recommendation as translated sentences."""

import math

from roi_viz.analysis.audit.records import AuditOverview, Comparison
from roi_viz.analysis.audit.settings import AuditSettings, describe_input_size, describe_levels
from roi_viz.i18n import gettext, ngettext


def format_percentage(fraction: float) -> str:
    """Return one decimal, but never 0% or 100% for a fraction that is not exactly that."""
    tenths = round(1000 * fraction)
    return f"{(min(max(tenths, 1), 999) if 1e-12 < fraction < 1 - 1e-12 else tenths) / 10:g}%"


def format_cost(relative_cost: float) -> str:
    return f"{relative_cost:.{max(1 - math.floor(math.log10(relative_cost / 2)), 0)}f}×"


def describe_settings(settings: AuditSettings) -> str:
    """Return every setting that the measures depend on."""
    detector, method = settings.detector, settings.method
    backbone = detector.get_level_backbone(settings.levels) if settings.levels != "fpn" else None
    parts = [
        method.label,
        gettext("grid {height} × {width}").format(height=settings.grid[0], width=settings.grid[1]),
        describe_levels(settings.levels),
        gettext("input {size}").format(size=describe_input_size(settings.resize, is_brief=False)),
    ]
    if method.options.get("sampling_ratio", 0) > 0:
        parts.insert(1, gettext("{count} × {count} samples").format(count=method.options["sampling_ratio"]))
    if settings.levels == "fpn":
        template = gettext("{scale:g} px on level {level}")
        parts.insert(-1, template.format(scale=detector.canonical_scale, level=detector.canonical_level))
    if backbone:
        parts.append(f"{gettext(backbone.title)} {backbone.layer}")
    else:
        parts.append(gettext(detector.backbone.title) if detector.backbone else gettext("no backbone"))
    return gettext("Settings: {settings}").format(settings=" · ".join(parts))


def describe_result(overview: AuditOverview) -> str:
    total = overview.total
    template = ngettext(
        "These settings resolve {resolved} of {count:,} box: {under_two} are under two cells wide or high, and "
        "{under_one} under one. The median misalignment is {misalignment:.1f} px.",
        "These settings resolve {resolved} of {count:,} boxes: {under_two} are under two cells wide or high, and "
        "{under_one} under one. The median misalignment is {misalignment:.1f} px.",
        total.box_count,
    )
    return template.format(
        resolved=format_percentage(total.resolved),
        count=total.box_count,
        under_two=format_percentage(total.under_two_cells),
        under_one=format_percentage(total.under_one_cell),
        misalignment=total.median_misalignment,
    )


def describe_recommendation(comparison: Comparison) -> str:
    """Return the recommended setting and the reason, or the closest setting if none is good enough."""
    score = comparison.recommended or max(comparison.scores, key=lambda score: (score.resolved, -score.under_one_cell))
    template = (
        gettext(
            "Choose {levels} at {size}, with {method} on a {height} × {width} grid: it resolves {resolved} of the "
            "boxes, and is the cheapest of {count:,} settings that reaches {target} (cost {cost})."
        )
        if comparison.recommended
        else gettext(
            "None of {count:,} settings resolves {target} of the boxes; {levels} at {size} comes closest, at "
            "{resolved}. Use a larger input, or cut the images into tiles."
        )
    )
    return template.format(
        levels=describe_levels(score.settings.levels),
        size=describe_input_size(score.settings.resize),
        method=score.settings.method.label,
        height=score.settings.grid[0],
        width=score.settings.grid[1],
        resolved=format_percentage(score.resolved),
        count=len(comparison.scores),
        target=format_percentage(comparison.min_resolved),
        cost=format_cost(score.relative_cost),
    )


def describe_counts(overview: AuditOverview) -> str:
    box_count, skipped_count = overview.total.box_count, overview.skipped_count
    return gettext("{boxes}, {rows}.").format(
        boxes=ngettext("{count:,} box read", "{count:,} boxes read", box_count).format(count=box_count),
        rows=ngettext("{count:,} row skipped", "{count:,} rows skipped", skipped_count).format(count=skipped_count),
    )
