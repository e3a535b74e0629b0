"""The entry point for `python -m roi_viz`."""

from roi_viz.cli import main

main()
