# SPDX-License-Identifier: MIT
"""Sums modulo M on values below 3M, a secret modulus's constants, and the whole product."""

from generator.assembler import at, call, either, go_on_with, repeat, routine, word, x86

from .carries import (
    SPARE,
    carry,
    carry_into,
    keep_low_bits,
    lane_down,
    lane_up,
    spread_first_lane,
    spread_lane,
)
from .names import (
    CHOSEN_COLUMNS,
    CORE,
    EAX,
    ECX,
    FIRST,
    LANE_NUMBERS,
    LIMB_BITS,
    LIMB_MASK,
    MODULUS,
    NEGATED_INVERSE,
    PUBLIC_MODULUS,
    RAX,
    SECOND_IF_FIRST_ELSE_THIRD,
    SUM,
    TEMP,
    VECTOR_BYTES,
    VECTORS,
    A,
    B,
    core,
)
from .operands import clear, else_zero, move, only, splat
from .products import PUBLIC_LIMBS, add_high, add_low, compute_fold


def load_modulus() -> None:
    x86.test(PUBLIC_MODULUS, PUBLIC_MODULUS)
    either("z", lambda: move(B, MODULUS), lambda: move(B, PUBLIC_LIMBS))


def subtract_b(times: int) -> None:
    """SUM = A - times * B, in two's complement over the whole column."""
    for limbs, own, other in zip(SUM, A, B, strict=True):
        x86.vpxorq(SPARE, other, splat(LIMB_MASK))
        for turn in range(times):
            x86.vpaddq(limbs, limbs if turn else own, SPARE)
    x86.vpaddq(only(FIRST, SUM[0]), SUM[0], splat(times))


def choose_by_sign(lanes: int | None) -> None:
    sign, highest = TEMP[2:]
    carry(SUM, lanes)
    carry(B, lanes)
    if lanes != 1:
        spread_lane(highest, SUM[-1], core("LAST_LANE"))
    x86.vpsllq(sign, SUM[-1] if lanes == 1 else highest, 64 - LIMB_BITS)
    x86.vpsraq(sign, sign, 63)
    for own, limbs, other in zip(A, SUM, B, strict=True):
        x86.vmovdqa64(own, sign)
        x86.vpternlogq(own, other, limbs, SECOND_IF_FIRST_ELSE_THIRD)
    keep_low_bits(A, A)


def emit_sums() -> None:
    with routine("add", "A = A + B mod M; loses B", then="choose"):
        for own, other in zip(A, B, strict=True):
            x86.vpaddq(own, own, other)
        load_modulus()
        subtract_b(3)
        move(B, A)
    with routine("subtract", "A = A - B mod M; loses B", then="choose"):
        subtract_b(1)
        load_modulus()
        for limbs, other in zip(SUM, B, strict=True):
            x86.vpaddq(SPARE, other, other)
            x86.vpaddq(other, other, SPARE)
            x86.vpaddq(other, other, limbs)
    with routine("reduce", "A = A mod M, below M; loses B", then="reduce_once"):
        call("reduce_once")
    with routine("reduce_once", "A = A - M, unless that is negative; loses B", then="choose"):
        load_modulus()
        subtract_b(1)
        move(B, A)
    with routine("choose", "A = SUM, or B where that is negative, with its carries made"):
        x86.cmpl(core("LANES"), 1)
        go_on_with("choose_across_lanes", "ne")
        choose_by_sign(1)
    with routine("choose_across_lanes", "The same, with several lanes to a column"):
        choose_by_sign(None)


def emit_invert_modulus() -> None:
    """Newton's y = y * (2 + M * y) doubles the right bits, and -M is right in the lowest three."""
    factor, guess = TEMP[:2]
    with routine("invert_modulus", "NEGATED_INVERSE = -1 / MODULUS mod 2^52"):
        clear(NEGATED_INVERSE)
        x86.vpsubq(NEGATED_INVERSE, NEGATED_INVERSE, MODULUS[0])
        with repeat(ECX, 5):
            x86.vpbroadcastq(factor, word(2))
            add_low(factor, MODULUS[0], NEGATED_INVERSE)
            x86.vmovdqa64(guess, NEGATED_INVERSE)
            clear(NEGATED_INVERSE)
            add_low(NEGATED_INVERSE, guess, factor)


def emit_take_modulus() -> None:
    with routine("take_modulus", "MODULUS = A, with its NEGATED_INVERSE and FOLD"):
        move(MODULUS, A)
        call("invert_modulus")
        compute_fold()


def drop_lowest_limb(value: list[str]) -> None:
    lane_down(SPARE, value[0])
    move(value, [*value[1:], SPARE])


def emit_multiply_add() -> None:
    """Schoolbook. B's limbs leave at the bottom as the product's low limbs come in at the top."""
    limb, finished, top_lane = TEMP[1:]
    with routine("multiply_add", "B, A = the low and the high F bytes of A * B + SUM"):
        x86.imul(ECX, core("USED_LANES"), VECTORS)
        x86.imul(EAX, core("USED_LANES"), VECTOR_BYTES)
        x86.vmovdqa64(top_lane, at(f"CORE_NTH_LANE - {VECTOR_BYTES}", CORE, RAX))
        x86.vpcmpeqq(CHOSEN_COLUMNS, top_lane, LANE_NUMBERS)
        with repeat(ECX):
            spread_first_lane(limb, B[0])
            for limbs, own in zip(SUM, A, strict=True):
                add_low(limbs, limb, own)
            spread_first_lane(finished, SUM[0])
            drop_lowest_limb(B)
            x86.vpandq(only(CHOSEN_COLUMNS, B[-1]), finished, splat(LIMB_MASK))
            drop_lowest_limb(SUM)
            x86.vpsrlq(else_zero(FIRST, finished), finished, LIMB_BITS)
            x86.vpaddq(SUM[0], SUM[0], finished)
            for limbs, own in zip(SUM, A, strict=True):
                add_high(limbs, limb, own)
        carry_into(A, SUM)
        move_spare_bits_up(top_lane)


def move_spare_bits_up(top_lane: str) -> None:
    """Moves the split between B and A from R down to 2^(8F). That must be less than a limb."""
    up, down, below = SUM[:3]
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
    emit_sums()
    emit_invert_modulus()
    emit_take_modulus()
    emit_multiply_add()
