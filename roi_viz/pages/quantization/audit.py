"""The Audit tab: how a detector's settings treat a whole dataset, and which settings to choose."""

from collections.abc import Mapping, Sequence
from typing import Any

from roi_viz.analysis.audit.records import MIN_RESOLVED_FRACTION, AuditOverview, Comparison, WorstBox
from roi_viz.analysis.audit.sentences import (
    describe_counts,
    describe_result,
    describe_settings,
    list_advice,
)
from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.pages import sentences, settings
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.quantization import audit_diagnosis, audit_figures, audit_tables, datasets
from roi_viz.pages.quantization.audit_controls import build_question, build_toolbar
from roi_viz.pages.quantization.audit_opening import get_opening_changes
from roi_viz.pages.quantization.datasets import AUDIT_PARAMETERS as AUDIT_PARAMETERS
from roi_viz.pages.quantization.datasets import AuditRequest, Crop, CropsRequest, Question
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links
from roi_viz.scene.blocks import Block, Group, Paragraph, ProgressBar, Scene, Text, create_column, create_row
from roi_viz.scene.controls import Button
from roi_viz.scene.text import Changes, format_text

DOWNLOADS = {"audit_report": mark_message("Audit report (HTML)"), "audit_csv": mark_message("Per-box table (CSV)")}


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    audit = datasets.get_audit_request(state, environment)
    if audit and state[datasets.DIAGNOSIS]:
        diagnosis = audit_diagnosis.get_request(state, environment)
        return [*filter(None, [diagnosis.boxes]), diagnosis]
    # Declaring the boxes keeps them in memory while the settings change.
    return [audit.boxes, audit, CropsRequest(audit), datasets.get_comparison_request(audit)] if audit else []


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    request = datasets.get_audit_request(state, inputs.environment)
    if request is None:
        message = gettext("Upload annotation files to audit them. A link does not hold them.")
        return Scene(create_column(Text("no-files", [Paragraph(message, "warning", "roi-error")])))
    if state[datasets.DIAGNOSIS]:
        question = inputs.get(request.boxes)
        return (
            Scene(build_question(state, question))
            if isinstance(question, Question)
            else audit_diagnosis.build_scene(state, inputs)
        )
    overview = inputs[request]
    if isinstance(overview, Question):
        return Scene(build_question(state, overview))
    comparison = inputs.get(datasets.get_comparison_request(request))
    comparison = comparison if isinstance(comparison, Comparison) else None
    crops = inputs.get(CropsRequest(request))
    cells = audit_figures.build_cells_panel(overview, gettext("1. The size of the boxes on the feature map"))
    details = _build_details(state, inputs, overview, crops or {})
    body = create_column(
        create_row(cells, _build_shortlist(comparison, inputs, request)),
        _build_worst_boxes(overview, crops),
        _build_conclusion(overview, comparison),
        _build_links(state, overview),
        Group("column", details, is_below_fold=True) if details else None,
    )
    boxes = inputs[request.boxes]
    empty_files = [] if isinstance(boxes, Question) or not boxes.empty_warning else [str(boxes.empty_warning)]
    return Scene(body, [*_list_missing_files(state, inputs.environment), *empty_files, *_list_skipped_rows(overview)])


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    """Open the worst box whose panel was clicked."""
    request = datasets.get_audit_request(state, inputs.environment)
    if request is None or state[datasets.DIAGNOSIS] or isinstance(overview := inputs[request], Question):
        return {}
    box = {f"worst-{rank}": box for rank, box in enumerate(overview.worst_boxes)}.get(point.panel)
    crops = inputs.get(CropsRequest(request)) or {}
    return get_opening_changes(state, inputs.environment, box, crops.get(box.index)) if box else {}


def _build_shortlist(comparison: Comparison | None, inputs: Inputs, request: AuditRequest) -> Block:
    if comparison:
        title = gettext("2. What each step up in cost gains. Click a row to use it")
        scores = audit_tables.list_shortlist(comparison)
        table = audit_tables.build_comparison_table("shortlist", title, comparison, scores, True)
        terms = gettext(
            "★ is the advice. A cost of 1× is stride 16 at 600 px. A resolved box spans two cells each way, and a "
            "covered one has an anchor of IoU 0.3."
        )
        return create_column(table, Text("shortlist-terms", [Paragraph(terms, "note")]), weight=1.25)
    comparison_request = datasets.get_comparison_request(request)
    if error := inputs.errors.get(comparison_request):
        return Text("comparison-error", [Paragraph(str(error), "warning")], weight=1.25)
    progress = ProgressBar("comparing", gettext(comparison_request.label), inputs.progress.get(comparison_request, 0))
    return create_column(progress, weight=1.25)


def _build_worst_boxes(overview: AuditOverview, crops: Mapping[int, Crop] | None) -> Group:
    heading = gettext(
        "<b>3. The worst boxes.</b> Each shows <box>the box</box> and <footprint>the area read</footprint> on the "
        "map's cells. Click one to open it."
    )
    parts = format_text(heading, **sentences.TAGS)
    if crops == {} and any(box.image_name for box in overview.worst_boxes):
        parts = (*parts, " ", gettext("To see the images, put them in the .zip or start the app with --images."))
    panels = [
        audit_figures.build_crop_panel(box, rank, (crops or {}).get(box.index))
        for rank, box in enumerate(overview.worst_boxes)
    ]
    # A row of two strips becomes two rows of five on a phone.
    strips = [Group("strip", half, weight=len(half)) for half in (panels[:5], panels[5:]) if half]
    return create_column(Text("worst-heading", [Paragraph(parts)]), create_row(*strips))


def _build_conclusion(overview: AuditOverview, comparison: Comparison | None) -> Text:
    is_enough = min(overview.total.resolved, overview.total.anchor_coverage) >= MIN_RESOLVED_FRACTION
    paragraphs = [Paragraph(describe_result(overview), "body" if is_enough else "warning", "roi-audit-result")]
    if comparison:
        choice, *remarks = list_advice(comparison)
        answer = format_text("<b>{choice}</b> {remarks}", choice=choice, remarks=" ".join(remarks))
        paragraphs.append(Paragraph(answer, test_id="roi-recommendation"))
    if overview.prediction_summary:
        paragraphs.append(Paragraph(str(overview.prediction_summary), test_id="roi-predictions"))
    paragraphs.append(Paragraph(describe_settings(overview.settings), "note", "roi-audit-settings"))
    if overview.resize_warning and not comparison:  # the advice says the same
        paragraphs.append(Paragraph(str(overview.resize_warning), "warning"))
    return Text("conclusion", paragraphs, min_lines=3)


def _build_links(state: AppState, overview: AuditOverview) -> Group:
    labels = {
        "worst": gettext("Worst boxes"),
        "groups": gettext("By size and class"),
        "alignment": gettext("Alignment"),
    }
    if overview.notes or overview.skipped_count:
        template = gettext("Notes: {note_count:,}, skipped rows: {skipped_count:,}")
        labels["notes"] = template.format(note_count=len(overview.notes), skipped_count=overview.skipped_count)
    diagnose = Button(
        "diagnose",
        gettext("Why are objects missed? Run the detector"),
        {datasets.DIAGNOSIS.name: "1"},
        appearance="primary",
    )
    return build_details_links(state, labels, diagnose)


def _build_details(state: AppState, inputs: Inputs, overview: AuditOverview, crops: Mapping[int, Crop]) -> list[Block]:
    def build_open_button(box: WorstBox) -> Button:
        changes = get_opening_changes(state, inputs.environment, box, crops.get(box.index))
        return Button(f"open-{box.index}", gettext("Open"), changes, tooltip=gettext("Show this box on Explore"))

    match state[settings.DETAILS]:
        case "worst":
            return [audit_tables.build_worst_table(overview, build_open_button)]
        case "groups":
            return [audit_tables.build_size_table(overview), audit_tables.build_label_table(overview)]
        case "alignment":
            return [create_row(*audit_figures.build_alignment_panels(overview))]
        case "notes":
            notes = [Paragraph(str(note)) for note in (describe_counts(overview), *overview.notes)]
            return [Text("notes", [*notes, *(Paragraph(str(problem), "note") for problem in overview.problems)])]
    return []


def _list_missing_files(state: AppState, environment: Environment) -> list[str]:
    if state[datasets.DATASET] != "upload" or environment.uploads.keys() >= set(state[datasets.DATASET_IDS]):
        return []
    return [gettext("This link names annotation files that this tab does not hold. Only the listed ones are audited.")]


def _list_skipped_rows(overview: AuditOverview) -> list[str]:
    template = ngettext(
        "{count:,} row skipped, at {problem}.",
        "{count:,} rows skipped, the first at {problem}.",
        overview.skipped_count,
    )
    return [template.format(count=overview.skipped_count, problem=problem) for problem in overview.problems[:1]]


AUDIT_TAB = Tab(
    "audit",
    mark_message("Audit"),
    mark_message("Which settings suit your boxes, and why are objects missed?"),
    mark_message("Upload your annotations to find out."),
    build_scene,
    build_toolbar,
    declare_inputs,
    resolve_point,
    list_downloads=lambda _state: DOWNLOADS,
    needs_server=True,
)
