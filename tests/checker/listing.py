"""A register engine's instructions, from an object file, a module or a linked program."""

import os
import re
import subprocess
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path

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
    value: int = 0  # of a number, or an address's displacement
    address: tuple[tuple["Operand", int], ...] = ()  # its registers, each with its scale
    content: int | None = None  # of memory that is one of the engine's constants
    broadcast: bool = False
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
MEMORY = re.compile(r"(?:(?P<size>\w+) (?P<use>PTR|BCST) )?\[(?P<sum>.+)\]")
NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)")
SIZES = ("BYTE", "WORD", "DWORD", "QWORD", "XMMWORD", "YMMWORD", "ZMMWORD")


@cache
def parse_operand(text: str) -> Operand:
    parts = OPERAND.fullmatch(text)
    if not parts:
        return Operand(Kind.UNKNOWN)
    body, mask, zeroing = parts["body"], parts["mask"], bool(parts["zeroing"])
    if body in REGISTERS:
        return Operand(*REGISTERS[body], mask=mask, zeroing=zeroing)
    if NUMBER.fullmatch(body):
        return Operand(Kind.NUMBER, value=int(body, 0))
    memory = MEMORY.fullmatch(body)
    if not memory or memory["size"] not in (None, *SIZES):
        return Operand(Kind.UNKNOWN)

    terms = [term.partition("*") for term in memory["sum"].replace("-", "+-").split("+")]
    scaled = [(parse_operand(x), int(scale or 1)) for x, _, scale in terms if x != "rip"]
    registers = tuple(each for each in scaled if each[0].kind != Kind.NUMBER)
    return Operand(
        Kind.MEMORY if all(each.bits >= 64 for each, _ in registers) else Kind.UNKNOWN,
        bits=8 << SIZES.index(memory["size"] or "BYTE"),
        value=sum(each.value for each, _ in scaled),
        address=registers,
        broadcast=memory["use"] == "BCST" or "{1to" in text,
        mask=mask,
    )


@dataclass(eq=False)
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

    @cached_property
    def memory(self) -> Operand | None:
        return next((each for each in self.operands if each.kind == Kind.MEMORY), None)

    @cached_property
    def width(self) -> int:
        """Of its widest vector, or else of its first operand."""
        vectors = [each.bits for each in self.operands if each.kind == Kind.VECTOR]
        return max(vectors, default=self.operands[0].bits)

    @cached_property
    def is_understood(self) -> bool:
        return all(operand.kind != Kind.UNKNOWN for operand in self.operands)

    @cached_property
    def uses_stack(self) -> bool:
        """Only the frame may. So every other routine returns to its caller."""
        registers = [*self.operands, *(x for each in self.operands for x, _ in each.address)]
        return self.mnemonic in ("push", "pop") or any(x.name in ("rsp", "rbp") for x in registers)


@dataclass(frozen=True)
class Symbol:
    section: str
    value: int
    size: int


def _objdump(path: Path, *options: str) -> str:
    untranslated = os.environ | {"LC_ALL": "C"}
    return subprocess.check_output(["objdump", *options, path], text=True, env=untranslated)


def _between(section: str, begin: int, end: int) -> list[str]:
    return ["-j", section, f"--start-address={begin}", f"--stop-address={end}"]


class Listing:
    def __init__(self, path: Path, engine: str) -> None:
        self._path = path
        table = re.findall(
            r"^(\w{16}) .{7} (\S+)\t(\w{16}) +(?:\S+ )?(\S+)$", _objdump(path, "-t"), re.M
        )
        self.symbols = {
            name: Symbol(section, int(value, 16), int(size, 16))
            for value, section, size, name in table
        }
        self.entry = f"pudica_{engine}_step"
        code, constants = (
            (f"pudica_{engine}_{part}", f"pudica_{engine}_{part}_end")
            for part in ("code", "constants")
        )
        for name in (*code, *constants, *KEY_ROUTINES, self.entry):
            if name not in self.symbols:
                raise ValueError(f"{path} has no symbol {name}")
        # A wrong mark would make the proof fail, but could not make it unsound.
        self.boundaries = {
            symbol.value
            for name, symbol in self.symbols.items()
            if name.startswith(f"{engine}_boundary_")
        }
        self._section = self.symbols[code[0]].section
        self._constants_begin = self.symbols[constants[0]]
        self._constants = self._read_constants(*(self.symbols[name] for name in constants))
        self.instructions: dict[int, Instruction] = {}
        self._read(*(self.symbols[name].value for name in code))
        for routine in (self.symbols[name] for name in KEY_ROUTINES):
            self._read(routine.value, routine.value + routine.size)

    def _read_constants(self, begin: Symbol, end: Symbol) -> bytes:
        if not begin.section.startswith(".rodata"):
            raise ValueError(f"the engine's constants in {self._path} are not read-only")
        dump = _objdump(self._path, "-s", *_between(begin.section, begin.value, end.value))
        return bytes.fromhex("".join(re.findall(r"^ \w+ (.{35})", dump, re.M)))

    def _read(self, begin: int, end: int) -> None:
        routines = {
            address: name
            for name, symbol in self.symbols.items()
            if symbol.section == self._section and begin <= symbol.value < end
            for address in range(symbol.value, symbol.value + symbol.size)
        }
        options = ["-dr", "-Mintel", "--no-show-raw-insn", "--disassemble-zeroes"]
        text = _objdump(self._path, *options, *_between(self._section, begin, end))
        lines = re.findall(r"^ *(\w+):\t(.*)((?:\n\t+ *\w+: R_X86_64.*)*)", text, re.M)
        addresses = [int(place, 16) for place, _, _ in lines]
        for (place, line, relocation), following in zip(lines, [*addresses[1:], end], strict=True):
            instruction = _parse(int(place, 16), routines.get(int(place, 16), "?"), line)
            instruction.next = following
            self.instructions[instruction.address] = instruction
            if relocation:
                self._relocate(instruction, relocation)
            elif "[rip" in line:
                self._use_constant(instruction, int(line.partition("#")[2].split()[0], 16))

    def _relocate(self, instruction: Instruction, relocation: str) -> None:
        """In a file that is not linked yet, a relocation says what an instruction refers to."""
        parts = re.fullmatch(r"\s*(\w+): R_X86_64_(?:PLT|PC)32\s+([\w.]+)([-+]\w+)?", relocation)
        name, offset = "", 0
        if parts:
            name, offset = parts[2], int(parts[3] or "0", 16) + instruction.next - int(parts[1], 16)
        symbol = self.symbols.get(name, Symbol("", 0, 0))
        if instruction.target is None:
            is_constant = symbol.section == self._constants_begin.section
            self._use_constant(instruction, symbol.value + offset if is_constant else -1)
            return
        instruction.text = f"{instruction.mnemonic} {name}"
        instruction.target = symbol.value + offset if symbol.section == self._section else None
        if (instruction.mnemonic, name, offset) == ("jmp", RETURN_THUNK, 0):
            instruction.mnemonic = "ret"

    def _use_constant(self, instruction: Instruction, address: int) -> None:
        """The engine has no other data that it names by address."""
        offset = address - self._constants_begin.value
        operands = [Operand(Kind.UNKNOWN)] * len(instruction.operands)
        for index, operand in enumerate(instruction.operands[1:], 1):
            content = self._constants[offset : offset + operand.bits // 8] if offset >= 0 else b""
            is_direct = operand.kind == Kind.MEMORY and not operand.address
            if is_direct and len(content) == operand.bits // 8 and instruction.mnemonic != "lea":
                operands = list(instruction.operands)
                operands[index] = replace(operand, content=int.from_bytes(content, "little"))
        instruction.operands = tuple(operands)


def _parse(address: int, routine: str, line: str) -> Instruction:
    text = " ".join(line.partition("#")[0].split())
    mnemonic, _, rest = text.partition(" ")
    if target := re.fullmatch(r"([0-9a-f]+) <.*>", rest):
        return Instruction(address, routine, text, mnemonic, (), int(target[1], 16))
    operands = tuple(parse_operand(each) for each in rest.split(",") if each)
    return Instruction(address, routine, text, mnemonic, operands)
