"""A daemon's threads. To stop one, start the daemon with the prefix `readable_by_us()`."""

import ctypes
import os
from contextlib import contextmanager, suppress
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
    thread = min(each for each, comm in of_each_thread(daemon, "comm") if comm.strip() == name)
    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread, ANY_THREAD)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def all_asleep(daemon):
    return all("State:\tS" in status for _, status in of_each_thread(daemon, "status"))


def of_each_thread(daemon, file):
    """Each thread's ID, with the text of that file in /proc."""
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # gRPC's threads come and go.
            yield int(task.name), (task / file).read_text()
