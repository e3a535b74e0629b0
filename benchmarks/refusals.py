"""How soon input past each limit is refused, in a process that may take 2 GB (Linux)."""

import io
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import roi_viz as rv
from benchmarks.measure import print_header, print_row
from roi_viz import limits
from roi_viz.pages.links import parse_query

BOX = (0, 0, 9, 9)
MEMORY_LIMIT_BYTES = 2**31


def check_query(query: str) -> None:
    """Raise the first error of a link. The live route parses its state with the same function."""
    _, errors = parse_query(query)
    if errors:
        raise errors[0]


def build_cases(directory: Path) -> dict[str, Callable[[], object]]:
    """Return a call for each limit. Uploads go through the same readers as these files."""
    file_limits = {
        "a.jpg": limits.MAX_IMAGE_BYTES,
        "a.npy": limits.MAX_FEATURE_BYTES,
        "a.json": limits.MAX_ANNOTATION_BYTES,
    }
    for name, byte_count in file_limits.items():
        with (directory / name).open("wb") as file:
            file.truncate(byte_count + limits.MB)
    Image.new("1", (11_000, 11_000)).save(huge_image := io.BytesIO(), "png")
    box_count = limits.MAX_BOX_COUNT + 1
    (directory / "many.csv").write_text("x1,y1,x2,y2\n" + "1,2,3,4\n" * box_count)
    (directory / "many.txt").write_text("0 .5 .5 .1 .1\n" * box_count)
    (directory / "many.json").write_text(f"[{','.join(['{"bbox":[1,2,3,4]}'] * box_count)}]")
    image, layers = np.zeros((64, 64, 3), np.uint8), ",".join(f"c{index}:conv:1" for index in range(301))
    return {
        "Image of 51 MB": partial(rv.load_image, directory / "a.jpg"),
        "Image of 121 megapixels": partial(rv.load_image, huge_image),
        "Network input of 2,049 px": partial(rv.explain, np.zeros((2049, 2049, 3), np.uint8), BOX, resize="none"),
        "Feature file of 257 MB": partial(rv.explain, image, BOX, features=directory / "a.npy"),
        "Feature array of 257 MB": partial(rv.explain, image, BOX, features=np.zeros((257, 512, 512), np.float32)),
        "Annotation file of 501 MB": partial(rv.load_boxes, directory / "a.json"),
        "5,000,001 boxes, CSV": partial(rv.load_boxes, directory / "many.csv"),
        "5,000,001 boxes, YOLO": partial(rv.load_boxes, directory / "many.txt"),
        "5,000,001 boxes, COCO": partial(rv.load_boxes, directory / "many.json"),
        "301 layers": partial(rv.backbone, [{"kernel": 1}] * 301),
        "301 layers, by link": partial(check_query, f"layers={layers}"),
        "Grid of 33×33, by link": partial(check_query, "grid=33x33"),
    }


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    print_header("Past a limit", "Refused after (ms)")
    with tempfile.TemporaryDirectory() as directory:
        for name, call in build_cases(Path(directory)).items():
            start = time.perf_counter()
            try:
                call()
            except rv.InputError:
                print_row(name, 1000 * (time.perf_counter() - start))
            else:
                raise SystemExit(f"{name} was not refused.")


if __name__ == "__main__":
    main()
