"""`roi-viz` without a sub-command: starts the app."""

import argparse
from importlib.metadata import entry_points
from itertools import pairwise

import click

from roi_viz import __version__
from roi_viz.app.options import load_server_options
from roi_viz.app.script import find_app_script
from roi_viz.commands.registry import COMMAND_SUMMARIES
from roi_viz.errors import InputError

EPILOG = """\
Other options go to Streamlit, such as --server.port 8600.
To open the app to a classroom, add --server.address 0.0.0.0.

commands (see roi-viz COMMAND --help):
"""


def run_command(arguments: list[str]) -> None:
    parser = _create_parser()
    options, streamlit_arguments = parser.parse_known_args(arguments)
    if streamlit_arguments and not streamlit_arguments[0].startswith("-"):
        parser.error(f"unknown command {streamlit_arguments[0]!r} (choose from {', '.join(COMMAND_SUMMARIES)})")
    for previous, argument in pairwise(streamlit_arguments):  # Streamlit would pass a stray one on to the script
        if not argument.startswith("-") and ("=" in previous or not previous.startswith("-")):
            raise InputError("Unexpected argument {argument}. See roi-viz --help.", argument=argument)
    if options.download is not None:
        from roi_viz.commands import download

        download.run_command(options.download)
        return

    server_options = load_server_options(
        options.model, options.layer, options.preprocess, options.images, options.memory_budget
    )
    from roi_viz.app.server import SERVERS, create_warm_server

    # The backbone runs while Streamlit starts.
    server = SERVERS[""] = create_warm_server(server_options)
    try:
        run_streamlit = entry_points(group="console_scripts")["streamlit"].load()
        run_streamlit(["run", str(find_app_script()), *streamlit_arguments], standalone_mode=False)
    except click.ClickException as error:
        raise InputError("{reason}", reason=error.format_message()) from error
    except click.Abort as error:
        raise KeyboardInterrupt from error
    finally:
        server.stop_workers()


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "roi-viz",
        description="See how a detector turns a box on an image into a fixed-size feature.",
        epilog=EPILOG + "\n".join(f"  {name:22}{summary}" for name, summary in COMMAND_SUMMARIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_option = parser.add_argument
    add_option("--version", action="version", version=f"roi-viz {__version__}")
    add_option("--download", nargs="*", metavar="BACKBONE", help="fetch trained weights (default: all) and exit")
    add_option("--model", help="coco (torchvision's Mask R-CNN), FILE.onnx, or package.module:function")
    add_option("--layer", help="the layer of --model to start at (default: the last)")
    add_option("--preprocess", metavar="NAME", help="how to scale the pixels for --model, such as imagenet or unit")
    add_option("--images", metavar="DIRECTORY", help="the images that the audit's annotation files name")
    add_option("--memory-budget", metavar="SIZE", help="for uploads, caches and jobs together (default: 2GB)")
    return parser
