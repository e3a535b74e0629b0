"""What Explore shows one click away: the arithmetic, the overlays and the channels."""

from roi_viz.analysis.quantization import measure_roi_error
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, mark_message, ngettext
from roi_viz.models.features import ALL_CHANNELS, Channel
from roi_viz.pages import sentences, settings
from roi_viz.pages.explore.figures import get_field_box
from roi_viz.pages.panels import Selection
from roi_viz.pages.state import AppState
from roi_viz.pages.toolbar import build_details_links
from roi_viz.scene import styles
from roi_viz.scene.blocks import Block, Group, Paragraph, Retained, Text, create_toolbar
from roi_viz.scene.controls import Button, Field
from roi_viz.scene.formatting import format_signed, format_size, format_value
from roi_viz.scene.rasters import Heatmap
from roi_viz.scene.text import Changes, Span, format_text

THUMBNAIL_COUNT = 12
THUMBNAIL_SIDE = 64
_OVERLAY_BUTTONS = {
    "footprint": (mark_message("Area read"), styles.FOOTPRINT),
    "bins": (mark_message("Bins"), styles.BINS),
    "numbers": (mark_message("Bin numbers"), None),
    "overlap": (mark_message("Cells in two bins"), styles.OVERLAP),
    "maxima": (mark_message("Maxima or samples"), None),
    "field": (mark_message("Receptive field"), styles.RECEPTIVE_FIELD),
}


def build_links(state: AppState, has_samples: bool) -> Group:
    labels = {
        "arithmetic": gettext("All the arithmetic"),
        "overlays": gettext("Overlays"),
        "channels": gettext("Channels"),
    }
    if has_samples:
        labels["sample"] = gettext("Enlarge the sample")
    is_shown = "field" in state[settings.OVERLAYS]
    changes = _toggle_overlay(state, "field")
    field_link = Button("field-link", gettext("Receptive field"), changes, appearance="link", is_pressed=is_shown)
    return build_details_links(state, labels, field_link)


def build_details(state: AppState, explanation: Explanation, selection: Selection, is_preview: bool) -> Block | None:
    match state[settings.DETAILS]:
        case "arithmetic":
            return Text("arithmetic", _describe_arithmetic(explanation, selection), min_lines=5)
        case "overlays":
            return Retained("overlay-buttons") if is_preview else _build_overlay_buttons(state)
        case "channels":
            return Retained("channels") if is_preview else _build_channel_picker(explanation)
    return None


def describe_field(explanation: Explanation, selection: Selection) -> Paragraph:
    field_box = get_field_box(explanation, selection.bin_index)
    if field_box is None:
        return Paragraph(explanation.backbone.receptive_field_note or gettext("This bin has no receptive field."))
    input_width = field_box[2] - field_box[0]
    template = gettext(
        "That value's <field>receptive field</field> is {width:.0f} px wide on the image, and {input_width:.0f} px "
        "in the network's input. <link>See why</link>"
    )
    link = Span("", changes={"page": "field", "target": "bin"})
    widths = {"width": input_width / explanation.resizing.x_factor, "input_width": input_width}
    return Paragraph(format_text(template, link=link, **widths, **sentences.TAGS))


def _describe_arithmetic(explanation: Explanation, selection: Selection) -> list[Paragraph]:
    roi, backbone = explanation.roi, explanation.backbone
    error = measure_roi_error(roi)
    x_shift, y_shift = error.centre_shift[0] / explanation.resizing.factors[:2]
    network = gettext(
        "The {image} image enters the network as {input} (height × width). {backbone} has stride {stride} at "
        "{layer}, so boxes are scaled by 1/{stride}."
    ).format(
        image=format_size(explanation.image.size),
        input=format_size(explanation.resizing.padded_size),
        backbone=gettext(backbone.title),
        stride=backbone.stride,
        layer=backbone.layer,
    )
    overlap = gettext(
        "The <footprint>area read</footprint> has an IoU of <b>{iou:.2f}</b> with <box>the box</box>, and its center "
        "is off by {x} px in x and {y} px in y."
    )
    shifts = {"x": format_signed(x_shift), "y": format_signed(y_shift)}
    paragraphs = [
        Paragraph((network, " ", roi.method.corner_rule_text)),
        Paragraph(format_text(overlap, iou=error.iou[0], **shifts, **sentences.TAGS)),
        *sentences.describe_bin_arithmetic(roi, selection.bin_index),
    ]
    if selection.cell:
        row, column = selection.cell
        value = format_value(float(roi.plane[row, column]))
        template = gettext("The selected cell, in row {row} and column {column}, holds {value}.")
        paragraphs.append(Paragraph(template.format(row=row, column=column, value=value), test_id="roi-cell"))
    return paragraphs


def _build_overlay_buttons(state: AppState) -> Group:
    buttons = [
        Button(
            f"overlay-{name}",
            gettext(label),
            _toggle_overlay(state, name),
            is_pressed=name in state[settings.OVERLAYS],
            swatch=style,
        )
        for name, (label, style) in _OVERLAY_BUTTONS.items()
    ]
    is_whole = state[settings.ZOOM] == "map"
    zoom = Button("zoom", gettext("Whole map"), {"zoom": "" if is_whole else "map"}, is_pressed=is_whole)
    return create_toolbar(*buttons, zoom, id="overlay-buttons")


def _toggle_overlay(state: AppState, name: str) -> Changes:
    names = {*state[settings.OVERLAYS]} ^ {name}
    return {settings.OVERLAYS.name: ",".join(each for each in settings.OVERLAY_NAMES if each in names)}


def _build_channel_picker(explanation: Explanation) -> Group:
    """Return thumbnails of all channels, or of the strongest inside the box where there are many."""
    feature_map, count = explanation.feature_map, explanation.feature_map.channel_count
    channels: list[Channel] = [*feature_map.channel_indices]
    caption = ngettext(
        "{count:,} channel ({origin}).", "{count:,} channels ({origin}). Each is pooled on its own.", count
    )
    if len(channels) > THUMBNAIL_COUNT:
        x1, y1, x2, y2 = (max(index, 0) for index in explanation.cells)
        channels = [*feature_map.find_strongest_channels(slice(y1, y2 + 1), slice(x1, x2 + 1), THUMBNAIL_COUNT)]
        caption = gettext("{count:,} channels ({origin}). Each is pooled on its own; these are strongest in the box.")
    thumbnails = [
        Button(
            f"channel-{channel}",
            feature_map.get_channel_name(channel),
            {settings.CHANNEL.name: str(channel)},
            is_pressed=channel == explanation.channel,
            thumbnail=Heatmap.from_plane(feature_map.get_plane(channel)).build_raster(max_side=THUMBNAIL_SIDE),
        )
        for channel in (*channels, ALL_CHANNELS)
    ]
    number = "" if explanation.channel == ALL_CHANNELS else str(explanation.channel)
    heading = create_toolbar(
        Field(settings.CHANNEL.name, gettext("Channel"), number, "number", 6, (0, count - 1)),
        Text("channel-caption", [Paragraph(caption.format(count=count, origin=gettext(feature_map.origin)), "note")]),
    )
    return Group("column", [heading, create_toolbar(*thumbnails, id="thumbnails")], "channels")
