"""The `roi-viz` command. A sub-command's module is imported only when it runs."""

import sys
from importlib import import_module

from roi_viz.commands.registry import COMMAND_SUMMARIES
from roi_viz.errors import InputError

INTERRUPTED_EXIT_STATUS = 130


def main(arguments: list[str] | None = None) -> None:
    """Run the sub-command that the first argument names, or else the app."""
    arguments = sys.argv[1:] if arguments is None else arguments
    name = "app"
    if arguments and arguments[0] in COMMAND_SUMMARIES:
        name, *arguments = arguments
    try:
        import_module(f"roi_viz.commands.{name.replace('-', '_')}").run_command(arguments)
    except InputError as error:
        sys.exit(f"roi-viz: {error}")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.stdout = None
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_EXIT_STATUS)
