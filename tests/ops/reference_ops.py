"""Every method as slow, obvious loops over one box and one plane. It shares no code with `roi_viz.ops`."""

import math

import numpy as np

QUANTIZED_METHODS = ("roi_pool", "adaptive", "sppnet", "blocks", "truncated", "mmcv_roi_pool")


def round_like_c(value):
    return int(math.copysign(math.floor(abs(float(value)) + 0.5), value))


def list_bin_ranges(method, x1, x2, scale, bins, length, dtype=np.float32):
    """Return the half-open range of each bin's cells, before clipping."""
    if method == "mmcv_roi_pool":
        a, b = dtype(x1) * dtype(scale), (dtype(x2) + dtype(1)) * dtype(scale)
        d = (b - a) / dtype(bins)
        if b <= a:
            return [(math.floor(a), math.floor(a))] * bins
        return [(math.floor(a + dtype(i) * d), math.ceil(a + dtype(i + 1) * d)) for i in range(bins)]
    if method == "sppnet":
        a, b = math.floor(x1 * scale) + 1, math.ceil(x2 * scale) - 1
        if a > b:
            a = b = (a + b) // 2
        a, b = min(max(a, 0), length - 1), min(max(b, 0), length - 1)
    elif method == "truncated":
        a = math.floor(x1 * scale)
        b = a + math.floor((x2 - x1) * scale) - 1
    else:
        a, b = round_like_c(dtype(x1) * dtype(scale)), round_like_c(dtype(x2) * dtype(scale))
    n = max(b - a + 1, 1)
    if method == "roi_pool":
        d = dtype(n) / dtype(bins)
        return [(a + math.floor(dtype(i) * d), a + math.ceil(dtype(i + 1) * d)) for i in range(bins)]
    if method in ("adaptive", "sppnet"):
        return [(a + i * n // bins, a + math.ceil((i + 1) * n / bins)) for i in range(bins)]
    g = math.ceil(n / bins) if method == "blocks" else max(n // bins, 1)
    return [(a + min(i * g, n), a + min((i + 1) * g, n)) for i in range(bins)]


def pool_maxima(method, plane, box, grid, scale):
    """Return the values, and the argmax cell of each nonempty bin."""
    dtype = np.float64 if plane.dtype == np.float64 else np.float32
    out, argmax_cells = np.zeros(grid), {}
    for i, (top, bottom) in enumerate(list_bin_ranges(method, box[1], box[3], scale, grid[0], plane.shape[0], dtype)):
        for j, (left, right) in enumerate(
            list_bin_ranges(method, box[0], box[2], scale, grid[1], plane.shape[1], dtype)
        ):
            for y in range(max(top, 0), min(bottom, plane.shape[0])):
                for x in range(max(left, 0), min(right, plane.shape[1])):
                    if (i, j) not in argmax_cells or plane[y, x] > out[i, j]:
                        out[i, j], argmax_cells[i, j] = plane[y, x], (y, x)
    return out, argmax_cells


def interpolate_bilinear(plane, y, x):
    """Return the surface through the cells' values, 0 off the map."""
    total = 0.0
    for row in (math.floor(y), math.floor(y) + 1):
        for column in (math.floor(x), math.floor(x) + 1):
            if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]:
                total += plane[row, column] * (1 - abs(y - row)) * (1 - abs(x - column))
    return total


def list_samples(method, x1, x2, scale, bins, length, aligned=False, sampling_ratio=-1):
    """Return the (coordinate, weight) pairs of each bin."""
    start, width = x1 * scale, (x2 - x1) * scale
    if method == "crop_and_resize":
        coordinates = [start + i * width / (bins - 1) if bins > 1 else start + width / 2 for i in range(bins)]
        return [[(t, 1)] if -1e-9 <= t <= length - 1 + 1e-9 else [] for t in coordinates]
    if method == "precise":
        # Between two cells the surface is linear, so the midpoint of each piece gives its exact mean.
        step, samples = max(width, 0) / bins, []
        for i in range(bins):
            low, high = start + i * step, start + (i + 1) * step
            edges = [low, *range(math.floor(low) + 1, math.ceil(high)), high]
            samples.append(
                [
                    ((edges[k] + edges[k + 1]) / 2, (edges[k + 1] - edges[k]) / step)
                    for k in range(len(edges) - 1)
                    if step
                ]
            )
        return samples
    coordinates = list_align_coordinates(x1, x2, scale, bins, aligned, sampling_ratio)
    return [[(min(max(t, 0), length - 1), 1 / len(each)) for t in each if -1 <= t <= length] for each in coordinates]


def list_align_coordinates(x1, x2, scale, bins, aligned=False, sampling_ratio=-1):
    """Return the coordinates of each bin's RoIAlign samples, including those off the map."""
    # The number of samples jumps at an integer width, so the width must round as torchvision's does.
    start, end = x1 * scale - 0.5 * aligned, x2 * scale - 0.5 * aligned
    step = (end - start if aligned else max(end - start, 1)) / bins
    count = sampling_ratio if sampling_ratio > 0 else math.ceil(step)
    return [[start + i * step + (k + 0.5) * step / count for k in range(count)] for i in range(bins)]


def list_sample_terms(plane, y, x):
    """Return the four weighted terms of one RoIAlign sample."""
    height, width = plane.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return [0, 0, 0, 0]
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    return [
        plane[min(row, height - 1), min(column, width - 1)] * (1 - abs(y - row)) * (1 - abs(x - column))
        for row in (math.floor(y), math.floor(y) + 1)
        for column in (math.floor(x), math.floor(x) + 1)
    ]


def pool_sample_maxima(plane, box, grid, scale, mode, **options):
    combine_terms = {"max": sum, "onnx_max": max}[mode]
    values = np.zeros(grid)
    for i, row in enumerate(list_align_coordinates(box[1], box[3], scale, grid[0], **options)):
        for j, column in enumerate(list_align_coordinates(box[0], box[2], scale, grid[1], **options)):
            values[i, j] = max((combine_terms(list_sample_terms(plane, y, x)) for y in row for x in column), default=0)
    return values


def pool_plane(method, plane, box, grid, scale, mode="avg", **options):
    if method in QUANTIZED_METHODS:
        return pool_maxima(method, plane, box, grid, scale)[0]
    if mode != "avg":
        return pool_sample_maxima(plane, box, grid, scale, mode, **options)
    rows = list_samples(method, box[1], box[3], scale, grid[0], plane.shape[0], **options)
    columns = list_samples(method, box[0], box[2], scale, grid[1], plane.shape[1], **options)
    return np.array(
        [
            [
                sum(wy * wx * interpolate_bilinear(plane, y, x) for y, wy in row for x, wx in column)
                for column in columns
            ]
            for row in rows
        ]
    )


def list_ps_bin_cells(x1, x2, scale, bins, length):
    first, end = round_like_c(x1 * scale), round_like_c(x2 * scale)
    step = max(end - first, 1) / bins
    edges = [(first + math.floor(i * step), first + math.ceil((i + 1) * step)) for i in range(bins)]
    return [range(max(start, 0), min(stop, length - 1)) for start, stop in edges]


def pool_position_sensitive(method, planes, box, grid, scale, **options):
    """Return one output channel from its h·w float64 `planes`."""
    rows = list_ps_bin_cells(box[1], box[3], scale, grid[0], planes.shape[1])
    columns = list_ps_bin_cells(box[0], box[2], scale, grid[1], planes.shape[2])
    y_samples = list_samples(method, box[1], box[3], scale, grid[0], planes.shape[1], aligned=True, **options)
    x_samples = list_samples(method, box[0], box[2], scale, grid[1], planes.shape[2], aligned=True, **options)
    values = np.zeros(grid)
    for i, j in np.ndindex(grid):
        plane = planes[i * grid[1] + j]
        if method == "ps_roi_pool":
            cells = [plane[y, x] for y in rows[i] for x in columns[j]]
            values[i, j] = sum(cells) / max(len(cells), 1)
        else:
            terms = (wy * wx * interpolate_bilinear(plane, y, x) for y, wy in y_samples[i] for x, wx in x_samples[j])
            values[i, j] = sum(terms)
    return values
