"""Reads the memory of a short-lived command."""

import contextlib
import ctypes
import errno
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.daemon import PUDICA

from leak.scan import search_dump
from leak.watched import readable_by_us

PAGE = 4096
TRACEME, PEEKUSER, SYSCALL = 0, 3, 24
RAX, ORIG_RAX = 10 * 8, 15 * 8
MUNMAP, EXIT_GROUP = 11, 231
MAPPING = re.compile(r"^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$", re.M | re.S)

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long

# A preexec_fn would run gRPC's fork handlers, which can abort the child.
BECOME_TRACED = f"""
import ctypes, os, sys
ctypes.CDLL(None).ptrace({TRACEME}, 0, 0, 0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def pages_of(pid):
    """Each writable page that is in RAM, and whether it is locked."""
    proc = Path(f"/proc/{pid}")
    with open(proc / "mem", "rb", 0) as memory, open(proc / "pagemap", "rb", 0) as table:
        for begin, end, flags in MAPPING.findall((proc / "smaps").read_text()):
            first, last = int(begin, 16) // PAGE, int(end, 16) // PAGE
            entries = os.pread(table.fileno(), 8 * (last - first), 8 * first)
            for present in re.finditer(rb"[\x40-\xff]", entries[7::8]):
                with contextlib.suppress(OSError):  # Another thread has unmapped it.
                    address = (first + present.start()) * PAGE
                    yield os.pread(memory.fileno(), PAGE, address), "lo" in flags.split()


def trace_command(daemon, arguments, **variables):
    """The pages that `pudica` had, as "locked", "unlocked" and "at exit".

    A Secret's life ends with munmap, so a look at each of those calls follows every use of one.
    """
    seen = {"locked": set(), "unlocked": set(), "at exit": set()}
    process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            BECOME_TRACED,
            *readable_by_us(),
            PUDICA,
            *arguments,
            "--timeout",
            "300",
        ],
        env=daemon.env | variables,
        stdout=subprocess.DEVNULL,
    )
    try:
        while os.WIFSTOPPED(status := os.waitpid(process.pid, 0)[1]):
            call = ptrace(PEEKUSER, process.pid, ORIG_RAX, 0)
            begins = ptrace(PEEKUSER, process.pid, RAX, 0) == -errno.ENOSYS
            if begins and call in (MUNMAP, EXIT_GROUP):
                for page, locked in pages_of(process.pid):
                    place = "locked" if locked else "unlocked"
                    seen["at exit" if call == EXIT_GROUP else place].add(page)
            stop = os.WSTOPSIG(status)
            ptrace(SYSCALL, process.pid, 0, 0 if stop == signal.SIGTRAP else stop)
    finally:
        process.kill()
        process.wait()
    assert status == 0 and all(seen.values())
    return seen


def found_in(needles, pages):
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "pages"
        dump.write_bytes(b"".join(pages))
        return search_dump(needles, dump)


def kinds_in(needles, pages):
    return {finding.kind for finding in found_in(needles, pages)}
