"""What every test starts from, and fixtures that start a support.daemon.Daemon."""

import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support.daemon import Daemon


def pytest_configure():
    """The programs that tests start inherit nothing of how the tests were started.

    A shell starts a background job with SIGINT and SIGQUIT ignored. That would pass to a child, as
    a handler does not. SIGHUP stays as it is, for nohup's sake: whatever is sent one awaits it.
    """
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)


@contextlib.contextmanager
def daemons():
    # Not under tmp_path, which can be too long for a socket's name.
    root = Path(tempfile.mkdtemp(prefix="pudica-"))
    root.chmod(0o711)
    made = []

    def start(*flags, folder=None, store_from=None, **options):
        folder = folder or tempfile.mkdtemp(dir=root)
        if store_from:
            for name in ("keys.db", "keys.db.anchor", "passphrase"):
                shutil.copy(store_from / name, folder)
        made.append(Daemon(folder, *flags, **options))
        return made[-1].start()

    try:
        yield start
    finally:
        running = [each for each in made if each.process and each.process.poll() is None]
        unclean = [each.log for each in running if each.stop() != 0]
        shutil.rmtree(root)
    assert not unclean, unclean[0]


@pytest.fixture(scope="session")
def empty_store():
    """The folder of a development daemon that has stopped."""
    with daemons() as start:
        daemon = start()
        assert daemon.stop() == 0, daemon.log
        yield daemon.folder


@pytest.fixture
def start_daemon(empty_store):
    """start_daemon(*flags, **options) gives a running Daemon, which the test may stop or change.

    A new store takes a second, for its RSA import key. So the first plain development daemon of a
    test gets a copy of an empty one, unless the test says `new_store=True`.
    """
    unused = [empty_store]

    def start_soon(*flags, new_store=False, **options):
        is_plain = options.keys() <= {"config", "env"} and "store" not in f"{flags} {options}"
        if is_plain and unused and not new_store:
            options["store_from"] = unused.pop()
        return start(*flags, **options)

    with daemons() as start:
        yield start_soon


@pytest.fixture(scope="module")
def start_module_daemon():
    """The same, for fixtures that last as long as a test file. Each store is new."""
    with daemons() as start:
        yield start


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    """An unsealed daemon that the tests of one file share."""
    return start_module_daemon()


@pytest.fixture
def api(daemon):
    return daemon.api
