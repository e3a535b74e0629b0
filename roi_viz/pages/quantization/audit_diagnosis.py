"""The Audit tab's diagnosis: run a detector over the labelled images, and show which stage loses each missed object."""

from dataclasses import dataclass, replace

from roi_viz.analysis.audit.records import SIZE_CLASSES
from roi_viz.analysis.audit.sentences import format_percentage
from roi_viz.analysis.diagnosis.records import DiagnosedObject, DiagnosisOverview, GroupRecall, Stage
from roi_viz.analysis.diagnosis.sentences import STAGE_TITLES, describe_cause, describe_recall, list_warnings
from roi_viz.i18n import gettext, mark_message
from roi_viz.ops.methods import Method
from roi_viz.pages import settings
from roi_viz.pages.codecs import format_box
from roi_viz.pages.detectors.parameters import DETECTOR, STAGE
from roi_viz.pages.detectors.pipeline.view import PipelineView, follow_anchor
from roi_viz.pages.detectors.requests import Thresholds
from roi_viz.pages.image_choice import get_image_changes
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.quantization import datasets
from roi_viz.pages.quantization.audit_opening import format_zoom
from roi_viz.pages.quantization.audit_tables import format_cells, shorten_text
from roi_viz.pages.quantization.datasets import BoxesRequest
from roi_viz.pages.state import AppState
from roi_viz.scene.blocks import (
    Bar,
    Bars,
    Block,
    Paragraph,
    ProgressBar,
    Scene,
    Table,
    TableRow,
    Text,
    create_column,
    create_row,
    create_toolbar,
)
from roi_viz.scene.controls import Button
from roi_viz.scene.text import Changes, format_text

# The view of the pipeline that shows each stage.
_PIPELINE_STAGES = {
    Stage.OBJECTNESS: "anchors",
    Stage.PROPOSAL_NMS: "proposal_nms",
    Stage.PROPOSAL_LIMIT: "proposal_nms",
    Stage.CLASS: "classes",
    Stage.SCORE_THRESHOLD: "classes",
    Stage.LOCALIZATION: "refinement",
    Stage.NMS: "nms",
    Stage.DETECTION_LIMIT: "nms",
}


@dataclass(frozen=True)
class DiagnosisRequest(InputRequest[DiagnosisOverview]):
    label = mark_message("Running the detector")
    is_optional = True

    boxes: BoxesRequest | None  # None for generated scenes
    model: str
    method: Method | None
    thresholds: Thresholds


def select_detector(state: AppState) -> AppState:
    """Return `state` with a built-in detector unless the labels are the user's: no other knows generated scenes."""
    return (
        state if state[datasets.DATASET] == "upload" else state.replace_values({DETECTOR: state[DETECTOR] or "builtin"})
    )


def get_request(state: AppState, environment: Environment) -> DiagnosisRequest:
    """The detector and its settings are the pipeline view's, so that a missed object opens with the same result."""
    view = PipelineView(select_detector(state), Inputs(environment))
    boxes = datasets.get_boxes_request(state, environment) if state[datasets.DATASET] == "upload" else None
    return DiagnosisRequest(boxes, view.request.model, view.request.method, view.thresholds)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    request, leaving = get_request(state, inputs.environment), {datasets.DIAGNOSIS.name: "0"}
    back = create_toolbar(Button("leave-diagnosis", gettext("Back to the settings"), leaving), id="diagnosis-links")
    if error := inputs.errors.get(request):
        return Scene(create_column(Text("diagnosis-error", [Paragraph(str(error), "warning", "roi-error")]), back))
    if (overview := inputs.get(request)) is None:
        progress = ProgressBar("diagnosis-progress", gettext(request.label), inputs.progress.get(request, 0))
        return Scene(create_column(progress, create_toolbar(Button("cancel-diagnosis", gettext("Cancel"), leaving))))
    paragraphs = [
        Paragraph(describe_recall(overview), test_id="roi-recall"),
        Paragraph(format_text("<b>{cause}</b>", cause=describe_cause(overview)), test_id="roi-diagnosis"),
    ]
    if request.boxes is None:
        note = gettext("These are generated scenes. In every third, the objects are smaller than those in training.")
        paragraphs.append(Paragraph(note, "note"))
    recall = replace(build_recall_table(overview, gettext("2. Recall by size and class")), height=0.8)
    figures: list[Block] = [_build_causes(overview), recall]
    if overview.examples:
        figures.append(_build_examples(state, overview))
    return Scene(create_column(create_row(*figures), Text("conclusion", paragraphs), back), list_warnings(overview))


def build_recall_table(overview: DiagnosisOverview, title: str) -> Table:
    def build_row(name: str, group: GroupRecall) -> TableRow:
        cause = gettext(STAGE_TITLES[group.largest_cause]) if group.largest_cause else ""
        return TableRow([name, f"{group.object_count:,}", format_percentage(group.recall), cause])

    rows = [build_row(gettext(SIZE_CLASSES[group.name]), group) for group in overview.by_size[1:]]
    rows += [build_row(shorten_text(group.name, 24), group) for group in overview.by_label if group.name]
    return Table("recall", ["", gettext("Labelled"), gettext("Recall"), gettext("Largest cause")], rows, title)


def _build_causes(overview: DiagnosisOverview) -> Bars:
    counts = {gettext(title): overview.counts[stage] for stage, title in STAGE_TITLES.items()}
    bars = [Bar(title, count / max(sum(counts.values()), 1), f"{count:,}") for title, count in counts.items()]
    return Bars("causes", gettext("1. The stage that loses each missed object"), bars, weight=0.9)


def _build_examples(state: AppState, overview: DiagnosisOverview) -> Table:
    headings = [gettext("Image"), gettext("Class"), gettext("Lost at"), gettext("Cells (w × h)"), gettext("Anchor IoU")]
    rows = [
        TableRow(
            [
                *(shorten_text(item.image.name, 20), shorten_text(item.label, 16)),
                gettext(STAGE_TITLES[item.trace.outcome]),
                format_cells((item.trace.width_in_cells, item.trace.height_in_cells)),
                f"{item.trace.anchor_iou:.2f}",
            ],
            _get_opening_changes(state, item),
        )
        for item in overview.examples
    ]
    title = gettext("3. Some missed objects. Click one to open it at that stage")
    return Table("missed", headings, rows, title, weight=1.4, height=0.8)


def _get_opening_changes(state: AppState, item: DiagnosedObject) -> Changes:
    image, (x1, y1, x2, y2) = item.image, item.box
    if image.scene_seed is None:
        image_changes = get_image_changes(state, "dataset", image.image_id, image.size)
    else:
        image_changes = {
            **get_image_changes(state, settings.GENERATED_IMAGE),
            settings.SCENE_SEED.name: str(image.scene_seed),
            settings.SCENE_OBJECT_SIZE.name: str(image.scene_object_size or ""),
        }
    return {
        **image_changes,
        "page": "detectors",
        "tab": "pipeline",
        STAGE.name: _PIPELINE_STAGES[item.trace.outcome],
        DETECTOR.name: select_detector(state)[DETECTOR],
        settings.BOX.name: format_box(item.box),
        settings.IMAGE_ZOOM.name: format_zoom(item.box, 2 * max(x2 - x1, y2 - y1), image.size),
        **follow_anchor(item.trace.anchor_index, item.trace.class_index),
    }
