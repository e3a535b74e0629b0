"""Problems on two boxes: their IoU, and the deltas between them.

Links hold only a seed, so the number and order of the calls to `rng` must never change.
"""

from random import Random

import numpy as np

from roi_viz.arrays import Array
from roi_viz.detection.box_coding import decode_boxes, encode_boxes
from roi_viz.detection.iou import compute_areas, compute_box_iou, compute_intersections
from roi_viz.i18n import gettext
from roi_viz.teaching.box_mistakes import BOX_HEAD_WEIGHTS, simulate_decoding, simulate_iou
from roi_viz.teaching.exercises.answers import parse_corners, parse_deltas, parse_ratio_answer
from roi_viz.teaching.exercises.box_figure import BoxFigure, LabelledBox
from roi_viz.teaching.exercises.exercise import Exercise, Misconception, are_distinguishable

IOU_FIGURE_SIZE = (10, 14)
DELTA_FIGURE_SIZE = (200, 280)


def generate_iou_exercise(rng: Random) -> Exercise:
    explanations = {
        "summed_areas": gettext("That divides by the sum of the areas, which counts the intersection twice."),
        "inclusive_corners": gettext("That is the result when a width is x2 − x1 + 1, as in Pascal VOC's code."),
        "first_area": gettext("That divides by the area of A, not by the union."),
        "second_area": gettext("That divides by the area of B, not by the union."),
        "enclosing_box": gettext("That divides by the box that encloses both, which is larger than their union."),
        "dice": gettext("That divides by the mean of the two areas, which gives the Dice coefficient."),
    }
    while True:
        first, second = boxes = _generate_box_pair(rng)
        iou = float(compute_box_iou(first, second))
        wrong_ious = {name: simulate_iou(boxes[:1], boxes[1:], [name]).item() for name in explanations}
        if iou >= 0.15 and all(are_distinguishable(iou, wrong_iou) for wrong_iou in wrong_ious.values()):
            break
    overlap = np.concatenate([boxes[:, :2].max(axis=0), boxes[:, 2:].min(axis=0)])
    intersection, (first_area, second_area) = compute_intersections(first, second), compute_areas(boxes)
    union = first_area + second_area - intersection
    return Exercise(
        question=gettext(
            "Box A is {first} and box B is {second}, as x1, y1, x2, y2. A box's width is x2 − x1. What is their "
            "intersection over union (IoU)? Give a fraction, or two decimals."
        ).format(first=_format_tuple(first), second=_format_tuple(second)),
        answer=(iou,),
        hint=gettext(
            "The intersection runs from the larger x1 and y1 to the smaller x2 and y2. The union is the sum of the "
            "two areas minus the intersection."
        ),
        working=[
            gettext("The intersection is the box {box}, of area {area}.").format(
                box=_format_tuple(overlap), area=_format_area(overlap)
            ),
            gettext("A has the area {first}, and B has {second}.").format(
                first=_format_area(first), second=_format_area(second)
            ),
            gettext("The union is {first:g} + {second:g} − {intersection:g} = {union:g}.").format(
                first=first_area, second=second_area, intersection=intersection, union=union
            ),
            f"IoU = {intersection:g} / {union:g} = {round(iou, 3):g}",
        ],
        misconceptions=[
            *(Misconception((wrong_ious[name],), text) for name, text in explanations.items()),
            Misconception((float(intersection),), gettext("That is the intersection alone. Divide it by the union.")),
        ],
        parse_answer=parse_ratio_answer,
        decimal_count=3,
        box_figure=BoxFigure(
            gettext("One square is one pixel"),
            [LabelledBox("A", first), LabelledBox("B", second)],
            IOU_FIGURE_SIZE,
            intersection=overlap,
        ),
    )


def generate_deltas_exercise(rng: Random) -> Exercise:
    anchor, box = _generate_anchor_and_box(rng)
    deltas = encode_boxes(box, anchor)
    (anchor_center, anchor_size), (center, size) = _split_box(anchor), _split_box(box)
    shift, ratios = center - anchor_center, size / anchor_size
    wrong_deltas = [
        ([*shift, *deltas[2:]], gettext("That leaves dx and dy in pixels. Divide them by the anchor's size.")),
        ([*deltas[:2], *ratios], gettext("That gives the ratios of the sizes. dw and dh are their logarithms.")),
        ([*deltas[:2], *ratios - 1], gettext("That gives the relative change in size, not the ratio's logarithm.")),
        ([*shift / size, *deltas[2:]], gettext("That divides the shift by the object's size, not by the anchor's.")),
        (
            [*(box - anchor)[:2] / anchor_size, *deltas[2:]],
            gettext("That is the shift of the corner (x1, y1), not of the center."),
        ),
        *(
            ([*deltas[:2], *logarithms], gettext("That uses another base. dw and dh are natural logarithms."))
            for logarithms in (np.log2(ratios), np.log10(ratios))
        ),
        ([*encode_boxes(anchor, box)], gettext("Those deltas turn the object's box into the anchor.")),
        (
            [*encode_boxes(box, anchor, BOX_HEAD_WEIGHTS)],
            gettext("That includes a box head's weights, (10, 10, 5, 5). The question uses none."),
        ),
    ]
    return Exercise(
        question=gettext(
            "The anchor A is {anchor} and the object's box B is {box}, as x1, y1, x2, y2. Which deltas dx, dy, dw, dh "
            "turn A into B, as Faster R-CNN defines them? Two decimals are enough: ln 2 ≈ 0.69 and ln 1.5 ≈ 0.41."
        ).format(anchor=_format_tuple(anchor), box=_format_tuple(box)),
        answer=tuple(deltas.tolist()),
        hint=gettext(
            "dx is the shift of the center in x, divided by the anchor's width. dw is ln(the object's width / the "
            "anchor's width). dy and dh use y and the heights."
        ),
        working=[
            _describe_box("A", anchor),
            _describe_box("B", box),
            ", ".join(
                f"d{name} = ({center[axis]:g} − {anchor_center[axis]:g}) / {anchor_size[axis]:g} = {deltas[axis]:g}"
                for axis, name in enumerate("xy")
            ),
            ", ".join(
                f"d{name} = ln({size[axis]:g} / {anchor_size[axis]:g}) = {deltas[axis + 2].round(2):g}"
                for axis, name in enumerate("wh")
            ),
        ],
        misconceptions=[Misconception(tuple(answer), text) for answer, text in wrong_deltas],
        parse_answer=parse_deltas,
        answer_names=("dx", "dy", "dw", "dh"),
        answer_template="dx={dx}, dy={dy}, dw={dw}, dh={dh}",
        decimal_count=2,
        box_figure=_create_delta_figure(anchor, LabelledBox("B", box)),
    )


def generate_decoding_exercise(rng: Random) -> Exercise:
    # With `rng` itself, the `deltas` problem of the same seed and number would state the answer.
    anchor, box = _generate_anchor_and_box(Random(rng.getrandbits(64)))
    deltas = encode_boxes(box, anchor)
    (anchor_center, anchor_size), (center, size) = _split_box(anchor), _split_box(box)
    ratios = size / anchor_size
    explanations = {
        "unscaled_shift": gettext("That takes dx and dy as pixels. They are fractions of the anchor's size."),
        "shifted_corner": gettext("That moves the corner (x1, y1) by dx and dy. They move the center."),
        "shift_by_new_size": gettext("That multiplies dx and dy by the new size, not by the anchor's."),
        "unhalved_size": gettext("That puts the corners a whole width and height from the center, not half."),
        "center_size_output": gettext("Those are the center and the size. Give the corners."),
        "width_height_output": gettext("Those are x1, y1, the width and the height. Give x2 and y2."),
    }
    dw, dh = ("0" if ratio == 1 else f"ln {ratio:g}" for ratio in ratios)
    x, y = (
        f"{anchor_center[axis]:g} {'−' if deltas[axis] < 0 else '+'} {abs(deltas[axis]):g} × {anchor_size[axis]:g} = "
        f"{center[axis]:g}"
        for axis in (0, 1)
    )
    width, height = (f"{anchor_size[axis]:g} × {ratios[axis]:g} = {size[axis]:g}" for axis in (0, 1))
    return Exercise(
        question=gettext(
            "The anchor A is {anchor}, as x1, y1, x2, y2. A head predicts the deltas dx = {dx:g}, dy = {dy:g}, "
            "dw = {dw}, dh = {dh}, as Faster R-CNN defines them. Which box B do they give? Give x1, y1, x2, y2."
        ).format(anchor=_format_tuple(anchor), dx=deltas[0], dy=deltas[1], dw=dw, dh=dh),
        answer=tuple(map(round, decode_boxes(deltas, anchor).tolist())),
        hint=gettext(
            "The center moves by dx times the anchor's width, and the width is multiplied by exp(dw). dy and dh use "
            "the height. The corners lie half of the new size from the new center."
        ),
        working=[
            _describe_box("A", anchor),
            gettext("The new center is x = {x}, y = {y}.").format(x=x, y=y),
            gettext("The new width is {width}, and the new height is {height}.").format(width=width, height=height),
            gettext("The corners are {center} minus and plus half of that size, {extents}.").format(
                center=_format_tuple(center), extents=_format_tuple(size / 2)
            ),
        ],
        misconceptions=[
            Misconception(tuple(simulate_decoding(deltas[None], anchor[None], [name])[0].tolist()), text)
            for name, text in explanations.items()
        ],
        parse_answer=parse_corners,
        answer_names=("x1", "y1", "x2", "y2"),
        answer_template="x1={x1}, y1={y1}, x2={x2}, y2={y2}",
        box_figure=_create_delta_figure(anchor, LabelledBox("B", box, is_answer=True)),
    )


def _generate_box_pair(rng: Random) -> Array:
    """Return 2×4 boxes that overlap and have no edge in common."""
    height, width = IOU_FIGURE_SIZE
    starts_x, starts_y = rng.sample(range(1, 6), 2), rng.sample(range(1, 5), 2)
    ends_x, ends_y = rng.sample(range(7, width), 2), rng.sample(range(6, height), 2)
    return np.column_stack([starts_x, starts_y, ends_x, ends_y]).astype(np.float64)


def _generate_anchor_and_box(rng: Random) -> tuple[Array, Array]:
    """Return two boxes inside the figure whose corners are multiples of 10."""
    anchor_size = np.array(rng.choice(((40, 80), (80, 40), (80, 80), (120, 40), (120, 80))), np.float64)
    shift = anchor_size * rng.sample((-0.5, -0.25, 0.25, 0.5), 2)
    size = anchor_size * rng.sample((0.5, 1, 1.5, 2), 2)
    boxes = np.array([[*-anchor_size / 2, *anchor_size / 2], [*shift - size / 2, *shift + size / 2]])
    lowest, highest = -boxes[:, :2].min(axis=0), DELTA_FIGURE_SIZE[::-1] - boxes[:, 2:].max(axis=0)
    center = [10 * rng.randint(int(low) // 10, int(high) // 10) for low, high in zip(lowest, highest, strict=True)]
    anchor, box = boxes + center * 2
    return anchor, box


def _create_delta_figure(anchor: Array, box: LabelledBox) -> BoxFigure:
    caption = gettext("The anchor is dashed. One square is 20 pixels")
    return BoxFigure(caption, [LabelledBox("A", anchor, is_reference=True), box], DELTA_FIGURE_SIZE, 20)


def _split_box(box: Array) -> tuple[Array, Array]:
    """Return the center and the size."""
    return (box[:2] + box[2:]) / 2, box[2:] - box[:2]


def _describe_box(name: str, box: Array) -> str:
    center, (width, height) = _split_box(box)
    template = gettext("{name} has the center {center}, the width {width:g} and the height {height:g}.")
    return template.format(name=name, center=_format_tuple(center), width=width, height=height)


def _format_area(box: Array) -> str:
    width, height = box[2:] - box[:2]
    return f"{width:g} × {height:g} = {width * height:g}"


def _format_tuple(numbers: Array) -> str:
    return f"({', '.join(f'{number:g}' for number in numbers)})"
