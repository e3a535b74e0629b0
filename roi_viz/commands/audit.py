"""`roi-viz audit`: report how a detector's settings treat a dataset's boxes, and which settings to choose."""

import argparse
from pathlib import Path

from roi_viz.commands.dataset_options import (
    add_reading_options,
    check_new_paths,
    create_file,
    open_dataset,
    parse_size,
    print_report,
)
from roi_viz.errors import InputError
from roi_viz.io.annotations.options import READER_TITLES


def run_command(arguments: list[str]) -> None:
    """Print the report, and write the files that the options name."""
    options = _create_parser().parse_args(arguments)
    check_new_paths(options.csv, options.html)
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
    from roi_viz.export.audit_report import render_html_report, render_text_report
    from roi_viz.io.annotations.image_index import ImageIndex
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
    bar = tqdm(desc="Auditing", total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None)
    with bar, open_dataset(options, lambda fraction: bar.update(0.6 * fraction - bar.n)) as (boxes, files):
        overview = run_audit(boxes, settings, lambda fraction: bar.update(0.6 + 0.2 * fraction - bar.n)).overview
        candidates = Candidates(extra_size=None if isinstance(settings.resize, str) else settings.resize)
        comparison = run_comparison(
            boxes, detector, candidates, progress=lambda done: bar.update(0.8 + 0.2 * done - bar.n)
        )
        images = find_box_images(boxes, overview.worst_boxes, ImageIndex(files, boxes.files)) if options.html else {}
        crops = crop_boxes(overview.worst_boxes, images, {})
    if options.html:
        names = [Path(name).resolve().name for name in options.files]
        with create_file(options.html) as file:
            file.write(render_html_report(names, overview, comparison, crops).encode(errors="replace"))
    if options.csv:
        with create_file(options.csv) as file:
            write_per_box_csv(boxes, settings, file)
    # Last, so that a closed pipe cannot cost the files.
    print_report(render_text_report(overview, comparison, options.all_settings))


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

    add_reading_options(parser)

    add = parser.add_argument_group("output").add_argument
    add("--all-settings", action="store_true", help="print every compared setting")
    add("--csv", type=Path, metavar="OUT", help="also write the per-box table to this new file")
    add("--html", type=Path, metavar="OUT", help="also write a self-contained report to this new file")
    return parser
