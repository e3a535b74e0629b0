"""Known conventions and mistakes. Each is a change to the reference method, to its arguments or to its values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np

from roi_viz.arrays import Array
from roi_viz.i18n import gettext
from roi_viz.ops.methods import ALIGN_MODES, METHODS, Method, set_options
from roi_viz.ops.plan import AxisInput
from roi_viz.ops.reductions import WeightedSum
from roi_viz.teaching.grading.pooling_cases import Case, are_values_equal

type Rounding = Callable[[Array], Array]


def _keep_value[Value](value: Value) -> Value:
    return value


@dataclass(frozen=True)
class Mistake:
    """A deviation from the reference, with one translated sentence that names it."""

    name: str
    description: str
    change_method: Callable[[Method], Method] = _keep_value
    change_case: Callable[[Case], Case] = _keep_value
    change_values: Callable[[Array], Array] = _keep_value


def find_mistakes(method: Method, outputs: Sequence[tuple[Case, Array]]) -> Sequence[Mistake]:
    """Return the one or two mistakes that reproduce all `outputs`, or none if no such combination does."""
    other_methods = [*_list_other_methods(method)]
    own_mistakes = [*_list_option_mistakes(method), *_list_quantization_mistakes(method)]
    argument_mistakes = [*_list_argument_mistakes()]
    candidates = chain(
        ([mistake] for mistake in own_mistakes + argument_mistakes + other_methods),
        combinations(own_mistakes + argument_mistakes, 2),
        ([other, mistake] for other in other_methods for mistake in argument_mistakes),
    )
    return next((each for each in candidates if _reproduces_outputs(method, each, outputs)), [])


def _reproduces_outputs(method: Method, mistakes: Sequence[Mistake], outputs: Sequence[tuple[Case, Array]]) -> bool:
    for mistake in mistakes:
        method = mistake.change_method(method)
    for case, actual in outputs:
        for mistake in mistakes:
            case = mistake.change_case(case)
        values = case.compute_values(method)
        for mistake in mistakes:
            values = mistake.change_values(values)
        if not are_values_equal(actual, values):
            return False
    return True


def _list_other_methods(method: Method) -> Iterator[Mistake]:
    if method.name not in METHODS:
        return
    variants = [*METHODS.values()] + [
        set_options(METHODS["roi_align"], {"aligned": aligned, "sampling_ratio": ratio})
        for aligned, ratio in ((True, -1), (False, 2), (True, 2))
    ]
    for other in variants:
        if other.name != method.name:
            description = gettext("It implements another method: {label}, method={name}.")
            description = description.format(label=other.label, name=repr(other.name))
            yield Mistake(other.name, description, partial(_substitute_method, other))


def _list_option_mistakes(method: Method) -> Iterator[Mistake]:
    choices: dict[str, Sequence[object]] = {
        "aligned": (False, True),
        "sampling_ratio": (-1, 1, 2, 3, 4),
        "mode": [*ALIGN_MODES],
    }
    for option, expected in method.options.items():
        for value in choices[option]:
            if value != expected:
                description = gettext("It computes {option}={actual}, but the reference has {option}={expected}.")
                description = description.format(option=option, actual=repr(value), expected=repr(expected))
                yield Mistake(option, description, partial(set_options, options={option: value}))


def _list_quantization_mistakes(method: Method) -> Iterator[Mistake]:
    if method.name not in ("roi_pool", "adaptive", "blocks", "sppnet", "truncated"):
        return
    yield Mistake(
        "half_to_even",
        gettext("It rounds halves to the even neighbor, as Python's round and np.round do. C rounds them away from 0."),
        _replace_corner_rounding(np.round, np.round),
    )
    yield Mistake(
        "half_up",
        gettext("It rounds the corners as floor(x + 0.5), which differs from C's round for negative halves."),
        _replace_corner_rounding(lambda start: np.floor(start + 0.5), lambda end: np.floor(end + 0.5)),
    )
    yield Mistake(
        "floored_corners",
        gettext("It rounds the corners down, as floor and // do."),
        _replace_corner_rounding(np.floor, np.floor),
    )
    yield Mistake(
        "truncated_corners",
        gettext("It truncates the corners toward 0, as int() and astype(int) do."),
        _replace_corner_rounding(np.trunc, np.trunc),
    )
    yield Mistake(
        "outward_corners",
        gettext("It rounds x1 and y1 down, and x2 and y2 up."),
        _replace_corner_rounding(np.floor, np.ceil),
    )
    yield Mistake(
        "exclusive_corners",
        gettext("It treats x2 and y2 as exclusive. Both corners are inclusive, so the width is x2 − x1 + 1 cells."),
        _exclude_last_cell,
    )
    yield Mistake(
        "floored_bin_ends",
        gettext("It rounds both edges of a bin down, so that its bins never overlap."),
        lambda method: _replace_rule(method, bin_rule=_split_with_floor),
    )
    yield Mistake(
        "mean_not_maximum",
        gettext("It takes the mean of a bin's cells, not their maximum."),
        partial(replace, reduction=WeightedSum()),
    )
    yield Mistake(
        "maximum_from_zero",
        gettext("It starts each maximum at 0, so a bin of negative cells gives 0. Start at -inf."),
        change_values=partial(np.maximum, 0),
    )


def _list_argument_mistakes() -> Iterator[Mistake]:
    yield Mistake(
        "swapped_axes",
        gettext("It swaps x and y. A box is (x1, y1, x2, y2), and a map is indexed as [y, x]."),
        change_case=lambda case: replace(case, boxes=case.boxes[:, [0, 2, 1, 4, 3]]),
    )
    yield Mistake(
        "swapped_output_size",
        gettext("It reads output_size as (width, height). The order is (height, width)."),
        change_case=lambda case: replace(case, output_size=case.output_size[::-1]),
    )
    yield Mistake(
        "transposed_output",
        gettext("Its output is transposed. The rows of the output run along y."),
        change_values=lambda values: values.swapaxes(2, 3),
    )
    yield Mistake(
        "width_height_boxes",
        gettext("It reads a box as (x, y, width, height). A box is (x1, y1, x2, y2)."),
        change_case=lambda case: replace(case, boxes=case.boxes + np.pad(case.boxes[:, 1:3], ((0, 0), (3, 0)))),
    )
    yield Mistake(
        "ignored_scale",
        gettext("It ignores spatial_scale. Multiply the box by it to get from pixels to cells."),
        change_case=partial(replace, spatial_scale=1.0),
    )
    yield Mistake(
        "inverted_scale",
        gettext("It divides the box by spatial_scale. The scale is 1 / stride, so multiply by it."),
        change_case=lambda case: replace(case, spatial_scale=1 / case.spatial_scale),
    )
    yield Mistake(
        "ignored_batch_index",
        gettext("It ignores the batch index in the first column of boxes, and always reads image 0."),
        change_case=lambda case: replace(case, boxes=case.boxes * [0, 1, 1, 1, 1]),
    )
    yield Mistake(
        "clipped_box",
        gettext("It clips the box to the map before dividing it into bins. Divide first, then clip each bin."),
        change_case=_clip_boxes,
    )


def _substitute_method(other: Method, _method: Method) -> Method:
    return other


def _replace_rule(method: Method, **rules: Any) -> Method:
    quantization_rule: Any = method.geometry
    return replace(method, geometry=replace(quantization_rule, **rules))


def _replace_corner_rounding(round_start: Rounding, round_end: Rounding) -> Callable[[Method], Method]:
    def round_corners(axis: AxisInput) -> tuple[Array, Array]:
        return round_start(axis.start * axis.scale), round_end(axis.end * axis.scale)

    return partial(_replace_rule, corner_rule=round_corners)


def _exclude_last_cell(method: Method) -> Method:
    quantization_rule: Any = method.geometry

    def round_corners(axis: AxisInput) -> tuple[Array, Array]:
        first, end = quantization_rule.corner_rule(axis)
        return first, end - 1

    return _replace_rule(method, corner_rule=round_corners)


def _split_with_floor(cell_counts: Array, axis: AxisInput) -> tuple[Array, Array]:
    edges = np.arange(axis.bin_count + 1)[:, None] * cell_counts // axis.bin_count
    return edges[:-1], edges[1:]


def _clip_boxes(case: Case) -> Case:
    last_y, last_x = (np.array(case.input.shape[2:]) - 1) / case.spatial_scale
    return replace(case, boxes=case.boxes.clip(0, [np.inf, last_x, last_y, last_x, last_y]))
