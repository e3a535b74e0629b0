"""Immutable records of one image through a model, and of one box through its features."""

from dataclasses import dataclass, field
from functools import cached_property

from roi_viz.arrays import Array, Box, Size
from roi_viz.io.source_image import SourceImage
from roi_viz.models.features import Channel, FeatureLevel, FeatureMap
from roi_viz.models.geometry import Backbone
from roi_viz.models.preprocessing import Resizing
from roi_viz.ops.methods import Method
from roi_viz.ops.pooled_roi import PooledRoI


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """The feature levels of one image. `backbone` and `feature_map` are those of the level that is pooled."""

    image: SourceImage
    resizing: Resizing
    backbone: Backbone
    feature_map: FeatureMap
    pyramid: tuple[FeatureLevel, ...] = field(default=(), repr=False, kw_only=True)  # empty for a plain backbone

    @property
    def levels(self) -> tuple[FeatureLevel, ...]:
        """Every feature level of the model, finest first."""
        return self.pyramid or (FeatureLevel(self.backbone, self.feature_map),)

    @cached_property
    def cell_size(self) -> Array:
        """One cell in image pixels, as the multipliers of x1, y1, x2, y2."""
        return self.backbone.stride / self.resizing.factors


@dataclass(frozen=True, eq=False)
class Explanation(ImageFeatures):
    """One box, followed from the image through the feature map to its pooled values."""

    box: Box  # in image pixels
    method: Method = field(repr=False)
    grid: Size
    channel: Channel = 0  # the one that `roi` and the figure show
    level: int | None = None  # the pyramid level that the box is assigned to, if the model has a pyramid
    pooling_stride: float | None = field(default=None, kw_only=True)  # a detector's own; None is the backbone's stride

    @cached_property
    def roi(self) -> PooledRoI:
        plane = self.feature_map.get_plane(self.channel)
        stride = self.pooling_stride or self.backbone.stride
        return PooledRoI(plane, self.resizing.scale_box(self.box), stride, self.grid, self.method)

    @property
    def features(self) -> Array:
        """The C×H×W feature map, read-only."""
        return self.feature_map.values

    @cached_property
    def values(self) -> Array:
        """The C×h×w pooled values, read-only."""
        values = self.roi.pool_features(self.features)
        values.flags.writeable = False
        return values

    @property
    def cells(self) -> tuple[int, int, int, int]:
        """The first and last column and row of the box, as x1, y1, x2, y2."""
        return self.roi.cells
