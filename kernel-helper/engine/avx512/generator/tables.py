# SPDX-License-Identifier: MIT
"""Tables that are read at a secret index. Every entry is loaded whole, whichever is wanted."""

from generator.assembler import at, call, listing, place, repeat, routine, word, x86

from .cipher import COUNTER_BLOCK, take_key
from .digits import INDEX, SPARE, take_digit_of_exponent, take_digits_of_shares
from .names import (
    ARGUMENT_HIGH,
    CHECKPOINT_KEY,
    CHOSEN_COLUMNS,
    EAX,
    ECX,
    EDI,
    ESI,
    K1,
    LANES,
    OR_WITH_AND_OF_OTHERS,
    RDI,
    RSI,
    SLOT_BYTES,
    SUM,
    VECTOR_BYTES,
    A,
    B,
    core,
    vectors_at,
)
from .operands import clear, only, splat

LESS = 1


def select_counter() -> None:
    """COUNTER_BLOCK = that of the power INDEX."""
    counters = [core(f"SLOT_COUNTERS + 8 * (SLOT_POWERS + {LANES * n})") for n in range(4)]
    for target, low, high in [(COUNTER_BLOCK, *counters[:2]), (SPARE, *counters[2:])]:
        x86.vmovdqu64(target, low)
        x86.vpermt2q(target, INDEX, high)
    x86.vptestmq(K1, INDEX, splat(2 * LANES))
    x86.vmovdqa64(only(K1, COUNTER_BLOCK), SPARE)
    x86.vpsrldq(COUNTER_BLOCK, COUNTER_BLOCK, 8)


def emit_read_power() -> None:
    """A masked load could skip lines, so the choice is an AND.

    The keystream is the longer chain, so it goes first.
    """
    listing.require("LONGEST_POWER_DIGIT", 5)
    turn, chosen = INDEX, SPARE  # The one bit of `turn` reaches the top at the wanted entry.
    with routine("read_power", "B = the power that the repeat's digit names, column by column"):
        take_digit_of_exponent()
        select_counter()
        x86.vmovdqa64(B[0], INDEX)
        take_key(CHECKPOINT_KEY)
        call("keystream")
        x86.vpbroadcastq(turn, word(1 << 63))
        x86.vpsrlvq(turn, turn, B[0])
        clear(*B)
        x86.lea(RDI, core(f"CHECKPOINT + SLOT_POWERS * {SLOT_BYTES}"))
        x86.mov(EAX, 1)
        x86.shlx(ECX, EAX, ECX)
        with repeat(ECX):
            x86.vpsraq(chosen, turn, 63)
            x86.vpaddq(turn, turn, turn)
            for limbs, entry in zip(B, vectors_at(RDI), strict=True):
                x86.vpternlogq(limbs, chosen, entry, OR_WITH_AND_OF_OTHERS)
            x86.add(RDI, SLOT_BYTES)
        for limbs, pad in zip(B, SUM, strict=True):
            x86.vpxorq(limbs, limbs, pad)


def emit_select() -> None:
    """A block comes in chunks of sixteen entries, with two vectors for each of their five limbs."""
    chunk_bytes = 2 * SLOT_BYTES
    with routine("select", "OP_SELECT"):
        take_digits_of_shares()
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
    emit_read_power()
    emit_select()
