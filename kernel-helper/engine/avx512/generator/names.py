# SPDX-License-Identifier: MIT
"""What each register holds.

A value takes five vectors. Limb j of a number, 52 bits, lies in vector j % 5 and in lane j / 5 of
its column (geometry.c). So moving down by one limb renames the vectors and shifts only one of them.

Vector registers, masks K1 to K3 and the flags after a test of those may be secret. The other masks,
the general registers and all memory are public.
"""

from .assembler import at, listing

LIMB_BITS = 52
LIMB_MASK = (1 << LIMB_BITS) - 1
VECTORS = 5
LANES = 8
VECTOR_BYTES = 64
SLOT_BYTES = VECTORS * VECTOR_BYTES
DIGIT_BITS = 4
DIGIT_VALUES = 1 << DIGIT_BITS


def _vectors(first: int, count: int) -> list[str]:
    return [f"%zmm{number}" for number in range(first, first + count)]


ALL_VECTORS = _vectors(0, 32)

# These last from one instruction of the machine to the next.
MODULUS = _vectors(0, VECTORS)
A = _vectors(5, VECTORS)
ROUND_KEYS = _vectors(26, 4)  # of the checkpoint's key, four to a vector
ROOTS = "%zmm30"  # the reading root, then the writing root
NEGATED_INVERSE = "%zmm31"  # -1 / M mod 2^52, in each column's first lane

# These do not. Any routine may overwrite TEMP and SUM.
TEMP = _vectors(10, 6)
B = _vectors(16, VECTORS)  # the second operand
SUM = _vectors(21, VECTORS)  # a result before its carries, or blocks of AES

# Where the frame passes a root key in and out.
FRAME_KEY = _vectors(14, 2)

K1, K2, K3 = "%k1", "%k2", "%k3"
CHOSEN_COLUMNS = "%k4"
# Lanes by their place in their column.
NOT_FIRST, NOT_LAST, FIRST = "%k5", "%k6", "%k7"

CORE = "%rbx"
INSTRUCTION = "%r12"
REPEATS = "%r13d"  # still to come; also the number of the current repeat
UNITS = "%r14d"
COUNTER = "%r15"  # for the next slot that is sealed

RAX, RCX, RDX, RSI, RDI, R9 = "%rax", "%rcx", "%rdx", "%rsi", "%rdi", "%r9"
EAX, ECX, EDX, ESI, EDI, R8D = "%eax", "%ecx", "%edx", "%esi", "%edi", "%r8d"

SLOT = at("INSTRUCTION_SLOT", INSTRUCTION)
ARGUMENT = at("INSTRUCTION_ARGUMENT", INSTRUCTION)
ARGUMENT_HIGH = at("INSTRUCTION_ARGUMENT + 2", INSTRUCTION)

LANE_NUMBERS = listing.constant("lane_numbers", range(LANES))


def core(member: str) -> str:
    """A member of the core, by its name in offsets.h."""
    return at(f"CORE_{member}", CORE)
