"""The register engine's instructions, from an object file, a module or a linked program."""

import os
import re
import subprocess
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

ENGINE = ("pudica_registers_code", "pudica_registers_code_end")
KEY_ROUTINES = ("pudica_master_key_fetch", "pudica_master_key_install")
# The kernel's RET. It returns, and on some CPUs is patched into a plain return at load.
RETURN_THUNK = "__x86_return_thunk"


class Kind(Enum):
    GENERAL = auto()
    VECTOR = auto()
    MASK = auto()
    KEY = auto()  # MM0-MM3 and DR0-DR3
    MEMORY = auto()
    NUMBER = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Operand:
    kind: Kind
    name: str = ""  # of the whole register
    bits: int = 0
    address: tuple["Operand", ...] = ()  # the registers that form it
    mask: str | None = None
    zeroing: bool = False


def _registers() -> dict[str, tuple[Kind, str, int]]:
    families = [(f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"]
    families += [(f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")]
    families += [(f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)]
    known = {
        name: (Kind.GENERAL, family[0], 64 >> halvings)
        for family in families
        for halvings, name in enumerate(family)
    }
    for letter, bits in (("x", 128), ("y", 256), ("z", 512)):
        known |= {f"{letter}mm{n}": (Kind.VECTOR, f"zmm{n}", bits) for n in range(32)}
    known |= {f"k{n}": (Kind.MASK, f"k{n}", 64) for n in range(8)}
    return known | {f"{x}{n}": (Kind.KEY, f"{x}{n}", 64) for x in ("mm", "dr") for n in range(4)}


REGISTERS = _registers()
OPERAND = re.compile(r"(?P<body>[^{]+)(\{(?P<mask>k\d)\})?(?P<zeroing>\{z\})?(\{1to\d+\})?")
MEMORY = re.compile(r"(?:\w+ (?:PTR|BCST) )?\[(.+)\]")
NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


def parse_operand(text: str) -> Operand:
    parts = OPERAND.fullmatch(text)
    if not parts:
        return Operand(Kind.UNKNOWN)
    body, mask, zeroing = parts["body"], parts["mask"], bool(parts["zeroing"])
    if body in REGISTERS:
        return Operand(*REGISTERS[body], mask=mask, zeroing=zeroing)
    if memory := MEMORY.fullmatch(body):
        terms = [parse_operand(term) for term in re.split(r"[-+*]", memory[1]) if term != "rip"]
        if all(term.kind != Kind.UNKNOWN for term in terms):
            registers = tuple(term for term in terms if term.kind != Kind.NUMBER)
            return Operand(Kind.MEMORY, address=registers, mask=mask)
    return Operand(Kind.NUMBER if NUMBER.fullmatch(body) else Kind.UNKNOWN)


@dataclass
class Instruction:
    address: int
    routine: str
    text: str
    mnemonic: str
    operands: tuple[Operand, ...]
    target: int | None = None  # of a direct jump or call
    next: int | None = None

    def __str__(self) -> str:
        return f"{self.address:#x} in {self.routine}: {self.text}"


@dataclass(frozen=True)
class Symbol:
    section: str
    value: int
    size: int


def _objdump(path: Path, *options: str) -> str:
    untranslated = os.environ | {"LC_ALL": "C"}
    return subprocess.check_output(["objdump", *options, path], text=True, env=untranslated)


class Listing:
    def __init__(self, path: Path) -> None:
        self._path = path
        table = re.findall(
            r"^(\w{16}) .{7} (\S+)\t(\w{16}) +(?:\S+ )?(\S+)$", _objdump(path, "-t"), re.M
        )
        self.symbols = {
            name: Symbol(section, int(value, 16), int(size, 16))
            for value, section, size, name in table
        }
        if missing := [name for name in (*ENGINE, *KEY_ROUTINES) if name not in self.symbols]:
            raise ValueError(f"{path} has no symbol {missing[0]}")
        self._section = self.symbols[ENGINE[0]].section
        self.instructions: dict[int, Instruction] = {}
        self._read(*(self.symbols[name].value for name in ENGINE))
        for routine in (self.symbols[name] for name in KEY_ROUTINES):
            self._read(routine.value, routine.value + routine.size)

    def _read(self, begin: int, end: int) -> None:
        routines = {
            range(symbol.value, symbol.value + symbol.size): name
            for name, symbol in self.symbols.items()
            if symbol.section == self._section and begin <= symbol.value < end
        }
        options = ["-dr", "-Mintel", "--no-show-raw-insn", "--disassemble-zeroes"]
        options += ["-j", self._section, f"--start-address={begin}", f"--stop-address={end}"]
        last = None
        for place, text in re.findall(r"^\s*(\w+):\s(.*)", _objdump(self._path, *options), re.M):
            if text.startswith("R_X86_64_"):
                assert last
                self._relocate(last, text)
                continue
            address = int(place, 16)
            if last:
                last.next = address
            routine = next((name for span, name in routines.items() if address in span), "?")
            last = self.instructions[address] = _parse(address, routine, text)

    def _relocate(self, instruction: Instruction, relocation: str) -> None:
        """In a file that is not linked yet, a relocation says where a jump really goes."""
        if instruction.target is None:
            return
        instruction.target = None
        parts = re.fullmatch(r"R_X86_64_(?:PLT|PC)32\s+([\w.]+)([-+]\w+)?", relocation)
        if not parts:
            return
        name, offset = parts[1], int(parts[2] or "0", 16) + 4
        instruction.text = f"{instruction.mnemonic} {name}"
        if (instruction.mnemonic, name, offset) == ("jmp", RETURN_THUNK, 0):
            instruction.mnemonic = "ret"
        elif name in self.symbols and self.symbols[name].section == self._section:
            instruction.target = self.symbols[name].value + offset


def _parse(address: int, routine: str, line: str) -> Instruction:
    text = " ".join(line.partition("#")[0].split())
    mnemonic, _, rest = text.partition(" ")
    if target := re.fullmatch(r"([0-9a-f]+) <.*>", rest):
        return Instruction(address, routine, text, mnemonic, (), int(target[1], 16))
    operands = tuple(parse_operand(each) for each in rest.split(",") if each)
    return Instruction(address, routine, text, mnemonic, operands)
