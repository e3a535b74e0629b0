"""`roi-viz audit`: report how a detector's settings treat a dataset's boxes, and which settings to choose."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from roi_viz.errors import InputError
from roi_viz.io.annotations.options import FILE_OPTION_NAMES, FORMAT_TITLES, READER_TITLES, AmbiguousInputError


def run_command(arguments: list[str]) -> None:
    """Print the report, and write the files that the options name."""
    options = _create_parser().parse_args(arguments)
    for path in filter(None, (options.csv, options.html)):
        if path.exists():
            raise InputError("{path} exists already. Remove it, or name another file.", path=path)
    if options.csv and options.csv == options.html:
        raise InputError("--csv and --html name the same file.")
    _run_audit(options)


def _run_audit(options: argparse.Namespace) -> None:
    # These import pandas, which `--help` should not wait for.
    from tqdm import tqdm

    from roi_viz.analysis.audit.arguments import create_detector
    from roi_viz.analysis.audit.csv_export import write_per_box_csv
    from roi_viz.analysis.audit.dataset import create_settings, run_audit
    from roi_viz.analysis.audit.recommendation import run_comparison
    from roi_viz.analysis.audit.scoring import Candidates
    from roi_viz.export.audit_report import remove_controls, render_html_report, render_text_report
    from roi_viz.io.annotations.answers import check_scopes
    from roi_viz.io.annotations.image_index import ImageIndex, list_image_directory
    from roi_viz.io.annotations.loading import create_read_options, read_boxes
    from roi_viz.io.annotations.sources import open_sources
    from roi_viz.resolvers.dataset_images import crop_boxes, find_box_images

    detector = create_detector(
        options.backbone,
        options.layer,
        options.canonical_scale,
        options.canonical_level,
        options.anchor_sizes,
        options.max_detections,
    )
    method_options = {"aligned": True} if options.aligned else {}
    settings = create_settings(detector, options.stride, options.grid, options.method, options.resize, **method_options)
    file_options = {name: dict(getattr(options, name) or ()) for name in FILE_OPTION_NAMES}
    read_options = create_read_options(options.picture_size, options.strict, **file_options)
    bar = tqdm(desc="Auditing", total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None)
    with bar, open_sources(options.files) as files:
        check_scopes(files, read_options)
        files += list_image_directory(options.images) if options.images else []
        try:
            boxes = read_boxes(files, read_options, lambda fraction: bar.update(0.6 * fraction - bar.n))
        except AmbiguousInputError as error:
            preview = "".join(f"\n  {remove_controls(line)}" for line in error.preview)
            raise InputError("{message}{preview}", message=remove_controls(str(error)), preview=preview) from error
        overview = run_audit(boxes, settings, lambda fraction: bar.update(0.6 + 0.2 * fraction - bar.n)).overview
        candidates = Candidates(extra_size=None if isinstance(settings.resize, str) else settings.resize)
        comparison = run_comparison(
            boxes, detector, candidates, progress=lambda done: bar.update(0.8 + 0.2 * done - bar.n)
        )
        images = find_box_images(boxes, overview.worst_boxes, ImageIndex(files, boxes.files)) if options.html else {}
        crops = crop_boxes(overview.worst_boxes, images, {})
    if options.html:
        names = [Path(name).resolve().name for name in options.files]
        with _create_file(options.html) as file:
            file.write(render_html_report(names, overview, comparison, crops).encode(errors="replace"))
    if options.csv:
        with _create_file(options.csv) as file:
            write_per_box_csv(boxes, settings, file)
    # Last, so that a closed pipe cannot cost the files.
    encoding = sys.stdout.encoding
    print(render_text_report(overview, comparison, options.all_settings).encode(encoding, "replace").decode(encoding))


@contextmanager
def _create_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("xb") as file:
            yield file
    except OSError as error:
        raise InputError("Cannot write to {path}: {reason}.", path=path, reason=error.strerror) from error


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "roi-viz audit",
        description="Report how well a detector resolves and aligns a dataset's boxes, and recommend its settings.",
    )
    formats = ", ".join(READER_TITLES.values())
    parser.add_argument("files", nargs="+", metavar="FILE", help=f"{formats}; a directory or a .zip of them")

    add = parser.add_argument_group("the detector").add_argument
    add("--stride", help="a number, or fpn (default: the backbone's, or else 16)")
    add("--resize", help="faster_rcnn, torchvision, none, 640 or 640x1024 (default: the model's, or else faster_rcnn)")
    add("--method", help="(default: roi_pool)")
    add("--aligned", action="store_true", help="for roi_align")
    add("--grid", type=parse_size, metavar="HxW", help="(default: 7x7)")
    add("--backbone", help="a built-in name or an ONNX file; gives the map sizes and the receptive field's offset")
    add("--layer", help="the backbone's layer that is pooled")
    add("--canonical-scale", type=float, metavar="PIXELS", help="of an FPN (default: 224)")
    add("--canonical-level", type=int, metavar="LEVEL", help="of an FPN (default: 4)")
    add("--anchor-sizes", metavar="PIXELS", help="(default: 32,64,128,256,512)")
    add("--max-detections", type=int, metavar="COUNT", help="for one image (default: 100)")

    add = parser.add_argument_group("reading the files").add_argument
    add("--images", type=Path, metavar="DIRECTORY", help="gives image sizes, and the crops in --html")
    add("--picture-size", type=parse_size, metavar="HxW", help="of the images whose size is otherwise unknown")
    add("--no-strict", dest="strict", action="store_false", help="audit boxes even if they look misread")

    description = "Write NAME=VALUE for one file, directory or .zip, as in --decimal a.csv=, and repeat for others."
    add = partial(
        parser.add_argument_group("one file or all", description).add_argument, action="append", type=parse_answer
    )
    add("--format", metavar="NAME", help=f"where it is not detected: {', '.join(FORMAT_TITLES)}")
    add("--encoding", metavar="NAME", help="for text that is not Unicode, such as gbk or cp1252")
    add("--columns", help="for a CSV without a header, such as label,x1,y1,x2,y2")
    add("--decimal", metavar="MARK", help="'.' or ',', for a CSV whose numbers read either way")

    add = parser.add_argument_group("output").add_argument
    add("--all-settings", action="store_true", help="print every compared setting")
    add("--csv", type=Path, metavar="OUT", help="also write the per-box table to this new file")
    add("--html", type=Path, metavar="OUT", help="also write a self-contained report to this new file")
    return parser


def parse_answer(text: str) -> tuple[str, str]:
    """Return the file name and the value in `a.csv=gbk`. The name is empty for a value alone."""
    name, _, value = text.rpartition("=")
    return name, value


def parse_size(text: str) -> tuple[int, int]:
    """Return the height and width in text such as `600x800`, or `7` for both."""
    height, _, width = text.lower().replace("×", "x").partition("x")
    try:
        return int(height), int(width or height)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected height x width, such as 600x800, not {text!r}") from None
