"""`roi-viz export-site DIRECTORY`: write a site that runs on any static host."""

import argparse
from pathlib import Path

from tqdm import tqdm

from roi_viz.errors import InputError
from roi_viz.export.site.builder import export_site
from roi_viz.models.checkpoint_catalog import TRAINED_BACKBONES


def run_command(arguments: list[str]) -> None:
    options = _create_parser().parse_args(arguments)
    with tqdm(total=1, desc="Exporting", bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None) as bar:
        try:
            trained_backbones = list(dict.fromkeys(options.trained))
            export_site(options.directory, options.image, trained_backbones, lambda done: bar.update(done - bar.n))
        except OSError as error:
            raise InputError("Cannot write to {path}: {reason}.", path=options.directory, reason=error) from error
    print(f"Wrote {options.directory}. To try it, run:\n  python -m http.server -b 127.0.0.1 -d {options.directory}")


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="roi-viz export-site",
        description="Write a site that runs in the browser, on any static host. The export needs npm and pip.",
    )
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="where to write; other files there are kept")
    parser.add_argument(
        "--image",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="your own images, to offer beside the samples",
    )
    parser.add_argument(
        "--trained",
        nargs="*",
        choices=TRAINED_BACKBONES,
        default=["resnet18"],
        metavar="BACKBONE",
        help=f"the trained backbones to include, of {', '.join(TRAINED_BACKBONES)}; none if empty (default: resnet18)",
    )
    return parser
