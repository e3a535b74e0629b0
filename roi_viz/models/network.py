"""Running a description's layers in segments, and each segment in horizontal bands.

A band's intermediate tensors fit the CPU cache and bound the working memory, and progress is reported between bands.
A short segment has a small receptive field, so its bands overlap little.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roi_viz import limits
from roi_viz.arrays import Array, Size
from roi_viz.models.geometry import Backbone
from roi_viz.models.graph import build_onnx_model, count_channels
from roi_viz.models.layers import INPUT_NAME, Layer
from roi_viz.models.sessions import Session
from roi_viz.models.trained_weights import LayerWeights
from roi_viz.progress import Progress, ignore_progress

BAND_BYTES = 8 * limits.MB  # the target size of a band's largest tensor
MAX_BAND_OVERLAP = 1 / 8  # of a band's height; a band grows past `BAND_BYTES` to stay below this


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive layers that have one input and one output."""

    geometry: Backbone
    session: Session
    channel_counts: Mapping[str, int]  # of the input and of each layer
    weight_counts: Mapping[str, int]  # of each convolution

    @property
    def output_channel_count(self) -> int:
        return self.channel_counts[self.geometry.layers[-1].name]

    def count_multiplications(self, input_size: Size) -> int:
        sizes = self.geometry.sizes(*input_size)
        return sum(count * math.prod(sizes[name]) for name, count in self.weight_counts.items())

    def run(self, batch: Array, progress: Progress) -> Array:
        """Return the N×C×H×W output for an N×C×H×W `batch`."""
        sizes = self.geometry.sizes(*batch.shape[2:])
        height, width = sizes[self.geometry.layers[-1].name]
        field = self.geometry.axis_fields[0]
        tensor_bytes = 4 * len(batch) * max(self.channel_counts[name] * math.prod(size) for name, size in sizes.items())
        overlap = max(field.size / field.stride - 1, 1)
        band_count = min(math.ceil(tensor_bytes / BAND_BYTES), int(height * MAX_BAND_OVERLAP / overlap))
        # With that much padding, the receptive field of a band could hold no input row.
        has_excess_padding = any(layer.rows.padding_before >= layer.rows.span for layer in self.geometry.layers)
        if band_count <= 1 or has_excess_padding:
            return self.session.run(batch)

        output = np.empty((len(batch), self.output_channel_count, height, width), np.float32)
        for index in range(band_count):
            rows = range(height * index // band_count, height * (index + 1) // band_count)
            start, stop = field.get_pixel_range(rows)
            first_row = max(start // field.stride, 0)  # a band starts on a multiple of the stride, as the input does
            band = self.session.run(batch[:, :, first_row * field.stride : stop])
            output[:, :, rows.start : rows.stop] = band[:, :, rows.start - first_row : rows.stop - first_row]
            progress(rows.stop / height)
        return output


class Network:
    """A backbone or a head, loaded with its weights.

    Args:
        geometry: the layers to run. Any input that is not among them is the network's input.
        channel_count: of the input.
    """

    def __init__(
        self,
        geometry: Backbone,
        weights: Mapping[str, LayerWeights],
        channel_count: int,
        is_trained: bool,
        thread_count: int | None,
    ) -> None:
        self._segments: list[Segment] = []
        for layers in split_into_segments(geometry.layers):
            segment = Segment(
                replace(geometry, layers=layers),
                Session(build_onnx_model(layers, weights, channel_count, is_trained), geometry.title, thread_count),
                count_channels(layers, weights, channel_count),
                {layer.name: weights[layer.name][0].size for layer in layers if layer.kind == "conv"},
            )
            self._segments.append(segment)
            channel_count = segment.output_channel_count
        self.output_channel_count = channel_count
        self.nbytes = sum(segment.session.nbytes for segment in self._segments)

    def run(self, batch: Array, progress: Progress = ignore_progress) -> Array:
        """Return the N×C×H×W output for an N×C×H×W float32 `batch`."""
        costs, size = [], (batch.shape[2], batch.shape[3])
        for segment in self._segments:
            costs.append(segment.count_multiplications(size) + 1)
            size = segment.geometry.output_size(*size)
        boundaries = (np.cumsum([0, *costs]) / sum(costs)).tolist()
        for segment, start, stop in zip(self._segments, boundaries, boundaries[1:], strict=False):
            batch = segment.run(batch, _scale_progress(progress, start, stop))
            progress(stop)
        return batch


def split_into_segments(layers: Sequence[Layer]) -> list[tuple[Layer, ...]]:
    """Split `layers` after each block that downsamples, where only one tensor is live.

    In each segment, the input from the previous one is renamed to `INPUT_NAME`.
    """
    segments: list[tuple[Layer, ...]] = []
    current: dict[str, Layer] = {}
    for index, layer in enumerate(layers):
        inputs = tuple(name if name in current else INPUT_NAME for name in layer.inputs)
        current[layer.name] = replace(layer, inputs=inputs)
        remaining = layers[index + 1 :]
        live_names = {name for other in remaining for name in other.inputs} - {other.name for other in remaining}
        is_block_end = live_names == {layer.name} and (layer.kind != "conv" or not layer.activation)
        if not remaining or (is_block_end and any(other.rows.stride > 1 for other in current.values())):
            segments.append(tuple(current.values()))
            current = {}
    return segments


def _scale_progress(progress: Progress, start: float, stop: float) -> Progress:
    return lambda fraction: progress(start + fraction * (stop - start))
