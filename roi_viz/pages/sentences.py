"""A pooled RoI's arithmetic, in sentences with its own numbers."""

from collections.abc import Callable

from roi_viz.arrays import Box, sort_corners
from roi_viz.explanation import Explanation
from roi_viz.i18n import gettext, ngettext
from roi_viz.ops.pooled_roi import BilinearSample, PooledRoI
from roi_viz.pages.codecs import format_box
from roi_viz.scene import styles
from roi_viz.scene.blocks import Paragraph
from roi_viz.scene.formatting import format_coordinate, format_range, format_tuple, format_value
from roi_viz.scene.text import Span, format_text, highlight_color

MAX_LISTED_TERMS = 9
# The appearance of the tags that name drawn objects, for `format_text(..., **TAGS)`.
TAGS = {
    "box": highlight_color(styles.BOX.color),
    "footprint": highlight_color(styles.FOOTPRINT.color),
    "bin": highlight_color(styles.SELECTED_BIN.color),
    "sample": highlight_color(styles.SELECTED_SAMPLE.color),
    "field": highlight_color(styles.RECEPTIVE_FIELD.color),
}

type ValueFormatter = Callable[[float], str]


def describe_mapping(roi: PooledRoI, explanation: Explanation | None = None) -> Paragraph:
    """Return the line from the box to its cells. With an `explanation`, it starts before the resizing."""
    factors = [f"1/{format_coordinate(roi.stride)}"]
    if explanation and (explanation.resizing.x_factor, explanation.resizing.y_factor) != (1, 1):
        x_factor, y_factor = map(format_coordinate, (explanation.resizing.x_factor, explanation.resizing.y_factor))
        factors.insert(0, x_factor if x_factor == y_factor else f"({x_factor}, {y_factor})")
    product = " × ".join([format_tuple(explanation.box if explanation else roi.box), *factors])
    if roi.is_quantized:
        template = gettext("{product} = {scaled} → cells <b>{result}</b>, as x1, y1, x2, y2")
        result = format_tuple(roi.cells)
    else:
        template = gettext("{product} = {scaled} → span <b>{result}</b>, as x1, y1, x2, y2")
        rows, columns = roi.plan.rows, roi.plan.columns
        result = format_tuple(edge[0] - 0.5 for edge in (columns.low, rows.low, columns.high, rows.high))
    text = format_text(template, product=product, scaled=format_tuple(roi.scaled_box), result=result)
    return Paragraph(text, "note", "roi-readout")


def describe_bin(roi: PooledRoI, bin_index: int, format_number: ValueFormatter = format_value) -> Paragraph:
    """Return one plain sentence on what a bin reads and what it outputs."""
    position = roi.unravel_bin(bin_index)
    x1, y1, x2, y2 = roi.bin_boxes[position].tolist()
    row_count, column_count = roi.get_sample_count()
    samples = roi.get_bin_samples(bin_index, MAX_LISTED_TERMS)
    count = row_count * column_count
    if not roi.nonempty_bins[position]:
        template = gettext("<bin>Bin {number}</bin> reads no cell, so its value is <b>{value}</b>.")
    elif roi.is_quantized:
        template = gettext(
            "<bin>Bin {number}</bin> covers {rows:g} × {columns:g} cells and keeps their maximum, <b>{value}</b>."
        )
    elif not samples:
        template = gettext("<bin>Bin {number}</bin> is the exact mean of the map between its edges, <b>{value}</b>.")
    elif roi.method.options.get("mode") == "onnx_max":
        template = gettext(
            "<bin>Bin {number}</bin> keeps the largest weighted term of any of its samples, <b>{value}</b>."
        )
    elif count == 1:
        template = gettext("<bin>Bin {number}</bin> has one sample, and takes its value, <b>{value}</b>.")
    elif roi.takes_maximum:
        template = gettext("<bin>Bin {number}</bin> keeps the maximum of its {count:,} samples, <b>{value}</b>.")
    else:
        template = gettext(
            "<bin>Bin {number}</bin> is the mean of its {count:,} samples: ({terms}) / {count} = <b>{value}</b>."
        )
    terms = [format_number(sample.value) for sample in samples[:4]] + ["…"] * (count > 4)
    text = format_text(
        template,
        number=bin_index + 1,
        rows=y2 - y1,
        columns=x2 - x1,
        count=count,
        terms=" + ".join(terms),
        value=format_number(float(roi.values[position])),
        **TAGS,
    )
    return Paragraph(text, test_id="roi-bin")


def describe_sample(
    roi: PooledRoI,
    sample_index: int,
    sample: BilinearSample,
    format_number: ValueFormatter = format_value,
    format_weight: ValueFormatter = "{:.2f}".format,
) -> Paragraph:
    """Return the bilinear sum of one sample."""
    if sample.is_on_map:
        template = gettext("<sample>Sample {number}</sample> mixes its four cells by area: {terms} = <b>{value}</b>.")
    else:
        template = gettext("<sample>Sample {number}</sample> lies off the map, and counts as <b>{value}</b>.")
    terms = " + ".join(
        f"{format_weight(weight)}×{format_number(float(roi.plane[row, column]))}"
        for weight, (row, column) in zip(sample.weights, sample.cells, strict=True)
    )
    text = format_text(template, number=sample_index + 1, terms=terms, value=format_number(sample.value), **TAGS)
    return Paragraph(text, test_id="roi-sample")


def describe_bin_arithmetic(
    roi: PooledRoI, bin_index: int, format_number: ValueFormatter = format_value
) -> list[Paragraph]:
    """Return how the bin's position follows from the method's rule, and which cells give its value."""
    row, column = roi.unravel_bin(bin_index)
    x1, y1, x2, y2 = roi.bin_boxes[row, column].tolist()
    values = {"number": bin_index + 1, "value": format_number(float(roi.values[row, column])), **TAGS}
    rows, columns, weights = roi.get_bin_terms(bin_index)
    if not len(weights):
        source = describe_bin(roi, bin_index, format_number).text
    elif roi.is_quantized:
        template = gettext(
            "<bin>Bin {number}</bin> has rows {rows} and columns {columns}. Their maximum, <b>{value}</b>, is in "
            "row {row}, column {column}."
        )
        ranges = {"rows": format_range(y1, y2), "columns": format_range(x1, x2)}
        source = format_text(template, row=rows[0], column=columns[0], **ranges, **values)
    else:
        cell_values = roi.plane[rows[:MAX_LISTED_TERMS], columns[:MAX_LISTED_TERMS]].tolist()
        terms = [f"{weight:.3f}×{format_number(value)}" for weight, value in zip(weights, cell_values, strict=False)]
        template = gettext("As one sum of weight × cell, <bin>bin {number}</bin> is {terms} = <b>{value}</b>.")
        source = format_text(template, terms=" + ".join(terms + ["…"] * (len(weights) > len(terms))), **values)
    return [
        Paragraph(gettext("Rows: {rule}").format(rule=roi.describe_axis_rule(roi.plan.rows, row))),
        Paragraph(gettext("Columns: {rule}").format(rule=roi.describe_axis_rule(roi.plan.columns, column))),
        Paragraph(source, test_id="roi-bin-terms"),
    ]


def list_remarks(roi: PooledRoI, box_parameter: str, box: Box) -> list[Paragraph]:
    """Return why the output looks unusual, if it does. `box_parameter` and `box` serve to sort reversed corners."""
    x1, y1, x2, y2 = box
    height, width = roi.map_size
    left, top, right, bottom = roi.footprint.tolist()
    parts: list[str | Span] = []
    if x2 < x1 or y2 < y1:
        sorted_box = format_box(sort_corners(box))
        template = gettext(
            "The corners are reversed, and the operator does not sort them. <link>Sort the corners</link>"
        )
        parts += format_text(template, link=Span("", changes={box_parameter: sorted_box}))
    elif right <= 0 or bottom <= 0 or left >= width or top >= height:
        parts.append(gettext("The box lies off the map. Check the order of its coordinates, and the scale."))
    elif count := roi.empty_bin_count:
        template = ngettext(
            "{count:,} bin is empty: it reads no cell, gives 0 and passes no gradient.",
            "{count:,} bins are empty: they read no cell, give 0 and pass no gradient.",
            count,
        )
        parts.append(template.format(count=count))
    elif count := roi.repeated_bin_count:
        template = ngettext(
            "The box has too few cells for the grid, so {count:,} bin repeats a neighbor.",
            "The box has too few cells for the grid, so {count:,} bins repeat a neighbor.",
            count,
        )
        parts.append(template.format(count=count))
    return [Paragraph(tuple(parts), "warning", "roi-remark")] if parts else []
