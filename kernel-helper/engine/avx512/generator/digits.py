# SPDX-License-Identifier: MIT
"""The digits of a secret number, by which tables are read.

Decrypting the number costs as much as reading an entry, so DIGITS keeps several at a time. They
never lie in a checkpoint, where a flipped bit would give another point of the curve.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from generator.assembler import Operand, call, routine, unless, x86

from .carries import keep_low_bits, spread_lane
from .names import (
    ARGUMENT,
    CHOSEN_COLUMNS,
    DIGITS,
    DIGITS_END,
    EAX,
    ECX,
    EDX,
    LANE_NUMBERS,
    LIMB_BITS,
    NOT_FIRST,
    OR_OF_THREE,
    RAX,
    RCX,
    RDX,
    REPEATS,
    TEMP,
    B,
    core,
)
from .operands import clear, only, splat

INDEX, SPARE, DOWN, UP = TEMP
KEPT_OF_EXPONENT = 8  # A power of two, and they fit one lane.


def or_within_columns(register: str) -> None:
    """Every lane = the OR of its column's lanes."""
    x86.mov(ECX, core("LANES"))
    x86.dec(ECX)
    for distance in (1, 2, 4):
        x86.mov(EDX, ECX)
        x86.and_(EDX, distance)
        x86.vpbroadcastq(SPARE, RDX)
        x86.vpxorq(SPARE, SPARE, LANE_NUMBERS)
        x86.vpermq(SPARE, SPARE, register)
        x86.vporq(register, register, SPARE)


def cut_index() -> None:
    """Leaves its low ECX bits."""
    x86.mov(RAX, -1)
    x86.bzhi(RAX, RAX, RCX)
    x86.vpbroadcastq(SPARE, RAX)
    x86.vpandq(INDEX, INDEX, SPARE)


@contextmanager
def unless_kept(number: str, kept: Operand) -> Iterator[None]:
    """The body fills DIGITS, if they lack that digit.

    It is given B = the instruction's slot, DOWN = where the first to keep begins, and ECX = the
    bits of one.
    """
    x86.mov(EDX, kept)
    x86.dec(EDX)
    x86.or_(EDX, number)
    x86.inc(EDX)
    x86.cmp(EDX, DIGITS_END)
    with unless("e"):
        x86.mov(DIGITS_END, EDX)
        x86.sub(EDX, kept)
        call("read_slot")
        x86.mov(ECX, core("DIGIT_BITS"))
        x86.imul(EDX, ECX)
        x86.vpbroadcastq(DOWN, RDX)
        yield


def take_digit_of_exponent() -> None:
    """INDEX = the repeat's digit; ECX = its bits. Loses B."""
    with unless_kept(REPEATS, KEPT_OF_EXPONENT):
        x86.imul(ECX, ECX, KEPT_OF_EXPONENT)
        call("digit")
        x86.vmovdqa64(only(NOT_FIRST, DIGITS), INDEX)
    x86.test(REPEATS, REPEATS)
    x86.cmovz(DIGITS_END, REPEATS)  # The next instruction may have another exponent.
    spread_lane(INDEX, DIGITS, core("LAST_LANE"))
    x86.mov(ECX, core("DIGIT_BITS"))
    x86.mov(EAX, REPEATS)
    x86.and_(EAX, KEPT_OF_EXPONENT - 1)
    x86.imul(EAX, ECX)
    x86.vpbroadcastq(SPARE, RAX)
    x86.vpsrlvq(INDEX, INDEX, SPARE)
    cut_index()


def take_digits_of_shares() -> None:
    """INDEX = each share's entry; CHOSEN_COLUMNS = the share of the instruction's row. Loses B."""
    x86.movzwl(EAX, ARGUMENT)
    x86.mov(ECX, core("SHARES"))
    x86.dec(ECX)
    x86.and_(ECX, EAX)
    x86.vpbroadcastq(SPARE, RCX)
    x86.vpcmpeqq(CHOSEN_COLUMNS, SPARE, core("SHARE"))
    with unless_kept(EAX, core("SHARES")):
        x86.vpaddq(DOWN, DOWN, core("SHARE_BIT"))
        call("digit")
        x86.vpaddq(DIGITS, INDEX, core("FIRST_ENTRY"))
    x86.vmovdqa64(INDEX, DIGITS)


def emit_routines() -> None:
    """The bits may straddle two limbs. A shift that is negative or too long gives zero."""
    with routine("digit", "INDEX = ECX bits of B from bit DOWN on, column by column; loses B"):
        x86.vpsubq(DOWN, DOWN, core("LANE_BIT"))
        clear(INDEX, UP)
        x86.vpsubq(UP, UP, DOWN)
        # No check would see a stray bit above a limb.
        keep_low_bits(B, B)
        for limbs in B:
            x86.vpsrlvq(SPARE, limbs, DOWN)
            x86.vpsllvq(limbs, limbs, UP)
            x86.vpternlogq(INDEX, SPARE, limbs, OR_OF_THREE)
            x86.vpsubq(DOWN, DOWN, splat(LIMB_BITS))
            x86.vpaddq(UP, UP, splat(LIMB_BITS))
        cut_index()
        x86.cmpl(core("LANES"), 1)
        with unless("e"):
            or_within_columns(INDEX)
