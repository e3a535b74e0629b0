"""An audit and a comparison as tables. The tab, the HTML report and the command all show these."""

from collections.abc import Callable, Sequence
from itertools import groupby

from roi_viz.analysis.audit.records import SIZE_CLASSES, AuditOverview, Comparison, GroupSummary, SettingScore, WorstBox
from roi_viz.analysis.audit.sentences import format_cost, format_percentage
from roi_viz.analysis.audit.settings import describe_input_size, format_input_size
from roi_viz.i18n import gettext
from roi_viz.scene.blocks import Table, TableRow
from roi_viz.scene.controls import Control
from roi_viz.scene.formatting import format_size
from roi_viz.scene.text import Changes, RichText, Span

MAX_SHORTLIST_LENGTH = 6
MAX_CELL_LENGTH = 80


def build_size_table(overview: AuditOverview) -> Table:
    names = {"all": gettext("all"), **{name: gettext(title) for name, title in SIZE_CLASSES.items()}}
    rows = [_build_group_row(names[group.name], group) for group in overview.by_size]
    title = gettext("By size: small is under 32² px, and large from 96² px")
    return Table("by-size", [gettext("Size"), *_list_group_headings()], rows, title)


def build_label_table(overview: AuditOverview) -> Table:
    rows = [_build_group_row(shorten_text(group.name) or gettext("(no label)"), group) for group in overview.by_label]
    is_complete = sum(group.box_count for group in overview.by_label) == overview.total.box_count
    title = gettext("By class") if is_complete else gettext("The {count} most frequent classes").format(count=len(rows))
    return Table("by-class", [gettext("Class"), *_list_group_headings()], rows, title)


def build_worst_table(overview: AuditOverview, build_action: Callable[[WorstBox], Control] | None = None) -> Table:
    headings = [
        *(gettext("Location"), gettext("Image"), gettext("Id"), gettext("Class"), "x1, y1, x2, y2"),
        *(gettext("Cells (w × h)"), gettext("Misalignment (px)"), "IoU"),
    ]
    rows = []
    for box in overview.worst_boxes:
        cells: list[RichText | Control] = [
            *map(shorten_text, (str(box.location), box.image_name, box.box_id, box.label)),
            ", ".join(f"{round(value, 1):.10g}" for value in box.box),
            *(format_cells(box.size_in_cells), f"{box.misalignment:.1f}", f"{box.iou:.3f}"),
        ]
        rows.append(TableRow([*cells, build_action(box)] if build_action else cells))
    return Table("worst", [*headings, ""] if build_action else headings, rows, gettext("Worst boxes"))


def build_comparison_table(
    block_id: str, title: str, comparison: Comparison, scores: Sequence[SettingScore], is_brief: bool = False
) -> Table:
    """Return a row for each of `scores`. A click on a row applies its setting."""
    has_tiles, recommended = any(score.tiling for score in scores), comparison.recommended
    rows, texts = [], {}
    for score in scores:
        settings, tiling = score.settings, score.tiling
        stride = "FPN" if settings.levels == "fpn" else str(settings.levels)
        texts = {
            gettext("Stride"): f"★ {stride}" if score is recommended else stride,
            gettext("Input"): describe_input_size(settings.resize),
            gettext("Tile / overlap"): has_tiles and (f"{tiling.size} / {tiling.overlap}" if tiling else "–"),
            gettext("Method"): not is_brief and settings.method.label,
            gettext("Grid"): not is_brief and format_size(settings.grid),
            gettext("Cost"): format_cost(score.relative_cost),
            gettext("Resolved"): format_percentage(score.resolved),
            gettext("Anchor coverage"): format_percentage(score.anchor_coverage),
            gettext("Cut"): has_tiles and format_percentage(score.cut_by_tiles),
            gettext("Misalignment (px)"): not is_brief and f"{score.median_misalignment:.1f}",
            gettext("Under 1 cell"): not is_brief and format_percentage(score.under_one_cell),
            gettext("Independent values"): not is_brief and f"{score.median_independent_values:g}",
        }
        # Narrow screens then scroll the table, and do not break each cell into lines.
        cells = [Span(text.replace(" ", "\u00a0"), is_bold=score is recommended) for text in texts.values() if text]
        rows.append(TableRow(cells, get_setting_changes(score), is_highlighted=score is recommended))
    return Table(block_id, [heading for heading, text in texts.items() if text], rows, title)


def list_shortlist(comparison: Comparison) -> list[SettingScore]:
    """Return the settings that suit more boxes than every cheaper one, around the recommended one."""
    frontier: list[SettingScore] = []
    for _, scores in groupby(comparison.scores, key=lambda score: round(score.relative_cost, 9)):
        equals = list(scores)
        # Among settings of one cost the best aligned comes first, and stands for all unless another suits far more.
        best_fraction = max(score.lowest_fraction for score in equals)
        best = next(score for score in equals if score.lowest_fraction >= best_fraction - 0.02)
        best = comparison.recommended if comparison.recommended in equals else best
        if best and (
            best is comparison.recommended
            or not frontier
            or best.lowest_fraction > frontier[-1].lowest_fraction + 0.001
        ):
            frontier.append(best)
    stop = frontier.index(comparison.recommended) + 2 if comparison.recommended else len(frontier)
    return frontier[max(min(stop, len(frontier)) - MAX_SHORTLIST_LENGTH, 0) :][:MAX_SHORTLIST_LENGTH]


def get_setting_changes(score: SettingScore) -> Changes:
    settings = score.settings
    options = {name: str(int(value) if name == "aligned" else value) for name, value in settings.method.options.items()}
    return {
        "levels": str(settings.levels),
        "audit_resize": format_input_size(settings.resize),
        "method": settings.method.name,
        "grid": f"{settings.grid[0]}x{settings.grid[1]}",
        **options,
    }


def format_cells(size_in_cells: tuple[float, float]) -> str:
    # Rounding down keeps a box of 1.96 cells from looking as if it had two.
    return " × ".join(f"{int(cells * 10 + 1e-6) / 10:.1f}" for cells in size_in_cells)


def shorten_text(text: str, max_length: int = MAX_CELL_LENGTH) -> str:
    """Return a name from a user's file, with an ellipsis in its middle if it is too long."""
    head_length = max_length // 2
    return text if len(text) <= max_length else f"{text[:head_length]}…{text[head_length + 1 - max_length :]}"


def _list_group_headings() -> list[str]:
    return [
        *(
            gettext("Boxes"),
            gettext("Resolved"),
            gettext("Anchor coverage"),
            gettext("Under 1 cell"),
            gettext("Under 2 cells"),
        ),
        *(gettext("Independent values"), gettext("Misalignment (px)"), gettext("IoU, median")),
        *(gettext("IoU, worst 5%"), gettext("Shift (px)"), gettext("With empty bins"), gettext("With repeated bins")),
    ]


def _build_group_row(name: str, group: GroupSummary) -> TableRow:
    return TableRow(
        [
            *(name, f"{group.box_count:,}"),
            *map(
                format_percentage, (group.resolved, group.anchor_coverage, group.under_one_cell, group.under_two_cells)
            ),
            *(f"{group.median_independent_values:g}", f"{group.median_misalignment:.1f}"),
            *(f"{group.median_iou:.3f}", f"{group.worst_iou:.3f}", f"{group.median_shift:.1f}"),
            *map(format_percentage, (group.with_empty_bins, group.with_repeated_bins)),
        ]
    )
