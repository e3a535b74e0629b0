"""One box pooled on one plane, with everything that a page draws or explains. It needs only NumPy."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np

from roi_viz.arrays import Array, Box, Cell, Size
from roi_viz.ops import arguments, descriptions
from roi_viz.ops.interpolated_bins import compute_linear_taps
from roi_viz.ops.methods import Method
from roi_viz.ops.plan import AxisPlan, Plan

MAX_DRAWN_SAMPLES_PER_AXIS = 64


@dataclass(frozen=True)
class BilinearSample:
    """One sample of a bin. Its value is the sum of weight × cell; off the map, all weights are 0."""

    x: float  # in interpolation coordinates: add 0.5 to draw it
    y: float
    cells: list[Cell]  # top left, top right, bottom left, bottom right
    weights: list[float]
    value: float
    is_on_map: bool


@dataclass(frozen=True, eq=False)
class PooledRoI:
    """One box on one plane. Bins are indexed from 0 in row-major order; the pages number them from 1."""

    plane: Array  # H×W, finite
    box: Box  # in network-input pixels
    stride: float
    grid: Size
    method: Method

    @cached_property
    def plan(self) -> Plan:
        return self.build_plan(np.array([self.box], np.float64))

    @property
    def map_size(self) -> Size:
        return self.plane.shape[0], self.plane.shape[1]

    @property
    def scaled_box(self) -> Box:
        x1, y1, x2, y2 = (coordinate / self.stride for coordinate in self.box)
        return x1, y1, x2, y2

    @property
    def is_quantized(self) -> bool:
        return self.plan.rows.is_quantized

    @property
    def takes_maximum(self) -> bool:
        return self.method.reduction.takes_maximum

    @cached_property
    def values(self) -> Array:
        """The h×w output."""
        if self.argmax_indices is None:
            return np.asarray(self.pool_features(self.plane[None])[0])
        return np.where(self.argmax_indices >= 0, self.plane.flat[self.argmax_indices], 0)

    @property
    def argmax_indices(self) -> Array | None:
        """The h×w cells that hold the maxima, as `row * W + column`, or -1; None unless they are whole cells."""
        return self._argmax[0, 0] if self.is_quantized and self._argmax is not None else None

    @cached_property
    def cells(self) -> tuple[int, int, int, int]:
        """The first column and row and the last column and row of the span, inclusive and before clipping."""
        (left, right), (top, bottom) = _get_cell_span(self.plan.columns), _get_cell_span(self.plan.rows)
        return left, top, right, bottom

    @cached_property
    def footprint(self) -> Array:
        """The area that the bins span on the map, as x1, y1, x2, y2."""
        (top, bottom), (left, right) = self.plan.rows.get_footprint(), self.plan.columns.get_footprint()
        return np.concatenate([left, top, right, bottom]).astype(np.float64)

    @cached_property
    def bin_boxes(self) -> Array:
        """The h×w×4 bins on the map, as x1, y1, x2, y2."""
        (top, bottom), (left, right) = self.plan.rows.get_bin_edges(), self.plan.columns.get_bin_edges()
        boxes = np.empty((*self.grid, 4))
        boxes[..., 0], boxes[..., 1], boxes[..., 2], boxes[..., 3] = left, top.T, right, bottom.T
        return boxes

    @cached_property
    def bin_edge_lines(self) -> Array:
        """The N×4 distinct lines along the bin edges, as x1, y1, x2, y2."""
        left, top, right, bottom = self.footprint.tolist()
        x_edges = sorted({*self.bin_boxes[0, :, ::2].ravel().tolist()})
        y_edges = sorted({*self.bin_boxes[:, 0, 1::2].ravel().tolist()})
        return np.array([(x, top, x, bottom) for x in x_edges] + [(left, y, right, y) for y in y_edges])

    @cached_property
    def nonempty_bins(self) -> Array:
        """The h×w mask of the bins that read at least one cell."""
        return np.asarray(self.plan.find_nonempty_bins()[0])

    @property
    def empty_bin_count(self) -> int:
        return self.nonempty_bins.size - int(np.count_nonzero(self.nonempty_bins))

    @cached_property
    def repeated_bin_count(self) -> int:
        """The number of nonempty bins that read exactly what an earlier bin reads."""
        row_count = self.nonempty_bins.any(axis=1).sum() - self.plan.rows.count_repeated_bins()[0]
        column_count = self.nonempty_bins.any(axis=0).sum() - self.plan.columns.count_repeated_bins()[0]
        return int(np.count_nonzero(self.nonempty_bins) - max(row_count, 0) * max(column_count, 0))

    @cached_property
    def sample_points(self) -> Array:
        """The N×2 samples on the map as x, y in map coordinates. Above 64 on an axis, they are subsampled."""
        y, x = (coordinates[is_on_map] + 0.5 for coordinates, is_on_map in self._samples)
        y, x = (values[:: math.ceil(len(values) / MAX_DRAWN_SAMPLES_PER_AXIS) or 1] for values in (y, x))
        points = np.empty((len(y), len(x), 2))
        points[..., 0], points[..., 1] = x, y[:, None]
        return points.reshape(-1, 2)

    def build_plan(self, boxes: Array) -> Plan:
        """Return the plan of other K×4 boxes on this map, with this method and grid."""
        dtype = arguments.get_geometry_dtype(self.plane)
        return self.method.build_plan(boxes, 1 / self.stride, self.grid, self.map_size, dtype)

    def pool_features(self, features: Array) -> Array:
        """Return the C×h×w values of this box on C×H×W `features`."""
        return np.asarray(self.pool_plan(features, self.plan)[0])

    def pool_plan(self, features: Array, plan: Plan) -> Array:
        """Return the K×C×h×w values of a plan from `build_plan` on C×H×W `features`."""
        batch = arguments.to_float_array(features)[None]
        return self.method.reduction.forward(batch, plan, np.zeros(len(plan), np.intp))

    def backward(self, grad: Array) -> Array:
        """Return the H×W gradient of the plane, from the h×w gradient of `values`."""
        output_grad, input_shape = np.asarray(grad, self.values.dtype)[None, None], (1, 1, *self.map_size)
        reduction, batch_indices = self.method.reduction, np.zeros(1, np.intp)
        return np.asarray(reduction.backward(output_grad, self._argmax, self.plan, batch_indices, input_shape)[0, 0])

    def unravel_bin(self, index: int) -> Cell:
        """Return the row and column of bin `index` in the grid."""
        row, column = divmod(index, self.grid[1])
        return row, column

    def get_argmax_cell(self, index: int) -> Cell | None:
        """Return the cell that holds the maximum of bin `index`, or None if there is none."""
        cell_index = -1 if self.argmax_indices is None else int(self.argmax_indices.flat[index])
        return None if cell_index < 0 else divmod(cell_index, self.map_size[1])

    def get_bin_terms(self, index: int) -> tuple[Array, Array, Array]:
        """Return the rows, columns and weights of the cells whose weighted sum is the value of bin `index`."""
        if self.argmax_indices is not None:
            cell = self.get_argmax_cell(index)
            rows, columns = np.array([cell] if cell else [], np.intp).reshape(-1, 2).T
            return rows, columns, np.ones(len(rows))
        y_weights, x_weights = (
            np.bincount(cells[tap_rows.flat[index]], weights[tap_rows.flat[index]])
            for cells, weights, tap_rows in self._taps
        )
        (rows,), (columns,) = y_weights.nonzero(), x_weights.nonzero()
        products = np.outer(y_weights[rows], x_weights[columns])
        return rows.repeat(len(columns)), np.tile(columns, len(rows)), products.ravel()

    def get_cell_weights(self, cell: Cell) -> Array:
        """Return the h×w weights of `cell` in the bins' values."""
        if self.argmax_indices is not None:
            return np.asarray(self.argmax_indices == cell[0] * self.map_size[1] + cell[1], np.float64)
        y_weights, x_weights = (
            (weights * (cells == target)).sum(axis=1, dtype=np.float64)[tap_rows]
            for (cells, weights, tap_rows), target in zip(self._taps, cell, strict=True)
        )
        return np.asarray(y_weights * x_weights)

    def get_sample_count(self) -> tuple[int, int]:
        """Return the number of samples in a bin along y and x; (0, 0) if the method takes none."""
        return int(self.plan.rows.get_sample_counts()[0]), int(self.plan.columns.get_sample_counts()[0])

    def get_bin_samples(self, index: int, max_count: int = 64) -> list[BilinearSample]:
        """Return the first `max_count` bilinear samples of bin `index`, in row-major order."""
        axes = []
        for (coordinates, is_on_map), bin_index, count, length in zip(
            self._samples, self.unravel_bin(index), self.get_sample_count(), self.map_size, strict=True
        ):
            listed = bin_index, slice(min(count, max_count))
            cells, weights = compute_linear_taps(coordinates[listed], length, is_on_map[listed])
            axes.append(zip(coordinates[listed].tolist(), cells.T.tolist(), weights.T.tolist(), strict=True))
        samples = []
        for (y, rows, y_weights), (x, columns, x_weights) in islice(product(*axes), max_count):
            corners = list(product(rows, columns))
            products = [y_weight * x_weight for y_weight, x_weight in product(y_weights, x_weights)]
            value = math.sumprod(products, map(self.plane.item, corners))
            samples.append(BilinearSample(x, y, corners, products, value, is_on_map=any(products)))
        return samples

    def find_bins_at(self, x: float, y: float) -> list[int]:
        """Return the bins that cover a point in map coordinates; several where bins overlap."""
        low = np.minimum(self.bin_boxes[..., :2], self.bin_boxes[..., 2:])
        high = np.maximum(self.bin_boxes[..., :2], self.bin_boxes[..., 2:])
        return [int(index) for index in np.flatnonzero(((low <= (x, y)) & (high > (x, y))).all(axis=2))]

    def find_nearest_bin(self, x: float, y: float) -> int | None:
        """Return, of the bins that cover a point, the one whose center is nearest; None if none covers it."""
        distances = np.hypot.outer(self.plan.rows.get_bin_centers()[0] - y, self.plan.columns.get_bin_centers()[0] - x)
        return min(self.find_bins_at(x, y), key=distances.item, default=None)

    def describe_axis_rule(self, axis: AxisPlan, index: int) -> str:
        """Return the translated arithmetic of bin `index` on `axis`, which is `plan.rows` or `plan.columns`."""
        return descriptions.describe_axis_rule(self.method, axis, index)

    @cached_property
    def _argmax(self) -> Array | None:
        batch = arguments.to_float_array(self.plane)[None, None]
        return self.method.reduction.find_argmax(batch, self.plan, np.zeros(1, np.intp))

    @cached_property
    def _samples(self) -> list[tuple[Array, Array]]:
        """For y and x, the P×G sample coordinates and the mask of those on the map."""
        axes = self.plan.rows.get_sample_coordinates(), self.plan.columns.get_sample_coordinates()
        return [(coordinates[0], is_on_map[0]) for coordinates, is_on_map in axes]

    @cached_property
    def _taps(self) -> list[tuple[Array, Array, Array]]:
        """For y and x, the N×T cells and weights, and the h×w rows of them that the bins' values use."""
        plan, *offsets = self.method.reduction.select_taps(self.plan, self._argmax)
        axes = []
        for axis, bins, offset in zip((plan.rows, plan.columns), np.indices(self.grid), offsets, strict=True):
            (cells,), (weights,) = axis.build_taps()
            axes.append((cells, weights, (bins * (len(cells) // axis.bin_count) + offset).reshape(self.grid)))
        return axes


def _get_cell_span(axis: AxisPlan) -> tuple[int, int]:
    low, high = sorted((float(axis.low[0]), float(axis.high[0])))
    return math.floor(low), max(math.ceil(high) - 1, math.floor(low))
