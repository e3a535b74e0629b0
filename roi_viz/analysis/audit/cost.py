"""The multiply-accumulate operations (MACs) of a reference detector: Faster R-CNN on ResNet-50.

A stride finer than 32 keeps the whole network and dilates its later stages, as the DC5 models do. Pooling an earlier
layer would be cheaper, but its features are too shallow to recognize objects.
"""

from roi_viz.analysis.audit.settings import Levels
from roi_viz.arrays import Size

# ResNet-50's stem and four stages: the stride of each one's output, and its MACs on a 224×224 image.
STAGES = ((2, 118e6), (4, 668e6), (8, 1028e6), (16, 1464e6), (32, 809e6))
FPN_STRIDES = (4, 8, 16, 32)
CHANNEL_COUNT = 256
MACS_PER_CELL = 2 * 3 * 3 * CHANNEL_COUNT**2  # a 3×3 convolution for the neck, and one for the proposal network
PROPOSAL_COUNT = 1000
HEAD_WIDTH = 1024  # of the box head's two fully connected layers


def estimate_macs(pixel_count: float, levels: Levels, grid: Size) -> float:
    """Return the MACs for one network input of `pixel_count` pixels. Pooling itself is too cheap to count."""
    backbone_stride, level_strides = (32, FPN_STRIDES) if levels == "fpn" else (levels, (levels,))
    backbone = sum(macs * max(stride / backbone_stride, 1) ** 2 for stride, macs in STAGES) / 224**2
    neck = sum(MACS_PER_CELL / stride**2 for stride in level_strides)
    head = PROPOSAL_COUNT * (CHANNEL_COUNT * grid[0] * grid[1] + HEAD_WIDTH) * HEAD_WIDTH
    return pixel_count * (backbone + neck) + head
