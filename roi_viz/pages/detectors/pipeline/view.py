"""What the stages read: the detector's result under the state's thresholds, and the box that is followed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from roi_viz.arrays import Array, Box, sort_corners
from roi_viz.detection.pipeline import DetectionResult
from roi_viz.detection.tracing import BoxTrace, trace_anchor, trace_detection, trace_object
from roi_viz.i18n import gettext
from roi_viz.models.detectors.config import DetectorConfig
from roi_viz.pages import settings, sources
from roi_viz.pages.detectors import detector_choice, parameters
from roi_viz.pages.detectors.requests import USER_MODEL, DrawnBoxRequest, MasksRequest, PipelineRequest, Thresholds
from roi_viz.pages.inputs import InputRequest, Inputs
from roi_viz.pages.page import Point
from roi_viz.pages.state import AppState, Parameter
from roi_viz.scene.blocks import Block, Paragraph
from roi_viz.scene.rasters import ImageLayer
from roi_viz.scene.text import Changes

CONFIDENT_FRACTION = 0.9  # of the best score; the largest such detection is followed by default
THRESHOLD_PARAMETERS: tuple[Parameter[Any], ...] = (
    parameters.PROPOSAL_COUNT,
    parameters.SCORE_THRESHOLD,
    parameters.NMS_THRESHOLD,
)


@dataclass(frozen=True)
class PipelineView:
    """The requests need only `inputs.environment`, so they can be read before any input is resolved."""

    state: AppState
    inputs: Inputs

    @cached_property
    def config(self) -> DetectorConfig:
        return detector_choice.get_config(self.state, self.inputs.environment)

    @cached_property
    def request(self) -> PipelineRequest:
        return detector_choice.get_pipeline_request(self.state, self.inputs.environment)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """For display. Only the built-in detector's are translated."""
        names = self.config.class_names
        return names if self.request.model == USER_MODEL else tuple(map(gettext, names))

    @property
    def image(self) -> ImageLayer:
        return ImageLayer(self.request.image.key, self.request.image.size)

    @property
    def thresholds(self) -> Thresholds:
        values = {each.name: self.state[each] for each in (*THRESHOLD_PARAMETERS, parameters.PROPOSAL_NMS_THRESHOLD)}
        if count := self.state[parameters.PROPOSAL_COUNT]:
            values[parameters.PROPOSAL_COUNT.name] = min(count, detector_choice.get_proposal_limit(self.config))
        return tuple(values.items())

    @property
    def masks_request(self) -> MasksRequest | None:
        return MasksRequest(self.request, self.thresholds) if "mask" in self.config.poolers else None

    @property
    def drawn_box(self) -> Box | None:
        """The user's box, unless an anchor is followed."""
        followed = self.state[settings.FOLLOWED]
        is_drawn = followed == "box" or (followed == "" and self.state[settings.BOX] is not None)
        return sources.get_box(self.state, self.inputs.environment) if is_drawn else None

    @property
    def drawn_request(self) -> DrawnBoxRequest | None:
        return DrawnBoxRequest(self.request, self.drawn_box) if self.drawn_box else None

    @cached_property
    def result(self) -> DetectionResult:
        return self.inputs[self.request].rerun(**dict(self.thresholds))

    @property
    def masks(self) -> Array | None:
        """The mask of each detection, unless the model has none or they are pending."""
        return self.inputs.get(self.masks_request) if self.masks_request else None

    @cached_property
    def trace(self) -> BoxTrace:
        """The path of the followed anchor, or else of the user's box's best match, or of a large detection."""
        result, followed = self.result, self.state[settings.FOLLOWED]
        if isinstance(followed, int):
            return trace_anchor(result, followed, self.state[settings.FOLLOWED_CLASS])
        if self.drawn_box:
            return trace_object(result, np.array(sort_corners(self.drawn_box)))
        if len(result.scores):
            areas = (result.boxes[:, 2:] - result.boxes[:, :2]).prod(axis=1)
            return trace_detection(
                result, int((areas * (result.scores >= CONFIDENT_FRACTION * result.scores[0])).argmax())
            )
        return trace_anchor(result, int(result.anchors.logits.argmax()))

    def follow_proposal(self, proposal_index: int, label: int | None = None) -> Changes:
        stage = self.result.proposal_stage
        return follow_anchor(stage.anchor_indices[stage.selection.kept[proposal_index]], label)

    def follow_candidate(self, candidate_index: int) -> Changes:
        """Return the changes that follow a candidate of `result.selection`."""
        proposal_index, class_offset = divmod(int(candidate_index), len(self.config.class_names) - 1)
        return self.follow_proposal(proposal_index, class_offset + 1)


def follow_anchor(anchor_index: int, label: int | None = None) -> Changes:
    return {settings.FOLLOWED.name: str(anchor_index), settings.FOLLOWED_CLASS.name: str(label or "")}


@dataclass(frozen=True)
class StageContent:
    figures: Sequence[Block]
    conclusion: Sequence[Paragraph]
    controls: Sequence[Block] = ()  # before the sliders


@dataclass(frozen=True)
class Stage:
    """One view of the pipeline.

    Attributes:
        opening: the sentence above its figures, marked for translation.
        declare_inputs: returns the requests besides the pipeline's own. None stands for no request.
        sliders: the thresholds that it offers.
        needs_labels: it shows a built-in detector on generated scenes, whatever the state's image and model are.
    """

    opening: str
    build_content: Callable[[PipelineView], StageContent]
    resolve_point: Callable[[PipelineView, Point], Changes]
    declare_inputs: Callable[[PipelineView], Sequence[InputRequest[Any] | None]] = lambda _view: ()
    sliders: Sequence[Parameter[Any]] = THRESHOLD_PARAMETERS
    needs_labels: bool = False
