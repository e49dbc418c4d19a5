"""Stalls part of a daemon. Start it with the prefix `readable_by_us()`."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
ANY_THREAD = 0x40000000  # __WALL


@contextmanager
def stopped_thread(daemon, name):
    """Holds one thread still, as a debugger does, while the others run."""

    def ptrace(request):
        done = libc.ptrace(request, thread, None, None)
        assert done == 0, os.strerror(ctypes.get_errno())

    libc = ctypes.CDLL(None, use_errno=True)
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    thread = min(int(task.name) for task in tasks if name_of(task) == name)
    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread, ANY_THREAD)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def name_of(task):
    try:
        return (task / "comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):  # gRPC's threads come and go.
        return None
