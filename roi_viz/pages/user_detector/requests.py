"""The link parameters and the inputs of the view of the user's detector."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

from roi_viz.arrays import Array, Box
from roi_viz.detection.single_box import Detection
from roi_viz.i18n import mark_message
from roi_viz.models.adapters.detections import HEAD_NAMES, Pooler
from roi_viz.models.geometry import Backbone
from roi_viz.ops.methods import METHODS, Method, get_method
from roi_viz.pages import settings
from roi_viz.pages.codecs import create_choice_codec
from roi_viz.pages.inputs import FeaturesRequest, InputRequest, UserModel
from roi_viz.pages.settings import get_pooling_changes
from roi_viz.pages.state import Parameter

REPLACEMENT_METHODS = {name: method for name, method in METHODS.items() if name != "roi_align"} | {
    "roi_align_aligned": get_method("roi_align", aligned=True)
}

HEAD = Parameter("head", mark_message("Pooler"), "box", create_choice_codec(HEAD_NAMES), resets=(settings.CELL,))
REPLACEMENT = Parameter("model_method", mark_message("Method"), "", create_choice_codec(["", *REPLACEMENT_METHODS]))


@dataclass(frozen=True)
class UserDetector(UserModel):
    poolers: Mapping[str, Pooler] = field(kw_only=True, hash=False)  # by head

    @property
    def landing_link(self) -> str:
        """The detector's tab. The other pages start with its own method, grid and levels."""
        pooler = self.poolers["box"]
        texts = get_pooling_changes(pooler.method, pooler.grid) | {"tab": "model"}
        if len(pooler.layers) > 1:
            canonical = {
                "canonical_scale": f"{pooler.canonical_scale:.0f}",
                "canonical_level": str(pooler.canonical_level),
            }
            texts |= {"levels": "fpn", **canonical}
        return f"{super().landing_link}&{urlencode(texts)}"

    @property
    def pyramid(self) -> tuple[Backbone, ...]:
        model = self.backbone.model
        return tuple(map(model.get_backbone, self.poolers["box"].layers)) if model else ()


@dataclass(frozen=True)
class ProposalsRequest(InputRequest[Array]):
    """The detector's own K×4 proposals in image pixels, the highest objectness first."""

    label = mark_message("Computing proposals")
    is_optional = True

    features: FeaturesRequest


@dataclass(frozen=True)
class DetectionRequest(InputRequest[Detection]):
    """The detector's heads on one box. `method` replaces that of its poolers, unless it is None."""

    label = mark_message("Classifying the box")
    is_optional = True
    is_quick = True

    features: FeaturesRequest
    box: Box
    method: Method | None
