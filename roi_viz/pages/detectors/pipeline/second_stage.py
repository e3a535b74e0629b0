"""One box through the heads: its pooled features, class scores, refined box and mask.

The box is the followed proposal, or one that the user draws.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from roi_viz.arrays import Array, Box, sort_corners
from roi_viz.detection.heads import BoxPredictions, pool_boxes
from roi_viz.detection.masks import MASK_THRESHOLD, resize_mask
from roi_viz.detection.nms import sort_by_score
from roi_viz.detection.single_box import Detection
from roi_viz.errors import InputError
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.features import FeatureMap
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, panels, sentences, settings
from roi_viz.pages.detectors.parameters import HEAD, STAGE
from roi_viz.pages.detectors.pipeline import figures
from roi_viz.pages.detectors.pipeline.first_stage import format_deltas
from roi_viz.pages.detectors.pipeline.outcome import build_explore_link, describe_outcome
from roi_viz.pages.detectors.pipeline.view import PipelineView, Stage, StageContent
from roi_viz.pages.detectors.requests import USER_MODEL
from roi_viz.pages.inputs import InputRequest
from roi_viz.pages.page import Point
from roi_viz.scene import styles
from roi_viz.scene.axes import get_full_view
from roi_viz.scene.blocks import Bar, Bars, Block, Panel, Paragraph
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Markers, Shape, build_boxes
from roi_viz.scene.text import Changes, format_text

DISPLAYED_CLASS_COUNT = 5
DRAWN_PROPOSAL_COUNT = 20


@dataclass(frozen=True, eq=False)
class HeadOutput:
    predictions: BoxPredictions  # one row
    label: int
    refined_box: Array  # in image pixels
    mask: Array | None


@dataclass(frozen=True)
class HeadView:
    view: PipelineView

    @cached_property
    def box(self) -> Box:
        """The input of the heads, in image pixels."""
        x1, y1, x2, y2 = self.view.drawn_box or self.view.trace.regressed_box.astype(float).round(2).tolist()
        return x1, y1, x2, y2

    @property
    def detection(self) -> Detection | None:
        return self.view.inputs.get(self.view.drawn_request) if self.view.drawn_request else None

    @cached_property
    def output(self) -> HeadOutput | None:
        """None while it is pending, and for a box that the first stage has dropped."""
        if found := self.detection:
            return HeadOutput(found.box_predictions, found.object_class.index, np.array(found.refined_box), found.mask)
        if self.view.drawn_box:
            return None
        trace, masks = self.view.trace, self.view.masks
        if trace.proposal_index is None or trace.label is None or trace.refined_box is None:
            return None
        predictions = self.view.result.box_predictions.select_rows(
            slice(trace.proposal_index, trace.proposal_index + 1)
        )
        mask = None if masks is None or trace.detection_index is None else masks[trace.detection_index]
        return HeadOutput(predictions, trace.label, trace.refined_box, mask)

    @property
    def drawn_proposals(self) -> Array:
        """The indices of the detections' proposals and, except on the masks' stage, of the first ones."""
        result = self.view.result
        first_count = 0 if self.view.state[STAGE] == "masks" else min(DRAWN_PROPOSAL_COUNT, len(result.proposals))
        return np.union1d(result.selection.kept // (len(result.class_names) - 1), np.arange(first_count))

    def pool_box(self, box: Box, head: str) -> tuple[PooledRoI, str, FeatureMap]:
        """Return `box` on its level of the pooler of `head`, in the state's channel; the level's name; and its map."""
        view, pyramid = self.view, self.view.inputs[self.view.request].pyramid
        pooler = view.config.poolers[head]
        boxes = pyramid.to_input_pixels(np.array([sort_corners(box)]))
        strides = pooler.compute_strides([pyramid.maps[name].shape[1] for name in pooler.layers], pyramid.resizing)
        if (index := int(pooler.assign_levels(boxes, strides)[0])) >= len(strides):
            raise InputError(
                "The model assigns this box to P{level} and pools only zeros for it, because the scales of its "
                "pooler skip a power of two. Choose a smaller box.",
                level=round(math.log2(strides[0])) + index,
            )
        feature_map = FeatureMap(pyramid.maps[pooler.layers[index]].view(), "")
        plane, method = feature_map.get_plane(self.get_channel(feature_map)), view.request.method or pooler.method
        roi = PooledRoI(plane, tuple(boxes[0].tolist()), strides[index], pooler.grid, method)
        return roi, pooler.layers[index], feature_map

    def get_channel(self, feature_map: FeatureMap) -> int | str:
        """The state's channel may be one of Explore's backbone, which has more."""
        channel = self.view.state[settings.CHANNEL]
        return channel if isinstance(channel, str) or channel < feature_map.channel_count else 0

    def build_output_shapes(self) -> list[Shape]:
        shapes: list[Shape] = []
        if output := self.output:
            shapes += figures.build_masks(None if output.mask is None else output.mask[None], output.refined_box[None])
            shapes.append(build_boxes(figures.DETECTION, output.refined_box))
        if self.detection and self.detection.keypoints is not None:
            shapes.append(Markers(figures.DETECTION, self.detection.keypoints))
        return shapes

    def build_image_panel(self) -> Panel:
        shapes = [
            build_boxes(figures.FAINT, self.view.result.proposals[self.drawn_proposals]),
            *self.build_output_shapes(),
        ]
        title = gettext("1. Your box") if self.view.drawn_box else gettext("1. One proposal")
        panel = panels.build_box_panel(self.view.image, self.box, shapes, title)
        return replace(panel, subtitle=gettext("Click a proposal, or drag a box of your own."), pointer="click")

    def describe_ending(self) -> Paragraph:
        """Return the outcome of the followed box, or the heads' answer for the user's."""
        if not (request := self.view.drawn_request):
            return describe_outcome(self.view)
        if not (found := self.detection):
            return Paragraph(str(self.view.inputs.errors.get(request, gettext(request.label))))
        template = gettext(
            "For <box>your box</box>, the best object class is <b>{label}</b>, with a score of {score:.2f}."
        )
        best, background = found.object_class, found.box_predictions.probabilities[0, 0]
        if background > best.probability:
            template = gettext(
                "<box>Your box</box> is <b>background</b>, with a score of {background:.2f}. Its best object class, "
                "{label}, has {score:.2f}."
            )
        label = self.view.class_names[best.index]
        text = format_text(template, label=label, score=best.probability, background=background, **figures.TAGS)
        return Paragraph((*text, " ", build_explore_link(self.view, self.box)), test_id="roi-detection")

    def compose_content(self, blocks: Sequence[Block], *paragraphs: Paragraph) -> StageContent:
        return StageContent(
            [self.build_image_panel(), *blocks], [*paragraphs[:1], self.describe_ending(), *paragraphs[1:]]
        )


def build_pooling(view: PipelineView) -> StageContent:
    head = HeadView(view)
    if not view.drawn_box and not head.output:
        return head.compose_content([])
    roi, layer, feature_map = head.pool_box(head.box, view.state[HEAD])
    selection, heatmap = panels.Selection.from_state(view.state, roi), Heatmap.from_plane(roi.plane)
    level = figures.format_level(roi.stride)
    title = gettext("2. Its cells on level {level}").format(level=level)
    close_up = panels.build_map_panel(roi, selection, panels.compute_close_up_view(roi, 1), heatmap, title)
    output = panels.build_output_panel(
        replace(heatmap, values=roi.values), selection.bin_index, gettext("3. One value per bin")
    )
    blocks = [
        replace(close_up, subtitle=feature_map.get_channel_name(head.get_channel(feature_map)), weight=0.75),
        replace(output, subtitle=f"{format_size(roi.grid)}, {roi.method.label}", weight=0.75),
    ]
    x1, y1, x2, y2 = roi.scaled_box
    conclusion = figures.describe_stage(
        gettext(
            "On <b>{level}</b>, <box>the box</box> is {width:.1f} cells wide and {height:.1f} high. Like any other "
            "box, it becomes <b>{shape}</b> values."
        ),
        level=level,
        width=x2 - x1,
        height=y2 - y1,
        shape=format_size((feature_map.channel_count, *roi.grid)),
    )
    remarks = sentences.list_remarks(roi, settings.BOX.name, head.box) if view.drawn_box else []
    return head.compose_content(blocks, conclusion, *_list_pooler_remarks(view, roi, layer), *remarks)


def _list_pooler_remarks(view: PipelineView, roi: PooledRoI, layer: str) -> list[Paragraph]:
    remarks, pooler, model = [], view.config.poolers[view.state[HEAD]], view.inputs.environment.model
    if view.request.method:
        boxes = np.array([roi.box], np.float32)
        own, replaced = (pool_boxes(pooler, view.result.pyramid, boxes, each).values for each in (None, roi.method))
        template = gettext("{method} changes the pooled values by <b>{change:.0%}</b> from the model's own {own}.")
        change = np.linalg.norm(replaced - own) / (np.linalg.norm(own) or 1)
        text = format_text(template, method=roi.method.label, change=change, own=pooler.method.label)
        remarks.append(Paragraph(text, test_id="roi-comparison"))
    if view.request.model == USER_MODEL and model and model.backbone.model:
        stride = model.backbone.model.get_backbone(layer).stride
        template = gettext(
            "The model's pooler divides <box>the box</box> by {pooling_stride:g}, but this map has stride {stride}, so "
            "it reads another area than the box. torchvision infers a power of two from the image's height."
        )
        if stride != roi.stride:
            text = format_text(template, pooling_stride=roi.stride, stride=stride, **figures.TAGS)
            remarks.append(Paragraph(text, "note"))
    return remarks


def build_classes(view: PipelineView) -> StageContent:
    head, names = HeadView(view), view.class_names
    scores = head.output.predictions.probabilities[0] if head.output else np.empty(0)
    bars = Bars(
        "prediction",
        gettext("2. Its class scores"),
        [
            Bar(names[label], float(scores[label]), f"{scores[label]:.3f}")
            for label in sort_by_score(scores)[:DISPLAYED_CLASS_COUNT]
        ],
        subtitle=gettext("from its box head"),
        is_pending=view.drawn_request in view.inputs.progress,
        weight=figures.CLOSE_UP_WEIGHT,
    )
    selection = view.result.selection
    conclusion = figures.describe_stage(
        gettext(
            "Each proposal has a score for each object class. The threshold of {threshold:g} passes <b>{count:,}</b> "
            "of these {total:,}."
        ),
        threshold=view.result.settings.score_threshold,
        count=np.count_nonzero(selection.passes_score),
        total=len(selection.scores),
    )
    return head.compose_content([bars], conclusion)


def build_refinement(view: PipelineView) -> StageContent:
    head = HeadView(view)
    if not (output := head.output):
        return head.compose_content([])
    close_up = figures.build_close_up(
        view.image,
        gettext("2. The refined box"),
        figures.format_legend(gettext("<box>before</box> and <kept>after</kept>")),
        np.array([head.box, output.refined_box]),
        [build_boxes(styles.BOX, head.box), build_boxes(figures.DETECTION, output.refined_box)],
    )
    conclusion = figures.describe_stage(
        gettext(
            "For the class {label}, the deltas are <b>{deltas}</b>. <kept>The refined box</kept> moves an edge by up "
            "to {shift:.1f} px."
        ),
        label=view.class_names[output.label],
        deltas=format_deltas(output.predictions.deltas[0, output.label] / view.config.box_delta_weights),
        shift=np.abs(output.refined_box - sort_corners(head.box)).max(),
    )
    return head.compose_content([close_up], conclusion)


def build_mask(view: PipelineView) -> StageContent:
    head = HeadView(view)
    if "mask" not in view.config.poolers:
        return head.compose_content([], figures.describe_stage(gettext("This detector has no mask head.")))
    if not (output := head.output) or output.mask is None:
        return head.compose_content([])
    mask = output.mask
    pasted, pixel_count = build_pasted_mask(view, mask, output.refined_box)
    subtitle = gettext("{grid} probabilities, from 0 to 1").format(grid=format_size(mask.shape))
    raster = Heatmap(mask, 0, 1).build_raster()
    predicted = Panel("mask", gettext("2. Its mask"), get_full_view(mask.shape), [], raster, subtitle, weight=0.75)
    conclusion = figures.describe_stage(
        gettext(
            "<mask>The mask</mask> of the class {label} is stretched over <kept>the refined box</kept>, where it "
            "covers <b>{count:,} px</b>."
        ),
        label=view.class_names[output.label],
        count=pixel_count,
    )
    return head.compose_content([predicted, pasted], conclusion)


def build_pasted_mask(view: PipelineView, mask: Array, box: Array) -> tuple[Panel, int]:
    """Return the close-up of `mask` pasted over `box`, and the number of pixels that it covers."""
    (rows, columns), probabilities = resize_mask(mask, box.astype(np.float32), view.image.size)
    is_object = probabilities > MASK_THRESHOLD
    window = columns.start, rows.start, columns.stop, rows.stop
    runs = overlays.list_mask_boxes(is_object, window) if is_object.any() else np.empty((0, 4))
    shapes = [build_boxes(figures.MASK, runs), build_boxes(figures.DETECTION, box)]
    pasted = figures.build_close_up(view.image, gettext("3. Pasted"), gettext("where it is above 0.5"), box, shapes)
    return pasted, int(np.count_nonzero(is_object))


def resolve_point(view: PipelineView, point: Point) -> Changes:
    head = HeadView(view)
    if point.panel == "image":
        index = figures.find_clicked_box(view.result.proposals[head.drawn_proposals], point)
        return {} if index is None else view.follow_proposal(head.drawn_proposals[index])
    roi, _, _ = head.pool_box(head.box, view.state[HEAD])
    if point.panel == "output":
        return panels.select_output_point(roi.grid, point.x, point.y)
    return panels.select_map_point(roi, point.x, point.y)


def declare_heads(view: PipelineView) -> list[InputRequest[Any] | None]:
    return [view.drawn_request or view.masks_request]


def _create_stage(opening: str, build_content: Callable[[PipelineView], StageContent]) -> Stage:
    return Stage(opening, build_content, resolve_point, declare_heads)


POOLING_STAGE = _create_stage(
    mark_message("Each proposal is pooled to one fixed size, from the level that suits it."), build_pooling
)
CLASSES_STAGE = _create_stage(
    mark_message("The box head turns the pooled values into scores that add up to 1, the background included."),
    build_classes,
)
REFINEMENT_STAGE = _create_stage(
    mark_message("The box head also gives four deltas for each class, which correct the box a second time."),
    build_refinement,
)
MASKS_STAGE = _create_stage(
    mark_message("Each detection is pooled again, and the mask head predicts which parts of it are the object."),
    build_mask,
)
