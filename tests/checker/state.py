"""All that is known at one point of one path."""

from dataclasses import dataclass, field, replace

from checker.listing import REGISTERS
from checker.memory import (
    CELLS,
    OPCODE,
    SLOT,
    SPAN_SIZE,
    Store,
    Version,
    cell_at,
    load,
    overlaps_a_cell,
)
from checker.terms import COUNTER, Bits, Number, unknown

WIDTHS = {name: bits for text, (_, name, bits) in REGISTERS.items() if text == name}
WIDTHS |= dict.fromkeys(CELLS.values(), 64) | {"flags": 1}

# The parts of the machine's instruction that the contract asks about, with the values of each.
ANY_INSTRUCTION = {
    value: frozenset(range(1 << bits)) for value, bits in ((OPCODE, 8), (SLOT, 8), (SPAN_SIZE, 16))
}


@dataclass
class State:
    registers: dict[str, Bits]  # all of WIDTHS
    roots: tuple[Bits, Bits]  # reading and writing, as they were when this state began
    running: bool  # whether the machine has reached its first instruction

    version: Version = field(default_factory=Version)
    last_store: Store | None = None

    # What the branches that were taken say.
    possible: dict[Bits, frozenset[int]] = field(default_factory=ANY_INSTRUCTION.copy)
    equalities: frozenset[tuple[tuple, bool]] = frozenset()  # of other comparisons and tests
    zero: Number | None = None

    # What the machine's current instruction has made public.
    pads: frozenset[Bits] = frozenset()
    verdicts: int = 0

    def copy(self) -> "State":
        return replace(self, registers=dict(self.registers), possible=dict(self.possible))

    @property
    def opcode(self) -> int | None:
        opcodes = self.possible[OPCODE]
        return min(opcodes) if len(opcodes) == 1 else None

    def load(self, address: Number, width: int) -> Bits:
        if cell := cell_at(address, width):
            return self.registers[cell]
        if overlaps_a_cell(address, width):
            return unknown(COUNTER, width)
        last = self.last_store
        if last and (last.address, last.width) == (address, width):
            return last.value
        return load(address, width, self.version)
