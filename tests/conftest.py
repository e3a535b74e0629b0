import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import roi_viz  # noqa: F401  (disables ONNX Runtime's telemetry before any test imports it)
from scripts import harness

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

PROJECT_ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def browser():
    """The one Chromium of this process. Playwright cannot be started twice on a thread."""
    with harness.launch_chromium() as launched_browser:
        yield launched_browser


def load_reference(name):
    """Return the parsed contents of `tests/reference/{name}.json`."""
    return json.loads((PROJECT_ROOT / "tests" / "reference" / f"{name}.json").read_text())
