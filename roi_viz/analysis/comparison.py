"""One box under several methods or strides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roi_viz.analysis.reconstruction import average_cell_colors, reconstruct_region
from roi_viz.analysis.variants import STRIDES
from roi_viz.arrays import Array, Size
from roi_viz.explanation import Explanation, ImageFeatures
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.ops.reductions import WeightedSum
from roi_viz.progress import raise_if_cancelled

type CellColors = Mapping[int, Array]  # by stride, the 3×H×W mean colors of the cells


@dataclass(frozen=True, eq=False)
class MethodOutput:
    values: Array  # h×w
    bin_means: Array  # h×w: what the same bins give with a mean as their reduction
    pixels: Array | None  # h×w×3: the method applied to the cells' colors, if they were given


def list_strides(features: ImageFeatures) -> list[int]:
    """Return the usual strides and the backbone's own, in rising order."""
    return sorted({*STRIDES, features.backbone.stride})


def get_map_size(features: ImageFeatures, stride: int) -> Size:
    """Return the size of the feature map, or for another stride that of a map which covers the network input."""
    if stride == features.backbone.stride:
        return features.feature_map.values.shape[1], features.feature_map.values.shape[2]
    height, width = features.resizing.padded_size
    return math.ceil(height / stride), math.ceil(width / stride)


def change_stride(roi: PooledRoI, features: ImageFeatures, stride: int) -> PooledRoI:
    """Return the geometry of `roi` at `stride`, on a plane of zeros."""
    return replace(roi, stride=stride, plane=np.broadcast_to(roi.plane.dtype.type(0), get_map_size(features, stride)))


def compute_cell_colors(features: ImageFeatures) -> CellColors:
    """Reduce the image to one color for each cell, at each of `list_strides`."""
    image, resizing = features.image, features.resizing
    # `image.pixels` may be a reduced copy.
    y_scale = image.pixels.shape[0] / image.size[0] / resizing.y_factor
    x_scale = image.pixels.shape[1] / image.size[1] / resizing.x_factor
    colors = {}
    for stride in list_strides(features):
        raise_if_cancelled()
        cell_size = stride * y_scale, stride * x_scale
        colors[stride] = average_cell_colors(image.pixels, cell_size, get_map_size(features, stride))
    return colors


def reconstruct_at_strides(explanation: Explanation, colors: CellColors) -> dict[int, Array]:
    """Return the h×w×3 reconstruction of the box's region, at each stride of `colors`."""
    return {
        stride: reconstruct_region(change_stride(explanation.roi, explanation, stride), cell_colors)
        for stride, cell_colors in colors.items()
    }


def compare_methods(rois: Sequence[PooledRoI], cell_colors: Array | None) -> list[MethodOutput]:
    """Return the outputs of `rois`, which hold one box with different methods."""
    outputs = []
    for roi in rois:
        raise_if_cancelled()
        values = bin_means = roi.pool_features(roi.plane[None])[0]
        if roi.takes_maximum:
            averaged = replace(roi, method=replace(roi.method, reduction=WeightedSum()))
            bin_means = averaged.pool_plan(roi.plane[None], roi.plan)[0, 0]
        pixels = None if cell_colors is None else reconstruct_region(roi, cell_colors)
        outputs.append(MethodOutput(values, bin_means, pixels))
    return outputs


def split_difference(output: MethodOutput, reference: MethodOutput) -> tuple[Array, Array]:
    """Return two h×w parts that add up to `output.values - reference.values`.

    The first comes from where the bins lie: it is what remains if both methods take the mean. The second comes from
    the reductions.
    """
    from_position = output.bin_means - reference.bin_means
    return from_position, output.values - reference.values - from_position
