"""A view's arrays as .npz, and a few lines of code that compute its output from them."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np

from roi_viz.arrays import Array
from roi_viz.export.registry import ARRAYS_FILE_NAME
from roi_viz.export.snapshot import BlockingSource, check_download_offered
from roi_viz.i18n import gettext
from roi_viz.models.features import ALL_CHANNELS, Channel
from roi_viz.ops.plan import AxisPlan
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.pages import settings, sources
from roi_viz.pages.by_hand.matrix_state import get_pooling_inputs
from roi_viz.pages.inputs import Environment
from roi_viz.pages.state import AppState
from roi_viz.resolvers.base import ResolverContext

_LOAD_LINE = f'saved = np.load("{ARRAYS_FILE_NAME}")'
_PRINT_LINE = "print(out.round(2))"


@dataclass(frozen=True, eq=False)
class PooledArrays:
    features: Array  # C×H×W
    channel: Channel  # the one that `roi` pools
    roi: PooledRoI


def export_arrays(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    check_download_offered(state, "npz")
    return encode_arrays(get_pooled_arrays(state, BlockingSource(context, environment)))


def export_numpy_code(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    check_download_offered(state, "numpy")
    return build_numpy_code(get_pooled_arrays(state, BlockingSource(context, environment))).encode()


def export_torchvision_code(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    check_download_offered(state, "torchvision")
    return build_torchvision_code(get_pooled_arrays(state, BlockingSource(context, environment))).encode()


def get_pooled_arrays(state: AppState, source: BlockingSource) -> PooledArrays:
    """Return what the view pools: the matrix of By hand, or else the image's feature map."""
    if state[settings.PAGE] == "hand":
        return PooledArrays(*get_pooling_inputs(state))
    inputs = source.get_inputs(sources.declare_features(state, source.environment))
    explanation = sources.build_explanation(state, inputs)
    return PooledArrays(explanation.features, explanation.channel, explanation.roi)


def encode_arrays(arrays: PooledArrays) -> bytes:
    """Return an .npz file.

    It holds `features` (C×H×W), `box` in network-input pixels, `scale` and `values` (C×h×w). A method that
    interpolates adds `row_weights` and `column_weights`, with a row for each bin or, under a maximum, each sample.
    """
    roi = arrays.roi
    saved = {
        "features": arrays.features,
        "box": np.array(roi.box),
        "scale": np.array(1 / roi.stride),
        "values": roi.pool_features(arrays.features),
    }
    if not roi.is_quantized:
        plan = roi.method.reduction.select_taps(roi.plan, np.zeros(1, np.int64))[0]  # the same for any argmax
        saved["row_weights"] = plan.rows.build_weight_matrices()[0]
        saved["column_weights"] = plan.columns.build_weight_matrices()[0]
    np.savez(file := BytesIO(), allow_pickle=False, **saved)
    return file.getvalue()


def build_numpy_code(arrays: PooledArrays) -> str:
    """Return a script that sets `out` to the h×w values on display, from the file that `encode_arrays` gives."""
    roi = arrays.roi
    weighted_sum = 'saved["row_weights"] @ plane @ saved["column_weights"].T'
    if roi.is_quantized:
        lines = [
            f"rows = {_list_cell_ranges(roi.plan.rows)}",
            f"columns = {_list_cell_ranges(roi.plan.columns)}",
            "bins = [[plane[y1:y2, x1:x2] for x1, x2 in columns] for y1, y2 in rows]",
            "out = np.array([[cells.max() if cells.size else 0 for cells in row] for row in bins])",
        ]
    elif roi.takes_maximum:
        lines = [
            f"samples = {weighted_sum}",
            f"out = samples.reshape({roi.grid[0]}, len(samples) // {roi.grid[0]}, {roi.grid[1]}, -1).max(axis=(1, 3))",
        ]
    else:
        lines = [f"out = {weighted_sum}"]
    plane_line = f"plane = {_format_plane(arrays.channel)}"
    return "\n".join(["import numpy as np", "", _format_load_comment(), _LOAD_LINE, plane_line, *lines, _PRINT_LINE])


def build_torchvision_code(arrays: PooledArrays) -> str:
    """Return a script like that of `build_numpy_code`, which calls torchvision if torchvision has the method."""
    roi, name = arrays.roi, arrays.roi.method.name
    options = dict(roi.method.options)
    if name not in ("roi_pool", "roi_align") or options.pop("mode", "avg") != "avg":
        comment = gettext("torchvision does not have this method. This NumPy code gives the same numbers.")
        return f"# {comment}\n{build_numpy_code(arrays)}"
    arguments = "".join(f", {option}={value!r}" for option, value in options.items())
    lines = [
        "import numpy as np",
        "import torch",
        f"from torchvision.ops import {name}",
        "",
        _format_load_comment(),
        _LOAD_LINE,
        f"plane = torch.from_numpy({_format_plane(arrays.channel)})",
        f"boxes = torch.tensor([{[0.0, *map(float, roi.box)]}], dtype=plane.dtype)",
        f"out = {name}(plane[None, None], boxes, {roi.grid}, 1 / {roi.stride}{arguments})[0, 0].numpy()",
        _PRINT_LINE,
    ]
    return "\n".join(lines)


def _format_load_comment() -> str:
    return "# " + gettext("Download the arrays first: Share, Arrays (.npz).")


def _format_plane(channel: Channel) -> str:
    return 'saved["features"]' + (".max(axis=0)" if channel == ALL_CHANNELS else f"[{channel}]")


def _list_cell_ranges(axis: AxisPlan) -> list[tuple[int, int]]:
    start, stop = axis.get_clipped_edges()
    return list(zip(start[0].tolist(), stop[0].tolist(), strict=True))
