"""Locks between the processes that run tests side by side."""

import contextlib
import fcntl
import os


@contextlib.contextmanager
def locked(path, shared=False):
    """Holds a lock on a file or folder that exists. It binds only those who ask for it too."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may have a copy of the descriptor.
        os.close(descriptor)
