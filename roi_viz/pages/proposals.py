"""Suggest boxes: the ranked proposals of selective search, any of which can become the box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from roi_viz.arrays import Array, sort_corners
from roi_viz.detection.iou import compute_box_iou
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message
from roi_viz.pages import panels, sentences, settings, sources
from roi_viz.pages.codecs import create_integer_codec, format_box
from roi_viz.pages.inputs import Environment, ImageRequest, InputRequest, Inputs
from roi_viz.pages.page import Point, Tab
from roi_viz.pages.state import AppState, Parameter
from roi_viz.pages.toolbar import build_standard_toolbar
from roi_viz.scene import styles
from roi_viz.scene.blocks import (
    Block,
    Group,
    Panel,
    Paragraph,
    Scene,
    Text,
    create_column,
    create_strips,
    create_toolbar,
)
from roi_viz.scene.controls import Button
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import Changes, Span, format_text

COLUMN_COUNT, ROW_COUNT = 5, 3
PAGE_SIZE = COLUMN_COUNT * ROW_COUNT
THUMBNAIL_PREFIX = "proposal-"

PROPOSAL_PAGE = Parameter("proposal_page", mark_message("Proposals"), 1, create_integer_codec(1, 200))


@dataclass(frozen=True)
class ProposalsRequest(InputRequest[Array]):
    """K×4 boxes in image pixels, the most object-like first."""

    label = mark_message("Running selective search")

    image: ImageRequest


def declare_inputs(state: AppState, environment: Environment) -> Sequence[InputRequest[Any]]:
    features = sources.get_features_request(state, environment)
    return [features, ProposalsRequest(features.image)]


def normalize_state(state: AppState, inputs: Inputs) -> AppState:
    is_past_end = (state[PROPOSAL_PAGE] - 1) * PAGE_SIZE >= len(_get_proposals(state, inputs))
    return sources.normalize_selection(state.replace_values({PROPOSAL_PAGE: 1}) if is_past_end else state, inputs)


def build_scene(state: AppState, inputs: Inputs) -> Scene:
    explanation, proposals = sources.build_explanation(state, inputs), _get_proposals(state, inputs)
    indices = _list_displayed_indices(state, proposals)
    outlines = build_boxes(styles.PROPOSALS, proposals[indices.start : indices.stop])
    image = panels.build_image_panel(explanation, [outlines], gettext("1. Proposals on the image"))
    heatmap = replace(Heatmap.from_plane(explanation.roi.plane), values=explanation.roi.values)
    output = panels.build_output_panel(heatmap, None, gettext("3. The chosen box, pooled"))
    subtitle = gettext("always {grid}").format(grid=format_size(explanation.grid))
    gallery = create_column(*_build_gallery(explanation, proposals, indices), _build_paging(state, len(proposals)))
    figures: list[Block] = [replace(image, pointer="click"), gallery, replace(output, subtitle=subtitle, weight=0.5)]
    summary = [_describe_best_match(explanation, proposals), sentences.describe_mapping(explanation.roi, explanation)]
    return Scene(create_column(Group("flow", figures), Text("summary", summary, min_lines=3)))


def resolve_point(state: AppState, inputs: Inputs, point: Point) -> Changes:
    proposals = _get_proposals(state, inputs)
    indices = _list_displayed_indices(state, proposals)
    thumbnail_indices = {f"{THUMBNAIL_PREFIX}{index + 1}": index for index in indices}
    if point.panel in thumbnail_indices:
        return _get_box_changes(proposals[thumbnail_indices[point.panel]])
    displayed = proposals[indices.start : indices.stop]
    return _get_box_changes(displayed[panels.find_nearest_outline(displayed, point.x, point.y)]) if indices else {}


def _get_proposals(state: AppState, inputs: Inputs) -> Array:
    return inputs[ProposalsRequest(sources.get_image_request(state, inputs.environment))]


def _list_displayed_indices(state: AppState, proposals: Array) -> range:
    return range(len(proposals))[(state[PROPOSAL_PAGE] - 1) * PAGE_SIZE :][:PAGE_SIZE]


def _get_box_changes(box: Array) -> Changes:
    return {settings.BOX.name: format_box(tuple(box.tolist()))}


def _build_gallery(explanation: Explanation, proposals: Array, indices: range) -> list[Text | Group]:
    def build_thumbnail(index: int) -> Panel:
        box = tuple(proposals[index].tolist())
        outline = build_boxes(styles.BOX if box == explanation.box else styles.PROPOSALS, box)
        margin = 0.08 * max(box[2] - box[0], box[3] - box[1]) * explanation.resizing.x_factor
        panel_id = f"{THUMBNAIL_PREFIX}{index + 1}"
        return replace(
            panels.build_image_close_up(replace(explanation, box=box), panel_id, "", [outline], margin),
            description=gettext("Proposal {rank}").format(rank=index + 1),
            height=0.3,
            pointer="click",
            key_changes={"Enter": _get_box_changes(proposals[index])},
        )

    ranks = gettext("Ranks {first} to {last} of {count:,}. Click one to pool it")
    heading = [
        Paragraph(gettext("2. The most object-like first"), "heading"),
        Paragraph(ranks.format(first=indices.start + 1, last=indices.stop, count=len(proposals)), "note"),
    ]
    thumbnails = [build_thumbnail(index) for index in indices]
    return [Text("gallery-heading", heading), *create_strips(thumbnails, COLUMN_COUNT)]


def _build_paging(state: AppState, proposal_count: int) -> Group:
    page, page_count = state[PROPOSAL_PAGE], math.ceil(proposal_count / PAGE_SIZE)
    audit_changes = {"page": "quantization", "tab": "audit", "dataset": "proposals"}
    return create_toolbar(
        Button(
            "previous-proposals", gettext("Previous page"), {PROPOSAL_PAGE.name: str(page - 1)}, is_disabled=page == 1
        ),
        Button(
            "next-proposals", gettext("Next page"), {PROPOSAL_PAGE.name: str(page + 1)}, is_disabled=page >= page_count
        ),
        Button("audit-proposals", gettext("Audit all {count:,}").format(count=proposal_count), audit_changes),
    )


def _describe_best_match(explanation: Explanation, proposals: Array) -> Paragraph:
    if not len(proposals):
        return Paragraph(gettext("Selective search found no proposals in this image."), "warning")
    overlaps = compute_box_iou(proposals, np.array(sort_corners(explanation.box)))
    index = int(overlaps.argmax())
    if overlaps[index] == 1:
        template = gettext(
            "<box>The box</box> is proposal <b>{rank:,}</b> of {count:,}. All of them are pooled from the same feature "
            "map, which was computed once. <time>See what that saves</time>"
        )
    else:
        template = gettext(
            "Of {count:,} proposals, number <b>{rank:,}</b> matches <box>the box</box> best, with an IoU of "
            "<b>{iou:.2f}</b>. <use>Use it</use>"
        )
    links = {
        "use": Span(
            "", changes={**_get_box_changes(proposals[index]), PROPOSAL_PAGE.name: str(index // PAGE_SIZE + 1)}
        ),
        "time": Span("", changes={"page": "detectors", "tab": "fast_rcnn"}),
    }
    text = format_text(template, rank=index + 1, count=len(proposals), iou=overlaps[index], **links, **sentences.TAGS)
    return Paragraph(text, test_id="roi-best-proposal")


PROPOSALS_TAB = Tab(
    "proposals",
    mark_message("Suggest boxes"),
    mark_message("A detector starts from proposed boxes."),
    mark_message("These come from selective search."),
    build_scene,
    build_standard_toolbar,
    declare_inputs,
    resolve_point,
    normalize_state,
    needs_server=True,
)
