"""Fixtures that start daemons. support/daemon.py says what a Daemon offers."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest
from support.daemon import Daemon


@contextlib.contextmanager
def daemons():
    # Not under tmp_path, which can be too long for a socket's name.
    root = Path(tempfile.mkdtemp(prefix="pudica-"))
    root.chmod(0o711)
    made = []

    def start(*flags, folder=None, **options):
        made.append(Daemon(folder or tempfile.mkdtemp(dir=root), *flags, **options))
        return made[-1].start()

    try:
        yield start
    finally:
        running = [each for each in made if each.process and each.process.poll() is None]
        unclean = [each.log for each in running if each.stop() != 0]
        shutil.rmtree(root)
    assert not unclean, unclean[0]


@pytest.fixture
def start_daemon():
    """start_daemon(*flags, **options) gives a running Daemon, which the test may stop or change."""
    with daemons() as start:
        yield start


@pytest.fixture(scope="module")
def start_module_daemon():
    """The same, for fixtures that last as long as a test file."""
    with daemons() as start:
        yield start


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    """An unsealed daemon that the tests of one file share."""
    return start_module_daemon()


@pytest.fixture
def api(daemon):
    return daemon.api
