"""`roi-viz diagnose`: report the stage at which a detector loses each labelled object."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from roi_viz.commands.dataset_options import (
    add_reading_options,
    check_new_paths,
    create_file,
    open_dataset,
    print_report,
)
from roi_viz.errors import InputError
from roi_viz.progress import ignore_progress

SETTING_TYPES = {
    "proposal_nms_threshold": float,
    "proposal_count": int,
    "method": str,
    "score_threshold": float,
    "nms_threshold": float,
    "max_detections": int,
}


def run_command(arguments: list[str]) -> None:
    """Print the report, and write the table if `--csv` names a file."""
    options = _create_parser().parse_args(arguments)
    check_new_paths(options.csv)
    if options.images and not options.files:
        raise InputError("--images needs labels. Name their files too.")
    # These import pandas, which `--help` should not wait for.
    from tqdm import tqdm

    from roi_viz.analysis.audit.csv_export import write_csv_rows
    from roi_viz.analysis.diagnosis.images import list_dataset_images, list_example_images
    from roi_viz.analysis.diagnosis.report import run_diagnosis
    from roi_viz.detection.settings import update_settings
    from roi_viz.export.audit_report import render_diagnosis_report
    from roi_viz.models.detectors.loading import load_detector
    from roi_viz.resolvers.user_model import call_model_factory

    networks = load_detector(call_model_factory(options.model) if ":" in options.model else options.model)
    changes = {name: getattr(options, name) for name in SETTING_TYPES}
    settings = update_settings(networks.config, networks.config.settings, changes)
    class_names = options.class_names and [name.strip() for name in options.class_names.split(",")]
    with ExitStack() as stack:
        images, notes = list_example_images(), []
        if options.files:
            boxes, files = stack.enter_context(open_dataset(options, ignore_progress))
            images, notes = list_dataset_images(boxes, files, {}), [*boxes.notes, *boxes.problems[:1]]
        bar = stack.enter_context(tqdm(desc="Diagnosing", total=len(images.loaders), leave=False, disable=None))
        diagnosis = run_diagnosis(
            networks, settings, images, options.iou_threshold, class_names, lambda _: bar.update()
        )
    if options.csv:
        with create_file(options.csv) as file:
            write_csv_rows(diagnosis.per_object, file, has_header=True)
    print_report(render_diagnosis_report(diagnosis.overview, notes))


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "roi-viz diagnose",
        description="Run a detector over labelled images, and report the stage that loses each missed object.",
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="as for roi-viz audit (default: generated scenes)")
    add = parser.add_argument_group("the detector", "Each setting defaults to the model's own.").add_argument
    add("--model", default="builtin", help="builtin (default), builtin_roi_pool, coco or package.module:function")
    add("--class-names", metavar="NAMES", help="the label of each of its classes, such as background,cat,dog")
    for name, value_type in SETTING_TYPES.items():
        add(f"--{name.replace('_', '-')}", type=value_type, metavar=name.rpartition("_")[2].upper())
    add_reading_options(parser)
    add = parser.add_argument_group("output").add_argument
    add("--iou-threshold", type=float, default=0.5, metavar="IOU", help="of a match (default: %(default)s)")
    add("--csv", type=Path, metavar="OUT", help="also write the per-object table to this new file")
    return parser
