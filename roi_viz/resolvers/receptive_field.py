"""Path counts for the Receptive field page. It needs only NumPy, so the static site runs it too."""

import numpy as np

from roi_viz import limits
from roi_viz.models.fields import ReceptiveField, compute_core_box
from roi_viz.pages.receptive_field.paths import PathCounts, PathsRequest
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes
from roi_viz.scene import styles
from roi_viz.scene.rasters import Heatmap

_LIVE_ARRAY_COUNT = 6  # float64 arrays of the input's size that exist at once


@compute_input.register
def count_paths(request: PathsRequest, context: ResolverContext) -> PathCounts | None:
    features = context.resolve_input(request.features)
    if not features.backbone.has_receptive_field:
        return None
    field = ReceptiveField(features.backbone, request.target.select_cells(features))
    height, width = features.resizing.padded_size
    paths = field.paths(height, width)
    x1, y1, x2, y2 = np.clip(field.box, 0, (width, height) * 2).tolist()
    raster = Heatmap(paths, 0, float(paths.max()), styles.DENSITY_COLORMAP).build_raster((x1, y1, x2, y2))
    return PathCounts(raster, (x1, y1, x2, y2), compute_core_box(paths))


@estimate_peak_bytes.register
def estimate_path_bytes(request: PathsRequest, _context: ResolverContext) -> int:
    # The resize rules give at most 1,344 pixels a side; without one, the image enters as it is.
    height, width = (min(max(side, 1344), limits.MAX_INPUT_SIDE) for side in request.features.image.size)
    return _LIVE_ARRAY_COUNT * 8 * height * width
