"""Problems on the network around the pooling layer.

Links hold only a seed, so the number and order of the calls to `rng` must never change.
"""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from roi_viz.i18n import gettext
from roi_viz.models.custom import parse_layer_table
from roi_viz.ops.pyramid import assign_boxes_to_levels
from roi_viz.teaching.exercises.exercise import Exercise, Misconception

type _Layer = tuple[str, int, int]  # kind, kernel, stride


def generate_field_exercise(rng: Random) -> Exercise:
    layers = [
        ("conv", rng.choice((3, 5, 7)), rng.choice((1, 2))),
        ("pool", rng.choice((2, 3)), 2),
        ("conv", rng.choice((3, 5)), 1),
    ]
    step = gettext("Back through the {kernel}×{kernel} {kind}: ({before} − 1) × {stride} + {kernel} = {after}.")
    kinds = {"conv": gettext("convolution"), "pool": gettext("pool")}
    widths = [_compute_field(layers[index:]) for index in range(len(layers))] + [1]
    return Exercise(
        question=gettext(
            "An image passes through a {first}×{first} convolution of stride {stride}, then a {second}×{second} pool "
            "of stride 2, then a {third}×{third} convolution of stride 1. How many pixels wide is the receptive field "
            "of one cell at the end?"
        ).format(first=layers[0][1], stride=layers[0][2], second=layers[1][1], third=layers[2][1]),
        answer=(widths[0],),
        hint=gettext(
            "Start from one cell of the last layer and go back. A window of r cells needs (r − 1) × stride + kernel "
            "cells of the layer before."
        ),
        working=[
            step.format(kind=kinds[kind], kernel=kernel, stride=stride, before=widths[index + 1], after=widths[index])
            for index, (kind, kernel, stride) in reversed(list(enumerate(layers)))
        ],
        misconceptions=[
            Misconception(
                (_compute_field(layers[::-1]),),
                gettext("That is the result of going forward through the layers instead of back from the cell."),
            ),
            Misconception(
                (_compute_field([(kind, kernel, 1) for kind, kernel, _ in layers]),),
                gettext("That is the result when the strides are left out."),
            ),
            Misconception(
                (math.prod(stride for _, _, stride in layers),),
                gettext("That is the total stride, the distance between two neighboring fields."),
            ),
        ],
        diagram=[
            (gettext("Image"), gettext("? pixels wide")),
            *(
                (
                    kinds[kind].capitalize(),
                    gettext("{kernel}×{kernel}, stride {stride}").format(kernel=kernel, stride=stride),
                )
                for kind, kernel, stride in layers
            ),
            (gettext("Feature map"), gettext("1 cell")),
        ],
    )


def generate_spp_exercise(rng: Random) -> Exercise:
    channel_count = rng.choice((32, 64, 96, 128, 256, 384, 512))
    levels = rng.choice(((1, 2, 4), (1, 2, 3), (1, 2, 3, 6), (1, 3, 5), (1, 2, 3, 4), (1, 2, 4, 8), (1, 3, 6)))
    rows, columns = rng.randint(9, 20), rng.randint(9, 20)
    bin_count = sum(level**2 for level in levels)
    grids = ", ".join(f"{level}×{level}" for level in levels)
    return Exercise(
        question=gettext(
            "A box covers {rows} rows and {columns} columns of a map with {channels} channels. SPP-net pools it with "
            "the grids {grids} and concatenates the results. How long is the vector?"
        ).format(rows=rows, columns=columns, channels=channel_count, grids=grids),
        answer=(channel_count * bin_count,),
        hint=gettext("Count the bins of all the grids. Every bin gives one number for each channel."),
        working=[
            gettext("The grids have {terms} = {count} bins, whatever the box's size.").format(
                terms=" + ".join(str(level**2) for level in levels), count=bin_count
            ),
            gettext("Each bin gives one number for each channel: {bins} × {channels} = {length}.").format(
                bins=bin_count, channels=channel_count, length=channel_count * bin_count
            ),
        ],
        misconceptions=[
            Misconception((bin_count,), gettext("That is the length for one channel.")),
            Misconception((channel_count * sum(levels),), gettext("That counts n bins for an n×n grid, not n².")),
            Misconception((channel_count * levels[-1] ** 2,), gettext("That is the finest grid alone.")),
            Misconception((channel_count * rows * columns,), gettext("That is the size of the box before pooling.")),
        ],
        diagram=[
            (gettext("The box's cells"), f"{channel_count} × {rows} × {columns}"),
            (gettext("Spatial pyramid"), grids),
            (gettext("One vector"), gettext("? numbers")),
        ],
    )


def generate_fpn_exercise(rng: Random) -> Exercise:
    # The area is a perfect square, so the problem needs no calculator.
    unit = rng.choice((8, 12, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80, 90))
    width, height = (unit * factor for factor in rng.choice(((4, 9), (9, 4), (3, 12), (12, 3), (6, 6))))
    side = math.isqrt(width * height)
    exact_level = 4 + math.log2(side / 224)
    level = int(assign_boxes_to_levels(np.array([[0, 0, width, height]], np.float64))[0])
    return Exercise(
        question=gettext(
            "A feature pyramid has the levels 2 to 5, and pools a 224×224 box from level 4. Another box is "
            "{width} pixels wide and {height} high. Which level is it pooled from?"
        ).format(width=width, height=height),
        answer=(level,),
        hint=gettext("The level is ⌊4 + log₂(√(width × height) / 224)⌋, limited to the levels that exist."),
        working=[
            gettext("A square of the same area has the side √({width} × {height}) = {side}.").format(
                width=width, height=height, side=side
            ),
            gettext("4 + log₂({side} / 224) = {exact:.2f}, which rounds down to {floor}.").format(
                side=side, exact=exact_level, floor=math.floor(exact_level)
            ),
            gettext("Within the levels 2 to 5, that is level {level}, of stride {stride}.").format(
                level=level, stride=2**level
            ),
        ],
        misconceptions=[
            Misconception((math.floor(exact_level),), gettext("The pyramid has only the levels 2 to 5.")),
            Misconception((round(exact_level),), gettext("That is the result of rounding to the nearest level.")),
            Misconception((2**level,), gettext("That is a stride. Level k has the stride 2 to the power of k.")),
        ],
        diagram=[
            (gettext("The box"), gettext("{width} px wide, {height} px high").format(width=width, height=height)),
            (gettext("Feature pyramid"), gettext("levels 2, 3, 4, 5")),
            (gettext("The box's level"), "?"),
        ],
    )


def _compute_field(layers: Sequence[_Layer]) -> int:
    table = ",".join(f"layer{index}:{kind}:{kernel}:{stride}" for index, (kind, kernel, stride) in enumerate(layers))
    return parse_layer_table(table).receptive_field or 0
