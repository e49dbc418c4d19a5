# SPDX-License-Identifier: MIT
"""Moving limbs between lanes, and bringing them back to 52 bits."""

from generator.assembler import word, x86, xmm

from .names import K1, K2, K3, LIMB_BITS, LIMB_MASK, NAND_OF_THREE, NOT_FIRST, NOT_LAST, TEMP, core
from .operands import else_zero, only, splat

SPARE, ALL_ONES, ZEROS = TEMP[:3]
GREATER, AT_LEAST = 6, 5


# Each of these takes the lanes to a column, if they are known, to choose a quicker instruction.


def lane_down(target: str, source: str, lanes: int | None = None) -> None:
    if lanes == 2:
        x86.vpsrldq(target, source, 8)
    else:
        x86.valignq(else_zero(NOT_LAST, target), source, source, 1)


def lane_up(target: str, source: str, lanes: int | None = None) -> None:
    if lanes == 2:
        x86.vpslldq(target, source, 8)
    else:
        x86.valignq(else_zero(NOT_FIRST, target), source, source, 7)


def spread_lane(target: str, source: str, lane_numbers: str) -> None:
    """Every lane of a column takes one of its lanes. The registers must differ."""
    x86.vmovdqa64(target, lane_numbers)
    x86.vpermq(target, target, source)


def spread_first_lane(target: str, source: str, lanes: int | None = None) -> None:
    match lanes:
        case 1:
            x86.vmovdqa64(target, source)
        case 2:
            x86.vpunpcklqdq(target, source, source)
        case 4:
            x86.vpermq(target, source, 0)
        case 8:
            x86.vpbroadcastq(target, xmm(source))
        case _:
            spread_lane(target, source, core("NTH_LANE"))


def carry_within_lanes(value: list[str]) -> None:
    for lower, upper in zip(value, value[1:], strict=False):
        x86.vpsrlq(SPARE, lower, LIMB_BITS)
        x86.vpaddq(upper, upper, SPARE)


def carry_across_lanes(value: list[str], lanes: int | None) -> None:
    """Adds to each lane's lowest limb all that will ever carry into it.

    After one carry, a lane whose upper limbs are all ones may generate or propagate another. An
    addition of mask registers settles the whole chain: the carries of x + y are (x + y) ^ x ^ y.
    """
    upper_ones, generates, passes_on = K1, K2, K3
    x86.vpbroadcastq(ALL_ONES, word(LIMB_MASK))
    carry_within_lanes(value)
    x86.vpandq(ZEROS, value[1], value[2])
    x86.vpternlogq(ZEROS, value[3], value[4], NAND_OF_THREE)
    x86.vptestnmq(only(NOT_LAST, upper_ones), ZEROS, ALL_ONES)
    x86.vpsrlq(SPARE, value[-1], LIMB_BITS)
    lane_up(SPARE, SPARE, lanes)
    for limbs in value:
        x86.vpandq(limbs, limbs, ALL_ONES)
    x86.vpaddq(value[0], value[0], SPARE)
    x86.vpcmpuq(only(upper_ones, generates), value[0], ALL_ONES, GREATER)
    x86.vpcmpuq(only(upper_ones, passes_on), value[0], ALL_ONES, AT_LEAST)
    x86.kaddb(K1, generates, passes_on)
    x86.kxorb(K2, generates, passes_on)
    x86.kxorb(K1, K1, K2)
    x86.vpsrlq(SPARE, ALL_ONES, LIMB_BITS - 1)
    x86.vpaddq(only(K1, value[0]), value[0], SPARE)


def carry(value: list[str], lanes: int | None = None) -> None:
    """Makes the low 52 bits of each limb right. What carries out of a column is dropped."""
    if lanes != 1:
        carry_across_lanes(value, lanes)
    carry_within_lanes(value)


def keep_low_bits(targets: list[str], value: list[str]) -> None:
    for target, limbs in zip(targets, value, strict=True):
        x86.vpandq(target, limbs, splat(LIMB_MASK))


def carry_into(targets: list[str], value: list[str], lanes: int | None = None) -> None:
    carry(value, lanes)
    if lanes == 1:
        x86.vpbroadcastq(ALL_ONES, word(LIMB_MASK))
    for target, limbs in zip(targets, value, strict=True):
        x86.vpandq(target, limbs, ALL_ONES)
