# SPDX-License-Identifier: MIT
"""Arithmetic modulo M on values below 2M, in every column at once."""

from collections.abc import Callable

from .assembler import (
    call,
    clear,
    else_zero,
    listing,
    move,
    only,
    place,
    repeat,
    routine,
    splat,
    word,
    x86,
)
from .names import (
    CHOSEN_COLUMNS,
    EAX,
    ECX,
    FIRST,
    K1,
    K2,
    K3,
    LANE_NUMBERS,
    LIMB_BITS,
    LIMB_MASK,
    MODULUS,
    NEGATED_INVERSE,
    NOT_FIRST,
    NOT_LAST,
    R8D,
    RAX,
    SUM,
    TEMP,
    VECTORS,
    A,
    B,
    core,
)

LIMB, QUOTIENT, PENDING, LIMB_LANE, FIRST_LANE, SPARE = TEMP
AND_OF_THREE = 0x80
GREATER, EQUAL = 6, 0

add_low, add_high = x86.vpmadd52luq, x86.vpmadd52huq


def by_lanes(body: Callable[[bool], None]) -> None:
    """Emits body(one_lane) both ways. With one lane to a column, nothing crosses lanes."""
    several, done = listing.new_label("several_lanes"), listing.new_label("done")
    x86.cmpl(core("LANES"), 1)
    x86.jne(several)
    body(True)
    x86.jmp(done)
    place(several)
    body(False)
    place(done)


def lane_down(target: str, source: str) -> None:
    x86.valignq(else_zero(NOT_LAST, target), source, source, 1)


def lane_up(target: str, source: str) -> None:
    x86.valignq(else_zero(NOT_FIRST, target), source, source, 7)


def carry_within_lanes() -> None:
    for lower, upper in zip(SUM, SUM[1:], strict=False):
        x86.vpsrlq(SPARE, lower, LIMB_BITS)
        x86.vpaddq(upper, upper, SPARE)


def carry_across_lanes(limb_mask: str) -> None:
    """Adds to each lane's lowest limb all that will ever carry into it.

    After one carry, a lane whose upper limbs are all ones may generate or propagate another. An
    addition of mask registers settles the whole chain: carries = (2 * generate + propagate) ^
    propagate.
    """
    carry_within_lanes()
    x86.vpsrlq(SPARE, SUM[-1], LIMB_BITS)
    lane_up(SPARE, SPARE)
    for limbs in SUM:
        x86.vpandq(limbs, limbs, limb_mask)
    x86.vpaddq(SUM[0], SUM[0], SPARE)
    x86.vpandq(SPARE, SUM[1], SUM[2])
    x86.vpternlogq(SPARE, SUM[3], SUM[4], AND_OF_THREE)
    x86.vpcmpuq(only(NOT_LAST, K1), SPARE, limb_mask, EQUAL)
    x86.vpcmpuq(only(K1, K2), SUM[0], limb_mask, GREATER)
    x86.vpcmpuq(only(K1, K3), SUM[0], limb_mask, EQUAL)
    x86.kaddb(K2, K2, K2)
    x86.kaddb(K2, K2, K3)
    x86.kxorb(K2, K2, K3)
    x86.vpmovm2q(SPARE, K2)
    x86.vpsubq(SUM[0], SUM[0], SPARE)


def normalise(one_lane: bool, columns: str | None = None) -> None:
    """A = SUM with 52 bits to a limb. What carries out of a column is dropped."""
    limb_mask = LIMB
    x86.vpbroadcastq(limb_mask, word(LIMB_MASK))
    if not one_lane:
        carry_across_lanes(limb_mask)
    carry_within_lanes()
    for target, limbs in zip(A, SUM, strict=True):
        x86.vpandq(only(columns, target) if columns else target, limbs, limb_mask)


def montgomery_row(row: int, squaring: bool, one_lane: bool) -> None:
    """sum = (sum + limb * A + quotient * M) / 2^52, where the quotient makes that exact.

    The quotients form the longest chain, so all else that the lowest limb is owed gathers in
    PENDING meanwhile. Its carry does not wait for the quotient: it is that limb / 2^52, rounded up.

    A square needs each product of two different vectors only once. So row r takes vector r as it
    is, and vectors r + 1 and r + 2 into B, which counts double.
    """
    total, doubled = SUM[row:] + SUM[:row], B[row:] + B[:row]
    terms = dict.fromkeys(range(VECTORS), total)
    if squaring:
        terms = {row: total, (row + 1) % VECTORS: doubled, (row + 2) % VECTORS: doubled}
    limb = (A if squaring else B)[row]
    if not one_lane:
        x86.vpermq(LIMB, LIMB_LANE, limb)
        limb = LIMB

    if 0 in terms:
        add_low(PENDING if terms[0] is total else doubled[0], limb, A[0])
    if squaring:
        x86.vpaddq(doubled[0], doubled[0], doubled[0])
        x86.vpaddq(PENDING, PENDING, doubled[0])
        clear(doubled[0])
    settle_pending(total[0])
    clear(QUOTIENT)
    add_low(QUOTIENT, total[0], NEGATED_INVERSE)
    if not one_lane:
        x86.vpermq(QUOTIENT, FIRST_LANE, QUOTIENT)
    x86.vpaddq(PENDING, total[0], splat(LIMB_MASK))
    x86.vpsrlq(else_zero(FIRST, PENDING), PENDING, LIMB_BITS)

    for j in range(1, VECTORS):
        if j in terms:
            add_low(terms[j][j], limb, A[j])
        if j - 1 in terms:
            add_high(terms[j - 1][j], limb, A[j - 1])
        add_low(total[j], QUOTIENT, MODULUS[j])
        if j > 1:
            add_high(total[j], QUOTIENT, MODULUS[j - 1])

    # The lowest vector becomes the highest.
    if one_lane:
        clear(total[0])
    else:
        add_low(total[0], QUOTIENT, MODULUS[0])
        lane_down(total[0], total[0])
    if VECTORS - 1 in terms:
        add_high(terms[VECTORS - 1][0], limb, A[-1])
    add_high(total[0], QUOTIENT, MODULUS[-1])


def settle_pending(lowest: str) -> None:
    add_high(PENDING, QUOTIENT, MODULUS[0])
    x86.vpaddq(lowest, lowest, PENDING)


def montgomery(squaring: bool, one_lane: bool) -> None:
    clear(*SUM, QUOTIENT, PENDING, *(B if squaring else []))
    if one_lane:
        for row in range(VECTORS):
            montgomery_row(row, squaring, one_lane)
    else:
        x86.vmovdqa64(FIRST_LANE, core("FIRST_LANE"))
        x86.vmovdqa64(LIMB_LANE, FIRST_LANE)
        with repeat(ECX, core("USED_LANES")):
            for row in range(VECTORS):
                montgomery_row(row, squaring, one_lane)
            x86.vpaddq(LIMB_LANE, LIMB_LANE, splat(1))
    settle_pending(SUM[0])
    if squaring:
        for limbs, doubled in zip(SUM, B, strict=True):
            x86.vpaddq(doubled, doubled, doubled)
            x86.vpaddq(limbs, limbs, doubled)
    normalise(one_lane, None if squaring else CHOSEN_COLUMNS)


def emit_products() -> None:
    with routine("multiply", "A = A * B / R mod M", then="multiply_columns"):
        x86.kxnorb(CHOSEN_COLUMNS, FIRST, FIRST)
    with routine("multiply_columns", "The same in CHOSEN_COLUMNS only"):
        by_lanes(lambda one_lane: montgomery(False, one_lane))
    with routine("square", "A = A * A / R mod M, R8D times; loses B"), repeat(R8D):
        by_lanes(lambda one_lane: montgomery(True, one_lane))


def difference(subtrahend: list[str], times: int = 1) -> None:
    """SUM = A - times * subtrahend, in two's complement over the whole column."""
    for limbs, own, other in zip(SUM, A, subtrahend, strict=True):
        x86.vpxorq(SPARE, other, splat(LIMB_MASK))
        for turn in range(times):
            x86.vpaddq(limbs, limbs if turn else own, SPARE)
    x86.vpaddq(only(FIRST, SUM[0]), SUM[0], splat(times))


def twice_modulus() -> None:
    for target, limbs in zip(B, MODULUS, strict=True):
        x86.vpaddq(target, limbs, limbs)


def emit_sums() -> None:
    with routine("add", "A = A + B mod M; loses B", then="lift_negative"):
        for own, other in zip(A, B, strict=True):
            x86.vpaddq(own, own, other)
        difference(MODULUS, times=2)
        twice_modulus()
    with routine("subtract", "A = A - B mod M; loses B", then="lift_negative"):
        difference(B)
        twice_modulus()
    with routine("reduce", "A = A mod M, below M; loses B", then="lift_negative"):
        difference(MODULUS)
        move(B, MODULUS)
    with routine("lift_negative", "A = SUM, plus B where that is negative", then="normalise"):
        call("normalise")
        x86.vmovdqa64(SPARE, core("LAST_LANE"))
        x86.vpermq(SPARE, SPARE, A[-1])
        x86.vpsllq(SPARE, SPARE, 64 - LIMB_BITS)
        x86.vpsraq(SPARE, SPARE, 63)
        for limbs, own, other in zip(SUM, A, B, strict=True):
            x86.vpandq(limbs, other, SPARE)
            x86.vpaddq(limbs, limbs, own)
    with routine("normalise", "A = SUM, with its carries made"):
        by_lanes(normalise)


def emit_invert_modulus() -> None:
    """Newton's y = y * (2 + M * y) doubles the right bits, and -M is right in the lowest three."""
    factor, guess = TEMP[:2]
    with routine("invert_modulus", "NEGATED_INVERSE = -1 / M mod 2^52"):
        clear(NEGATED_INVERSE)
        x86.vpsubq(NEGATED_INVERSE, NEGATED_INVERSE, MODULUS[0])
        with repeat(ECX, 5):
            x86.vpbroadcastq(factor, word(2))
            add_low(factor, MODULUS[0], NEGATED_INVERSE)
            x86.vmovdqa64(guess, NEGATED_INVERSE)
            clear(NEGATED_INVERSE)
            add_low(NEGATED_INVERSE, guess, factor)


def drop_lowest_limb(value: list[str]) -> None:
    lane_down(SPARE, value[0])
    move(value, [*value[1:], SPARE])


def emit_multiply_add() -> None:
    """Schoolbook. B's limbs leave at the bottom as the product's low limbs come in at the top."""
    finished, top_lane = QUOTIENT, LIMB_LANE
    with routine("multiply_add", "B, A = the low and the high F bytes of A * B + SUM"):
        x86.vmovdqa64(FIRST_LANE, core("FIRST_LANE"))
        x86.mov(EAX, core("USED_LANES"))
        x86.imul(ECX, EAX, VECTORS)
        x86.dec(EAX)
        x86.vpbroadcastq(top_lane, RAX)
        x86.vpaddq(top_lane, top_lane, FIRST_LANE)
        x86.vpcmpuq(CHOSEN_COLUMNS, top_lane, LANE_NUMBERS, EQUAL)
        with repeat(ECX):
            x86.vpermq(LIMB, FIRST_LANE, B[0])
            for limbs, own in zip(SUM, A, strict=True):
                add_low(limbs, LIMB, own)
            x86.vpermq(finished, FIRST_LANE, SUM[0])
            drop_lowest_limb(B)
            x86.vpandq(only(CHOSEN_COLUMNS, B[-1]), finished, splat(LIMB_MASK))
            drop_lowest_limb(SUM)
            x86.vpsrlq(else_zero(FIRST, finished), finished, LIMB_BITS)
            x86.vpaddq(SUM[0], SUM[0], finished)
            for limbs, own in zip(SUM, A, strict=True):
                add_high(limbs, LIMB, own)
        normalise(one_lane=False)
        move_spare_bits_up(top_lane)


def move_spare_bits_up(top_lane: str) -> None:
    """Moves the split between B and A from R down to 2^(8F). That must be less than a limb."""
    up, down, below = LIMB, QUOTIENT, PENDING
    x86.mov(EAX, core("SPARE_BITS"))
    x86.vpbroadcastq(up, RAX)
    x86.vpbroadcastq(down, word(LIMB_BITS))
    x86.vpsubq(down, down, up)
    lane_up(below, A[-1])
    x86.vpermq(only(FIRST, below), top_lane, B[-1])
    for own, lower in reversed(list(zip(A, [below, *A], strict=False))):
        x86.vpsllvq(own, own, up)
        x86.vpandq(own, own, splat(LIMB_MASK))
        x86.vpsrlvq(SPARE, lower, down)
        x86.vporq(own, own, SPARE)
    x86.vpbroadcastq(SPARE, word(LIMB_MASK))
    x86.vpsrlvq(SPARE, SPARE, up)
    x86.vpandq(only(CHOSEN_COLUMNS, B[-1]), B[-1], SPARE)


def emit_routines() -> None:
    emit_products()
    emit_sums()
    emit_invert_modulus()
    emit_multiply_add()
