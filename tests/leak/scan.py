"""Searches a dump of RAM, or many reads of a process that the test started, for needles."""

import mmap
import struct
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.daemon import BUILD

from leak.needles import Needles

LEAK_SCAN = BUILD / "tests/bin/leak_scan"
ADDRESS_BITS = 48  # Above these, a recording numbers the descendants of its process.


@dataclass(frozen=True)
class Finding:
    address: int  # in a dump, the offset
    times: int
    name: str

    @property
    def in_child(self) -> bool:
        return self.address >> ADDRESS_BITS != 0

    @property
    def kind(self) -> str:
        return self.name.partition(" (")[0].partition(":")[0]

    def __repr__(self) -> str:
        return f"{self.name} at {self.address:#x}, {self.times} times"


def _search(command: str, needles: Needles, path: Path) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        listed = needles.write(Path(folder) / "needles")
        output = subprocess.check_output([LEAK_SCAN, command, listed, path], text=True)
    lines = (line.split(" ", 2) for line in output.splitlines())
    return [Finding(int(address), int(times), name) for address, times, name in lines]


def search_dump(needles: Needles, dump: Path) -> list[Finding]:
    """Memory must start at a multiple of 8 in the file."""
    return _search("search-dump", needles, dump)


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    """The file's bytes, for Needles.add_all_named_in."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as memory:
        yield memory


class Recording:
    """Reads every writable mapping of a process and its descendants, over and over.

    It lasts for a `with`. The first read ends before the block begins, and the last begins
    after it ends.
    """

    def __init__(self, pid: int, path: Path) -> None:
        self.path = path
        self.reads = 0
        self.bytes_per_read = 0
        self.last_began_ns = 0  # of the last complete read, on the monotonic clock
        self._pid = pid
        self._started = threading.Event()
        self._follower = threading.Thread(target=self._follow)

    def __enter__(self) -> "Recording":
        self._reader = subprocess.Popen(
            [LEAK_SCAN, "record", str(self._pid), self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._follower.start()
        self._started.wait()
        return self

    def __exit__(self, *_: object) -> None:
        assert self._reader.stdin
        self._reader.stdin.close()
        self._follower.join()
        if self._reader.wait() != 0:
            raise RuntimeError(f"could not read the memory of process {self._pid}")

    def _follow(self) -> None:
        assert self._reader.stdout
        with self._reader.stdout as lines:
            for line in lines:
                self.reads, self.bytes_per_read, self.last_began_ns = map(int, line.split())
                self._started.set()
        self._started.set()

    @property
    def running(self) -> bool:
        return self._follower.is_alive()

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """Each stretch of bytes that a read found changed, with its address."""
        with self.path.open("rb") as file:
            while header := file.read(16):
                address, size = struct.unpack("<QQ", header)
                yield address, file.read(size)

    def search(self, needles: Needles) -> list[Finding]:
        return _search("search", needles, self.path)
