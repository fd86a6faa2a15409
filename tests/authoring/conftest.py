import os
import subprocess
import sys

import pytest

from lobforecast.registry import registry


@pytest.fixture
def own_registry():
    """What a test registers is forgotten after it."""
    registry.cache_clear()
    yield
    registry.cache_clear()


@pytest.fixture(scope="session")
def python():
    """Runs Python in a folder, in a new process that also finds what is installed in `site`."""

    def run(folder, *arguments, site=None, status=0):
        environment = os.environ | ({"PYTHONPATH": str(site)} if site else {})
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def install(python):
    """Installs packages into a folder of their own, with no network."""

    def run(site, *packages):
        offline = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
        python(site.parent, "-m", "pip", "install", *offline, "--target", site, *packages)

    return run
