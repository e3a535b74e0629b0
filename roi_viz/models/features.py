"""Feature maps, and the feature levels that a model gives."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral

import numpy as np

from roi_viz.arrays import Array
from roi_viz.errors import InputError, quote_value
from roi_viz.i18n import gettext, mark_message
from roi_viz.models.geometry import Backbone

type Channel = int | str  # an index, or ALL_CHANNELS
ALL_CHANNELS = "max"
FILTERS_ORIGIN = mark_message("built-in filters, not learned")


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The output of one layer for one image. The static site subclasses it to hold only some channels."""

    values: Array = field(repr=False)  # C×H×W, read-only
    origin: str  # what computed the values; for display, through `gettext`
    names: tuple[str, ...] = ()  # of the channels, if they have names; for display, through `gettext`

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @property
    def channel_count(self) -> int:
        return len(self.values)

    @property
    def channel_indices(self) -> range | tuple[int, ...]:
        """The channel that each plane of `values` holds."""
        return range(len(self.values))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    @cached_property
    def maximum_plane(self) -> Array:
        """H×W: each cell's maximum over all channels."""
        return np.asarray(self.values.max(axis=0))

    def get_plane(self, channel: Channel) -> Array:
        """Return the H×W values of one channel, or their maximum over channels for `ALL_CHANNELS`."""
        if isinstance(channel, str) and channel == ALL_CHANNELS:
            return self.maximum_plane
        if not isinstance(channel, Integral) or int(channel) not in self.channel_indices:
            raise InputError(
                "channel must be 0 to {last} or 'max', not {value}.",
                last=self.channel_count - 1,
                value=quote_value(channel),
            )
        return np.asarray(self.values[self.channel_indices.index(int(channel))])

    def get_channel_name(self, channel: Channel) -> str:
        """Return the translated name of a channel."""
        if isinstance(channel, str):
            return gettext("maximum of all channels")
        return gettext(self.names[channel]) if self.names else gettext("channel {index}").format(index=channel)

    def find_strongest_channels(self, rows: slice, columns: slice, count: int) -> list[int]:
        """Return the `count` channels with the highest mean over these cells, highest first."""
        totals = self.values[:, rows, columns].sum(axis=(1, 2))
        return [self.channel_indices[index] for index in np.argsort(-totals, kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class FeatureLevel:
    """One output of a model: a plain backbone has one level, and a feature pyramid has several."""

    backbone: Backbone  # gives the stride and, where it can be derived, the receptive field
    feature_map: FeatureMap

    @property
    def values(self) -> Array:
        """C×H×W, read-only."""
        return self.feature_map.values

    @property
    def stride(self) -> int:
        return self.backbone.stride
