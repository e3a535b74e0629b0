"""What the tabs have in common: the two headline sentences, overlays and controls."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from roi_viz.analysis.quantization import MIN_RESOLVED_CELLS, AlignmentAndResolution, QuantizationMeasures
from roi_viz.analysis.variants import VARIANTS, get_variant
from roi_viz.arrays import Array, sort_corners
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, ngettext
from roi_viz.ops.methods import Method
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import overlays, settings, sources
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.quantization.parameters import COMPARE, REFERENCE
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_method_options
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Group, Menu, Paragraph, create_strips
from roi_viz.scene.controls import Button, Field, Option, Select
from roi_viz.scene.formatting import format_signed
from roi_viz.scene.shapes import Shape, build_boxes
from roi_viz.scene.styles import Style
from roi_viz.scene.text import Changes, Span, format_text

type TextParts = tuple[str | Span, ...]

MAX_PANELS_PER_ROW = 6
# The variants that are compared most often get the first colors and line styles.
_VARIANT_ORDER = tuple(dict.fromkeys(("roi_pool", "roi_align_aligned", "roi_align", *VARIANTS)))


def get_series_style(index: int) -> Style:
    color = styles.SERIES_COLORS[index % len(styles.SERIES_COLORS)]
    return Style(color, 2.5, "solid" if index % 3 == 0 else "dash" if index % 3 == 1 else "dot", has_halo=False)


def get_method_style(method: Method) -> Style:
    """Return the color and line style that `method` has in every plot."""
    name = method.name
    if method.options.get("mode", "avg") != "avg":
        name = f"roi_align_{method.options['mode']}"
    elif method.options.get("aligned"):
        name = "roi_align_aligned"
    return get_series_style(_VARIANT_ORDER.index(name))


def get_variants(state: AppState, names: Iterable[str]) -> tuple[Method, ...]:
    """Return the named variants, with the state's number of samples."""
    return tuple(get_variant(name, state[settings.SAMPLING_RATIO]) for name in names)


def get_misalignment(measures: AlignmentAndResolution, explanation: Explanation) -> float:
    """Return the misalignment of one box, in image pixels."""
    return math.hypot(*measures.rms_offset[0] / explanation.resizing.factors[:2])


def get_size_in_cells(measures: AlignmentAndResolution) -> list[float]:
    """Return one box's width and height, rounded down so that 1.96 cells do not read as the 2.0 that would suffice."""
    return [math.floor(side * 10 + 1e-8) / 10 for side in measures.size_in_cells[0].tolist()]


def format_offset(offset: Array) -> str:
    return ", ".join(format_signed(value, 1) for value in offset.tolist())


def format_center_shift(measures: QuantizationMeasures, explanation: Explanation) -> str:
    return format_offset(measures.centre_shift[0] / explanation.resizing.factors[:2])


def get_misalignment_heading() -> Span:
    tooltip = gettext(
        "The root-mean-square distance from each bin's ideal center to the center of what it sees, in image pixels. "
        "It includes the offset of the backbone's receptive field."
    )
    return Span(gettext("Misalignment (px)"), tooltip=tooltip)


def get_independent_heading() -> Span:
    tooltip = gettext("How many of a channel's values do not follow from the others.")
    return Span(gettext("Independent values"), tooltip=tooltip)


def get_footprint_headings() -> list[Span]:
    """Return the headings of the IoU and of `format_center_shift`."""
    return [
        Span(gettext("IoU"), tooltip=gettext("Of the area read and the box. It ignores the backbone and resolution.")),
        Span(gettext("Shift (px)"), tooltip=gettext("The center of the area read minus that of the box, as x, y.")),
    ]


def format_independent_values(measures: AlignmentAndResolution) -> Span:
    """Return the count for a table, with a warning if the box is not resolved."""
    count = int(measures.independent_values[0])
    if measures.is_resolved[0]:
        return Span(str(count))
    return Span(gettext("{count}, not resolved").format(count=count), is_bold=True, color=styles.ORANGE)


def describe_resolution(measures: AlignmentAndResolution, roi: PooledRoI) -> Paragraph:
    """Return the sentence on resolution that ends every view of one box. It is a warning unless the box is resolved."""
    width, height = get_size_in_cells(measures)
    count, is_resolved = int(measures.independent_values[0]), bool(measures.is_resolved[0])
    if is_resolved:
        template = gettext(
            "At stride {stride:g} the box is {width:.1f} cells wide and {height:.1f} high. That is at least {minimum} "
            "each way, which <b>resolves it</b>: {count} of the {total} values are independent."
        )
    elif min(width, height) < MIN_RESOLVED_CELLS:
        template = gettext(
            "<b>Not resolved</b>, however well it is aligned: at stride {stride:g} the box is only {width:.1f} cells "
            "wide and {height:.1f} high, and needs {minimum} each way. Independent values: {count} of {total}."
        )
    else:
        template = gettext(
            "<b>Not resolved</b>: the bins give fewer than {minimum} different values along a side of the box. "
            "Independent values: {count} of {total}."
        )
    counts = {"count": count, "total": math.prod(roi.grid), "minimum": MIN_RESOLVED_CELLS}
    text = format_text(template, stride=roi.stride, width=width, height=height, **counts)
    return Paragraph(text, "body" if is_resolved else "warning", "roi-resolution")


def describe_constant_offset() -> Paragraph:
    """Return the note that keeps a constant offset from being ranked with rounding by its size alone."""
    template = gettext(
        "RoIAlign's offset is the same for every box, so a trained head can correct most of it, unlike rounding. "
        "<link>Test that in the ablation.</link>"
    )
    return Paragraph(format_text(template, link=Span("", changes={settings.TAB.name: "ablation"})), "note")


def describe_unknown_field(explanation: Explanation) -> list[Paragraph]:
    if explanation.backbone.has_receptive_field:
        return []
    return [Paragraph(gettext("This backbone's receptive field is unknown, so its offset counts as 0."), "note")]


def build_area_shapes(roi: PooledRoI, cell_size: Array) -> list[Shape]:
    """Return the areas that the footprint loses and gains, and its outline."""
    box, footprint = np.multiply(sort_corners(roi.scaled_box), cell_size), roi.footprint * cell_size
    return [
        build_boxes(styles.LOST, overlays.subtract_box(box, footprint)),
        build_boxes(styles.GAINED, overlays.subtract_box(footprint, box)),
        overlays.build_footprint(roi, cell_size),
    ]


def select_bin_on_image(state: AppState, inputs: Inputs, point: Point) -> Changes:
    """The `Tab.resolve_point` of a view whose panels are in image pixels."""
    return select_bin(sources.build_explanation(state, inputs), point)


def select_bin(explanation: Explanation, point: Point) -> Changes:
    """Return the change that selects the bin at `point`, in image pixels."""
    cell_width, cell_height = explanation.cell_size[:2]
    bin_index = explanation.roi.find_nearest_bin(point.x / cell_width, point.y / cell_height)
    return {} if bin_index is None else {settings.BIN.name: str(bin_index + 1)}


def build_compare_menu(state: AppState) -> Menu:
    """Return a menu with a toggle for each variant. The last selected one cannot be switched off."""
    selected = state[COMPARE]
    toggles = [
        Button(
            f"compare-{name}",
            method.label,
            {COMPARE.name: ",".join(each for each in VARIANTS if (each in selected) != (each == name))},
            is_pressed=name in selected,
            is_disabled=selected == (name,),
            tooltip=gettext(method.used_by),
            swatch=get_method_style(method),
        )
        for name, method in VARIANTS.items()
    ]
    label = ngettext("{count} method", "{count} methods", len(selected)).format(count=len(selected))
    return Menu(COMPARE.name, label, [Group("toolbar", toggles)])


def build_reference_select(state: AppState) -> Select:
    options = [Option(name, method.label) for name, method in VARIANTS.items()]
    return Select(REFERENCE.name, gettext(REFERENCE.label), state[REFERENCE], options)


def build_samples_select(state: AppState) -> Block:
    """Return RoIAlign's *Samples*, for views that use it whatever the state's method is."""
    return build_method_options(state.replace_values({settings.METHOD: "roi_align"}))[0]


def build_channel_field(state: AppState) -> Block:
    tooltip = gettext("A channel's index, or max for the maximum of all channels.")
    value = state.format_value(settings.CHANNEL)
    return Field(settings.CHANNEL.name, gettext(settings.CHANNEL.label), value, width=6, tooltip=tooltip)


def fold_details(*blocks: Block | None) -> Group | None:
    """Return the opened details, for which the figures do not shrink; None if there are none."""
    children = [block for block in blocks if block]
    return Group("column", children, "details", is_below_fold=True) if children else None


def wrap_panels(panels: Sequence[Block], block_id: str) -> Group:
    """Return `panels` in rows of about equal length."""
    column_count = math.ceil(len(panels) / math.ceil(len(panels) / MAX_PANELS_PER_ROW))
    return Group("column", create_strips(panels, column_count), block_id)
