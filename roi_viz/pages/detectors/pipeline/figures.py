"""The styles, shapes and panels that the stages share. Boxes are in image pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from roi_viz.arrays import Array
from roi_viz.detection.masks import MASK_THRESHOLD
from roi_viz.pages import overlays, panels, sentences
from roi_viz.pages.detectors.pipeline.view import PipelineView
from roi_viz.pages.page import Point
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_view_around, get_full_view
from roi_viz.scene.blocks import Panel, Paragraph
from roi_viz.scene.rasters import ImageLayer
from roi_viz.scene.shapes import Labels, Shape, build_boxes
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Changes, RichText, format_text, highlight_color

ANCHOR = Style(styles.SKY, 2.5, dash="dot")
DETECTION = Style(styles.GREEN, 2.5)
MASK = Style(styles.PINK, 0, fill_opacity=0.4)
DROPPED = Style(styles.ORANGE, 1.5, dash="dash")
OBJECT = Style(styles.WHITE, 1.5, dash="dash")
FOLLOWED = replace(styles.BOX, width=3)
FAINT = Style("#ffffffc0", 0.8, has_halo=False)
TAGS = sentences.TAGS | {
    "anchor": highlight_color(ANCHOR.color),
    "kept": highlight_color(DETECTION.color),
    "mask": highlight_color(MASK.color),
    "dropped": highlight_color(DROPPED.color),
}
MAX_DRAWN_BOXES = 300
MAX_DRAWN_MASKS = 20
MAX_LABELS = 12
CLOSE_UP_WEIGHT = 0.75


def describe_stage(template: str, **values: object) -> Paragraph:
    return Paragraph(format_text(template, **values, **TAGS), test_id="roi-conclusion")


def format_legend(template: str, **values: object) -> RichText:
    return format_text(template, **values, **TAGS)


def format_level(stride: float) -> str:
    return f"P{round(math.log2(stride))}"


def build_image_panel(view: PipelineView, title: str, subtitle: RichText, shapes: Sequence[Shape]) -> Panel:
    """Return the whole image. A click goes to the stage's `resolve_point`."""
    return Panel("image", title, get_full_view(view.image.size), shapes, view.image, subtitle, pointer="click")


def build_close_up(
    image: ImageLayer, title: str, subtitle: RichText, boxes: ArrayLike, shapes: Sequence[Shape]
) -> Panel:
    """Return a square of the image that contains all of `boxes`."""
    corners = np.reshape(boxes, (-1, 2))
    (x1, y1), (x2, y2) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    area = compute_view_around((x1, y1, x2, y2), 1, 0.1 * max(x2 - x1, y2 - y1) + 2, image.size)
    return Panel("close-up", title, area, shapes, image, subtitle, weight=CLOSE_UP_WEIGHT)


def build_masks(masks: Array | None, boxes: Array) -> list[Shape]:
    """Return the foreground of the first of K×M×M `masks`, which span `boxes`."""
    if masks is None or not len(masks):
        return []
    pairs = zip(masks[:MAX_DRAWN_MASKS], boxes, strict=False)
    runs = [overlays.list_mask_boxes(mask > MASK_THRESHOLD, tuple(box)) for mask, box in pairs]
    return [build_boxes(MASK, np.concatenate(runs))]


def build_detection_labels(view: PipelineView) -> Labels:
    """Return the class and score above each detection, best first, without those that would cover another."""
    result, (height, width) = view.result, view.image.size
    line_height, character_width = max(height / 20, width / 36), max(height / 44, width / 80)
    extents: list[tuple[float, float, float]] = []
    texts = []
    for (x1, y1, _, _), label, score in zip(result.boxes.tolist(), result.labels, result.scores, strict=True):
        text = f"{view.class_names[label]} {score:.2f}"
        length = (len(text) + len(text.encode())) / 2 * character_width  # a CJK character counts twice
        x, y = max(min(x1, width - length), 0), max(y1 - 0.55 * line_height, line_height / 2)
        if all(abs(y - top) >= line_height or x >= right or x + length <= left for left, top, right in extents):
            extents.append((x, y, x + length))
            texts.append(text)
        if len(texts) == MAX_LABELS:
            break
    points = np.reshape(extents, (-1, 3))[:, :2]
    return Labels(points, texts, [styles.WHITE] * len(texts), [styles.BLACK] * len(texts), 13, align="left")


def find_clicked_box(boxes: Array, point: Point) -> int | None:
    return panels.find_nearest_outline(boxes, point.x, point.y) if len(boxes) else None


def follow_clicked_detection(view: PipelineView, point: Point) -> Changes:
    index = find_clicked_box(view.result.boxes, point)
    return {} if index is None else view.follow_candidate(view.result.selection.kept[index])
