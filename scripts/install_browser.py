"""Ensures that the browser tests have a Chromium: the one on PATH, Playwright's, or the system's package."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import Error

from scripts.harness import launch_chromium

INSTALL_COMMANDS = {
    "apt-get": [["apt-get", "update"], ["apt-get", "install", "-y", "chromium"]],
    "dnf": [["dnf", "install", "-y", "chromium"]],
    "pacman": [["pacman", "-S", "--noconfirm", "chromium"]],
}


def can_launch_chromium() -> bool:
    try:
        with launch_chromium():
            return True
    except Error:
        return False


def install_chromium() -> None:
    if can_launch_chromium():
        return
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=False)
    for package_manager, commands in INSTALL_COMMANDS.items():
        if shutil.which(package_manager) and not can_launch_chromium():
            for command in commands:
                subprocess.run(command if os.geteuid() == 0 else ["sudo", *command], check=False)
    if not can_launch_chromium():
        sys.exit("The browser tests need Chromium. Install it, so that `chromium` is on PATH.")


if __name__ == "__main__":
    install_chromium()
