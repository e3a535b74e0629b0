"""What a page needs from outside. It declares requests, and the host resolves them before the scene is built."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from roi_viz.analysis.audit.settings import Detector, InputSize
from roi_viz.arrays import Box, Size
from roi_viz.errors import InputError
from roi_viz.explanation import ImageFeatures
from roi_viz.i18n import mark_message
from roi_viz.io.generated_scene import DEFAULT_IMAGE_SIZE, GeneratedScene
from roi_viz.io.source_image import SourceImage
from roi_viz.models.geometry import Backbone
from roi_viz.models.predictions import ClassScore
from roi_viz.ops.methods import Method


@dataclass(frozen=True)
class InputRequest[Value]:
    """A hashable description of a `Value`, and its cache key. `roi_viz.resolvers` computes it."""

    label: ClassVar[str]  # shown beside the progress bar, marked for translation
    is_optional: ClassVar[bool] = False  # the scene is built without it, and again once it is ready
    is_quick: ClassVar[bool] = False  # takes milliseconds, so it must not queue behind backbones

    @property
    def upload_ids(self) -> frozenset[str]:
        """The uploads that the value derives from: those of the requests among its fields, by default."""
        nested = (value.upload_ids for value in vars(self).values() if isinstance(value, InputRequest))
        return frozenset().union(*nested)


@dataclass(frozen=True)
class ImageRequest(InputRequest[SourceImage]):
    """The image with this key, stretched to `size` if that differs from its own.

    A key is a sample's name, `upload/{upload id}`, `dataset/{comma-separated upload ids}/{file name}`, or a
    `SceneRequest.key`.
    """

    label = mark_message("Reading the image")

    key: str
    size: Size

    @property
    def upload_ids(self) -> frozenset[str]:
        return frozenset(filter(None, self.key.partition("/")[2].partition("/")[0].split(",")))


@dataclass(frozen=True)
class SceneRequest(InputRequest[GeneratedScene]):
    """A generated scene with its labels. An `object_size` of None mixes the sizes."""

    label = mark_message("Reading the image")
    is_quick = True

    seed: int
    object_size: int | None

    @classmethod
    def from_key(cls, key: str) -> Self | None:
        """Return the scene that an image's key names, if it names one."""
        match = re.fullmatch(r"generated-([0-9]{1,6})-([0-9]{1,3})", key)
        return cls(int(match[1]), int(match[2]) or None) if match else None

    @property
    def key(self) -> str:
        return f"generated-{self.seed}-{self.object_size or 0}"

    @property
    def image(self) -> ImageRequest:
        return ImageRequest(self.key, DEFAULT_IMAGE_SIZE)


@dataclass(frozen=True)
class FeaturesRequest(InputRequest[ImageFeatures]):
    label = mark_message("Running the backbone")

    image: ImageRequest
    backbone: str  # a built-in name, "custom" or "model"
    layer: str = ""  # empty for the default layer
    layers: str = ""  # the table of a custom backbone, as in a link
    source: str = "filters"  # "filters", "trained" or "own"
    resize: InputSize = ""  # empty for the default
    features_id: str = ""  # the upload, if `source` is "own"
    stride: int | None = None  # of the upload, if it is not the backbone's
    tile: Size | None = None  # y and x in the network input of the only tile that is computed

    @property
    def upload_ids(self) -> frozenset[str]:
        return self.image.upload_ids | frozenset(filter(None, [self.features_id]))


@dataclass(frozen=True)
class PredictionRequest(InputRequest[Sequence[ClassScore]]):
    """The five most probable classes for the pooled values of one box."""

    label = mark_message("Classifying the box")
    is_optional = True
    is_quick = True

    features: FeaturesRequest
    box: Box
    method: Method
    grid: Size


@dataclass(frozen=True)
class SampleInfo:
    title: str  # marked for translation
    size: Size
    box: Box
    credit: str = ""  # marked for translation


@dataclass(frozen=True)
class UploadInfo:
    kind: str  # "image", "features" or "annotations"
    name: str
    image_size: Size | None = None
    file_names: tuple[str, ...] = ()  # of its annotation files, unless they are too many to list


@dataclass(frozen=True)
class UserModel:
    """The model given with `--model`."""

    backbone: Backbone  # at its default layer
    is_detector: bool = False
    preprocess: str = ""  # the name of its preprocessing, for display
    resize_limits: Size | None = None  # the short side and the maximum long side of a detector's own transform
    audited: Detector | None = field(default=None, kw_only=True)  # its pyramid, anchors and detection limit

    @property
    def landing_link(self) -> str:
        """The view that the bare address opens."""
        return "image=objects&backbone=model"


@dataclass(frozen=True)
class Environment:
    """What the host can offer to one browser tab."""

    samples: Mapping[str, SampleInfo]
    uploads: Mapping[str, UploadInfo] = field(default_factory=dict)  # this tab's, by upload id
    weights: Collection[str] = ()  # the checkpoints that are on disk
    downloads: Mapping[str, float] = field(default_factory=dict)  # the completed fraction, by checkpoint
    model: UserModel | None = None
    has_image_directory: bool = False
    has_server: bool = True  # False on the static site
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)  # restricts a link parameter's options


@dataclass(frozen=True)
class Inputs:
    """The outcome of each declared request: a value, an error, or its progress so far."""

    environment: Environment
    values: Mapping[InputRequest[Any], Any] = field(default_factory=dict)
    errors: Mapping[InputRequest[Any], InputError] = field(default_factory=dict)
    progress: Mapping[InputRequest[Any], float] = field(default_factory=dict)
    is_preview: bool = False  # a frame of a drag or a hover: skip work whose result does not change

    def __getitem__[Value](self, request: InputRequest[Value]) -> Value:
        value: Value = self.values[request]
        return value

    def get[Value](self, request: InputRequest[Value]) -> Value | None:
        value: Value | None = self.values.get(request)
        return value


class InputSource(Protocol):
    """The host of the pages: the server, or the static site's worker."""

    @property
    def environment(self) -> Environment: ...

    def get_inputs(self, requests: Sequence[InputRequest[Any]]) -> Inputs:
        """Return what is known of `requests` now, without waiting for slow work."""
