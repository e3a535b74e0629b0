"""Where the Streamlit script is."""

from pathlib import Path


def find_app_script() -> Path:
    """Return `app.py`: the copy that a wheel holds, or else the one at the top of the checkout."""
    packaged_path = Path(__file__).parent / "packaged" / "app.py"
    return packaged_path if packaged_path.exists() else Path(__file__).parents[2] / "app.py"
