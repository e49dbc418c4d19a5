"""Memory, which is public as long as every store keeps the contract."""

from typing import NamedTuple

from checker.headers import MACHINE
from checker.terms import PUBLIC, Bits, Number, function, number_of, ones, unknown

_CORE, _INSTRUCTION = unknown(PUBLIC, 64), unknown(PUBLIC, 64)
CORE = number_of(_CORE)
INSTRUCTION = number_of(_INSTRUCTION)  # the one that the machine is at

# Words at the far end of the stack, where an engine may keep public values. They are followed as
# registers are.
CELLS = {MACHINE.CORE_STACK + 8 * number: f"cell{number}" for number in range(21)}

# Stands for the contents of memory between two stores.
Version = object


class Store(NamedTuple):
    address: Number
    value: Bits
    width: int
    words: Bits | None = None  # a mask of the 64-bit words that it writes, if it has one


def offset_in_core(address: Number) -> int:
    """Leaves out any index, which is assumed to stay within its array. Negative if elsewhere."""
    return address.constant if address.factor_of(_CORE) == 1 else -1


def cell_at(address: Number, width: int) -> str | None:
    return CELLS.get(address.beyond(CORE)) if width == 64 else None


def overlaps_a_cell(address: Number, width: int) -> bool:
    offset = address.beyond(CORE)
    return offset is not None and min(CELLS) - width // 8 < offset < max(CELLS) + 8


def load(address: Number, width: int, version: Version = None) -> Bits:
    """The version can be left out for the program and all else that no step may write."""
    if offset_in_core(address) >= MACHINE.CORE_STEP or address.factor_of(_INSTRUCTION) == 1:
        version = None
    array = function("memory", Number(0, address.variables), version, origins=PUBLIC)
    return Bits([(array, -8 * address.constant, ones(width))])


OPCODE = load(INSTRUCTION + MACHINE.INSTRUCTION_OPCODE, 8)
SLOT = load(INSTRUCTION + MACHINE.INSTRUCTION_SLOT, 8)
SPAN_OFFSET = load(INSTRUCTION + MACHINE.INSTRUCTION_ARGUMENT, 16)
SPAN_SIZE = load(INSTRUCTION + MACHINE.INSTRUCTION_ARGUMENT + 2, 16)


def field(address: Number, width: int) -> Number:
    return number_of(load(address, width))


def loads_in(value: Bits, width: int) -> list[tuple[Number, Version]]:
    """Where the summands that come whole from memory were read, and when."""
    return [
        (atom.arguments[0] + -shift // 8, atom.arguments[1])
        for atom, shift, mask in value
        if atom.kind == "memory" and shift % 8 == 0 and mask == ones(width)
    ]
