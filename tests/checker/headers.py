"""The machine's numbers: opcodes, and where things lie in a core."""

import subprocess
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "kernel-helper/engine/machine"


class Macros:
    """An attribute is the value of that macro of instructions.h or offsets.h."""

    def __getattr__(self, name: str) -> int:
        if name not in _definitions():
            raise AttributeError(f"the machine's headers do not define {name}")
        value = eval(_definitions()[name], {}, self)
        setattr(self, name, value)
        return value

    __getitem__ = __getattr__


@cache
def _definitions() -> dict[str, str]:
    command = ["cpp", "-dM", "-include", FOLDER / "offsets.h", FOLDER / "instructions.h"]
    lines = subprocess.check_output(command, text=True).splitlines()
    return dict(line.removeprefix("#define ").partition(" ")[::2] for line in lines)


MACHINE = Macros()
