"""The app as it is installed and hosted. These tests need nginx, git, npm and a package index."""

from tests.browser.conftest import open_app

__all__ = ["open_app"]
