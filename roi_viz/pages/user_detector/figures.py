"""The figures of the view of the user's detector."""

from dataclasses import replace

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.single_box import Detection
from roi_viz.errors import InputError
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext
from roi_viz.models.adapters.detections import Pooler
from roi_viz.pages import overlays, panels
from roi_viz.scene import styles
from roi_viz.scene.axes import get_full_view
from roi_viz.scene.blocks import Bar, Bars, Group, Panel
from roi_viz.scene.formatting import format_size
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.shapes import Markers, Shape, build_boxes
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Span

IMAGE_WEIGHT, MAP_WEIGHT, OUTPUT_WEIGHT = 1, 0.82, 0.48
DRAWN_PROPOSAL_COUNT = 20
DISPLAYED_CLASS_COUNT = 3
LEVEL_RASTER_SIDE = 64
MASK_THRESHOLD = 0.5

REFINED_BOX = replace(styles.SECOND_BOX, width=2)
OWN_REFINED_BOX = Style(styles.ORANGE, dash="dot")
MASK = styles.GAINED
KEYPOINTS = Style(styles.GREEN)


def build_image_panel(
    explanation: Explanation, detection: Detection | None, own_detection: Detection | None, proposals: Array | None
) -> Panel:
    """Return the image with the box and the model's output. `own_detection` is drawn for comparison."""
    shapes: list[Shape] = []
    if proposals is not None:
        shapes.append(build_boxes(styles.PROPOSALS, proposals[:DRAWN_PROPOSAL_COUNT]))
    if detection and detection.mask is not None:
        mask_boxes = overlays.list_mask_boxes(detection.mask >= MASK_THRESHOLD, detection.refined_box)
        shapes.append(build_boxes(MASK, mask_boxes))
    if own_detection:
        shapes.append(build_boxes(OWN_REFINED_BOX, own_detection.refined_box))
    if detection:
        shapes.append(build_boxes(REFINED_BOX, detection.refined_box))
    if detection and detection.keypoints is not None:
        shapes.append(Markers(KEYPOINTS, detection.keypoints))
    panel = panels.build_image_panel(explanation, shapes, gettext("1. A box on the image"))
    return replace(panel, pointer="none" if proposals is None else "click", weight=IMAGE_WEIGHT)


def build_pooling_panels(explanation: Explanation, selection: panels.Selection) -> tuple[Panel, Panel]:
    """Return the close-up of the box's level, and the pooled values."""
    roi, (height, width) = explanation.roi, explanation.image.size
    heatmap = Heatmap.from_plane(roi.plane)
    view = panels.compute_close_up_view(roi, min(max(width / height * MAP_WEIGHT / IMAGE_WEIGHT, 1), 1.5))
    title = gettext("2. Its cells on level P{level}") if explanation.level else gettext("2. The feature map")
    close_up = panels.build_map_panel(roi, selection, view, heatmap, title.format(level=explanation.level))
    subtitle = gettext("{channel} of {layer}, stride {stride}").format(
        channel=explanation.feature_map.get_channel_name(explanation.channel),
        layer=explanation.backbone.layer,
        stride=explanation.backbone.stride,
    )
    output_heatmap = replace(heatmap, values=roi.values)
    output = panels.build_output_panel(output_heatmap, selection.bin_index, gettext("3. One value per bin"))
    return (
        replace(close_up, subtitle=subtitle, weight=MAP_WEIGHT),
        replace(output, subtitle=f"{format_size(roi.grid)}, {explanation.method.label}", weight=OUTPUT_WEIGHT),
    )


def build_level_strip(explanation: Explanation, pooler: Pooler) -> Group:
    """Return the whole map of each level that the pooler reads, with the box on the one that it goes to."""
    input_box, level_panels = np.array(explanation.roi.box), []
    for level in pooler.list_levels(explanation.levels, explanation.resizing):
        plane, is_selected = level.feature_map.get_plane(explanation.channel), level.backbone is explanation.backbone
        label = f"P{level.number}: {len(plane)}×{plane.shape[1]}"
        description = gettext("The whole map of {layer}, stride {stride}")
        level_panels.append(
            Panel(
                f"level-{level.backbone.layer}",
                "",
                get_full_view(plane.shape),
                [build_boxes(styles.BOX, input_box / level.pooling_stride)] if is_selected else [],
                Heatmap.from_plane(plane).build_raster(max_side=LEVEL_RASTER_SIDE),
                subtitle=Span(label, is_bold=is_selected, color=styles.BOX.color if is_selected else ""),
                description=description.format(layer=level.backbone.layer, stride=level.stride),
                height=0.3,
            )
        )
    return Group("strip", level_panels, "levels")


def build_score_bars(detection: Detection | None, error: InputError | None, is_pending: bool) -> Bars:
    scores = detection.scores[:DISPLAYED_CLASS_COUNT] if detection else ()
    return Bars(
        "prediction",
        gettext("4. What the model says"),
        [Bar(score.label, score.probability, f"{score.probability:.0%}") for score in scores],
        subtitle=gettext("from its box head"),
        note=str(error or ""),
        is_pending=is_pending,
    )
