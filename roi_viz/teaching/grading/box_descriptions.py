"""The sentence that names each mistake of `teaching/box_mistakes.py` in a report, marked for translation."""

from roi_viz.i18n import mark_message

_BOX_FORMAT_MISTAKES = {
    "inclusive_corners": mark_message(
        "It takes a box's width as x2 − x1 + 1, as Pascal VOC's code does. The width is x2 − x1."
    ),
    "width_height_boxes": mark_message("It reads a box as (x, y, width, height). A box is (x1, y1, x2, y2)."),
    "center_size_boxes": mark_message("It reads a box as its center and its size. A box is (x1, y1, x2, y2)."),
}
_OVERLAP_MISTAKES = _BOX_FORMAT_MISTAKES | {
    "inclusive_intersection": mark_message("It adds 1 to the intersection's width and height. The width is x2 − x1."),
    "unclamped_intersection": mark_message(
        "It lets the intersection's width and height be negative for boxes that lie apart. Clamp each at 0."
    ),
    "clamped_product": mark_message(
        "It clamps the intersection's area at 0, but two negative sides give a positive area. Clamp each side."
    ),
    "absolute_intersection": mark_message(
        "It takes the absolute value of the intersection, so boxes that lie apart overlap. Clamp each side at 0."
    ),
    "swapped_min_max": mark_message(
        "It swaps min and max. The intersection runs from the larger x1 and y1 to the smaller x2 and y2."
    ),
    "summed_areas": mark_message("It divides by the sum of the two areas. The union is that minus the intersection."),
    "enclosing_box": mark_message("It divides by the area of the box that encloses both boxes, not by their union."),
    "first_area": mark_message("It divides by the first box's area, not by the union."),
    "second_area": mark_message("It divides by the second box's area, not by the union."),
    "smaller_area": mark_message("It divides by the smaller of the two areas, not by the union."),
    "dice": mark_message("It divides by the mean of the two areas, which gives the Dice coefficient, not the IoU."),
}
IOU_MISTAKES = _OVERLAP_MISTAKES | {
    "transposed_output": mark_message("Its output is transposed. Row i belongs to boxes1[i]."),
}
NMS_MISTAKES = {
    "inclusive_threshold": mark_message("It drops a box whose IoU equals iou_threshold. Only a higher IoU drops it."),
    "inverted_threshold": mark_message("It drops the boxes whose IoU is at most iou_threshold, and keeps the others."),
    "dropped_boxes_suppress": mark_message("It lets a dropped box suppress others. Only a kept box does that."),
    "best_box_only": mark_message("It compares each box only with the best one. Compare it with every kept box."),
    "last_box_only": mark_message("It compares each box only with the last kept one. Compare it with every kept box."),
    "ignored_scores": mark_message("It takes the boxes in the given order. Sort them by score, the highest first."),
    "ascending_scores": mark_message("It starts from the lowest score. argsort is ascending, so reverse its result."),
    "sorted_positions": mark_message("It returns positions in the sorted list. Return indices into the given boxes."),
    "index_order": mark_message("It returns the indices in ascending order. Return the highest score's index first."),
} | _OVERLAP_MISTAKES
DECODING_MISTAKES = {
    "ignored_weights": mark_message("It ignores the weights. Divide the deltas by them first."),
    "multiplied_weights": mark_message("It multiplies the deltas by the weights. Decoding divides by them."),
    "box_head_weights": mark_message(
        "It divides the deltas by (10, 10, 5, 5), as a box head does. To check that, pass weights=(10, 10, 5, 5)."
    ),
    "unscaled_shift": mark_message("It takes dx and dy as pixels. Multiply them by the anchor's width and height."),
    "shift_by_new_size": mark_message("It multiplies dx and dy by the new width and height, not by the anchor's."),
    "shifted_corner": mark_message("It applies dx and dy to the corner (x1, y1). They move the center."),
    "corner_as_center": mark_message("It takes (x1, y1) as the anchor's center. Add half of the width and height."),
    "missing_exp": mark_message("It multiplies the size by dw and dh. They are logarithms: use exp(dw) and exp(dh)."),
    "linear_scale": mark_message("It multiplies the size by 1 + dw and 1 + dh. Use exp(dw) and exp(dh)."),
    "unscaled_size": mark_message("It takes exp(dw) and exp(dh) as pixels. Multiply them by the anchor's size."),
    "unhalved_size": mark_message("It puts the corners a whole width and height from the center. Use half of each."),
    "center_size_output": mark_message("It returns the center and the size. Return (x1, y1, x2, y2)."),
    "width_height_output": mark_message("It returns (x, y, width, height). Return (x1, y1, x2, y2)."),
    "swapped_axes": mark_message("It reads the deltas as (dy, dx, dh, dw). The order is (dx, dy, dw, dh)."),
    "inclusive_anchors": mark_message("It takes the anchor's width as x2 − x1 + 1. The width is x2 − x1."),
} | _BOX_FORMAT_MISTAKES
