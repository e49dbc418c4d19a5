# SPDX-License-Identifier: MIT
"""What each register holds.

A value takes five vectors. Limb j of a number, 52 bits, lies in vector j % 5 and in lane j / 5 of
its column (geometry.c). So moving down by one limb renames the vectors and shifts only one of them.

Vector registers, masks K1 to K3 and the flags after a test of those may be secret. The other masks,
the general registers and all memory are public.
"""

from generator.assembler import at, listing

LIMB_BITS = 52
LIMB_MASK = (1 << LIMB_BITS) - 1
VECTORS = 5
LANES = 8
VECTOR_BYTES = 64
SLOT_BYTES = VECTORS * VECTOR_BYTES

# Truth tables for VPTERNLOG, whose first source is its destination.
XOR_OF_THREE, NAND_OF_THREE, OR_OF_THREE = 0x96, 0x7F, 0xFE
OR_WITH_AND_OF_OTHERS, SECOND_IF_FIRST_ELSE_THIRD = 0xF8, 0xCA


def _vectors(first: int, count: int) -> list[str]:
    return [f"%zmm{number}" for number in range(first, first + count)]


ALL_VECTORS = _vectors(0, 32)

# These last from one instruction of the machine to the next.
A = _vectors(5, VECTORS)
HELD = {"SLOT_HELD_0": _vectors(0, VECTORS), "SLOT_HELD_1": _vectors(26, VECTORS)}
DIGITS = "%zmm31"  # those of a secret number that are kept at hand (digits.py)
ROOTS = "%zmm14"  # the reading root, then the writing root
CHECKPOINT_KEY = "%zmm15"  # in the lower half

# A secret modulus takes the place of the held slots, and of some lanes of the digits.
MODULUS, FOLD = HELD.values()  # products.py says what a fold is
NEGATED_INVERSE = DIGITS  # -1 / M mod 2^52, in each column's first lane

# These do not last. Any routine may overwrite TEMP and SUM.
TEMP = _vectors(10, 4)
B = _vectors(16, VECTORS)  # the second operand
SUM = _vectors(21, VECTORS)  # a result before its carries, or blocks of AES

# Where the frame passes a root key in and out.
FRAME_KEY = [ROOTS, CHECKPOINT_KEY]

K1, K2, K3 = "%k1", "%k2", "%k3"
CHOSEN_COLUMNS = "%k4"
# Lanes by their place in their column.
NOT_FIRST, NOT_LAST, FIRST = "%k5", "%k6", "%k7"

CORE = "%rbx"
INSTRUCTION = "%r12"
REPEATS = "%r13d"  # still to come; also the number of the current repeat
UNITS = "%r14d"
COUNTER = "%r15"  # for the next slot that is sealed
PUBLIC_MODULUS = "%r10"
DIGITS_END = "%r8d"  # the number of the digit after those of DIGITS, or zero if there are none
FORM = "%r11d"  # of the modulus

RAX, RCX, RDX, RSI, RDI, R9 = "%rax", "%rcx", "%rdx", "%rsi", "%rdi", "%r9"
EAX, ECX, EDX, ESI, EDI, R9D = "%eax", "%ecx", "%edx", "%esi", "%edi", "%r9d"

SLOT = at("INSTRUCTION_SLOT", INSTRUCTION)
ARGUMENT = at("INSTRUCTION_ARGUMENT", INSTRUCTION)
ARGUMENT_HIGH = at("INSTRUCTION_ARGUMENT + 2", INSTRUCTION)

LANE_NUMBERS = listing.constant("lane_numbers", range(LANES))


def core(member: str) -> str:
    """A member of the core, by its name in offsets.h."""
    return at(f"CORE_{member}", CORE)


def vectors_at(base: str, member: str | None = None) -> list[str]:
    plus = f"{member} + " if member else ""
    return [at(f"{plus}{VECTOR_BYTES * index}", base) for index in range(VECTORS)]
