# SPDX-License-Identifier: MIT
"""What each register holds.

Numbers are 64-bit limbs, four to a vector, and pass through the general registers to be multiplied.
Keys never do. Arithmetic needs all thirteen of those that are free, so what the interpreter itself
must remember lies in cells: words of memory at the far end of the stack. All memory is public.
"""

from dataclasses import dataclass

from generator.assembler import at, xmm

VECTOR_BYTES = 32
BLOCK_BYTES = 64  # two vectors: what one call of the cipher covers
SLOT_BYTES = 256  # from one slot of the checkpoint to the next, whatever F is

ALL_VECTORS = [f"%ymm{number}" for number in range(16)]

# These last from one instruction of the machine to the next.
DATA = ALL_VECTORS[:8]  # A, and then what else fits; see Field
ROOT = "%ymm14"  # the master key
CHECKPOINT_KEY = "%ymm15"
# A program that takes another root key has no more use for slots.
READING_ROOT, WRITING_ROOT = ROOT, CHECKPOINT_KEY

# These do not last, and the cipher overwrites them all.
PAD = ALL_VECTORS[8:10]
SPARE = ALL_VECTORS[10:12]
TEMP = ALL_VECTORS[12:14]

# Where the frame passes a root key in and out.
FRAME_KEY = [xmm(ROOT), xmm(CHECKPOINT_KEY)]

CORE = "%rbx"
RAX, RCX, RDX, RSI, RDI = "%rax", "%rcx", "%rdx", "%rsi", "%rdi"
EAX, ECX, EDX, ESI, EDI = "%eax", "%ecx", "%edx", "%esi", "%edi"
# The rest serve arithmetic alone.
LIMBS = [f"%r{number}" for number in range(8, 16)]


def core(member: str) -> str:
    """A member of the core, by its name in offsets.h."""
    return at(f"CORE_{member}", CORE)


CELLS = [core(f"STACK + {8 * index}") for index in range(21)]
(
    INSTRUCTION,
    REPEATS,  # still to come; also the number of the current repeat
    UNITS,
    COUNTER,  # the next that is unused
    SLOT_COUNTER,  # of the slot that is being written
    SPILL_COUNTER,  # of all that the current routine spills
    OPERAND,  # the slot of a long second operand
    SQUARES,  # still to come before the next power
    HAS_VAES,
    IS_SPECIAL,  # not zero if the public modulus has routines of its own
    NEGATED_INVERSE,  # -1 / M mod 2^64, of the public modulus
    *PUBLIC_MODULUS,
) = CELLS

# An instruction's code begins with its address in RSI.
SLOT = at("INSTRUCTION_SLOT", RSI)
ARGUMENT = at("INSTRUCTION_ARGUMENT", RSI)
ARGUMENT_HIGH = at("INSTRUCTION_ARGUMENT + 2", RSI)


@dataclass(frozen=True)
class Field:
    """Each F has an interpreter of its own."""

    size: int

    @property
    def is_long(self) -> bool:
        return self.size % BLOCK_BYTES == 0

    @property
    def vector_count(self) -> int:
        return -(-self.size // VECTOR_BYTES)

    def vectors(self, first: int) -> list[str]:
        """Room for a number. A last vector that is half full is named by that half."""
        *others, last = ALL_VECTORS[first : first + self.vector_count]
        return [*others, xmm(last) if self.size % VECTOR_BYTES else last]

    @property
    def accumulator(self) -> list[str]:
        return self.vectors(0)

    @property
    def accumulator_limbs(self) -> list[str]:
        """Four limbs stay in general registers, and visit `accumulator` only to be moved."""
        return LIMBS[:4] if self.size == VECTOR_BYTES else []

    @property
    def modulus(self) -> list[str]:
        """A copy of the secret modulus, if it fits beside A."""
        fits = self.is_long and 2 * self.vector_count <= len(DATA)
        return self.vectors(self.vector_count) if fits else []

    @property
    def held(self) -> dict[str, list[str]]:
        """The slots of a short F that are in registers, in the order of instructions.h."""
        count = 0 if self.is_long else len(DATA) // self.vector_count - 1
        slots = ["SLOT_HELD_0", "SLOT_HELD_1", *(f"SLOT_HELD_1 - {n}" for n in range(1, count))]
        return {slots[n]: self.vectors((n + 1) * self.vector_count) for n in range(count)}

    @property
    def operand(self) -> list[str]:
        """B, the second operand for a short F. Its last block is where the cipher leaves it."""
        return self.vectors(len(DATA) - 2 * ((self.size - 1) // BLOCK_BYTES))

    def __str__(self) -> str:
        return str(self.size)


FIELDS = [Field(size) for size in (32, 48, 80, 128, 192, 256)]
