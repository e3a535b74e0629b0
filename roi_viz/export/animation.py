"""The bin-by-bin GIF: one frame for each selected bin, with the sentence that explains its value."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from roi_viz.export import viewport as appearance
from roi_viz.export.bitmap import draw_ticks, render_bitmap
from roi_viz.export.snapshot import (
    BlockingSource,
    check_download_offered,
    describe_settings,
    list_panels,
    list_paragraphs,
)
from roi_viz.export.snippets import get_pooled_arrays
from roi_viz.export.typesetting import LINE_HEIGHT, draw_lines, wrap_text
from roi_viz.export.viewport import LoadImage, Viewport, fit_row, load_background
from roi_viz.pages import settings
from roi_viz.pages.inputs import Environment
from roi_viz.pages.state import AppState
from roi_viz.progress import Progress, ignore_progress
from roi_viz.resolvers.base import ResolverContext
from roi_viz.scene.blocks import Panel
from roi_viz.scene.text import RichText, Span

MAX_FRAME_COUNT = 64
FRAME_DURATION_MS = 700
MAX_ROW_WIDTH, MAX_ROW_HEIGHT, MIN_COLUMN_WIDTH, MIN_WIDTH = 1200, 380, 150, 640  # in pixels
MARGIN, CAPTION_SIZE = 20, 20  # in pixels
_OMITTED_PANELS = ("overview", "sample-cells")  # they make sense only beside their own text
_NAMED_SETTINGS = ("backbone", "layer", "method", "hand_method")


@dataclass(frozen=True, eq=False)
class AnimationFrame:
    panels: Sequence[Panel]
    caption: RichText
    footer: str = ""


def export_gif(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    """Return the GIF of a view. A grid of more than `MAX_FRAME_COUNT` bins is sampled in even steps."""
    check_download_offered(state, "gif")
    source = BlockingSource(context, environment)
    height, width = get_pooled_arrays(state, source).roi.grid
    # A lesson's step hides some of the figures and sentences.
    state = state.replace_values({settings.LESSON: "", settings.STEP: 1, settings.CELL: None, settings.DETAILS: ""})
    frames, footer = [], describe_settings(state, source, _NAMED_SETTINGS)
    for number in np.unique(np.linspace(1, height * width, MAX_FRAME_COUNT).round().astype(int)).tolist():
        frame = source.build_frame(state.replace_values({settings.BIN: number}))
        panels = [panel for panel in list_panels(frame) if panel.id not in _OMITTED_PANELS]
        caption = next(paragraph.text for paragraph in list_paragraphs(frame) if paragraph.test_id == "roi-bin")
        frames.append(AnimationFrame(panels, caption, footer))
    return render_gif(frames, source.load_image, context.report_progress)


def render_gif(frames: Sequence[AnimationFrame], load_image: LoadImage, progress: Progress = ignore_progress) -> bytes:
    """Return `frames` as a looping GIF. Text wraps, and every frame has room for the longest."""
    layout = _FrameLayout(frames)
    # One palette for all frames keeps unchanged pixels from flickering, and the file small.
    sample = layout.render_frame(frames[len(frames) // 2], load_image)
    sample = sample.resize((layout.width // 3, layout.height // 3), Image.Resampling.NEAREST)
    palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    images = []
    for index, frame in enumerate(frames):
        progress(index / len(frames))
        images.append(layout.render_frame(frame, load_image).quantize(palette=palette, dither=Image.Dither.NONE))
    first, *others = images
    first.save(file := BytesIO(), "gif", save_all=True, append_images=others, duration=FRAME_DURATION_MS, loop=0)
    return file.getvalue()


class _FrameLayout:
    """The positions, in pixels, that all frames share: a column for each panel, then the caption and the footer."""

    def __init__(self, frames: Sequence[AnimationFrame]) -> None:
        self.viewports = fit_row(frames[0].panels, MAX_ROW_WIDTH, MAX_ROW_HEIGHT)
        self.column_widths = [max(viewport.width, MIN_COLUMN_WIDTH) for viewport in self.viewports]
        self.column_lefts, right = [], 0
        for viewport, column_width in zip(self.viewports, self.column_widths, strict=True):
            self.column_lefts.append(right + MARGIN + viewport.tick_margins[0])
            right = self.column_lefts[-1] + column_width
        self.width = max(right + MARGIN, MIN_WIDTH)
        self.text_width = self.width - 2 * MARGIN
        headings = [pair for frame in frames for pair in zip(frame.panels, self.column_widths, strict=True)]
        self.subtitle_top = MARGIN // 2 + max(
            _measure_height(panel.title, appearance.TITLE_SIZE, width) for panel, width in headings
        )
        self.panel_top = self.subtitle_top + 4
        self.panel_top += max(
            _measure_height(each.subtitle, appearance.SUBTITLE_SIZE, width) for each, width in headings
        )
        self.caption_top = self.panel_top + max(each.height + each.tick_margins[1] for each in self.viewports) + 12
        self.footer_top = self.caption_top + 4
        self.footer_top += max(_measure_height(frame.caption, CAPTION_SIZE, self.text_width) for frame in frames)
        footer_height = _measure_height(frames[0].footer, appearance.SUBTITLE_SIZE, self.text_width)
        self.height = self.footer_top + footer_height + MARGIN // 2

    def render_frame(self, frame: AnimationFrame, load_image: LoadImage) -> Image.Image:
        image = Image.new("RGB", (self.width, self.height), "white")
        draw = ImageDraw.Draw(image)

        def draw_text(text: RichText, x: int, y: int, size: int, width: int) -> None:
            color = appearance.MUTED_TEXT_COLOR if size == appearance.SUBTITLE_SIZE else appearance.TEXT_COLOR
            draw_lines(draw, wrap_text(text, size, width), x, y, size, color)

        for index, panel in enumerate(frame.panels):
            left, width = self.column_lefts[index], self.column_widths[index]
            viewport = Viewport(panel, self.viewports[index].width, self.viewports[index].height)
            draw_text(Span(panel.title, is_bold=True), left, MARGIN // 2, appearance.TITLE_SIZE, width)
            draw_text(panel.subtitle, left, self.subtitle_top, appearance.SUBTITLE_SIZE, width)
            image.paste(render_bitmap(viewport, load_background(panel, load_image)), (left, self.panel_top))
            draw_ticks(draw, viewport, left, self.panel_top)
        draw_text(frame.caption, MARGIN, self.caption_top, CAPTION_SIZE, self.text_width)
        draw_text(frame.footer, MARGIN, self.footer_top, appearance.SUBTITLE_SIZE, self.text_width)
        return image


def _measure_height(text: RichText, size: int, width: int) -> int:
    return round(len(wrap_text(text, size, width)) * size * LINE_HEIGHT)
