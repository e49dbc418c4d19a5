# SPDX-License-Identifier: MIT
"""Tables that are read at a secret index. Every entry is loaded whole, whichever is wanted."""

from generator.assembler import at, call, listing, place, repeat, routine, unless, x86

from .carries import keep_low_bits
from .cipher import COUNTER_BLOCK, take_key
from .names import (
    ARGUMENT,
    ARGUMENT_HIGH,
    CHECKPOINT_KEY,
    CHOSEN_COLUMNS,
    DIGITS,
    DIGITS_END,
    EAX,
    ECX,
    EDI,
    EDX,
    ESI,
    K1,
    LANE_NUMBERS,
    LANES,
    LIMB_BITS,
    OR_OF_THREE,
    OR_WITH_AND_OF_OTHERS,
    RAX,
    RCX,
    RDI,
    RDX,
    REPEATS,
    RSI,
    SLOT_BYTES,
    SUM,
    TEMP,
    VECTOR_BYTES,
    A,
    B,
    core,
    vectors_at,
)
from .operands import clear, only, splat

INDEX, SPARE, DOWN, UP = TEMP
LESS = 1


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


def find_digit(number: str) -> None:
    """B = the instruction's slot; DOWN = where that digit of it begins; ECX = a digit's bits."""
    call("read_slot")
    x86.mov(ECX, core("DIGIT_BITS"))
    x86.mov(EAX, number)
    x86.imul(EAX, ECX)
    x86.vpbroadcastq(DOWN, RAX)


def emit_digit() -> None:
    """A digit may straddle two limbs. A shift that is negative or too long gives zero."""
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
        x86.mov(RAX, -1)
        x86.bzhi(RAX, RAX, RCX)
        x86.vpbroadcastq(SPARE, RAX)
        x86.vpandq(INDEX, INDEX, SPARE)
        x86.cmpl(core("LANES"), 1)
        with unless("e"):
            or_within_columns(INDEX)


def emit_read_power() -> None:
    """A masked load could skip lines, so the choice is an AND."""
    chosen = SPARE
    with routine("read_power", "B = the power that the repeat's digit names, column by column"):
        find_digit(REPEATS)
        call("digit")
        clear(*B, COUNTER_BLOCK)
        x86.lea(RDI, core(f"CHECKPOINT + SLOT_POWERS * {SLOT_BYTES}"))
        x86.lea(RDX, core("SLOT_COUNTERS + 8 * SLOT_POWERS"))
        x86.mov(ECX, core("DIGIT_BITS"))
        x86.mov(EAX, 1)
        x86.shlx(ECX, EAX, ECX)
        with repeat(ECX):
            x86.vptestnmq(K1, INDEX, INDEX)
            x86.vpmovm2q(chosen, K1)
            for limbs, entry in zip(B, vectors_at(RDI), strict=True):
                x86.vpternlogq(limbs, chosen, entry, OR_WITH_AND_OF_OTHERS)
            x86.vpternlogq(COUNTER_BLOCK, chosen, at(0, RDX) + "{1to8}", OR_WITH_AND_OF_OTHERS)
            x86.vpsubq(INDEX, INDEX, splat(1))
            x86.add(RDI, SLOT_BYTES)
            x86.add(RDX, 8)
        x86.vpsrldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)
        take_key(CHECKPOINT_KEY)
        call("keystream")
        for limbs, pad in zip(B, SUM, strict=True):
            x86.vpxorq(limbs, limbs, pad)


def choose_share() -> None:
    """Sets CHOSEN_COLUMNS, and DIGITS unless an earlier instruction of this step has.

    They never lie in a checkpoint, where a flipped bit would give another point of the curve.
    """
    x86.movzwl(EAX, ARGUMENT)
    x86.mov(ECX, core("SHARES"))
    x86.dec(ECX)
    x86.mov(EDX, EAX)
    x86.or_(EDX, ECX)
    x86.inc(EDX)
    x86.and_(EAX, ECX)
    x86.vpbroadcastq(SPARE, RAX)
    x86.vpcmpeqq(CHOSEN_COLUMNS, SPARE, core("SHARE"))
    x86.cmp(EDX, DIGITS_END)
    with unless("e"):
        x86.mov(DIGITS_END, EDX)
        x86.sub(EDX, core("SHARES"))
        find_digit(EDX)
        x86.vpaddq(DOWN, DOWN, core("SHARE_BIT"))
        call("digit")
        x86.vpaddq(DIGITS, INDEX, core("FIRST_ENTRY"))


def emit_select() -> None:
    """A block comes in chunks of sixteen entries, with two vectors for each of their five limbs."""
    chunk_bytes = 2 * SLOT_BYTES
    with routine("select", "OP_SELECT"):
        choose_share()
        x86.vmovdqa64(INDEX, DIGITS)
        x86.movzwl(EDI, ARGUMENT_HIGH)
        x86.imul(EDI, core("BLOCK_SIZE"))
        x86.add(RDI, core("TABLE"))
        x86.mov(ESI, core("BLOCK_SIZE"))
        x86.add(RSI, RDI)
        clear(*B)
        again = listing.new_label("again")
        place(again)
        x86.vpcmpuq(K1, INDEX, splat(2 * LANES), LESS)
        for index, limbs in enumerate(B):
            x86.vmovdqa64(SPARE, at(2 * index * VECTOR_BYTES, RDI))
            x86.vpermt2q(SPARE, INDEX, at((2 * index + 1) * VECTOR_BYTES, RDI))
            x86.vmovdqa64(only(K1, limbs), SPARE)
        x86.vpsubq(INDEX, INDEX, splat(2 * LANES))
        x86.add(RDI, chunk_bytes)
        x86.cmp(RDI, RSI)
        x86.jb(again)
        for own, limbs in zip(A, B, strict=True):
            x86.vmovdqa64(only(CHOSEN_COLUMNS, own), limbs)


def emit_routines() -> None:
    emit_digit()
    emit_read_power()
    emit_select()
