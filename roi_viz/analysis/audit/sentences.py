"""An audit's settings, result and recommendation as translated sentences."""

import math
from dataclasses import astuple

from roi_viz.analysis.audit.anchors import format_anchor_sizes, list_anchor_sizes
from roi_viz.analysis.audit.records import AuditOverview, Comparison, SettingScore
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
    anchor_sizes = format_anchor_sizes(list_anchor_sizes(detector.get_anchors(settings.levels)))
    if backbone:
        parts.append(f"{gettext(backbone.title)} {backbone.layer}")
    else:
        parts.append(gettext(detector.backbone.title) if detector.backbone else gettext("no backbone"))
    parts.append(gettext("anchors {sizes} px").format(sizes=anchor_sizes))
    return gettext("Settings: {settings}").format(settings=" · ".join(parts))


def describe_result(overview: AuditOverview) -> str:
    total = overview.total
    template = ngettext(
        "These settings resolve {resolved} of {count:,} box, and their anchors cover {coverage}. The median "
        "misalignment is {misalignment:.1f} px.",
        "These settings resolve {resolved} of {count:,} boxes, and their anchors cover {coverage}. The median "
        "misalignment is {misalignment:.1f} px.",
        total.box_count,
    )
    return template.format(
        resolved=format_percentage(total.resolved),
        count=total.box_count,
        coverage=format_percentage(total.anchor_coverage),
        misalignment=total.median_misalignment,
    )


def describe_recommendation(comparison: Comparison) -> str:
    return " ".join(list_advice(comparison))


def list_advice(comparison: Comparison) -> list[str]:
    """Return the recommended setting, or else the closest, followed by the sentences that qualify it."""
    score = comparison.recommended or max(
        comparison.scores, key=lambda score: (score.lowest_fraction, score.resolved, -score.under_one_cell)
    )
    template = (
        gettext(
            "Choose {setting}, with {method} on a {height} × {width} grid: it resolves {resolved} of the boxes, its "
            "anchors cover {coverage}, and it is the cheapest setting that reaches {target} in both (cost {cost})."
        )
        if comparison.recommended
        else gettext(
            "No setting suits {target} of the boxes. The closest is {setting}: it resolves {resolved}, and its anchors "
            "cover {coverage}."
        )
    )
    sentences = [
        template.format(
            setting=_describe_setting(score),
            method=score.settings.method.label,
            height=score.settings.grid[0],
            width=score.settings.grid[1],
            resolved=format_percentage(score.resolved),
            coverage=format_percentage(score.anchor_coverage),
            target=format_percentage(comparison.min_resolved),
            cost=format_cost(score.relative_cost),
        )
    ]
    if score.tiling:
        template = gettext("Tile edges cut {fraction} of the boxes.")
        sentences.append(template.format(fraction=format_percentage(score.cut_by_tiles)))
    sentences += _list_remedies(comparison, score)
    if score.max_recall < 1:
        sentences.append(_describe_detection_limit(score))
    return [*sentences, gettext("This is a lower bound from geometry, not a prediction of accuracy.")]


def _describe_setting(score: SettingScore) -> str:
    template = (
        gettext("{levels} at {size}, in tiles of {tile} px that overlap by {overlap}")
        if score.tiling
        else gettext("{levels} at {size}")
    )
    levels, size = describe_levels(score.settings.levels), describe_input_size(score.settings.resize)
    tile, overlap = astuple(score.tiling) if score.tiling else (0, 0)
    return template.format(levels=levels, size=size, tile=tile, overlap=overlap)


def _list_remedies(comparison: Comparison, score: SettingScore) -> list[str]:
    remedies = []
    if suggestion := comparison.anchor_suggestion:
        template = gettext(
            "Retrained with anchors of {sizes} px, which cover {coverage}, {setting} suffices (cost {cost})."
        )
        remedy = template.format(
            sizes=format_anchor_sizes(suggestion.sizes),
            coverage=format_percentage(suggestion.coverage),
            setting=_describe_setting(suggestion.score),
            cost=format_cost(suggestion.score.relative_cost),
        )
        remedies.append(remedy)
    if comparison.unsized_count:
        template = ngettext(
            "The image size of {count:,} box is unknown, so no input size applies to it. Give the image size first.",
            "The image size of {count:,} boxes is unknown, so no input size applies to them. Give the image size "
            "first.",
            comparison.unsized_count,
        )
        return [*remedies, template.format(count=comparison.unsized_count)]
    if remedies or comparison.recommended:
        return remedies
    if not comparison.reaches_target(1 - score.cut_by_tiles):
        return [gettext("Use larger tiles, and a second pass over the whole image for the largest objects.")]
    if not comparison.reaches_target(score.resolved):
        return [gettext("Use a larger input or a finer stride.")]
    return [gettext("Choose anchor sizes and ratios that fit the boxes.")]


def _describe_detection_limit(score: SettingScore) -> str:
    template = (
        gettext(
            "Raise the detection limit: a tile holds up to {count:,} objects, so {limit:,} allows a recall of "
            "about {recall}."
        )
        if score.tiling
        else gettext(
            "Raise the detection limit: an image holds up to {count:,} objects, so {limit:,} allows a recall of "
            "at most {recall}."
        )
    )
    limit = score.settings.detector.max_detections
    return template.format(count=score.max_object_count, limit=limit, recall=format_percentage(score.max_recall))


def describe_counts(overview: AuditOverview) -> str:
    box_count, skipped_count = overview.total.box_count, overview.skipped_count
    return gettext("{boxes}, {rows}.").format(
        boxes=ngettext("{count:,} box read", "{count:,} boxes read", box_count).format(count=box_count),
        rows=ngettext("{count:,} row skipped", "{count:,} rows skipped", skipped_count).format(count=skipped_count),
    )
