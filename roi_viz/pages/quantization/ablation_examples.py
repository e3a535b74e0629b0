"""The ablation's images: a sample of its data, and one test object with each method's box and mask."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from roi_viz.analysis.ablation_heads import paste_mask
from roi_viz.analysis.ablation_results import SIZE_CLASSES, AblationResult, classify_sizes
from roi_viz.analysis.synthetic_shapes import IMAGE_SIDE, generate_shape_image
from roi_viz.analysis.variants import VARIANTS
from roi_viz.arrays import Array
from roi_viz.detection.iou import compute_box_iou
from roi_viz.i18n import gettext
from roi_viz.pages.quantization.shared import wrap_panels
from roi_viz.scene import styles
from roi_viz.scene.axes import compute_view_around, get_full_view
from roi_viz.scene.blocks import Block, Group, Panel, Paragraph, Text
from roi_viz.scene.rasters import Raster
from roi_viz.scene.shapes import build_boxes
from roi_viz.scene.text import format_text, highlight_color

_TRUE_BOX = replace(styles.BOX, width=1.5)
_PREDICTED_BOX = replace(styles.SECOND_BOX, width=2)
_MASK_COLOR, _MASK_OPACITY = styles.PINK, 0.6


@lru_cache(maxsize=4)
def _generate_sample(seed: int) -> tuple[Raster, Array]:
    image = generate_shape_image(np.random.default_rng(seed))
    return Raster(image.pixels, get_full_view(image.pixels.shape)), image.boxes


def build_sample_panel(seed: int, is_running: bool) -> Panel:
    """Return the first image of the ablation with this seed."""
    raster, boxes = _generate_sample(seed)
    if is_running:  # every report of progress sends the image again
        raster = replace(raster, pixels=raster.pixels[::2, ::2])
    subtitle = gettext("Every box and mask is known exactly")
    return Panel(
        "shapes", gettext("1. Generated shapes"), raster.area, [build_boxes(_TRUE_BOX, boxes)], raster, subtitle
    )


def build_examples(result: AblationResult, stride: int, size_class: str) -> Group:
    """Return the middle object of `size_class` in the first test image. It is not chosen by its scores."""
    image = result.example_image
    distances = np.abs(classify_sizes(image.boxes) - SIZE_CLASSES.index(size_class))
    candidates = np.flatnonzero(distances == distances.min())
    index = candidates[len(candidates) // 2]
    x1, y1, x2, y2 = box = image.boxes[index]
    view = compute_view_around((x1, y1, x2, y2), 1, 0.33 * max(x2 - x1, y2 - y1), (IMAGE_SIDE, IMAGE_SIDE))
    left, top, right, bottom = np.add(view, (0, 0, 1, 1)).astype(int).clip(0, IMAGE_SIDE).tolist()
    # In gray, so that the mask's color stands out on a shape of any color.
    crop = image.pixels[top:bottom, left:right].mean(axis=2, keepdims=True).astype(np.uint8).repeat(3, axis=2)

    def build_panel(name: str, title: str, subtitle: str, pixels: Array, predicted_box: Array) -> Panel:
        shapes = [build_boxes(_TRUE_BOX, box), build_boxes(_PREDICTED_BOX, predicted_box)]
        raster = Raster(pixels, (left, top, right, bottom))
        return Panel(f"example-{name}", title, view, shapes, raster, subtitle, height=0.65)

    proposal = result.example_proposals[index]
    subtitle = gettext("box {box:.2f}").format(box=compute_box_iou(proposal, box))
    examples = [build_panel("proposal", gettext("3. The proposal"), subtitle, crop, proposal)]
    x, y = np.arange(left, right) + 0.5, np.arange(top, bottom) + 0.5
    for name in result.settings.methods:
        predictions = result.get_row(name, stride).examples
        mask = paste_mask(predictions.mask_scores[index], result.example_mask_boxes[index], x, y)
        tinted = crop + _MASK_OPACITY * mask[..., None] * (np.array(styles.parse_color(_MASK_COLOR)) - crop)
        subtitle = gettext("box {box:.2f}, mask {mask:.2f}")
        subtitle = subtitle.format(box=predictions.box_iou[index], mask=predictions.mask_iou[index])
        examples.append(
            build_panel(name, VARIANTS[name].label, subtitle, tinted.astype(np.uint8), predictions.boxes[index])
        )
    legend = format_text(
        gettext(
            "One test object at stride {stride}: <box>the true box</box>, <predicted>the predicted box</predicted> "
            "and <mask>the pasted mask</mask>, with their IoU."
        ),
        stride=stride,
        box=highlight_color(_TRUE_BOX.color),
        predicted=highlight_color(_PREDICTED_BOX.color),
        mask=highlight_color(_MASK_COLOR),
    )
    children: list[Block] = [
        wrap_panels(examples, "example-panels"),
        Text("example-legend", [Paragraph(legend, "note")]),
    ]
    return Group("column", children, "examples", weight=1.3)
