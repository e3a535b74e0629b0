"""`roi-viz --download [NAME ...]`: fetch trained weights."""

from roi_viz.errors import get_choice
from roi_viz.models.checkpoint_catalog import CHECKPOINTS, TRAINED_BACKBONES
from roi_viz.models.checkpoints import download_with_progress_bar


def run_command(arguments: list[str]) -> None:
    """Download or repair the checkpoints named in `arguments`, or those of all trained backbones."""
    names = arguments or list(TRAINED_BACKBONES)
    for name in names:
        get_choice(CHECKPOINTS, name, "trained backbone")
    for name in names:
        print(f"{name}: {download_with_progress_bar(name)}")
