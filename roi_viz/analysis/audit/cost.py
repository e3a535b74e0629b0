"""The multiply-accumulate operations (MACs) of the stock Faster R-CNN models on ResNet-50: FPN and DC5.

A single stride is DC5: the whole network, with the later stages dilated for a stride under 32. Its proposal head and
box head read all 2,048 channels, where an FPN's read 256.
"""

from roi_viz.analysis.audit.settings import Levels
from roi_viz.arrays import Size

# ResNet-50's stem and four stages: the stride of each one's output, and its MACs on a 224×224 image.
STAGES = ((2, 118e6), (4, 668e6), (8, 1028e6), (16, 1464e6), (32, 809e6))
STAGE_CHANNEL_COUNTS = {4: 256, 8: 512, 16: 1024, 32: 2048}  # by stride
FPN_CHANNEL_COUNT = 256
PROPOSAL_COUNT = 1000
HEAD_WIDTH = 1024  # of the box head's two fully connected layers
HEAD_OUTPUT_COUNT = 5 * 91  # a score and four deltas for each of COCO's classes


def estimate_macs(pixel_count: float, levels: Levels, grid: Size) -> float:
    """Return the MACs for one network input of `pixel_count` pixels. Pooling itself is too cheap to count."""
    if levels == "fpn":
        backbone_stride, channel_count = 32, FPN_CHANNEL_COUNT
        # Each level has a 1×1 lateral convolution, a 3×3 output convolution, and the proposal head's 3×3 convolution.
        neck = sum(
            (count + 2 * 9 * channel_count) * channel_count / stride**2
            for stride, count in STAGE_CHANNEL_COUNTS.items()
        )
    else:
        backbone_stride, channel_count = levels, STAGE_CHANNEL_COUNTS[32]
        neck = 9 * channel_count**2 / levels**2
    backbone = sum(macs * max(stride / backbone_stride, 1) ** 2 for stride, macs in STAGES) / 224**2
    head = PROPOSAL_COUNT * (channel_count * grid[0] * grid[1] + HEAD_WIDTH + HEAD_OUTPUT_COUNT) * HEAD_WIDTH
    return pixel_count * (backbone + neck) + head
