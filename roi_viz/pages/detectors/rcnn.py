"""R-CNN and Fast R-CNN: the whole network on each crop, against one shared feature map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from roi_viz.arrays import sort_corners
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import overlays, prediction, settings, sources
from roi_viz.pages.detectors import shared
from roi_viz.pages.detectors.requests import CROP_SIDE, CropPredictionRequest, TimingsRequest
from roi_viz.pages.inputs import Environment, InputRequest, Inputs
from roi_viz.pages.page import Tab
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_standard_toolbar
from roi_viz.scene.axes import get_full_view
from roi_viz.scene.blocks import (
    Block,
    Group,
    Panel,
    Paragraph,
    PipelineNode,
    Scene,
    Table,
    TableRow,
    Text,
    create_column,
)
from roi_viz.scene.formatting import format_duration, format_size
from roi_viz.scene.rasters import Heatmap, ImageLayer
from roi_viz.scene.text import Span

PROPOSAL_COUNT = 2000  # as in both papers
CLASS_COUNT = 1000
MIN_CROP_SIDE = 4  # in image pixels


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    requests = (*_get_prediction_requests(state, environment), _get_timings_request(state, environment))
    return [sources.get_features_request(state, environment), *filter(None, requests)]


def build_toolbar(state: AppState, inputs: Inputs) -> Sequence[Block]:
    return build_standard_toolbar(state, inputs, ("image", "backbone", "grid"))


def build_rcnn_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(_select_roi_pool(state), inputs)
    nodes = [
        PipelineNode(gettext("Image"), format_size((3, *explanation.image.size))),
        PipelineNode(gettext("Selective search"), gettext("about {count:,} boxes").format(count=PROPOSAL_COUNT)),
        PipelineNode(gettext("Crop and warp, each box"), format_size((3, CROP_SIDE, CROP_SIDE)), is_highlighted=True),
        PipelineNode(gettext("Whole network, each box"), gettext("{count:,} class scores").format(count=CLASS_COUNT)),
    ]
    return _compose_comparison(state, inputs, explanation, nodes, _build_crop_panel(explanation))


def build_fast_rcnn_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation = sources.build_explanation(_select_roi_pool(state), inputs)
    roi, pooled_shape = explanation.roi, shared.format_map_shape(explanation, explanation.grid)
    nodes = [
        *shared.list_backbone_nodes(explanation),
        PipelineNode(gettext("RoIPool, each box"), pooled_shape, is_highlighted=True),
        PipelineNode(gettext("Last layers, each box"), gettext("{count:,} class scores").format(count=CLASS_COUNT)),
    ]
    feature_map = Panel(
        "map",
        gettext("2. The box on the shared map"),
        get_full_view(roi.map_size),
        [overlays.build_bin_edges(roi), overlays.build_footprint(roi)],
        Heatmap.from_plane(roi.plane).build_raster(),
        subtitle=explanation.feature_map.get_channel_name(explanation.channel),
        weight=0.8,
    )
    return _compose_comparison(state, inputs, explanation, nodes, feature_map)


def _select_roi_pool(state: AppState) -> AppState:
    return state.replace_values({settings.METHOD: "roi_pool"})


def _get_prediction_requests(state: AppState, environment: Environment) -> tuple[InputRequest[Any], ...]:
    """Return R-CNN's and Fast R-CNN's request, or none without a trained classifier."""
    pooled = prediction.get_prediction_request(_select_roi_pool(state), environment)
    return (
        (CropPredictionRequest(pooled.features.image, pooled.features.backbone, pooled.box), pooled) if pooled else ()
    )


def _get_timings_request(state: AppState, environment: Environment) -> TimingsRequest | None:
    features = sources.get_features_request(state, environment)
    if not environment.has_server or features.source != "trained":
        return None
    return TimingsRequest(features, state[settings.GRID], bool(_get_prediction_requests(state, environment)))


def _build_crop_panel(explanation: Explanation) -> Panel:
    """Return the box's pixels, stretched to a square."""
    x1, y1, x2, y2 = sort_corners(explanation.box)
    height, width = explanation.image.size
    x_scale, y_scale = (CROP_SIDE / max(side, MIN_CROP_SIDE) for side in (x2 - x1, y2 - y1))
    layer = ImageLayer(explanation.image.key, (max(round(height * y_scale), 1), max(round(width * x_scale), 1)))
    view = x1 * x_scale, y1 * y_scale, x1 * x_scale + CROP_SIDE, y1 * y_scale + CROP_SIDE
    subtitle = gettext("always {grid} px").format(grid=format_size((CROP_SIDE, CROP_SIDE)))
    return Panel("crop", gettext("2. Its pixels, warped"), view, background=layer, subtitle=subtitle, weight=0.67)


def _compose_comparison(
    state: AppState, inputs: Inputs, explanation: Explanation, nodes: Sequence[PipelineNode], figure: Panel
) -> Scene:
    table, conclusion = _build_timings(state, inputs)
    conclusion += shared.describe_filters(explanation)
    comparison = create_column(_build_predictions(state, inputs), table, weight=1.05)
    return shared.compose_scene(nodes, [shared.build_image_panel(explanation), figure, comparison], conclusion)


def _build_predictions(state: AppState, inputs: Inputs) -> Block:
    requests = _get_prediction_requests(state, inputs.environment)
    if not requests:
        return prediction.build_prediction(_select_roi_pool(state), inputs, gettext("3. What the network says"))
    bars = [
        prediction.build_class_bars("crop-prediction", "3. R-CNN", gettext("from the crop"), requests[0], inputs),
        prediction.build_class_bars("prediction", "Fast R-CNN", gettext("from the pooled map"), requests[1], inputs),
    ]
    note = Text("classifier-note", [Paragraph(gettext(prediction.CLASSIFIER_NOTE), "note")])
    return Group("column", [Group("strip", bars), note], "prediction-group")


def _build_timings(state: AppState, inputs: Inputs) -> tuple[Table, list[Paragraph]]:
    request = _get_timings_request(state, inputs.environment)
    labels = [gettext("Once"), gettext("Each box"), gettext("{count:,} boxes").format(count=PROPOSAL_COUNT)]
    headings = [gettext("Time"), "R-CNN", "Fast R-CNN"]
    if request is None:
        reason = Paragraph(gettext("Times are measured only in the full app, for a backbone with trained weights."))
        return Table("times", headings, [TableRow([label, "–", "–"]) for label in labels]), [reason]
    if (timings := inputs.get(request)) is None:
        rows = [TableRow([label, "…", "…"]) for label in labels]
        return Table("times", headings, rows), [Paragraph(str(inputs.errors.get(request, gettext(request.label))))]
    rcnn_total = PROPOSAL_COUNT * timings.crop
    fast_total = timings.backbone + PROPOSAL_COUNT * timings.pooled_box
    rows = [
        TableRow([labels[0], "–", format_duration(timings.backbone)]),
        TableRow([labels[1], format_duration(timings.crop), format_duration(timings.pooled_box)]),
        TableRow([labels[2], *(Span(format_duration(total), is_bold=True) for total in (rcnn_total, fast_total))]),
    ]
    result = gettext(
        "R-CNN repeats the backbone for every box, and Fast R-CNN runs it once. For {count:,} boxes, R-CNN takes "
        "<b>{ratio:.1f} times</b> as long here."
    )
    if request.includes_classifier:
        method = gettext("Measured on this machine, one box at a time; the last row is extrapolated.")
    else:
        method = gettext(
            "Measured on this machine without a classifier, one box at a time; the last row is extrapolated."
        )
    conclusion = shared.describe_result(result, count=PROPOSAL_COUNT, ratio=rcnn_total / fast_total)
    return Table("times", headings, rows), [conclusion, Paragraph(method, "note")]


RCNN_TAB = Tab(
    "rcnn",
    "R-CNN",
    mark_message("R-CNN (2014) made an image classifier a detector, by running it on each box."),
    mark_message("Drag the box."),
    build_rcnn_scene,
    build_toolbar,
    declare_inputs,
    normalize_state=sources.normalize_selection,
)
FAST_RCNN_TAB = replace(
    RCNN_TAB,
    name="fast_rcnn",
    title="Fast R-CNN",
    headline=mark_message("Fast R-CNN (2015) pools every box from one map, and trains end to end."),
    build_scene=build_fast_rcnn_scene,
)
