"""All that is known at one point of one path."""

from dataclasses import dataclass, field, replace

from checker.memory import Store, Version, load
from checker.terms import Bits, Number

ANY_BYTE = frozenset(range(256))


@dataclass
class State:
    registers: dict[str, Bits]  # each at its full width, and "flags"
    roots: tuple[Bits, Bits]  # reading and writing, as they were when this state began
    running: bool  # whether the machine has reached its first instruction

    version: Version = field(default_factory=Version)
    last_store: Store | None = None

    # What the branches that were taken say.
    opcodes: frozenset[int] = ANY_BYTE
    slots: frozenset[int] = ANY_BYTE
    zero: Number | None = None

    # What the machine's current instruction has made public.
    pads: frozenset[Bits] = frozenset()
    verdicts: int = 0

    def copy(self) -> "State":
        return replace(self, registers=dict(self.registers))

    @property
    def opcode(self) -> int | None:
        return min(self.opcodes) if len(self.opcodes) == 1 else None

    def load(self, address: Number, width: int) -> Bits:
        last = self.last_store
        if last and (last.address, last.width) == (address, width):
            return last.value
        return load(address, width, self.version)
