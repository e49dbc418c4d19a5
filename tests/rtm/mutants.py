"""Copies of the driver with part of an engine's frame overwritten: the controls of the tests."""

import re
import subprocess
from pathlib import Path

from rtm.jobs import DRIVER

NOP = b"\x90"


class Frame:
    """The places of frame.h's STEP, as ranges of offsets in the driver's file."""

    def __init__(self, engine: str) -> None:
        command = ["objdump", "-F", "--no-show-raw-insn", f"--disassemble=pudica_{engine}_step"]
        listing = subprocess.check_output([*command, DRIVER], text=True)
        start = re.search(r"^(\w+) <\w+> \(File Offset: (\w+)\):", listing, re.MULTILINE)
        assert start, listing
        shift = int(start[2], 16) - int(start[1], 16)
        lines = re.findall(r"^ *(\w+):\t(.*)", listing, re.MULTILINE)
        code = [(int(address, 16) + shift, " ".join(text.split())) for address, text in lines]

        def find(text: str, after: int = -1) -> int:
            return next(i for i in range(after + 1, len(code)) if code[i][1].startswith(text))

        def between(first: int, end: int) -> range:
            return range(code[first][0], code[end][0])

        xbegin = find("xbegin")
        call = find("call", xbegin)
        wiped = find("test %eax,%eax", call)
        installed = find("call", find("xend"))
        self.preload = between(xbegin + 1, find("mov %rbx,%rdi", xbegin))
        self.wipe = between(call + 1, find("xor %r12d,%r12d", call))
        self.key_wipe_before_commit = between(
            find("jne", find("and", wiped)) + 1, find("testb", wiped)
        )
        self.key_wipe_at_exit = between(installed + 1, find("mov %r13d,%eax", installed))


def mutant(folder: Path, place: range, code: bytes = b"") -> Path:
    """The driver with `code` in that place, padded with NOPs."""
    assert len(code) < len(place)
    program = bytearray(DRIVER.read_bytes())
    program[place.start : place.stop] = code.ljust(len(place), NOP)
    path = folder / "mutant"
    path.write_bytes(program)
    path.chmod(0o700)
    return path
