"""Reading and auditing generated annotation files. With `--limits`, also the largest files that are accepted."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

import roi_viz as rv
from benchmarks.measure import measure_interleaved, measure_milliseconds, print_header, print_row
from roi_viz import limits
from roi_viz.arrays import Array
from roi_viz.ops.methods import METHODS

COCO_TRAIN_BOX_COUNT = 860_000
BOXES_PER_IMAGE = 7
CHUNK_SIZE = 100_000


def generate_boxes(box_count: int, seed: int = 0) -> Array:
    """Return x, y, width and height on a 480×640 image."""
    rng = np.random.default_rng(seed)
    sides = rng.lognormal(4, 0.9, (box_count, 2)).clip(1, (639, 479))
    return np.hstack([rng.uniform(0, (640, 480) - sides), sides]).round(2)


def iterate_boxes(box_count: int) -> Iterator[tuple[int, list[float]]]:
    """Yield numbered boxes in chunks. A child process inherits this one's peak memory, so that must stay small."""
    for start in range(0, box_count, CHUNK_SIZE):
        yield from enumerate(generate_boxes(min(CHUNK_SIZE, box_count - start), start).tolist(), start)


def write_coco(path: Path, box_count: int, polygon_length: int = 62) -> None:
    polygon = json.dumps(
        [np.random.default_rng(0).uniform(0, 640, polygon_length).round(2).tolist()], separators=(",", ":")
    )
    segmentation = f'"segmentation":{polygon},"iscrowd":0,' if polygon_length else ""
    categories = json.dumps([{"id": index, "name": f"class {index}"} for index in range(80)])
    with path.open("w") as file:
        file.write(f'{{"categories":{categories},"images":[')
        for index in range(box_count // BOXES_PER_IMAGE + 1):
            file.write(f'{"," * (index > 0)}{{"id":{index},"file_name":"{index:012}.jpg","height":480,"width":640}}')
        file.write('],"annotations":[')
        for index, box in iterate_boxes(box_count):
            ids = f'"image_id":{index // BOXES_PER_IMAGE},"category_id":{index % 80},"id":{index}'
            file.write(f'{"," * (index > 0)}{{{segmentation}"bbox":{box},{ids}}}')
        file.write("]}")


def write_csv(path: Path, box_count: int) -> None:
    with path.open("w") as file:
        file.write("image,label,x,y,width,height\n")
        for index, (x, y, width, height) in iterate_boxes(box_count):
            file.write(f"{index // BOXES_PER_IMAGE}.jpg,class {index % 80},{x},{y},{width},{height}\n")


def write_yolo(directory: Path, box_count: int) -> None:
    directory.mkdir()
    for rows in batched(iterate_boxes(box_count), BOXES_PER_IMAGE, strict=False):
        lines = [
            f"{index % 80} {(x + w / 2) / 640:.6f} {(y + h / 2) / 480:.6f} {w / 640:.6f} {h / 480:.6f}"
            for index, (x, y, w, h) in rows
        ]
        (directory / f"{rows[0][0]}.txt").write_text("\n".join(lines))


def measure_command(path: Path) -> tuple[float, float, float]:
    """Return the seconds, the processor seconds and the peak megabytes of `roi-viz audit` in a new process (Linux)."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "roi_viz", "audit", str(path), "--picture-size", "480x640"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"The audit of {path.name} failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    cases: list[tuple[str, Callable[[Path, int], None], int]] = [
        ("coco.json", write_coco, COCO_TRAIN_BOX_COUNT),
        ("boxes.csv", write_csv, COCO_TRAIN_BOX_COUNT),
        ("100,000 YOLO files", write_yolo, 100_000 * BOXES_PER_IMAGE),
    ]
    if "--limits" in sys.argv:
        cases.append(("boxes.csv", write_csv, limits.MAX_BOX_COUNT))
        cases.append(("coco.json", partial(write_coco, polygon_length=0), limits.MAX_BOX_COUNT))
    print_header("`roi-viz audit`", "Files (MB)", "Seconds", "Processor seconds", "Peak memory (MB)")
    for name, write_files, box_count in cases:
        with tempfile.TemporaryDirectory() as directory:
            write_files(path := Path(directory) / name, box_count)
            byte_count = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
            print_row(f"{box_count:,} boxes in {name}", byte_count / limits.MB, *measure_command(path))

    boxes = generate_boxes(10**6)
    boxes[:, 2:] += boxes[:, :2]
    print_header("A million boxes", "Seconds")
    for function in (rv.audit_boxes, rv.compare_settings):
        milliseconds = measure_milliseconds(partial(function, boxes, picture_size=(480, 640), backbone="resnet50"))
        print_row(f"`rv.{function.__name__}`", milliseconds / 1000)

    print_header("`rv.quantization`, million boxes a second", "100,000 boxes", "1,000,000 boxes")
    for method in METHODS:
        calls = {str(count): partial(rv.quantization, boxes[:count], method=method) for count in (10**5, 10**6)}
        durations = measure_interleaved(calls, 1)
        print_row(f"`{method}`", *(int(count) / duration / 1000 for count, duration in durations.items()))


if __name__ == "__main__":
    main()
