"""A panel as a Pillow image, so that the server needs no browser to render a GIF or a report."""

import math
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw

from roi_viz.arrays import Array
from roi_viz.export import viewport as appearance
from roi_viz.export.typesetting import load_font, measure_label_box
from roi_viz.export.viewport import Background, Viewport
from roi_viz.scene import styles
from roi_viz.scene.shapes import Labels, Lines, Markers

SUPERSAMPLING = 2  # Pillow does not antialias shapes, so they are drawn enlarged
_TEXT_ANCHORS = {"left": "lm", "center": "mm", "right": "rm"}


def render_bitmap(viewport: Viewport, background: Background | None) -> Image.Image:
    """Return the drawing area of a panel as an RGB image of the viewport's size."""
    enlarged = Viewport(viewport.panel, viewport.width * SUPERSAMPLING, viewport.height * SUPERSAMPLING)
    image = _render_background(enlarged, background)
    shapes = viewport.resolve_shapes()
    for shape in shapes:
        if isinstance(shape, Lines):
            _draw_lines(image, shape.style, enlarged.convert_points(shape.points))
        elif isinstance(shape, Markers):
            _draw_markers(image, shape, enlarged.convert_points(shape.points))
    image = image.reduce(SUPERSAMPLING)
    for shape in shapes:
        if isinstance(shape, Labels):
            _draw_labels(image, shape, viewport.convert_points(shape.points))
    return image


def render_with_ticks(viewport: Viewport, background: Background | None) -> Image.Image:
    """Return the drawing area with its ticks and axis label, on white."""
    left, bottom = viewport.tick_margins
    overhang = appearance.TICK_SIZE if left or bottom else 0  # of the last tick's text
    image = Image.new("RGB", (left + viewport.width + 2 * overhang, overhang + viewport.height + bottom), "white")
    image.paste(render_bitmap(viewport, background), (left, overhang))
    draw_ticks(ImageDraw.Draw(image), viewport, left, overhang)
    return image


def draw_ticks(draw: ImageDraw.ImageDraw, viewport: Viewport, left: int, top: int) -> None:
    """Draw the ticks and the axis label of a drawing area whose corner is at (`left`, `top`)."""
    font, color = load_font(appearance.TICK_SIZE), appearance.MUTED_TEXT_COLOR
    bottom = top + viewport.height
    for x, text in viewport.convert_ticks(0):
        draw.text((left + x, bottom + 10), text, color, font, "mm")
    for y, text in viewport.convert_ticks(1):
        draw.text((left - 5, top + y), text, color, font, "rm")
    label_position = left + viewport.width / 2, bottom + viewport.tick_margins[1] - 8
    draw.text(label_position, viewport.panel.x_label, color, font, "mm")


def _render_background(viewport: Viewport, background: Background | None) -> Image.Image:
    size = viewport.width, viewport.height
    if background is None:
        return Image.new("RGB", size, appearance.PANEL_COLOR)
    left, top, right, bottom = viewport.convert_box(background.area)
    x_scale, y_scale = background.image.width / (right - left), background.image.height / (bottom - top)
    extent = -left * x_scale, -top * y_scale, (size[0] - left) * x_scale, (size[1] - top) * y_scale
    return background.image.transform(
        size, Image.Transform.EXTENT, extent, background.resampling, fillcolor=appearance.PANEL_COLOR
    )


def _draw_lines(image: Image.Image, style: styles.Style, polylines: Array) -> None:
    # Pillow's time grows with the length of a line. Far from the image, only axis-parallel lines occur.
    polylines = polylines.clip(-max(image.size), 2 * max(image.size))
    if style.fill_opacity:
        _fill_polygons(image, style, polylines)
    if not style.width:
        return
    draw = ImageDraw.Draw(image, "RGBA")
    if pattern := [length * max(style.width, 1.5) for length in styles.DASH_PATTERNS[style.dash]]:
        paths = [dash for polyline in polylines for dash in _split_dashes(polyline, *pattern)]
    else:
        paths = polylines.reshape(len(polylines), -1).tolist()
    halo = [(styles.HALO_COLOR, style.width + styles.HALO_WIDTH)] if style.has_halo else []
    for color, width in [*halo, (style.color, style.width)]:
        for path in paths:
            draw.line(path, color, max(round(width * SUPERSAMPLING), 1))


def _split_dashes(polyline: Array, dash_length: float, gap_length: float) -> list[list[float]]:
    """Return the dashes along a P×2 `polyline`, each as x1, y1, x2, y2."""
    dashes = []
    for start, end in pairwise(polyline):
        length = math.dist(start, end) / SUPERSAMPLING
        offsets = np.arange(0, length, dash_length + gap_length)[:, None]
        fractions = np.minimum(offsets + np.array([0, dash_length]), length) / (length or 1)
        dashes += (start + fractions[..., None] * (end - start)).reshape(-1, 4).tolist()
    return dashes


def _fill_polygons(image: Image.Image, style: styles.Style, polygons: Array) -> None:
    mask = Image.new("L", image.size)
    mask_draw = ImageDraw.Draw(mask)
    for polygon in polygons:
        mask_draw.polygon(polygon.ravel().tolist(), 255)
    filled = Image.blend(image, Image.new("RGB", image.size, style.color[:7]), style.fill_opacity)
    if style.is_hatched:
        draw, spacing = ImageDraw.Draw(filled, "RGBA"), round(styles.HATCH_SPACING * SUPERSAMPLING)
        for offset in range(0, sum(image.size), spacing):
            draw.line((offset, 0, 0, offset), styles.HALO_COLOR, SUPERSAMPLING)
    image.paste(filled, mask=mask)


def _draw_markers(image: Image.Image, markers: Markers, points: Array) -> None:
    draw, style, radius = ImageDraw.Draw(image, "RGBA"), markers.style, (markers.size + 1) / 2 * SUPERSAMPLING
    for x, y in points[_is_near_image(points, image)].tolist():
        if style.symbol == "ring":
            draw.circle((x, y), radius, None, style.color, round(style.width * SUPERSAMPLING))
        elif style.symbol == "diamond":
            draw.regular_polygon((x, y, radius + 2), 4, 45, styles.HALO_COLOR)
            draw.regular_polygon((x, y, radius - 1), 4, 45, style.color)
        else:
            draw.circle((x, y), radius, style.color, styles.HALO_COLOR, SUPERSAMPLING)


def _draw_labels(image: Image.Image, labels: Labels, points: Array) -> None:
    draw, font = ImageDraw.Draw(image), load_font(round(labels.size))
    for index in np.flatnonzero(_is_near_image(points, image)).tolist():
        x, y = points[index].tolist()
        if labels.halo_colors:
            draw.rectangle(measure_label_box(labels, index, x, y), labels.halo_colors[index])
        color = labels.colors[index] if labels.colors else appearance.TEXT_COLOR
        draw.text((x, y), labels.texts[index], color, font, _TEXT_ANCHORS[labels.align])


def _is_near_image(points: Array, image: Image.Image) -> Array:
    return np.asarray((np.abs(points - np.array(image.size) / 2) < image.size).all(axis=1))
