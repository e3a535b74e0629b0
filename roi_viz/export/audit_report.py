"""An audit as one HTML file without scripts or links, and as text for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from io import BytesIO
from typing import NoReturn

from markupsafe import Markup
from tabulate import tabulate

from roi_viz import __version__
from roi_viz.analysis.audit.records import AuditOverview, Comparison, WorstBox
from roi_viz.analysis.audit.sentences import (
    describe_counts,
    describe_recommendation,
    describe_result,
    describe_settings,
)
from roi_viz.analysis.diagnosis.records import DiagnosisOverview
from roi_viz.analysis.diagnosis.sentences import STAGE_TITLES, describe_cause, describe_recall, list_warnings
from roi_viz.export.bitmap import render_with_ticks
from roi_viz.export.viewport import Viewport, encode_data_url, load_background
from roi_viz.i18n import get_language, gettext
from roi_viz.pages.quantization import audit_figures, audit_tables
from roi_viz.pages.quantization.audit_diagnosis import build_recall_table
from roi_viz.pages.quantization.datasets import Crop
from roi_viz.scene.blocks import Panel, Table, TableRow
from roi_viz.scene.controls import Control
from roi_viz.scene.rasters import ImageLayer
from roi_viz.scene.text import RichText, Span, flatten_text

MAX_PRINTED_PROBLEMS = 20
CHART_SIZE, CROP_SIZE = (440, 300), (160, 160)  # the most width and height, in pixels
_DOCUMENT = Markup(
    '<!doctype html><html lang="{language}"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,"><title>{title}</title>'
    '<style>{style}</style></head><body><h1>{title}</h1><p class="note">{settings}</p><p>{result}</p>'
    '<p class="answer">{answer}</p>{body}<p class="note">roi-viz {version}</p></body></html>\n'
)


def render_html_report(
    source_names: Sequence[str], overview: AuditOverview, comparison: Comparison, crops: Mapping[int, Crop]
) -> str:
    """Return the report, with its figures and crops embedded.

    Args:
        source_names: the audited files, for the title.
        crops: by the index of a worst box, where its image is available.
    """
    cells = audit_figures.build_cells_panel(overview, gettext("The size of the boxes on the feature map"))
    worst = [_render_crop(box, rank, crops.get(box.index)) for rank, box in enumerate(overview.worst_boxes)]
    title = gettext("All settings, the cheapest first. Cost 1× is stride 16 at 600 px on a 7 × 7 grid")
    all_settings = audit_tables.build_comparison_table("all-settings", title, comparison, comparison.scores)
    body = [
        _render_table(_build_shortlist(comparison)),
        _render_panel(cells),
        _render_table(audit_tables.build_worst_table(overview)),
        _wrap_each('<div class="crops">{}</div>', [Markup().join(worst)]),
        _render_table(audit_tables.build_size_table(overview)),
        _wrap_each(
            '<div class="charts">{}</div>',
            [Markup().join(map(_render_panel, audit_figures.build_alignment_panels(overview)))],
        ),
        _render_table(audit_tables.build_label_table(overview)),
        _wrap_each("<h2>{}</h2>", [gettext("How the files were read")]),
        _wrap_each("<p>{}</p>", [describe_counts(overview), *overview.notes]),
        _wrap_each('<p class="note">{}</p>', overview.problems),
        _render_table(all_settings),
    ]
    return _DOCUMENT.format(
        language=get_language(),
        title=gettext("Audit of {names}").format(names=audit_tables.shorten_text(", ".join(source_names))),
        style=Markup(files(__package__).joinpath("audit_report.css").read_text(encoding="utf-8")),
        settings=describe_settings(overview.settings),
        result=" ".join(_list_results(overview)),
        answer=describe_recommendation(comparison),
        body=Markup().join(body),
        version=__version__,
    )


def render_text_report(overview: AuditOverview, comparison: Comparison, lists_all_settings: bool = False) -> str:
    problems = [f"  {problem}" for problem in overview.problems[:MAX_PRINTED_PROBLEMS]]
    if (omitted_count := overview.skipped_count - len(problems)) > 0:
        problems.append(gettext("  and {count:,} more").format(count=omitted_count))
    tables = [
        audit_tables.build_size_table(overview),
        audit_tables.build_label_table(overview),
        audit_tables.build_worst_table(overview),
        audit_tables.build_comparison_table("all-settings", gettext("All settings"), comparison, comparison.scores)
        if lists_all_settings
        else _build_shortlist(comparison),
    ]
    opening = [describe_settings(overview.settings), describe_counts(overview), *problems, *map(str, overview.notes)]
    closing = [*map(remove_controls, _list_results(overview)), describe_recommendation(comparison)]
    return "\n\n".join(["\n".join(map(remove_controls, opening)), *map(_format_table, tables), "\n".join(closing)])


def render_diagnosis_report(overview: DiagnosisOverview, notes: Sequence[str]) -> str:
    """Return a diagnosis as text for a terminal. `notes` say how the labels were read."""
    rows = [TableRow([gettext(title), f"{overview.counts[stage]:,}"]) for stage, title in STAGE_TITLES.items()]
    tables = [
        Table("causes", [gettext("Lost at"), gettext("Missed")], rows, gettext("Missed objects")),
        build_recall_table(overview, gettext("Recall by size and class")),
    ]
    opening = "\n".join(map(remove_controls, [*notes, *list_warnings(overview), describe_recall(overview)]))
    return "\n\n".join([opening, *map(_format_table, tables), describe_cause(overview)])


def remove_controls(text: str) -> str:
    """Replace the characters that a terminal would run as a control sequence."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _list_results(overview: AuditOverview) -> list[str]:
    return [describe_result(overview), *map(str, filter(None, [overview.prediction_summary]))]


def _build_shortlist(comparison: Comparison) -> Table:
    title = gettext("What each step up in cost gains")
    return audit_tables.build_comparison_table("shortlist", title, comparison, audit_tables.list_shortlist(comparison))


def _flatten_cells(cells: Iterable[RichText | Control]) -> list[str]:
    return [flatten_text(cell).replace("\u00a0", " ") for cell in cells if isinstance(cell, str | Span | tuple)]


def _format_table(table: Table) -> str:
    rows = [list(map(remove_controls, _flatten_cells(row.cells))) for row in table.rows]
    # Headings take two lines, which keeps the widest table within 120 columns.
    headings = [
        "\n".join(heading.rsplit(" ", 1)) if len(heading) > 9 else heading for heading in _flatten_cells(table.headings)
    ]
    alignments = ["left", *["right"] * (len(headings) - 1)]
    return f"{table.title}\n{tabulate(rows, headings, disable_numparse=True, colalign=alignments)}"


def _wrap_each(template: str, values: Iterable[object]) -> Markup:
    return Markup().join(Markup(template).format(value) for value in values)


def _render_table(table: Table) -> Markup:
    rows = [
        Markup('<tr class="recommended">{}</tr>' if row.is_highlighted else "<tr>{}</tr>").format(
            _wrap_each("<td>{}</td>", _flatten_cells(row.cells))
        )
        for row in table.rows
    ]
    template = Markup('<h2>{}</h2><div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>')
    return template.format(table.title, _wrap_each("<th>{}</th>", _flatten_cells(table.headings)), Markup().join(rows))


def _render_panel(panel: Panel) -> Markup:
    subtitle = flatten_text(panel.subtitle)
    template = Markup('<div><h2>{}</h2><p class="note">{}</p>{}</div>')
    return template.format(panel.title, subtitle, _render_image(panel, CHART_SIZE))


def _render_crop(box: WorstBox, rank: int, crop: Crop | None) -> Markup:
    panel = audit_figures.build_crop_panel(box, rank, crop)
    caption = _wrap_each("{}<br>", [flatten_text(panel.subtitle), panel.description])
    return Markup("<figure>{}<figcaption>{}</figcaption></figure>").format(_render_image(panel, CROP_SIZE), caption)


def _render_image(panel: Panel, max_size: tuple[int, int]) -> Markup:
    """Plotly draws only in a browser, and the report has no scripts, so its figures are bitmaps."""
    image = render_with_ticks(Viewport.fit_panel(panel, *max_size), load_background(panel, _refuse_image))
    image.save(file := BytesIO(), "png")
    source = encode_data_url("image/png", file.getvalue())
    return Markup('<img alt="{}" src="{}">').format(panel.title or panel.description, source)


def _refuse_image(layer: ImageLayer) -> NoReturn:
    raise TypeError(f"An audit's panels hold their own pixels, but one refers to {layer.key}.")
