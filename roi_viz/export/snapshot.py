"""Builds the frames that the exporters draw, waiting for their inputs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from roi_viz.errors import InputError
from roi_viz.i18n import get_language, gettext
from roi_viz.io.source_image import SourceImage
from roi_viz.pages.frames import build_frame
from roi_viz.pages.inputs import Environment, ImageRequest, InputRequest, Inputs
from roi_viz.pages.links import format_query
from roi_viz.pages.protocol import Frame, FrameRequest
from roi_viz.pages.registry import get_tab
from roi_viz.pages.state import AppState
from roi_viz.resolvers.base import ResolverContext
from roi_viz.scene.blocks import Panel, Paragraph, Text, create_toolbar, iterate_blocks
from roi_viz.scene.controls import Select
from roi_viz.scene.rasters import ImageLayer


@dataclass(frozen=True)
class BlockingSource:
    """An `InputSource` that computes each input before it returns."""

    context: ResolverContext
    environment: Environment
    includes_optional_inputs: bool = False

    def get_inputs(self, requests: Sequence[InputRequest[Any]]) -> Inputs:
        values, errors = {}, {}
        for request in requests:
            try:
                if self.includes_optional_inputs or not request.is_optional:
                    values[request] = self.context.resolve_input(request)
            except InputError as error:
                if not request.is_optional:
                    raise
                errors[request] = error
        return Inputs(self.environment, values, errors)

    def build_frame(self, state: AppState) -> Frame:
        """Return the complete frame of `state` in the current language, or raise `InputError` if an input fails."""
        return build_frame(FrameRequest(format_query(state), browser_language=get_language()), self).frame

    def load_image(self, layer: ImageLayer) -> SourceImage:
        return self.context.resolve_input(ImageRequest(layer.key, layer.size))


def check_download_offered(state: AppState, name: str) -> None:
    """Raise `InputError` unless the state's view offers the exporter `name`."""
    if name not in get_tab(state).list_downloads(state):
        raise InputError("This view has no {name} export.", name=name)


def list_panels(frame: Frame) -> list[Panel]:
    return [block for block in iterate_blocks(frame.body) if isinstance(block, Panel)]


def list_paragraphs(frame: Frame) -> list[Paragraph]:
    return [each for block in iterate_blocks(frame.body) if isinstance(block, Text) for each in block.paragraphs]


def describe_settings(state: AppState, source: BlockingSource, control_ids: Collection[str] | None = None) -> str:
    """Return the label and value of the toolbar's selectors, by default all, so that a file says what it shows."""
    tab = get_tab(state)
    inputs = source.get_inputs(tab.declare_inputs(state, source.environment))
    blocks = iterate_blocks(create_toolbar(*tab.build_toolbar(state, inputs)))
    # `all-methods` repeats the method selector.
    selects = [block for block in blocks if isinstance(block, Select) and block.id != "all-methods"]
    return " · ".join(
        gettext("{setting}: {value}").format(setting=select.label, value=option.label)
        for select in selects
        for option in select.options
        if option.value == select.value and (control_ids is None or select.id in control_ids)
    )
