"""Receptive fields in detail: the walk back through the layers, and the paths to each pixel."""

from dataclasses import dataclass

import numpy as np

from roi_viz.arrays import Array, Box, Cell, Size
from roi_viz.errors import InputError, quote_value
from roi_viz.models.geometry import Backbone
from roi_viz.models.layers import INPUT_NAME, Layer
from roi_viz.ops.arguments import validate_grid
from roi_viz.progress import raise_if_cancelled

type CellRanges = tuple[range, range]  # rows, columns


@dataclass(frozen=True)
class FieldStep:
    """The cells that a receptive field covers after and before one layer."""

    layer: Layer
    output: CellRanges
    input: CellRanges
    area: Box  # the network-input pixels that the input cells tile

    @property
    def width(self) -> int:
        return len(self.input[1])


@dataclass(frozen=True, eq=False)
class ReceptiveField:
    """The network-input pixels that a window of cells depends on."""

    backbone: Backbone
    cells: CellRanges

    @property
    def box(self) -> Box:
        """x1, y1, x2, y2, padding included."""
        box = self.backbone.get_field_box(*self.cells)
        if box is None:
            raise InputError("{note}", note=self.backbone.receptive_field_note)
        return box

    @property
    def size(self) -> Size:
        x1, y1, x2, y2 = self.box
        return int(y2 - y1), int(x2 - x1)

    @property
    def steps(self) -> list[FieldStep]:
        """From the map back to the input along the widest branch, without elementwise layers."""
        steps, cells, path = [], self.cells, self.backbone.main_path
        input_names = [INPUT_NAME, *(layer.name for layer in path[:-1])]
        for layer, input_name in zip(reversed(path), reversed(input_names), strict=True):
            input_cells = layer.rows.get_input_range(cells[0]), layer.columns.get_input_range(cells[1])
            if layer.kind in ("conv", "pool") or input_cells != cells:
                y_field, x_field = self.backbone.layer_fields[input_name]
                (y1, y2), (x1, x2) = y_field.get_tile_range(input_cells[0]), x_field.get_tile_range(input_cells[1])
                steps.append(FieldStep(layer, cells, input_cells, (x1, y1, x2, y2)))
            cells = input_cells
        return steps

    @property
    def widths(self) -> list[int]:
        """The window's width, then its width at the input of each block, as papers quote it."""
        steps = self.steps
        starts_block = [step.layer.columns.stride > 1 for step in steps[1:]] + [True]
        return [
            len(self.cells[1]),
            *(step.width for step, is_start in zip(steps, starts_block, strict=False) if is_start),
        ]

    def paths(self, height: int, width: int) -> Array:
        """Return each pixel's fraction of all paths from a `height`×`width` input to the cells, as height×width."""
        backbone = self.backbone.fit_to_input(height, width)
        sizes, last_name = backbone.sizes(height, width), backbone.layers[-1].name
        rows, columns = (slice(max(cells.start, 0), max(cells.stop, 0)) for cells in self.cells)
        counts = {last_name: np.zeros(sizes[last_name])}
        counts[last_name][rows, columns] = 1
        for layer in reversed(backbone.layers):
            raise_if_cancelled()
            row_count, column_count = sizes[layer.inputs[0]]
            input_counts = layer.rows.backpropagate_counts(counts.pop(layer.name), row_count)
            input_counts = layer.columns.backpropagate_counts(input_counts.T, column_count).T
            for name in layer.inputs:
                counts[name] = counts[name] + input_counts if name in counts else input_counts
            # The path count of 300 layers overflows float64.
            if (max_count := input_counts.max()) > 1e100:
                counts = {name: other / max_count for name, other in counts.items()}
        return np.asarray(counts[INPUT_NAME] / (counts[INPUT_NAME].sum() or 1))

    def core(self, height: int, width: int) -> Box:
        """Return the box of a `height`×`width` input in which 95% of the paths start."""
        return compute_core_box(self.paths(height, width))


def receptive_field(net: Backbone, cell: Cell = (0, 0), window: int | Size = 1) -> ReceptiveField:
    """Return the receptive field of a window of cells.

    Args:
        net: the result of `backbone()`.
        cell: the row and column of the window's top left cell.
        window: its side, or its height and width, in cells.

    Raises:
        InputError: if the backbone's receptive field is global or unknown.
    """
    if not isinstance(net, Backbone):
        raise InputError("net must be the result of rv.backbone(), not {value}.", value=quote_value(net))
    if not net.has_receptive_field:
        raise InputError("{note}", note=net.receptive_field_note)
    height, width = validate_grid(window, "window")
    try:
        row, column = cell
        return ReceptiveField(net, (range(row, row + height), range(column, column + width)))
    except TypeError, ValueError:
        raise InputError(
            "cell must be a pair of whole numbers (row, column), not {value}.", value=quote_value(cell)
        ) from None


def compute_core_box(paths: Array, fraction: float = 0.95) -> Box:
    """Return the smallest box, trimmed evenly on all sides, that holds `fraction` of the H×W `paths`."""
    rows, columns = np.flatnonzero(paths.any(axis=1)), np.flatnonzero(paths.any(axis=0))
    if not len(rows):
        return 0, 0, 0, 0
    center_y, center_x = (np.average(np.arange(len(sums)), weights=sums) for sums in (paths.sum(1), paths.sum(0)))
    # Rings around the center of mass, elongated by as much as the receptive field is.
    elongation = (columns[-1] - columns[0] - rows[-1] + rows[0]) / 2
    y_rings = np.floor(np.abs(np.arange(paths.shape[0]) - center_y) + max(elongation, 0) + 1e-6).astype(int)
    x_rings = np.floor(np.abs(np.arange(paths.shape[1]) - center_x) + max(-elongation, 0) + 1e-6).astype(int)
    cumulative = np.bincount(np.maximum.outer(y_rings, x_rings).ravel(), paths.ravel()).cumsum()
    ring = np.searchsorted(cumulative, fraction * cumulative[-1])
    # Only rows and columns with paths count, or an off-center ring would reach past the receptive field.
    rows, columns = rows[y_rings[rows] <= ring], columns[x_rings[columns] <= ring]
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
