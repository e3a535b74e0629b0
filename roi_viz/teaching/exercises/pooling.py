"""Problems on one box and one small map.

Links hold only a seed, so the number and order of the calls to `rng` must never change.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random

import numpy as np

from roi_viz.arrays import Array, Size
from roi_viz.i18n import gettext, ngettext
from roi_viz.ops.methods import METHODS, get_method
from roi_viz.ops.pooled_roi import PooledRoI
from roi_viz.teaching.exercises.answers import Answer, parse_cell_ranges, parse_corners, parse_decimal_answer
from roi_viz.teaching.exercises.exercise import Exercise, Misconception

GRID = (2, 3)
BIN_COUNT = math.prod(GRID)
OTHER_METHODS = ("sppnet", "blocks", "truncated", "mmcv_roi_pool")


def create_counting_gradient(grid: Size) -> Array:
    """Return the h×w gradient 1, 2, 3, …, in which each bin's contribution is recognizable."""
    return np.arange(1, math.prod(grid) + 1, dtype=np.float32).reshape(grid)


def generate_box_exercise(rng: Random) -> Exercise:
    # y1 scales to 0.5 or 2.5, where rounding half away from zero and rounding half to even differ.
    box = (rng.randint(5, 50), rng.choice((8, 40)), rng.randint(85, 145), rng.randint(66, 100))
    roi = replace(_generate_roi(rng), box=box, stride=16)
    return Exercise(
        question=gettext(
            "The box {box}, as x1, y1, x2, y2 in pixels, lies on a map of stride 16. "
            "Which cells does RoIPool round its corners to? Give x1, y1, x2, y2."
        ).format(box=box),
        answer=roi.cells,
        hint=gettext("Divide each coordinate by the stride, then round to the nearest whole number. Halves go up."),
        working=[
            gettext("Divide by the stride: {box} / 16 = ({scaled}).").format(
                box=box, scaled=_format_numbers(roi.scaled_box)
            ),
            gettext("Round each number, halves away from zero: ({cells}).").format(cells=_format_numbers(roi.cells)),
        ],
        misconceptions=[
            Misconception(
                tuple(np.round(roi.scaled_box)),
                gettext("That is the result when halves round to even, as in NumPy and Python."),
            ),
            Misconception(
                tuple(np.floor(roi.scaled_box)), gettext("That is the result when every corner rounds down.")
            ),
            *_apply_other_methods(roi, lambda other: other.cells),
        ],
        parse_answer=parse_corners,
        answer_names=("x1", "y1", "x2", "y2"),
        answer_template="x1={x1}, y1={y1}, x2={x2}, y2={y2}",
        figure="box",
        roi=roi,
    )


def generate_cells_exercise(rng: Random) -> Exercise:
    roi, index = _generate_roi(rng), rng.randrange(BIN_COUNT)
    top, bottom, left, right = answer = _get_cell_ranges(roi, index)
    return Exercise(
        question=gettext(
            "RoIPool cuts the box {box}, at stride 1, into 2×3 bins, numbered along the rows from 1. "
            "Which cells does bin {number} cover? Give its first row, last row, first column, last column."
        ).format(box=roi.box, number=index + 1),
        answer=answer,
        hint=gettext(
            "Both corners count, so the box has n = x2 − x1 + 1 columns. Counted from x1, part i of P (from 0) starts "
            "at ⌊i × n/P⌋ and ends before ⌈(i + 1) × n/P⌉. Rows work the same way."
        ),
        working=_explain_bin_cells(roi, index),
        misconceptions=[
            Misconception(
                (top, bottom + 1, left, right + 1),
                gettext("Those are the ends of Python slices, one past the last cell."),
            ),
            *_apply_other_methods(roi, lambda other: _get_cell_ranges(other, index)),
        ],
        parse_answer=parse_cell_ranges,
        answer_names=("top", "bottom", "left", "right"),
        answer_template=gettext("rows {top} to {bottom}, columns {left} to {right}"),
        figure="values",
        roi=roi,
        bin_index=index,
    )


def generate_value_exercise(rng: Random) -> Exercise:
    roi, index = _generate_roi(rng), rng.randrange(BIN_COUNT)
    top, bottom, left, right = map(int, _get_cell_ranges(roi, index))
    value = float(roi.values.flat[index])
    maximum = gettext("The bin keeps their maximum: max({values}) = {value:g}.")
    return Exercise(
        question=gettext(
            "RoIPool cuts the box {box}, at stride 1, into 2×3 bins, numbered along the rows from 1. "
            "What is the value of bin {number}?"
        ).format(box=roi.box, number=index + 1),
        answer=(value,),
        hint=gettext(
            "Find the bin's cells first: its start rounds down and its end rounds up, so neighboring bins can share "
            "a row or a column. Then take the largest value."
        ),
        working=[
            *_explain_bin_cells(roi, index),
            maximum.format(values=_format_numbers(roi.plane[top : bottom + 1, left : right + 1].flat), value=value),
        ],
        misconceptions=_apply_other_methods(roi, lambda other: [other.values.flat[index]]),
        figure="values",
        roi=roi,
        bin_index=index,
    )


def generate_gradient_exercise(rng: Random) -> Exercise:
    roi, gradient = _generate_roi(rng), create_counting_gradient(GRID)
    argmax_cells = [roi.get_argmax_cell(index) or (0, 0) for index in range(BIN_COUNT)]
    row, column = cell = max(argmax_cells, key=argmax_cells.count)
    numbers = [index + 1 for index, argmax_cell in enumerate(argmax_cells) if argmax_cell == cell]
    total = float(roi.backward(gradient)[cell])
    conclusion = ngettext(
        "The cell holds {value:g}, the maximum of bin {numbers} alone, so it receives that bin's gradient, {total:g}.",
        "The cell holds {value:g}, the maximum of bins {numbers}, so it receives {terms} = {total:g}.",
        len(numbers),
    )
    partial_sum = gettext("That is the gradient of bin {number} alone, but gradients add up.")
    return Exercise(
        question=gettext(
            "RoIPool cuts the box {box}, at stride 1, into 2×3 bins, numbered along the rows from 1. The output's "
            "gradient is 1, 2, … 6 for bins 1 to 6. What is the gradient of the cell in row {row}, column {column}?"
        ).format(box=roi.box, row=row, column=column),
        answer=(total,),
        hint=gettext(
            "A bin sends its whole gradient to the cell that holds its maximum. Bins overlap, so check every bin "
            "that covers this cell, and add up."
        ),
        working=[
            gettext("The maxima of bins 1 to 6 are {values}.").format(values=_format_numbers(roi.values.flat)),
            conclusion.format(
                value=roi.plane[cell],
                numbers=_format_numbers(numbers),
                terms=_format_numbers(numbers, " + "),
                total=total,
            ),
        ],
        misconceptions=[
            *_apply_other_methods(roi, lambda other: [other.backward(gradient)[cell]]),
            *(Misconception((number,), partial_sum.format(number=number)) for number in numbers),
        ],
        figure="gradient",
        roi=roi,
        bin_index=numbers[0] - 1,
    )


def generate_bilinear_exercise(rng: Random) -> Exercise:
    plane = np.array(rng.sample(range(1, 40), 16), np.float32).reshape(4, 4)
    x_fraction, y_fraction = rng.sample((0.25, 0.5, 0.75), 2)
    x, y = rng.randint(0, 2) + x_fraction, rng.randint(0, 2) + y_fraction
    # The single sample of this aligned one-cell box lies at (x, y).
    roi = PooledRoI(plane, (x, y, x + 1, y + 1), 1, (1, 1), get_method("roi_align", aligned=True, sampling_ratio=1))
    left, top, value = int(x), int(y), float(roi.values[0, 0])
    neighbors = plane[top : top + 2, left : left + 2].ravel()
    weights = np.array(roi.get_bin_samples(0)[0].weights)
    terms = " + ".join(f"{weight:g} × {cell:g}" for weight, cell in zip(weights, neighbors, strict=True))
    return Exercise(
        question=gettext(
            "RoIAlign samples this map at x = {x:g}, y = {y:g}. The value of the cell in row i, column j sits at "
            "x = j, y = i. What is the bilinear sample? Two decimals are enough."
        ).format(x=x, y=y),
        answer=(value,),
        hint=gettext(
            "Take the four cells around the point. Each has the weight (1 − its distance in x) × (1 − its distance "
            "in y), so the nearest counts most."
        ),
        working=[
            gettext(
                "Column {first} gets the weight {first_weight:g}, and column {second} gets {second_weight:g}."
            ).format(first=left, second=left + 1, first_weight=1 - x_fraction, second_weight=x_fraction),
            gettext("Row {first} gets the weight {first_weight:g}, and row {second} gets {second_weight:g}.").format(
                first=top, second=top + 1, first_weight=1 - y_fraction, second_weight=y_fraction
            ),
            gettext("Each cell's weight is the product of the two: {terms} = {value:g}.").format(
                terms=terms, value=value
            ),
        ],
        misconceptions=[
            Misconception(
                (float(weights[::-1] @ neighbors),),
                gettext("That is the result when a cell's weight is its distance, not 1 minus its distance."),
            ),
            Misconception(
                (float(replace(roi, box=(y, x, y + 1, x + 1)).values[0, 0]),),
                gettext("That is the result when x is taken as the row and y as the column."),
            ),
            Misconception((float(neighbors.mean()),), gettext("That is the mean of the four cells, without weights.")),
            Misconception(
                (float(plane[int(y + 0.5), int(x + 0.5)]),),
                gettext("That is the nearest cell alone, without interpolation."),
            ),
        ],
        parse_answer=parse_decimal_answer,
        figure="sample",
        roi=roi,
    )


def _generate_roi(rng: Random) -> PooledRoI:
    plane = np.array(rng.sample(range(1, 100), 70), np.float32).reshape(7, 10)
    x, y = rng.randint(0, 2), rng.randint(0, 2)
    return PooledRoI(plane, (x, y, x + rng.choice((4, 6, 7)), y + rng.choice((2, 4))), 1, GRID, METHODS["roi_pool"])


def _get_cell_ranges(roi: PooledRoI, index: int) -> Answer:
    """Return the bin's first row, last row, first column and last column."""
    x1, y1, x2, y2 = roi.bin_boxes[roi.unravel_bin(index)].tolist()
    return y1, y2 - 1, x1, x2 - 1


def _explain_bin_cells(roi: PooledRoI, index: int) -> list[str]:
    x1, y1, x2, y2 = roi.cells
    row, column = roi.unravel_bin(index)
    top, bottom, left, right = _get_cell_ranges(roi, index)
    return [
        gettext("Both corners count, so the box has {rows} rows and {columns} columns.").format(
            rows=y2 - y1 + 1, columns=x2 - x1 + 1
        ),
        gettext("Rows of bin {number}: {rule}, which is {first:g} to {last:g}.").format(
            number=index + 1, rule=roi.describe_axis_rule(roi.plan.rows, row), first=top, last=bottom
        ),
        gettext("Columns of bin {number}: {rule}, which is {first:g} to {last:g}.").format(
            number=index + 1, rule=roi.describe_axis_rule(roi.plan.columns, column), first=left, last=right
        ),
    ]


def _apply_other_methods(roi: PooledRoI, compute_answer: Callable[[PooledRoI], Iterable[float]]) -> list[Misconception]:
    template = gettext("That is the result by the rule of {method} ({users}).")
    return [
        Misconception(
            tuple(compute_answer(replace(roi, method=method))),
            template.format(method=gettext(method.title), users=gettext(method.used_by)),
        )
        for method in (METHODS[name] for name in OTHER_METHODS)
    ]


def _format_numbers(numbers: Iterable[float], separator: str = ", ") -> str:
    return separator.join(f"{number:g}" for number in numbers)
