"""`roi-viz worksheet`: write a printable sheet for each student, and a separate answer key."""

import argparse
import secrets
from pathlib import Path

from roi_viz import limits
from roi_viz.errors import InputError
from roi_viz.export.registry import EXPORTERS
from roi_viz.export.worksheet import Assignment, render_answer_key, render_worksheets
from roi_viz.i18n import LANGUAGES, use_language
from roi_viz.pages.by_hand.practice_state import PROBLEM_COUNT, SEED, STUDENT_COUNT
from roi_viz.pages.state import Parameter
from roi_viz.teaching.exercises.catalog import MAX_SEED, TOPICS


def run_command(arguments: list[str]) -> None:
    """Write the two files and print their paths and the seed."""
    options = _create_parser().parse_args(arguments)
    assignment = Assignment(
        seed=_parse_option("--seed", options.seed, SEED),
        student_count=_parse_option("--students", options.students, STUDENT_COUNT),
        problem_count=_parse_option("--problems", options.problems, PROBLEM_COUNT),
        topic=options.topic,
    )
    worksheet_path, key_path = (options.output / EXPORTERS[name].file_name for name in ("worksheet", "answer_key"))
    try:
        for path in (worksheet_path, key_path):
            # The key of sheets that are already handed out must not be lost.
            if path.exists() and not options.overwrite:
                raise InputError("{path} exists. Choose another --output, or add --overwrite.", path=path)
        options.output.mkdir(parents=True, exist_ok=True)
        with use_language(options.lang):
            worksheet_path.write_text(render_worksheets(assignment), encoding="utf-8")
            key_path.write_text(render_answer_key(assignment), encoding="utf-8")
    except OSError as error:
        raise InputError("Cannot write to {path}: {reason}.", path=options.output, reason=error.strerror) from error
    print(f"Worksheets: {worksheet_path}\nAnswer key: {key_path}\nSeed: {assignment.seed}")


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="roi-viz worksheet",
        description="Write a printable worksheet for each student, each with its own numbers, and an answer key.",
    )
    parser.add_argument(
        "--students",
        default=str(STUDENT_COUNT.default),
        metavar="N",
        help=f"the number of sheets, up to {limits.MAX_WORKSHEET_STUDENTS} (default: %(default)s)",
    )
    parser.add_argument(
        "--problems",
        default=str(PROBLEM_COUNT.default),
        metavar="N",
        help=f"the number of problems on a sheet, up to {limits.MAX_WORKSHEET_PROBLEMS} (default: %(default)s)",
    )
    parser.add_argument("--topic", choices=TOPICS, default="all", help="the kinds of problem (default: %(default)s)")
    parser.add_argument(
        "--seed",
        default=str(secrets.randbelow(MAX_SEED)),
        metavar="N",
        help="the same seed gives the same sheets (default: random, so that students cannot generate the key)",
    )
    parser.add_argument("--lang", choices=LANGUAGES, default="en", help="the language (default: %(default)s)")
    parser.add_argument(
        "--output", type=Path, default=Path(), metavar="DIRECTORY", help="where to write (default: the current one)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    return parser


def _parse_option(option: str, text: str, parameter: Parameter[int]) -> int:
    try:
        return parameter.codec.parse(text)
    except InputError as error:
        raise InputError("Invalid {option}. {reason}", option=option, reason=error) from None
